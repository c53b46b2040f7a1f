"""A process that strace or gdb holds is sampled without stops, and they keep it."""

import pytest

from support import process
from support.profiles import attach, share
from support.target import Target
from support.ways import with_and_without_bpf

HOLDERS = {
    "strace": ["-o", "/dev/null", "-p", "{}"],
    "gdb": ["-nx", "-batch", "-readnever", "-p", "{}", "-ex", "continue"],
}


@pytest.mark.parametrize("name", HOLDERS)
@with_and_without_bpf
def test_a_held_process_is_sampled_without_stops(profd, spawn, tool, name):
    target = spawn("busy")
    command = [tool(name), *(word.format(target.pid) for word in HOLDERS[name])]
    holder = Target(command, env={"DEBUGINFOD_URLS": ""})
    try:
        process.wait_until(lambda: process.tracer_pid(target.pid) == holder.pid, name)
        target.burn(0.1)
        said = attach(profd, target.pid).stderr
        target.burn(0.5)

        [recording] = profd.recordings()
        if profd.way.has_bpf:
            assert recording["trigger"] == "kernel" and recording["trigger_reason"]
        else:
            assert recording["trigger"] == "nonblocking"
            assert name in said and str(holder.pid) in said
        assert share(profd.report(), target, "HOT") > 0.85
        assert process.tracer_pid(target.pid) == holder.pid
        target.finish()
    finally:
        holder.kill()
