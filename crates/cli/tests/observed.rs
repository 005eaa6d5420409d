//! A run held against `[observed]`.

use itertools::Itertools;
use serde_json::{Value, json};

use crate::support::Sandbox;

/// A quarter of the traffic waits for 20 s from 60 s on, and the other three members then drain it.
const GROUP: &str = r#"duration = "4m"
topics.orders = { partitions = 12, rate = 1200 }
consumers.worker = { count = 4, process_time = "2ms", commit = "sync" }
config = { "session.timeout.ms" = 20000 }
goal = { longest_stall_ms = { max = "15s" } }
events = [{ at = "60s", action = "crash", target = "holder of orders-6" }]
"#;
const MEMBERS: &str = "members = [['0s', 4], ['80s', 3]]";

fn observing(scenario: &str, lag: impl IntoIterator<Item = (i64, i64)>, more: &str) -> Sandbox {
    let lag = lag.into_iter().map(|(secs, lag)| format!("['{secs}s', {lag}]")).join(", ");
    Sandbox::holding("group.toml", format!("{scenario}[observed]\ncommitted_lag = [{lag}]\n{more}\n"))
}

/// What `describe` shows at these seconds.
fn readings(scenario: &str, seconds: impl IntoIterator<Item = i64>) -> Vec<(i64, i64)> {
    let sandbox = Sandbox::holding("real.toml", scenario);
    let lag_at = |secs| {
        let table = sandbox.ok(&format!("describe real.toml --at {secs}s"));
        let mut rows = table.lines().filter(|line| !line.is_empty()).map(|line| line.split_whitespace().collect_vec());
        let column = rows.find_map(|row| row.iter().position(|&cell| cell == "LAG")).unwrap();
        (secs, rows.map(|row| row[column].parse::<i64>().unwrap()).sum())
    };
    seconds.into_iter().map(lag_at).collect()
}

fn real() -> Sandbox {
    observing(GROUP, readings(GROUP, (0..=240).step_by(5)), MEMBERS)
}

fn fit(sandbox: &Sandbox, flags: &str) -> Value {
    sandbox.json(&format!("run group.toml --json --no-files {flags}"))["observed"].take()
}

fn told(sandbox: &Sandbox, command: &str) -> String {
    sandbox.ok(&format!("{command} --no-files --seeds 1")).split_whitespace().join(" ")
}

