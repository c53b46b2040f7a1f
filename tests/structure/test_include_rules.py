"""The layers of ARCHITECTURE.md, enforced on the sources."""

import re

import pytest

from support.paths import ROOT

ARCH, SYS, IPC, REMOTE = "daemon/arch", "daemon/sys", "daemon/ipc", "daemon/remote"
PROFILE, PROTO, COMPLETE = "common/profile", "common/proto", "common/complete"
CLI = {"cli/source", "cli/query", "cli/export", "cli/view", "cli/cmd"}

# What each folder may include, besides itself and common/base.
MAY_INCLUDE = {
    "common/base": set(),
    PROFILE: set(),
    PROTO: set(),
    COMPLETE: {PROTO},
    SYS: {ARCH},
    ARCH: set(),
    "daemon/agent": {ARCH},
    IPC: {"daemon/agent"},
    REMOTE: {SYS},
    "daemon/ptrace": {ARCH, SYS, IPC},
    "daemon/target": {SYS, IPC, REMOTE},
    "daemon/heap": {"daemon/ptrace", "daemon/target", ARCH, SYS, IPC, REMOTE},
    "daemon/tracer": {"daemon/ptrace", "daemon/target", ARCH, SYS, IPC, REMOTE},
    "daemon/python": {ARCH, REMOTE, IPC},
    "daemon/native": {ARCH, REMOTE, IPC},
    "daemon/reader": {"daemon/python", "daemon/native", ARCH, REMOTE, IPC, SYS, PROFILE},
    "daemon/gpu": {SYS, IPC},
    "daemon/store": {SYS, IPC, PROTO},
    "daemon/supervisor": {SYS, IPC, PROTO, "daemon/store"},
    "daemon/cmd": {SYS, IPC, PROTO, COMPLETE, "daemon/supervisor"},
    "daemon": {IPC, "daemon/cmd", "daemon/tracer", "daemon/reader", "daemon/gpu"},
    "cli/source": {PROTO, PROFILE},
    "cli/query": {PROTO, PROFILE},
    "cli/export": {"cli/query", PROFILE},
    "cli/view": {"cli/query", PROFILE},
    "cli/fleet": {"cli/source", "cli/query", PROTO, PROFILE},
    "cli/cmd": {*CLI, "cli/fleet", COMPLETE, PROTO, PROFILE},
    "cli/serve": {*CLI, PROTO, PROFILE},
    "cli": {"cli/cmd", COMPLETE},
}

ONLY_CALLER = {
    "cli/fleet": r"\bcurl_\w+\s*\(",
    "daemon/gpu": r"\bdlopen\s*\(",
    "daemon/tracer": r"\bptrace\s*\(|\b(SYS|__NR)_ptrace\b",
    "daemon/native": r"<(elfutils/\w+|dwarf|libelf|gelf)\.h>|\b(dwfl|dwarf|gelf)_\w+\s*\(",
    "daemon/store": r"\bsqlite3",
}


def product_sources():
    paths = [path for top in ("common", "daemon", "cli") for path in (ROOT / top).rglob("*.[ch]")]
    return {str(path.relative_to(ROOT)): path.read_text() for path in sorted(paths)}


def folder_of(path):
    return "/".join(path.split("/")[:-1][:2])


def forbidden_includes(sources):
    found = []
    for path, text in sources.items():
        own = folder_of(path)
        allowed = {own, "common/base", *MAY_INCLUDE[own]}
        for header in re.findall(r'^\s*#\s*include\s*"([^"]+)"', text, re.MULTILINE):
            # A header without a folder is generated into the includer's own build folder.
            if ".." in header or ("/" in header and folder_of(header) not in allowed):
                found.append(f"{path} includes {header}")
    return found


def callers(sources, pattern):
    comments_and_strings = re.compile(r'/\*.*?\*/|//[^\n]*|\'(\\.|.)\'|"(\\.|[^"\\])*"', re.DOTALL)
    return {
        folder_of(path)
        for path, text in sources.items()
        if re.search(pattern, comments_and_strings.sub("", text))
    }


def test_every_folder_has_a_rule():
    assert set(map(folder_of, product_sources())) <= set(MAY_INCLUDE)


def test_folders_include_only_the_layers_below_them():
    assert forbidden_includes(product_sources()) == []


@pytest.mark.parametrize("header", ["daemon/ipc/control.h", "cli/view/x.h", "../view/x.h"])
def test_a_forbidden_include_is_noticed(header):
    assert forbidden_includes({"cli/query/x.c": f'#include "{header}"\n'})


@pytest.mark.parametrize("folder", ONLY_CALLER)
def test_dlopen_ptrace_libdw_and_sqlite_each_have_one_caller(folder):
    assert callers(product_sources(), ONLY_CALLER[folder]) == {folder}
