#!/usr/bin/env python3
"""Write layouts/*.inc from the headers of real interpreters, or check the files against them.

To support a new CPython, run this on it and add the new file to the table in layout.c. Run it once
for each processor: an offset that differs is written BY_MACHINE(x86_64, aarch64), and a run changes
only the side that CC compiles for. With a cross compiler, --emulator runs what it has made.
"""

from __future__ import annotations

import argparse
import difflib
import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
import textwrap
from dataclasses import dataclass
from pathlib import Path

LAYOUTS = Path(__file__).resolve().parent / "layouts"
NEWEST = 99
FIRST_WITH_DEBUG_OFFSETS = 13
MACHINES = ("x86_64", "aarch64")
COMPILER = shlex.split(os.environ.get("CC", "cc"))


@dataclass(frozen=True)
class Field:
    """A member of `struct python_offsets`, for the minor versions from `first` to `last`."""

    name: str
    value: str  # a C expression; "type, member" is short for its offsetof
    first: int = 8
    last: int = NEWEST
    debug: str = ""  # where _Py_DebugOffsets gives it
    free_threaded_only: bool = False


STATE, INTERP, CODE = "PyThreadState", "PyInterpreterState", "PyCodeObject"
OLD_FRAME, FRAME = "PyFrameObject", "_PyInterpreterFrame"
GIL, KEYS = "struct _gil_runtime_state", "PyDictKeysObject"

