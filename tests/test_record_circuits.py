"""The saved encoders are what their names say, by a script that does not use qneuron."""

import runpy
from pathlib import Path

import pytest

RECORDS = Path(__file__).parent.parent / "records"


@pytest.mark.parametrize(("n", "k", "cnots"), [(5, 1, 6), (8, 3, 11)])
def test_an_encoder_has_distance_three(n, k, cnots):
    *sizes, violation = runpy.run_path(RECORDS / "checks/encoder.py")["check"](RECORDS / f"models/encoder_{n}{k}3.qnn")
    assert sizes == [n, k, cnots] and violation < 1e-12
