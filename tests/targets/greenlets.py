"""Under gevent, two greenlets work unequally and many sleep. Answers with their CPU times."""

from gevent import monkey

monkey.patch_all()

import time  # noqa: E402

import gevent  # noqa: E402

from harness import answer, requests  # noqa: E402

spent = {}


def heavy():
    for _ in range(900000): pass  # HEAVY


def light():
    for _ in range(300000): pass  # LIGHT


def worker(step):
    for _ in range(25):
        before = time.thread_time()
        step()
        spent[step.__name__] = spent.get(step.__name__, 0) + time.thread_time() - before
        time.sleep(0.01)


sleepers = [gevent.spawn(time.sleep, 600) for _ in range(50)]
for _ in requests():
    gevent.joinall([gevent.spawn(worker, step) for step in (heavy, light)])
    time.sleep(0.3)
    answer(spent)