FIELDS = [
    Field(
        "runtime_interpreters",
        "_PyRuntimeState, interpreters.head",
        debug="runtime_state.interpreters_head",
    ),
    Field("interp_next", f"{INTERP}, next", debug="interpreter_state.next"),
    Field("interp_threads", f"{INTERP}, tstate_head", last=10),
    Field("interp_threads", f"{INTERP}, threads.head", 11, debug="interpreter_state.threads_head"),
    Field("interp_modules", f"{INTERP}, modules", last=11),
    Field(
        "interp_modules",
        f"{INTERP}, imports.modules",
        12,
        debug="interpreter_state.imports_modules",
    ),
    Field("runtime_gil", "_PyRuntimeState, ceval.gil", last=11),
    Field("runtime_current_state", "_PyRuntimeState, gilstate.tstate_current", last=11),
    Field("interp_gil", f"{INTERP}, ceval.gil", 12, debug="interpreter_state.ceval_gil"),
    Field("gil_holder", f"{GIL}, last_holder"),
    Field("gil_locked", f"{GIL}, locked"),
    Field("gil_bytes", f"sizeof({GIL})"),
    Field("runtime_gc", "_PyRuntimeState, gc", last=8),
    Field("interp_gc", f"{INTERP}, gc", 9, debug="interpreter_state.gc"),
    Field("gc_collecting", "struct _gc_runtime_state, collecting", debug="gc.collecting"),
    Field("interp_stopper", f"{INTERP}, stoptheworld.requester", 13, free_threaded_only=True),
    Field("state_attached", f"{STATE}, state", 13),
    Field("state_context", f"{STATE}, context"),
    Field("state_turn", f"{STATE}, context_ver"),
    Field("context_variables", "PyContext, ctx_vars"),
    Field("state_next", f"{STATE}, next", debug="thread_state.next"),
    Field("state_interp", f"{STATE}, interp", debug="thread_state.interp"),
    Field("state_id", f"{STATE}, id"),
    Field("state_pthread", f"{STATE}, thread_id", debug="thread_state.thread_id"),
    Field("state_tid", f"{STATE}, native_thread_id", 11, debug="thread_state.native_thread_id"),
    Field("state_frame", f"{STATE}, frame", last=10),
    Field("state_frame", f"{STATE}, current_frame", 13, debug="thread_state.current_frame"),
    Field("state_cframe", f"{STATE}, cframe", 10, 12),
    Field("cframe_frame", "_PyCFrame, current_frame", 11, 12),
    Field("state_base_frame", f"{STATE}, base_frame", 15, debug="thread_state.base_frame"),
    Field("frame_previous", f"{OLD_FRAME}, f_back", last=10),
    Field("frame_previous", f"{FRAME}, previous", 11, debug="interpreter_frame.previous"),
    Field("frame_code", f"{OLD_FRAME}, f_code", last=10),
    Field("frame_code", f"{FRAME}, f_code", 11, 12),
    Field("frame_code", f"{FRAME}, f_executable", 13, debug="interpreter_frame.executable"),
    Field("frame_position", f"{OLD_FRAME}, f_lasti", last=10),
    Field("frame_position", f"{FRAME}, prev_instr", 11, 12),
    Field("frame_position", f"{FRAME}, instr_ptr", 13, debug="interpreter_frame.instr_ptr"),
    Field("frame_globals", f"{OLD_FRAME}, f_globals", last=10),
    Field("frame_globals", f"{FRAME}, f_globals", 11),
    Field("frame_locals", f"{OLD_FRAME}, f_localsplus", last=10),
    Field("frame_locals", f"{FRAME}, localsplus", 11, debug="interpreter_frame.localsplus"),
    Field("frame_block_count", f"{OLD_FRAME}, f_iblock", last=10),
    Field("frame_blocks", f"{OLD_FRAME}, f_blockstack", last=10),
    Field("frame_stack", f"{OLD_FRAME}, f_valuestack", last=10),
    Field("frame_stack_top", f"{OLD_FRAME}, f_stacktop", last=9),
    Field("frame_stack_top", f"{OLD_FRAME}, f_stackdepth", 10, 10),
    Field("frame_stack_top", f"{FRAME}, stacktop", 11, 13),
    Field("frame_stack_top", f"{FRAME}, stackpointer", 14, debug="interpreter_frame.stackpointer"),
    Field("frame_state", f"{OLD_FRAME}, f_executing", last=9),
    Field("frame_state", f"{OLD_FRAME}, f_state", 10, 10),
    Field("frame_owner", f"{FRAME}, owner", 11, debug="interpreter_frame.owner"),
    Field("frame_is_entry", f"{FRAME}, is_entry", 11, 11),
    Field(
        "frame_copy_index",
        f"{FRAME}, tlbc_index",
        14,
        debug="interpreter_frame.tlbc_index",
        free_threaded_only=True,
    ),
    Field("code_name", f"{CODE}, co_name", last=10),
    Field("code_name", f"{CODE}, co_qualname", 11, debug="code_object.qualname"),
    Field("code_file", f"{CODE}, co_filename", debug="code_object.filename"),
    Field("code_lines", f"{CODE}, co_lnotab", last=9),
    Field("code_lines", f"{CODE}, co_linetable", 10, debug="code_object.linetable"),
    Field("code_first_line", f"{CODE}, co_firstlineno", debug="code_object.firstlineno"),
    Field("code_constants", f"{CODE}, co_consts"),
    Field("code_exceptions", f"{CODE}, co_exceptiontable", 11),
    Field("code_flags", f"{CODE}, co_flags"),
    Field("code_arguments", f"{CODE}, co_argcount", debug="code_object.argcount"),
    Field("code_keyword_arguments", f"{CODE}, co_kwonlyargcount"),
    Field("code_stack_size", f"{CODE}, co_stacksize"),
    Field("code_global_names", f"{CODE}, co_names"),
    Field("code_local_names", f"{CODE}, co_varnames", last=10),
    Field(
        "code_local_names", f"{CODE}, co_localsplusnames", 11, debug="code_object.localsplusnames"
    ),
    Field(
        "code_local_kinds", f"{CODE}, co_localspluskinds", 11, debug="code_object.localspluskinds"
    ),
    Field("code_cell_names", f"{CODE}, co_cellvars", last=10),
    Field("code_free_names", f"{CODE}, co_freevars", last=10),
    Field("code_bytecode", f"{CODE}, co_code", last=10),
    Field("code_bytecode", f"{CODE}, co_code_adaptive", 11, debug="code_object.co_code_adaptive"),
    Field("code_first_traceable", f"{CODE}, _co_firsttraceable", 11),
    Field("code_version", f"{CODE}, co_version", 12),
    Field(
        "code_copies", f"{CODE}, co_tlbc", 14, debug="code_object.co_tlbc", free_threaded_only=True
    ),
    Field("copies_entries", "_PyCodeArray, entries", 14, free_threaded_only=True),
    Field("code_bytes", f"sizeof({CODE})", last=10),
    Field("code_bytes", f"{CODE}, co_code_adaptive", 11, debug="code_object.co_code_adaptive"),
    Field("object_type", "PyObject, ob_type", debug="pyobject.ob_type"),
    Field("object_length", "PyVarObject, ob_size", debug="bytes_object.ob_size"),
    Field("type_name", "PyTypeObject, tp_name", debug="type_object.tp_name"),
    Field("type_flags", "PyTypeObject, tp_flags", debug="type_object.tp_flags"),
    Field("type_bytes", "PyTypeObject, tp_basicsize"),
    Field("type_item_bytes", "PyTypeObject, tp_itemsize"),
    Field("type_dict", "PyTypeObject, tp_dict"),
    Field("type_dict_offset", "PyTypeObject, tp_dictoffset"),
    Field("type_base", "PyTypeObject, tp_base"),
    Field("type_members", "PyTypeObject, tp_members"),
    Field("type_qualified_name", "PyHeapTypeObject, ht_qualname"),
    Field("type_shared_keys", "PyHeapTypeObject, ht_cached_keys"),
    Field("bytes_data", "PyBytesObject, ob_sval", debug="bytes_object.ob_sval"),
    Field("string_length", "PyASCIIObject, length", debug="unicode_object.length"),
    Field("string_state", "PyASCIIObject, state", debug="unicode_object.state"),
    Field("string_kind_bit", "kind_bit()"),
    Field("string_ascii_data", "sizeof(PyASCIIObject)", debug="unicode_object.asciiobject_size"),
    Field("string_compact_data", "sizeof(PyCompactUnicodeObject)"),
    Field("integer_size", "PyVarObject, ob_size", last=11),
    Field("integer_size", "PyLongObject, long_value.lv_tag", 12, debug="long_object.lv_tag"),
    Field("integer_digits", "PyLongObject, ob_digit", last=11),
    Field("integer_digits", "PyLongObject, long_value.ob_digit", 12, debug="long_object.ob_digit"),
    Field("float_value", "PyFloatObject, ob_fval", debug="float_object.ob_fval"),
    Field("tuple_items", "PyTupleObject, ob_item", debug="tuple_object.ob_item"),
    Field("list_items", "PyListObject, ob_item", debug="list_object.ob_item"),
    Field("list_capacity", "PyListObject, allocated"),
    Field("set_mask", "PySetObject, mask"),
    Field("set_table", "PySetObject, table"),
    Field("dict_used", "PyDictObject, ma_used"),
    Field("dict_keys", "PyDictObject, ma_keys", debug="dict_object.ma_keys"),
    Field("dict_values", "PyDictObject, ma_values", debug="dict_object.ma_values"),
    Field("keys_log_slots", f"{KEYS}, dk_log2_size", 11),
    Field("keys_log_index_bytes", f"{KEYS}, dk_log2_index_bytes", 11),
    Field("keys_kind", f"{KEYS}, dk_kind", 11),
    Field("keys_entry_count", f"{KEYS}, dk_nentries", 11),
    Field("keys_indices", f"{KEYS}, dk_indices", 11),
    Field("values_items", "PyDictValues, values", 13),
    Field("cell_value", "PyCellObject, ob_ref"),
    Field("weak_target", "PyWeakReference, wr_object"),
    Field("builtin_self", "PyCFunctionObject, m_self"),
    Field("generator_frame", "PyGenObject, gi_frame", last=10),
    Field("generator_frame", "PyGenObject, gi_iframe", 11),
    Field("generator_state", "PyGenObject, gi_running", last=9),
    Field("generator_state", "PyGenObject, gi_frame_state", 11),
    Field("string_utf8", "PyCompactUnicodeObject, utf8"),
    Field("string_utf8_length", "PyCompactUnicodeObject, utf8_length"),
    Field("bytearray_data", "PyByteArrayObject, ob_bytes"),
    Field("bytearray_capacity", "PyByteArrayObject, ob_alloc"),
    Field("keys_spare_count", f"{KEYS}, dk_usable", 11),
    Field("object_gc_bits", "PyObject, ob_gc_bits", 13, free_threaded_only=True),
    Field("object_local_count", "PyObject, ob_ref_local", 13, free_threaded_only=True),
    Field("object_shared_count", "PyObject, ob_ref_shared", 13, free_threaded_only=True),
    Field("mi_segment_used", "mi_segment_t, used", 13),
    Field("mi_segment_slices", "mi_segment_t, segment_slices", 13),
    Field("mi_segment_info_slices", "mi_segment_t, segment_info_slices", 13),
    Field("mi_segment_entries", "mi_segment_t, slice_entries", 13),
    Field("mi_segment_pages", "mi_segment_t, slices", 13),
    Field("mi_page_bytes", "sizeof(mi_page_t)", 13),
    Field("mi_page_slices", "mi_page_t, slice_count", 13),
    Field("mi_page_tag_bit", "tag_bit()", 13),
    Field("mi_page_capacity", "mi_page_t, capacity", 13),
    Field("mi_page_used", "mi_page_t, used", 13),
    Field("mi_page_block_bytes", "mi_page_t, xblock_size", 13),
    Field("mi_page_free", "mi_page_t, free", 13),
    Field("mi_page_local_free", "mi_page_t, local_free", 13),
    Field("mi_page_thread_free", "mi_page_t, xthread_free", 13),
    Field("function_code", "PyFunctionObject, func_code"),
    Field("function_name", "PyFunctionObject, func_qualname", last=10),
    Field("function_globals", "PyFunctionObject, func_globals", last=10),
    Field("function_closure", "PyFunctionObject, func_closure"),
    Field("function_dict", "PyFunctionObject, func_dict", last=10),
    Field("function_defaults", "PyFunctionObject, func_defaults"),
    Field("function_keyword_defaults", "PyFunctionObject, func_kwdefaults"),
    Field("exception_arguments", "PyBaseExceptionObject, args"),
    Field("exception_traceback", "PyBaseExceptionObject, traceback"),
    Field("exception_context", "PyBaseExceptionObject, context"),
    Field("exception_cause", "PyBaseExceptionObject, cause"),
    Field("type_weak_offset", "PyTypeObject, tp_weaklistoffset"),
    Field("frame_function", f"{FRAME}, f_func", 11, 11),
    Field("frame_function", f"{FRAME}, f_funcobj", 12),
    Field("frame_mapping", f"{FRAME}, f_locals", 11),
    Field("frame_object", f"{FRAME}, frame_obj", 11),
    Field("frame_object_frame", f"{OLD_FRAME}, f_frame", 11),
]

