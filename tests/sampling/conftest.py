import pytest

from support.shop import Shop


@pytest.fixture
def open_shop(public, scratch, profd):
    """open_shop(framework, server, age, *flags) starts the shop, and attaches to it."""
    opened = []

    def start(framework, server, age, *flags):
        shop = Shop(public / "targets", scratch, framework, server, age, way=profd.way)
        opened.append(shop)
        shop.visit(["GET /report -"] * 4, at_once=4)
        shop.latencies.clear()
        profd.profd("attach", shop.pid, *flags)
        return shop

    yield start
    for shop in opened:
        shop.kill()
