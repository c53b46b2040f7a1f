"""The client decodes JSON once, in cli/model, so that a mistyped key cannot read as zero."""

import re

import pytest

from support.paths import ROOT

# A look-up whose key is a string literal, or one that reads a number or a flag by any key.
LOOKUP = re.compile(
    r'\bjson_object_getn?\([^;"]*?,\s*"\w+"|\bjson_unpack'
    r"|\bjson_(?:integer_value|number_value|real_value|is_true)\(\s*json_object_get"
)


def test_only_the_model_looks_up_a_member_by_string():
    paths = [path for path in (ROOT / "cli").rglob("*.[ch]") if path.parent.name != "model"]
    assert paths
    assert [(p.name, call) for p in paths for call in LOOKUP.findall(p.read_text())] == []


@pytest.mark.parametrize(
    "code",
    [
        "json_integer_value(json_object_get(object, key))",
        'json_object_get(json_array_get(a, 0),\n\t"id")',
    ],
)
def test_a_lookup_is_noticed(code):
    assert LOOKUP.search(code)
