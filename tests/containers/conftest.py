from contextlib import closing

import pytest
from serve.conftest import serve  # noqa: F401

from daemon.conftest import own_slice  # noqa: F401
from support.containers import Podman


@pytest.fixture
def podman(scratch, public):
    with closing(Podman(scratch, public)) as runtime:
        yield runtime
