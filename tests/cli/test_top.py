"""top on saved files: first without a terminal, through draw_top, and then in tmux."""

import re
import unicodedata

import pytest

from cli import profiles
from cli.profiles import chunk, frame, row, save
from support.paths import BUILD

COLOUR = re.compile(r"\x1b\[(\d+;)*[34][0-8]")


def screens(profd, path, sizes, *keys):
    text = profd.run([BUILD / "tests/cli/draw_top", path, sizes, *keys]).stdout
    return [each.split("\n")[:-1] for each in text.split("\f")[:-1]]


def screen(profd, path, *keys):
    return "\n".join(screens(profd, path, "80x24", *keys)[0])


def cursor(profd, path, *keys):
    (line,) = (line for line in screen(profd, path, *keys).split("\n") if line[0] == ">")
    return " ".join(line[1:].split())


def width(line):
    return sum(2 if unicodedata.east_asian_width(char) in "WF" else 1 for char in line)


def test_the_first_screen_at_80_columns(profd, shop):
    lines = screen(profd, shop).split("\n")
    assert re.search(r"shop .*CPython 3.11.2.* last 10 s", lines[0])
    assert re.search(r"CPU 80% +RSS 118M ▁.*█ max 118M \+2.0M/s", lines[1])
    assert lines[1].endswith("100 Hz, cost 0.4%, lost 0%")
    assert lines[3].split() == "CPU% PY% NAT% SYS% TOTAL% TOUCHED/s LINE SOURCE".split()
    assert cursor(profd, shop).startswith("50.0 40.0 10.0 - 50.0 - shop.py:5 t = sum(")
    assert "? help" in lines[23] and "q quit" in lines[23]


@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        ("m", "2.0M shop.py:9"),
        ("w", "shop.py:14 time.sleep(1)"),
        ("f", "Cart.total shop.py:4"),
        ("t Down", "worker-1"),
        ("t Down Enter", "shop.py:9"),
        ("t Down Enter Esc", "worker-1"),
        ("p", "python shop.py"),
        ("s s", "coder.py:200"),
        ("<", "shop.py:9"),
        ("o Down", "20.0 - 20.0 - 20.0 - shop.py:6"),
        ("/CACHE", "shop.py:9"),
        ("/合計x Backspace Enter", "shop.py:5"),
        ("/grow Enter Esc", "shop.py:5"),
        ("End", "shop.py:13"),
        ("End PgUp", "shop.py:5"),
        ("Down Down o", "shop.py:9"),
        ("Enter", "5 t = sum("),
        ("Enter n n", "9 CACHE.append"),
        ("Enter 1", "12 Cart().total()"),
        ("Enter 1 1", "16 serve()"),
        ("Down Down Enter Esc", "shop.py:9"),
    ],
)
def test_keys_bring_the_cursor_to(profd, shop, keys, expected):
    assert expected in cursor(profd, shop, *keys.split())


def test_enter_shows_callers(profd, shop):
    assert re.search(r"CALLED FROM.*\n +1 +70.0 +shop.py:12 +serve", screen(profd, shop, "Enter"))


def test_the_window_is_the_last_minute_of_the_data(profd, scratch):
    rows = [[row(frame(name, "/a.py", 1, 2), python=1)] for name in ("early", "late")]
    path = save(scratch / "p.profd", [chunk(i, rows[i >= 40]) for i in range(100)])
    assert "last 60 s" in screen(profd, path) and "early" not in screen(profd, path)
    assert re.search(r"all 100 s.* 40.0 [^\n]*early", screen(profd, path, "r"), re.DOTALL)
    piped = profd.profctl("top", path).stdout
    assert "late" in piped and "early" not in piped and "\x1b" not in piped


def test_a_long_list_scrolls_with_the_cursor(profd, scratch):
    rows = [row(frame("f", "/a.py", 1, line), python=1 / line) for line in range(1, 101)]
    path = save(scratch / "p.profd", [chunk(0, rows)])
    assert "a.py:39 " in cursor(profd, path, "PgDn", "PgDn")
    assert "a.py:100 " in cursor(profd, path, "End", "Down")


def test_an_empty_screen_says_why(profd, scratch, shop):
    idle = save(scratch / "p.profd", [chunk(0, [row(frame("f", "/a.py", 1, 2), wait=1)])])
    assert "100% idle. Press w" in screen(profd, idle)
    assert 'No row holds "zzz"' in screen(profd, shop, "/zzz")


@pytest.mark.parametrize(
    "keys", ["c", "Enter End", "?", "t Enter", "f End Enter 1", "/計 Enter End"]
)
def test_every_size_is_filled_and_never_overrun(profd, scratch, shop, keys):
    sizes = [(w, h) for w in (1, 2, 7, 20, 41, 79, 80, 121, 300) for h in (1, 2, 4, 8, 9, 16, 70)]
    listed = ",".join(f"{w}x{h}" for w, h in sizes)
    for path in (shop, profiles.save_odd(scratch), save(scratch / "empty.profd", [])):
        for (w, h), lines in zip(sizes, screens(profd, path, listed, *keys.split()), strict=True):
            assert len(lines) == h and max(map(width, lines)) <= w + 1, (w, h, lines)
            assert profiles.steering_characters("".join(lines)) == set()


def test_in_a_terminal_it_follows_keys_and_size_and_cleans_up(terminal, shop):
    terminal.start("top", shop)
    terminal.expect("shop.py:5", "q quit", without="FUNCTION")
    assert COLOUR.search(terminal.screen("-e"))
    terminal.resize(3, 2)
    terminal.expect(without="shop.py")
    terminal.resize(160, 30)
    lines = terminal.expect("FUNCTION", "# 合計を計算する", "q quit").split("\n")
    assert "q quit" in lines[29]
    terminal.press("Down", "Down", "Enter")
    terminal.expect("def grow():", "CALLED FROM", "shop.py:13")
    terminal.press("Escape")
    terminal.expect("shop.py:5", without="CALLED FROM")
    terminal.press("/", "合計", "Enter")
    terminal.expect("[/合計]", "shop.py:5", without="shop.py:9")
    terminal.press("q")
    terminal.expect("exit 0", " icanon", " echo ", without="CPU%")


def test_no_color_is_obeyed(terminal, shop):
    terminal.start("top", shop, env="NO_COLOR=1")
    terminal.expect("shop.py:5")
    assert not COLOUR.search(terminal.screen("-e"))


@pytest.mark.parametrize("name", ["dumb", "no-such-terminal"])
def test_a_terminal_without_a_screen_gets_one_frame(terminal, shop, name):
    terminal.start("top", shop, env=f"TERM={name}", height=50)
    terminal.expect("shop.py:5", "exit 0")
