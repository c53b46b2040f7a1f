"""--mine and tree on real servers, whose frames the table of dispatchers must fit."""

import re

import pytest

from support.ways import only_by


@only_by("kernel")
@pytest.mark.parametrize("server, age", [("sync", "old"), ("threads", "new")])
def test_a_middleware_is_not_charged_with_what_it_passes_on(profd, open_shop, server, age):
    shop = open_shop("django", server, age)
    shop.visit(["GET /report -"] * 300)
    profd.profctl("export", "-o", "shop.profd")
    source = (shop.script.parent / "on_django.py").read_text().splitlines()
    number = 1 + source.index("        response = get_response(request)")

    def passing_line(*flags):
        rows = profd.report("shop.profd", *flags)["rows"]
        [row] = (r for r in rows if r["file"].endswith("on_django.py") and r["line"] == number)
        return row

    assert passing_line("--mine")["cpu_s"] == passing_line()["cpu_s"]
    rows = profd.report("shop.profd", "--mine", "--by", "stack")["rows"]
    passed = [row for row in rows if row["function"] == "[GET /report]" and len(row["stack"]) > 1]
    assert sum(row["cpu_s"] for row in passed) > 0

    # A worker's outermost frames do nothing but call the next, however the samples fall.
    lines = profd.profctl("tree", "shop.profd").stdout.splitlines()
    root = next(line for line in lines if re.match(r" *[\d.]+% ", line))
    assert re.search(r"  … \d+ frames: ", root)
    assert any("Page.get" in line for line in lines)
