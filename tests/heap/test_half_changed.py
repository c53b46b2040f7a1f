"""The agent looks for a request's route in place, so it must follow no pointer that is stale."""

import pytest

from support import interpreters, wait_until
from support.profiles import attach

DEBIAN_PACKAGES = "/usr/lib/python3/dist-packages"


@pytest.mark.parametrize("release, step", [("3.11", "move_items"), ("3.11.0", "end_frames")])
def test_a_program_survives_samples_in_the_middle_of_a_change(profd, spawn, release, step):
    # With the second, glibc fills new and freed memory with bytes that make no address.
    env = {"PYTHONPATH": DEBIAN_PACKAGES, "MALLOC_PERTURB_": "165"}
    target = spawn("half_changed", python=interpreters.require(release), env=env)
    attach(profd, target.pid, "--heap", "--heap-interval", "1K")

    def has_endpoint():
        target.ask("serve")
        return any(row["endpoint"] for row in profd.report("--by", "endpoint")["rows"])

    wait_until(has_endpoint, "an endpoint")
    # The first turn shows profd the code.
    assert [target.ask(step) for _ in range(3)] == ["alive"] * 3
    target.finish()
