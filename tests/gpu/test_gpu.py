"""The GPU columns, on a host whose driver is the stand-in of this folder."""

import shutil
from contextlib import suppress
from pathlib import Path

import pytest
from pytest import approx

from support import paths, process, wait_until
from support.profiles import on_line

WORKS, REFUSES_PROCESSES, HANGS, CRASHES, NO_DRIVER, PARTITIONED = range(6)
GIB = 1 << 30

AMDGPU = """pos:\t0
drm-driver:\tamdgpu
drm-client-id:\t41
drm-pdev:\t0000:03:00.0
drm-memory-vram:\t{kib} KiB
drm-memory-gtt: \t8192 KiB
drm-engine-gfx:\t5000000000 ns
drm-engine-compute:\t{busy_ns} ns
"""


class Host:
    """A daemon and targets that see the same /dev."""

    def __init__(self, folder, profd, spawn):
        self.folder, self.profd, self._spawn = folder, profd, spawn
        for name in ("dev", "lib", "fdinfo", "mount"):
            (folder / name).mkdir()
        for name in ("libnvidia-ml.so.1", "libcuda.so.1"):
            shutil.copy(paths.BUILD / "tests/gpu" / name, folder / "lib")
        self.wrapper = ["unshare", "--mount", Path(__file__).with_name("with-gpu"), folder]

    def add_nodes(self, *names):
        for name in names:
            (self.folder / "dev" / name).parent.mkdir(exist_ok=True)
            (self.folder / "dev" / name).touch()

    def tell_driver(self, line):
        with open(self.folder / "dev/nvidia0", "a") as device:
            print(line, file=device)

    def spawn(self, script):
        return self._spawn(script, wrapper=self.wrapper)

    def record(self, target):
        self.profd.serve(wrapper=self.wrapper)
        self.profd.profd("attach", target.pid)

    def start_job(self, mode=WORKS):
        self.add_nodes("nvidiactl", "nvidia0")
        self.tell_driver(f"mode {mode} 0 0")
        target = self.spawn("gpu_job")
        self.record(target)
        return target

    def report(self, *flags):
        return self.profd.report("--mode", "wall", "--limit", "0", *flags)

    def wait_for(self, column, least=0):
        def reached():
            report = self.report()
            return report["totals"].get(column, -1) >= least and report

        return wait_until(reached, f"{column} to reach {least}", interval=0.2)

    def pollers(self):
        return [pid for pid, words in self.profd.processes().items() if "--role=gpu" in words]

    def with_library(self):
        found = []
        for pid in self.profd.processes():
            with suppress(FileNotFoundError, ProcessLookupError):
                if "libnvidia-ml" in Path(f"/proc/{pid}/maps").read_text():
                    found.append(pid)
        return found


@pytest.fixture
def host(scratch, profd, spawn):
    return Host(scratch, profd, spawn)


def test_gpu_time_goes_to_the_lines_that_wait_for_it_and_not_to_idle_threads(host):
    target = host.start_job()
    host.wait_for("gpu_s")
    busy = {"BLOCK": target.ask("block 2")}
    target.ask(f"hold {GIB}")
    busy["SPIN"] = target.ask("spin 1.5")
    busy["OVERLAP"] = target.ask("overlap 2")
    target.ask(f"hold {3 * GIB}")
    busy["TRAIN"] = target.ask("alternate 4")
    target.ask("rest 1.5")
    report = host.report()

    assert report["totals"]["gpu_s"] == approx(sum(busy.values()), rel=0.1)
    for mark, seconds in busy.items():
        assert on_line(report, target, mark, "gpu_s") == approx(seconds, rel=0.3), mark
    assert on_line(report, target, "LOAD", "gpu_s") < busy["TRAIN"] / 3
    assert on_line(report, target, "REST", "gpu_s") < 0.3
    *idle, _ = sorted(row.get("gpu_s", 0) for row in host.report("--by", "thread")["rows"])
    # Until the worker has been seen in the library, the lead is a guess.
    assert len(idle) == 3 and sum(idle) < 0.2

    assert on_line(report, target, "REST", "gpu_bytes") == 3 * GIB
    assert report["totals"]["max_gpu_bytes"] == 3 * GIB
    assert on_line(report, target, "SPIN", "max_gpu_bytes") == GIB
    assert on_line(report, target, "HEARTBEAT", "max_gpu_bytes") == 0
    assert "device-wide" not in host.profd.profctl("report").stderr

    assert host.with_library() == host.pollers() != []
    target.finish()
    wait_until(lambda: not host.pollers(), "the poller to let go of the device")


