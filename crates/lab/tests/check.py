"""Checks `verify --json` for the scenarios beside this file, on figures that a busy machine does not move.

usage: check.py FILE CLIENT..., with the clients that played classic-leave.toml.
"""

import json
import sys
from pathlib import Path

COUNTS = {
    "join": {"generations": 2, "evictions": 1, "partitions_moved": 6, "lost": 0},
    "leave": {"generations": 1, "evictions": 0, "partitions_moved": 2, "lost": 0},
    "retry": {"generations": 0, "retries": 9, "given_up": 1, "duplicates": 0, "lost": 0},
    "idle-members": {"generations": 0, "duplicates": 0, "lost": 0},
} | {client: {"generations": 1, "evictions": 0, "lost": 0} for client in sys.argv[2:]}
PRODUCED = 600
# The crash is noticed after the 8 s session, give or take a heartbeat. The rest is room for a slow machine.
CRASH_STALL_MS = range(6_500, 12_000)

results = {result["name"]: result["runs"][0] for result in json.loads(Path(sys.argv[1]).read_text())}
for name, counts in COUNTS.items():
    for side in ("real", "simulated"):
        figures = results[name][side]
        assert {key: figures[key] for key in counts} == counts, (name, side, figures)
        assert 0.85 * PRODUCED < figures["processed"] - figures["duplicates"] <= PRODUCED, (name, side, figures)
        assert name != "join" or figures["longest_stall_ms"] in CRASH_STALL_MS, (name, side, figures)
print("Real Kafka and the simulator both give the expected figures.")
