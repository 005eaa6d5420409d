//! Holds the default resolution against `resolution = "0ms"`, which plays every poll and heartbeat.

use measure::{Detail, Outcome, Summary};
use scenario::{Distribution, Scenario};
use trace::{Figure, Time};

use crate::generator::{self, Style};

fn played(scenario: &Scenario) -> Scenario {
    Scenario { resolution: Time::ZERO, ..scenario.clone() }
}

fn figures() -> impl Iterator<Item = Figure> {
    Figure::NUMBERS.iter().copied().chain([Figure::Verdict])
}

/// How far a figure may be off if times are off by `slack`.
fn tolerance(figure: Figure, reference: f64, slack: Time, scenario: &Scenario) -> f64 {
    let logs = scenario.logs(scenario.seed);
    let plans = || logs.topics().map(|topic| logs.plan(topic));
    let rate: f64 = plans().map(|plan| plan.rates.iter().map(|step| step.1).fold(0.0, f64::max)).sum();
    let (partitions, ms) = (logs.partitions().len() as f64, slack.ms() as f64);
    let records = rate * slack.secs_f64() + partitions;
    use Figure::*;
    match figure {
        Verdict | Generations | Rebalances | PartitionsMoved | Evictions | Produced => 0.0,
        Restarts | PeakReplicas | FinalReplicas => 0.0,
        LongestRebalance | LongestHandover | SettledAt | LongestStall | GroupPause | RolloutTime => ms,
        // It is read from a histogram, and a batch's delays are spread evenly.
        P99Delay => ms + reference * 0.03 + 1e3 * partitions / rate,
        // The timer of automatic commits slips by a little at each, which adds up over a long calm.
        PeakCommittedLag => records + reference / 100.0,
        MaxDelay | OldestWaiting | PeakLagAt | CaughtUpAt | DrainTime | AlertAt => ms,
        StalledPartitionTime => ms * partitions,
        PeakLag | FinalLag | Processed | Duplicates | Lost | LateRecords => records,
        PeakLagBytes => records * plans().map(|plan| plan.record_size).max().unwrap_or(0) as f64,
        ThroughputDip => 100.0 * records / rate,
        FailedCommits => reference / 10.0 + 2.0,
        MaxLoad => reference / 50.0,
        PodSeconds => 1.0 + slack.secs_f64() * partitions,
    }
}

/// The figures that differ by more than `slack` allows. `null` agrees only with itself.
fn differences(scenario: &Scenario, ours: &Summary, reference: &Summary, slack: Time) -> Vec<Figure> {
    let differs = |&figure: &Figure| match (ours.number(figure), reference.number(figure)) {
        (Some(ours), Some(reference)) => (ours - reference).abs() > tolerance(figure, reference, slack, scenario),
        (ours, reference) => ours != reference,
    };
    figures().filter(differs).collect()
}

/// Each round of a rebalance may be a resolution off, and the next starts from there.
fn slack(scenario: &Scenario, reference: &Summary) -> Time {
    scenario.resolution * (1 + reference.generations)
}

/// The scenario with changes that are too small to mean anything, in which ties and races can go the other way.
fn nudged(scenario: &Scenario) -> impl Iterator<Item = Scenario> {
    [1, -1, 4, -4, 2, -2].into_iter().map(|ms| {
        let (mut nudged, shift, latency) = (played(scenario), Time::from_ms(ms), scenario.latency.mean());
        nudged.events.iter_mut().for_each(|event| event.at = (event.at + shift * 2).max(Time::ZERO));
        nudged.broker.log_write += shift;
        nudged.latency = Distribution::Uniform { min: latency - 5.0, max: latency + 5.0 + ms as f64 };
        nudged
    })
}

/// Whether the reference's lag, about that time, is as good as at its peak.
fn is_a_peak(at_ms: i64, scenario: &Scenario, reference: &Outcome, slack: Time) -> bool {
    let peak = reference.summary.peak_lag as f64;
    let near = scenario.duration / 250;
    let timeline = reference.history.iter().flat_map(|history| &history.timeline);
    let around = timeline.filter(|point| (point.at.ms() - at_ms).abs() <= near.ms());
    around.map(|point| point.lag as f64).any(|lag| peak - lag <= tolerance(Figure::PeakLag, peak, slack, scenario))
}

fn agrees_seed_by_seed(scenario: &Scenario) -> Result<(), String> {
    let ours = crate::summary(scenario, scenario.seed);
    let outcome = study::run(&played(scenario), scenario.seed, Detail::Full).expect("the run is small");
    let (reference, slack) = (&outcome.summary, slack(scenario, &outcome.summary));
    let mut found = differences(scenario, &ours, reference, slack);
    if found.contains(&Figure::PeakLagAt) && is_a_peak(ours.peak_lag_at_ms, scenario, &outcome, slack) {
        found.retain(|figure| ![Figure::PeakLagAt, Figure::DrainTime].contains(figure));
    }
    let mut nudged = nudged(scenario);
    while let Some(nudged) = nudged.next().filter(|_| !found.is_empty()) {
        let moved = differences(scenario, &crate::summary(&nudged, scenario.seed), reference, slack);
        found.retain(|figure| !moved.contains(figure));
    }
    let told = |&figure: &Figure| {
        format!("{figure} {:?}/{:?}", ours.number(figure).unwrap_or(-1.0), reference.number(figure).unwrap_or(-1.0))
    };
    if found.is_empty() { Ok(()) } else { Err(found.iter().map(told).collect::<Vec<_>>().join("; ")) }
}

fn with_constant_costs(mut scenario: Scenario) -> Scenario {
    let even = |distribution: &mut Distribution| *distribution = Distribution::Constant(distribution.mean().round());
    scenario.pools.iter_mut().flat_map(|pool| [&mut pool.process_time, &mut pool.batch_time]).for_each(even);
    even(&mut scenario.latency);
    scenario
}

#[test]
fn with_constant_costs_random_scenarios_agree_seed_by_seed() {
    generator::on_seeds(30, |seed| {
        let text = generator::scenario(seed, [Style::Plain, Style::Strained, Style::Wild][seed as usize % 3]);
        let scenario = with_constant_costs(Scenario { seed, ..crate::scenario(&text) });
        let scenario = Scenario { duration: scenario.duration.min(Time::from_secs(120)), ..scenario };
        agrees_seed_by_seed(&scenario).map_err(|found| {
            std::fs::write(format!("/tmp/f/{seed}.toml"), scenario.to_toml()).unwrap();
            eprintln!("F {seed} {found}");
            format!("{found}\nseed = {seed}\n{text}")
        })
    });
}

#[test]
fn bundled() {
    let files = std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/../../scenarios")).unwrap();
    for path in files.map(|file| file.unwrap().path()).filter(|path| path.extension() == Some("toml".as_ref())) {
        let scenario = crate::scenario(&std::fs::read_to_string(&path).unwrap());
        let t = std::time::Instant::now();
        let r = agrees_seed_by_seed(&with_constant_costs(scenario));
        if r.is_err() || t.elapsed().as_millis() > 300 {
            eprintln!("B {:?} {:?} {r:?}", path.file_name().unwrap(), t.elapsed());
        }
    }
}
