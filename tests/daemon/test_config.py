"""How the configuration file reads, as `profd doctor` tells it."""

import re

import pytest

from daemon.helpers import refusal
from support.paths import ROOT

CLEAN = """\
[daemon]
user-attach = yes
trigger = timer
[rule web]
unit = shop
command = manage.py run#1
label = env=prod
rate = 50
max-overhead = 0.5
children = no
"""

UNDERSTOOD = [
    "trigger timer, user-attach yes",
    '"unit": "shop.service", "command": "manage.py run#1", "labels": {"env": "prod"}, '
    '"rate_hz": 50, "max_overhead_percent": 0.5, "children": false',
]

SLOPPY = """\
  # a comment
 [ DAEMON ]\t
\tUser_Attach=TRUE   ; why not

   TRIGGER :  Timer
[Rule   "web"]  # the shop
  Unit\u00a0=\u00a0shop.service
  Command = "manage.py run#1"
  LABEL = env = prod
  rate = 50 Hz
  max overhead = 0.5%
  Children = Off"""


def understood(profd):
    lines = profd.profd("doctor", check=False).stdout.splitlines()
    return [line.split(": ", 1)[1] for line in lines if line.split()[1] in ("config", "rule")]


@pytest.mark.parametrize(
    "content",
    [
        CLEAN.encode(),
        CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
        CLEAN.replace("\n", "\r").encode(),
        CLEAN.replace("\n", "\r\n").encode("utf-16"),
        SLOPPY.encode(),
        re.sub('"(.*)"', r"“\1”", SLOPPY).replace("shop.service", "‚shop‘").encode(),
    ],
    ids=["clean", "windows", "cr", "utf-16", "sloppy", "curly"],
)
def test_a_file_as_people_save_it_reads_like_a_clean_one(profd, content):
    profd.config.write_bytes(content)
    assert understood(profd) == UNDERSTOOD


@pytest.mark.parametrize(
    ("text", "line", "message"),
    [
        ("\r\n\r\nuser-atach = yes\r\n", 3, "user-atach: the daemon has no such setting"),
        ("user-attach = maybe", 1, "neither yes nor no"),
        ("group = no-such-group", 1, "there is no group"),
        ("trigger = auto\ntrigger = timer", 2, "already set on line 1"),
        ("\nhello\ntrigger = auto", 2, "expected KEY = VALUE"),
        ("[rules]", 1, "neither [daemon] nor [rule NAME]"),
        ("[rule a\nunit = x", 1, "alone on its line"),
        ("[rule a]\nrate = 5\n\n[daemon]", 1, "does not say which processes"),
        ("\n[rule a]", 2, "does not say which processes"),
        ("[rule a]\ncommand =", 2, "the command must be"),
        ("[rule a]\nuser = no-such-user", 2, "there is no user"),
        ("[rule a]\nunit = x\nstack = yes", 3, "a rule has no such setting"),
        ("max-age = 6M", 1, "Write 180d for that, or 6min"),
        ("keep-minutes = 2 m", 1, "could be meant as months"),
        ("keep-seconds = 1M", 1, "minutes or months"),
        ("[rule a]\nunit = a.service, b.service", 2, "Write a rule for each"),
        ("[rule a]\nunit = a b", 2, "is not a unit"),
        ('[rule a]\nunit = "web', 2, "is not a unit"),
        ("[rule a]\nexecutable = python3|gunicorn", 2, "is a list"),
        ("[rule a]\nexecutable = python3 app.py", 2, "use command"),
        ("[rule a]\ncgroup = /system.slice/web*", 2, "is a pattern"),
        ('[rule a]\ncommand = "a.py", "b.py"', 2, "is a list"),
        ("[rule a]\ncommand = celery –app shop", 2, "typeset"),
        ("[rule a]\nunit = x\nlabel = env=prod, team=shop", 3, "a line of its own"),
        ("[rule a]\nnamespace = shop, bank", 2, "is a list"),
        ("[rule a]\ncontainer = shop/web", 2, "is for a pod"),
        ('[rule a]\nannotation = a.io/b: "true"', 2, "is not KEY=VALUE"),
        ("[rule a]\nunit = x\n[rule A]", 3, "already a rule"),
        pytest.param("[rule a]\ncommand = " + "x" * 5000, 2, "too long", id="long"),
    ],
)
def test_a_mistake_is_named_with_file_and_line(profd, text, line, message):
    profd.config.write_bytes(text.encode())
    (said,) = understood(profd)
    assert message in said
    assert f"{profd.config}:{line}: " in profd.profd("doctor", check=False).stdout


def test_a_daemon_does_not_start_on_a_bad_or_missing_file(profd):
    profd.config.write_text("trigger = never\n")
    assert f"{profd.config}:1: trigger" in refusal(profd, "serve")
    assert "missing.conf" in refusal(profd, "serve", "--config", "missing.conf")


def test_the_example_turns_nothing_on_and_its_settings_are_valid(profd):
    example = (ROOT / "packaging/profd.conf").read_text()
    profd.config.write_text(example)
    defaults = understood(profd)
    assert defaults == ["trigger auto, user-attach no"]
    profd.config.write_text(re.sub(r"(?m)^#(?=\S)", "", example))
    assert understood(profd)[:1] == defaults and len(understood(profd)) == 4


def test_doctor_says_what_will_be_kept(profd):
    profd.config.write_text("keep-seconds = 90m\nkeep-minutes = 10min\nmax-age = 5 days\n")
    kept = "seconds: 90 min; minutes: 90 min; ten minutes: 5.0 d; anything: 5.0 d; size: 2.0G"
    assert kept in profd.profd("doctor", check=False).stdout
