"""librdkafka consumers, a thread each, that do as the driver says. See src/host/order.rs and src/message.rs.

Times are microseconds of the wall clock, which the driver reads too.
"""

import itertools
import json
import math
import os
import random
import sys
import threading
import time
from collections import deque
from collections.abc import Callable
from typing import Any, TextIO

from confluent_kafka import Consumer, KafkaError, KafkaException, Message, TopicPartition, libversion

Order = dict[str, Any]
# Nothing can wake a poll, so it is cut into pieces. librdkafka's own threads do not notice.
POLL_SECONDS = 0.05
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


def watch_wake_ups() -> None:
    while True:
        due = now() + 20_000
        sleep_until(due)
        if (late := now() - due) > 10_000:
            write(sys.stdout, "-", f"late {late}")


class Member:
    def __init__(self, start: Order, processed: TextIO) -> None:
        self.app = start
        self.processed = processed
        self.costs = {name: itertools.cycle(costs) for name, costs in start["costs"].items()}
        self.work_from: int = start["work_from"]
        self.factor = 1.0
        self.failing_share = 0.0
        self.failing = {(name, offset) for name, offsets in start["errors"]["records"].items() for offset in offsets}
        self.stopping = False
        self.last_poll_report = 0
        self.commit_overdue = math.inf
        self.awaits_coordinator = False
        self.blocks: deque[int] = deque()
        self.subscriptions: deque[list[str]] = deque([start["topics"]])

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
        if now() < self.work_from:
            time.sleep(random.uniform(0, 2.5))  # The commit timer runs from the consumer's creation.
        sleep_until(now() + self.draw("startup"))
        config = dict(self.app["config"])
        if self.app["commit"] == "async":
            config["on_commit"] = lambda error, _offsets: self.committed(error)
        consumer = Consumer(config)
        self.report("consuming")
        try:
            while not self.stopping:
                self.poll(consumer)
        except KafkaException as error:
            self.report(f"fatal {error.args[0].name()}")
        self.report("closing")
        sleep_until(now() + self.draw("shutdown"))
        consumer.close()
        self.report("closed")

    def poll(self, consumer: Consumer) -> None:
        while self.subscriptions:
            topics = self.subscriptions.popleft()
            # Other scenarios' topics share the cluster, so this lists the names that its own pattern matches.
            pattern = "^(" + "|".join(topics).replace(".", r"\.") + ")$"
            subscription = [pattern] if self.app["matcher"] else topics
            consumer.subscribe(subscription, self.on_assign, self.on_revoke, self.on_lost)
            self.report(f"subscribed {' '.join(topics)}")
        first = consumer.poll(POLL_SECONDS)
        if self.app["report_polls"] and now() - self.last_poll_report > 50_000:
            self.last_poll_report = now()
            self.report("polled")
        if first is None:
            return
        more = self.app["max_records"] - 1
        batch = [message for message in [first, *(consumer.consume(more, 0) if more else [])] if is_record(message)]
        if not batch:
            return
        due = now() + int(self.draw("batch") * self.factor)
        sleep_until(due)
        for record in batch:
            due = self.handle(record, due)
            if self.app["store_offsets"]:
                store(consumer, record)
        if self.app["commit"] == "sync":
            self.commit_sync(consumer)
        elif self.app["commit"] == "async":
            try:
                consumer.commit(asynchronous=True)
            except KafkaException as error:
                self.committed(error.args[0])

    def handle(self, record: Message, due: int) -> int:
        """Retries a record in place until it succeeds or is skipped, and gives the time when that was due."""
        errors, partition = self.app["errors"], f"{record.topic()}:{record.partition()}"
        # A poison record carries its cost, or a negative one if it fails.
        poison = int.from_bytes((record.value() or b"")[:8], "big", signed=True)
        by_rate = (partition, record.offset()) in self.failing
        is_shown = not (by_rate and poison >= 0 and errors["routine"])
        for attempt in itertools.count(1):
            if self.blocks:
                self.hang("blocked", min(self.blocks.popleft(), self.app["call_timeout"]))
            fails = poison < 0 or by_rate or random.random() < self.failing_share
            is_last = not fails or attempt == errors["attempts"]
            if is_shown and is_last != (attempt == 1):
                self.report(f"retries {'ended' if is_last else 'began'} {partition}")
                self.report(f"{'resumed' if is_last else 'hung'} retrying")
            due = self.spend(poison, due)
            if fails:
                self.report("gave_up" if is_last else "attempt_failed")
            if is_last:
                break
            due += errors["backoffs"][min(attempt, len(errors["backoffs"])) - 1]
            sleep_until(due)
        write(self.processed, self.app["id"], f"{partition} {record.offset()}")
        return due

    def spend(self, poison: int, last_due: int) -> int:
        """Each attempt's end is counted from the last one's, so that oversleeping does not add up."""
        limit: int = self.app["call_timeout"]
        if poison > 0:
            self.hang("poisoned", min(poison, limit))
        cost = 0 if poison > 0 else min(int(self.draw("record") * self.factor), limit)
        due = (now() if now() - last_due > 50_000 else last_due) + cost
        sleep_until(due)
        return due

    def hang(self, fault: str, micros: int) -> None:
        self.report(f"hung {fault}")
        sleep_until(now() + micros)
        self.report(f"resumed {fault}")

    def commit_sync(self, consumer: Consumer) -> None:
        self.commit_overdue = now() + self.app["commit_patience"]
        try:
            consumer.commit(asynchronous=False)
        except KafkaException as error:
            self.committed(error.args[0])
        self.commit_overdue = math.inf

    def report_coordinator_wait(self) -> None:
        """Another thread has to look, as the call may never return."""
        if (awaits := now() > self.commit_overdue) != self.awaits_coordinator:
            self.awaits_coordinator = awaits
            self.report(f"{'hung' if awaits else 'resumed'} coordinator")

    def committed(self, error: KafkaError | None) -> None:
        if error is not None and error.name() != "_NO_OFFSET":
            self.report(f"commit_failed {error.name()}")

    def on_assign(self, consumer: Consumer, partitions: list[TopicPartition]) -> None:
        self.report(f"member {consumer.memberid()}")
        self.callback("assign", partitions, lambda: self.work("assign", partitions))

    def on_revoke(self, consumer: Consumer, partitions: list[TopicPartition]) -> None:
        def body() -> None:
            self.work("revoke", partitions)
            if self.app["commit"] != "auto":
                self.commit_sync(consumer)

        self.callback("revoke", partitions, body)

    def on_lost(self, _consumer: Consumer, partitions: list[TopicPartition]) -> None:
        self.callback("lost", partitions, lambda: None)

    def callback(self, name: str, partitions: list[TopicPartition], body: Callable[[], None]) -> None:
        what = " ".join([name, *(f"{one.topic}:{one.partition}" for one in partitions)])
        self.report(f"began {what}")
        body()
        self.report(f"ended {what}")

    def work(self, callback: str, partitions: list[TopicPartition]) -> None:
        if partitions:
            sleep_until(now() + self.draw(callback) + sum(self.draw(f"{callback}_each") for _ in partitions))

    def draw(self, cost: str) -> int:
        """The next of the costs that the driver drew. Nothing costs anything while the group forms."""
        return 0 if now() < self.work_from else int(next(self.costs[cost]))

    def report(self, what: str) -> None:
        write(sys.stdout, self.app["id"], what)


