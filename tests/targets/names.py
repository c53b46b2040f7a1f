"""Every way that a function gets a qualified name. Each one in turn calls burn()."""

import contextlib
import functools
import time

from harness import answer, requests


def burn():
    end = time.thread_time() + 0.025
    while time.thread_time() < end:
        sum(range(5000))


def logged(function):
    @functools.wraps(function)
    def wrapper(*args):
        burn()
        return function(*args)

    return wrapper


class Cart:
    def total(self):
        burn()

    def captured(self):
        def inner():
            burn()
            return self

        burn()
        inner()

    @logged
    def decorated(self):
        burn()

    @property
    def size(self):
        burn()

    @size.setter
    def size(self, value):
        burn()

    @staticmethod
    def static():
        burn()

    @classmethod
    def create(cls):
        burn()

    def __iter__(self):
        yield burn()

    async def fetch(self):
        burn()

    class Line:
        def total(self):
            burn()


class GiftCart(Cart):
    pass


def factory():
    class Local:
        def method(self):
            burn()

    (lambda: burn())()
    return Local()


for _ in requests():
    cart = GiftCart()
    for method in (cart.total, cart.captured, cart.decorated, cart.static, cart.create):
        method()
    cart.size = cart.size
    list(cart)
    with contextlib.suppress(StopIteration):
        cart.fetch().send(None)
    Cart.Line().total()
    factory().method()
    answer("done")
