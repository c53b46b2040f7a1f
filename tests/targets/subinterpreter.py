"""Works in a second interpreter, on the main thread or on another. Answers with the CPU time."""

import time


def inside(seconds, total=0):
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        for i in range(50000): total ^= i  # HOT


def visit(seconds):
    try:
        import _interpreters as interpreters
    except ImportError:
        import _xxsubinterpreters as interpreters
    with open(__file__) as source:
        load = f"exec(compile({source.read()!r}, {__file__!r}, 'exec'))"
    other = interpreters.create()
    failure = interpreters.run_string(other, f"__name__ = 'other'; {load}; inside({seconds})")
    assert not failure, failure
    interpreters.destroy(other)


if __name__ == "__main__":
    import threading

    from harness import answer, requests

    for where, seconds in requests():
        if where == "main":
            visit(seconds)
        else:
            thread = threading.Thread(target=visit, args=(seconds,))
            thread.start()
            thread.join()
        answer(float(seconds))
