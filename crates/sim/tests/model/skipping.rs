//! Holds the default resolution against `resolution = "0ms"`, which plays every poll and heartbeat.

use measure::{Detail, Outcome, Summary};
use rayon::prelude::*;
use scenario::{Distribution, Scenario};
use trace::Figure::{self, *};
use trace::Time;

use crate::generator::{self, Style};

/// The scenarios in which these figures differ, and why. One that agrees after all fails too.
const EXCEPTIONS: &[(&str, &[Figure], &str)] = &[
    ("drawn-1", &[MaxDelay, P99Delay], "after a pause, a record in hand makes the next fetch lose to the heartbeat"),
    ("drawn-4", &[MaxDelay], "a slowdown begins within the 5 ms of a `batch_time`, and multiplies them by 30"),
    ("drawn-40", &[GroupPause, MaxDelay], "a session runs from a skipped commit, and those are spread evenly"),
    ("drawn-49", &[GroupPause, AlertAt], "a record in a worker's hand decides which commit is the first to fail"),
    ("random timeout-below-every-cost.toml", &[PeakLagAt], EQUAL_PEAKS),
    ("migration.toml", &[CaughtUpAt], NEARLY_ON_TIME),
    ("uneven-load.toml", &[PeakCommittedLag], "the run ends at another point between two automatic commits"),
];
const EQUAL_PEAKS: &str = "lag is level for a long time";
const NEARLY_ON_TIME: &str = "the last long wait is within a resolution of the longest that counts as on time";

fn played(scenario: &Scenario) -> Scenario {
    Scenario { resolution: Time::ZERO, ..scenario.clone() }
}

fn figures() -> impl Iterator<Item = Figure> {
    Figure::NUMBERS.iter().copied().chain([Verdict])
}

/// How far a figure may be off. Each round of a rebalance may be a resolution off, and the next starts from there.
fn tolerance(figure: Figure, reference: &Summary, scenario: &Scenario) -> f64 {
    let (logs, slack) = (scenario.logs(scenario.seed), scenario.resolution * (1 + reference.generations));
    let plans = || logs.topics().map(|topic| logs.plan(topic));
    let rate: f64 = plans().map(|plan| plan.rates.iter().map(|step| step.1).fold(0.0, f64::max)).sum();
    let (partitions, ms, value) =
        (logs.partitions().len() as f64, slack.ms() as f64, reference.number(figure).unwrap_or(0.0));
    let records = rate * slack.secs_f64() + partitions;
    match figure {
        Verdict | Generations | Rebalances | PartitionsMoved | Evictions | Produced => 0.0,
        Restarts | PeakReplicas | FinalReplicas => 0.0,
        LongestRebalance | LongestHandover | SettledAt | LongestStall | GroupPause | RolloutTime => ms,
        MaxDelay | OldestWaiting | PeakLagAt | AlertAt => ms,
        // A wait counts as over at the end of the step that ends it, and 100 ms more than normal is on time.
        CaughtUpAt | DrainTime => ms + 100.0,
        // It is read from a histogram, in which a batch's delays are spread evenly over the gaps between its records.
        P99Delay => ms + value * 0.03 + (1e3 * partitions / rate).min(value / 10.0),
        StalledPartitionTime => ms * partitions,
        PeakLag | FinalLag | Processed | Duplicates | Lost | LateRecords => records,
        // The timer of automatic commits slips by a little at each, which adds up over a long calm.
        PeakCommittedLag => records + value / 100.0,
        PeakLagBytes => records * plans().map(|plan| plan.record_size).max().unwrap_or(0) as f64,
        ThroughputDip => 100.0 * records / rate,
        GivenUp => records,
        Retries => value / 20.0 + records,
        FailedCommits => value / 10.0 + 2.0,
        MaxLoad => value / 50.0,
        PodSeconds => 1.0 + slack.secs_f64() * partitions,
    }
}

/// `null` agrees only with itself.
fn differences(scenario: &Scenario, ours: &Summary, reference: &Summary) -> Vec<Figure> {
    let differs = |&figure: &Figure| match (ours.number(figure), reference.number(figure)) {
        (Some(ours), Some(theirs)) => (ours - theirs).abs() > tolerance(figure, reference, scenario),
        (ours, theirs) => ours != theirs,
    };
    figures().filter(differs).collect()
}

/// The scenario with changes that are too small to mean anything, in which ties and races can go the other way.
fn barely_changed(scenario: &Scenario) -> impl Iterator<Item = Scenario> {
    [1, -1, 4, -4, 2, -2].into_iter().map(|ms| {
        let (mut changed, shift, latency) = (played(scenario), Time::from_ms(ms), scenario.latency.mean());
        changed.events.iter_mut().for_each(|event| event.at = (event.at + shift * 2).max(Time::ZERO));
        changed.broker.log_write += shift;
        changed.latency = Distribution::Uniform { min: latency - 5.0, max: latency + 5.0 + ms as f64 };
        changed
    })
}

