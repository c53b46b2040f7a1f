"""Who gets an answer from `profctl serve`."""

import base64

import pytest

from daemon.helpers import ALICE, BOB

TOKEN = "K5SWY3BAMRXW4ZI"
PATHS = ["/", "/report.html", "/data.json", "/metrics"]
PATHS += ["/debug/pprof/profile", "/debug/pprof/heap", "/debug/pprof/allocs"]


def test_only_the_servers_own_names_pass_as_host(profd, serve):
    profd.serve()
    server = serve("--allow-host", "a.test,b.test", "--allow-host", "c.test:80")

    for host in ("localhost", "LOCALHOST.:8080", "127.0.0.1:1", "[::1]:80", "a.test", "C.test"):
        assert server.get("/", Host=host).status == 200, host
    for host in ("d.test", "localhost.d.test", "localhost:80@d.test", "192.0.2.1", "[::1", ""):
        assert server.get("/", Host=host).status == 403, host
    assert {server.get(path, Host="d.test").status for path in PATHS} == {403}
    assert server.get("/", "POST").status == 405


@pytest.mark.parametrize("source", ["file", "environment"])
def test_a_token_guards_every_path_and_is_never_printed(profd, serve, scratch, source):
    profd.serve()
    (scratch / "token").write_bytes(f"\ufeff{TOKEN} \r\n".encode())
    if source == "file":
        server = serve("--token-file", scratch / "token")
    else:
        server = serve(env={"PROFD_SERVE_TOKEN": TOKEN})

    def basic(password):
        return "Basic " + base64.b64encode(f"anyone:{password}".encode()).decode()

    assert {server.get(path).status for path in PATHS} == {401}
    for wrong in ("", TOKEN[:-1], TOKEN * 2, TOKEN.lower()):
        for header in (f"Bearer {wrong}", basic(wrong)):
            assert server.get("/metrics", Authorization=header).status == 401, header
    for header in (f"Bearer {TOKEN}", f"bearer {TOKEN}", basic(TOKEN)):
        assert server.get("/metrics", Authorization=header).status == 200, header
    assert TOKEN not in server.log.read_text()


@pytest.mark.parametrize(
    "flags, why",
    [
        (["--listen", ":0"], "needs a token"),
        (["--listen", "[::]:0"], "needs a token"),
        (["--listen", "0.0.0.0:0", "--token-file", "/dev/null"], "the token is empty"),
        (["--listen", "127.0.0.1:65536"], "the port"),
        (["--listen", "http://localhost:80"], "not an address"),
        (["--allow-host", "*"], "not a name"),
    ],
)
def test_it_does_not_start_on_a_mistake(profd, flags, why):
    # In a network of its own, so that even a broken check could open nothing to the outside.
    done = profd.run(["unshare", "--net", profd.profctl_path, "serve", *flags], check=False)

    assert (done.returncode, why in done.stderr) == (2, True), done.stderr


def test_it_shows_only_what_its_user_may_read(profd, spawn, serve):
    for name, user in (("alices", ALICE), ("bobs", BOB)):
        profd.profd("attach", spawn("idle_threads", user=user).pid, "--name", name)
    ids = {recording["name"]: recording["id"] for recording in profd.recordings()}
    server = serve(user=ALICE)

    for path in ("/recordings.json", "/metrics"):
        text = server.get(path).text
        assert "alices" in text and "bobs" not in text
    assert server.get("/?recording=alices").status == 200
    for query in ("?recording=bobs", f"?id={ids['bobs']}"):
        assert {server.get(path + query).status for path in PATHS if path != "/metrics"} == {404}
