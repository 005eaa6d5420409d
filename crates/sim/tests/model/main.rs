//! The model checks itself: random scenarios against checkers with their own books, and skipping against playing.

mod checker;
mod epochs;
mod extremes;
mod fingerprints;
mod generator;
mod invariants;
mod skipping;
mod stories;

use std::path::PathBuf;

use measure::{Detail, Summary};
use scenario::Scenario;

fn scenario(text: &str) -> Scenario {
    Scenario::parse("test.toml", text).unwrap_or_else(|error| panic!("{error}\n{text}"))
}

/// The scenarios in that folder of this crate, by name.
fn scenarios_in(folder: &str) -> Vec<(String, Scenario)> {
    let files = std::fs::read_dir(format!("{}/{folder}", env!("CARGO_MANIFEST_DIR"))).unwrap();
    let paths = files.map(|file| file.unwrap().path()).filter(|path| path.extension() == Some("toml".as_ref()));
    let read = |path: PathBuf| {
        (path.file_name().unwrap().display().to_string(), scenario(&std::fs::read_to_string(&path).unwrap()))
    };
    paths.map(read).collect()
}

fn summary(scenario: &Scenario, seed: u64) -> Summary {
    study::run(scenario, seed, Detail::Summary).expect("the run is small").summary
}
