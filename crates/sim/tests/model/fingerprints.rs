//! Shows that a change to the code changes nothing that the simulator tells its sink.

use std::fmt::Debug;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::{env, fs};

use measure::Detail;
use rayon::prelude::*;
use rebalance_sim_sim::{Limits, Simulation};
use scenario::Scenario;
use study::accuracy::{Recording, bundled_files};
use trace::{Commit, Event, Sink, Time, Work};

use crate::generator::{self, Style};

const DRAWN: u64 = 3_000;
/// A longer run is cut off here, always at the same step.
const STEPS: u64 = 100_000;

struct Fingerprint(DefaultHasher);

impl Fingerprint {
    fn add(&mut self, told: impl Debug) {
        format!("{told:?}").hash(&mut self.0);
    }

    fn of(scenario: &Scenario) -> u64 {
        let (setup, mut sink) = (scenario.setup(scenario.seed), Self(DefaultHasher::new()));
        let limits = Limits { steps: STEPS, ..Limits::default() };
        let mut simulation = Simulation::within(limits, scenario, &setup, scenario.seed, &mut sink);
        let ending = simulation.finish().and_then(|()| simulation.play_on(scenario.duration + Time::from_secs(10)));
        let steps = simulation.steps();
        sink.add((ending, steps));
        sink.0.finish()
    }
}

impl Sink for Fingerprint {
    fn event(&mut self, at: Time, event: Event) {
        self.add((at, event));
    }

    fn work(&mut self, work: &Work) {
        self.add(work);
    }

    fn commit(&mut self, commit: &Commit) {
        self.add(commit);
    }

    fn caught_up(&mut self, at: Time) {
        self.add(at);
    }

    fn wants_messages(&self) -> bool {
        true
    }
}

/// The bundled scenarios, the replays of the recordings, and random scenarios.
fn scenarios() -> Vec<(String, Scenario)> {
    let mut all = crate::scenarios_in("../../scenarios");
    for (number, recording) in Recording::all(&bundled_files()).unwrap().iter().enumerate() {
        let replay = |run| (format!("recording-{number}-{run}"), recording.replay(run, Detail::Summary).unwrap().0);
        all.extend((0..recording.recorded.runs.len()).map(replay));
    }
    for seed in 0..DRAWN {
        let style = [Style::Wild, Style::Plain, Style::Strained][seed as usize % 3];
        all.push((format!("drawn-{seed}"), Scenario { seed, ..crate::scenario(&generator::scenario(seed, style)) }));
    }
    all.sort_by(|a, b| a.0.cmp(&b.0));
    all
}

#[test]
#[ignore = "compares two commits: the first run writes the file that FINGERPRINTS names"]
fn every_run_is_as_it_was() {
    let file = env::var("FINGERPRINTS").expect("FINGERPRINTS names a file");
    let both_resolutions = |(name, scenario): (String, Scenario)| {
        let skipping = Fingerprint::of(&scenario);
        format!("{name} {skipping:x} {:x}", Fingerprint::of(&Scenario { resolution: Time::ZERO, ..scenario }))
    };
    let now: Vec<String> = scenarios().into_par_iter().map(both_resolutions).collect();
    let Ok(before) = fs::read_to_string(&file) else { return fs::write(file, now.join("\n")).unwrap() };
    assert_eq!(before.lines().count(), now.len());
    let changed: Vec<_> = before.lines().zip(&now).filter(|(before, now)| before != now).collect();
    assert!(changed.is_empty(), "{} of {} changed: {:#?}", changed.len(), now.len(), &changed[..changed.len().min(5)]);
}
