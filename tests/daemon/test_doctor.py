"""What `profd doctor PID` foresees of --heap, against what an attach then does."""

import re


def forecast(profd, target):
    (line,) = re.findall(r"(?m)^\w+ +heap .*", profd.profd("doctor", target.pid).stdout)
    return line


def test_a_plain_process_can_have_its_heap_sampled_even_while_it_is_recorded(profd, spawn):
    target = spawn("allocations")
    assert forecast(profd, target).startswith("ok")
    profd.profd("attach", target.pid)
    assert forecast(profd, target).startswith("ok")
    assert "not sampled" not in profd.profd("attach", target.pid, "--heap").stderr


def test_a_seccomp_filter_is_foreseen(profd, spawn):
    target = spawn("allocations")
    assert target.ask("sandbox reboot") == 0
    assert forecast(profd, target).startswith("ok")
    assert target.ask("sandbox madvise") == 0
    assert re.match("warn .*would be refused.*seccomp filter.*madvise", forecast(profd, target))
    assert "seccomp filter" in profd.profd("attach", target.pid, "--heap").stderr


def test_another_tracer_is_foreseen(profd, spawn):
    target = spawn("allocations", wrapper=["strace", "-D", "-o", "/dev/null", "-e", "trace=none"])
    assert re.match("warn .*traced by strace", forecast(profd, target))
    assert "not sampled" in profd.profd("attach", target.pid, "--heap").stderr
