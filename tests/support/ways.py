"""The ways of sampling, and marks that run a test under several of them.

A test with no mark runs with the default settings, which is "held". Under a mark, the first way
gets every variant of the test, and the other ways take turns among the interpreters.
"""

from dataclasses import dataclass

import pytest

NO_BPF = ("--trigger", "ptrace")


@dataclass(frozen=True)
class Way:
    name: str
    flags: tuple
    # What status calls it for a lone process, and once the process could notice a hold.
    trigger: str
    later_trigger: str
    starts_held: bool = False
    # Whether targets start with SIGHUP ignored, which is a reason not to hold them.
    ignores_hangup: bool = False

    @property
    def has_bpf(self):
        return self.later_trigger == "kernel"

    def is_in_use(self, recording):
        """Whether status shows this very way, and not one that the recording has moved to."""
        has_moved = "trigger_reason" in recording
        if self.trigger == "cpu-clock" and has_moved == self.starts_held:
            return False
        return recording["trigger"] == self.trigger


WAYS = {
    way.name: way
    for way in (
        Way("held", (), "cpu-clock", "kernel", starts_held=True),
        Way("held-no-bpf", NO_BPF, "cpu-clock", "cpu-clock", starts_held=True),
        Way("kernel", ("--trigger", "kernel"), "kernel", "kernel"),
        Way("brief", NO_BPF, "cpu-clock", "cpu-clock", ignores_hangup=True),
        Way("timer", ("--trigger", "timer"), "timer", "timer"),
        Way("unstopped", (*NO_BPF, "--nonblocking"), "nonblocking", "nonblocking"),
    )
}
DEFAULT = WAYS["held"]
DISTINCT = ("held", "kernel", "brief", "timer", "unstopped")


def also_by(*names, turns=(), on_every_python=()):
    """Runs a test with the default settings and by these ways; `--way` puts any in their place.

    `turns` names more parameters that take turns, and `on_every_python` the ways that take none.
    """
    return pytest.mark.ways(DEFAULT.name, *names, turns=turns, on_every_python=on_every_python)


def only_by(*names, turns=()):
    """For a test that says nothing about other ways; `--way` then leaves it out."""
    return pytest.mark.ways(*names, turns=turns, only=True)


also_by_every_way = also_by(*DISTINCT[1:])
# The default settings and `--trigger ptrace`: both begin with a hold, and leave it when they must.
with_and_without_bpf = only_by("held", "held-no-bpf")
