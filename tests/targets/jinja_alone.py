"""Renders two templates with the Jinja in the folder argv[1]. One has lost its table of lines."""

import sys
import time

from harness import answer, requests

sys.path.append(sys.argv[1])
from jinja2 import Template  # noqa: E402

TEXT = "{%% block %s %%}\n\n{{ spin() }}{%% endblock %%}"
mapped, damaged = Template(TEXT % "mapped"), Template(TEXT % "damaged")
damaged.root_render_func.__globals__["debug_info"] = "1=9&3=x"


def spin():
    end = time.thread_time() + 0.1
    while time.thread_time() < end: pass


for _ in requests():
    answer([template.render(spin=spin) for template in (mapped, damaged)])
