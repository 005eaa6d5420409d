//! The story tells the trace, and the figures behind it hold at any resolution.

use crate::support::{CRASH, Sandbox};

const REMOVED: &str = include_str!("answers/crash-removed-by-rebalance-timeout.toml");
const OUTAGE: &str = include_str!("answers/commit-waits-for-coordinator.toml");
const TRANSACTIONS: &str = include_str!("answers/transactions-no-incident.toml");

/// The story's lines, as the terminal shows them.
fn story(scenario: &str) -> String {
    let printed = Sandbox::holding("it.toml", scenario).ok("run it.toml --no-files --seed 1");
    let lines = printed.lines().skip_while(|line| !line.starts_with("- "));
    lines.take_while(|line| line.starts_with(['-', ' '])).flat_map(str::split_whitespace).collect::<Vec<_>>().join(" ")
}

fn summary(scenario: &str, flags: &str) -> serde_json::Value {
    Sandbox::holding("it.toml", scenario).json(&format!("run it.toml --json --no-files --seed 1 {flags}"))
}

#[track_caller]
fn assert_tells(story: &str, parts: &[&str]) {
    assert!(parts.iter().all(|part| story.contains(part)), "{parts:?} in: {story}");
}

#[test]
fn a_crash_that_the_rebalance_timeout_ends_is_told_as_that() {
    let story = story(REMOVED);
    assert_tells(
        &story,
        &["worker-1 crashed at 10.0 s", "until the rebalance timeout, max.poll.interval.ms (60 s), ran out"],
    );
    assert!(!story.contains("session") && !story.contains("shut down"), "{story}");
}

#[test]
fn a_session_that_a_new_coordinator_restarted_is_told_with_its_real_length() {
    let story = story(include_str!("answers/zone-loss.toml"));
    assert_tells(
        &story,
        &[
            "4 consumers crashed at 30.0 s",
            "kept for 65 s, as the new coordinator started session.timeout.ms (45 s) afresh",
        ],
    );
}

#[test]
fn traffic_steps_and_each_turn_of_the_autoscaler_are_told() {
    let (scenario, _) = include_str!("answers/hot-partition-autoscaled.toml").split_once("[goal]").unwrap();
    let story = story(&format!("{scenario}[consumers.w.autoscale]\nmin = 4\nmax = 24\nlag_threshold = 1000"));
    assert_tells(
        &story,
        &["from 24 pods to 4 at", "then to 23 by", "then to 4 by", "from 200 records a second to 1,200 at"],
    );
}

#[test]
fn a_restart_after_a_failed_probe_is_no_ordinary_shutdown() {
    let hang = CRASH.replace("\"crash\"", "\"block\"\nfor = \"20s\"");
    let story = story(&format!("{hang}\n[consumers.worker.kubernetes]\nliveness = \"15s\""));
    assert_tells(&story, &["worker-3 hung at 4.0 s", "worker-3 failed liveness (15 s) at 19.0 s and was stopped"]);
    assert!(!story.contains("shut down"), "{story}");
}

#[test]
fn what_caused_the_longest_stall_outlives_a_cut_to_the_screen() {
    let slow = |n| {
        format!("[[events]]\nat = \"{n}s\"\naction = \"slow\"\ntarget = \"worker-0\"\nfactor = 1.{n}\nfor = \"20s\"\n")
    };
    let story = story(&(10..30).map(slow).fold(CRASH.replace("\"1ms\"", "\"10us\""), |text, event| text + &event));
    assert_tells(&story, &["of less weight", "worker-3 crashed at 4.0 s"]);
}

#[test]
fn a_commit_that_waits_for_the_coordinator_is_a_stall() {
    for flags in ["", "--set resolution=0ms --set duration=100s"] {
        let summary = summary(OUTAGE, flags);
        assert!((40_000..42_000).contains(&summary["longest_stall_ms"].as_i64().unwrap()), "{summary}");
        assert_eq!(summary["stalled_partition_ms_by_cause"]["coordinator"], summary["stalled_partition_ms"]);
    }
    assert_tells(&story(OUTAGE), &["4 consumers stopped reading to wait for the coordinator at 30.0 s"]);
    assert_eq!(summary(OUTAGE, "--set duration=29s")["longest_stall_ms"], 0);
}

#[test]
fn failed_commits_are_the_same_at_any_resolution() {
    let failed =
        |flags| summary(include_str!("answers/failed-commits.toml"), flags)["failed_commits"].as_i64().unwrap();
    let (skipped, played) = (failed(""), failed("--set resolution=0ms --set duration=40s"));
    assert!(played > 3_000 && (skipped - played).abs() * 10 <= played, "{skipped} against {played}");
}

#[test]
fn records_that_wait_for_their_transaction_are_no_dip() {
    assert_eq!(summary(TRANSACTIONS, "")["throughput_dip_percent"], 0.0);
    let crashed =
        format!("{TRANSACTIONS}\n[[events]]\nat = \"20s\"\naction = \"gc_pause\"\ntarget = \"worker-1\"\nfor = \"5s\"");
    assert_eq!(summary(&crashed, "")["throughput_dip_percent"], 50.0);
}
