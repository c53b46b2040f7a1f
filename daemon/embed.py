"""Prints C that holds a file, as the array NAME and its size NAME_bytes. Usage: NAME FILE"""

import sys
from pathlib import Path

BYTES_PER_LINE = 24


def main() -> None:
    name, data = sys.argv[1], Path(sys.argv[2]).read_bytes()
    print("#include <stddef.h>")
    print(f"const size_t {name}_bytes = {len(data)};")
    print(f"_Alignas(16) const unsigned char {name}[] = {{")
    for start in range(0, len(data), BYTES_PER_LINE):
        print("".join(f"{byte}," for byte in data[start : start + BYTES_PER_LINE]))
    print("};")


if __name__ == "__main__":
    main()
