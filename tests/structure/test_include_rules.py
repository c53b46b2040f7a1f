"""The layers of ARCHITECTURE.md, enforced on the sources."""

import graphlib
import re

import pytest

from support.paths import ROOT

ARCH, SYS, IPC, REMOTE = "daemon/arch", "daemon/sys", "daemon/ipc", "daemon/remote"
PROFILE, PROTO, COMPLETE = "common/profile", "common/proto", "common/complete"
CONTAINER = "common/container"
CLI = {"cli/model", "cli/source", "cli/query", "cli/export", "cli/view", "cli/args"}
MODEL, STACKS = "daemon/reader/model", "daemon/reader/stacks"
TASKS, HEAP, ENDPOINTS = "daemon/reader/tasks", "daemon/reader/heap", "daemon/reader/endpoints"
READING = {"daemon/python", "daemon/native", ARCH, REMOTE, IPC, SYS, PROFILE}
SAMPLING, STOP, KERNEL = "daemon/collect/model", "daemon/collect/stop", "daemon/collect/kernel"
TRACING = {"daemon/ptrace", "daemon/target", "daemon/capture", "daemon/heap", SYS, IPC, REMOTE}
PROCESS, CONFIG = "daemon/supervisor/process", "daemon/supervisor/config"
ROLES, RECORDING = "daemon/supervisor/roles", "daemon/supervisor/recording"
HISTORY, API = "daemon/supervisor/history", "daemon/supervisor/api"
SUPERVISING = {SYS, IPC, PROTO, CONTAINER, "daemon/store", PROCESS, CONFIG, ROLES}

# What each folder may include, besides itself and common/base. A nested folder has its own rule.
MAY_INCLUDE = {
    "common/base": set(),
    PROFILE: set(),
    PROTO: set(),
    CONTAINER: {PROTO},
    COMPLETE: {PROTO, CONTAINER},
    SYS: {ARCH},
    ARCH: set(),
    IPC: set(),
    "daemon/heap/agent": {ARCH, IPC},
    REMOTE: {SYS, IPC},
    "daemon/ptrace": {ARCH, SYS, IPC},
    "daemon/target": {SYS, IPC, REMOTE},
    "daemon/heap": {"daemon/heap/agent", "daemon/ptrace", "daemon/target", ARCH, SYS, IPC, REMOTE},
    "daemon/capture": {"daemon/target", IPC, REMOTE},
    "daemon/inspector": {*TRACING, KERNEL},
    SAMPLING: TRACING,
    STOP: {*TRACING, SAMPLING},
    KERNEL: {*TRACING, SAMPLING},
    f"{KERNEL}/bpf": {KERNEL, IPC},
    "daemon/collect": {*TRACING, SAMPLING, STOP, KERNEL},
    "daemon/python": {ARCH, REMOTE, IPC},
    "daemon/native": {ARCH, REMOTE, IPC},
    "daemon/holders": {"daemon/python", ARCH, REMOTE, IPC},
    MODEL: READING,
    STACKS: {*READING, MODEL},
    ENDPOINTS: {*READING, MODEL},
    TASKS: {*READING, MODEL, ENDPOINTS},
    HEAP: {*READING, MODEL, ENDPOINTS, TASKS},
    "daemon/reader": {*READING, MODEL, STACKS, ENDPOINTS, TASKS, HEAP},
    "daemon/snapshot/reader": {*READING, MODEL, STACKS, "daemon/holders"},
    "daemon/rollup": {SYS, IPC, PROFILE},
    "daemon/gpu": {SYS, IPC},
    "daemon/store": {SYS, IPC, PROTO},
    PROCESS: {SYS, PROTO, CONTAINER},
    CONFIG: {SYS, IPC, PROTO, PROCESS},
    ROLES: {SYS, IPC, PROCESS},
    RECORDING: SUPERVISING,
    HISTORY: {*SUPERVISING, RECORDING},
    API: {*SUPERVISING, RECORDING},
    "daemon/supervisor": {*SUPERVISING, RECORDING, HISTORY, API},
    "daemon/cmd": {*SUPERVISING, COMPLETE, KERNEL, "daemon/supervisor", API} - {"daemon/store"},
    "daemon": {
        IPC,
        "daemon/cmd",
        "daemon/collect",
        "daemon/inspector",
        "daemon/reader",
        "daemon/snapshot/reader",
        "daemon/rollup",
        "daemon/gpu",
    },
    "cli/model": set(),
    "cli/source": {"cli/model", PROTO, PROFILE},
    "cli/query": {"cli/model", CONTAINER, PROTO, PROFILE},
    "cli/export": {"cli/model", "cli/query", PROFILE},
    "cli/view": {"cli/model", "cli/query", PROFILE},
    "cli/fleet": {"cli/model", "cli/source", "cli/query", PROTO, PROFILE},
    "cli/args": {*CLI, "cli/fleet", COMPLETE, PROTO, PROFILE},
    "cli/inquiry": {*CLI, "cli/fleet", PROTO, PROFILE},
    "cli/cmd": {*CLI, "cli/inquiry", "cli/fleet", CONTAINER, PROTO, PROFILE},
    "cli/serve": {*CLI, "cli/inquiry", "cli/cmd", PROTO, PROFILE},
    "cli": {"cli/args", "cli/cmd", "cli/query", COMPLETE},
}

