"""The README and the pages of the manual lead to each other."""

import re

import pytest
from manual.pages import MANUAL, PAGES

from support.paths import ROOT


def references(text):
    return {f"{name}.{number}" for name, number in re.findall(r"\*(prof[\w.-]+)\*\((\d)\)", text)}


@pytest.mark.parametrize("page", MANUAL)
def test_see_also_has_every_page_that_the_text_names(page):
    text, _, see_also = MANUAL[page].read_text().partition("\n# SEE ALSO\n")
    assert references(text) - {page} <= references(see_also) <= set(MANUAL) - {page}


@pytest.mark.parametrize("index", ["profctl.1", "profd.8"])
def test_each_program_leads_to_the_whole_manual(index):
    assert references(MANUAL[index].read_text()) | {index} == set(MANUAL)


def test_every_page_is_installed_and_in_the_readme():
    listed = re.findall(r"^  '(\S+)',$", (ROOT / "man/meson.build").read_text(), re.M)
    linked = re.findall(r"\(man/(\S+)\.scd\)", PAGES["README"].read_text())
    assert set(listed) == set(linked) == set(MANUAL)


@pytest.mark.parametrize("name", ["README.md", "ARCHITECTURE.md", "CHANGELOG.md"])
def test_the_files_that_the_documents_name_exist(name):
    top = "common|daemon|cli|tests|man|packaging"
    paths = re.findall(rf"[`(]((?:{top})/[\w./-]*)[`)]", (ROOT / name).read_text())
    assert paths and [path for path in paths if not (ROOT / path).exists()] == []
