"""Joins a JavaScript module and all that it imports into one script, which a page can hold.

usage: bundle.py ENTRY OUTPUT DEPFILE

Each module keeps a scope of its own. Only two forms are understood, both at the start of a line:
`import { a, b } from "./x.js";`, and `export` before a function, a class or a constant.
"""

from __future__ import annotations

import re
import sys
from pathlib import Path

IMPORT = re.compile(r'^import (\{[^}]*\}) from "([^"]+)";$', re.MULTILINE)
EXPORT = re.compile(r"^export (?=(?:async function|function|class|const) (\w+))", re.MULTILINE)
# These would end the element that holds the script, in HTML or in SVG.
UNSAFE = re.compile(r"</script|<!--|\]\]>", re.IGNORECASE)


def add_module(path: Path, done: dict[Path, str], importers: tuple[Path, ...] = ()) -> str:
    """Adds the module after those that it needs, and returns the name of its exports."""
    if path in importers:
        sys.exit(f"{path} imports itself, through {importers[-1]}")
    if path not in done:
        text = path.read_text(encoding="utf-8")

        def link(found: re.Match[str]) -> str:
            needed = (path.parent / found[2]).resolve()
            return f"const {found[1]} = {add_module(needed, done, (*importers, path))};"

        if unsafe := UNSAFE.search(text):
            sys.exit(f"{path} holds {unsafe[0]}")
        body = EXPORT.sub("", IMPORT.sub(link, text))
        exports = ", ".join(EXPORT.findall(text))
        done[path] = f"const module{len(done)} = (() => {{\n{body}return {{ {exports} }};\n}})();\n"
    return f"module{list(done).index(path)}"


def main() -> None:
    entry, output, depfile = map(Path, sys.argv[1:])
    done: dict[Path, str] = {}
    add_module(entry.resolve(), done)
    output.write_text('"use strict";\n' + "".join(done.values()), encoding="utf-8")
    needs = " ".join(str(path).replace(" ", "\\ ") for path in done)
    depfile.write_text(f"{output}: {needs}\n", encoding="utf-8")


if __name__ == "__main__":
    main()
