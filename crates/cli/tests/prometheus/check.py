"""Plays incidents on the rig, and holds what `import --prometheus` makes of each against what was played.

usage: check.py REBALANCE_SIM TOOLS FOLDER
"""

import json
import math
import re
import signal
import statistics
import subprocess
import sys
import tomllib
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any

from play import HOT_PARTITION, Part, Played, play
from rig import GROUP, HERE, MEMBERS, PARTITIONS, SCRAPE_SECONDS, TOPIC, Rig

ACTIONS = {"crash": "crash", "deploy": "rollout", "hang": "block"}
SECONDS = {"us": 1e-6, "ms": 1e-3, "s": 1.0, "m": 60.0}
SEEDS = 15
# The goal for a prediction is 15%. A busy machine changes the real cost between two incidents, so only one that is out
# by this factor fails. A deploy's is only shown: it follows the start-up time, which a busy machine can treble.
WORST_FACTORS = {"hang": 2}

# What is checked, whether it holds or None if it is only shown, and the figures.
Finding = tuple[str, bool | None, str]
MARKS = {True: "ok", False: "FAILED", None: ""}


@dataclass
class Imported:
    text: str

    @property
    def scenario(self) -> dict[str, Any]:
        return tomllib.loads(self.text)

    @property
    def start(self) -> float:
        found = re.search(r"^duration = .* from (\S+ \S+) UTC", self.text, re.MULTILINE)
        assert found, self.text
        return datetime.fromisoformat(f"{found[1]}Z").timestamp()

    def tables(self, *names: str) -> str:
        """The text of those whose names begin so."""
        tables = re.split(r"^(?=\[)", self.text, flags=re.MULTILINE)
        return "".join(table for table in tables if table.lstrip("[").startswith(names))


def output(*command: object) -> str:
    return subprocess.run([str(word) for word in command], stdout=subprocess.PIPE, text=True, check=True).stdout


def seconds(text: str) -> float:
    found = re.fullmatch(r"([\d.]+)(us|ms|s|m)", text)
    assert found, text
    return float(found[1]) * SECONDS[found[2]]


def mean_cost(cost: str | dict[str, str]) -> float:
    if isinstance(cost, str):
        return seconds(cost)
    sigma = math.log(seconds(cost["p99"]) / seconds(cost["p50"])) / statistics.NormalDist().inv_cdf(0.99)
    return seconds(cost["p50"]) * math.exp(sigma**2 / 2)


def mean_rate(rate: float | list[tuple[str, float]], duration: float) -> float:
    if not isinstance(rate, list):
        return rate
    ends = [seconds(start) for start, _ in rate[1:]] + [duration]
    return sum(value * (end - seconds(start)) for (start, value), end in zip(rate, ends, strict=True)) / duration


def shares(topic: dict[str, Any]) -> list[float]:
    def by_partition(key: str, filler: float) -> list[float]:
        given = topic.get(key, [])
        table = given if isinstance(given, dict) else {str(number): value for number, value in enumerate(given)}
        return [table.get(str(number), filler) for number in range(PARTITIONS)]

    weights, hot = by_partition("weights", 1), by_partition("hot_keys", 0)
    return [own + (1 - sum(hot)) * weight / sum(weights) for own, weight in zip(hot, weights, strict=True)]


def for_each(pool: dict[str, Any], pools: dict[str, Any]) -> int:
    """The members that each of a pool's `count` stands for."""
    if "runs_in" in pool:
        return int(pools[pool["runs_in"]]["count"])
    return int(pool.get("kubernetes", {}).get("consumers_per_pod", 1))


def near(what: str, found: float, true: float, tolerance: float) -> Finding:
    return what, abs(found / true - 1) <= tolerance, f"{found:.4g} for {true:.4g} ({found / true - 1:+.1%})"