/// Whether the reference's lag, about that time, is as good as at its peak.
fn is_a_peak(at_ms: i64, scenario: &Scenario, reference: &Outcome) -> bool {
    let lowest = reference.summary.peak_lag as f64 - tolerance(PeakLag, &reference.summary, scenario);
    let mut timeline = reference.history.iter().flat_map(|history| &history.timeline);
    timeline.any(|point| (point.at.ms() - at_ms).abs() <= scenario.duration.ms() / 250 && point.lag as f64 >= lowest)
}

/// Passes if the figures `found` to differ are those that are listed for this name.
fn unless_listed(name: &str, found: &[Figure], told: impl Fn(Figure) -> String) -> Result<(), String> {
    let (listed, why) = EXCEPTIONS.iter().find(|one| one.0 == name).map_or((&[][..], ""), |one| (one.1, one.2));
    let unlisted: Vec<_> =
        found.iter().filter(|one| !listed.contains(one)).map(|&one| format!("{one} {}", told(one))).collect();
    match () {
        () if !unlisted.is_empty() => Err(format!("{name}: {}", unlisted.join("; "))),
        () if found.len() < listed.len() => Err(format!("{name} agrees in a figure that is listed: {why}")),
        () => Ok(()),
    }
}

/// Two kinds of difference need no listing: another of several equal peaks of lag, and a figure that changes half as much
/// with every poll played when the scenario is barely changed.
fn agrees_seed_by_seed(name: &str, scenario: &Scenario) -> Result<(), String> {
    let mut scenario = scenario.clone();
    let even = |distribution: &mut Distribution| *distribution = Distribution::Constant(distribution.mean().round());
    scenario.pools.iter_mut().flat_map(|pool| [&mut pool.process_time, &mut pool.batch_time]).for_each(even);
    even(&mut scenario.latency);

    let outcome = study::run(&played(&scenario), scenario.seed, Detail::Full).expect("the run is small");
    let (ours, reference) = (crate::summary(&scenario, scenario.seed), &outcome.summary);
    let (mut found, mut changed) = (differences(&scenario, &ours, reference), barely_changed(&scenario));
    if found.contains(&PeakLagAt) && is_a_peak(ours.peak_lag_at_ms, &scenario, &outcome) {
        found.retain(|figure| ![PeakLagAt, DrainTime].contains(figure));
    }
    while let Some(changed) = changed.next().filter(|_| !found.is_empty()) {
        let other = crate::summary(&changed, scenario.seed);
        let off = |one: &Summary, figure| {
            one.number(figure).zip(reference.number(figure)).map_or(f64::MAX, |(a, b)| (a - b).abs())
        };
        let moved = differences(&scenario, &other, reference);
        found.retain(|&figure| match figure {
            Verdict => other.verdict != ours.verdict,
            _ => !moved.contains(&figure) || off(&other, figure) < off(&ours, figure) / 2.0,
        });
    }
    unless_listed(name, &found, |figure| format!("{:?} against {:?}", ours.number(figure), reference.number(figure)))
}

/// Medians have to agree within 5% and the tolerance, unless the seeds scatter too widely to tell the two apart.
fn agrees_in_distribution(name: &str, scenario: &Scenario, seeds: u64) -> Result<(), String> {
    let runs = |scenario: &Scenario| (0..seeds).into_par_iter().map(|seed| crate::summary(scenario, seed)).collect();
    let [ours, reference]: [Vec<Summary>; 2] = [scenario, &played(scenario)].map(runs);
    let sorted = |runs: &[Summary], figure| {
        let mut values: Vec<f64> = runs.iter().map(|run| run.number(figure).unwrap_or(f64::MAX)).collect();
        values.sort_by(f64::total_cmp);
        values
    };
    let medians = |figure| [&ours, &reference].map(|runs| sorted(runs, figure)[seeds as usize / 2]);
    let differs = |&figure: &Figure| {
        let ([one, other], theirs, count) = (medians(figure), sorted(&reference, figure), seeds as f64);
        // Mann and Whitney's test, at three standard deviations.
        let lead = |ours: &f64| theirs.iter().map(|theirs| f64::from(ours.total_cmp(theirs) as i8)).sum::<f64>();
        let is_sure = sorted(&ours, figure).iter().map(lead).sum::<f64>().abs() > count * (6.0 * count + 3.0).sqrt();
        is_sure && (one - other).abs() > one.min(other) / 20.0 + tolerance(figure, &reference[0], scenario)
    };
    let found: Vec<Figure> = figures().filter(differs).collect();
    unless_listed(name, &found, |figure| format!("has the medians {:?}", medians(figure)))
}

fn has_random_costs(scenario: &Scenario) -> bool {
    let costs = scenario.pools.iter().flat_map(|pool| [pool.process_time, pool.batch_time]);
    costs.chain([scenario.latency]).any(|cost| cost.constant().is_none())
}

/// With all features. Their faults are over within a minute.
fn drawn(seed: u64) -> (String, Scenario) {
    let text = generator::scenario(seed, [Style::Plain, Style::Strained, Style::Wild][seed as usize % 3]);
    let scenario = crate::scenario(&text);
    (text, Scenario { seed, duration: scenario.duration.min(Time::from_secs(120)), ..scenario })
}

