//! The model checks itself: random scenarios against checkers with their own books, and skipping against playing.

mod checker;
mod extremes;
mod generator;
mod invariants;
mod skipping;
mod stories;

use measure::{Detail, Measure, Summary};
use scenario::Scenario;

fn scenario(text: &str) -> Scenario {
    Scenario::parse("test.toml", text).unwrap_or_else(|error| panic!("{error}\n{text}"))
}

fn summary(scenario: &Scenario, seed: u64) -> Summary {
    let setup = scenario.setup(seed);
    let mut measure = Measure::new(&setup, Detail::Summary);
    rebalance_sim_sim::run(scenario, &setup, seed, &mut measure).expect("the run is small");
    measure.finish().summary
}

/// Runs `check` on the seeds that `SCENARIOS=FROM..TO` names, or else on the first `quick`, and lists the failures.
fn on_seeds(quick: u64, check: impl Fn(u64) -> Result<(), String> + Sync) {
    use rayon::prelude::*;
    let named = std::env::var("SCENARIOS").ok().and_then(|range| {
        let (from, to) = range.split_once("..")?;
        Some(from.parse().ok()?..to.parse().ok()?)
    });
    let seeds = named.unwrap_or(0..quick);
    let failed = |seed| Some(format!("SCENARIOS={seed}..{}: {}", seed + 1, check(seed).err()?));
    let failures: Vec<String> = seeds.clone().into_par_iter().filter_map(failed).collect();
    let shown = |failure: &String| {
        failure.lines().take(if seeds.end - seeds.start == 1 { usize::MAX } else { 1 }).collect::<Vec<_>>().join("\n")
    };
    assert!(
        failures.is_empty(),
        "{} failed:\n{}",
        failures.len(),
        failures.iter().take(40).map(shown).collect::<Vec<_>>().join("\n")
    );
}
