"""Code whose text is not that of a Python file: notebook cells and Jinja templates."""

import json
import os
import re
import signal
from contextlib import suppress

import jinja2
import pytest

from support import process
from support.interpreters import SYSTEM
from support.paths import FRAMEWORKS_PYTHON
from support.profiles import attach, stacks

on_both_releases = pytest.mark.parametrize(
    "release", [SYSTEM, FRAMEWORKS_PYTHON], ids=["debian", "newer"]
)

HOT = "for i in range(20000): total += i  # h\xf6t \U0001f525"
DEFINITION = f"def spin():\n    total = 0\n    {HOT}\n"
LOOP = "import time\nend = time.thread_time() + 0.3\nwhile time.thread_time() < end: spin()"


@pytest.fixture
def kernel(spawn, scratch, release):
    """Has `.pid`, and runs a cell when it is called."""
    target = spawn("notebook", scratch, python=release, env={"HOME": str(scratch)})

    def run(cell):
        return target.ask(json.dumps(cell))

    run.pid = int(target.readline())
    yield run
    with suppress(ProcessLookupError):
        os.kill(run.pid, signal.SIGKILL)


def frames_of(profd, command, pid):
    (answer,) = json.loads(profd.profctl(command, pid, "--json").stdout)["processes"]
    owners = answer["threads" if command == "dump" else "tasks"]
    return [frame for owner in owners for frame in owner["frames"]]


@on_both_releases
def test_a_cell_shows_its_number_and_its_text(profd, kernel, scratch):
    assert kernel(DEFINITION) == "ok"
    attach(profd, kernel.pid)
    assert kernel(LOOP) == "ok"
    assert kernel(DEFINITION.replace("total += i", "total -= i")) == "ok"
    assert kernel(LOOP + "  # again") == "ok"
    kernel("# later\nimport threading\nthreading.Event().wait()")

    def dump():
        return profd.profctl("dump", kernel.pid).stdout

    process.wait_until(lambda: "(In[5]:3)" in dump(), "the last cell")
    assert re.search(r"\(In\[5\]:3\) +threading.Event\(\).wait\(\)", dump())

    os.kill(kernel.pid, signal.SIGKILL)
    process.wait_until(lambda: profd.recordings()[0]["state"] != "recording", "the end")
    report = profd.profctl("report").stdout
    assert re.search(rf"In\[1\]:3 +spin +{re.escape(HOT[:34])}", report), report
    assert re.search(r"In\[3\]:3 +spin +for i in range\(20000\): total -= i", report), report
    assert re.search(r"In\[1\]:3 .* for i in", profd.profctl("top", kernel.pid).stdout)
    listing = profd.profctl("annotate", kernel.pid, "In[1]").stdout
    assert "def spin():" in listing and HOT in listing and "-=" not in listing
    profd.profctl("export", "-o", scratch / "page.html")
    assert "total -= i" in (scratch / "page.html").read_text()


@pytest.mark.parametrize("release", [FRAMEWORKS_PYTHON], ids=["newer"])
def test_no_cell_is_kept_against_the_configuration(profd, kernel):
    profd.config.write_text("keep-source = no\n")
    attach(profd, kernel.pid)
    assert (kernel(DEFINITION), kernel(LOOP)) == ("ok", "ok")
    report = profd.profctl("report").stdout
    assert "In[1]:3" in report and "total" not in report


def test_a_cell_of_the_shell_has_text_and_a_reused_name_has_none(profd, spawn):
    target = spawn("cached_lines")
    attach(profd, target.pid)
    target.ask("run")
    report = profd.profctl("report").stdout
    assert re.search(r"<ipython-input-1-\w+>:1 .* pass  # CELL", report), report
    assert "<string>:1" in report and "STALE" not in report


