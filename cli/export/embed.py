"""Prints C that holds each file named as a string: web/flame.js becomes web_flame_js."""

import sys
from pathlib import Path

BYTES_PER_LINE = 32


def main() -> None:
    for path in map(Path, sys.argv[1:]):
        data = path.read_bytes()
        print(f"const char web_{path.name.replace('.', '_')}[] =")
        for start in range(0, len(data), BYTES_PER_LINE):
            escaped = "".join(f"\\x{byte:02x}" for byte in data[start : start + BYTES_PER_LINE])
            print(f'\t"{escaped}"')
        print(";")


if __name__ == "__main__":
    main()
