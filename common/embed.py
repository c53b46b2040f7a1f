"""Prints C that holds each file named: web/flame.js becomes embedded_flame_js.

The array ends in a NUL, which its size, embedded_flame_js_bytes, does not count.
"""

import sys
from pathlib import Path

BYTES_PER_LINE = 32


def main() -> None:
    print("#include <stddef.h>")
    for path in map(Path, sys.argv[1:]):
        name, data = f"embedded_{path.name.replace('.', '_')}", path.read_bytes()
        print(f"const size_t {name}_bytes = {len(data)};")
        print(f"_Alignas(16) const char {name}[] =")
        for start in range(0, len(data), BYTES_PER_LINE):
            escaped = "".join(f"\\x{byte:02x}" for byte in data[start : start + BYTES_PER_LINE])
            print(f'\t"{escaped}"')
        print(";")


if __name__ == "__main__":
    main()
