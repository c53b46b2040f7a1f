"""A made-up web store that has some of everything, and whose numbers differ from second to second.

A master has two workers, one of which is killed and replaced. At the deploy the code moves to a new
folder, and Cart.total gets slower. Chunks begin a third of a second after the whole ones.
"""

import random
from datetime import datetime, timezone

from cli import service
from cli.profiles import MB, NO_PID, NS, chunk, frame, process, row, save
from cli.service import START_NS, native, plus

SOURCE = """\
class Cart:
    def total(self):
        return sum(PRICES[NAMES.index(item)] for item in self.items)

def keep(receipt):
    RECEIPTS.append(receipt)

def checkout(request):
    total = Cart(request).total()
    keep(json.dumps(total))

def walk(node):
    return [walk(child) for child in node]

async def order(key):
    time.sleep(0.1)
    return await fetch(key)

def serve():
    handle(accept())
"""
SECONDS, DEPLOY, KILL, GAP, SPIKE = 40, 20, 25, (30, 31), 12
LATE_NS = NS // 3
CHECKOUT, ORDER = "POST /checkout", "GET /orders/<key>"
MASTER, FIRST, SECOND, THIRD = range(NO_PID, NO_PID + 40, 10)
LIBRARY = "/usr/lib/python3/dist-packages"
SALE = (8, 16)
KILLED = 3


def at_ns(second):
    return START_NS + second * NS + LATE_NS


def flag(second):
    """The whole second in which that one's chunk begins, as profctl takes it."""
    return f"@{START_NS // NS + second}"


def iso(second):
    return f"{datetime.fromtimestamp(START_NS // NS + second, timezone.utc):%FT%TZ}"


def worker_rows(rng, path, owner, second, age):
    def at(function, first_line, line):
        return frame(function, path, first_line, line)

    def some(mean):
        return round(rng.uniform(0.5, 1.5) * mean, 3)

    pid, slower = owner["pid"], 3 if second >= DEPLOY else 1
    root = at("serve", 19, 20), frame("dispatch", f"{LIBRARY}/web/app.py", 40, 44)
    checkout = {"owner": owner, "tid": pid + 1, "thread": "pool-1"}
    total = (*root, at("checkout", 8, 9), at("Cart.total", 2, 3))
    keep = (*root, at("checkout", 8, 10), at("keep", 5, 6))
    dumps = (*root, at("checkout", 8, 10), frame("dumps", f"{LIBRARY}/json.py", 5, 9))
    kept, temporary = MB * (age + 1), (80 if second == SPIKE else rng.randint(1, 3)) * MB
    sale = "sale\n" if SALE[0] <= second < SALE[1] else ""
    of_checkout = [
        plus(row(*total, python=some(0.05 * slower), **checkout), gil_s=0.04),
        row(*total, frame("Cart.total.<locals>.<genexpr>", path, 3, 3, 8, "CALL"), **checkout)
        | {"native_s": round(some(0.02) * NS), "samples": 2},
        plus(
            row(*keep, system=0.01, touched=MB, **checkout),
            **dict.fromkeys(("live_bytes", "max_live_bytes", "at_peak_bytes"), kept),
            alloc_bytes=MB,
            alloc_count=8,
            alloc_samples=8,
            live_count=8 * (age + 1),
        ),
        plus(
            row(*dumps, native("encode", "/usr/lib/_json.so"), native=some(0.04), **checkout),
            **dict.fromkeys(("alloc_bytes", "freed_bytes"), 9 * temporary),
            **dict.fromkeys(("alloc_samples", "freed_samples", "alloc_count"), 30),
            **dict.fromkeys(("max_live_bytes", "at_peak_bytes"), temporary),
            python_alloc_bytes=temporary,
            gpu_s=some(0.1),
            gpu_readings=2,
            gpu_bytes_sum=rng.randint(100, 900) * MB,
            max_gpu_bytes=rng.randint(450, 900) * MB,
        ),
    ]
    blocked = some(0.1)
    of_order = [
        plus(
            row(*root, at("order", 15, 16), owner=owner, wait=blocked),
            sleep_wait_s=blocked,
            loop_block_s=blocked,
            longest_block_s=blocked,
        ),
        plus(row(*root, at("order", 15, 17), owner=owner), await_s=some(2)),
    ]
    idle = frame("select", f"{LIBRARY}/selectors.py", 1, 7)
    return temporary + kept, [
        *({**each, "endpoint": CHECKOUT, "windows": sale} for each in of_checkout),
        *({**each, "endpoint": ORDER, "task": "order"} for each in of_order),
        row(*root, *[at("walk", 12, 13)] * rng.randint(1, 4), owner=owner, python=some(0.03)),
        plus(row(idle, owner=owner, wait=0.8), socket_wait_s=0.8),
    ]


