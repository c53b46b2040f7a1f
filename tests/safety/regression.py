#!/usr/bin/python3
"""Runs CPython's own regression tests alone and under `profd run -r 1000`, and compares them.

Run as root; PROFD_BUILD names the build folder. Exits 1 if any test case ends differently.
"""

import argparse
import shutil
import sys
import tempfile
from contextlib import closing
from pathlib import Path
from xml.etree import ElementTree

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from support import paths  # noqa: E402
from support.daemon import Profd  # noqa: E402
from support.interpreters import SYSTEM  # noqa: E402
from support.profiles import FULL_RATE  # noqa: E402
from support.tally import outcome  # noqa: E402
from support.ways import WAYS  # noqa: E402

MODULES = """test_signal test_threadsignals test_thread test_threading test_subprocess test_select
test_poll test_epoll test_selectors test_os test_asyncio""".split()
MODULE_TIMEOUT_S = 1800


def outcomes(profd, prefix, python, module, patterns):
    results = profd.cwd / "results.xml"
    results.unlink(missing_ok=True)
    command = [*prefix, python, "-m", "test", "--junit-xml", results, *patterns, module]
    done = profd.run(command, check=False, timeout=MODULE_TIMEOUT_S)
    assert results.exists(), done.stdout + done.stderr
    return {case.get("name"): outcome(case) for case in ElementTree.parse(results).iter("testcase")}


def compare(profd, python, module, patterns, flags):
    """Prints and returns the number of cases that differ."""
    alone = outcomes(profd, [], python, module, patterns)
    run = [profd.profd_path, "run", "--name", module, *FULL_RATE, *flags, "--"]
    profiled = outcomes(profd, run, python, module, patterns)
    samples = profd.report(module)["samples"]["taken"]
    assert samples and "passed" in alone.values(), f"{module} showed nothing"

    differing = [name for name in {**alone, **profiled} if alone.get(name) != profiled.get(name)]
    for name in differing:
        print(f"  {name}: {alone.get(name)} alone, {profiled.get(name)} under profd")
    print(f"{module}: {len(alone)} cases, {len(differing)} differ, {samples} samples", flush=True)
    return len(differing)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("modules", nargs="*", default=MODULES)
    parser.add_argument("--python", default=SYSTEM, help="needs the package `test`")
    parser.add_argument("--match", action="append", default=[], help="only such cases or classes")
    parser.add_argument("--heap", action="store_true", help="with the agent injected")
    # `profd run` never holds a process.
    ways = [name for name in WAYS if not name.startswith("held")]
    parser.add_argument("--way", choices=ways, default="kernel", help="of sampling (kernel)")
    args = parser.parse_args()
    patterns = [f"--match={pattern}" for pattern in args.match]
    with tempfile.TemporaryDirectory(prefix="profd-regression-", dir="/tmp") as folder:
        binaries = Path(folder, "bin")
        binaries.mkdir()
        for binary in ("daemon/profd", "cli/profctl"):
            shutil.copy(paths.BUILD / binary, binaries)
        with closing(Profd(binaries, parent=folder)) as profd:
            flags = ["--heap", "--heap-interval", "16K"] if args.heap else []
            flags += WAYS[args.way].flags
            differing = sum(
                compare(profd, args.python, name, patterns, flags) for name in args.modules
            )
    return 1 if differing else 0


if __name__ == "__main__":
    sys.exit(main())
