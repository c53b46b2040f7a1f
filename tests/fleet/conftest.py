import itertools
import shutil
import tempfile
from pathlib import Path

import pytest

pytest.register_assert_rewrite("fleet.helpers")

from cli.conftest import terminal  # noqa: E402, F401
from fleet.helpers import Fleet, Relay  # noqa: E402
from support import tool  # noqa: E402
from support.clickhouse import SERVER, Cluster  # noqa: E402

databases = (f"test{number}" for number in itertools.count())


@pytest.fixture(scope="package")
def cluster():
    tool(str(SERVER))
    # Each insert makes hundreds of files, which a disk takes long to delete.
    roomy = shutil.disk_usage("/dev/shm").free > 4 << 30
    folder = Path(tempfile.mkdtemp(prefix="profd-fleet-", dir="/dev/shm" if roomy else "/tmp"))
    try:
        with Cluster(folder, secure=True) as started:
            yield started
    finally:
        shutil.rmtree(folder)


@pytest.fixture
def fleet(cluster, profd):
    """Empty tables on both shards, in a database of this test's own."""
    made = Fleet(cluster, profd, next(databases))
    profd.profctl("push", "--init", "--cluster", "fleet", *cluster.each(made.database))
    yield made
    made.stop_pushers()
    for node in cluster.nodes:
        node.run(f"DROP DATABASE {made.database}")


@pytest.fixture
def relay(fleet):
    with Relay(fleet) as started:
        yield started