#[test]
fn a_curve_from_the_run_itself_fits_with_no_error_however_coarse() {
    // Automatic commits make a saw-tooth, which steps of 7 s meet at every phase.
    let sawing = GROUP.replace(r#", commit = "sync""#, "").replace("20000", "45000");
    for (scenario, step, members) in [(GROUP, 5, MEMBERS), (GROUP, 25, MEMBERS), (&sawing, 7, "")] {
        let fit = fit(&observing(scenario, readings(scenario, (0..=240).step_by(step)), members), "");
        let episode = &fit["episode"];
        assert_eq!((&fit["fit"], &episode["peak_error_percent"]), (&json!("close"), &json!(0)), "{fit}");
        assert_eq!(episode["recovery_error_percent"], 0, "{fit}");
        assert!((50_000..=63_000).contains(&episode["start_ms"].as_i64().unwrap()), "{fit}");
        assert_eq!((&fit["missed"], &fit["unobserved"], &fit["members"]), (&json!([]), &json!([]), &Value::Null));
    }
}

#[test]
fn readings_change_no_figure_and_are_drawn() {
    let sandbox = real();
    let text = sandbox.ok("run group.toml --out out");
    assert!(text.contains("\nClose fit to what was observed") && text.lines().count() <= 24, "{text}");
    let mut summary: Value = serde_json::from_str(&sandbox.read("out/summary.json")).unwrap();
    assert_eq!(summary.as_object_mut().unwrap().remove("observed"), Some(fit(&sandbox, "")));
    assert_eq!(summary, sandbox.write("plain.toml", GROUP).json("run plain.toml --json --no-files"));
    let plot = sandbox.read("out/stall-windows.svg");
    assert!(["Close fit", "Committed lag", "Group size", "observed"].iter().all(|words| plot.contains(words)));
    assert!(plot.matches("<circle").count() >= 49);
}

#[test]
fn a_wrong_cost_is_a_poor_fit_which_is_said_before_any_advice() {
    let sandbox = real();
    for (cost, sign) in [("0.5ms", -1), ("2.3ms", 1)] {
        let fit = fit(&sandbox, &format!("--set process_time={cost}"));
        assert_eq!(fit["fit"], "poor", "{fit}");
        assert!(fit["episode"]["recovery_error_percent"].as_i64().unwrap() * sign > 35, "{fit}");
    }
    let run = "run group.toml --set process_time=3ms";
    let text = told(&sandbox, run);
    assert!(text.starts_with("Poor fit. The model does not match") && text.contains("never recovers"), "{text}");
    assert!(text.contains("What would help, in a model that does not match"), "{text}");
    assert!(told(&sandbox, &format!("{run} --markdown")).split_once("**Poor fit").unwrap().0.starts_with("### group"));
    sandbox.ok(&format!("{run} --out out"));
    let page = sandbox.read("out/report.html");
    assert!(page.split_once(r#"class="fit poor">Poor fit"#).unwrap().1.contains(r#"class="verdict"#));
}

#[test]
fn a_what_if_is_drawn_beside_the_readings_and_has_no_error() {
    let sandbox = real();
    for flags in ["--set session.timeout.ms=6000", "--assignor uniform"] {
        let fit = fit(&sandbox, flags);
        assert_eq!((&fit["fit"], &fit["episode"]["peak_error_percent"]), (&json!("what_if"), &Value::Null));
        let text = sandbox.ok(&format!("run group.toml {flags} --out out"));
        assert!(text.contains("is a what-if") && !text.contains(" fit") && !text.contains("disagree"), "{text}");
        assert!(sandbox.read("out/stall-windows.svg").contains("<circle"));
        assert_eq!(sandbox.ok("run out/scenario.toml --json --no-files"), sandbox.read("out/summary.json"));
    }
    assert_eq!(fit(&sandbox, "--set observed.what_if=false --set session.timeout.ms=6000")["fit"], "poor");
    assert_eq!(fit(&sandbox, "--seed 2")["fit"], "close");
    let text = told(&sandbox, "run group.toml --assignor uniform --set process_time=3ms");
    assert!(text.starts_with("Poor fit. Without your changes"), "{text}");
}

#[test]
fn studies_work_and_warn_first_of_a_poor_fit() {
    let sandbox = real();
    for study in ["compare group.toml --assignors range,uniform", "tune group.toml"] {
        assert!(!told(&sandbox, study).contains("fit"), "{study}");
        let text = told(&sandbox, &format!("{study} --set process_time=0.5ms"));
        assert!(text.starts_with("Poor fit. As written, group does not match"), "{text}");
    }
    let printed = sandbox.exits(0, "compare group.toml --assignors uniform --set process_time=0.5ms --json --no-files");
    assert!(printed.stderr.starts_with("warning: Poor fit") && printed.stdout.contains("what_if"), "{printed:?}");
    for study in ["drill group.toml", "sweep group.toml --vary count=4,5"] {
        assert!(!told(&sandbox, study).contains("observed"), "{study}");
    }
    sandbox.ok("headroom group.toml --vary session.timeout.ms --seeds 1");
}

#[test]
fn readings_with_no_episode_do_not_confirm_the_cost() {
    let (calm, flat) = (GROUP.split("events").next().unwrap(), [(0, 12), (60, 9), (75, 14), (90, 30), (240, 11)]);
    let sandbox = observing(calm, flat, "");
    assert_eq!((&fit(&sandbox, "")["fit"], &fit(&sandbox, "")["episode"]), (&json!("unconfirmed"), &Value::Null));
    assert!(told(&sandbox, "run group.toml").contains("can confirm only the usual lag, and not the cost"));
    assert_eq!(fit(&observing(calm, flat.map(|(at, lag)| (at, lag + 5000)), ""), "")["fit"], "poor");

    let text = told(&observing(GROUP, flat, ""), "run group.toml");
    assert!(text.starts_with("Poor fit") && text.contains("1 simulated episode was not observed at 90.0 s"), "{text}");
}

#[test]
fn another_episode_that_is_missed_and_members_that_disagree_are_named() {
    let mut lag = readings(GROUP, (0..=240).step_by(5));
    lag[40].1 = 4000;
    let text = told(&observing(GROUP, lag, "members = [['0s', 4], ['80s', 3], ['150s', 4]]"), "run group.toml");
    assert!(text.contains("Rough fit") && text.contains("1 other episode is badly missed at 200.0 s"), "{text}");
    assert!(text.contains("The members disagree from 150.0 s to 240.0 s: 3 against 4 observed"), "{text}");
}

#[test]
fn a_late_recovery_does_not_take_the_whole_gap_to_the_next_reading() {
    let week = GROUP.replace("4m", "7d").replace(r#""60s""#, r#""3d""#);
    let short = readings(GROUP, (50..=240).step_by(5));
    let calm_again = short.iter().rposition(|&(_, lag)| lag > 1_000).unwrap() + 1;
    let dense = short[..=calm_again].iter().map(|&(secs, lag)| (secs + 3 * 86_400 - 60, lag));
    let sparse = (0..336).map(|half_hours| (half_hours * 1_800 + 900, 15));
    let sandbox = observing(&week, dense.merge(sparse), "");
    let slower = "--set process_time=2.3ms";
    let recovery = |sandbox: &Sandbox| fit(sandbox, slower)["episode"]["recovery_ms"]["simulated"].as_f64().unwrap();
    let with_no_gap = recovery(&real());
    assert!((recovery(&sandbox) / with_no_gap - 1.0).abs() < 0.2, "{} against {with_no_gap}", recovery(&sandbox));
    sandbox.ok("run group.toml --out out");
    assert!(sandbox.read("out/stall-windows.svg").contains("Committed lag from 72 h on"));
}
