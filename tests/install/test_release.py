"""The tarball's programs and the wheel, made from this build as packaging/build-release does."""

import os
import platform
import re
import shutil
import subprocess
import sys
import tarfile
from pathlib import Path

import pytest
from pytest import approx

from daemon.test_own_daemon import AT_SCOPE_1, BURN, User
from support import interpreters, paths, process
from support.agents import await_agent
from support.daemon import Profd
from support.profiles import attach, on_line, share, stacks

pytestmark = pytest.mark.long  # the sanitized build has no such programs
MACHINE = platform.machine()
PACKING = """import os, zlib
print("ready", flush=True)
while True: zlib.compress(os.urandom(1000) * 1000)  # HOT
"""


@pytest.fixture(scope="module")
def assemble():
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(paths.ROOT / "packaging/release")
        return __import__("assemble")


@pytest.fixture(scope="module")
def tree(public, assemble):
    assemble.add_programs(MACHINE, Path("/"), paths.BUILD, public / "release")
    return public / "release"


@pytest.fixture
def released(public, tree):
    instance = Profd(tree / "bin", parent=public)
    (instance.root / "lib").symlink_to(tree / "lib")
    yield instance
    instance.close()


@pytest.fixture
def empty_root(released, tree, tool):
    """Runs a command where there is the release, its state, the kernel's folders and no more."""
    command = [tool("bwrap"), "--cap-add", "ALL", "--dev", "/dev", "--ro-bind", tree, tree]
    for folder in ("/proc", "/sys", released.root):
        command += ["--bind", folder, folder]
    return command


def test_it_records_from_a_root_that_holds_nothing_else(released, empty_root, spawn, scratch):
    script = scratch / "pack.py"
    script.write_text(PACKING)
    released.serve(wrapper=empty_root)
    busy, growing = spawn(script), spawn("allocations")
    attach(released, busy.pid, "--native", "--trigger", "kernel")
    busy.burn(0.4)
    released.profd("attach", growing.pid, "--heap")
    await_agent(growing)
    size = growing.ask("medium")

    assert released.recordings()[0]["trigger"] == "kernel"
    frames = [frame for stack in stacks(released, busy.pid) for frame in stack]
    functions = {frame.function.split()[0] for frame in frames}
    assert {"<module>", "deflate"} <= functions
    assert on_line(released.report(growing.pid), growing, "MEDIUM", "live_bytes") == approx(
        size, rel=0.1
    )
    inside = released.run([*empty_root, released.profctl_path, "report", busy.pid]).stdout
    assert f"pack.py:{busy.line('HOT')}" in inside


def test_it_brings_its_character_sets_widths_and_terminals(released, empty_root, spawn, scratch):
    script = scratch / "old.py"
    text = '# coding: euc-jp\nprint("ready", flush=True)\nwhile True: sum(range(999))  # 日本語\n'
    script.write_bytes(text.encode("euc-jp"))
    target = spawn(script)
    attach(released, target.pid)
    target.burn(0.2)
    profctl = [*empty_root, released.profctl_path]
    assert "# 日本語" in released.run([*profctl, "report"], env={"COLUMNS": "200"}).stdout

    ours, theirs = os.openpty()
    env = {**released.env, "TERM": "xterm", "COLUMNS": "200", "LINES": "24"}
    top = subprocess.Popen([*profctl, "top"], stdin=theirs, stdout=theirs, env=env)
    os.set_blocking(ours, False)
    screen = bytearray()

    def is_drawn():
        try:
            screen.extend(os.read(ours, 65536))
        except BlockingIOError:
            assert top.poll() is None, screen
        return "日本語".encode() in screen

    try:
        process.wait_until(is_drawn, "the screen")
        assert b"\x1b[?1049h" in screen  # xterm's second screen
    finally:
        os.write(ours, b"q")
        top.wait(process.PATIENCE_S)
        os.close(ours)
        os.close(theirs)


