"""Draws scenarios that nobody chose, for `verify --record`: a client, a plausible group, and one to three incidents.

The clients take turns, and the seed decides all else.
"""

import argparse
import json
import random
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar

T = TypeVar("T")
Table = dict[str, object]


@dataclass(frozen=True)
class Client:
    """What a client has, and its host in `verify` can play."""

    name: str
    assignors: Sequence[str]
    commits: Sequence[str] = ("auto", "auto", "sync", "async")
    callbacks: bool = True
    static: bool = True
    batches: bool = True
    patterns: bool = True
    subscribes: bool = True
    sees_new_partitions: str = "metadata.max.age.ms"
    # Each is a choice among pool keys.
    variants: Sequence[Table] = field(default_factory=lambda: [{}])


JAVA_ASSIGNORS = ["range", "roundrobin", "sticky", "cooperative-sticky", "cooperative-sticky", *["uniform"] * 4]
JAVA_VARIANTS: list[Table] = [
    *[{}] * 3,
    {"workers": 3, "queue": 50},
    {"on_close": "remain_in_group"},
    {"client_version": "4.0"},
]
ON_ERROR: list[Table] = [{}, {"on_client_error": "continue"}]
ACKS: list[Table] = [{}, {}, {"ack_mode": "record"}, {"ack_mode": "time"}, {"ack_mode": "count", "ack_count": 20}]
WAITING = ("auto", "auto", "sync")
CLIENTS = [
    Client("java", [*JAVA_ASSIGNORS, "server-range"], variants=JAVA_VARIANTS),
    Client("spring", JAVA_ASSIGNORS, commits=[], subscribes=False, variants=[*ACKS, {"immediate_stop": True}]),
    Client(
        "librdkafka",
        ["range", "roundrobin", "cooperative-sticky", "uniform", "uniform"],
        batches=False,
        sees_new_partitions="topic.metadata.refresh.interval.ms",
        variants=[{}, {}, {"batch_size": 50}],
    ),
    Client("kafka-python", ["range", "roundrobin", "sticky", "cooperative-sticky"]),
    Client("aiokafka", ["range", "roundrobin", "sticky"], variants=ON_ERROR),
    Client(
        "franz-go",
        ["range", "sticky", "cooperative-sticky", "cooperative-sticky", "uniform"],
        commits=WAITING,
        variants=[*ON_ERROR, {"block_rebalance_on_poll": True}],
    ),
    Client(
        "sarama",
        ["range", "roundrobin", "sticky", "cooperative-sticky"],
        commits=WAITING,
        batches=False,
        patterns=False,
        subscribes=False,
        variants=[*ON_ERROR, {"client_version": "1.60"}],
    ),
    Client(
        "kafka-go",
        ["range", "roundrobin"],
        commits=WAITING,
        callbacks=False,
        static=False,
        batches=False,
        patterns=False,
        subscribes=False,
        variants=ON_ERROR,
    ),
    Client("kafkajs", ["roundrobin"], commits=WAITING, callbacks=False, static=False, batches=False, subscribes=False),
]
# Scenarios share a cluster only if their brokers are alike and are away at the same times.
BROKER: Table = {"group.consumer.min.session.timeout.ms": 6000, "group.consumer.session.timeout.ms": 15000}
BROKER_FAULTS: list[Table] = [
    {"at": "10s", "action": "coordinator_outage", "for": "4s"},
    {"at": "10s", "action": "broker_restart", "broker": 1, "for": "15s"},
]


