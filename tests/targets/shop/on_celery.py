"""A worker's app. Run as a program, it queues the tasks that its arguments name."""

import os
import sys

import celery
import work

QUEUE = os.path.dirname(os.environ["SHOP_LOG"]) + "/queue"
os.makedirs(QUEUE, exist_ok=True)
app = celery.Celery("shop", broker="filesystem://")
app.conf.broker_transport_options = {
    "data_folder_in": QUEUE,
    "data_folder_out": QUEUE,
    "control_folder": QUEUE + "-control",
    "polling_interval": 0.05,
}
app.conf.worker_prefetch_multiplier = 0
app.conf.worker_enable_remote_control = False


class Page(celery.Task):
    def run(self, key):
        for _ in range(10):
            work.do("view", self.name.partition(".")[2])
        work.log(key=key)


class Report(Page):
    name = "shop.report"


class Audit(Page):
    name = "shop.audit"


app.register_task(Report())
app.register_task(Audit())


@app.task(name="shop.pay")
def pay(key):
    work.pay(key)


if __name__ == "__main__":
    for word in sys.argv[1:]:
        name, _, key = word.partition("/")
        app.send_task(f"shop.{name}", [key])
