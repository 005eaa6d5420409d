mod clients;
mod distributions;
mod drafts;
mod errors;
mod fuzz;
mod incidents;
mod keys;
mod observed;
mod overlay;
mod text;
mod timetable;
mod traffic;
mod versions;

use rebalance_sim_scenario::{Draft, Error, Problem, Scenario};
use trace::Time;

/// Six lines. It ends inside the pool's table, so what is appended can add to the pool.
const SMALL: &str = "duration = '2m'\n[topics.orders]\npartitions = 12\nrate = 100\n[consumers.worker]\ncount = 4\n";
/// Uses every key but those of a CSV.
const EVERYTHING: &str = include_str!("everything.toml");

fn parse(more: &str) -> Result<Scenario, Error> {
    Scenario::parse("test.toml", &format!("{SMALL}{more}"))
}

#[track_caller]
fn small(more: &str) -> Scenario {
    parse(more).unwrap()
}

#[track_caller]
fn changed(more: &str, changes: &[(&str, &str)]) -> Result<Scenario, Error> {
    let mut draft = Draft::parse("test.toml", &format!("{SMALL}{more}")).unwrap();
    changes.iter().try_for_each(|(key, value)| draft.set(key, value))?;
    draft.check()
}

/// The first problem, with its place and its help.
#[track_caller]
fn complaint(result: Result<Scenario, Error>) -> String {
    let error = result.expect_err("it should be refused");
    let Problem { help, .. } = &error.problems()[0];
    format!("{error}: {}", help.as_deref().unwrap_or_default())
}

#[track_caller]
fn assert_says(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "{part:?} is not in {text:?}");
    }
}

/// Notes tell how one file was read, so they may differ.
#[track_caller]
fn assert_repeats(scenario: &Scenario) {
    let text = scenario.to_toml();
    let again =
        Scenario::parse(&format!("{}.toml", scenario.name), &text).unwrap_or_else(|error| panic!("{error}\n{text}"));
    assert_eq!(Scenario { notes: scenario.notes.clone(), ..again }, *scenario);
}

fn secs(secs: i64) -> Time {
    Time::from_secs(secs)
}
