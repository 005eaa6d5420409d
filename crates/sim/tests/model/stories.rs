//! Small scenarios with an `[expect]`. A file's first line says why that is the right answer.

use scenario::Scenario;
use trace::Time;

/// Each is worked out by hand, for one action or key or for two that meet.
#[test]
fn stories_end_as_worked_out_with_and_without_skipping() {
    on_files("stories", |scenario| {
        meets_expectations(&scenario)?;
        meets_expectations(&Scenario { resolution: Time::ZERO, ..scenario })
    });
}

/// Each is a fault that a random scenario showed once.
#[test]
fn finds_stay_fixed() {
    on_files("finds", |scenario| {
        crate::invariants::check(&scenario, scenario.seed)?;
        meets_expectations(&scenario)
    });
}

fn meets_expectations(scenario: &Scenario) -> Result<(), String> {
    let summary = crate::summary(scenario, scenario.seed);
    match scenario.expect.iter().find(|expectation| !expectation.holds(summary.number(expectation.figure))) {
        Some(missed) => {
            Err(format!("expected {missed} at resolution {}, in {}", scenario.resolution, serde_json::json!(summary)))
        }
        None => Ok(()),
    }
}

fn on_files(folder: &str, check: impl Fn(Scenario) -> Result<(), String>) {
    let folder = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/model").join(folder);
    let files = std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let failed = |file| {
        let failure = check(crate::scenario(&std::fs::read_to_string(&file).unwrap())).err()?;
        Some(format!("{file:?}: {failure}"))
    };
    let failures: Vec<String> = files.filter_map(failed).collect();
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}
