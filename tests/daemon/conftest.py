import pytest

pytest.register_assert_rewrite("daemon.helpers")

from daemon.helpers import remove_cgroup, unified_cgroups, unique  # noqa: E402


@pytest.fixture
def own_slice():
    """An empty cgroup. Ask for it before `spawn`, so that its processes are ended first."""
    folder = unified_cgroups() / f"{unique('profdtest')}.slice"
    folder.mkdir()
    yield folder
    remove_cgroup(folder)


@pytest.fixture
def program(scratch, spawn):
    """program(source, *args, name=, ...) spawns a script; `ready()` and `spin()` are defined."""

    def start(source, *args, name="program", **options):
        path = scratch / f"{name}.py"
        path.write_text(
            "import os, sys, time\n"
            "def ready(): print('ready', flush=True)\n"
            "def spin():\n"
            "    for _ in range(12000): sum(range(20000)); time.sleep(0.01)\n" + source
        )
        path.chmod(0o644)
        return spawn(path, *args, **options)

    return start


@pytest.fixture
def worker(program):
    """Spawns a process that uses a little CPU."""
    return lambda *args, **options: program("ready(); spin()", *args, **options)


@pytest.fixture
def family(program):
    """Spawns a parent and one child, whose pid is `.child`."""

    def start(*args, **options):
        source = "child = os.fork()\nif child: ready(); print(child, flush=True)\nspin()"
        parent = program(source, *args, **options)
        parent.child = int(parent.readline())
        return parent

    return start
