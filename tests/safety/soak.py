#!/usr/bin/python3
"""Kills or freezes profd's processes at random moments, and checks that the target runs on.

Each moment has a fresh daemon sampling at 10 kHz, so that a thread is often stopped when it comes.
Run as root; PROFD_BUILD names the build folder.
"""

import argparse
import random
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from support import paths, process  # noqa: E402
from support.daemon import Profd  # noqa: E402
from support.interpreters import SYSTEM  # noqa: E402
from support.target import Target  # noqa: E402
from support.ways import DISTINCT, WAYS  # noqa: E402

LONGEST_HOLD_S = 0.25
VICTIMS = ["tracer", "tracer", "tracer", "reader", "serve", "attach", "all"]


def strike(profd, target, chance, flags):
    """Returns what was done, to how many processes, and for how long the target was held."""
    victim, number = chance.choice(VICTIMS), chance.choice([signal.SIGKILL, signal.SIGSTOP])
    while_attaching = victim == "attach" or chance.random() < 0.25
    delay = chance.uniform(0, (0.05 if flags else 0.02) if while_attaching else 0.1)

    profd.serve()
    command = [profd.profd_path, "attach", str(target.pid), "-r", "10000", "--max-overhead", "0"]
    command += [*profd.way.flags, *flags]
    client = subprocess.Popen(
        command, env=profd.env, stderr=subprocess.DEVNULL, stdout=subprocess.DEVNULL
    )
    if not while_attaching:
        assert client.wait(process.PATIENCE_S) == 0, "attach failed"
        assert profd.way.is_in_use(*profd.recordings()), profd.recordings()
    time.sleep(delay)
    struck = [
        pid
        for pid, words in profd.processes().items()
        if victim == "all" or words[1:2] in ([victim], [f"--role={victim}"])
    ]
    assert struck or while_attaching, f"there is no {victim}"
    for pid in struck:
        process.kill(pid, number)
    # A frozen process stays so until the target has answered, which a held one cannot do.
    time.sleep(LONGEST_HOLD_S + 0.05 if number == signal.SIGSTOP else 0.03)
    held = target.ask("held?")
    while pids := profd.processes():
        for pid in pids:
            process.kill(pid)
        time.sleep(0.005)
    client.wait()
    held = max(held, target.ask("held?"))
    assert not profd.grip(target.pid)
    return f"{number.name} to {victim}", len(struck), held


def soak(folder, way, seed, count, flags):
    """Returns the number of moments at which the target was held too long."""
    binaries = folder / "bin"
    binaries.mkdir(exist_ok=True)
    shutil.copy(paths.BUILD / "daemon/profd", binaries)
    chance, holds = random.Random(seed), []
    target = Target([SYSTEM, paths.TARGETS / "witness.py"], way=way)
    try:
        target.expect("ready")
        # Its waits for the GIL count as holds, so the threads that have it must not go hungry.
        process.favour(target.pid)
        while len(holds) < count:
            with closing(Profd(binaries, parent=folder, way=way)) as profd:
                what, struck, held = strike(profd, target, chance, flags)
            if held > LONGEST_HOLD_S:
                print(f"{way.name}, moment {len(holds)}: {what}: held for {held * 1000:.0f} ms")
            if struck or held > LONGEST_HOLD_S:
                holds.append(held)
        target.finish()
    finally:
        target.kill()
    print(f"{way.name}: in {count} moments the longest hold was {max(holds) * 1000:.0f} ms")
    return sum(held > LONGEST_HOLD_S for held in holds)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=random.randrange(10**6))
    parser.add_argument("--count", type=int, default=200, help="moments for each way (200)")
    parser.add_argument("--way", choices=WAYS, action="append", help="default: each in turn")
    parser.add_argument("--heap", action="store_true", help="with the agent injected")
    args = parser.parse_args()
    print(f"seed {args.seed}", flush=True)
    with tempfile.TemporaryDirectory(prefix="profd-soak-", dir="/tmp") as folder:
        flags = ["--heap", "--heap-interval", "4K"] if args.heap else []
        ways = [WAYS[name] for name in args.way or DISTINCT]
        too_long = sum(soak(Path(folder), way, args.seed, args.count, flags) for way in ways)
    return 1 if too_long else 0


if __name__ == "__main__":
    sys.exit(main())
