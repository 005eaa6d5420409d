//! Holds the default resolution against `resolution = "0ms"`, which plays every poll and heartbeat.

use measure::Summary;
use scenario::Scenario;
use trace::Time;

use crate::generator::{self, Style};

fn played(scenario: &Scenario) -> Scenario {
    Scenario { resolution: Time::ZERO, ..scenario.clone() }
}

/// The figures that differ by more than `slack`, or that much traffic.
fn differences(scenario: &Scenario, ours: &Summary, reference: &Summary, slack: Time) -> Vec<String> {
    let rate: f64 = scenario.topics.iter().map(|topic| topic.rates[0].1).sum();
    let partitions: f64 = scenario.topics.iter().map(|topic| f64::from(topic.partitions)).sum();
    let allowed = |key: &str| match key {
        "generations" | "rebalances" | "evictions" | "partitions_moved" => Some(0.0),
        "longest_rebalance_ms" | "longest_handover_ms" | "longest_stall_ms" | "settled_at_ms" => {
            Some(slack.ms() as f64)
        }
        "produced" | "processed" | "duplicates" | "lost" | "late_records" | "peak_lag" => {
            Some(rate * slack.secs_f64() + partitions)
        }
        _ => None,
    };
    let differs = |key: &&str| Some((ours.figure(key)?? - reference.figure(key)??).abs() > allowed(key)?);
    let keys = Summary::KEYS.iter().copied().filter(|key| differs(key) == Some(true));
    let mut found: Vec<String> = keys
        .map(|key| format!("{key} {:?} against {:?}", ours.figure(key).flatten(), reference.figure(key).flatten()))
        .collect();
    found.extend(
        (ours.verdict != reference.verdict).then(|| format!("{:?} against {:?}", ours.verdict, reference.verdict)),
    );
    found
}

#[test]
fn with_constant_costs_skipping_changes_nothing_seed_by_seed() {
    crate::on_seeds(40, |seed| {
        let text = generator::scenario(seed, Style::Plain);
        let scenario = crate::scenario(&text);
        let found = differences(
            &scenario,
            &crate::summary(&scenario, seed),
            &crate::summary(&played(&scenario), seed),
            scenario.resolution,
        );
        if found.is_empty() { Ok(()) } else { Err(format!("{}\nseed = {seed}\n{text}", found.join("; "))) }
    });
}
