"""profctl leaks follows the sampled blocks of a live process to their holders."""

import json

from support import wait_until
from support.interpreters import only

HOLDERS = {
    "Pricer.__init__": "__main__.Pricer.total",
    "audit": "__main__.log.handlers[0].buffer",
    "lookup": "__main__.NOT_FOUND.__traceback__",
}


def sample(profd, target, name):
    profd.profd("attach", "--heap", "--heap-interval", "32K", "--name", name, target.pid)


def leaks(profd, name, *flags, **options):
    def has_enough():
        report = profd.report(name)
        return report["duration_s"] > 7 and report["totals"]["live_bytes"] > 10 << 20

    wait_until(has_enough, "the leak", interval=1)
    return json.loads(profd.profctl("leaks", name, "--json", *flags, **options).stdout)


@only("3.8", "3.13", "3.14t")
def test_each_stack_has_its_holder_and_who_keeps_nothing_is_not_named(profd, spawn, python):
    three, recycling = spawn("three_holders", python=python), spawn("free_list", python=python)
    sample(profd, three, "three")
    sample(profd, recycling, "recycling")

    [leak] = leaks(profd, "three", "--mine")["rows"]
    large = [each for each in leak["stacks"] if each["share"] > 0.05]
    found = {each["stack"][-2]["function"]: each["kept_by"][0]["path"] for each in large}
    assert leak["line"] == three.line("ALLOC") and found == HOLDERS
    assert all(0.2 < each["share"] < 0.47 and each["kept_by"][0]["share"] > 0.8 for each in large)
    assert {each["path"] for each in leak["kept_by"]} == set(HOLDERS.values())
    screen = profd.profctl("leaks", "three").stdout
    assert all(f"kept by {path}" in screen for path in HOLDERS.values())

    answer = leaks(profd, "recycling")
    [leak] = answer["rows"]
    assert leak["line"] == recycling.line("ALLOC") and "healthy" not in json.dumps(leak)
    assert leak["kept_by"][0]["path"] == "__main__.KEPT"
    assert leak["growth_bytes"] > 0.9 * answer["totals"]["growth_bytes"]

    three.finish()
    assert "kept_by" not in leaks(profd, "three", "--mine")["rows"][0]


def test_a_reader_who_may_not_attach_gets_no_paths(profd, spawn):
    profd.config.write_text("user-attach = no\n")
    target = spawn("three_holders", user=61001)
    sample(profd, target, "three")
    answer = leaks(profd, "three", user=61001)

    assert answer["rows"] and "kept_by" not in json.dumps(answer)
    assert any("right to attach" in note for note in answer["notes"])