PROBE_HEAD = r"""
#define Py_BUILD_CORE 1
#define NDEBUG 1
#include <Python.h>
#include <frameobject.h>
#include <stddef.h>
#include <internal/pycore_pystate.h>
#include <internal/pycore_context.h>
#if PY_MINOR_VERSION >= 9
#include <internal/pycore_interp.h>
#include <internal/pycore_runtime.h>
#endif
#if PY_MINOR_VERSION >= 11
#include <internal/pycore_dict.h>
#include <internal/pycore_frame.h>
#endif
#if PY_MINOR_VERSION >= 14
#include <internal/pycore_interpframe.h>
#endif

static size_t kind_bit(void)
{
    PyASCIIObject string;
    unsigned bits;

    memset(&string, 0, sizeof(string));
    string.state.kind = 1;
    memcpy(&bits, &string.state, sizeof(bits));
    return __builtin_ctz(bits);
}

#if PY_MINOR_VERSION >= 13
static size_t tag_bit(void)
{
    static mi_page_t page = { .tag = 1 };
    const unsigned char *bytes = (void *)&page;
    size_t at = 0;

    while (!bytes[at])
        at++;
    return 8 * at + __builtin_ctz(bytes[at]);
}
#endif
"""

# Runs in the interpreter under study, so it keeps to what 3.8 understands.
DESCRIBE = r"""
import dis, json, opcode, sys, sysconfig
names = getattr(dis, "_all_opname", dis.opname)
general = getattr(dis, "deoptmap", {})
caches = getattr(opcode, "_inline_cache_entries", {})
if isinstance(caches, list):
    caches = dict(zip(dis.opname, caches))
opcodes = []
for number, name in enumerate(names[:256]):
    if not name.startswith("<"):
        base = general.get(name, name).replace("INSTRUMENTED_", "")
        opcodes.append([number, name, base, caches.get(base, 0)])
print(json.dumps({
    "minor": sys.version_info[1],
    "free_threaded": bool(sysconfig.get_config_var("Py_GIL_DISABLED")),
    "include": sysconfig.get_paths()["include"],
    "opcodes": opcodes,
}))
"""


