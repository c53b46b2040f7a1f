"""The heap, tasks, GPUs and native frames in the exports, as other programs read them."""

import re

import pytest
from pytest import approx

from cli import service
from cli.profiles import MB
from formats import readers
from formats.readers import export, run_pprof

GO_TYPES = "alloc_objects/count alloc_space/bytes inuse_objects/count inuse_space/bytes".split()


@pytest.fixture
def saved(scratch):
    return service.save_service(scratch, host="web-1", labels={"tier": "web"})


def test_pprof_has_gos_heap_types(profd, saved):
    def types(*flags):
        text = run_pprof(profd, "-raw", export(profd, saved, "a.pb.gz", *flags))
        found = re.search(r"Samples:\n(.*)", text)[1].split()
        default = [each for each in found if "[dflt]" in each] or found
        return [each.replace("[dflt]", "") for each in found], default[0].split("/")[0]

    assert types("--column", "live") == (GO_TYPES, "inuse_space")
    assert types("--column", "alloc") == (GO_TYPES, "alloc_space")
    assert types("--column", "cpu") == (["cpu/nanoseconds"], "cpu")
    everything, default = types()
    assert default == "cpu" and {*GO_TYPES, "await/nanoseconds"} < set(everything)
    path = saved.parent / "a.pb.gz"
    for index, expected in [
        ("inuse_space", r"40MB +100% .* leak "),
        ("inuse_objects", r" 40 +100% .* leak "),
        ("alloc_space", r"1000MB .* churn "),
        ("gpu", r"5s +100% .* dgemm_ /usr/lib/libblas.so.3"),
    ]:
        assert re.search(
            expected, run_pprof(profd, "-top", "-lines", f"-sample_index={index}", path)
        )
    tags = run_pprof(profd, "-tags", "-sample_index=await", path)
    assert all(
        re.search(rf"{key}:.*\n.*: {value}", tags)
        for key, value in [("task", "handle"), ("host", "web-1"), ("tier", "web")]
    )


@pytest.mark.parametrize("read", [readers.flamegraph, readers.graphviz, readers.speedscope])
def test_stacks_are_weighed_by_live_bytes_and_hold_native_frames(profd, page, saved, read):
    live = read(profd, page, saved, "--column", "live")
    assert (live.total, live.with_callees["leak"]) == approx((40 * MB, 40 * MB))
    gpu = read(profd, page, saved, "--column", "gpu")
    assert [size for name, size in gpu.with_callees.items() if "dgemm_" in name] == approx([5])


def test_text_formats_weigh_the_peak_and_refuse_what_does_not_add_up(profd, saved):
    calls = export(profd, saved, "a.callgrind", "--column", "at_peak")
    assert f"{116 * MB:,}" in readers.quietly(profd, readers.tool("callgrind_annotate"), calls)
    assert f";dgemm_ ({service.BLAS}) 600\n" in export(profd, saved, "a.txt").read_text()
    for column in ("growth", "max_live", "gpu_bytes"):
        done = profd.profctl("export", saved, "-o", "a.svg", "--column", column, check=False)
        assert done.returncode == 2 and "not add up" in done.stderr


@pytest.mark.parametrize("name", ["a.dot.svg", "a.svg --prune-nodes=1"])
def test_a_call_graph_as_svg_needs_no_format(profd, saved, name):
    assert "graphviz" in export(profd, saved, *name.split()).read_text()
