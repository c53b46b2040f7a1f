"""The first release of a version, where a later one has moved what profd reads."""

import json

import pytest

from support import interpreters, wait_until

TASKS = """
import asyncio, threading
async def nap(): await asyncio.sleep(600)
def orphan(loop): KEPT.append(loop.create_task(nap(), name="of a thread that ended"))
async def main():
    KEPT.append(asyncio.current_task())
    KEPT.extend(asyncio.create_task(nap(), name=f"nap {n}") for n in range(3))
    thread = threading.Thread(target=orphan, args=[asyncio.get_running_loop()])
    thread.start(); thread.join()
    await asyncio.sleep(0.01)
    ready(); print(",".join(task.get_name() for task in KEPT), flush=True)
    await nap()
KEPT = []
asyncio.run(main())
"""


@pytest.mark.parametrize("release", [*interpreters.EARLY_RELEASES, "3.14", "3.14t"])
def test_tasks_are_found_wherever_the_release_lists_them(profd, program, release):
    target = program(TASKS, python=interpreters.require(release))
    names = target.readline().split(",")
    (found,) = json.loads(profd.profctl("tasks", target.pid, "--json").stdout)["processes"]
    assert found["python"].startswith(release.rstrip("t"))
    assert found["complete"] and len(names) == 5
    assert sorted(task["name"] for task in found["tasks"]) == sorted(names)
    profd.profd("attach", target.pid)
    wait_until(lambda: profd.report()["totals"].get("await_s"), "time in the tasks", interval=0.2)