def watch_commits(members: dict[str, Member]) -> None:
    while True:
        time.sleep(0.01)
        for member in list(members.values()):
            member.report_coordinator_wait()


def is_record(message: Message) -> bool:
    """librdkafka hands errors over as messages, and recovers by itself from all but the fatal ones."""
    error = message.error()
    if error is not None and (error.fatal() or error.name() in ("_FATAL", "_AUTO_OFFSET_RESET")):
        raise KafkaException(error)
    return error is None


def store(consumer: Consumer, record: Message) -> None:
    try:
        consumer.store_offsets(record)
    except KafkaException as error:
        if error.args[0].name() != "_STATE":  # The partition is no longer assigned.
            raise


def main() -> None:
    threading.excepthook = lambda failure: write(sys.stdout, "-", f"failed {failure.exc_value!r}")
    members: dict[str, Member] = {}
    with open(sys.argv[1], "w", encoding="utf-8") as processed:
        spawn(watch_wake_ups)
        spawn(lambda: watch_commits(members))
        write(sys.stdout, "-", f"ready {libversion()[0]}")
        for line in sys.stdin:
            order = json.loads(line)
            if order["order"] == "start":
                members[order["id"]] = Member(order, processed)
            members[order["id"]].obey(order)
        WRITING.acquire()
    os._exit(0)


if __name__ == "__main__":
    main()
