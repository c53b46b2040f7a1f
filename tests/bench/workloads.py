"""Everyday Python work. To a line "NAME SECONDS" it answers with its turns a second.

With `calls` as a third word, it answers with the calls that the interpreter saw it make.
"""

import argparse
import ast
import gc
import inspect
import io
import json
import sys
import time

import flask
import jinja2
import numpy
import pandas

ORDERS = [
    {"id": n, "customer": f"customer {n % 97}", "paid": n % 3 > 0, "total": n * 1.25}
    | {"items": [{"sku": f"S{n}-{k}", "count": k} for k in range(4)]}
    for n in range(1000)
]
PAGE = """{% macro cell(value) %}<td>{{ value }}</td>{% endmacro %}<table>
{% for order in orders %}<tr class="{{ loop.cycle('odd', 'even') }}">{{ cell(order.id) }}
{{ cell(order.customer|title) }}{{ cell('%.2f'|format(order.total)) }}
{% for item in order['items'] %}{{ cell(item.sku) }}{% endfor %}</tr>{% endfor %}</table>"""
TEMPLATE = jinja2.Environment(autoescape=True).from_string(PAGE)
SOURCE = inspect.getsource(argparse)
CHANCE = numpy.random.default_rng(1)
SALES = pandas.DataFrame(
    {"shop": CHANCE.integers(0, 500, 50_000), "price": CHANCE.random(50_000) * 100}
)
SHOPS = pandas.DataFrame({"shop": range(500), "town": [f"town {n % 40}" for n in range(500)]})
APP = flask.Flask("shop")


@APP.get("/orders/<int:first>")
def orders(first):
    chosen = ORDERS[first : first + int(flask.request.args["count"])]
    return flask.jsonify(page=TEMPLATE.render(orders=chosen), orders=chosen)


CLIENT = APP.test_client()


class Node:
    def __init__(self, depth):
        self.name = f"node {depth}"
        self.children = [Node(depth - 1), Node(depth - 1)] if depth else []


def with_json():
    assert json.loads(json.dumps(ORDERS)) == ORDERS


def with_templates():
    assert "S299-3" in TEMPLATE.render(orders=ORDERS[:300])


def with_ast():
    tree = ast.parse(SOURCE)
    assert ast.unparse(tree) and sum(1 for _ in ast.walk(tree)) > 1000


def with_flask():
    for first in range(20):
        assert CLIENT.get(f"/orders/{first}?count=3").status_code == 200


def with_pandas():
    joined = SALES.merge(SHOPS).assign(tax=lambda table: table.price * 0.2)
    towns = joined.sort_values("price").groupby("town").agg({"price": "mean", "tax": "sum"})
    assert len(pandas.read_csv(io.StringIO(towns.to_csv()))) == 40


def with_objects():
    assert Node(13).children


def repeat(work, seconds):
    turns, start = 0, time.perf_counter()
    while (passed := time.perf_counter() - start) < seconds:
        work()
        turns += 1
    return turns / passed


def observe_calls(work, seconds):
    """Every (caller, callee), and the functions that the collector may call from anywhere."""
    calls, finalizers, phases = set(), set(), ["stop"]

    def note_call(frame, event, _):
        if event == "call":
            calls.add((frame.f_back.f_code.co_qualname, frame.f_code.co_qualname))
            if phases[-1] == "start":
                finalizers.add(frame.f_code.co_qualname)

    gc.callbacks.append(lambda phase, _: phases.append(phase))
    sys.setprofile(note_call)
    repeat(work, seconds)
    gc.collect()
    sys.setprofile(None)
    gc.callbacks.pop()
    return {"calls": list(calls), "finalizers": list(finalizers)}


def main():
    print("ready", flush=True)
    for line in iter(sys.stdin.readline, "\n"):
        name, seconds, *wants_calls = line.split()
        measure = observe_calls if wants_calls else repeat
        print(json.dumps(measure(globals()[f"with_{name}"], float(seconds))), flush=True)


main()
