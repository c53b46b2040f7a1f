"""Packs a tree of bin, lib and share as a tarball or a wheel. One tree gives the same bytes."""

from __future__ import annotations

import base64
import email
import gzip
import hashlib
import io
import re
import stat
import subprocess
import tarfile
import time
import zipfile
from pathlib import Path

SOURCE = Path(__file__).resolve().parents[2]
MODULE = {"__init__.py": SOURCE / "packaging/profd.py", "py.typed": SOURCE / "packaging/py.typed"}


def changed_at() -> int:
    if not (SOURCE / ".git").exists():
        return int((SOURCE / "meson.build").stat().st_mtime)
    return int(subprocess.check_output(["git", "log", "-1", "--format=%ct"], cwd=SOURCE))


def version() -> str:
    if (SOURCE / "PKG-INFO").exists():
        return str(email.message_from_bytes((SOURCE / "PKG-INFO").read_bytes())["Version"])
    (number,) = re.findall(r"(?m)^  version: '(.*)',$", (SOURCE / "meson.build").read_text())
    # A later commit must count as an upgrade.
    commit = time.strftime("+git%Y%m%d%H%M%S", time.gmtime(changed_at()))
    return f"{number}{commit}" if (SOURCE / ".git").exists() else str(number)


def metadata() -> str:
    return (
        f"Metadata-Version: 2.1\nName: profd\nVersion: {version()}\n"
        "Summary: Shows which lines of a running Python program use its CPU, wait or leak memory\n"
        "License: MIT\nRequires-Python: >=3.8\nDescription-Content-Type: text/markdown\n\n"
    ) + (SOURCE / "README.md").read_text(encoding="utf-8")


def files_of(tree: Path) -> dict[str, Path]:
    return {str(path.relative_to(tree)): path for path in sorted(tree.rglob("*")) if path.is_file()}


def mode_of(path: Path) -> int:
    return 0o755 if path.stat().st_mode & stat.S_IXUSR else 0o644


def write_tarball(files: dict[str, Path], name: str, folder: Path) -> Path:
    """It lists no folders, so that unpacking it over /usr/local leaves those as they are."""
    path, moment = folder / f"{name}.tar.gz", changed_at()
    unpacked = io.BytesIO()
    with tarfile.open(fileobj=unpacked, mode="w") as archive:
        for relative, source in files.items():
            member = tarfile.TarInfo(f"{name}/{relative}")
            member.size, member.mode, member.mtime = source.stat().st_size, mode_of(source), moment
            with source.open("rb") as content:
                archive.addfile(member, content)
    path.write_bytes(gzip.compress(unpacked.getvalue(), compresslevel=6, mtime=moment))
    return path


def write_wheel(files: dict[str, Path], platforms: list[str], folder: Path) -> Path:
    """pip puts `files` below the environment's prefix, and the module where Python looks."""
    name, moment = f"profd-{version()}", time.gmtime(changed_at())[:6]
    path = folder / f"{name}-py3-none-{'.'.join(platforms)}.whl"
    record = []

    with zipfile.ZipFile(path, "w") as archive:

        def add(member: str, content: bytes, mode: int = 0o644) -> None:
            entry = zipfile.ZipInfo(member, moment)
            entry.external_attr = (stat.S_IFREG | mode) << 16
            archive.writestr(entry, content, zipfile.ZIP_DEFLATED)
            digest = base64.urlsafe_b64encode(hashlib.sha256(content).digest()).rstrip(b"=")
            record.append(f"{member},sha256={digest.decode()},{len(content)}\n")

        for relative, source in MODULE.items():
            add(f"profd/{relative}", source.read_bytes())
        for relative, source in files.items():
            place = f"scripts/{source.name}" if relative.startswith("bin/") else f"data/{relative}"
            add(f"{name}.data/{place}", source.read_bytes(), mode_of(source))
        tags = "".join(f"Tag: py3-none-{platform}\n" for platform in platforms)
        about = f"Wheel-Version: 1.0\nGenerator: profd\nRoot-Is-Purelib: false\n{tags}"
        add(f"{name}.dist-info/LICENSE", (SOURCE / "LICENSE").read_bytes())
        add(f"{name}.dist-info/METADATA", metadata().encode())
        add(f"{name}.dist-info/WHEEL", about.encode())
        add(f"{name}.dist-info/RECORD", "".join([*record, f"{name}.dist-info/RECORD,,\n"]).encode())
    return path
