"""Two call chains that alternate every microsecond: a stack that mixes them never existed."""

from harness import ready, run


def a3():
    return 1


def a2():
    return a3() + a3()


def a1():
    return a2() + a2()


def b3():
    return 1


def b2():
    return b3() + b3()


def b1():
    return b2() + b2()


def alternate():
    for _ in range(1000):
        a1()
        b1()
    return True


ready()
run(alternate)
