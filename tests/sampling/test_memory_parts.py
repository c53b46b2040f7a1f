"""profctl memory against /proc, sys._debugmallocstats and mallinfo2."""

import json
import re
from pathlib import Path

import pytest
from pytest import approx
from sampling.test_census import JEMALLOC

from daemon.helpers import ALICE
from support import process, wait_until
from support.interpreters import missing

MB = 1 << 20
PARTS = "object other_heap allocator_free unshared stack file unexplained".split()


def account(profd, *args, **options):
    answer = json.loads(profd.profctl("memory", "--json", *args, **options).stdout)
    totals = answer["totals"]
    assert sum(totals[f"{part}_bytes"] for part in PARTS) == totals["pss_bytes"]
    return answer


def anonymous_bytes(*pids):
    """Unlike the share of a file, it does not move as other tests start the same interpreter."""
    return sum(process.rollup_bytes(pid, "Pss_Anon") for pid in pids)


class Changes:
    """What each request to the target adds to each part."""

    def __init__(self, profd, target):
        self.profd, self.target = profd, target
        self.answer = account(profd, target.pid)

    def of(self, request):
        before, said = self.answer["totals"], self.target.ask(request)
        self.answer = account(self.profd, self.target.pid)
        after = self.answer["totals"]
        return {key.removesuffix("_bytes"): after[key] - before[key] for key in after}, said


def test_fragments_are_freed_but_held_by_the_allocator(profd, spawn, python):
    target = spawn("residents", python=python)
    changes, before = Changes(profd, target), anonymous_bytes(target.pid)
    grown, said = changes.of("fragment 2000000")
    totals, taken = changes.answer["totals"], anonymous_bytes(target.pid) - before

    assert grown["object"] == approx(said["kept"], rel=0.15)
    assert grown["allocator_free"] == approx(taken - said["kept"], rel=0.03)
    assert totals["unexplained_bytes"] < MB and totals["unshared_bytes"] == 0
    assert totals["pss_bytes"] - totals["file_bytes"] == approx(
        anonymous_bytes(target.pid), abs=4 * MB
    )
    if python.free_threaded:
        assert changes.answer["cause"] == "mimalloc_free"
    else:
        assert changes.answer["cause"] == "pymalloc_free"
        # It counts the pools of the last arena that were never touched too.
        assert totals["pymalloc_free_bytes"] == approx(said["pymalloc_free"], abs=1.5 * MB)


def test_workers_unshare_a_table_by_reading_it(profd, spawn, python):
    target = spawn("residents", python=python)
    target.ask("preload 150000")
    alone = account(profd, target.pid)["totals"]
    pids = [target.pid, *target.ask("fork")]
    profd.profd("attach", target.pid)
    shared, before = account(profd, target.pid), anonymous_bytes(*pids)
    target.ask("workers read")
    copied = anonymous_bytes(*pids) - before
    answer = account(profd, target.pid)
    totals = answer["totals"]

    assert [each["pid"] for each in answer["processes"]] == pids
    assert anonymous_bytes(*pids) - before == approx(copied, abs=MB), "looking unshared pages"
    for each in (shared["totals"], totals):
        assert each["object_bytes"] == approx(alone["object_bytes"], rel=0.05)
    assert shared["totals"]["unshared_bytes"] < 0.15 * copied
    assert totals["unshared_bytes"] - shared["totals"]["unshared_bytes"] == approx(copied, rel=0.05)
    assert totals["pss_bytes"] == approx(process.pss_bytes(*pids), rel=0.1)
    assert answer["cause"] == "unshared" and "gc.freeze()" in answer["verdict"]
    writer = answer["rows"][0]
    assert (writer["file"], writer["line"]) == (str(target.script), target.line("READ"))
    assert writer["touched_bytes"] == approx(copied, rel=0.2)


def test_the_screen_ends_with_the_cause_and_new_pages_are_no_copies(profd, spawn):
    target = spawn("residents")
    target.ask("preload 150000")
    worker, _ = target.ask("fork")
    changes = Changes(profd, target)
    target.ask("own")
    grown, _ = changes.of("workers own")
    assert (
        grown["object"] == approx(3 * 50_000 * (448 + 8), rel=0.05) and grown["unshared"] < 3 * MB
    )

    target.ask("workers read")
    done = profd.profctl("memory", worker)
    assert re.search(r"^ +\d+M +[\d.]+  unshared since the fork$", done.stdout, re.M)
    assert re.fullmatch(r"(Most of it|The largest part), .*: .*\.", done.stdout.splitlines()[-1])
    assert "record the service" in done.stderr