def test_it_takes_no_library_from_the_host_and_leaves_no_trace_in_a_command(released, spawn):
    env = {"LD_LIBRARY_PATH": f"/usr/lib/{MACHINE}-linux-gnu"}
    show = [interpreters.SYSTEM, "-c", "import os; print(sorted(os.environ.items()))"]
    plain = released.run(show, env=env).stdout
    assert released.profd("run", "--", *show, env=env).stdout == plain

    target = spawn("busy")
    attach(released, target.pid)
    target.burn(0.3)
    assert share(released.report(target.pid), target, "HOT") > 0.85
    assert released.profctl("window", target.pid, "w", "--", *show, env=env).stdout == plain
    roles = released.processes()
    assert len(roles) >= 3
    for pid in roles:
        # The host's modules for users and groups are the exception.
        assert not re.findall(r" /(?:usr|lib)(?!\S*nss_)\S*", Path(f"/proc/{pid}/maps").read_text())


def test_a_user_needs_no_set_up_even_after_the_programs_were_replaced(released):
    user = User(released)
    user.set_up = AT_SCOPE_1
    try:
        for name in ("before", "after"):
            user.run("profd", "run", "--name", name, "--", interpreters.SYSTEM, "-c", BURN)
            assert user.json("report", name)["totals"]["cpu_s"] > 0.2
            # As pip does, this moves the program away before it deletes it.
            away = released.root / "one/two"
            away.mkdir(parents=True)
            shutil.copy(released.profd_path.rename(away / "profd"), released.profd_path)
            shutil.rmtree(away.parent)
    finally:
        user.run("profd", "stop", status=None)


def test_a_program_that_is_copied_alone_says_what_it_lacks(released, tree, scratch):
    (scratch / "bin").mkdir()
    shutil.copy(tree / "bin/profctl", scratch / "bin")
    (scratch / "bin/profd").symlink_to(tree / "bin/profd")

    assert released.run([scratch / "bin/profd", "--version"]).stdout.startswith("profd ")
    done = released.run([scratch / "bin/profctl", "--version"], check=False)
    assert done.returncode == 127 and f"cannot load {scratch}/lib/profd" in done.stderr

    # In a folder that all may write to, it takes no libraries that another user has put there.
    (scratch / "lib").symlink_to(tree / "lib")
    released.run([scratch / "bin/profctl", "--version"])
    os.lchown(scratch / "lib", 65534, 65534)
    done = released.run([scratch / "bin/profctl", "--version"], check=False)
    assert done.returncode == 127 and "another user's" in done.stderr


def test_every_library_has_its_licence(tree):
    licences = tree / "share/doc/profd/licences"
    names = [f"{MACHINE}-linux-gnu/{path.name}" for path in tree.glob("lib/profd/*.so*")]
    places = [f"{top}/{name}" for name in names for top in ("/lib", "/usr/lib")]
    owners = subprocess.run(["dpkg-query", "-S", *places], capture_output=True, text=True).stdout
    listed = (licences / "README").read_text().split()

    assert len(owners.splitlines()) == len(names) > 20
    for package in {line.partition(":")[0] for line in owners.splitlines()}:
        terms = Path("/usr/share/doc", package, "copyright").read_bytes()
        assert (licences / package).read_bytes() == terms and package in listed
    assert (licences / "common-licenses/LGPL-2.1").exists()


def test_the_wheel_in_a_virtual_environment(profd, assemble, tree, scratch, spawn):
    tarball, wheel = assemble.pack(MACHINE, tree, scratch)
    with tarfile.open(tarball) as archive:
        assert archive.getmember(f"{tarball.name[:-7]}/bin/profd").mode == 0o755
    programs = scratch / "venv/bin"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", programs.parent], check=True)
    (pip,) = Path("/usr/share/python-wheels").glob("pip-*.whl")
    install = [programs / "python", pip / "pip", "install", "--no-index", "--force-reinstall"]
    install.append(wheel)
    profd.run(install)
    profd.run([programs / "python", "-c", "import profd; profd.mark('installed')"])

    target = spawn("busy")
    profd.run([programs / "profd", "attach", target.pid])
    refused = profd.run([programs / "profd", "stop"], user="nobody", check=False)
    assert f"sudo {programs}/profd" in refused.stderr

    # pip moves the running daemon's program away and deletes it.
    profd.run(install)
    later = spawn("busy")
    assert "first run: profd stop" in attach(profd, later.pid).stderr
    later.burn(0.3)
    assert share(profd.report(later.pid), later, "HOT") > 0.85
    profd.profd("stop")