# So many lines that Jinja's table of them is longer than any other string that profd reads.
PADDING = "{{ 0 if nothing }}\n" * 700
TEMPLATES = {
    "base": "<html>\n{{ spin('base') }}\n{% block body %}{% endblock %}\n</html>",
    "page": """{% extends "base.html" %}
{% macro cell() %}
  <td>

  {{ spin('macro') }}</td>
{% endmacro %}
{% block body %}
"""
    + PADDING
    + """{% for row in range(2) if not spin('condition') %}
  {{ cell() }}
  {{ keep() }}
{% endfor %}
{% endblock %}""",
    "stuck": "\n\n{% block waiting %}\n\n{{ stay() }}\n{% endblock %}",
    "async": "\n<p>\n{{ pause() }}",
}


@pytest.fixture
def templates(scratch):
    for name, text in TEMPLATES.items():
        (scratch / f"{name}.html").write_text(text)
    return scratch


def template_callers(profd, *flags):
    """For each function of the target, the template frames that called it."""
    found = {}
    for stack in stacks(profd, *flags):
        inside = [at for at, frame in enumerate(stack) if frame.file.endswith(".html")]
        for frame in stack[inside[-1] :] if inside else ():
            caller = stack[inside[-1]]
            place = (os.path.basename(caller.file), caller.line, caller.function)
            found.setdefault(frame.function, set()).add(place)
    return found


@on_both_releases
def test_a_template_has_its_own_lines_in_every_view(profd, templates, spawn, release):
    target = spawn("jinja_pages", templates, python=release)
    target.ask("get page 1")
    attach(profd, target.pid, "--heap")
    target.ask("get page 25")
    lines = target.ask("hang")

    assert template_callers(profd)["spin"] == {
        ("base.html", lines["base"], "<template>"),
        ("page.html", lines["macro"], "<macro>"),
        ("page.html", lines["condition"], "<loop>"),
    }
    kept = template_callers(profd, "--column", "live")["keep"]
    assert kept == {("page.html", lines["keep"], "<block body>")}
    # Jinja would put the call of the parent template on the last line of the macro above it.
    frames = {frame for stack in stacks(profd) for frame in stack if "page.html" in frame.file}
    assert lines["macro"] not in {frame.line for frame in frames if frame.function == "<template>"}
    assert [lines[what] for what in ("base", "macro", "keep")] == [2, 5, 710]

    report = profd.profctl("report", "--include", "*.html", "--mine").stdout
    assert re.search(r"page.html:5 +<macro> +{{ spin\('macro'\) }}</td>", report), report
    dump = profd.profctl("dump", target.pid).stdout
    assert re.search(r"<block waiting> \(stuck.html:5\) +{{ stay\(\) }}", dump), dump
    awaiting = [it for it in frames_of(profd, "tasks", target.pid) if "async.html" in it["file"]]
    assert [frame["line"] for frame in awaiting] == [lines["pause"]] == [3]
    process.wait_until(
        lambda: (
            template_callers(profd, "--column", "await").get("pause")
            == {("async.html", 3, "<template>")}
        ),
        "the await",
    )


@pytest.mark.parametrize("release", [FRAMEWORKS_PYTHON], ids=["newer"])
def test_a_template_that_is_edited_shows_new_lines_and_no_old_text(
    profd, templates, spawn, release
):
    target = spawn("jinja_pages", templates, python=release)
    attach(profd, target.pid)
    target.ask("get base 30")
    (templates / "base.html").write_text("\n\n" + TEMPLATES["base"])
    assert target.ask("get base 30")["base"] == 4
    assert {line for _, line, _ in template_callers(profd)["spin"]} == {2, 4}
    report = profd.profctl("report", "--include", "*.html", "--mine").stdout
    assert "base.html:4" in report and "</html>" not in report


def test_every_interpreter_maps_a_template_or_shows_no_line(profd, spawn, python):
    """Debian's Jinja is plain Python, and so runs on all of them."""
    folder = os.path.dirname(jinja2.__path__[0])
    target = spawn("jinja_alone", folder, python=python)
    attach(profd, target.pid)
    target.ask("render")
    places = {frame for stack in stacks(profd) for frame in stack if frame.file == "<template>"}
    assert {frame.line for frame in places if frame.function == "<block mapped>"} - {0, 1} == {3}
    assert {frame.line for frame in places if frame.function == "<block damaged>"} == {0}