class Drawing:
    def __init__(self, seed: int) -> None:
        self.dice = random.Random(seed)
        self.client = CLIENTS[seed % len(CLIENTS)]
        self.assignor = self.one_of(self.client.assignors)
        self.name = f"drawn-{seed}-{self.client.name}-{self.assignor}"
        self.members = self.dice.randint(2, 6)
        self.is_static = self.client.static and self.chance(0.2)
        self.has_pods = self.chance(0.35)
        self.is_cold = self.chance(0.08)
        self.rates = {name: self.one_of([10, 25, 50, 80]) for name in ["orders", "refunds"][: self.one_of([1, 1, 2])]}
        self.partitions = {name: self.one_of([3, 6, 8, 12, 16]) for name in self.rates}
        self.topics = {name: self.draw_topic(name) for name in self.rates}
        self.pool = self.draw_pool()
        self.config = self.draw_config()
        self.events = self.draw_events()
        self.pools = {"worker": self.pool} | self.draw_second_pool()
        self.network: Table = {"latency": "5ms"} if self.chance(0.1) else {}

    def one_of(self, options: Sequence[T]) -> T:
        return self.dice.choice(options)

    def chance(self, share: float) -> bool:
        return self.dice.random() < share

    def seconds(self, *options: float) -> str:
        return f"{self.one_of(options):g}s"

    def draw_topic(self, name: str) -> Table:
        topic: Table = {"partitions": self.partitions[name], "rate": self.rates[name]}
        if self.chance(0.25):
            topic |= self.one_of([{"weights": [3]}, {"hot_keys": [0.25]}])
        if self.is_cold or self.chance(0.1):
            topic["backlog"] = self.rates[name] * 10
        if self.chance(0.05):
            topic["transaction_interval"] = "1s"
        if self.chance(0.05):
            topic["retention"] = "20s"
        return topic

    def draw_pool(self) -> Table:
        client = self.client
        busy = self.one_of([0.05, 0.15, 0.3, 0.45])
        cost = max(1, round(1000 * busy * min(self.members, 3) / sum(self.rates.values())))
        tail = {"p50": f"{cost * 0.75:g}ms", "p99": f"{cost * 4}ms"}
        pool: Table = {"count": self.members, "client": client.name}
        pool["process_time"] = tail if self.chance(0.3) else f"{cost}ms"
        pool["startup_time"] = self.seconds(0, 1, 2, 4)
        pool |= {"commit": self.one_of(client.commits)} if client.commits else {}
        pool |= self.one_of(client.variants)
        lengths = ["shutdown_time", *(["on_assign", "on_revoke"] if client.callbacks else [])]
        pool |= {key: self.seconds(0.2, 0.8, 2) for key in lengths if self.chance(0.25)}
        if client.batches and client.name != "spring" and self.chance(0.1):
            pool["batch_time"] = self.seconds(0.02, 0.2)
        if client.patterns and self.chance(0.08):
            pool["pattern"] = "orders|refunds"
        if self.chance(0.06):
            pool["errors"] = {"rate": 0.01, "attempts": 3, "backoff": "100ms"}
        if self.has_pods:
            probes = {"liveness": "10s"} if self.chance(0.15) else {}
            pool["kubernetes"] = probes | {
                "kind": "statefulset" if self.is_static else "deployment",
                "grace_period": self.seconds(5, 10, 30),
                "min_ready": self.seconds(0, 2, 4),
                "ready": self.one_of(["started", "started", "consuming"]),
            }
        if self.has_pods and self.chance(0.15):
            pool["autoscale"] = {"min": self.members, "max": self.members + 2, "lag_threshold": 100}
        return pool

    def draw_second_pool(self) -> dict[str, Table]:
        """Another listener in the same processes, or a Java service in the same group."""
        if not self.chance(0.15):
            return {}
        other = {"count": 1, "process_time": self.pool["process_time"]}
        mixes = self.client.name in ("spring", "librdkafka", "franz-go") and self.assignor in ("range", "uniform")
        return {"other": other | ({"client": "java"} if mixes else {"runs_in": "worker"})}

    def draw_config(self) -> Table:
        config: Table = {"max.poll.interval.ms": self.one_of([20_000, 30_000, 300_000])}
        if self.assignor in ("uniform", "server-range"):
            config |= {"group.protocol": "consumer", "group.remote.assignor": self.assignor.removeprefix("server-")}
        else:
            config["partition.assignment.strategy"] = self.assignor
            config["session.timeout.ms"] = self.one_of([8_000, 10_000, 15_000])
            config["heartbeat.interval.ms"] = self.one_of([1_000, 2_000, 3_000])
        if self.client.name == "aiokafka" and self.chance(0.3):
            config["rebalance.timeout.ms"] = 30_000
        if self.client.batches:
            config["max.poll.records"] = self.one_of([10, 50, 500])
        if self.is_static:
            config["group.instance.id"] = "{member}"
        if self.is_cold:
            config["auto.offset.reset"] = "earliest"
        return config

    def draw_events(self) -> list[Table]:
        actions = ["scale", "stop", "crash", "block", "slow", "disconnect", "set_rate", "gc_pause"] * 2
        actions += ["fail", "poison", "add_partitions", "broker"]
        actions += ["rollout"] * 7 + ["drain", "node_loss"] if self.has_pods else []
        can_subscribe = self.client.subscribes and len(self.rates) > 1 and "pattern" not in self.pool
        actions += ["subscribe"] if can_subscribe else []
        victims = self.dice.sample(range(self.members), self.members)
        events, at = [], 15.0 if self.is_cold else 4.0
        for place, action in enumerate(dict.fromkeys(self.dice.sample(actions, self.one_of([1, 2, 2, 3])))):
            victim = "leader" if self.chance(0.1) else f"worker-{victims[place % self.members]}"
            events.append({"at": f"{at:g}s", "action": action} | self.draw_details(action, victim))
            at = round(at + self.dice.uniform(0.5, 9), 1)
        return events

    def draw_details(self, action: str, victim: str) -> Table:
        lasts: Table = {"for": self.seconds(3, 6, 12, 25)}
        match action:
            case "scale":
                return {"target": "worker", "count": self.members + self.one_of([1, 2, 3])}
            case "rollout":
                migrates = self.client.name == "java" and "session.timeout.ms" in self.config and self.chance(0.4)
                return {"target": "worker"} | ({"config": {"group.protocol": "consumer"}} if migrates else {})
            case "slow":
                return {"target": "worker", "factor": self.one_of([2, 4])} | lasts
            case "set_rate":
                return {"target": "orders", "rate": self.rates["orders"] * 3} | lasts
            case "fail":
                errors: Table = {"attempts": self.one_of([3, 10]), "backoff": self.seconds(0.1, 0.5)}
                if self.client.name in ("java", "spring") and "workers" not in self.pool:
                    errors["retry"] = self.one_of(["in_place", "seek", "pause"])
                self.pool["errors"] = errors
                return {"target": "worker"} | lasts
            case "poison":
                return {"target": "orders", "partition": 1, "cost": self.seconds(3, 12, 25)}
            case "add_partitions":
                self.config[self.client.sees_new_partitions] = 5_000
                return {"target": "orders", "partitions": self.partitions["orders"] + 3}
            case "subscribe":
                return {"target": victim, "topics": ["orders"]}
            case "broker":
                return self.one_of(BROKER_FAULTS)
            case "drain" | "stop" | "crash" if self.has_pods:
                return {"target": victim}
            case _:
                return {"target": victim} | lasts

    def toml(self) -> str:
        tables = [("", {"duration": "75s"} | ({"start": "cold"} if self.is_cold else {}))]
        headed = [(f"[topics.{name}]", topic) for name, topic in self.topics.items()]
        headed += [(f"[consumers.{name}]", pool) for name, pool in self.pools.items()]
        headed += [("[config]", self.config), ("[broker]", BROKER)]
        headed += [("[network]", self.network)] if self.network else []
        headed += [("[[events]]", event) for event in self.events]
        return "\n".join("\n".join([heading, *pairs(dict(table)), ""]) for heading, table in tables + headed).lstrip()


def pairs(table: Table) -> list[str]:
    def written(value: object) -> str:
        return f"{{ {', '.join(pairs(value))} }}" if isinstance(value, dict) else json.dumps(value)

    return [f"{json.dumps(key) if '.' in key else key} = {written(value)}" for key, value in table.items()]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="it must be new, so that no earlier draw gets among these")
    parser.add_argument("first_seed", type=int)
    parser.add_argument("count", type=int)
    given = parser.parse_args()
    if given.folder.exists():
        parser.error(f"{given.folder} is there already")
    given.folder.mkdir(parents=True)
    for drawing in map(Drawing, range(given.first_seed, given.first_seed + given.count)):
        (given.folder / f"{drawing.name}.toml").write_text(drawing.toml())


if __name__ == "__main__":
    main()
