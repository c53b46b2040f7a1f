"""The README's first command shows what it promises and leaves nothing behind."""

import os
import re
import subprocess

import pytest

from support import marked_line, process
from support.paths import BUILD, ROOT


@pytest.mark.long
def test_the_demo_shows_the_hot_and_the_growing_line():
    program = ROOT / "packaging/demo.py"
    env = {**os.environ, "PROFD_BUILD": str(BUILD)}
    done = subprocess.run([ROOT / "packaging/demo"], env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr

    _, by_time, by_growth = done.stdout.split("$ profctl report")
    assert int(re.search(r"demo\.py:(\d+)", by_time)[1]) == marked_line(program, "slow")
    assert int(re.search(r"demo\.py:(\d+)", by_growth)[1]) == marked_line(program, "grows")
    assert not os.path.exists(re.search(r"/tmp/profd-demo\.\w+", done.stderr)[0])
    shop = re.search(r"as pid (\d+)", done.stdout)[1]
    process.wait_until(lambda: not process.alive(shop), "the demo program to end")
