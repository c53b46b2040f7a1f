#!/usr/bin/python3
"""Measures profd's time to attach, its memory, and how its cost grows. README.md has the method."""

import argparse
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from contextlib import ExitStack, contextmanager
from pathlib import Path
from statistics import median

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from bench import samplers  # noqa: E402
from bench.samplers import COMMON, SAMPLERS, TACHYON, cpu_seconds, pss_bytes  # noqa: E402
from support import paths, process  # noqa: E402
from support.target import Target  # noqa: E402

MB = 1 << 20
# Of a core, for each worker.
WORKER_SHARE = 0.008
# Long enough to hold one roll-up of ten minutes.
IDLE_SECONDS = 600
# The pause before each. The kernel turns perf's hooks off a second after the last event has gone.
ATTACHES = {
    "profd attach, which starts the daemon": 1.5,
    "profd attach, perf events in use": 0.1,
    "profd attach, perf events not in use": 1.5,
}


@contextmanager
def started(version, script, *args):
    target = Target([samplers.python(version), Path(__file__).with_name(script), *args])
    try:
        target.expect("ready")
        yield target
    finally:
        target.kill()


def spread(values, unit):
    return f"{median(values):.1f} {unit} ({min(values):.1f} to {max(values):.1f})"


def milliseconds(command, env=None):
    start = time.perf_counter()
    subprocess.run([str(word) for word in command], env=env, check=True, capture_output=True)
    return (time.perf_counter() - start) * 1000


def attach(args, folder):
    py_spy = samplers.fetched("py-spy", "py-spy=0.4.2")
    times = defaultdict(list)
    for _ in range(3 * args.rounds):
        with started(COMMON, "meter.py", 0) as target, samplers.installation(folder) as daemon:
            target.send(60)
            command = [daemon.profd_path, "attach", target.pid]
            for name, pause_s in ATTACHES.items():
                time.sleep(pause_s)
                times[name].append(milliseconds(command, daemon.env))
                daemon.profd("detach", target.pid)
            times["py-spy dump"].append(milliseconds([py_spy, "dump", "-p", target.pid]))
            dump = [daemon.profctl_path, "dump", target.pid]
            times["profctl dump"].append(milliseconds(dump, daemon.env))
    print("| Command | Time |\n|---|---|")
    for name, values in times.items():
        print(f"| {name} | {spread(values, 'ms')} |")


def memory(args, folder):
    sizes = {"profd-held": [], "profd-kernel": [], "tachyon": []}
    for _ in range(args.rounds):
        for name, values in sizes.items():
            with started(TACHYON, "meter.py", 0) as target:
                with SAMPLERS[name].start(target.pid, 100, folder) as processes:
                    target.ask(3)
                    values.append(pss_bytes(processes()) / MB)
    print("| Sampler | PSS |\n|---|---|")
    for name, values in sizes.items():
        print(f"| {name} | {spread(values, 'MB')} |")


def measure_workers(count, folder):
    with started(COMMON, "workers.py", count, count * WORKER_SHARE) as target:
        with samplers.installation(folder) as daemon:
            daemon.profd("attach", target.pid, "--max-overhead", "0")
            time.sleep(3)
            pids = list(daemon.processes())
            cpu, taken = cpu_seconds(pids), daemon.recordings()[0]["samples"]["taken"]
            time.sleep(8)
            cpu = cpu_seconds(pids) - cpu
            taken = daemon.recordings()[0]["samples"]["taken"] - taken
            return taken / 8, cpu / taken * 1e6, pss_bytes(pids) / MB


def workers(args, folder):
    runs = {10: [], 100: []}
    for _ in range(args.rounds):
        for count, values in runs.items():
            values.append(measure_workers(count, folder))
    print("| Workers | Samples | profd's CPU for each | PSS |\n|---|---|---|---|")
    for count, values in runs.items():
        cells = map(spread, zip(*values), ("a second", "µs", "MB"))
        print(f"| {count} | {' | '.join(cells)} |")


def churn(args, folder):
    print("| Minutes | Samples | PSS | Of that, private and anonymous |\n|---|---|---|---|")
    with started(COMMON, "workers.py", 4, 0.15, "churn") as target:
        with samplers.installation(folder) as daemon:
            daemon.profd("attach", target.pid, "--heap")
            for step in range(1, 7):
                sizes, own = [], []
                for _ in range(10):
                    time.sleep(args.minutes)
                    pids = list(daemon.processes())
                    sizes.append(pss_bytes(pids) / MB)
                    own.append(sum(map(anonymous_bytes, pids)) / MB)
                [recording] = daemon.recordings()
                assert not recording["restarts"], recording
                cells = [f"{step * args.minutes / 6:.3g}", recording["samples"]["taken"]]
                cells += [f"{median(sizes):.1f} MB", f"{median(own):.1f} MB"]
                print(f"| {' | '.join(map(str, cells))} |", flush=True)


def anonymous_bytes(pid):
    return int(process.status(pid).get("RssAnon", "0").split()[0]) * 1024


IDLE_PROGRAM = "import time; print('ready', flush=True); time.sleep(3600)"


def all_cpu_seconds(pids):
    """With that of the roll-ups, which have come and gone."""
    reaped = sum(process.cpu_seconds(pid, True) - process.cpu_seconds(pid) for pid in pids)
    return cpu_seconds(pids) + reaped


def idle(args, folder):
    builds = {"this": (paths.BUILD, ["--trigger", "kernel"])}
    if args.released:
        builds["released"] = (args.released, [])
    with ExitStack() as stack:
        daemons = {}
        for name, (build, flags) in builds.items():
            home = Path(tempfile.mkdtemp(dir=folder))
            daemons[name] = stack.enter_context(samplers.installation(home, build=build))
            for _ in range(args.containers):
                python = [samplers.python(COMMON), "-c", IDLE_PROGRAM]
                target = Target(["unshare", "--pid", "--fork", "--mount-proc", *python])
                stack.callback(target.kill)
                target.expect("ready")
                daemons[name].profd("attach", *process.children(target.pid), "-r", 19, *flags)
        # The first minutes, in which they were attached, are rolled up meanwhile.
        time.sleep(200)
        pids = {name: list(daemon.processes()) for name, daemon in daemons.items()}
        before = {name: all_cpu_seconds(own) for name, own in pids.items()}
        time.sleep(IDLE_SECONDS)
        print("| Build | CPU for each | PSS for each | Descriptors for each |\n|---|---|---|---|")
        for name, own in pids.items():
            share = (all_cpu_seconds(own) - before[name]) / IDLE_SECONDS / args.containers
            size = pss_bytes(own) / MB / args.containers
            files = sum(len(process.open_files(pid)) for pid in own) / args.containers
            print(f"| {name} | {share:.4%} | {size:.2f} MB | {files:.0f} |")
        for daemon in daemons.values():
            sampled = [each for each in daemon.recordings() if each["stored_bytes"]]
            assert len(sampled) == args.containers, daemon.log()


PARTS = {"attach": attach, "memory": memory, "workers": workers, "idle": idle, "churn": churn}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=list(PARTS))
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--minutes", type=float, default=30, help="of churn (30)")
    parser.add_argument("--containers", type=int, default=200, help="that are idle (200)")
    parser.add_argument("--released", type=Path, metavar="BUILD", help="of 0.1.0, to compare idle")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory(prefix="profd-bench-", dir="/tmp") as folder:
        for part in args.parts:
            print(f"\n### {part}\n", flush=True)
            PARTS[part](args, Path(folder))


if __name__ == "__main__":
    main()
