"""Puts a made-up past into a store, for the daemon to roll up."""

import json
import sqlite3
import struct
import subprocess
from collections import namedtuple
from contextlib import closing

from . import paths, process

SECOND = 10**9
MINUTE, HOUR, DAY = 60 * SECOND, 3600 * SECOND, 86400 * SECOND
FACTS = struct.Struct("qqQQQ")

Chunk = namedtuple("Chunk", "start_ns end_ns cpu_ns max_rss_bytes data")


def make_chunks(draws, stacks=50):
    """Each draw is a number of samples and the spans at which they appear. Oldest first."""
    lines = (" ".join(map(str, [count, *sum(spans, ())])) + "\n" for count, spans in draws)
    output = subprocess.run(
        [paths.BUILD / "tests/bench/make_history", str(stacks)],
        input="".join(lines).encode(),
        stdout=subprocess.PIPE,
        check=True,
    ).stdout
    chunks, at = [], 0
    while at < len(output):
        *facts, size = FACTS.unpack_from(output, at)
        at += FACTS.size + size
        chunks.append(Chunk(*facts, memoryview(output)[at - size : at]))
    return sorted(chunks, key=lambda chunk: chunk.start_ns)


def sql(profd, statement, *values):
    with closing(sqlite3.connect(profd.state / "profd.db")) as store, store:
        return store.execute(statement, values).fetchall()


def install(profd, chunks, name="web", marks=(), uids=(0,)):
    """Adds an ended recording while the daemon is stopped. The users take turns at the chunks."""
    if not (profd.state / "profd.db").exists():
        profd.serve()
        stop(profd)
    shares = [
        {"uid": uid, "bytes": sum(len(chunk.data) for chunk in chunks[turn :: len(uids)])}
        for turn, uid in enumerate(uids)
    ]
    details = {"options": {}, "only_uid": 2**32 - 1, "shares": shares, "headline": {"pid": 4242}}
    with closing(sqlite3.connect(profd.state / "profd.db")) as store, store:
        recording = store.execute(
            "INSERT INTO recordings VALUES (NULL, ?, ?, ?, ?)",
            (name, chunks[0].start_ns, chunks[-1].end_ns, json.dumps(details)),
        ).lastrowid
        ((last,),) = store.execute("SELECT coalesce(max(last_id), 0) FROM chunks")
        store.executemany(
            "INSERT INTO chunks (id, first_id, last_id, recording, uid, start_ns, end_ns, data)"
            " VALUES (?1, ?1, ?1, ?2, ?3, ?4, ?5, ?6)",
            (
                (last + 1 + i, recording, uids[i % len(uids)], *chunk[:2], chunk.data)
                for i, chunk in enumerate(chunks)
            ),
        )
        store.executemany(
            "INSERT INTO marks VALUES (?1, 0, ?2, 0, 0, 0, ?2, ?2, ?3)",
            ((recording, time_ns, mark) for mark, time_ns in marks),
        )


def stop(profd):
    profd.profd("stop")
    process.wait_until(lambda: not profd.processes(), "the daemon to exit")


def await_pass(profd, action, patience_s=process.PATIENCE_S):
    """Calls what starts or reloads the daemon, and waits for the roll-up that follows."""
    profd.env["PROFD_DEBUG"] = "1"
    before = profd.log().count("history is up to date")
    result = action()
    process.wait_until(
        lambda: profd.log().count("history is up to date") > before, "the roll-up", patience_s
    )
    return result


def roll_up(profd, patience_s=process.PATIENCE_S):
    return await_pass(profd, profd.serve, patience_s)
