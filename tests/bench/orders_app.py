"""A WSGI application whose requests compute for about a millisecond, around a short wait."""

import json
import time

ORDERS = [{"id": n, "customer": f"customer {n % 97}", "total": n * 1.25} for n in range(400)]


def application(environ, start_response):
    orders = json.loads(json.dumps(ORDERS))
    time.sleep(0.001)  # stands for a database
    rows = [f"<tr><td>{order['customer'].title()}<td>{order['total']:.2f}" for order in orders]
    body = "\n".join(rows).encode()
    start_response("200 OK", [("Content-Length", str(len(body)))])
    return [body]


print("ready", flush=True)
