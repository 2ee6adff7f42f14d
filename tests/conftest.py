import json
import signal
from pathlib import Path

import pytest
from click.testing import CliRunner
from threadpoolctl import threadpool_limits

from qneuron.cli import main

SHARED = Path(__file__).parent.parent.parent / "shared"


@pytest.fixture(autouse=True, scope="session")
def one_blas_thread():
    """Tests run side by side on small matrices, where BLAS threads only get in each other's way."""
    import scipy.linalg  # noqa: F401  It brings a BLAS of its own.

    with threadpool_limits(1):
        yield


@pytest.fixture(autouse=True, scope="session")
def ctrl_c():
    """A run in the background ignores Ctrl-C, and so would the commands that tests interrupt."""
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session")
def shared():
    """The folder of outside data beside the checkout."""
    if not (SHARED / "data").is_dir():
        pytest.skip("the outside data is not in ../shared")
    return SHARED


@pytest.fixture
def cli(tmp_path, monkeypatch):
    """Runs the command in an empty folder. Gives its JSON if that was asked for, and otherwise what it printed."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments, code=0):
        result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
        assert result.exit_code == code, result.output
        return json.loads(result.stdout) if "--json" in arguments and not code else result.output

    return run
