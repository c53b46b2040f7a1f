"""--max-overhead lowers the rate, and the numbers stay right."""

from pytest import approx

from support.profiles import share


def test_the_cap_lowers_the_rate_and_weights_stay_right(profd, spawn):
    target = spawn("shares")
    # At any believable cost of a stop, this rate is many times over the cap.
    profd.profd("attach", target.pid, "-r", "10000", "--max-overhead", "3")
    truth = target.ask("3")
    report, [recording] = profd.report(), profd.recordings()

    assert recording["rate_hz"] == 10000
    assert 0 < recording["current_rate_hz"] < 5000
    assert 0 < recording["cost"] < 0.06
    assert report["totals"]["cpu_s"] == approx(truth["total"], rel=0.1)
    for mark, spent in truth["lines"].items():
        assert share(report, target, mark) == approx(spent / truth["total"], abs=0.1), mark
    status = profd.profctl("status").stdout
    assert "%" in status and "Hz" in status


def test_without_a_cap_the_rate_is_the_one_asked_for(profd, spawn):
    target = spawn("kinds")
    profd.profd("attach", target.pid, "-r", "2000", "--max-overhead", "0")
    spent = target.ask("LOOP 1.5")
    assert profd.report()["samples"]["taken"] == approx(2000 * spent, rel=0.2)
