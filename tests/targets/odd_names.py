"""Names in Latin-1, UCS-2 and UCS-4, in a file whose name has markup, a newline and a bad byte."""

from harness import SPIN_TOTAL, ready, run

ODD = '/no such dir/a;b "c" <d>&\n\udcff données/odd_names.py'


def 𠮷_計算():
    total = 0
    for i in range(20000): total += i  # HOT
    return total == SPIN_TOTAL


def βήμα():
    return 𠮷_計算()


def étape():
    return βήμα()


if __name__ == "__main__":
    space = {"__name__": "renamed"}
    with open(__file__, "rb") as source:
        exec(compile(source.read(), ODD, "exec"), space)
    ready()
    run(space["étape"])
