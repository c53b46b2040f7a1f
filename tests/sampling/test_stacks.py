"""Every stack that profd shows is one that the program really had."""

from pytest import approx

from support.interpreters import each_layout
from support.profiles import attach, calls, lost_share, record, share, stacks
from support.ways import also_by, only_by

CHAINS = [["alternate", "a1", "a2", "a3"], ["alternate", "b1", "b2", "b3"]]


def impossible(weights, chains):
    """The stacks that hold a function of the chains but do not end in the start of one."""
    known = {name for chain in chains for name in chain}
    possible = [["<module>", "run", *chain[:n]] for chain in chains for n in range(1, 6)]
    names = ([frame.function for frame in stack] for stack in weights)
    return [stack for stack in names if known.intersection(stack) and stack not in possible]


@also_by("kernel", "brief", "timer", on_every_python=["kernel"])
def test_alternating_chains_are_never_mixed(profd, spawn, python):
    seconds = 0.5 if profd.way.name == "timer" else 1.5
    report = record(profd, spawn("chains", python=python), seconds)
    weights = stacks(profd)

    assert impossible(weights, CHAINS) == []
    assert {("a2", "a3"), ("b2", "b3")} <= set(calls(weights))
    if profd.way.name != "timer":
        assert report["samples"]["taken"] > 1000
        assert lost_share(report) < 0.005


@only_by("held")
def test_nonblocking_mixes_no_chains_and_loses_next_to_nothing(profd, spawn):
    report = record(profd, spawn("chains"), 1.5, "--nonblocking")

    assert impossible(stacks(profd), CHAINS) == []
    assert lost_share(report) < 0.005
    assert report["samples"]["taken"] > 1000


@also_by("kernel", "brief")
def test_fast_generators_and_coroutines_keep_their_callers(profd, spawn, python):
    chains = [
        ["alternate", "a_drive", "a_outer", "a_inner"],
        ["alternate", "b_drive", "b_outer", "b_inner", "b_pause"],
    ]
    report = record(profd, spawn("switching", python=python), 1)
    weights = stacks(profd)

    assert impossible(weights, chains) == []
    assert {("a_outer", "a_inner"), ("b_inner", "b_pause")} <= set(calls(weights))
    assert lost_share(report) < 0.05


@also_by("kernel", "brief", on_every_python=["kernel"])
def test_code_rebuilt_at_one_address_is_not_mistaken(profd, spawn, python):
    target = spawn("code_churn", python=python)
    record(profd, target, 1)
    pairs = {pair for pair in calls(stacks(profd)) if pair[1] in ("red", "tan")}

    assert int(target.readline()) > 0, "the target never reused an address"
    assert pairs == {("call_red", "red"), ("call_tan", "tan")}


@each_layout
@also_by("kernel", "brief")
def test_deep_recursion_keeps_leaf_and_root_and_marks_the_cut(profd, spawn, python):
    target = spawn("deep_recursion", python=python)
    attach(profd, target.pid, "-r", "200")
    target.burn(0.5)
    report = profd.report()
    [(stack, _)] = stacks(profd).most_common(1)

    assert (stack[0].function, stack[0].line) == ("<module>", target.line("ROOT"))
    assert (stack[-1].function, stack[-1].line) == ("spin", target.line("HOT"))
    assert [frame.function for frame in stack].count("[frames cut]") == 1
    assert share(report, target, "HOT") > 0.9
    by_function = profd.report("--by", "function")
    [descend] = [row for row in by_function["rows"] if row["function"] == "descend"]
    assert descend["cpu_total_s"] == approx(by_function["totals"]["cpu_s"], rel=0.02)


@also_by("kernel")
def test_the_last_line_of_a_very_large_function(profd, spawn, python):
    target = spawn("large_function", python=python)
    line = int(target.readline())
    top = record(profd, target, 0.3)["rows"][0]
    assert (top["file"], top["function"], top["line"]) == ("<large>", "large", line)