def test_figures_of_the_whole_device_are_marked_so(host):
    target = host.start_job(REFUSES_PROCESSES)
    host.tell_driver(f"hold 1 {2 * GIB} 0")
    target.ask(f"hold {GIB}")
    host.wait_for("gpu_s")
    target.ask("block 3")
    target.ask("rest 0.5")
    report = host.report()

    assert on_line(report, target, "BLOCK", "gpu_s") == approx(3, rel=0.3)
    assert report["totals"]["max_gpu_bytes"] == 3 * GIB
    assert "device-wide" in host.profd.profctl("report").stderr


def test_a_partitioned_gpu_has_memory_and_no_time(host):
    host.start_job(PARTITIONED).ask(f"hold {GIB}")

    assert "gpu_s" not in host.wait_for("max_gpu_bytes", GIB)["totals"]


@pytest.mark.parametrize(
    "mode, reason", [pytest.param(HANGS, "not answer", marks=pytest.mark.long), (CRASHES, "died")]
)
def test_a_driver_that_fails_costs_only_the_gpu_columns_and_only_meanwhile(host, mode, reason):
    target = host.start_job()
    host.wait_for("gpu_s")
    host.tell_driver(f"mode {mode} 0 0")
    target.ask("rest 1")
    target.ask("block 3")
    during = host.profd.profctl("report")

    assert on_line(host.report(), target, "BLOCK", "wait_s") == approx(3, rel=0.2)
    assert "no reading" in during.stderr
    wait_until(lambda: reason in host.profd.log(), "the log to tell")
    host.tell_driver(f"mode {WORKS} 0 0")
    target.ask(f"hold {GIB}")
    host.wait_for("max_gpu_bytes", GIB)
    assert host.profd.recordings()[0]["restarts"] == 0
    assert host.profd.log().count("GPUs are not measured") == 1


def test_the_daemon_stops_while_the_driver_hangs(host):
    host.start_job()
    host.wait_for("gpu_s")
    (poller,) = host.pollers()
    host.tell_driver(f"mode {HANGS} 0 0")
    wait_until(lambda: "no reading" in host.profd.profctl("report").stderr, interval=0.5)
    host.profd.profd("stop")

    wait_until(lambda: not process.alive(poller), "the poller to end")


def test_a_library_without_its_driver_is_logged_and_adds_no_column(host):
    host.start_job(NO_DRIVER)

    wait_until(lambda: "Driver Not Loaded" in host.profd.log(), "the log to tell")
    assert not [column for column in host.report()["totals"] if "gpu" in column]


@pytest.mark.parametrize("case", ["no device", "turned off", "not used"])
def test_without_a_gpu_in_use_nothing_is_loaded_shown_or_logged(host, case):
    if case != "no device":
        host.add_nodes("nvidiactl", "nvidia0")
    host.profd.config.write_text("gpu = no\n" if case == "turned off" else "")
    host.record(host.spawn("gpu_job" if case == "turned off" else "idle_threads"))
    if case == "not used":
        wait_until(host.pollers, "the poller")
    wait_until(lambda: host.report()["duration_s"] > 1.2, "two rounds of polling", interval=0.3)
    report = host.report()
    shown = host.profd.profctl("report")

    assert len(host.pollers()) == (case == "not used")
    assert not [column for column in report["totals"] if "gpu" in column]
    assert "GPU" not in shown.stdout + shown.stderr + host.profd.log()
    assert host.with_library() == []


def test_a_drm_client_is_counted_once_however_many_descriptors_it_has(host):
    host.add_nodes("dri/renderD128")
    target = host.spawn("drm_client")
    folder = host.folder / "fdinfo" / str(target.pid)
    folder.mkdir()

    def show(**figures):
        (folder / "new").write_text(AMDGPU.format(**figures))
        (folder / "new").rename(folder / "20")

    show(busy_ns=70_000_000_000, kib=1024)
    (folder / "21").symlink_to("20")
    host.record(target)
    assert host.wait_for("max_gpu_bytes", 1)["totals"]["gpu_s"] == 0
    show(busy_ns=70_150_000_000, kib=4096)
    totals = host.wait_for("max_gpu_bytes", 2 << 20)["totals"]

    assert totals["gpu_s"] == approx(0.15, abs=1e-4)
    assert totals["max_gpu_bytes"] == 4 << 20
