"""One hot line in a method, and nothing else."""

from harness import SPIN_TOTAL, ready, run


class Cart:
    def total(self):
        total = 0
        for i in range(20000): total += i  # HOT
        return total == SPIN_TOTAL


if __name__ == "__main__":
    ready()
    run(Cart().total)
