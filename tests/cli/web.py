"""A saved web service in which every number is known, with the frames that frameworks have."""

from cli.profiles import MB, NS, PROCESS, chunk, frame, row, save
from cli.service import HEAP, START_NS

LIST, ORDER, MAIL = "GET /orders/", "GET /orders/<key>", "shop.tasks.send_mail"
PATTERN = r"POST /items/(?P<id>[^/]+)\.json"
PACKAGES = "/usr/lib/python3/dist-packages"
SITE = """\
def timing(get_response):
    def middleware(request):
        started = time.time()
        log(get_response(request), started)
    return middleware

def order(request, key):
    return remember(fetch(key))

@app.task
def send_mail():
    smtp.send(render())

async def item(request):
    await stock.reserve()
"""


def library(path, *functions):
    return [frame(function, f"{PACKAGES}/{path}", 1, 2) for function in functions]


SERVER = [
    frame("<module>", "/usr/bin/gunicorn", 1, 33),
    *library("gunicorn/arbiter.py", "Arbiter.run", "Arbiter.manage_workers"),
    *library("gunicorn/workers/sync.py", "SyncWorker.run"),
]
INNER = library("django/core/handlers/exception.py", "convert_exception_to_response.<locals>.inner")


def serving(endpoint, entry):
    return entry | {"endpoint": endpoint}


def timed(source):
    """The frames from the server down to a middleware's call of the next one."""
    handler = library("django/core/handlers/wsgi.py", "WSGIHandler.__call__")
    return [*SERVER, *handler, *INNER, frame("middleware", source, 2, 4)]


def dispatched(source):
    return [*timed(source), *INNER, *library("django/core/handlers/base.py", "_get_response")]


def site_rows(source, second):
    to_view = dispatched(source)
    generic = library("django/views/generic/list.py", "BaseListView.get")
    fetching = frame("order", source, 7, 8), *library("db/cursor.py", "execute", "receive")
    kept = {"alloc_bytes": MB, "alloc_count": 2, "alloc_samples": 2}
    kept |= dict.fromkeys(["live_bytes", "at_peak_bytes"], (second + 1) * MB)
    return [
        serving(LIST, row(*to_view, *generic, python=0.35)),
        serving(LIST, row(*timed(source), *library("logs/out.py", "log"), python=0.05)),
        serving(ORDER, row(*to_view, *fetching, python=0.3, wait=0.2) | kept),
        serving(MAIL, row(*SERVER, frame("send_mail", source, 10, 12), python=0.1)),
        serving(
            PATTERN, row(frame("item", source, 14, 15), python=0.05) | {"await_s": 7 * NS // 10}
        ),
        row(*SERVER, *library("gunicorn/workers/sync.py", "SyncWorker.wait"), wait=0.5),
    ]


def site_chunks(source, seconds):
    for second in range(seconds):
        end_ns = START_NS + (second + 1) * NS
        heap = {"process": PROCESS, "since_ns": START_NS, "time_ns": end_ns, "peak_ns": end_ns}
        heap |= dict.fromkeys(["live_bytes", "peak_bytes"], (second + 1) * MB)
        yield chunk(
            second,
            site_rows(source, second),
            [(PROCESS, 100 * MB)],
            measured=[*HEAP, "await_s"],
            heaps=[heap | {"interval_bytes": MB // 2}],
        )


def write_source(folder):
    source = folder / "site.py"
    source.write_text(SITE)
    return source


def save_site(folder, seconds=10):
    return save(folder / "site.profd", site_chunks(write_source(folder), seconds))


def request(endpoint, end_s, *parts, unseen=0.02, cut_short=False):
    """It ends `end_s` into the recording. Each part is (stack, "cpu" or the like, seconds)."""
    end_ns = START_NS + round(end_s * NS)
    return serving(endpoint, row()) | {
        "start_ns": end_ns - round(sum(seconds for *_, seconds in parts) * NS),
        "end_ns": end_ns,
        "unseen_ns": round(unseen * NS),
        "flags": int(cut_short),
        "parts": [
            {"stack": stack, f"{kind}_s": round(seconds * NS)} for stack, kind, seconds in parts
        ],
    }
