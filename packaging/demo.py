"""A small shop with two faults for profd to find: a slow line and a growing one.

It stops by itself after ten minutes and never keeps more than about 200 MB.
"""

import os
import time
from dataclasses import dataclass

LIFETIME_S = 600
MOST_RECEIPTS = 4000

PRICE_LIST = [(f"item-{number}", 100 + number % 900) for number in range(20_000)]
RECEIPTS: "list[bytes]" = []


@dataclass
class Cart:
    items: "list[str]"

    def total(self) -> int:
        cents = 0
        for item in self.items:
            cents += [price for name, price in PRICE_LIST if name == item][0]  # slow: a full scan
        return cents


def check_out(cart: Cart) -> None:
    receipt = f"{cart.total():>24}\n".encode()
    if len(RECEIPTS) == MOST_RECEIPTS:
        RECEIPTS.clear()
    RECEIPTS.append(receipt * 2000)  # grows: every receipt is kept


def main() -> None:
    print(f"The shop is open, as pid {os.getpid()}.", flush=True)
    closing = time.monotonic() + LIFETIME_S
    while time.monotonic() < closing:
        check_out(Cart([f"item-{number}" for number in range(0, 20_000, 1000)]))
        time.sleep(0.005)


if __name__ == "__main__":
    main()
