"""A saved recording of a service with a heap, an event loop, waits, a GPU and native frames."""

from cli.profiles import MB, NO_PID, NS, chunk, frame, process, row, save

SOURCE = """\
import asyncio, time

CACHE = []

def leak():
    CACHE.append(bytes(1 << 20))

def churn():
    return [str(n) for n in range(9999)]

async def handle():
    time.sleep(0.2)
    await asyncio.sleep(9)

def train():
    return weights @ weights

def log():
    QUEUE.get()

main()
"""
LEAK, CHURN, SLEEP, AWAIT, TRAIN, QUEUE = 6, 9, 12, 13, 16, 19
BLAS = "/usr/lib/libblas.so.3"
WORKER = process()
START_NS = 1_700_000_000 * NS
HEAP = (
    "alloc_bytes alloc_count python_alloc_bytes freed_bytes freed_count alloc_samples "
    "freed_samples copy_bytes live_bytes live_count max_live_bytes at_peak_bytes"
).split()
OTHERS = (
    "gil_s gc_s gil_wait_s sleep_wait_s lock_wait_s socket_wait_s disk_wait_s child_wait_s await_s "
    "loop_block_s longest_block_s gpu_s gpu_readings gpu_bytes_sum max_gpu_bytes"
).split()
# In this second the temporary is at its largest, and sets the peak.
SPIKE, SPIKE_BYTES = 7, 100 * MB


def native(function, library, file="", line=0):
    return {**frame(function, file, line, line), "library": library}


def plus(base, **more):
    """A row with more columns: seconds where the name ends in _s."""
    return {**base, **{k: round(v * NS) if k.endswith("_s") else v for k, v in more.items()}}


def rows(source, second, owner):
    """Each second: 2 MiB more are kept, 50 MiB come and go, and 100 tasks are suspended."""
    root = frame("<module>", source, 1, 21)
    kept = 2 * MB * (second + 1)
    temporary = SPIKE_BYTES if second == SPIKE else MB

    def at(function, first_line, line, *callees, **more):
        return row(root, frame(function, source, first_line, line), *callees, owner=owner, **more)

    return [
        plus(
            at("leak", 5, LEAK),
            **dict.fromkeys(("live_bytes", "max_live_bytes", "at_peak_bytes"), kept),
            alloc_bytes=2 * MB,
            alloc_count=2,
            alloc_samples=4,
            live_count=kept // MB,
            copy_bytes=MB,
        ),
        plus(
            at("churn", 8, CHURN, python=0.4),
            **dict.fromkeys(("alloc_bytes", "freed_bytes"), 50 * MB),
            **dict.fromkeys(("alloc_count", "freed_count"), 9999),
            **dict.fromkeys(("alloc_samples", "freed_samples"), 100),
            **dict.fromkeys(("max_live_bytes", "at_peak_bytes"), temporary),
            python_alloc_bytes=40 * MB,
            gil_s=0.4,
            gc_s=0.05,
        ),
        plus(
            at("handle", 11, SLEEP, wait=0.2),
            task="handle",
            sleep_wait_s=0.2,
            loop_block_s=0.2,
            longest_block_s=0.15 if second == 3 else 0.05,
        ),
        plus(at("handle", 11, AWAIT), task="handle", await_s=100),
        plus(
            at("train", 15, TRAIN, native("dgemm_", BLAS), native=0.3),
            gpu_s=0.25,
            gpu_readings=1 + second % 2 * 2,
            gpu_bytes_sum=(100 if second % 2 == 0 else 3 * 300) * MB,
            max_gpu_bytes=(100 if second % 2 == 0 else 300) * MB,
        ),
        plus(
            at("log", 18, QUEUE, wait=1, tid=owner["pid"] + 1, thread="logger"),
            lock_wait_s=0.7,
            gil_wait_s=0.3,
        ),
    ]


def second_of(source, second, owner=WORKER, age=None):
    """`age` is how many seconds the process has run before this one."""
    age = second if age is None else age
    made = chunk(second, rows(source, age, owner), [(owner, 300 * MB)], measured=HEAP + OTHERS)
    kept = 2 * MB * (age + 1)
    peak = kept + (SPIKE_BYTES if age == SPIKE else MB)
    made["memory"][0].update(heap_bytes=kept, max_heap_bytes=peak)
    made["heaps"] = [
        {
            "process": owner,
            "since_ns": START_NS + (second - age) * NS,
            "time_ns": made["end_ns"],
            "peak_ns": made["end_ns"] - NS // 2,
            "live_bytes": kept,
            "peak_bytes": peak,
            "python_peak_bytes": peak - kept,
            "peak_stack": made["rows"][1]["stack"],
            "interval_bytes": MB // 2,
        }
    ]
    return made


def write_source(folder):
    source = folder / "app.py"
    source.write_text(SOURCE)
    return source


def save_service(folder, seconds=20, name="service.profd", pid=NO_PID, **facts):
    source = write_source(folder)
    chunks = [second_of(source, second, process(pid)) for second in range(seconds)]
    return save(folder / name, chunks, **{"name": "service", "heap": True, **facts})
