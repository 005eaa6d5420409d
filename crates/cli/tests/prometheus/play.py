"""Plays known traffic and incidents on the rig, and keeps what was played."""

import math
import random
import subprocess
import time
from dataclasses import dataclass, field

from rig import PARTITIONS, PROCESSES, SCRAPE_SECONDS, TOPIC, Rig

RATE = 150
HOT_PARTITION = 3
HOT_SHARE = 0.15
# A log-normal cost with a mean of 20 ms. The consumers are 50% busy, and the hot partition's 68%.
MEDIAN_COST, COST_SIGMA = 0.014, 0.85
DOWN_SECONDS = 30
HANG_SECONDS = 45
# An incident's part of the run: some calm, the incident, and time to recover.
CALM_SECONDS = 20
PART_SECONDS = {"crash": 105, "hang": 115, "deploy": 65}


@dataclass
class Event:
    """In a scenario's words. Times are seconds of the wall clock."""

    action: str
    at: float
    # One for each consumer that is hit.
    partitions: list[int]
    seconds: float


@dataclass
class Part:
    kind: str
    since: float
    until: float
    events: list[Event] = field(default_factory=list)
    # From the start of each new process until Spring Boot said that it had started.
    startups: list[float] = field(default_factory=list)


@dataclass
class Record:
    at: float
    partition: int
    cost: float


@dataclass
class Played:
    parts: list[Part]
    # Without the one that hangs.
    records: list[Record]


def draw_records(seconds: float) -> list[Record]:
    chance = random.Random(1)
    weights = [HOT_SHARE if one == HOT_PARTITION else (1 - HOT_SHARE) / (PARTITIONS - 1) for one in range(PARTITIONS)]
    records, at = [], 0.0
    while (at := at + chance.expovariate(RATE)) < seconds:
        [partition] = chance.choices(range(PARTITIONS), weights)
        records.append(Record(at, partition, chance.lognormvariate(math.log(MEDIAN_COST), COST_SIGMA)))
    return records


def sleep_until(rig: Rig, moment: float) -> None:
    rig.wait("the clock", lambda: time.time() > moment - 0.3)
    time.sleep(max(0, moment - time.time()))


def restart(rig: Rig, number: int, part: Part) -> None:
    began = time.time()
    rig.start(number)
    rig.wait("a process to start", lambda: rig.is_up(number))
    part.startups.append(time.time() - began)


def crash(rig: Rig, part: Part) -> None:
    number = next(number for number in range(PROCESSES) if any(HOT_PARTITION in held for held in rig.held(number)))
    event = Event("crash", time.time(), [held[0] for held in rig.held(number)], DOWN_SECONDS)
    rig.end(number, subprocess.Popen.kill)
    part.events.append(event)
    sleep_until(rig, event.at + DOWN_SECONDS)
    restart(rig, number, part)


def deploy(rig: Rig, part: Part) -> None:
    """Each process in turn is stopped and started again, and has its partitions before the next one stops."""
    for number in range(PROCESSES):
        at, partitions = time.time(), [held[0] for held in rig.held(number)]
        rig.end(number, subprocess.Popen.terminate)
        part.events.append(Event("stop", at, partitions, time.time() - at))
        restart(rig, number, part)
        rig.wait("the group to settle", rig.is_balanced)


def hang(_: Rig, part: Part) -> None:
    """The producer's script has the record that does it."""
    part.events.append(Event("block", part.since + CALM_SECONDS, [HOT_PARTITION], HANG_SECONDS))


def play(rig: Rig) -> Played:
    # Traffic flows for a few scrapes first, so that every partition has a commit.
    parts, end = [], 3.0 * SCRAPE_SECONDS
    for kind, length in PART_SECONDS.items():
        parts.append(Part(kind, end, end := end + length))
    records = draw_records(2 * end)
    hung = [Record(part.since + CALM_SECONDS, HOT_PARTITION, HANG_SECONDS) for part in parts if part.kind == "hang"]
    script = rig.folder / TOPIC
    in_order = sorted(records + hung, key=lambda one: one.at)
    script.write_text("".join(f"{one.at * 1e6:.0f} record {one.partition} {one.cost * 1e6:.0f}\n" for one in in_order))

    rig.start_kafka(script)
    for number in range(PROCESSES):
        rig.start(number)
    rig.start_monitoring()
    rig.wait("the group to form", rig.is_balanced)
    origin = time.time()
    rig.begin(origin)
    for part in parts:
        part.since += origin
        part.until += origin
        sleep_until(rig, part.since + CALM_SECONDS)
        rig.wait("the group to settle", rig.is_balanced)
        {"crash": crash, "deploy": deploy, "hang": hang}[part.kind](rig, part)
    # On a busy machine the deploy takes longer.
    parts[-1].until = max(parts[-1].until, time.time() + CALM_SECONDS)
    sleep_until(rig, parts[-1].until + 1)
    rig.stop_all_but_prometheus()
    return Played(parts, [Record(origin + one.at, one.partition, one.cost) for one in records])
