"""The real sudo, given its accounts and rules in a private mount namespace."""

import json

from daemon.helpers import ALICE, BOB, CAROL, call

OVERLAY = 'for f in passwd shadow sudoers; do mount --bind "$0/$f" /etc/$f || exit; done; exec "$@"'


def test_whoever_attaches_through_sudo_reads_without_it(profd, worker, scratch):
    etc = scratch / "etc"
    etc.mkdir()
    (etc / "passwd").write_text(f"root:x:0:0::/root:/bin/sh\nalice:x:{ALICE}:{ALICE}::/:/bin/sh\n")
    (etc / "shadow").write_text("root:*:19000::::::\nalice:*:19000::::::\n")
    (etc / "sudoers").write_text(
        "Defaults !syslog, !fqdn, !pam_session, !lecture\n"
        f"alice ALL = (root) NOPASSWD: {profd.profd_path}\n"
    )
    (etc / "sudoers").chmod(0o440)
    profd.serve()
    target = worker(user=CAROL)
    as_alice = ["setpriv", f"--reuid={ALICE}", f"--regid={ALICE}", "--clear-groups"]
    private = [
        "unshare",
        "--mount",
        "sh",
        "-c",
        f"mount -t tmpfs none /run && {{ {OVERLAY}; }}",
        etc,
    ]
    places = ["--socket", profd.socket, "--state-dir", profd.state, "--config", profd.config]
    profd.run([*private, *as_alice, "sudo", "-n", profd.profd_path, "attach", target.pid, *places])
    (recording,) = json.loads(profd.profctl("status", "--json", user=ALICE).stdout)["recordings"]
    assert (recording["pid"], recording["uid"]) == (target.pid, CAROL)
    assert call(profd, "List", BOB)["recordings"] == []
