from pathlib import Path

import pytest
from threadpoolctl import threadpool_limits

SHARED = Path(__file__).parent.parent.parent / "shared"


@pytest.fixture(autouse=True, scope="session")
def one_blas_thread():
    """Tests run side by side on small matrices, where BLAS threads only get in each other's way."""
    import scipy.linalg  # noqa: F401  It brings a BLAS of its own.

    with threadpool_limits(1):
        yield


@pytest.fixture(scope="session")
def shared():
    """The folder of outside data beside the checkout."""
    if not (SHARED / "data").is_dir():
        pytest.skip("the outside data is not in ../shared")
    return SHARED
