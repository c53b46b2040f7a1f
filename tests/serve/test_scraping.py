"""What `profctl serve` offers, read by pprof and promtool."""

import json
import re
import signal
import time
from datetime import datetime
from pathlib import Path

from pytest import approx

from cli import web
from cli.profiles import chunk
from cli.service import HEAP
from fleet.helpers import hours_ago, install
from support import process, wait_until
from support.interpreters import missing

ODD_NAME = 'w"e\\b<i>'


def pprof(profd, url, *flags, check=True):
    """With the flags that a user would give, so that it may ask the server for symbols too."""
    programs = sorted(Path("/usr/lib").glob("go-*/pkg/tool/*/pprof")) or missing("Go's pprof")
    return profd.run([programs[-1], *flags, url], env={"PPROF_TMPDIR": str(profd.cwd)}, check=check)


def own_amount(top, target, mark):
    """In the output of pprof -top -lines."""
    row = rf"^ *([\d.]+)\w+ .*{target.script.name}:{target.line(mark)}$"
    return sum(map(float, re.findall(row, top, re.M)))


def metrics(profd, server, tool):
    reply = server.get("/metrics")
    assert reply.status == 200, reply.text
    checked = profd.run([tool("promtool"), "check", "metrics"], input=reply.text)
    assert checked.stdout + checked.stderr == ""
    series = (line.rsplit(" ", 1) for line in reply.text.splitlines() if line[0] != "#")
    return {name: float(value) for name, value in series}


def total(series, prefix):
    found = [value for name, value in series.items() if name.startswith(prefix)]
    assert found, f"no {prefix} in {series}"
    return sum(found)


def test_a_cpu_profile_is_of_the_seconds_asked_for_and_of_every_recording(profd, spawn, serve):
    busy, idle = spawn("busy"), spawn("idle_threads")
    profd.profd("attach", busy.pid, "--name", "web", "--label", "env=prod")
    profd.profd("attach", idle.pid, "--name", "idle")
    url = serve().url + "/debug/pprof/profile"
    busy.burn(1)
    before = process.cpu_seconds(busy.pid)
    top = pprof(profd, url, "-top", "-lines", "-unit=ms", "-seconds=1").stdout
    used = process.cpu_seconds(busy.pid) - before

    assert "Type: cpu" in top
    assert 0 < own_amount(top, busy, "HOT") / 1000 < used + 0.1
    tags = pprof(profd, url + "?seconds=1", "-tags").stdout
    busy.finish()
    assert re.search(r"recording:.*: web$", tags, re.M | re.S) and ": prod" in tags
    assert "busy.py" not in pprof(profd, url + "?recording=idle&seconds=1", "-raw").stdout
    refused = pprof(profd, url + "?recording=nothing", "-top", check=False)
    assert refused.returncode and "404" in refused.stderr and '"nothing"' in refused.stderr


def test_heap_profiles_have_what_is_live_and_all_that_was_allocated(profd, spawn, serve, tool):
    target = spawn("keep_and_drop")
    profd.profd("attach", spawn("idle_threads").pid)
    profd.profd("attach", target.pid, "--heap", "--max-overhead", "0")
    server = serve()

    def megabytes(path, kind):
        top = pprof(profd, f"{server.url}/debug/pprof/{path}", "-top", "-lines", "-unit=MB").stdout
        assert f"Type: {kind}" in top
        return own_amount(top, target, "KEPT"), own_amount(top, target, "DROPPED")

    wait_until(lambda: "profd_heap_live_bytes{" in server.get("/metrics").text, interval=0.3)
    for _ in range(2):
        kept = target.ask("60")
        assert megabytes("heap", "inuse_space") == approx((kept, 0), rel=0.25, abs=3)
        assert megabytes("allocs", "alloc_space") == approx((kept, 3 * kept), rel=0.25)
    assert megabytes("allocs?seconds=1", "alloc_space") == (0, 0)
    series = metrics(profd, server, tool)
    assert total(series, "profd_heap_live_bytes") == approx(kept << 20, rel=0.25)
    assert total(series, "profd_lost_heap_samples_total") == 0


