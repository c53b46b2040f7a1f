"""vfork, exec from a thread, a dead main thread, uninterruptible sleep and frozen cgroups."""

import os
import tempfile
from pathlib import Path

import pytest
from pytest import approx

from support import interpreters, process
from support.profiles import attach, on_line
from support.ways import also_by, also_by_every_way

WORK_CPU_S = 0.3


def assert_still_sampled(profd, target):
    profd.profctl("reset", target.pid)
    target.ask("work")
    assert on_line(profd.report(target.pid), target, "HOT") == approx(WORK_CPU_S, rel=0.3)


def assert_detaches(profd, target):
    profd.profd("detach", target.pid)
    assert not profd.grip(target.pid)


@also_by_every_way
def test_many_vforks(profd, spawn):
    target = spawn("life_cycle")
    attach(profd, target.pid)
    assert target.ask("many_vforks") == [0] * 100
    assert_still_sampled(profd, target)
    target.finish()


@also_by_every_way
@pytest.mark.parametrize("when", ["before attaching", "while attached"])
def test_uninterruptible_sleep_in_vfork_holds_nothing_up(profd, spawn, scratch, when):
    fifo = scratch / "fifo"
    os.mkfifo(fifo)
    target = spawn("life_cycle")
    if when == "while attached":
        attach(profd, target.pid)
    target.send(f"vfork {fifo}")
    process.wait_until(lambda: process.children(target.pid), "the child")
    process.wait_until(lambda: process.state(target.pid) == "D", "the sleep")
    attach(profd, target.pid)

    def waited():
        return on_line(profd.report(), target, "VFORK", "wait_s")

    process.wait_until(lambda: waited() > 0.2, "waiting time on the line", 20, interval=0.2)
    assert_detaches(profd, target)
    fifo.write_text("")
    assert target.readline() == "0"
    target.finish()


@also_by_every_way
def test_exec_from_a_thread(profd, spawn):
    target = spawn("life_cycle")
    attach(profd, target.pid)
    target.send("exec_from_thread")
    target.expect("ready")
    process.wait_until(
        lambda: target.ask("work") or on_line(profd.report(), target, "HOT"), timeout=20
    )
    assert_still_sampled(profd, target)
    target.finish()


@also_by_every_way
@pytest.mark.parametrize("when", ["before attaching", "while attached"])
def test_the_main_thread_exits_first(profd, spawn, when):
    target = spawn("life_cycle")
    if when == "while attached":
        attach(profd, target.pid)
    target.send("end_main_thread")
    target.expect("ready")
    process.wait_until(lambda: process.state(target.pid) == "Z", "the main thread to end")
    if when == "before attaching":
        attach(profd, target.pid)

    assert_still_sampled(profd, target)
    target.finish()


class Freezer:
    """A new cgroup below our own. Version 1 freezes harder: not even SIGKILL ends the sleep."""

    def __init__(self, version):
        self.version = version
        kind, controller = ("cgroup2", "") if version == 2 else ("cgroup", "freezer")
        mounts = [row.split() for row in Path("/proc/mounts").read_text().splitlines()]
        tops = [row[1] for row in mounts if row[2] == kind and controller in row[3]]
        if not tops:
            interpreters.missing(f"a version {version} cgroup freezer")
        own = dict(row.split(":", 2)[1:] for row in Path("/proc/self/cgroup").read_text().split())
        self.folder = Path(tempfile.mkdtemp(prefix="profd-test-", dir=tops[0] + own[controller]))

    def add(self, pid):
        (self.folder / "cgroup.procs").write_text(str(pid))

    def set(self, frozen):
        if self.version == 2:
            (self.folder / "cgroup.freeze").write_text(str(int(frozen)))
            witness, word = "cgroup.events", f"frozen {int(frozen)}"
        else:
            witness, word = "freezer.state", "FROZEN" if frozen else "THAWED"
            (self.folder / witness).write_text(word)
        process.wait_until(lambda: word in (self.folder / witness).read_text(), word)

    def remove(self):
        self.set(False)
        for pid in (self.folder / "cgroup.procs").read_text().split():
            (self.folder.parent / "cgroup.procs").write_text(pid)
        self.folder.rmdir()


@pytest.fixture(params=[1, 2], ids=["cgroup1", "cgroup2"])
def freezer(request, profd, spawn):
    """Depends on the others so that it thaws before they clean up."""
    group = Freezer(request.param)
    yield group
    group.remove()


@also_by("kernel", "brief", turns=["freezer"])
def test_a_frozen_cgroup_holds_up_neither_profd_nor_the_thaw(profd, spawn, freezer):
    target, other = spawn("busy"), spawn("life_cycle")
    freezer.add(target.pid)
    freezer.set(True)
    attach(profd, target.pid)
    attach(profd, other.pid)
    for _ in range(5):
        freezer.set(False)
        target.burn(0.05)
        freezer.set(True)
    spent = process.cpu_seconds(target.pid)

    assert_still_sampled(profd, other)
    assert on_line(profd.report(target.pid), target, "HOT") > 0.1
    assert_detaches(profd, target)
    assert process.cpu_seconds(target.pid) <= spent + 0.02
    freezer.set(False)
    target.burn(0.05)
    target.finish()
