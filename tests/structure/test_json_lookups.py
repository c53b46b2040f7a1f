"""The client decodes JSON once, in cli/model, so that a mistyped key cannot read as zero."""

import re

import pytest

from support.paths import ROOT

# A call that reads a member of some JSON, with a string literal for its key.
LOOKUP = re.compile(r'\b(?:json_object_getn?|fact_text|fact_integer)\([^;"]*?,\s*"\w+"')


@pytest.mark.parametrize("folder", ["args", "model", "query", "serve", "view"])
def test_a_folder_that_uses_structs_looks_up_no_member_by_string(folder):
    paths = sorted((ROOT / "cli" / folder).glob("*.[ch]"))
    assert paths
    assert [(p.name, call) for p in paths for call in LOOKUP.findall(p.read_text())] == []


@pytest.mark.parametrize(
    "code", ['fact_text(answer->json, "name")', 'json_object_get(json_array_get(a, 0),\n\t"id")']
)
def test_a_lookup_is_noticed(code):
    assert LOOKUP.search(code)
