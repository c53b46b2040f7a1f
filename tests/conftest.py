"""Fixtures for every test. PROFD_BUILD names the build folder (default: build)."""

import os
import shutil
import signal
import tempfile
from contextlib import ExitStack
from functools import lru_cache
from pathlib import Path

import pytest

pytest.register_assert_rewrite("support")

from support import browsers, interpreters, paths, ways  # noqa: E402
from support.daemon import Profd  # noqa: E402
from support.target import Target  # noqa: E402

# For --fewer-variants, by folder. Each variant of these takes seconds.
MOST_VARIANTS = {"sampling": 2, "heap": 4, "safety": 6}


def pytest_addoption(parser):
    parser.addoption(
        "--brief",
        action="store_true",
        help="no test marked `long`, one variant of half the rest, an eighth on sampling",
    )
    parser.addoption(
        "--fewer-variants",
        action="store_true",
        help="every other CPython of four or more, and few variants of a costly test, in turn",
    )
    parser.addoption(
        "--every-heap",
        action="store_true",
        help="run every variant in tests/safety with --heap too, not only one of each test",
    )
    parser.addoption(
        "--way",
        choices=ways.WAYS,
        help="run tests/sampling, safety and heap, and the tests that name ways, by this one alone",
    )


def pytest_generate_tests(metafunc):
    mark, chosen = metafunc.definition.get_closest_marker("ways"), metafunc.config.getoption("way")
    names = mark.args if mark else ()
    takes_any = judges_sampling(metafunc.definition)
    if chosen and (not mark.kwargs.get("only") if mark else takes_any):
        names = [chosen]
    if names and "sampled_by" in metafunc.fixturenames:
        metafunc.parametrize("sampled_by", names, indirect=True)


def thin(items, is_thinned):
    """Variants take turns, so that every interpreter and way is used somewhere."""
    groups = {}
    for item in items:
        groups.setdefault(item.function if is_thinned(item) else item, []).append(item)
    return [group[turn % len(group)] for turn, group in enumerate(groups.values())]


def parameters(item):
    return item.callspec.params if hasattr(item, "callspec") else {}


def has_heap(item):
    return bool(parameters(item).get("heap_flags"))


def way_of(item):
    return parameters(item).get("sampled_by", ways.DEFAULT.name)


def let_ways_take_turns(items):
    """Of the variants of a test under a further way, keeps one for each set of other parameters."""
    groups = {}
    for item in items:
        key, mark, way = item, item.get_closest_marker("ways"), way_of(item)
        if mark and way not in (mark.args[0], *mark.kwargs.get("on_every_python", ())):
            taking_turns = {"python", *mark.kwargs["turns"]}
            fixed = {name: it for name, it in parameters(item).items() if name not in taking_turns}
            key = (item.function, repr(fixed))
        groups.setdefault(key, []).append(item)
    shared = [group for group in groups.values() if group[1:]]
    dropped = set()
    for turn, group in enumerate(shared):
        dropped.update(item for item in group if item is not group[turn % len(group)])
    return [item for item in items if item not in dropped]


def alternate_pythons(items):
    groups = {}
    for item in items:
        others = {name: it for name, it in parameters(item).items() if name != "python"}
        groups.setdefault((item.function, repr(others)), []).append(item)
    on_many = [group for group in groups.values() if len(group) >= 4]
    dropped = {item for turn, group in enumerate(on_many) for item in group[turn % 2 :: 2]}
    return [item for item in items if item not in dropped]


def spread_variants(items):
    """Of a test with more variants than its folder or its mark allows, keeps an even choice."""
    groups, kept = {}, set()
    for item in items:
        groups.setdefault(item.function, []).append(item)
    for turn, group in enumerate(groups.values()):
        mark = group[0].get_closest_marker("variants")
        most = mark.args[0] if mark else MOST_VARIANTS.get(group[0].path.parent.name, len(group))
        count = min(most, len(group))
        kept.update(group[(turn + i * len(group) // count) % len(group)] for i in range(count))
    return [item for item in items if item in kept]


def judges_sampling(node):
    return node.path.parent.name in ("sampling", "safety", "heap")


def pytest_collection_modifyitems(config, items):
    if chosen := config.getoption("way"):
        items[:] = [item for item in items if parameters(item).get("sampled_by", chosen) == chosen]
    else:
        items[:] = let_ways_take_turns(items)
    if not config.getoption("every_heap"):
        # Under these two ways the agent does not get into every target.
        usual = [item for item in items if way_of(item) not in ("timer", "unstopped")]
        kept = set(thin(usual, has_heap))
        items[:] = [item for item in items if item in kept or not has_heap(item)]
    if config.getoption("fewer_variants"):
        items[:] = spread_variants(alternate_pythons(items))
    if config.getoption("brief"):
        short = [item for item in items if not item.get_closest_marker("long")]
        short = thin(short, lambda item: True)
        items[:] = [it for n, it in enumerate(short) if n % (8 if judges_sampling(it) else 2) == 0]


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
def sampled_by(request):
    """The way of sampling, which `profd` and `spawn` follow. Tests find it as `profd.way`."""
    return ways.WAYS[getattr(request, "param", ways.DEFAULT.name)]


@pytest.fixture
def profd(public, sampled_by):
    """profd and profctl on a socket, state folder and configuration of this test's own."""
    instance = Profd(public / "bin", parent=public, way=sampled_by)
    yield instance
    try:
        instance.close()
    finally:
        print(instance.final_log)  # shown if the test failed


@pytest.fixture
def spawn(public, sampled_by):
    """spawn(script, *args, python=, user=, ...) starts a Target and waits for its `ready`."""
    started = []

    def start(script, *args, python=interpreters.SYSTEM, wrapper=(), ready=True, **options):
        path = public / "targets" / script
        if not path.exists():
            path = path.with_suffix(".py")
        command = [*wrapper, python, path, *args]
        started.append(Target(command, script=path, way=sampled_by, **options))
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


@pytest.fixture
def newest_frameworks():
    if not paths.FRAMEWORKS_PYTHON.exists():
        pytest.skip("the newest frameworks have not been fetched")
    return paths.FRAMEWORKS_PYTHON


@pytest.fixture(params=["debian", "newest"])
def frameworks(request):
    """An interpreter with Debian's releases of the frameworks, and one with the newest."""
    if request.param == "debian":
        return interpreters.SYSTEM
    return request.getfixturevalue("newest_frameworks")


@pytest.fixture(scope="session")
def browser(tmp_path_factory):
    """browser(name) gives the driver of "chromium" or "firefox", which is started once."""
    with ExitStack() as stack:
        yield lru_cache(
            lambda name: stack.enter_context(browsers.running(name, tmp_path_factory.mktemp(name)))
        )


@pytest.fixture
def page(request, browser):
    """A window of Chromium or, under browsers.in_both, of each browser in turn."""
    with browsers.window(browser(getattr(request, "param", "chromium"))) as opened:
        yield opened


@pytest.fixture(scope="session")
def marked_line():
    return paths.marked_line


@pytest.fixture(scope="session")
def tool():
    return interpreters.tool
