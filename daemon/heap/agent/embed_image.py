"""Prints C that holds the agent's image."""

import sys
from pathlib import Path

BYTES_PER_LINE = 24


def main() -> None:
    data = Path(sys.argv[1]).read_bytes()
    print('#include "daemon/heap/agent_memory.h"')
    print(f"static const union {{ uint8_t bytes[{len(data)}]; struct agent_header header; }}")
    print("image = { {")
    for start in range(0, len(data), BYTES_PER_LINE):
        print("".join(f"{byte}," for byte in data[start : start + BYTES_PER_LINE]))
    print("} };")
    print("const struct agent_header *const agent_image = &image.header;")
    print("const size_t agent_image_bytes = sizeof(image.bytes);")


if __name__ == "__main__":
    main()
