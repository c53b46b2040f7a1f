"""The README and the manual, and the examples in them as a reader sees them."""

import re
import shlex
import textwrap
from dataclasses import dataclass, field

from support.paths import ROOT

MANUAL = {path.stem: path for path in sorted((ROOT / "man").glob("*.scd"))}
PAGES = {"README": ROOT / "README.md", **MANUAL}
COMMAND_START = re.compile(
    r"\$ |(sudo|profd|profctl|export|echo|printf|meson|pip) |(packaging|tests)/"
)


@dataclass
class Example:
    """A command with the output that the page shows for it, or a whole block of anything else."""

    page: str
    section: str
    text: str
    is_command: bool
    sample: list = field(default_factory=list)

    @property
    def name(self):
        """Its first line, without a comment."""
        return re.sub(r"\s+# .*", "", self.text.splitlines()[0]).strip(" \\")


def is_whole(command):
    try:
        return shlex.split(command, comments=True)[-1] != "|"
    except ValueError:
        return False


def split_block(page, section, block):
    if not COMMAND_START.match(block):
        return [Example(page, section, block, is_command=False)]
    found = []
    for line in block.splitlines():
        if found and not is_whole(found[-1].text):
            found[-1].text += "\n" + line
        elif block.startswith("$ ") and not line.startswith("$ "):
            found[-1].sample.append(line)
        elif line:
            found.append(Example(page, section, line.removeprefix("$ "), is_command=True))
    return found


def examples_of(page):
    found, section = [], ""
    heading_or_block = r"^#{1,2} ([^\n]*)$|^\t*```\w*\n(.*?)^\t*```$"
    for match in re.finditer(heading_or_block, PAGES[page].read_text(), re.M | re.S):
        if match[2] is None:
            # The manual's subsections go with their section.
            section = section if page in MANUAL and match[0].startswith("##") else match[1]
            continue
        block = textwrap.dedent(match[2])
        found += split_block(
            page, section, re.sub(r"\\(.)", r"\1", block) if page in MANUAL else block
        )
    return found


EXAMPLES = [example for page in PAGES for example in examples_of(page)]
