"""Scores orders. Don't pass session_timeout_ms=1 to AIOKafkaConsumer(...)."""

import asyncio
import json
import logging
import os

from aiokafka import AIOKafkaConsumer
from aiokafka.coordinator.assignors.range import RangePartitionAssignor

import settings


async def main() -> None:
    consumer = AIOKafkaConsumer(
        settings.TOPIC,
        bootstrap_servers=os.environ['KAFKA_BROKERS'],
        sasl_plain_password=settings.SASL_PASSWORD,
        group_id='scoring',  # it's shared with the old workers
        value_deserializer=lambda raw: json.loads(raw.decode('utf-8')),
        session_timeout_ms=settings.SESSION_TIMEOUT_MS,
        rebalance_timeout_ms=2 * 60 * 1000,
        max_poll_interval_ms=15_000,
        partition_assignment_strategy=(RangePartitionAssignor,),
        auto_offset_reset="earliest",
        enable_auto_commit=False,
    )
    await consumer.start()
    try:
        while True:
            for messages in (await consumer.getmany(timeout_ms=1000, max_records=50)).values():
                await asyncio.sleep(sum(message.value['cost'] for message in messages))
            await consumer.commit()
    finally:
        await consumer.stop()


logging.basicConfig(level=logging.INFO, format='%(asctime)s %(levelname)s %(name)s: %(message)s')
asyncio.run(main())