@dataclass(frozen=True)
class Interpreter:
    emulator: list[str]
    machine: str
    minor: int
    free_threaded: bool
    include: str
    opcodes: list[tuple[int, str, str, int]]

    @property
    def layout_file(self) -> Path:
        return LAYOUTS / f"cpython_3_{self.minor}{'t' if self.free_threaded else ''}.inc"


def output_of(*command: str | Path) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def measure(python: Interpreter, expressions: dict[str, str]) -> list[str]:
    """Return `.name = value,` for each expression, as the interpreter's headers have it."""
    prints = [
        f'printf(".{name} = %zu,\\n", (size_t){f"offsetof({value})" if "," in value else value});'
        for name, value in expressions.items()
    ]
    with tempfile.TemporaryDirectory() as folder:
        source, program = Path(folder, "probe.c"), Path(folder, "probe")
        source.write_text(PROBE_HEAD + "int main(void) {\n" + "\n".join(prints) + "\n}\n")
        includes = [f"-I{python.include}{sub}" for sub in ("", "/internal", "/internal/mimalloc")]
        output_of(*COMPILER, "-w", *includes, source, "-o", program)
        return output_of(*python.emulator, program).splitlines()


def may_call_c(name: str, base: str) -> bool:
    """Whether the instruction is a call that its specialisation does not tie to Python code."""
    if base.startswith("CALL_INTRINSIC") or base == "CALL_FINALLY":
        return False
    for_python = any(mark in name for mark in ("_PY", "BOUND_METHOD", "ENTER_INIT"))
    return base.startswith(("CALL", "PRECALL")) and ("NON_PY" in name or not for_python)


