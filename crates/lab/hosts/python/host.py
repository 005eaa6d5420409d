"""The clock, threads and output of a Python host. See src/message.rs.

Times are microseconds of the wall clock, which the driver reads too.
"""

import threading
import time
from collections.abc import Callable
from typing import TextIO

WRITING = threading.Lock()


def now() -> int:
    return time.time_ns() // 1000


def sleep_until(due: int) -> None:
    while (left := due - now()) > 0:
        time.sleep(min(left / 1e6, 1))


def write(file: TextIO, subject: str, what: str) -> None:
    with WRITING:
        file.write(f"{now()} {subject} {what}\n")


def spawn(task: Callable[[], None]) -> None:
    threading.Thread(target=task, daemon=True).start()
