"""The stacks that the agent copies, against those that Python itself shows."""

import shutil
from collections import Counter

import pytest
from pytest import approx

from support import interpreters, paths
from support.agents import await_agent
from support.profiles import stacks

MB = 1 << 20


def test_every_frame_is_right_even_where_code_is_made_and_freed(profd, spawn, python):
    target = spawn("heap_stacks", python=python)
    profd.profd("attach", target.pid, "--heap")
    await_agent(target)
    expected = Counter(tuple(map(tuple, stack)) for stack in target.ask("varied"))

    found = Counter()
    for stack, size in stacks(profd, "--column", "live_bytes").items():
        found[tuple((frame.file, frame.line) for frame in stack if frame.file)] += size
    assert len(expected) == 103
    assert {stack: size // MB for stack, size in found.items() if size >= MB} == expected


@pytest.mark.parametrize("version", ["3.8", "3.14"])
def test_two_tasks_on_the_same_lines_keep_their_own_windows(profd, spawn, scratch, version):
    shutil.copy(paths.ROOT / "packaging/profd.py", scratch)
    env = {"PYTHONPATH": str(scratch), "PROFD_SOCKET": str(profd.socket)}
    target = spawn("heap_stacks", python=interpreters.require(version), env=env)
    profd.profd("attach", target.pid, "--heap")
    await_agent(target)

    for name, size in target.ask("tasks").items():
        assert profd.report("--window", name)["totals"]["alloc_bytes"] == approx(size, rel=0.05)