def test_pprof_can_give_the_token_as_a_password(profd, serve):
    profd.serve()
    url = serve(env={"PROFD_SERVE_TOKEN": "secret"}).url + "/debug/pprof/profile?seconds=1"

    assert "401" in pprof(profd, url, "-raw", check=False).stderr
    assert "cpu/nanoseconds" in pprof(profd, url.replace("//", "//me:secret@"), "-raw").stdout


def test_metrics_agree_with_the_report_and_never_fall(profd, spawn, serve, tool):
    profd.serve()
    server = serve()
    assert metrics(profd, server, tool) == {}
    target = spawn("busy")
    profd.profd("attach", target.pid, "--name", ODD_NAME, "--label", 'team.name=a"b')
    for _ in range(2):
        target.burn(0.4)
        profd.report()
        running = metrics(profd, server, tool)
    running = wait_until(
        lambda: "profd_overhead" in str(found := metrics(profd, server, tool)) and found,
        interval=0.3,
    )
    resident = int(process.status(target.pid)["VmRSS"].split()[0]) * 1024
    anonymous = process.rollup_bytes(target.pid, "Pss_Anon")
    profd.profd("pause", target.pid)
    target.send_signal(signal.SIGSTOP)
    report, series = profd.report(), metrics(profd, server, tool)

    assert total(running, "profd_resident_memory_bytes") == approx(resident, rel=0.1)
    # Its share of the libraries moves with every other process that maps them.
    assert anonymous < total(running, "profd_proportional_memory_bytes") < resident
    assert 0 < total(running, "profd_overhead_ratio") < 1
    assert total(series, "profd_cost_seconds_total") > 0
    cpu_s = report["totals"]["cpu_s"] + report["samples"]["lost_cpu_s"]
    assert total(series, "profd_cpu_seconds_total") == approx(cpu_s, abs=1e-4)
    assert total(series, "profd_samples_total") == report["samples"]["taken"]
    assert total(series, "profd_lost_samples_total") == sum(report["samples"]["lost"].values())
    assert "profd_heap_live_bytes" not in str(series)
    (info,) = [name for name in series if name.startswith("profd_recording_info")]
    assert f"recording={json.dumps(ODD_NAME)}" in info and r'label_team_name="a\"b"' in info

    profd.profctl("reset", target.pid)
    assert total(metrics(profd, server, tool), "profd_cpu_seconds_total") == approx(cpu_s, abs=1e-4)


def test_the_page_lists_recordings_and_reports_on_any_range(profd, spawn, serve):
    target = spawn("busy")
    profd.profd("attach", target.pid, "--name", ODD_NAME)
    target.burn(0.3)
    target.finish()
    profd.profctl("export", "-o", "saved.profd")
    server = serve()
    listing = server.get("/recordings.json")
    (listed,) = json.loads(listing.text)["recordings"]["list"]
    link = f"?id={listed['id']}"

    def data(query):
        reply = server.get("/" + query)
        assert (reply.status, reply.headers.get_content_type()) == (200, "text/html"), reply.text
        return json.loads(re.search(r'id="data">(.*?)</script>', reply.text)[1])

    assert "<i>" not in listing.text and listed["name"] == ODD_NAME
    assert data(link) == data("report.html" + link) == server.json("/data.json" + link)
    assert 'id="data"' not in server.get("/" + link, Accept="text/html,*/*").text
    assert data(f"?recording={target.pid}&since=1+hour+ago&until=")["recording"] == listed
    filtered = data(link + "&exclude=*busy.py&mine")
    assert (filtered["filters"], filtered["mine"]) == ("--exclude *busy.py", True)
    for query, status, why in [
        (link + "&until=2001-01-01", 404, "no data"),
        (link + "&since=teatime", 400, "teatime"),
        (link + "&output=x.html", 400, "no parameter"),
        ("?id=-1", 400, "id"),
        (f"data.json{link}&since_us=soon", 400, "since_us"),
        ("data.json?fleet=web", 404, "without a fleet"),
        ("?recording=saved.profd", 404, "saved.profd"),
        (f"debug/pprof/profile{link}", 404, "has ended"),
        ("debug/pprof/profile?seconds=0", 400, "seconds"),
        ("debug/pprof/heap", 404, "--heap"),
        (f"debug/pprof/allocs{link}", 404, "--heap"),
        ("debug/pprof/goroutine", 404, "/metrics"),
    ]:
        reply = server.get("/" + query)
        assert (reply.status, why in reply.text) == (status, True), (query, reply.text)
    assert server.log.read_text().count("\n") == 1