@pytest.mark.parametrize("python", ["3.12"], indirect=True)
def test_malloc_buffers_mappings_and_stacks(profd, spawn, python):
    changes = Changes(profd, spawn("residents", python=python))
    assert changes.answer["verdict"].startswith("Nothing stands out")

    grown, said = changes.of("buffers")
    assert grown["object"] == approx(said["objects"], abs=MB)
    assert grown["other_heap"] == approx(said["other"], abs=MB)
    grown, said = changes.of("mappings")
    assert grown["unexplained"] == approx(said["private"], abs=MB)
    assert grown["file"] == approx(said["shared"], abs=5 * MB)
    grown, said = changes.of("stacks")
    assert grown["stack"] == approx(said, rel=0.05)
    grown, said = changes.of("fragment_malloc")
    assert said["fast"] > 5 * MB
    assert changes.answer["totals"]["malloc_free_bytes"] == approx(said["free"], rel=0.05)
    assert grown["other_heap"] == approx(said["used"], rel=0.05)


def test_an_unknown_malloc_is_unexplained_but_for_its_objects(profd, spawn):
    if not Path(JEMALLOC).exists():
        missing("jemalloc")
    changes = Changes(profd, spawn("residents", env={"LD_PRELOAD": JEMALLOC}))
    changes.of("arrays")
    grown, said = changes.of("buffers")
    assert grown["object"] == approx(said["objects"], rel=0.1)
    assert grown["unexplained"] == approx(said["other"], rel=0.1)
    assert "not glibc's" in changes.answer["notes"][0]


def test_a_large_service_is_sampled_and_still_adds_up(profd, spawn):
    target = spawn("residents")
    target.ask("preload_buffer 200")
    pids = [target.pid, *target.ask("fork")]
    target.ask("workers write 100")
    answer = account(profd, target.pid)
    assert all(each["pss_sampled"] for each in answer["processes"])
    assert answer["totals"]["pss_bytes"] == approx(process.pss_bytes(*pids), rel=0.04)
    assert answer["totals"]["unshared_bytes"] == approx(200 * MB, rel=0.03)


@pytest.mark.parametrize("version", [1, 2])
def test_the_lowest_limit_of_the_cgroup_and_those_above_it(profd, spawn, scratch, version):
    """The files are made up, and lie over the real ones in a mount namespace of the test's own."""
    target = spawn("residents")
    pattern = r"^\d+:memory:/(.*)" if version == 1 else r"^0::/(.*)"
    if not (found := re.search(pattern, Path(f"/proc/{target.pid}/cgroup").read_text(), re.M)):
        pytest.skip(f"no hierarchy of version {version} is in use")
    top = scratch / "memory" if version == 1 else scratch
    used, limit = [("usage_in_bytes", "limit_in_bytes"), ("current", "max")][version - 1]
    (top / found[1]).mkdir(parents=True, exist_ok=True)
    for folder, sizes in ((top / found[1], (100, 4096)), (top, (900, 1024))):
        for name, size in zip((used, limit), sizes):
            (folder / f"memory.{name}").write_text(f"{size * MB}\n")
    script = f'mount --bind {scratch} /sys/fs/cgroup && exec profctl memory {target.pid} "$@"'
    command = ["unshare", "--mount", "sh", "-c", script, "sh"]
    answer = json.loads(profd.run([*command, "--json"]).stdout)
    assert answer["cgroup"] == {"path": "/", "used_bytes": 900 * MB, "limit_bytes": 1024 * MB}
    assert "cgroup limit 1.0G, of which 900M is used" in profd.run(command).stdout


def test_it_needs_the_right_to_attach_to_the_parent_too(profd, spawn):
    target = spawn("residents")
    target.ask("preload 50000")
    worker, _ = target.ask("fork")
    target.ask(f"workers become {ALICE}")
    target.ask("workers read")
    daemon = profd.serve()
    assert "needs root" in profd.profctl("memory", worker, user=ALICE, check=False).stderr

    profd.profd("stop")
    daemon.wait()
    profd.config.write_text("user-attach = yes\n")
    profd.serve()
    theirs = account(profd, worker, user=ALICE)
    assert theirs["totals"]["unshared_bytes"] == 0 and "not yours" in theirs["notes"][0]
    assert account(profd, worker)["totals"]["unshared_bytes"] > 5 * MB
    assert profd.profctl("memory", target.pid, user=ALICE, check=False).returncode == 1
    wait_until(lambda: not profd.grip(target.pid, worker), "profd to let go")
