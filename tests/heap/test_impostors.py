"""The agent follows a framework's variables in place, and must survive whatever is in them."""

from support import wait_until
from support.ways import only_by


@only_by("kernel")
def test_nothing_in_a_frameworks_variables_harms_the_program(profd, spawn, python):
    # The debug allocator fills freed memory, so that following a stale pointer is fatal.
    target = spawn("impostor", python=python, env={"PYTHONMALLOC": "debug"})
    profd.profd("attach", target.pid, "--heap", "--max-overhead", "0")

    def agent_has_chased():
        assert target.ask("3000") == 3000
        rows = profd.report("--by", "endpoint")["rows"]
        # Without a GIL it follows nothing.
        return any(r.get("alloc_bytes") for r in rows if r["endpoint"] or python.free_threaded)

    wait_until(agent_has_chased, "an allocation with an endpoint")
    assert target.ask("10000") == 10000
