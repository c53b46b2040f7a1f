"""Where the sources, the build and the fetched environments are."""

import os
import re
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
TARGETS = ROOT / "tests/targets"
BUILD = Path(os.environ.get("PROFD_BUILD", ROOT / "build")).resolve()
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "profd"
FRAMEWORKS_PYTHON = CACHE / "frameworks/bin/python"
SPEEDSCOPE = CACHE / "speedscope/node_modules/speedscope/dist/release/index.html"
AXE = CACHE / "axe/node_modules/axe-core/axe.min.js"
TRACE_ENGINE = CACHE / "trace_engine/node_modules/@paulirish/trace_engine/analyze-trace.mjs"


def marked_line(script, mark):
    """The number of the one line whose comment starts with `mark`, in a target or any file."""
    path = TARGETS / script
    if not path.exists():
        path = path.with_suffix(".py")
    pattern = re.compile(rf"# {re.escape(mark)}\b")
    lines = path.read_text(encoding="utf-8").split("\n")
    found = [number for number, line in enumerate(lines, 1) if pattern.search(line)]
    assert len(found) == 1, f"{path} has {len(found)} lines marked {mark}"
    return found[0]
