"""Gathers the libraries that programs need from a Debian root, with their data and licences."""

from __future__ import annotations

import email
import re
import shutil
import subprocess
from pathlib import Path
from typing import Iterable

# No program names these. NVIDIA's library and the host's modules for users and groups expect them.
ASKED_FOR_LATER = ("libdl.so.2", "libpthread.so.0", "librt.so.1", "libnss_compat.so.2")
# The character sets that a Python file or a configuration is at all likely to be saved in.
CHARACTER_SETS = re.compile(
    r"(ISO8859-\d+|CP(125\d|932)|KOI8-[RU]|UTF-16|EUC-[JKC][PRN]|SJIS|GBK|GB18030|BIG5|UHC)"
)
# This one is linked into the daemon.
LINKED_IN = "libiberty.a"

NOTICE = """\
profd's own licence is in LICENSE. A release also holds parts of the Debian packages below,
unchanged. Each has its copyright and terms in a file of its name, and the licences that those
files cite from /usr/share/common-licenses are in the folder common-licenses. All but libiberty are
separate files in lib/profd, which you may replace. To get the source of one, run
`apt-get source SOURCE=VERSION`, or look it up at snapshot.debian.org.

"""


def needed_by(path: Path) -> list[str]:
    command = ["readelf", "--wide", "--dynamic", str(path)]
    listing = subprocess.run(command, check=True, capture_output=True, text=True).stdout
    return re.findall(r"\(NEEDED\).*\[(.+)\]", listing)


class Root:
    """A Debian system, or the part of one that make-sysroot unpacks."""

    def __init__(self, path: Path, machine: str) -> None:
        self.path = path.resolve()
        self.folders = [self.path / top / f"{machine}-linux-gnu" for top in ("usr/lib", "lib")]

    def find(self, name: str) -> Path:
        for folder in self.folders:
            if (folder / name).exists():
                return (folder / name).resolve()
        raise SystemExit(f"there is no {name} in {self.folders[0]}")

    def packages_of(self, files: Iterable[Path]) -> set[str]:
        """dpkg may list a file by its path in /lib, which is a link to /usr/lib."""
        owners = {}
        for listing in (self.path / "var/lib/dpkg/info").glob("*.list"):
            for line in listing.read_text(errors="replace").splitlines():
                owners[re.sub("^/usr", "", line)] = listing.stem.partition(":")[0]
        return {owners[re.sub("^/usr", "", f"/{file.relative_to(self.path)}")] for file in files}

    def source_of(self, package: str) -> tuple[str, str]:
        status = (self.path / "var/lib/dpkg/status").read_text(errors="replace")
        stanza = next(s for s in status.split("\n\n") if s.startswith(f"Package: {package}\n"))
        fields = email.message_from_string(stanza)
        source, _, version = fields.get("Source", package).partition(" ")
        return source, version.strip("()") or fields["Version"]


def copy_libraries(root: Root, names: list[str], folder: Path) -> set[Path]:
    """Copies these and all that they need in turn, and returns the originals."""
    originals = set()
    while names:
        name = names.pop()
        if not (folder / name).exists():
            original = root.find(name)
            originals.add(original)
            shutil.copyfile(original, folder / name)
            names += needed_by(original)
    return originals


def copy_character_sets(root: Root, folder: Path) -> None:
    source = root.find("gconv")
    lists = [source / "gconv-modules", *sorted(source.glob("gconv-modules.d/*.conf"))]
    rows = [line.split() for path in lists for line in path.read_text().splitlines()]
    modules = [row for row in rows if row[:1] == ["module"] and CHARACTER_SETS.fullmatch(row[3])]
    known = {name for row in modules for name in row[1:3]}
    aliases = [row for row in rows if row[:1] == ["alias"] and row[2] in known]

    folder.mkdir()
    (folder / "gconv-modules").write_text("".join(" ".join(r) + "\n" for r in aliases + modules))
    for module in {f"{row[3]}.so" for row in modules}:
        for name in (module, *needed_by(source / module)):
            if (source / name).exists():
                shutil.copyfile(source / name, folder / name)


def copy_licences(packages: dict[str, Root], folder: Path) -> None:
    rows = [("PACKAGE", "SOURCE", "VERSION")]
    (folder / "common-licenses").mkdir(parents=True)
    for package, root in sorted(packages.items()):
        terms = (root.path / "usr/share/doc" / package / "copyright").read_bytes()
        (folder / package).write_bytes(terms)
        rows.append((package, *root.source_of(package)))
        for cited in Path("/usr/share/common-licenses").iterdir():
            if bytes(cited) in terms:
                shutil.copyfile(cited, folder / "common-licenses" / cited.name)
    (folder / "README").write_text(NOTICE + "".join(f"{a:22}{b:18}{c}\n" for a, b, c in rows))


def gather(root: Root, tree: Path) -> None:
    """Adds lib/profd and share/doc/profd/licences to a tree that has the programs in bin."""
    folder = tree / "lib/profd"
    folder.mkdir(parents=True)
    names = [name for program in (tree / "bin").iterdir() for name in needed_by(program)]
    originals = copy_libraries(root, [*names, *ASKED_FOR_LATER], folder)
    copy_character_sets(root, folder / "gconv")
    packages = dict.fromkeys(root.packages_of([*originals, root.find(LINKED_IN)]), root)

    # These are the same for every processor, so they come from this machine.
    (folder / "locale/C.utf8").mkdir(parents=True)
    shutil.copyfile("/usr/lib/locale/C.utf8/LC_CTYPE", folder / "locale/C.utf8/LC_CTYPE")
    terminals = next(p for p in map(Path, ("/lib/terminfo", "/usr/share/terminfo")) if p.is_dir())
    shutil.copytree(terminals, folder / "terminfo")
    packages.update(dict.fromkeys(("libc-bin", "ncurses-base"), Root(Path("/"), "")))
    copy_licences(packages, tree / "share/doc/profd/licences")
