"""Function names and instructions, as CPython itself would give them."""

from support.profiles import attach, calls, record, stacks
from support.ways import also_by

# What co_qualname holds from 3.11; older versions must come out the same.
CALLERS_OF_BURN = {
    "Cart.total",
    "Cart.captured",
    "Cart.captured.<locals>.inner",
    "logged.<locals>.wrapper",
    "Cart.decorated",
    "Cart.size",
    "Cart.static",
    "Cart.create",
    "Cart.__iter__",
    "Cart.fetch",
    "Cart.Line.total",
    "factory.<locals>.<lambda>",
    "factory.<locals>.Local.method",
}


@also_by("kernel")
def test_functions_have_their_qualified_names(profd, spawn, python):
    target = spawn("names", python=python)
    attach(profd, target.pid)
    target.ask("go")
    callers = {caller for caller, callee in calls(stacks(profd)) if callee == "burn"}
    assert callers == CALLERS_OF_BURN


def test_names_in_any_script_and_undecodable_file_names(profd, spawn, python):
    target = spawn("odd_names", python=python)
    top = record(profd, target, 0.3)["rows"][0]

    assert (top["function"], top["line"]) == ("𠮷_計算", target.line("HOT"))
    assert top["file"] == '/no such dir/a;b "c" <d>&\n\\xff données/odd_names.py'
    assert {("étape", "βήμα"), ("βήμα", "𠮷_計算")} <= set(calls(stacks(profd)))


@also_by("kernel")
def test_offsets_and_opcodes_agree_with_dis(profd, spawn, python):
    target = spawn("opcodes", python=python)
    attach(profd, target.pid)
    listings = target.ask("0.6")
    rows = [row for row in profd.report("--by", "opcode")["rows"] if row["function"] in listings]
    # A frame that has not yet begun its first instruction has no offset.
    placed = [row for row in rows if "offset" in row]

    assert len(placed) > 10
    for row in placed:
        assert [row["opcode"], row["line"]] == listings[row["function"]].get(str(row["offset"])), (
            row
        )
    assert rows[0]["line"] == target.line("MULTIPLY")
    assert rows[0]["opcode"] == ("BINARY_OP" if python.version >= (3, 11) else "BINARY_MULTIPLY")
