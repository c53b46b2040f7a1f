"""On request, keeps one large block on each of many deep stacks."""

import random

import harness

BLOCKS, BLOCK_BYTES, DEPTH = 250, 1 << 20, 100
kept = []


def descend(depth):
    if not depth:
        kept.append(bytes(BLOCK_BYTES))  # KEPT
    elif random.getrandbits(1):
        descend(depth - 1)
    else:
        descend(depth - 1)


for _ in harness.requests():
    for _ in range(BLOCKS):
        descend(DEPTH)
    harness.answer(BLOCKS * BLOCK_BYTES)
