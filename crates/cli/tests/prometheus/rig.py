"""Kafka, its exporter, Prometheus and the processes of Orders.java, all on loopback."""

import json
import os
import re
import socket
import subprocess
import time
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

HERE = Path(__file__).resolve().parent
GROUP = TOPIC = "orders"
PARTITIONS = 12
PROCESSES = 3
CONCURRENCY = 2
MEMBERS = PROCESSES * CONCURRENCY
SCRAPE_SECONDS = 5
# The quick compiler and the serial collector leave the most of a small machine to the scenario.
JAVA = ["java", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-XX:-UsePerfData", "-Djava.io.tmpdir=."]

Process = subprocess.Popen[bytes]


def free_addresses(count: int) -> list[str]:
    with ExitStack() as stack:
        held = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        return [f"127.0.0.1:{one.getsockname()[1]}" for one in held]


class Rig(ExitStack):
    """Every process that it starts ends with it. `tools` is the folder that `.ci/measurements` fills."""

    def __init__(self, tools: Path, folder: Path) -> None:
        super().__init__()
        self.tools, self.folder = tools, folder
        self.controller, self.broker, self.exporter, self.prometheus, *self.addresses = free_addresses(4 + PROCESSES)
        self.running: dict[str, Process] = {}

    def spawn(self, name: str, command: list[str]) -> Process:
        with (self.folder / f"{name}.log").open("wb") as log:
            process = subprocess.Popen(command, cwd=self.folder, stdin=subprocess.PIPE, stdout=log, stderr=log)
        self.enter_context(process)
        self.callback(process.kill)
        self.running[name] = process
        return process

    def log(self, name: str) -> str:
        return (self.folder / f"{name}.log").read_text(errors="replace")

    def wait(self, what: str, is_done: Callable[[], bool]) -> None:
        deadline = time.monotonic() + 240
        while not is_done():
            for name, process in self.running.items():
                if process.poll() is not None:
                    raise RuntimeError(f"{name} has ended:\n{self.log(name)[-3000:]}")
            if time.monotonic() > deadline:
                raise TimeoutError(f"waited in vain for {what}")
            time.sleep(0.2)

    def start_kafka(self, script: Path) -> None:
        """The lab's `Cluster`: a broker, and a producer that follows the script once `begin` is called."""
        shared = {
            "controller.listener.names": "CONTROLLER",
            "controller.quorum.voters": f"100@{self.controller}",
            "listener.security.protocol.map": "CONTROLLER:PLAINTEXT,PLAINTEXT:PLAINTEXT",
            "offsets.topic.num.partitions": 1,
            "broker.session.timeout.ms": 60_000,
        }
        for role, node, listener in (
            ("controller", 100, f"CONTROLLER://{self.controller}"),
            ("broker", 0, f"PLAINTEXT://{self.broker}"),
        ):
            own = {"process.roles": role, "node.id": node, "listeners": listener, "log.dirs": role}
            lines = (f"{key}={value}\n" for key, value in (shared | own).items())
            (self.folder / f"{role}.properties").write_text("".join(lines))
        topic = {"name": TOPIC, "partitions": PARTITIONS, "replicas": [[0]] * PARTITIONS, "script": str(script)}
        plan = {
            "controller": "controller.properties",
            "brokers": ["broker.properties"],
            "bootstrap": self.broker,
            "topics": [topic | {"size": 100, "transactional": False, "linger_ms": 0}],
            "offsets_replicas": [0],
            "outages": [],
            "restarts": [],
        }
        (self.folder / "plan.json").write_text(json.dumps(plan))
        self.spawn("kafka", [*JAVA, "-Xms512m", "-cp", self.classpath("kafka"), "Cluster", "plan.json"])
        self.wait("Kafka", lambda: " - ready " in self.log("kafka"))

    def begin(self, origin: float) -> None:
        producer = self.running["kafka"].stdin
        assert producer
        producer.write(b"%d\n" % round(origin * 1e6))
        producer.flush()

    def exporter_command(self) -> list[str]:
        if real := os.environ.get("KAFKA_EXPORTER"):
            flags = [f"--kafka.server={self.broker}", "--kafka.version=3.6.0", f"--web.listen-address={self.exporter}"]
            return [real, *flags]
        return [*JAVA, "-cp", self.classpath("kafka"), "Exporter", self.broker, self.exporter, GROUP, TOPIC]

    def start_monitoring(self) -> None:
        self.spawn("exporter", self.exporter_command())
        jobs = [
            {"job_name": "kafka", "static_configs": [{"targets": [self.exporter]}]},
            {
                "job_name": "shop",
                "metrics_path": "/actuator/prometheus",
                "static_configs": [{"targets": self.addresses}],
            },
        ]
        config = {"global": {"scrape_interval": f"{SCRAPE_SECONDS}s"}, "scrape_configs": jobs}
        (self.folder / "prometheus.yml").write_text(json.dumps(config))
        flags = ["--config.file=prometheus.yml", "--storage.tsdb.path=data", f"--web.listen-address={self.prometheus}"]
        self.spawn("prometheus", [str(self.tools / "prometheus"), *flags])
        self.wait("Prometheus", lambda: "Server is ready" in self.log("prometheus"))

    def classpath(self, jars: str) -> str:
        return os.pathsep.join([str(self.tools / "classes"), str(self.tools / jars / "*")])

    def start(self, number: int) -> None:
        host, port = self.addresses[number].split(":")
        flags = [f"--server.address={host}", f"--server.port={port}", f"--spring.kafka.bootstrap-servers={self.broker}"]
        flags.append(f"--spring.config.location={HERE / 'application.properties'}")
        self.spawn(f"orders-{number}", [*JAVA, "-Xmx256m", "-cp", self.classpath("spring"), "Orders", *flags])

    def end(self, number: int, how: Callable[[Process], None]) -> None:
        process = self.running.pop(f"orders-{number}")
        how(process)
        process.wait(timeout=120)

    def is_up(self, number: int) -> bool:
        return "Started Orders" in self.log(f"orders-{number}")

    def held(self, number: int) -> list[list[int]]:
        """The partitions of each consumer of a process, from what Spring logs on its thread."""
        changes = re.findall(r"\[(\S+-C-1)\].* partitions (assigned|revoked|lost): (.*)", self.log(f"orders-{number}"))
        last = {thread: listed if change == "assigned" else "" for thread, change, listed in changes}
        return [[int(one) for one in re.findall(rf"{TOPIC}-(\d+)", listed)] for listed in last.values()]

    def is_balanced(self) -> bool:
        counts = [len(partitions) for number in range(PROCESSES) for partitions in self.held(number)]
        return counts == [PARTITIONS // MEMBERS] * MEMBERS

    def stop_all_but_prometheus(self) -> None:
        for name in [name for name in self.running if name != "prometheus"]:
            self.running.pop(name).kill()