def opcode_lines(python: Interpreter) -> list[str]:
    entries = [
        f'[{number}]={{"{base}",{caches},{int(may_call_c(name, base))}}},'
        for number, name, base, caches in python.opcodes
    ]
    return textwrap.wrap(" ".join(entries), 92, break_on_hyphens=False)


def merge(python: Interpreter, member: str, stored: str) -> str:
    """Keep the other processor's value, which on the first run is taken to be the same."""
    name, _, value = member.rstrip(",").split()
    found = re.search(rf"^\t\{name} = (.*)", stored.partition("\n},")[0], re.MULTILINE)
    known = re.findall(r"\d+", found[1]) if found else [value]
    values = [known[0], known[-1]]
    values[MACHINES.index(python.machine)] = value
    return member if len(set(values)) == 1 else f"{name} = BY_MACHINE({', '.join(values)}),"


def render(python: Interpreter, stored: str) -> str:
    fields = [
        field
        for field in FIELDS
        if field.first <= python.minor <= field.last
        and (python.free_threaded or not field.free_threaded_only)
    ]
    offsets = measure(python, {field.name: field.value for field in fields})
    groups = {"offsets": [merge(python, member, stored) for member in offsets]}
    debug = {
        field.name: f"_Py_DebugOffsets, {field.debug}"
        for field in fields
        if field.debug and python.minor >= FIRST_WITH_DEBUG_OFFSETS
    }
    if debug:
        groups["debug_table"] = measure(python, debug)
    groups["opcodes"] = opcode_lines(python)

    lines = [
        "// Written by generate_layouts.py from CPython's headers. Do not edit.",
        f".minor = {python.minor},",
        f".free_threaded = {str(python.free_threaded).lower()},",
    ]
    for name, members in groups.items():
        lines += [f".{name} = {{", *(f"\t{member}" for member in members), "},"]
    return "\n".join(lines) + "\n"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true", help="write nothing; fail on a difference")
    parser.add_argument("--emulator", type=shlex.split, default=[], metavar="COMMAND")
    parser.add_argument("pythons", nargs="+", metavar="PYTHON")
    args = parser.parse_args()

    machine = output_of(*COMPILER, "-dumpmachine").partition("-")[0]
    status = 0
    for path in args.pythons:
        facts = json.loads(output_of(path, "-I", "-c", DESCRIBE))
        python = Interpreter(args.emulator, machine, **facts)
        stored = python.layout_file.read_text() if python.layout_file.exists() else ""
        fresh = render(python, stored)
        if not args.check:
            python.layout_file.write_text(fresh)
            continue
        if stored != fresh:
            status = 1
            sys.stdout.writelines(
                difflib.unified_diff(
                    stored.splitlines(True), fresh.splitlines(True), python.layout_file.name, path
                )
            )
    return status


if __name__ == "__main__":
    sys.exit(main())
