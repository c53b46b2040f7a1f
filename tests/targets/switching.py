"""Generators and coroutines that switch every microsecond. Each has one possible caller."""

import types

from harness import ready, run


def a_inner():
    while True:
        yield 1


def a_outer():
    yield from a_inner()


@types.coroutine
def b_pause():
    yield 2


async def b_inner():
    await b_pause()


async def b_outer():
    while True:
        await b_inner()


def a_drive(generator):
    return next(generator)


def b_drive(coroutine):
    return coroutine.send(None)


a, b = a_outer(), b_outer()


def alternate():
    total = 0
    for _ in range(1000):
        total += a_drive(a) + b_drive(b)
    return total == 3000


ready()
run(alternate)
