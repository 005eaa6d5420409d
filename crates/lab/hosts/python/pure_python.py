"""What kafka-python and aiokafka have in common, as the one grew out of the other: options, errors and listeners."""

import re
from collections.abc import Collection, Iterable, Mapping
from typing import Any, TextIO

from member import Member, Order, Record

# Errors that the next poll would only meet again.
FATAL = re.compile("FencedInstanceId|InconsistentGroupProtocol|GroupMaxSize|NoOffsetForPartition|OffsetOutOfRange")
TEXTS = {"bootstrap.servers", "group.id", "client.id", "group.instance.id", "auto.offset.reset", "isolation.level"}


class PurePythonMember(Member):
    def __init__(self, start: Order, processed: TextIO) -> None:
        super().__init__(start, processed)
        self.held: set[Any] = set()

    def options(self, assignors: Iterable[Any]) -> dict[str, Any]:
        """Java's properties as keyword arguments. The library refuses any that it lacks."""
        by_name = {assignor.name: assignor for assignor in assignors}
        options: dict[str, Any] = {}
        for name, text in self.app["config"].items():
            if (name, text) in [("enable.metrics.push", "false"), ("group.protocol", "classic")]:
                continue
            key = name.replace(".", "_")
            if name == "partition.assignment.strategy":
                options[key] = [by_name[assignor] for assignor in text.split(",")]
            elif name == "enable.auto.commit":
                options[key] = text == "true"
            else:
                options[key] = text if name in TEXTS else int(text)
        return options

    def subscribe(self, consumer: Any, listener: object) -> None:  # noqa: ANN401
        for topics, pattern in self.new_subscriptions():
            consumer.subscribe(() if pattern else topics, pattern, listener)

    def poll_failed(self, error: Exception) -> None:
        name = error_name(error)
        is_fatal = FATAL.match(name) is not None
        self.stopping |= is_fatal
        self.report(f"{'fatal' if is_fatal else 'client_error'} {name}")

    def committed(self, outcome: object) -> None:
        if isinstance(outcome, Exception):
            self.report(f"commit_failed {error_name(outcome)}")

    def on_partitions_assigned(self, assigned: Collection[Any]) -> None:
        self.held.update(assigned)
        with self.callback("assign", sorted(assigned)):
            self.work("assign", len(assigned))

    def on_partitions_revoked(self, revoked: Collection[Any]) -> None:
        self.release("revoke", revoked, works=True)

    def release(self, callback: str, partitions: Collection[Any], *, works: bool) -> None:
        """Both libraries also revoke before the first join, and may revoke again what they have not got back."""
        if released := self.held.intersection(partitions):
            self.held -= released
            with self.callback(callback, sorted(released)):
                self.work(callback, len(released) if works else 0)


def records(batch: Mapping[Any, Iterable[Any]]) -> list[Record]:
    return [Record(one.topic, one.partition, one.offset, one.value) for ones in batch.values() for one in ones]


def error_name(error: Exception) -> str:
    """The innermost error's class. A wrapper has it as its cause, or only in its message."""
    names: list[str] = re.findall(r"\w+Error\b", f"{error!r} {error.__cause__!r}")
    return names[-1] if names else type(error).__name__
