"""Command lines and saved files, good and bad."""

import gzip
import json
import random
import re
import subprocess

import pytest

from cli import profiles
from support.paths import ROOT

COMMANDS = [
    "ps",
    "status",
    "top",
    "report",
    "annotate",
    "timeline",
    "diff",
    "merge",
    "export",
    "reset",
]


@pytest.mark.parametrize("command", COMMANDS)
def test_help_has_examples_and_the_manual_has_every_flag(profd, command):
    text = profd.profctl(command, "--help").stdout
    manual = (ROOT / "man/profctl.1.scd").read_text()
    assert f"profctl {command}" in text.split("Examples:")[1]
    assert max(map(len, text.split("\n"))) <= 80
    assert f"\n  {command} " in profd.profctl("--help").stdout
    assert f"*profctl {command}*" in manual
    flags = re.findall(r"^ +(?:-\w, )?(--[\w-]+)", text, re.MULTILINE)
    assert flags and [flag for flag in flags if f"*{flag}*" not in manual] == []


def test_version(profd):
    assert re.fullmatch(r"profctl \d+\.\d+\.\d+\n", profd.profctl("--version").stdout)


@pytest.mark.parametrize(
    ("line", "status", "words"),
    [
        ("", 2, "Usage: profctl"),
        ("reprot", 2, "did you mean report?"),
        ("attach 1", 2, "a command of profd"),
        ("report --jsno", 2, "did you mean --json?"),
        ("report -json", 2, "did you mean --json?"),
        ("report --by funtcion", 2, "did you mean function?"),
        ("report --sort cpu_z", 2, "did you mean cpu_s?"),
        ("report --limit -1", 2, "not a whole number"),
        ("report --limit --json", 2, "--limit needs a value"),
        ("report --last soon", 2, "not a duration"),
        ("report --json=1", 2, "takes no value"),
        ("report -r 100", 2, "profd attach --help"),
        ("report -p web", 2, "not a pid"),
        ("report web -p 1", 2, "name one recording"),
        ("report a b", 2, 'unexpected argument "b"'),
        ("status --mine", 2, "status does not take --mine"),
        ("export -f pstat", 2, "did you mean pstats?"),
        ("export -o a.xyz", 2, "Add -f"),
        ("export -f pstats --by thread", 2, "--by has no effect"),
        ("export -f profd --mine", 2, "keeps everything"),
        ("reset a.profd", 2, "is a file"),
        ("report --by label", 2, "say which label"),
        ("report --mode gill", 2, "did you mean gil?"),
        ("top", 1, "sudo profd attach"),
        ("status", 1, "no daemon answers"),
        ("--socket other status", 1, "no daemon answers at other"),
        ("report gone.profd", 1, "gone.profd: No such file"),
        ("report ./", 1, "is a folder"),
    ],
)
def test_a_mistake_is_named(profd, line, status, words):
    done = profd.profctl(*line.split(), check=False)
    assert (done.returncode, done.stdout) == (status, "")
    assert words in done.stderr


def test_an_empty_target_selects_nothing(profd):
    assert profd.profctl("reset", "", check=False).returncode == 2


def test_a_file_is_known_by_its_content_and_may_be_piped(profd, shop):
    (profd.cwd / "renamed").write_bytes(shop.read_bytes())
    rows = profd.report(shop)["rows"]
    assert profd.report("renamed")["rows"] == rows
    piped = profd.profctl("report", "-j", "-", input=shop.read_bytes(), text=False)
    assert json.loads(piped.stdout)["rows"] == rows


@pytest.mark.parametrize("command", ["status", "top", "report", "annotate", "export"])
def test_every_command_reads_a_file_and_refuses_a_cut_one(profd, shop, command):
    assert "shop" in profd.profctl(command, shop).stdout
    shop.write_bytes(shop.read_bytes()[:-1])
    done = profd.profctl(command, shop, check=False)
    assert (done.returncode, done.stdout) == (1, "") and "truncated" in done.stderr


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda data: b"", "is empty"),
        (lambda data: b"hello\n", "not a profd file"),
        (lambda data: b'{"format": 1}', "looks like JSON"),
        (gzip.compress, "gzip"),
        (lambda data: data.replace(b"\r\n", b"\n"), "copied as text"),
        (lambda data: data[:8] + b"\x02" + data[9:], "a newer profd"),
        (lambda data: data + data, "two files joined"),
    ],
)
def test_a_bad_file_is_refused_with_the_cause(profd, shop, change, words):
    (profd.cwd / "bad").write_bytes(change(shop.read_bytes()))
    done = profd.profctl("report", "bad", check=False)
    assert (
        done.returncode == 1 and done.stderr.startswith("profctl: bad: ") and words in done.stderr
    )


