"""The sums of windows, from several made-up hosts."""

from pytest import approx

from cli.profiles import process
from cli.traffic import Load, assert_figures, seconds_of
from fleet.helpers import hours_ago, install


def test_windows_add_up_over_hosts(fleet, profd):
    first, everything = hours_ago(2), []
    loads = {"a": Load(20, 0.004, 0.006), "b": Load(40, 0.004, 0.016)}
    for seed, (host, load) in enumerate(loads.items()):
        windows = {"/orders": load, "/it's": Load(3, 0.01)}
        chunks = list(seconds_of(windows, 150, seed, first, process(pid=100 + seed)))
        install(profd, chunks, host)
        everything += chunks
    profd.serve()
    for host in [*loads, "a"]:
        fleet.push(host, "--host", host)

    fleet.run("export", "-o", "all.profd")
    for report in (fleet.report("--by", "window"), profd.report("all.profd", "--by", "window")):
        assert [each["window"] for each in report["rows"]] == ["/orders", "/it's"]
        for each in report["rows"]:
            assert_figures(each, everything, each["window"])
    hosts = fleet.report("--by", "host", "--window", "/ord*")["rows"]
    assert [each["cpu_s"] for each in hosts] == [approx(24, rel=0.1), approx(12, rel=0.1)]
    change = fleet.json("diff", "host=a", "host=b", "--per", "window", "--window", "/orders")
    assert change["elapsed"]["change"] == approx(1, abs=0.05)
    assert change["totals"]["after"] == approx(0.004, rel=0.1)
    assert not change["totals"]["significant"]
