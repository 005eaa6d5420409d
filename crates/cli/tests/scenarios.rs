//! What the bundled scenarios' comments claim across assignors, which one `[expect]` cannot say.

use crate::support::Sandbox;

const PROTOCOLS: [&str; 3] = ["range", "cooperative-sticky", "uniform"];

/// A scenario's `[expect]` is for its own settings, so it is emptied.
pub fn figure(arguments: &str, key: &str) -> f64 {
    Sandbox::new().json(&format!("run {arguments} --set expect={{}} --json --no-files"))[key].as_f64().unwrap()
}

pub fn under_each_protocol(scenario: &str, key: &str) -> [f64; 3] {
    PROTOCOLS.map(|assignor| figure(&format!("{scenario} --assignor {assignor}"), key))
}

#[test]
fn one_file_gives_both_of_the_articles_results() {
    let sandbox = Sandbox::new();
    for (assignor, handover, dip) in [("range", 8_200.0, 100.0), ("cooperative-sticky", 1_400.0, 12.0)] {
        let summary = sandbox.json(&format!("run 12x96-article --assignor {assignor} --json --no-files"));
        let near = |key: &str, wanted: f64| (summary[key].as_f64().unwrap() / wanted - 1.0).abs() < 0.1;
        assert!(near("longest_handover_ms", handover) && near("throughput_dip_percent", dip), "{summary}");
    }
}

#[test]
fn each_protocol_is_once_the_worst_by_far() {
    let cases =
        [("eager-worst", "peak_lag"), ("cooperative-worst", "duplicates"), ("kip848-worst", "longest_stall_ms")];
    for (worst, (scenario, key)) in cases.into_iter().enumerate() {
        let figures = under_each_protocol(scenario, key);
        assert!((0..3).all(|other| other == worst || figures[worst] > 2.0 * figures[other]), "{scenario}: {figures:?}");
    }
}

#[test]
fn each_surprise_belongs_to_one_protocol() {
    for (scenario, key, happens) in [
        ("cooperative-duplicates", "duplicates", [false, true, false]),
        ("kip848-slow-batches", "evictions", [false, false, true]),
        ("kip848-auto-commit-loss", "lost", [false, false, true]),
    ] {
        assert_eq!(under_each_protocol(scenario, key).map(|figure| figure > 0.0), happens, "{scenario}");
    }
    assert_eq!(figure("kip848-auto-commit-loss --set commit=sync", "lost"), 0.0);
}

#[test]
fn lag_drains_in_the_backlog_over_the_spare_capacity() {
    for (process_time, minutes) in [("1.25ms", 1.0), ("2.25ms", 9.0)] {
        let drain = figure(&format!("no-spare-capacity --set process_time={process_time}"), "drain_ms");
        assert!((drain / 60_000.0 / minutes - 1.0).abs() < 0.02, "{drain} ms at {process_time}");
    }
}
