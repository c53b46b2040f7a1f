"""Fetches from conda-forge, where micromamba is on PATH, what neither Debian nor pyenv has,
and speedscope with npm.
"""

import shutil
import subprocess
import sys

from . import interpreters
from .paths import CACHE, SPEEDSCOPE

# Pinned, so that a new lint rule or a changed reader does not fail an old commit.
TOOLS = ("python=3.12", "gprof2dot=2024.6.6", "snakeviz=2.2.2", "ruff=0.16")


def fetch(name, program, *packages):
    """The path of `program` in the environment `name`, made if need be; None if that fails."""
    path = CACHE / name / "bin" / program
    if not path.exists() and shutil.which("micromamba"):
        print(f"Fetching {' '.join(packages)} into {CACHE / name}", file=sys.stderr, flush=True)
        create = ["micromamba", "create", "--quiet", "--yes", "--prefix", CACHE / name]
        subprocess.run([*create, "--override-channels", "-c", "conda-forge", *packages])
    return path if path.exists() else None


def python(name):
    package = f"python-freethreading={name[:-1]}" if name.endswith("t") else f"python={name}"
    return interpreters.find(name) or fetch(f"python{name}", f"python{name}", package)


def fetch_speedscope():
    if not SPEEDSCOPE.exists() and shutil.which("npm"):
        install = ["npm", "install", "--silent", "--ignore-scripts", "--no-audit", "--no-fund"]
        subprocess.run([*install, "--prefix", CACHE / "speedscope", "speedscope@1.25.0"])
    if not SPEEDSCOPE.exists():
        print("Not found: speedscope, which npm fetches", file=sys.stderr)


def main():
    fetch_speedscope()
    absent = [f"CPython {name}" for name in interpreters.selected() if not python(name)]
    if not fetch("tools", "ruff", *TOOLS):
        absent += ["gprof2dot", "snakeviz"]
    if absent:
        advice = "" if shutil.which("micromamba") else "; with micromamba on PATH they are fetched"
        print(f"Not found: {', '.join(absent)}{advice}", file=sys.stderr)


if __name__ == "__main__":
    main()
