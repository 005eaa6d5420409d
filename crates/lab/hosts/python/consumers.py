"""Runs consumers, a thread each, that do as the driver says. See src/host/order.rs."""

import json
import logging
import os
import sys
import threading
import time

from host import WRITING, now, sleep_until, spawn, write
from member import Member


def serve(kind: type[Member], version: str) -> None:
    logging.basicConfig(level=os.environ["LOG_LEVEL"], format="%(asctime)s %(levelname)s %(threadName)s %(message)s")
    threading.excepthook = lambda failure: write(sys.stdout, "-", f"failed {failure.exc_value!r}")
    members: dict[str, Member] = {}
    with open(sys.argv[1], "w", encoding="utf-8") as processed:
        spawn(watch_wake_ups)
        spawn(lambda: watch_coordinator_waits(members))
        write(sys.stdout, "-", f"ready {version}")
        for line in sys.stdin:
            order = json.loads(line)
            if order["order"] == "start":
                members[order["id"]] = kind(order, processed)
            members[order["id"]].obey(order)
        WRITING.acquire()
    os._exit(0)


def watch_wake_ups() -> None:
    while True:
        due = now() + 20_000
        sleep_until(due)
        if (late := now() - due) > 10_000:
            write(sys.stdout, "-", f"late {late}")


def watch_coordinator_waits(members: dict[str, Member]) -> None:
    """Another thread has to look, as the call that waits may never return."""
    waiting: set[Member] = set()
    while True:
        time.sleep(0.01)
        for member in list(members.values()):
            if (awaits := member.awaits_coordinator()) != (member in waiting):
                waiting ^= {member}
                member.report(f"{'hung' if awaits else 'resumed'} coordinator")
