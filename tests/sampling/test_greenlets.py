"""gevent: the running greenlet's lines get the CPU, and the hub gets the waiting."""

import pytest

from support.profiles import attach, on_line, stacks
from support.ways import also_by


@pytest.mark.parametrize("flags", [(), ("--native",)], ids=["plain", "native"])
@also_by("kernel", turns=["flags"])
def test_the_running_greenlet_gets_the_cpu_and_the_idle_hub_none(profd, spawn, flags):
    target = spawn("greenlets")
    attach(profd, target.pid, *flags)
    spent = target.ask("go")
    report = profd.report("--mode", "wall")
    for name, seconds in spent.items():
        assert on_line(report, target, name.upper()) == pytest.approx(seconds, rel=0.2, abs=0.03)

    def in_hub(*mode):
        weights = stacks(profd, *mode).items()
        return (
            sum(ms for stack, ms in weights if any(f.function == "Hub.run" for f in stack)) / 1000
        )

    assert in_hub("--mode", "cpu") < 0.1 * sum(spent.values())
    assert in_hub("--mode", "wall") > 0.15
    # A greenlet's stack starts at its own function, and not at whoever switched to it.
    working = [stack for stack in stacks(profd) if stack[-1].function == "heavy"]
    assert working and all(frame.function != "<module>" for stack in working for frame in stack)
    assert [row["thread"] for row in profd.report("--by", "thread")["rows"]] == ["MainThread"]
