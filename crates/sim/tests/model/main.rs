//! The model checks itself: random scenarios against checkers with their own books, and skipping against playing.

mod checker;
mod epochs;
mod extremes;
mod fingerprints;
mod generator;
mod invariants;
mod skipping;
mod stories;

use measure::{Detail, Summary};
use scenario::Scenario;

fn scenario(text: &str) -> Scenario {
    Scenario::parse("test.toml", text).unwrap_or_else(|error| panic!("{error}\n{text}"))
}

fn summary(scenario: &Scenario, seed: u64) -> Summary {
    study::run(scenario, seed, Detail::Summary).expect("the run is small").summary
}