def second_of(rng, folder, second):
    path, end_ns = folder / ("v2" if second >= DEPLOY else "v1") / "store.py", at_ns(second + 1)
    births = {FIRST: 0, **({SECOND: 0} if second < KILL else {THIRD: KILL})}
    master = process(MASTER, command="python store.py")
    rows = [row(frame("serve", path, 19, 20), owner=master, wait=1)]
    points, heaps = [{"process": master, "rss_bytes": 20 * MB, "pss_bytes": 10 * MB}], []
    for pid, birth in births.items():
        owner = process(pid, at_ns(birth) / NS, "python store.py", parent_pid=MASTER)
        peak, more = worker_rows(rng, path, owner, second, second - birth)
        live = MB * (second - birth + 1)
        rows += more
        sizes = {"rss_bytes": 50 * MB + live, "pss_bytes": 40 * MB + live, "heap_bytes": live}
        points.append({"process": owner, **sizes, "max_heap_bytes": peak})
        times = {"since_ns": at_ns(birth), "time_ns": end_ns, "peak_ns": end_ns - NS // 2}
        heaps.append({"process": owner, **times, "live_bytes": live, "peak_bytes": peak})
        heaps[-1].update(interval_bytes=MB // 8, peak_stack=more[3]["stack"])
    made = chunk(second, rows, measured=service.HEAP + service.OTHERS, heaps=heaps)
    for point in points:
        point.update(time_ns=end_ns, max_rss_bytes=point["rss_bytes"] + rng.randint(0, 9) * MB)
        point.update(max_pss_bytes=point["pss_bytes"] + rng.randint(0, 9) * MB)
    if second == KILL - 1:
        made["events"] = [{"time_ns": end_ns, "kind": KILLED, "pid": SECOND, "value": 9}]
        points.append({"process": points[-1]["process"], "time_ns": end_ns})
    if second % 3:
        lengths = [rng.randint(1, 60) * NS // 1000 for _ in range(5)]
        made["openings"] = [
            {**rows[1], "name": "pay", "lengths_ns": lengths, "open_ns": sum(lengths)}
        ]
        rows[1]["windows"] += "pay\n"
    if second % 7 == 3:
        took_ns = (100 + 10 * second) * NS // 1000
        parts = [{"stack": rows[1]["stack"], "cpu_s": took_ns // 5}]
        parts.append({"stack": rows[4]["stack"], "wait_s": took_ns - took_ns // 5})
        times = {"start_ns": end_ns - NS // 2 - took_ns, "end_ns": end_ns - NS // 2}
        made["requests"] = [{**rows[1], **times, "parts": parts}]
    return {**made, "start_ns": at_ns(second), "end_ns": end_ns, "memory": points}


def chunks(folder, seed=17):
    for release in ("v1", "v2"):
        (folder / release).mkdir(exist_ok=True)
        (folder / release / "store.py").write_text(SOURCE)
    rng = random.Random(seed)
    return [second_of(rng, folder, second) for second in range(SECONDS) if second not in GAP]


def save_store(folder):
    marks = [{"name": "deploy", "time_ns": at_ns(DEPLOY)}]
    windows = [{"name": "sale", "start_ns": at_ns(SALE[0]), "end_ns": at_ns(SALE[1])}]
    facts = {"name": "store", "heap": True, "marks": marks, "windows": windows}
    # The list of windows lacks "pay", which only the chunks count.
    facts["windows_since_ns"] = at_ns(SECONDS)
    return save(folder / "store.profd", chunks(folder), **facts)
