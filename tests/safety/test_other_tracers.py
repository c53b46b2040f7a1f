"""A process that strace or gdb holds is sampled without stops, and they keep it."""

import pytest

from support import process
from support.profiles import attach, share
from support.target import Target

HOLDERS = {
    "strace": ["-o", "/dev/null", "-p", "{}"],
    "gdb": ["-nx", "-batch", "-readnever", "-p", "{}", "-ex", "continue"],
}


@pytest.mark.parametrize("name", HOLDERS)
def test_a_held_process_is_sampled_without_stops(profd, spawn, tool, name):
    target = spawn("busy")
    command = [tool(name), *(word.format(target.pid) for word in HOLDERS[name])]
    holder = Target(command, env={"DEBUGINFOD_URLS": ""})
    try:
        process.wait_until(lambda: process.tracer_pid(target.pid) == holder.pid, name)
        target.burn(0.1)
        said = attach(profd, target.pid).stderr
        target.burn(0.5)

        assert name in said and str(holder.pid) in said
        assert profd.recordings()[0]["trigger"] == "nonblocking"
        assert share(profd.report(), target, "HOT") > 0.85
        assert process.tracer_pid(target.pid) == holder.pid
        target.finish()
    finally:
        holder.kill()
