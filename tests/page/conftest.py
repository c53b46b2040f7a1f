import pytest

pytest.register_assert_rewrite("page.agreement")

from serve.conftest import serve  # noqa: E402, F401

from formats.conftest import shop  # noqa: E402, F401
from formats.readers import export  # noqa: E402
from page import store  # noqa: E402


@pytest.fixture
def saved(scratch):
    return store.save_store(scratch)


@pytest.fixture
def report(profd, saved):
    """The page of store.py's recording."""
    return export(profd, saved, "store.html")