ONLY_CALLER = {
    "cli/fleet": r"\bcurl_\w+\s*\(",
    "daemon/gpu": r"\bdlopen\s*\(",
    "daemon/ptrace": r"\bptrace\s*\(|\b(SYS|__NR)_ptrace\b",
    "daemon/native": r"<(elfutils/\w+|dwarf|libelf|gelf)\.h>|\b(dwfl|dwarf|gelf)_\w+\s*\(",
    "daemon/store": r"\bsqlite3",
}


def product_sources():
    paths = [path for top in ("common", "daemon", "cli") for path in (ROOT / top).rglob("*.[ch]")]
    return {str(path.relative_to(ROOT)): path.read_text() for path in sorted(paths)}


def folder_of(path):
    return path.rpartition("/")[0]


def includes(text):
    return re.findall(r'^\s*#\s*include\s*"([^"]+)"', text, re.MULTILINE)


def forbidden_includes(sources):
    found = []
    for path, text in sources.items():
        own = folder_of(path)
        allowed = {own, "common/base", *MAY_INCLUDE[own]}
        for header in includes(text):
            # A header without a folder is generated into the includer's own build folder.
            is_table = header.endswith(".inc") and header.startswith(own + "/")
            if ".." in header or (folder_of(header) not in {"", *allowed} and not is_table):
                found.append(f"{path} includes {header}")
    return found


def module_of(path):
    return path.rpartition(".")[0]


def find_circle(sources):
    """Modules (a .c and its .h) that include each other in a circle, or [] if there are none."""
    graph = {}
    for path, text in sources.items():
        module = module_of(path)
        graph.setdefault(module, set()).update({*map(module_of, includes(text))} - {module})
    try:
        graphlib.TopologicalSorter(graph).prepare()
    except graphlib.CycleError as error:
        return error.args[1][::-1]
    return []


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


def test_a_nested_folder_may_not_include_its_parent():
    assert forbidden_includes({f"{TASKS}/x.c": '#include "daemon/reader/sample.h"\n'})


def test_no_modules_include_each_other_in_a_circle():
    sources = product_sources()
    assert find_circle(sources) == []


def test_a_circle_is_noticed_though_no_header_is_in_one():
    sources = {
        "x/a.c": '#include "x/a.h"\n#include "x/b.h"\n',
        "x/b.h": '#include "y/c.h"\n',
        "y/c.c": '#include "y/c.h"\n',
    }
    assert find_circle(sources) == []
    sources["y/c.c"] += '#include "x/a.h"\n'
    assert set(find_circle(sources)) == {"x/a", "x/b", "y/c"}


def test_the_folder_of_profctls_commands_holds_nothing_else():
    files = {p: text for p, text in product_sources().items() if folder_of(p) == "cli/cmd"}
    others = [p for p, text in files.items() if not re.search(r"struct command \w+ = {", text)]
    assert others == ["cli/cmd/command.h"]


@pytest.mark.parametrize("folder", ONLY_CALLER)
def test_dlopen_ptrace_libdw_and_sqlite_each_have_one_caller(folder):
    assert callers(product_sources(), ONLY_CALLER[folder]) == {folder}