#[test]
fn random_scenarios_agree_seed_by_seed_with_constant_costs() {
    generator::on_seeds(90, |seed| {
        let (text, scenario) = drawn(seed);
        agrees_seed_by_seed(&format!("drawn-{seed}"), &scenario)
            .map_err(|found| format!("{found}\nseed = {seed}\n{text}"))
    });
}

#[test]
fn random_scenarios_agree_in_distribution_with_random_costs() {
    generator::on_seeds(45, |seed| match drawn(seed) {
        (text, scenario) if has_random_costs(&scenario) => {
            agrees_in_distribution(&format!("random drawn-{seed}"), &scenario, 11)
                .map_err(|found| format!("{found}\n{text}"))
        }
        _ => Ok(()),
    });
}

#[test]
fn every_bundled_scenario_agrees_and_so_do_those_that_once_did_not() {
    let check = |(name, scenario): (String, Scenario)| {
        let in_distribution =
            has_random_costs(&scenario).then(|| agrees_in_distribution(&format!("random {name}"), &scenario, 21));
        [agrees_seed_by_seed(&name, &scenario).err(), in_distribution.and_then(Result::err)]
    };
    let all = [crate::scenarios_in("../../scenarios"), crate::scenarios_in("tests/model/skips")].concat();
    let failures: Vec<String> = all.into_par_iter().flat_map(check).flatten().collect();
    assert!(failures.is_empty(), "{failures:#?}");
}

/// These runs are long enough that most of their polls are skipped.
#[test]
fn long_tails_keep_their_distributions() {
    let (tail, slow) = ("process_time = { p50 = '2ms', p99 = '20ms' }", "process_time = { p50 = '8ms', p99 = '80ms' }");
    let incidents =
        "{ at = '1m', action = 'scale', count = 4 }, { at = '3m', action = 'crash', target = 'w-0', for = '20s' }";
    let evicting = "'max.poll.interval.ms' = 600, 'max.poll.records' = 5";
    for (name, pool, config, events) in [
        ("log-normal", tail, "", ""),
        ("exponential", "process_time = { mean = '4.8ms' }", "", ""),
        ("batches", "process_time = '200us', batch_time = { p50 = '5ms', p99 = '50ms' }", "", ""),
        ("heavy", "process_time = { p50 = '500us', p99 = '30ms' }", "", ""),
        ("evicting", "process_time = { p50 = '1500us', p99 = '25ms' }", evicting, ""),
        (
            "spring",
            &format!("{tail}, client = 'spring'"),
            "'partition.assignment.strategy' = 'cooperative-sticky'",
            incidents,
        ),
        ("failing", "process_time = '2ms', errors = { rate = 0.002, attempts = 3, backoff = '20ms' }", "", ""),
        ("librdkafka", &format!("{tail}, client = 'librdkafka'"), "", incidents),
        ("workers", &format!("{slow}, workers = 4, queue = 100"), "'group.protocol' = 'consumer'", incidents),
    ] {
        let scenario = crate::scenario(&format!(
            "duration = '6m'
            topics.orders = {{ partitions = 12, rate = 500 }}
            consumers.w = {{ count = 3, {pool} }}
            config = {{ {config} }}
            events = [{events}]"
        ));
        let [ours, all] =
            [&scenario, &played(&scenario)].map(|one| study::Run::new(one, 0, Detail::Summary).unwrap().steps);
        assert!(ours * 2 < all, "{name}: {ours} of {all} steps were played");
        assert_eq!(agrees_in_distribution(name, &scenario, 21), Ok(()));
    }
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
    for key in [PeakLag, MaxDelay, P99Delay, Processed, ThroughputDip] {
        let sorted = |runs: &[Summary]| {
            let mut values: Vec<f64> = runs.iter().filter_map(|run| run.number(key)).collect();
            values.sort_by(f64::total_cmp);
            values
        };
        let (ours, reference) = (sorted(&ours), sorted(&reference));
        let (median, slack) = (ours[ours.len() / 2], if key.is_time() { 10.0 } else { 4.0 });
        let middle = reference[reference.len() / 4] - slack..=reference[reference.len() * 3 / 4] + slack;
        assert!(middle.contains(&median), "{key}: the median {median} is outside {middle:?}");
    }
    let evicting = |runs: &[Summary]| runs.iter().filter(|run| run.evictions > 0).count() as f64;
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
        for key in [CaughtUpAt, MaxDelay, P99Delay, PeakLag, Processed] {
            let (ours, reference) = (ours.number(key).unwrap(), reference.number(key).unwrap());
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

#[test]
fn a_clean_rebalance_repeats_no_record_whatever_batch_was_skipped() {
    let scenario = crate::scenario(include_str!("skips/clean-eager-rebalances.toml"));
    assert_eq!((0..20).map(|seed| crate::summary(&scenario, seed).duplicates).max(), Some(0));
}