def recovered(imported: Imported, part: Part, played: Played) -> Iterator[Finding]:
    records = [one for one in played.records if part.since <= one.at < part.until]
    topic, pools = imported.scenario["topics"][TOPIC], imported.scenario["consumers"]
    pool = next(iter(pools.values()))
    rate = mean_rate(topic["rate"], seconds(imported.scenario["duration"]))
    yield near("rate", rate, len(records) / (part.until - part.since), 0.03)
    spread = shares(topic)
    hottest = spread.index(max(spread))
    yield "hot partition", (hottest, topic["partitions"]) == (HOT_PARTITION, PARTITIONS), f"{hottest}"
    yield near("its share", max(spread), statistics.mean(one.partition == HOT_PARTITION for one in records), 0.1)
    yield near("cost, s", mean_cost(pool["process_time"]), statistics.mean(one.cost for one in records), 0.15)
    members = sum(one["count"] * for_each(one, pools) for one in pools.values())
    yield "members", members == MEMBERS, f"{members}"
    if part.startups:
        yield near("start-up, s", seconds(pool["startup_time"]), statistics.median(part.startups), 0.25)

    events = imported.scenario.get("events", [])
    actions = [event["action"] for event in events]
    yield "incident", actions == [ACTIONS[part.kind]], ", ".join(actions)
    if events:
        late = imported.start + seconds(events[0]["at"]) - part.events[0].at
        yield "its time", abs(late) <= 2 * SCRAPE_SECONDS, f"{late:+.1f} s"


def predicted(binary: Path, model: Imported, later: Imported, part: Part, file: Path) -> Iterator[Finding]:
    """The group is all from `model`, the events are as played, and `later` gives only the readings."""
    text = f'duration = "{later.scenario["duration"]}"\n' + model.tables("topics", "consumers", "config")
    for event in part.events:
        holders = json.dumps([f"holder of {TOPIC}-{partition}" for partition in event.partitions])
        text += f'[[events]]\nat = "{event.at - later.start:.3f}s"\naction = "{event.action}"\n'
        text += f'target = {holders}\nfor = "{event.seconds:.3f}s"\n'
    file.write_text(text + later.tables("observed"))
    runs = json.loads(output(binary, "run", file, "--seeds", SEEDS, "--json", "--no-files"))["runs"]
    for what, key in (("peak committed lag", "peak_lag"), ("time to recover, ms", "recovery_ms")):
        # A lag that stays near its usual level is no episode.
        pairs = [(run["observed"]["episode"] or {}).get(key, {"simulated": 0, "observed": 0}) for run in runs]
        # A run that never recovers has no figure.
        simulated = sorted(math.inf if pair["simulated"] is None else pair["simulated"] for pair in pairs)
        median, observed = statistics.median(simulated), pairs[0]["observed"]
        spread = f"{median:.0f} ({simulated[0]:.0f} to {simulated[-1]:.0f} over {SEEDS} seeds)"
        factor = WORST_FACTORS.get(part.kind)
        if not observed:
            yield what, False if factor else None, f"{spread}; the readings show none"
            continue
        _, is_close, _ = near(what, median, observed, 0.15)
        figures = f"{spread} for {observed}: {median / observed - 1:+.0%}, {'within' if is_close else 'outside'} 15%"
        yield what, 1 / factor <= median / observed <= factor if factor else None, figures


def check(binary: Path, prometheus: str, played: Played, folder: Path) -> bool:
    findings: list[Finding] = []

    def show(title: str, new: Iterator[Finding]) -> None:
        print(title)
        for finding in new:
            print(f"  {MARKS[finding[1]]:6} {finding[0]}: {finding[2]}", flush=True)
            findings.append(finding)

    imports = []
    for part in played.parts:
        server = ["--prometheus", f"http://{prometheus}", "--since", round(part.since), "--until", round(part.until)]
        imports.append(Imported(output(binary, "import", *server, "--group", GROUP, HERE / "application.properties")))
        show(f"Recovered from the {part.kind}:", recovered(imports[-1], part, played))
    for part, later in list(zip(played.parts, imports, strict=True))[1:]:
        title = f"The {part.kind}, as the model of the {played.parts[0].kind} predicts it:"
        show(title, predicted(binary, imports[0], later, part, folder / f"{part.kind}.toml"))

    passed, failed = (sum(holds is outcome for _, holds, _ in findings) for outcome in (True, False))
    if failed:
        print(*(imported.text for imported in imports), sep="\n")
    print(f"measurements: {passed} passed, {failed} failed")
    return not failed


if __name__ == "__main__":
    binary, tools, folder = (Path(argument).resolve() for argument in sys.argv[1:4])
    # So that SIGTERM too ends the rig's processes.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with Rig(tools, folder) as rig:
        sys.exit(not check(binary, rig.prometheus, play(rig), folder))
