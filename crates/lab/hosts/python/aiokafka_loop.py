"""aiokafka, with an event loop for each member. Hangs and back-offs are awaited, and by default work is not.

It calls `getmany()`, since `async for record in consumer` hides where a batch ends and ignores `max_poll_records`.
"""

import asyncio
from collections.abc import Collection
from typing import Any

from aiokafka import AIOKafkaConsumer, ConsumerRebalanceListener, TopicPartition, __version__
from aiokafka.coordinator.assignors.range import RangePartitionAssignor
from aiokafka.coordinator.assignors.roundrobin import RoundRobinPartitionAssignor
from aiokafka.coordinator.assignors.sticky.sticky_assignor import StickyPartitionAssignor
from aiokafka.errors import KafkaError

from consumers import serve
from host import now
from member import Order
from pure_python import PurePythonMember, records

# After a batch the client's tasks get this long. An overdue heartbeat needs several passes of the loop to be sent.
TURN_SECONDS = 0.002


class AiokafkaLoop(PurePythonMember, ConsumerRebalanceListener):
    consumer: AIOKafkaConsumer
    polling: "asyncio.Task[Any] | None" = None

    def obey(self, order: Order) -> None:
        super().obey(order)
        # During a rebalance `getmany()` ignores its timeout.
        if self.stopping and (polling := self.polling) and not polling.done():
            polling.get_loop().call_soon_threadsafe(polling.cancel)

    def consume(self) -> None:
        asyncio.run(self.run())

    async def run(self) -> None:
        # The sticky assignor keeps its last assignment in its class, which the members of a process must not share.
        sticky = type("Sticky", (StickyPartitionAssignor,), {})
        self.consumer = AIOKafkaConsumer(**self.options([RangePartitionAssignor, RoundRobinPartitionAssignor, sticky]))
        await self.consumer.start()
        self.report("consuming")
        commits: set[asyncio.Task[None]] = set()
        while not self.stopping:
            self.subscribe(self.consumer, self)
            if not (batch := records(await self.poll())):
                continue
            self.begin_batch()
            for record in batch:
                for end in self.attempts(record):
                    await asyncio.sleep((end - now()) / 1e6)
            if self.app["commit"] == "sync":
                with self.awaiting_commit():
                    await self.commit()
            elif self.app["commit"] == "async":
                commits.add(commit := asyncio.create_task(self.commit()))
                commit.add_done_callback(commits.discard)
            await asyncio.sleep(TURN_SECONDS)
        self.shut_down()
        # `stop()` calls no listener.
        self.release("revoke", self.held, works=False)
        try:
            await self.consumer.stop()
        except KafkaError as error:
            self.poll_failed(error)

    async def poll(self) -> dict[TopicPartition, list[Any]]:
        self.polling = asyncio.create_task(self.consumer.getmany(timeout_ms=self.app["poll_timeout"] / 1000))
        try:
            return dict(await self.polling)
        except KafkaError as error:
            self.poll_failed(error)
        except asyncio.CancelledError:
            pass
        finally:
            self.polled()
        return {}

    async def commit(self) -> None:
        try:
            await self.consumer.commit()
        except KafkaError as error:
            self.committed(error)

    def on_partitions_assigned(self, assigned: Collection[TopicPartition]) -> None:
        coordinator: Any = self.consumer._coordinator
        self.identify(coordinator.member_id)
        super().on_partitions_assigned(assigned)


if __name__ == "__main__":
    serve(AiokafkaLoop, __version__)
