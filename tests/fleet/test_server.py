"""Reaching ClickHouse: tables, credentials, TLS, and which errors are tried again."""

import base64

import pytest

from fleet.helpers import hours_ago, install, lines, numbered
from support import wait_until
from support.clickhouse import PASSWORD, reserve_port


@pytest.fixture
def second(profd):
    """Starts the daemon with one sample, on this line."""
    install(profd, numbered([chosen := hours_ago(1)]))
    profd.serve()
    return chosen


@pytest.mark.whole_server
def test_one_node_needs_no_cluster_and_init_adds_new_columns(cluster, profd, second):
    node = cluster.nodes[1]
    url = f"{node.url}?database=alone"
    push = ("push", "--to", url, "--once")
    refused = profd.profctl(*push, check=False)
    assert refused.returncode == 1 and "--init" in refused.stderr and "again" not in refused.stderr
    profd.profctl("push", "--init", "--to", url)
    node.run("ALTER TABLE alone.slices DROP COLUMN row_gpu_ns")
    assert "--init" in profd.profctl(*push, check=False).stderr
    profd.profctl("push", "--init", "--to", url)
    profd.profctl(*push)
    assert lines(profd.report("--fleet", url)) == {second: 1}

    changed = profd.profctl("push", "--init", "--cluster", "fleet", "--to", url, check=False)
    assert "were made without --cluster" in changed.stderr
    unknown = profd.profctl("push", "--init", "--cluster", "'", "--to", node.url, check=False)
    assert "no such cluster" in unknown.stderr
    node.run("INSERT INTO alone.layout (version) VALUES (99)")
    assert "Upgrade profd" in profd.profctl(*push, check=False).stderr


@pytest.mark.whole_server
def test_credentials_come_from_a_file_or_the_environment_and_are_never_shown(
    fleet, profd, relay, second
):
    debug = {"PROFD_DEBUG": "1"}
    wrong = {"PROFD_FLEET_USER": "pusher", "PROFD_FLEET_PASSWORD": "not-" + PASSWORD}
    refused = fleet.push(env=debug | wrong, check=False)
    assert refused.returncode == 1 and "--credentials" in refused.stderr
    assert "trying again" not in refused.stderr

    file = profd.cwd / "credentials"
    file.write_text(f"\ufeffpusher: {PASSWORD} \r\n\r\n")
    pushed = fleet.push("--credentials", file, env=debug | wrong)
    reader = {"PROFD_FLEET_USER": "reader", "PROFD_FLEET_PASSWORD": PASSWORD}
    assert lines(fleet.report(env=reader)) == {second: 1}

    relay.meddle = lambda request: (403, f"who is pusher:{PASSWORD}?".encode())
    echoed = fleet.push(to=relay.url, env={"PROFD_FLEET_CREDENTIALS": str(file)}, check=False)
    assert "who is pusher:***" in echoed.stderr
    file.write_text(PASSWORD.replace(":", ""))
    mistakes = [
        fleet.push("--credentials", file, check=False),
        fleet.push("--credentials", f"pusher:{PASSWORD}", check=False),
        fleet.push(to=fleet.url.replace("//", "//pusher:s3cret@"), check=False),
        fleet.push(to=f"{fleet.url}&password=s3cret", check=False),
    ]
    assert [done.returncode for done in mistakes] == [2, 2, 2, 2]
    for done in (refused, pushed, echoed, *mistakes):
        assert "s3cret" not in done.stdout + done.stderr


def test_credentials_from_a_pipe_serve_every_node(fleet, profd, relay):
    given = set()

    def meddle(request):
        given.add(request.headers["Authorization"])
        return request.send()

    relay.meddle = meddle
    flags = ["--to", relay.url] * 2 + ["--credentials", "/dev/stdin"]
    profd.profctl("push", "--drop-before", "9d", *flags, input="pusher:x\n")
    assert given == {"Basic " + base64.b64encode(b"pusher:x").decode()}


@pytest.mark.whole_server
def test_a_complaint_names_the_shard_that_failed(fleet, second):
    node = fleet.cluster.nodes[1]
    node.run(f"DROP TABLE {fleet.database}.slices_local")
    pusher = fleet.start_pusher()
    wait_until(lambda: "trying again" in pusher.log(), "a complaint")
    assert f"slices_local on server: 127.0.0.1:{node.tcp}; trying" in pusher.log()


@pytest.mark.whole_server
def test_tls_checks_the_authority_and_the_name(fleet, profd, second):
    node = fleet.cluster.nodes[0]
    url, trust = (
        f"https://127.0.0.1:{node.https}?database={fleet.database}",
        node.folder / "cert.pem",
    )
    for refused in (
        fleet.push(to=url, check=False),
        fleet.push("--ca-file", trust, to=url.replace("127.0.0.1", "localhost"), check=False),
    ):
        assert refused.returncode == 1 and "certificate" in refused.stderr
        assert "trying again" not in refused.stderr
    fleet.push("--ca-file", trust, to=url)
    assert lines(profd.report("--fleet", url, env={"PROFD_FLEET_CA_FILE": str(trust)})) == {
        second: 1
    }


def test_passing_errors_are_waited_out_and_permanent_ones_are_not(fleet, relay, second):
    answers = [
        (500, b"Code: 252, e.displayText() = DB::Exception: Too many parts"),
        (429, b"slow down"),
        (500, b"Code: 27. DB::Exception: Cannot parse input"),
    ]
    bodies = []

    def meddle(request):
        bodies.append(request.body if request.table else b"")
        return answers.pop(0) if request.table else request.send()

    relay.meddle = meddle
    # Blanking this password must not hide the code.
    fleet.profd.env["PROFD_FLEET_PASSWORD"] = "27"
    pusher = fleet.start_pusher(to=relay.url)
    assert pusher.wait(60) == 1 and not answers
    assert ["trying again" in line for line in pusher.log().splitlines()] == [True, True, False]
    assert {body[:2] for body in bodies if body} == {b"\x1f\x8b"}

    with reserve_port() as closed:
        pusher = fleet.start_pusher(to=f"http://127.0.0.1:{closed.getsockname()[1]}")
        wait_until(lambda: pusher.log().count("trying again") >= 2, "a second try")
        pusher.kill()


def test_an_answer_that_is_cut_short_or_foreign_is_an_error(fleet, profd, relay, second):
    fleet.push()

    def cut(request):
        status, body = request.send()
        return status, body[:-3] if b"AS birth" in request.body else body

    for relay.meddle in (cut, lambda request: (200, b"<html>" + b"Welcome! " * 9)):
        done = profd.profctl("report", "--fleet", relay.url, check=False)
        assert (done.returncode, done.stdout) == (1, "") and "ClickHouse" in done.stderr


@pytest.mark.parametrize(
    "words, advice",
    [
        ("push", "--to http://"),
        ("push --to no-scheme", "such as http://"),
        ("push --to URL --init --once", "does not go with --init"),
        ("push --to URL --once --every 1m", "does not go with --once"),
        ("push --to URL --to URL", "give one --to"),
        ("push --to URL --drop-before 3m", "at least 1d"),
        ("push --to URL --ca-file x", "https://"),
        ("report --label a=b", "needs --fleet"),
    ],
)
def test_a_wrong_command_line_gets_advice(profd, words, advice):
    with reserve_port() as closed:
        url = f"http://127.0.0.1:{closed.getsockname()[1]}"
        done = profd.profctl(*(url if w == "URL" else w for w in words.split()), check=False)
    assert done.returncode == 2 and advice in done.stderr
