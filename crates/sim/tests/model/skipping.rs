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

/// Each round of a rebalance may be a resolution off, and the next starts from there.
fn slack(scenario: &Scenario, reference: &Summary) -> Time {
    scenario.resolution * (1 + reference.figure("generations").flatten().unwrap_or(0.0) as i64)
}

/// Whether two events are so close that a few milliseconds change the outcome even when every poll is played.
fn is_on_a_knife_edge(scenario: &Scenario, reference: &Summary, seed: u64) -> bool {
    [-4, -1, 1, 4].into_iter().map(Time::from_ms).any(|shift| {
        let mut shifted = played(scenario);
        shifted.events.iter_mut().for_each(|event| event.at = (event.at + shift * 2).max(Time::ZERO));
        shifted.broker.log_write += shift;
        !differences(scenario, &crate::summary(&shifted, seed), reference, slack(scenario, reference) * 2).is_empty()
    })
}

#[test]
fn with_constant_costs_skipping_changes_nothing_seed_by_seed() {
    generator::on_seeds(30, |seed| {
        let text = generator::scenario(seed, Style::Plain);
        let scenario = crate::scenario(&text);
        let reference = crate::summary(&played(&scenario), seed);
        let found = differences(&scenario, &crate::summary(&scenario, seed), &reference, slack(&scenario, &reference));
        let agrees = found.is_empty() || is_on_a_knife_edge(&scenario, &reference, seed);
        if agrees { Ok(()) } else { Err(format!("{}\nseed = {seed}\n{text}", found.join("; "))) }
    });
}

/// Slow records that outlast the poll interval evict members, so the tail has to survive the skipping.
#[test]
fn with_random_costs_skipping_keeps_the_distributions() {
    let scenario = crate::scenario(
        r#"
        duration = "20s"
        topics.orders = { partitions = 4, rate = 400 }
        consumers.worker = { count = 2, process_time = { p50 = "50us", p99 = "5ms" } }
        config = { "max.poll.interval.ms" = 100, "max.poll.records" = 10, "heartbeat.interval.ms" = 200 }
        broker."group.initial.rebalance.delay.ms" = 0
        "#,
    );
    const SEEDS: u64 = 60;
    let runs = |scenario: &Scenario| (0..SEEDS).map(|seed| crate::summary(scenario, seed)).collect::<Vec<_>>();
    let (ours, reference) = (runs(&scenario), runs(&played(&scenario)));
    for key in ["peak_lag", "max_delay_ms", "p99_delay_ms", "processed", "throughput_dip_percent"] {
        let sorted = |runs: &[Summary]| {
            let mut values: Vec<f64> = runs.iter().filter_map(|run| run.figure(key).flatten()).collect();
            values.sort_by(f64::total_cmp);
            values
        };
        let (ours, reference) = (sorted(&ours), sorted(&reference));
        let (median, slack) = (ours[ours.len() / 2], if key.ends_with("_ms") { 10.0 } else { 4.0 });
        let middle = reference[reference.len() / 4] - slack..=reference[reference.len() * 3 / 4] + slack;
        assert!(middle.contains(&median), "{key}: the median {median} is outside {middle:?}");
    }
    let evicting =
        |runs: &[Summary]| runs.iter().filter(|run| run.figure("evictions") > Some(Some(0.0))).count() as f64;
    let (ours, reference) = (evicting(&ours), evicting(&reference));
    assert!(
        reference >= 5.0 && (ours - reference).abs() <= 2.0 * (ours + reference).sqrt(),
        "{ours} runs evict, against {reference}"
    );
}

/// Long batches are skipped only in a calm group, and then agree within a round of fetches.
#[test]
fn a_long_drain_and_a_long_calm_agree_with_every_poll_played() {
    for (settings, round_ms) in [
        ("process_time = '100us'", 500.0),
        ("process_time = '100us', commit = 'sync'", 500.0),
        ("process_time = '150us', batch_time = '20ms'", 1000.0),
        ("process_time = '100us', client = 'librdkafka'", 500.0),
    ] {
        let scenario = crate::scenario(&format!(
            "duration = '4m'
            topics.orders = {{ partitions = 3, rate = 3000 }}
            consumers.worker = {{ count = 1, {settings} }}
            events = [{{ at = '5s', action = 'block', target = 'worker', for = '1m' }}]"
        ));
        let (ours, reference) = (crate::summary(&scenario, 1), crate::summary(&played(&scenario), 1));
        assert_eq!(ours.verdict, reference.verdict, "{settings}");
        for key in ["caught_up_at_ms", "max_delay_ms", "p99_delay_ms", "peak_lag", "processed"] {
            let (ours, reference) = (ours.figure(key).flatten().unwrap(), reference.figure(key).flatten().unwrap());
            assert!((ours - reference).abs() <= round_ms, "{settings}: {key} is {ours} against {reference}");
        }
    }
}

/// Commits fail in the middle of a join, and while the coordinator loads.
#[test]
fn failed_commits_agree_with_every_poll_played() {
    let (join, outage) = ("action = 'scale', count = 4", "action = 'coordinator_outage', for = '10s'");
    let cooperative = "'partition.assignment.strategy' = 'cooperative-sticky'";
    for (settings, config, event) in [
        ("client = 'spring'", cooperative, join),
        ("commit = 'async'", cooperative, join),
        ("commit = 'sync', workers = 4", cooperative, join),
        ("commit = 'async'", "", outage),
        ("commit = 'auto'", "'group.protocol' = 'consumer'", outage),
    ] {
        let scenario = crate::scenario(&format!(
            "duration = '20s'
            topics.orders = {{ partitions = 8, rate = 600 }}
            consumers.worker = {{ count = 3, process_time = '500us', on_assign = '500ms', {settings} }}
            config = {{ {config} }}
            events = [{{ at = '2s', {event} }}]"
        ));
        let [ours, reference] = [&scenario, &played(&scenario)].map(|one| crate::summary(one, 1).failed_commits);
        assert!(
            reference > 100 && (ours - reference).abs() * 10 <= reference,
            "{settings}: {ours} against {reference}"
        );
    }
}
