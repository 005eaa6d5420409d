//! The bundled scenarios.

use std::fs;
use std::path::Path;

use crate::support::Sandbox;

fn names() -> Vec<String> {
    Sandbox::new().ok("examples").lines().map(|line| line.split(' ').next().unwrap().to_owned()).collect()
}

#[test]
fn every_file_in_scenarios_is_listed_and_printed_as_it_is() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("scenarios");
    let files = fs::read_dir(&folder).unwrap().map(|entry| entry.unwrap().file_name().into_string().unwrap());
    let mut stems: Vec<String> = files.filter_map(|name| Some(name.strip_suffix(".toml")?.to_owned())).collect();
    stems.sort();
    assert!(stems.len() >= 12);
    assert_eq!(names(), stems);
    let text = fs::read_to_string(folder.join(format!("{}.toml", stems[0]))).unwrap();
    assert_eq!(Sandbox::new().ok(&format!("examples {}", stems[0])), text);
}

#[test]
fn every_bundled_scenario_meets_its_expectations_and_answers_on_one_screen() {
    let sandbox = Sandbox::new();
    for name in names() {
        let answer = sandbox.ok(&format!("run {name} --no-files --seeds 1"));
        assert!(answer.contains("[expect] holds"), "{name} has no [expect]");
        crate::answer::assert_fits_a_screen(&answer);
    }
}

#[test]
fn a_changed_example_is_not_held_to_its_old_figures_but_a_file_is() {
    let sandbox = Sandbox::new();
    let flags = "--no-files --seeds 1 --set session.timeout.ms=10000";
    assert!(!sandbox.ok(&format!("run crash {flags}")).contains("[expect]"));
    sandbox.write("mine.toml", sandbox.ok("examples crash")).exits(1, &format!("run mine.toml {flags}"));
}

#[test]
fn a_misspelt_name_gets_the_nearest() {
    assert!(Sandbox::new().exits(2, "run crsah").stderr.contains("`crash`"));
}

#[test]
fn a_file_wins_over_a_bundled_scenario_of_its_name() {
    let sandbox = Sandbox::new();
    sandbox.write("crash", "not a scenario").exits(2, "run crash");
}
