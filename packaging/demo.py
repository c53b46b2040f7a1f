"""A small shop with two faults for profd to find: a slow line and a growing one.

It stops by itself after ten minutes and never keeps more than about 200 MB.
"""

import os
import time
from dataclasses import dataclass

LIFETIME_S = 600
MOST_RECEIPTS = 4000

NAMES = [f"item-{number}" for number in range(50_000)]
PRICES = [100 + number % 900 for number in range(len(NAMES))]
RECEIPTS: "list[bytes]" = []


@dataclass
class Cart:
    items: "list[str]"

    def total(self) -> int:
        cents = 0
        for item in self.items:
            cents += PRICES[NAMES.index(item)]  # slow
        return cents


def check_out(cart: Cart) -> None:
    receipt = f"{cart.total():>24}\n".encode()
    if len(RECEIPTS) == MOST_RECEIPTS:
        RECEIPTS.clear()
    RECEIPTS.append(receipt * 2000)  # grows


def main() -> None:
    print(f"The shop is open, as pid {os.getpid()}.", flush=True)
    closing = time.monotonic() + LIFETIME_S
    while time.monotonic() < closing:
        check_out(Cart(NAMES[::2500]))
        time.sleep(0.005)


if __name__ == "__main__":
    main()
