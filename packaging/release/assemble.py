"""The second half of build-release: fills WORK/tree from WORK/build and WORK/installed.

usage: assemble.py MACHINE ROOT WORK
"""

from __future__ import annotations

import platform
import shutil
import subprocess
import sys
from pathlib import Path

import archives
import libraries

# A virtual environment has no use for these.
NOT_IN_WHEEL = ("lib/systemd/", "lib/sysusers.d/", "share/profd/")


def add_programs(machine: str, root: Path, build: Path, tree: Path) -> None:
    strip = "strip" if machine == platform.machine() else f"{machine}-linux-gnu-strip"
    (tree / "bin").mkdir(parents=True)
    for program in ("profd", "profctl"):
        linked = build / "packaging/release" / program
        subprocess.run([strip, "-o", tree / "bin" / program, linked], check=True)
    libraries.gather(libraries.Root(root, machine), tree)
    shutil.copy(archives.SOURCE / "LICENSE", tree / "share/doc/profd/licences")


def add_the_rest(installed: Path, tree: Path) -> None:
    for part in ("lib/systemd", "lib/sysusers.d", "share"):
        shutil.copytree(installed / "usr/local" / part, tree / part, dirs_exist_ok=True)
    for name in ("README.md", "CHANGELOG.md", "packaging/profd.conf"):
        shutil.copy(archives.SOURCE / name, tree / "share/doc/profd")
    # No folder is searched by every Python, so this one is for PYTHONPATH.
    module = tree / "share/profd/python/profd"
    module.mkdir(parents=True, exist_ok=True)
    for name, source in archives.MODULE.items():
        shutil.copy(source, module / name)


def pack(machine: str, tree: Path, folder: Path) -> tuple[Path, Path]:
    files = archives.files_of(tree)
    for_wheel = {name: path for name, path in files.items() if not name.startswith(NOT_IN_WHEEL)}
    # The programs need no C library of the host's, so these are the oldest tags that pip knows.
    platforms = [f"{tag}_{machine}" for tag in ("manylinux2014", "manylinux_2_17", "musllinux_1_1")]
    return (
        archives.write_tarball(files, f"profd-{archives.version()}-linux-{machine}", folder),
        archives.write_wheel(for_wheel, platforms, folder),
    )


def main(machine: str, root: Path, work: Path) -> None:
    add_programs(machine, root, work / "build", work / "tree")
    add_the_rest(work / "installed", work / "tree")
    print(*pack(machine, work / "tree", work.parent), sep="\n")


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]), Path(sys.argv[3]))
