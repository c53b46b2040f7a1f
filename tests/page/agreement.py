"""Holds what a page shows against what profctl prints for the same slice."""

import os

from pytest import approx

FIGURES = {"cpu_s", "gil_wait_s", "live_bytes", "gpu_s"}


def close(value):
    """profctl rounds ratios to six digits, and rates and means of bytes to whole ones."""
    return approx(value, rel=1e-6, abs=0.51 if isinstance(value, int) else 1e-6)


def place_of(row):
    path = row["file"] or row.get("library", "")
    return os.path.basename(path) + (f":{row['line']}" if path and row["line"] else "")


def assert_rows_agree(page, report):
    """The page shows its table by function or by line, which must fit on it whole."""
    shown = page.table("rows")
    assert page.text("#row-count") == f"{len(report['rows'])} in all"
    assert len(shown) == len(report["rows"]) > 0
    columns = [name for name in shown[0] if name not in ("name", "place", "Share")]
    used = {name for row in report["rows"] for name, value in row.items() if value}
    assert {"cpu_s", "wait_s", "alloc_bytes", "live_bytes", "max_live_bytes"} & used <= {*columns}

    def numbers(row, total):
        return [row.get(total if name == "total" else name) or 0 for name in columns]

    # Namesakes in two releases are told apart by their numbers.
    ours = sorted((row["name"], row["place"], numbers(row, "total")) for row in shown)
    theirs = sorted(
        (row["function"], place_of(row) or (row["function"] * (report["by"] == "line")), each)
        for row in report["rows"]
        for each in [numbers(row, "cpu_total_s")]
    )
    for (*our_name, our_numbers), (*name, their_numbers) in zip(ours, theirs):
        assert our_name == name
        wanted = dict(zip(columns, map(close, their_numbers)))
        assert dict(zip(columns, our_numbers)) == wanted, name


def assert_figures_agree(page, report):
    """The page shows its overview."""
    figures, memory, heap = page.figures(), report.get("memory"), report.get("heap")
    assert figures["recorded"] == approx(report["duration_s"], abs=1e-4)
    own = report["totals"]["samples"]
    taken = report["samples"]["taken"]
    said = page.text("#figure-recorded span:last-child")
    assert said.startswith(f"{own:,} of " if "in all" in said else f"{taken:,} sample")
    for name in FIGURES & {*figures}:
        assert figures[name] == close(report["totals"][name]), name
    if memory:
        measure = "pss" if memory["summed"] and "pss_bytes" in memory else "rss"
        assert figures["memory"] == memory[f"max_{measure}_bytes"]
    if "heap" in figures:
        assert figures["heap"] == max(heap.get("max_heap_bytes", 0), heap["peak"]["bytes"])


def assert_changes_agree(page, diff):
    """The page shows a comparison, whose table must fit on it whole."""
    names = ("before", "after", "noise")
    ours = [
        (row["name"], row["change"] != "within noise", [row[name] for name in names])
        for row in page.table("changes")
    ]
    theirs = [
        (
            row["function"] if diff["by"] == "function" else place_of(row) or row["function"],
            row["significant"],
            approx([row[name] for name in names], rel=1e-5),
        )
        for row in diff["rows"]
    ]
    assert sorted(ours, key=lambda row: row[:2]) == sorted(theirs, key=lambda row: row[:2])
    assert ("within noise." not in page.text("#verdict")) == diff["totals"]["significant"]
    causes = {row["function"] for row in diff.get("causes", {}).get("rows", [])}
    assert diff["by"] != "function" or {row["name"] for row in page.table("causes")} == causes
