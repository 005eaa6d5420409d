"""One consumer's application: its orders, costs, faults, retries and reports, whatever the library."""

import itertools
import math
import random
import sys
import threading
import time
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple, TextIO

from host import now, sleep_until, spawn, write

Order = dict[str, Any]


class Record(NamedTuple):
    topic: str | None
    partition: int | None
    offset: int | None
    value: bytes | None


class Member(ABC):
    def __init__(self, start: Order, processed: TextIO) -> None:
        self.app = start
        self.processed = processed
        self.costs = {name: itertools.cycle(costs) for name, costs in start["costs"].items()}
        self.work_from: int = start["work_from"]
        self.factor = 1.0
        self.failing_share = 0.0
        self.failing = {(name, offset) for name, offsets in start["errors"]["records"].items() for offset in offsets}
        self.stopping = False
        self.member_id: str | None = None
        self.last_poll_report = 0
        self.commit_overdue = math.inf
        # Each attempt's end is counted from the last one's, so that oversleeping does not add up.
        self.due = 0
        self.blocks: deque[int] = deque()
        self.subscriptions: deque[list[str]] = deque([start["topics"]])

    @abstractmethod
    def consume(self) -> None:
        """Makes the consumer, runs its loop until `stopping`, and closes it after `shut_down`."""

    def obey(self, order: Order) -> None:
        kind = order["order"]
        if kind == "start":
            spawn(self.live)
        elif kind == "begin":
            self.work_from = order["work_from"]
        elif kind == "stop":
            self.stopping = True
        elif kind == "block":
            self.blocks.append(order["micros"])
        elif kind == "slow":
            self.factor = order["factor"]
        elif kind == "fail":
            self.failing_share = order["share"]
        elif kind == "subscribe":
            self.subscriptions.append(order["topics"])

    def live(self) -> None:
        threading.current_thread().name = self.app["name"]
        if now() < self.work_from:
            time.sleep(random.uniform(0, 2.5))  # The commit timer runs from the consumer's creation.
        sleep_until(now() + self.draw("startup"))
        try:
            self.consume()
        except Exception as error:  # Such as a setting that the library refuses. The process may serve other scenarios.
            self.report(f"failed {error!r}")
        else:
            self.report("closed")

    def shut_down(self) -> None:
        self.report("closing")
        sleep_until(now() + self.draw("shutdown"))

    def new_subscriptions(self) -> Iterator[tuple[list[str], str | None]]:
        """The topics to subscribe to, and the pattern to use in their place if the application has one."""
        while self.subscriptions:
            topics = self.subscriptions.popleft()
            # Other scenarios' topics share the cluster, so this lists the names that its own pattern matches.
            pattern = "^(" + "|".join(topics).replace(".", r"\.") + ")$"
            yield topics, pattern if self.app["matcher"] else None
            self.report(f"subscribed {' '.join(topics)}")

    def identify(self, member_id: str | None) -> None:
        if member_id and member_id != self.member_id:
            self.member_id = member_id
            self.report(f"member {member_id}")

    def polled(self) -> None:
        if self.app["report_polls"] and now() - self.last_poll_report > 50_000:
            self.last_poll_report = now()
            self.report("polled")

    def begin_batch(self) -> None:
        """Its cost is spent with the first record."""
        self.due = now() + int(self.draw("batch") * self.factor)

    def handle(self, record: Record) -> None:
        for end in self.attempts(record):
            sleep_until(end)

    def attempts(self, record: Record) -> Iterator[int]:
        """Retries a record in place until it succeeds or is skipped.

        A hang or a back-off is yielded as the time of its end, so that an event loop can await it.
        """
        yield from self.finish_work()
        errors, partition = self.app["errors"], f"{record.topic}:{record.partition}"
        # A poison record carries its cost, or a negative one if it fails.
        poison = int.from_bytes((record.value or b"")[:8], "big", signed=True)
        by_rate = (partition, record.offset) in self.failing
        is_shown = not (by_rate and poison >= 0 and errors["routine"])
        for attempt in itertools.count(1):
            if self.blocks:
                yield from self.hang("blocked", self.blocks.popleft())
            fails = poison < 0 or by_rate or random.random() < self.failing_share
            is_last = not fails or attempt == errors["attempts"]
            if is_shown and is_last != (attempt == 1):
                self.report(f"retries {'ended' if is_last else 'began'} {partition}")
                self.report(f"{'resumed' if is_last else 'hung'} retrying")
            if poison > 0:
                yield from self.hang("poisoned", poison)
            cost = 0 if poison > 0 else min(int(self.draw("record") * self.factor), self.app["call_timeout"])
            self.due = (now() if now() - self.due > 50_000 else self.due) + cost
            yield from self.finish_work()
            if fails:
                self.report("gave_up" if is_last else "attempt_failed")
            if is_last:
                break
            self.due += errors["backoffs"][min(attempt, len(errors["backoffs"])) - 1]
            yield self.due
        write(self.processed, self.app["id"], f"{partition} {record.offset}")

    def finish_work(self) -> Iterator[int]:
        if self.app["blocks_event_loop"]:
            sleep_until(self.due)
        elif self.due > now():
            yield self.due

    def hang(self, fault: str, micros: int) -> Iterator[int]:
        self.report(f"hung {fault}")
        yield now() + min(micros, self.app["call_timeout"])
        self.report(f"resumed {fault}")

    @contextmanager
    def awaiting_commit(self) -> Iterator[None]:
        self.commit_overdue = now() + self.app["commit_patience"]
        try:
            yield
        finally:
            self.commit_overdue = math.inf

    def awaits_coordinator(self) -> bool:
        return now() > self.commit_overdue

    @contextmanager
    def callback(self, name: str, partitions: Iterable[Any]) -> Iterator[None]:
        """Reports `assign`, `revoke` or `lost` around the body. Each library has its own class for a partition."""
        what = " ".join([name, *(f"{one.topic}:{one.partition}" for one in partitions)])
        self.report(f"began {what}")
        yield
        self.report(f"ended {what}")

    def work(self, callback: str, partitions: int) -> None:
        if partitions:
            each = sum(self.draw(f"{callback}_each") for _ in range(partitions))
            sleep_until(now() + self.draw(callback) + each)

    def draw(self, cost: str) -> int:
        """The next of the costs that the driver drew. Nothing costs anything while the group forms."""
        return 0 if now() < self.work_from else int(next(self.costs[cost]))

    def report(self, what: str) -> None:
        write(sys.stdout, self.app["id"], what)
