import itertools
import os
import shutil
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

pytest.register_assert_rewrite("fleet.helpers")

from cli.conftest import terminal  # noqa: E402, F401
from fleet.helpers import Fleet, Relay  # noqa: E402
from support import tool, wait_until  # noqa: E402
from support.clickhouse import SERVER, Cluster  # noqa: E402

databases = (f"test{number}" for number in itertools.count())
# The path of libchdb.so, to run on ClickHouse's current engine in place of Debian's server.
ENGINE = os.environ.get("PROFD_TEST_LIBCHDB")


class EngineCluster(Cluster):
    """One node, which is its own only shard."""

    def __init__(self, folder):
        super().__init__(folder, shards=1)

    def __enter__(self):
        (node,) = self.nodes
        program = Path(__file__).with_name("engine.py")
        command = [sys.executable, program, ENGINE, "config.xml", str(node.http)]
        with open(node.folder / "log", "ab") as log:
            node.server = subprocess.Popen(command, cwd=node.folder, stdout=log, stderr=log)

        def is_settled():
            with socket.socket() as probe:
                return node.server.poll() or not probe.connect_ex(("127.0.0.1", node.http))

        wait_until(is_settled, "the engine")
        assert node.server.poll() is None, (node.folder / "log").read_text()
        return self


@pytest.fixture(autouse=True)
def skip_what_only_a_server_has(request):
    if ENGINE and request.node.get_closest_marker("whole_server"):
        pytest.skip("the engine alone has no users, TLS or other nodes")


@pytest.fixture(scope="package")
def cluster():
    tool(ENGINE or str(SERVER))
    # Each insert makes hundreds of files, which a disk takes long to delete.
    roomy = shutil.disk_usage("/dev/shm").free > 4 << 30
    folder = Path(tempfile.mkdtemp(prefix="profd-fleet-", dir="/dev/shm" if roomy else "/tmp"))
    try:
        with EngineCluster(folder) if ENGINE else Cluster(folder, secure=True) as started:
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