def test_no_cut_and_no_flipped_bit_goes_unnoticed(profd, scratch):
    path = profiles.save_shop(scratch, seconds=2)
    data, chance = path.read_bytes(), random.Random(1)
    between_records = 12 + 32 + int.from_bytes(data[16:20], "little")
    for length in [3, 12, between_records, *chance.sample(range(1, len(data)), 20)]:
        path.write_bytes(data[:length])
        assert "truncated" in profd.profctl("report", path, check=False).stderr, length
    for at in chance.sample(range(12, len(data)), 40):
        path.write_bytes(data[:at] + bytes([data[at] ^ 1 << chance.randrange(8)]) + data[at + 1 :])
        assert "damaged" in profd.profctl("report", path, check=False).stderr, at


@pytest.mark.parametrize("part", ["record", "payload"])
@pytest.mark.parametrize("second", [0, 4, 9])
def test_a_damaged_chunk_costs_only_its_own_time(profd, shop, second, part):
    data, at = bytearray(shop.read_bytes()), 12
    for _ in range(second):
        at += 32 + int.from_bytes(data[at + 4 : at + 8], "little")
    data[at + (5 if part == "record" else 40)] ^= 1
    shop.write_bytes(data)
    profd.profctl("merge", shop, "-o", "copy.profd")
    start_ns = (1_700_000_000 + second) * profiles.NS

    for path in shop, "copy.profd":
        report = profd.report(path, env={"TZ": "UTC"})
        assert report["totals"]["cpu_s"] == pytest.approx(9 * 0.8)
        assert report["recording"]["damaged"] == [
            {"start_ns": start_ns, "end_ns": start_ns + profiles.NS}
        ]
        [note] = [each for each in report["notes"] if "damaged" in each]
        assert re.search(f"22:13:{20 + second} to .*22:13:{21 + second} is damaged", note)


def test_a_damaged_end_mark_costs_no_samples(profd, shop):
    shop.write_bytes(shop.read_bytes()[:-1] + b"!")
    report = profd.report(shop)
    assert report["totals"]["cpu_s"] == pytest.approx(10 * 0.8)
    assert any("the end of the file is damaged" in note for note in report["notes"])


def test_running_out_of_memory_is_an_error_like_any_other(profd, scratch):
    rows = [profiles.row(profiles.frame(f"f{n}", "/a.py", n, n), python=1) for n in range(20000)]
    path = profiles.save(scratch / "big.profd", [profiles.chunk(0, rows)])
    is_sanitized = b"__asan_init" in profd.profctl_path.read_bytes()
    for mib in 8, 16, 32, 64:
        # The sanitizer reserves more than any limit, but has one of its own on a single block.
        limit = [] if is_sanitized else ["prlimit", f"--data={mib << 20}"]
        env = {"ASAN_OPTIONS": f"allocator_may_return_null=1:max_allocation_size_mb={mib // 8}"}
        command = [*limit, profd.profctl_path, "report", "--json", path]
        done = subprocess.run(command, env=env, capture_output=True, text=True)
        if done.returncode or mib == 8:
            assert done.returncode == 1 and "out of memory. Ask for less" in done.stderr
        else:
            assert len(json.loads(done.stdout)["rows"]) == len(rows)


def test_each_program_points_to_the_commands_of_the_other(profd):
    def commands(program):
        listing = program("--help").stdout.split("Commands:")[1].split("\n\n")[0]
        return {line.split()[0] for line in listing.strip().split("\n")}

    ours, theirs = commands(profd.profctl), commands(profd.profd)
    assert {"dump", "push"} <= ours and "pause" in theirs
    for name in ours - theirs:
        assert f"profctl {name}" in profd.profd(name, check=False).stderr
    for name in theirs - ours:
        assert f"profd {name}" in profd.profctl(name, check=False).stderr


@pytest.mark.parametrize(
    ("words", "said"),
    [
        ("--pdi 5", "unknown flag --pdi; did you mean --pid?"),
        ("-pid 5", "unknown flag -pid; did you mean --pid?"),
        ("--pid --help", "--pid needs a value"),
        ("--pid=", "--pid needs a value"),
        ("--help=yes", "--help takes no value"),
        ("-p=12a", '"12a" is not a pid'),
        ("-p0x0", '"0x0" is not a pid'),
    ],
)
def test_every_command_line_is_read_alike(profd, words, said):
    for program, name in (profd.profd, "pause"), (profd.profctl, "top"), (profd.profctl, "record"):
        done = program(name, *words.split(), check=False)
        assert done.returncode == 2 and said in done.stderr
