"""What the tests share. The fixtures built on it are in conftest.py."""

from .interpreters import tool
from .paths import marked_line
from .process import wait_until

__all__ = ["marked_line", "tool", "wait_until"]