def test_slow_scrapes_hold_up_no_other_and_end_with_their_clients(profd, serve):
    profd.serve()
    server = serve()
    slow = [server.send("/debug/pprof/profile?seconds=3600") for _ in range(64)]
    wait_until(lambda: len(server.workers()) == 64, "all to be under way")

    assert server.get("/debug/pprof/profile?seconds=1").status == 503
    assert [server.get(path).status for path in ("/metrics", "/")] == [200, 200]
    for link in slow[2:]:
        link.close()
    wait_until(lambda: len(server.workers()) == 2, "the others to end")
    assert server.get("/debug/pprof/profile?seconds=1").status == 200
    workers = server.workers()
    server.stop()
    assert not any(map(process.alive, workers))


def test_the_server_outlasts_the_daemon_and_its_own_workers(profd, serve):
    server = serve()
    assert server.get("/metrics").status == 503
    profd.serve()
    link = server.send("/debug/pprof/profile?seconds=3600")
    process.kill(*wait_until(server.workers))

    assert link.getresponse().status == 500
    assert server.get("/metrics").status == 200


def test_heap_profiles_are_as_scrapers_take_go_s_to_be(profd, spawn, serve):
    target = spawn("keep_and_drop")
    profd.profd("attach", target.pid, "--heap")
    url = serve().url + "/debug/pprof/allocs"

    def scrape():
        target.ask("20")
        before = time.time()
        raw = pprof(profd, url, "-raw").stdout
        stamp = re.search(r"(?m)^Time: (\S+ [\d:]+)\S* (\S+)", raw)
        moment = datetime.strptime(" ".join(stamp.groups()), "%Y-%m-%d %H:%M:%S %z").timestamp()
        assert int(before) <= moment <= time.time() and "Duration" not in raw
        assert "recording:[" in raw and not re.search(r"\b(pid|tid|thread):\[", raw)
        places = re.findall(r"(?m)^ +\d+: (0x\w+) M=1 (.*)", raw)
        assert len(dict(places)) == len(places) > 1 and "0x0" not in dict(places)
        return set(places)

    first = scrape()
    assert first <= scrape()
    assert f"pid:[{target.pid}]" in pprof(profd, url + "?threads=1", "-raw").stdout


def test_a_pid_means_that_process_on_every_path(profd, scratch, spawn, serve):
    (scratch / "pair.py").write_text(
        "import os\n"
        "def left_side():\n    while True: pass\n"
        "def right_side():\n    while True: pass\n"
        "print('ready', flush=True); input()\n"
        "child = os.fork() or right_side()\n"
        "print(child, flush=True); left_side()\n"
    )
    parent = spawn(scratch / "pair.py")
    profd.profd("attach", parent.pid)
    child, server = parent.ask(), serve()
    wait_until(lambda: len(profd.report("--by", "process")["rows"]) == 2, "the child")
    url = f"{server.url}/debug/pprof/profile?seconds=1&recording="

    both, one = (pprof(profd, f"{url}{pid}", "-top").stdout for pid in (parent.pid, child))
    assert "left_side" in both and "right_side" in both
    assert "left_side" not in one and "right_side" in one
    page = server.get(f"/?recording={child}").text
    assert f"--pid {child}" in page and '"left_side"' not in page
    assert '"right_side"' in page


def test_a_profile_has_endpoints_and_can_be_narrowed_to_some(profd, scratch, serve):
    rows = web.site_rows(web.write_source(scratch), 0)
    install(profd, [chunk(hours_ago(1), rows, measured=HEAP)])
    profd.serve()
    url = f"{serve().url}/debug/pprof/allocs?recording=web"
    assert f": {web.ORDER}" in pprof(profd, url, "-tags").stdout
    assert "receive" in pprof(profd, url + "&endpoint=/orders/*", "-top").stdout
    assert "receive" not in pprof(profd, url + "&endpoint=send_mail", "-top").stdout
