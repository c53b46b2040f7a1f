"""Fixtures for every test. PROFD_BUILD names the build folder (default: build)."""

import os
import shutil
import signal
import tempfile
from pathlib import Path

import pytest

pytest.register_assert_rewrite("support")

from support import interpreters, paths  # noqa: E402
from support.daemon import Profd  # noqa: E402
from support.target import Target  # noqa: E402


def pytest_addoption(parser):
    parser.addoption(
        "--brief",
        action="store_true",
        help="no test marked `long`, and one variant of each outside tests/cli",
    )
    parser.addoption(
        "--every-heap",
        action="store_true",
        help="run every variant in tests/safety with --heap too, not only one of each test",
    )


def thin(items, is_thinned):
    """Variants take turns, so that every interpreter and trigger is used somewhere."""
    groups = {}
    for item in items:
        groups.setdefault(item.function if is_thinned(item) else item, []).append(item)
    return [group[turn % len(group)] for turn, group in enumerate(groups.values())]


def parameters(item):
    return item.callspec.params if hasattr(item, "callspec") else {}


def has_heap(item):
    return bool(parameters(item).get("heap_flags"))


def pytest_collection_modifyitems(config, items):
    if not config.getoption("every_heap"):
        # Only under the usual trigger does the agent get into every target.
        usual = [i for i in items if parameters(i).get("trigger", "cpu-clock") == "cpu-clock"]
        kept = set(thin(usual, has_heap))
        items[:] = [item for item in items if item in kept or not has_heap(item)]
    if config.getoption("brief"):
        short = [item for item in items if not item.get_closest_marker("long")]
        items[:] = thin(short, lambda item: item.path.parent.name != "cli")


def pytest_sessionstart(session):
    # A shell's `&` and nohup leave these ignored, and every program under test would inherit that.
    for number in (signal.SIGINT, signal.SIGQUIT, signal.SIGHUP):
        if signal.getsignal(number) == signal.SIG_IGN:
            signal.signal(number, signal.SIG_DFL)
    if os.geteuid() != 0:
        pytest.exit("the tests attach to processes and change user: run them as root", 2)


def pytest_terminal_summary(terminalreporter):
    missing = [v for v in interpreters.selected() if interpreters.find(v) is None]
    if missing:
        terminalreporter.write_line(f"interpreters not found: {', '.join(missing)}", yellow=True)


@pytest.fixture(scope="session")
def public():
    """A short path that every user can reach, with copies of the binaries and the targets."""
    folder = Path(tempfile.mkdtemp(prefix="profd-", dir="/tmp"))
    folder.chmod(0o755)
    (folder / "bin").mkdir()
    for binary in (paths.BUILD / "daemon/profd", paths.BUILD / "cli/profctl"):
        if binary.exists():
            shutil.copy(binary, folder / "bin")
    shutil.copytree(paths.TARGETS, folder / "targets", ignore=shutil.ignore_patterns("__pycache__"))
    for path in folder.rglob("*"):
        path.chmod(0o755)
    yield folder
    shutil.rmtree(folder)


@pytest.fixture
def scratch(public):
    """Like tmp_path, but short, and any user may write there."""
    folder = Path(tempfile.mkdtemp(prefix="s", dir=public))
    folder.chmod(0o1777)
    yield folder
    shutil.rmtree(folder)


@pytest.fixture
def profd(public):
    """profd and profctl on a socket, state folder and configuration of this test's own."""
    instance = Profd(public / "bin", parent=public)
    yield instance
    try:
        instance.close()
    finally:
        print(instance.final_log)  # shown if the test failed


@pytest.fixture
def spawn(public):
    """spawn(script, *args, python=, user=, ...) starts a Target and waits for its `ready`."""
    started = []

    def start(script, *args, python=interpreters.SYSTEM, wrapper=(), ready=True, **options):
        path = public / "targets" / script
        if not path.exists():
            path = path.with_suffix(".py")
        started.append(Target([*wrapper, python, path, *args], script=path, **options))
        if ready:
            started[-1].expect("ready")
        return started[-1]

    yield start
    for target in started:
        target.kill()


@pytest.fixture(params=interpreters.selected())
def python(request):
    """Each supported interpreter in turn: a path, with `.version` and `.free_threaded`."""
    return interpreters.require(request.param)


@pytest.fixture(scope="session")
def marked_line():
    return paths.marked_line


@pytest.fixture(scope="session")
def tool():
    return interpreters.tool
