"""kafka-python. It calls `poll()` as `for record in consumer` does, which would hide where a batch ends."""

from collections.abc import Collection
from typing import Any

from kafka import ConsumerRebalanceListener, KafkaConsumer, TopicPartition
from kafka.coordinator.assignors.cooperative_sticky import CooperativeStickyAssignor
from kafka.coordinator.assignors.range import RangePartitionAssignor
from kafka.coordinator.assignors.roundrobin import RoundRobinPartitionAssignor
from kafka.coordinator.assignors.sticky.sticky_assignor import StickyPartitionAssignor
from kafka.errors import KafkaError
from kafka.version import __version__

from consumers import serve
from pure_python import PurePythonMember, records


class KafkaPythonLoop(PurePythonMember, ConsumerRebalanceListener):
    consumer: KafkaConsumer
    is_polling = False

    def consume(self) -> None:
        eager = [RangePartitionAssignor, RoundRobinPartitionAssignor, StickyPartitionAssignor]
        self.consumer = KafkaConsumer(**self.options([*eager, WatchedCooperativeAssignor(self)]))
        self.report("consuming")
        while not self.stopping:
            self.subscribe(self.consumer, self)
            if batch := records(self.poll()):
                self.begin_batch()
                for record in batch:
                    self.handle(record)
                self.commit()
        self.shut_down()
        try:
            self.consumer.close()
        except KafkaError as error:
            self.poll_failed(error)

    def poll(self) -> dict[TopicPartition, list[Any]]:
        self.is_polling, batch = True, {}
        try:
            batch = self.consumer.poll(self.app["poll_timeout"] / 1000)
        except KafkaError as error:
            self.poll_failed(error)
        # An empty poll is followed by the next at once.
        self.is_polling = not batch and not self.stopping
        self.polled()
        return batch

    def commit(self) -> None:
        try:
            if self.app["commit"] == "sync":
                with self.awaiting_commit():
                    self.consumer.commit()
            elif self.app["commit"] == "async":
                self.consumer.commit_async(callback=lambda _offsets, outcome: self.committed(outcome))
        except KafkaError as error:
            self.committed(error)

    def awaits_coordinator(self) -> bool:
        """A poll returns nothing while it looks for the coordinator or joins, even from partitions that are kept."""
        if not self.is_polling:
            return super().awaits_coordinator()
        coordinator: Any = self.consumer._coordinator
        return coordinator.coordinator_id is None or bool(coordinator.rejoining)

    def on_partitions_assigned(self, assigned: Collection[TopicPartition]) -> None:
        self.identify(self.consumer.group_metadata().member_id)
        super().on_partitions_assigned(assigned)

    def on_partitions_lost(self, lost: Collection[TopicPartition]) -> None:
        self.release("lost", lost, works=False)


class WatchedCooperativeAssignor(CooperativeStickyAssignor):
    """Tells the member of a cooperative rebalance that adds nothing, which its listener does not hear of."""

    def __init__(self, member: KafkaPythonLoop) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self.member = member

    def on_assignment(self, assignment: Any, generation: int) -> None:  # noqa: ANN401
        super().on_assignment(assignment, generation)  # type: ignore[no-untyped-call]
        if self.member.held.issuperset(assignment.partitions()):
            self.member.on_partitions_assigned([])


if __name__ == "__main__":
    serve(KafkaPythonLoop, __version__)
