"""--max-overhead lowers the rate, and the numbers stay right."""

from pytest import approx

from support import process
from support.profiles import share
from support.ways import also_by


@also_by("held-no-bpf")
def test_the_cap_lowers_the_rate_and_weights_stay_right(profd, spawn):
    target = spawn("shares")
    # The cap is a share of elapsed time, which a starved target would never reach.
    process.favour(target.pid)
    # At any believable cost of a sample, this rate is many times over the cap.
    cap_percent = 1 if profd.way.has_bpf else 3
    profd.profd("attach", target.pid, "-r", "10000", "--max-overhead", cap_percent)
    truth = target.ask("3")
    report, [recording] = profd.report(), profd.recordings()

    assert recording["rate_hz"] == 10000
    assert 0 < recording["current_rate_hz"] < 5000
    assert 0 < recording["cost"] < 2 * cap_percent / 100
    assert report["totals"]["cpu_s"] == approx(truth["total"], rel=0.1)
    for mark, spent in truth["lines"].items():
        assert share(report, target, mark) == approx(spent / truth["total"], abs=0.1), mark
    status = profd.profctl("status").stdout
    assert "%" in status and "Hz" in status


@also_by("kernel")
def test_without_a_cap_the_rate_is_the_one_asked_for(profd, spawn):
    target = spawn("kinds")
    profd.profd("attach", target.pid, "-r", "2000", "--max-overhead", "0")
    spent = target.ask("LOOP 1.5")
    assert profd.report()["samples"]["taken"] == approx(2000 * spent, rel=0.2)
