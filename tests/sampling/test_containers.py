"""Targets in pid, mount and user namespaces, whose interpreter and source exist only inside."""

import os
from pathlib import Path

import pytest

from support import process
from support.interpreters import SYSTEM, each_layout
from support.profiles import attach, on_line, share
from support.ways import also_by

BASE = "--ro-bind /usr /usr --symlink usr/lib /lib --symlink usr/lib64 /lib64 --proc /proc".split()


@pytest.fixture
def contained(spawn, public, tool):
    def start(python, *namespaces, user=None):
        """Returns the Target, which is bubblewrap, and the interpreter's pid as we see it."""
        home = Path(python).parents[1]
        wrapper = [tool("bwrap"), *BASE, "--unshare-pid", *namespaces]
        wrapper += [
            "--ro-bind",
            home,
            "/inside/python",
            "--ro-bind",
            public / "targets",
            "/inside/app",
        ]
        wrapper += ["--setenv", "LD_LIBRARY_PATH", "/inside/python/lib"]
        # The outer paths that `spawn` appends end up as unused arguments.
        wrapper += [f"/inside/python/bin/{Path(python).name}", "/inside/app/busy.py", "120"]
        target = spawn("busy", wrapper=wrapper, user=user)
        pid = process.descendants(target.pid)[-1]
        assert os.readlink(f"/proc/{pid}/exe").startswith("/inside/")
        return target, pid

    assert not os.path.exists("/inside")
    return start


@each_layout
@also_by("kernel", "brief")
def test_an_interpreter_and_source_that_exist_only_inside(profd, contained, python):
    target, pid = contained(python)
    attach(profd, pid)
    target.burn(0.4, pid)
    report = profd.report()

    assert report["rows"][0]["file"] == "/inside/app/busy.py"
    assert share(report, target, "HOT") > 0.9
    assert "total += i" in profd.profctl("annotate").stdout
    target.finish()


@also_by("kernel")
def test_root_of_a_user_namespace_is_its_owner_outside(profd, contained):
    target, pid = contained(SYSTEM, "--unshare-user", "--uid", "0", user="nobody")
    attach(profd, pid)
    target.burn(0.4, pid)

    assert profd.recordings()[0]["uid"] == int(process.status(pid)["Uid"].split()[0]) != 0
    assert share(profd.report(), target, "HOT") > 0.9
    target.finish()


@also_by("brief")
def test_run_follows_a_command_into_new_namespaces(profd, public, spawn):
    command = ["unshare", "--user", "--map-root-user", "--pid", "--fork", "--mount-proc"]
    wrapper = [profd.profd_path, "run", "--", *command]
    target = spawn("launcher", "work", wrapper=wrapper, env=profd.env, ready=False)
    target.finish()
    assert on_line(profd.report(), target, "HOT") > 0.25
