"""For each request, keeps that many megabytes and makes and drops three times as many."""

from harness import answer, requests

kept = []
for (count,) in requests():
    for _ in range(int(count)):
        kept.append(bytearray(1 << 20))  # KEPT
        for _ in range(3):
            bytearray(1 << 20)  # DROPPED
    answer(len(kept))
