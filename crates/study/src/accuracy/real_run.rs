//! One run of a recording: what chance decided in it, its trace, and its figures.

use std::collections::BTreeMap;

use measure::{Detail, Measure, Outcome, Summary};
use scenario::{Pin, PinnedStart, Scenario};
use serde::{Deserialize, Serialize};
use serde_json::Number;
use trace::{CommitMode, ConsumerConfig, Figure, Protocol, RealTrace, Time};

use super::packed::{pack, unpack};
use crate::Baselines;

/// The figures that a real run measures as well as a simulated one does.
const OBSERVED: [Figure; 20] = [
    Figure::Generations,
    Figure::LongestRebalance,
    Figure::LongestHandover,
    Figure::PartitionsMoved,
    Figure::SettledAt,
    Figure::LongestStall,
    Figure::StalledPartitionTime,
    Figure::GroupPause,
    Figure::ThroughputDip,
    Figure::PeakLag,
    Figure::MaxDelay,
    Figure::P99Delay,
    Figure::Processed,
    Figure::Duplicates,
    Figure::Lost,
    Figure::LateRecords,
    Figure::Evictions,
    Figure::FailedCommits,
    Figure::Retries,
    Figure::GivenUp,
];

pub type Figures = BTreeMap<String, Number>;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RealRun {
    /// The seed that drew its timetable. Without one, runs count from 1.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub seed: Option<u64>,
    /// The group's state at t = 0 and its members' starts, as `[members]` tables.
    pub members: BTreeMap<String, Member>,
    /// As they were defined when it was recorded. Where there is a trace, reading works them out again.
    pub summary: Figures,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    trace: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Member {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    first_heartbeat: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    first_commit: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    first_idle_fetch: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    metadata_age: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    holds: Option<BTreeMap<String, Vec<u32>>>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    leader: bool,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    starts: Vec<Start>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Start {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    startup_time: Option<String>,
    ids: Vec<String>,
}

impl RealRun {
    /// Also gives all that its trace shows.
    pub fn new(scenario: &Scenario, seed: u64, pins: &[Pin], trace: &RealTrace, detail: Detail) -> (Self, Outcome) {
        let members = pins.iter().map(|pin| (pin.name.clone(), Member::new(scenario, pin))).collect();
        let outcome = measure(scenario, seed, trace, detail);
        let (summary, trace) = (observed(scenario, &outcome.summary), Some(pack(trace, scenario, seed)));
        (Self { seed: Some(seed), members, summary, trace }, outcome)
    }

    /// Gives its figures today's definitions, if it has a trace.
    pub(super) fn measure_again(&mut self, scenario: &Scenario) -> Result<(), String> {
        if let Some(packed) = &self.trace {
            let seed = self.seed.ok_or("the run has no seed")?;
            let trace = unpack(packed, scenario, seed).map_err(|error| error.to_string())?;
            self.summary = observed(scenario, &measure(scenario, seed, &trace, Detail::Summary).summary);
        }
        Ok(())
    }
}

fn measure(scenario: &Scenario, seed: u64, trace: &RealTrace, detail: Detail) -> Outcome {
    let setup = scenario.setup(seed);
    let mut measure = Measure::new(&setup, detail);
    trace.feed(&mut measure);
    measure.finish(&Baselines::new(scenario, &setup.logs))
}

/// Keeps what the lab can observe of this scenario.
fn observed(scenario: &Scenario, summary: &Summary) -> Figures {
    let all = |test: fn(&ConsumerConfig) -> bool| scenario.settings().all(|(_, config, _)| test(config));
    let classic = all(|config| config.protocol == Protocol::Classic);
    let is_observed = |figure: Figure| match figure {
        // Nothing shows when a KIP-848 member starts to reconcile.
        Figure::LongestRebalance => classic,
        Figure::Generations => classic || all(|config| config.protocol == Protocol::Consumer),
        // The application does not hear of an automatic commit that failed.
        Figure::FailedCommits => all(|config| config.commit != CommitMode::Auto),
        Figure::RolloutTime | Figure::Restarts => scenario.pools.iter().any(|pool| pool.kubernetes.is_some()),
        _ => OBSERVED.contains(&figure),
    };
    let (json, figures) = (serde_json::json!(summary), Figure::NUMBERS.iter().filter(|&&figure| is_observed(figure)));
    figures.filter_map(|figure| Some((figure.to_string(), json[figure.key()].as_number()?.clone()))).collect()
}

impl Member {
    fn new(scenario: &Scenario, pin: &Pin) -> Self {
        let written = |time: Time| format!("{}ms", time.ms());
        let start =
            |start: &PinnedStart| Start { startup_time: start.startup_time.map(written), ids: start.ids.clone() };
        let by_topic = |partitions: &Vec<_>| {
            let mut topics = BTreeMap::<String, Vec<u32>>::new();
            for &(topic, number) in partitions {
                topics.entry(scenario.topic(topic).name.clone()).or_default().push(number);
            }
            topics
        };
        Self {
            first_heartbeat: pin.first_heartbeat.map(written),
            first_commit: pin.first_commit.map(written),
            first_idle_fetch: pin.first_idle_fetch.map(written),
            metadata_age: pin.metadata_age.map(written),
            holds: pin.holds.as_ref().map(by_topic),
            leader: pin.leader,
            starts: pin.starts.iter().map(start).collect(),
        }
    }
}
