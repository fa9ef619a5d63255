"""The clock by which holds are measured."""

import sys
import time


def now() -> float:
    """Returns seconds from a clock that counts suspend. On Linux and macOS, time.monotonic does not."""
    if sys.platform == "linux":
        return time.clock_gettime(time.CLOCK_BOOTTIME)
    elif sys.platform == "darwin":  # noqa: RET505 (mypy needs the else to skip the other platforms.)
        return time.clock_gettime(time.CLOCK_MONOTONIC)
    else:
        return time.monotonic()
