"""Adds up JUnit files into one line, `N passed, N failed`. A missing file counts as a failure."""

import argparse
import sys
from collections import Counter
from xml.etree import ElementTree


def outcome(case):
    tags = {child.tag for child in case}
    return "failed" if tags & {"failure", "error"} else "skipped" if "skipped" in tags else "passed"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="*")
    parser.add_argument("--passed", type=int, default=0, help="checks that left no file")
    parser.add_argument("--failed", type=int, default=0, help="the same")
    args = parser.parse_args()
    counts = Counter(passed=args.passed, failed=args.failed)
    for path in args.files:
        try:
            counts.update(map(outcome, ElementTree.parse(path).iter("testcase")))
        except (OSError, ElementTree.ParseError) as error:
            print(f"no results in {path}: {error}")
            counts["failed"] += 1
    if counts["skipped"]:
        print(f"Skipped, for the reasons above: {counts['skipped']}")
    print(f"{counts['passed']} passed, {counts['failed']} failed")
    return 1 if counts["failed"] or not counts["passed"] else 0


if __name__ == "__main__":
    sys.exit(main())
