"""What pip calls to install a clone (PEP 517). The programs use this machine's own libraries."""

from __future__ import annotations

import os
import platform
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import archives

PROGRAMS = ("daemon/profd", "cli/profctl")
SOURCES = ("meson.build", "meson_options.txt", "pyproject.toml", "LICENSE", "README.md")
SOURCE_FOLDERS = ("cli", "common", "daemon", "man", "packaging")


def run(*command: str | Path) -> None:
    # With these pip hides the system's modules from a build, and meson is one of them.
    hidden = ("PYTHONPATH", "PYTHONNOUSERSITE")
    environment = {name: value for name, value in os.environ.items() if name not in hidden}
    if subprocess.run(command, cwd=archives.SOURCE, env=environment).returncode:
        sys.exit(f"profd: {command[0]} failed; its last lines above say why")


def build_wheel(
    wheel_directory: str, config_settings: object = None, metadata_directory: str | None = None
) -> str:
    run("packaging/install-deps", "--check")
    with tempfile.TemporaryDirectory() as build:
        run("meson", "setup", "-Dtests=false", build)
        run("ninja", "-C", build, *PROGRAMS)
        files = {f"bin/{Path(program).name}": Path(build, program) for program in PROGRAMS}
        tag = f"linux_{platform.machine()}"
        return archives.write_wheel(files, [tag], Path(wheel_directory)).name


def build_sdist(sdist_directory: str, config_settings: object = None) -> str:
    with tempfile.TemporaryDirectory() as folder:
        tree = Path(folder)
        for name in SOURCES:
            shutil.copy(archives.SOURCE / name, tree)
        for name in SOURCE_FOLDERS:
            shutil.copytree(archives.SOURCE / name, tree / name)
        (tree / "PKG-INFO").write_text(archives.metadata(), encoding="utf-8")
        name = f"profd-{archives.version()}"
        return archives.write_tarball(archives.files_of(tree), name, Path(sdist_directory)).name
