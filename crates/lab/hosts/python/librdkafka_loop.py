"""librdkafka, through confluent-kafka."""

from confluent_kafka import Consumer, KafkaError, KafkaException, Message, TopicPartition, libversion

from consumers import serve
from member import Member, Record

# Nothing can wake a poll, so it is cut into pieces. librdkafka's own threads do not notice.
POLL_SECONDS = 0.05


class LibrdkafkaLoop(Member):
    def consume(self) -> None:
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
        self.shut_down()
        consumer.close()

    def poll(self, consumer: Consumer) -> None:
        for topics, pattern in self.new_subscriptions():
            consumer.subscribe([pattern] if pattern else topics, self.on_assign, self.on_revoke, self.on_lost)
        first = consumer.poll(POLL_SECONDS)
        self.polled()
        # Under KIP-848 an empty assignment has no callback. Asking wakes the client, which would move classic timers.
        if self.member_id is None and self.app["config"].get("group.protocol") == "consumer":
            self.identify(consumer.memberid())
        if first is None:
            return
        more = self.app["max_records"] - 1
        batch = [message for message in [first, *(consumer.consume(more, 0) if more else [])] if is_record(message)]
        if not batch:
            return
        self.begin_batch()
        for message in batch:
            self.handle(Record(message.topic(), message.partition(), message.offset(), message.value()))
            if self.app["store_offsets"]:
                store(consumer, message)
        if self.app["commit"] == "sync":
            self.commit_sync(consumer)
        elif self.app["commit"] == "async":
            try:
                consumer.commit(asynchronous=True)
            except KafkaException as error:
                self.committed(error.args[0])

    def commit_sync(self, consumer: Consumer) -> None:
        with self.awaiting_commit():
            try:
                consumer.commit(asynchronous=False)
            except KafkaException as error:
                self.committed(error.args[0])

    def committed(self, error: KafkaError | None) -> None:
        if error is not None and error.name() != "_NO_OFFSET":
            self.report(f"commit_failed {error.name()}")

    def on_assign(self, consumer: Consumer, partitions: list[TopicPartition]) -> None:
        self.identify(consumer.memberid())
        with self.callback("assign", partitions):
            self.work("assign", len(partitions))

    def on_revoke(self, consumer: Consumer, partitions: list[TopicPartition]) -> None:
        with self.callback("revoke", partitions):
            self.work("revoke", len(partitions))
            if self.app["commit"] != "auto":
                self.commit_sync(consumer)

    def on_lost(self, _consumer: Consumer, partitions: list[TopicPartition]) -> None:
        with self.callback("lost", partitions):
            pass


def is_record(message: Message) -> bool:
    """librdkafka hands errors over as messages, and recovers by itself from all but the fatal ones."""
    error = message.error()
    if error is not None and (error.fatal() or error.name() in ("_FATAL", "_AUTO_OFFSET_RESET")):
        raise KafkaException(error)
    return error is None


def store(consumer: Consumer, message: Message) -> None:
    try:
        consumer.store_offsets(message)
    except KafkaException as error:
        if error.args[0].name() != "_STATE":  # The partition is no longer assigned.
            raise


if __name__ == "__main__":
    serve(LibrdkafkaLoop, libversion()[0])
