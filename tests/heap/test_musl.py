"""CPython on musl, as in Alpine's images. Tests marked `with_musl` elsewhere cover the rest."""

import pytest
from pytest import approx

from support import interpreters, process
from support.agents import build_library, let_agent_in, restart_agent
from support.profiles import attach, on_line, share

pytestmark = interpreters.only(interpreters.MUSL)
WAYS = "malloc calloc realloc reallocarray memalign aligned_alloc posix_memalign strdup".split()


def musl_library(folder, source, *flags):
    return build_library(folder / f"{source}.so", source, *flags, compiler="musl-gcc")


@pytest.mark.parametrize("is_loaded", [True, False], ids=["loaded before", "loaded later"])
def test_each_native_way_is_counted_once(profd, spawn, python, scratch, is_loaded):
    library = musl_library(scratch, "musl_allocations.c", "-Wl,-z,relro,-z,now")
    target = spawn("allocations", python=python)
    if is_loaded:
        target.ask(f"release {library} malloc")
    profd.profd("attach", target.pid, "--heap", "--max-overhead", "0", "--heap-interval", "1M")
    let_agent_in(profd, target)
    total = 0
    for way in WAYS:
        size = target.ask(f"native {library} {way}")
        total += size
        report = profd.report()
        assert on_line(report, target, "NATIVE", "live_bytes") == approx(size, rel=0.1), way
        assert on_line(report, target, "NATIVE", "alloc_bytes") == approx(total, abs=size / 2), way
        target.ask(f"release {library} {way}")

    assert on_line(profd.report(), target, "NATIVE", "live_bytes") < size / 10
    assert not profd.recordings()[0]["notes"]
    target.finish()


@pytest.mark.long
def test_the_agent_starts_again_and_again_among_loads_that_fail(profd, spawn, python, scratch):
    target = spawn("plugins", python=python)
    broken = musl_library(scratch, "plugin.c", "-DCALLED=no_such_function")
    target.ask(f"begin_reloading {musl_library(scratch, 'failing_loads.c')} {broken}")
    restart_agent(profd, target, 20)

    assert target.ask("end") > 20
    target.finish()


def test_threads_forks_and_imports_at_the_shortest_interval(profd, spawn, python):
    target = spawn("allocations", python=python)
    profd.profd("attach", target.pid, "--heap", "--heap-interval", "1K", "--max-overhead", "0")
    let_agent_in(profd, target)
    assert target.ask("crowd") is True

    rows = [row for row in profd.report()["rows"] if row["function"].endswith("work")]
    assert sum(row.get("alloc_bytes", 0) for row in rows) > 100 << 20
    assert sum(row.get("live_bytes", 0) for row in rows) < 1 << 18
    target.finish()


def test_the_first_process_of_a_container_and_no_claim_of_gil_waits(profd, spawn, python, tool):
    container = [tool("bwrap"), *"--dev-bind / / --unshare-pid --as-pid-1 --proc /proc".split()]
    target = spawn("busy", python=python, wrapper=container)
    pid = process.descendants(target.pid)[-1]
    assert process.status(pid)["NSpid"].split()[-1] == "1"
    attach(profd, pid)
    target.burn(0.4, pid)

    report = profd.report()
    assert share(report, target, "HOT") > 0.9
    assert "gil_s" in report["totals"] and "gil_wait_s" not in report["totals"]
    target.finish()
