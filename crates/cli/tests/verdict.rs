//! The verdict, the load and the first line, where formulas once got them wrong.

use serde_json::Value;

use crate::support::{CRASH, Sandbox};

const RESOLUTIONS: [&str; 2] = ["10ms", "0ms"];

fn summary(scenario: &str, flags: &str) -> Value {
    Sandbox::holding("case.toml", scenario).json(&format!("run case.toml --json --no-files {flags}"))
}

/// The answer up to its second paragraph, as one line.
fn first_line(scenario: &str, status: i32, flags: &str) -> String {
    let answer = Sandbox::holding("case.toml", scenario).exits(status, &format!("run case.toml --no-files {flags}"));
    answer.stdout.split("\ncase: ").next().unwrap().split_whitespace().collect::<Vec<_>>().join(" ")
}

#[test]
fn crashes_that_the_scenario_repeats_are_no_livelock() {
    assert_eq!(summary(include_str!("answers/hourly-crashes.toml"), "")["verdict"], "catching_up");
}

#[test]
fn flat_lag_is_healthy_at_the_load_of_its_handlers() {
    // Each partition's own handler gets 250 records a second, of 1 ms each.
    let summary = summary(include_str!("answers/flat-lag.toml"), "--set duration=20s");
    assert_eq!((&summary["verdict"], &summary["max_load_percent"]), (&"healthy".into(), &25.0.into()));
}

#[test]
fn lag_that_fetches_cannot_drain_is_falling_behind_by_the_measured_load() {
    for case in [include_str!("answers/fetch-limited.toml"), include_str!("answers/fetch-limited-by-latency.toml")] {
        for resolution in RESOLUTIONS {
            let summary = summary(case, &format!("--set duration=1m --set resolution={resolution}"));
            let figure = |key: &str| summary[key].as_f64().unwrap();
            assert_eq!(summary["verdict"], "falling_behind");
            let load = 100.0 * figure("produced") / figure("processed");
            assert!((figure("max_load_percent") / load - 1.0).abs() < 0.02, "{load} in {summary}");
        }
    }
}

#[test]
fn a_busy_group_is_healthy_again_at_the_lag_that_it_has_with_no_fault() {
    for resolution in RESOLUTIONS {
        let flags = format!("--set duration=100s --set resolution={resolution}");
        assert_eq!(summary(include_str!("answers/recovered-at-high-load.toml"), &flags)["verdict"], "healthy");
    }
}

#[test]
fn an_overload_that_retention_hides_is_falling_behind() {
    let overloaded = "duration = '5m'\ntopics.t = { partitions = 1, rate = 150, retention = '20s' }
        consumers.w = { count = 1, process_time = '10ms' }";
    let line = first_line(overloaded, 0, "--seeds 1");
    assert!(line.contains("Falling behind: w-0 gets 150%") && line.ends_with("records go on being lost."), "{line}");
}

#[test]
fn an_overload_that_the_autoscaler_is_about_to_end_is_catching_up() {
    let burst = "duration = '65s'\ntopics.t = { partitions = 8, rate = [['0s', 50], ['1m', 300]] }
        consumers.w = { count = 1, process_time = '10ms' }";
    let verdict = |flags| summary(burst, flags)["verdict"].clone();
    assert_eq!([verdict(""), verdict("--set autoscale.lag_threshold=100")], ["falling_behind", "catching_up"]);
}

#[test]
fn a_probe_that_restarts_a_member_for_its_own_backlog_is_a_livelock() {
    // franz-go takes all that is buffered, finishes it within the grace period and commits. So it is never evicted.
    let looping = "duration = '10m'\ntopics.t = { partitions = 2, rate = 80 }
        consumers.w = { count = 1, client = 'franz-go', process_time = '10ms', kubernetes.liveness = '10s' }
        events = [{ at = '10s', action = 'crash', target = 'w', for = '30s' }]";
    let figures = summary(looping, "");
    assert!(figures["verdict"] == "livelock" && figures["processed"].as_i64() > Some(5_000), "{figures}");
    assert!(first_line(looping, 0, "--seeds 1").starts_with("w-0 crash-looped"));
    assert_eq!(summary(looping, "--set kubernetes.liveness=5m")["verdict"], "healthy");
}

#[test]
fn of_very_many_stalls_the_file_keeps_the_longest_and_says_so() {
    let churn = "duration = '10m'\ntopics.t.partitions = 2000\nconsumers.w.count = 4
        events = [{ at = '5s', action = 'stop', target = 'w-0', for = '4s', every = '20s', until = '9m' },
                  { at = '9m30s', action = 'gc_pause', target = 'w-1', for = '20s' }]";
    let sandbox = Sandbox::holding("churn.toml", churn);
    assert!(sandbox.exits(0, "run churn.toml --json --out out").stderr.contains("the longest 100,000 of 10"));
    let stalls = sandbox.read("out/stalls.csv");
    assert_eq!((stalls.lines().count(), stalls.matches("paused,w-1").count()), (100_001, 500));
}

#[test]
fn the_first_line_gives_the_delay_the_hot_partition_and_the_missed_goal() {
    let line = first_line(include_str!("answers/hot-partition-autoscaled.toml"), 0, "--seeds 1");
    let opening = " on the hot partition orders-0. [goal] missed (max_delay_ms at most 60 s). Healthy again at 1 h";
    assert!(line.starts_with("Records waited up to ") && line.contains(" min ") && line.contains(opening), "{line}");
}

#[test]
fn the_first_line_gives_a_loss_before_all_else_and_the_seeds_that_miss() {
    let flags = "--seeds 3 --set client=librdkafka --set retention=5s --set expect.lost=0";
    let line = first_line(CRASH, 1, flags);
    assert!(line.split(", and partitions stalled").next().unwrap().ends_with(" records were lost"), "{line}");
    assert!(line.contains("[expect] missed (lost = 0, on 3 of 3 seeds). Healthy again"), "{line}");
}

fn verdict_and_load(scenario: &str, flags: &str) -> (String, f64) {
    let summary = summary(scenario, flags);
    (summary["verdict"].as_str().unwrap().to_owned(), summary["max_load_percent"].as_f64().unwrap().round())
}

#[test]
fn a_holder_that_gets_stuck_after_the_end_keeps_its_load() {
    let case = include_str!("answers/slow-record-after-the-end.toml");
    for client in ["java", "kafka-python", "sarama"] {
        let flags = format!("--set client={client}");
        assert_eq!(verdict_and_load(case, &flags), ("catching_up".into(), 40.0), "{client}");
        assert_eq!(
            verdict_and_load(&case.replace("6m", "forever"), &flags),
            ("falling_behind".into(), 40.0),
            "{client}"
        );
    }
}

#[test]
fn a_record_that_will_evict_its_holder_for_ever_makes_lag_grow_with_no_overload() {
    let case = include_str!("answers/slow-record-after-the-end.toml");
    assert_eq!(verdict_and_load(case, "--set retention=none"), ("falling_behind".into(), 40.0));
}

#[test]
fn repeated_bursts_fall_behind_by_their_mean_wherever_the_run_ends() {
    let bursts = include_str!("answers/repeated-bursts.toml");
    let (draining, ended) = (bursts.replace("2000", "800"), bursts.replace("every", "until = '20m', every"));
    for duration in ["26m30s", "27m30s", "30m"] {
        let flags = format!("--set duration={duration}");
        assert_eq!(verdict_and_load(bursts, &flags), ("falling_behind".into(), 140.0), "{duration}");
        assert_eq!(verdict_and_load(&ended, &flags), ("catching_up".into(), 50.0), "{duration}");
        let drained = if duration == "30m" { ("healthy".into(), 50.0) } else { ("catching_up".into(), 80.0) };
        assert_eq!(verdict_and_load(&draining, &flags), drained, "{duration}");
    }
}

#[test]
fn new_pods_that_are_refused_for_ever_are_a_livelock_while_the_old_ones_serve() {
    let summary = summary(include_str!("../../../scenarios/assignor-switch.toml"), "");
    assert_eq!((&summary["verdict"], &summary["longest_stall_ms"]), (&"livelock".into(), &0.into()));
}

#[test]
fn evictions_that_stop_after_the_end_are_no_livelock() {
    // Each member is evicted once, on a record that takes it a day.
    let case = "duration = '1m'\ntopics.t = { partitions = 1, rate = 0, backlog = 2000 }
        consumers.w = { count = 3, client = 'kafkajs', process_time = '24h' }
        events = [{ at = '0s', action = 'block', target = 'w-0' }]";
    assert_eq!(summary(case, "")["verdict"], "catching_up");
}

#[test]
fn a_member_that_is_slower_with_live_traffic_than_with_a_backlog_falls_behind() {
    // Each poll of 100 records waits 80 ms for its commit.
    let case = "duration = '1m'\nnetwork.latency = '40ms'\nconfig.'max.poll.records' = 100
        topics = { a = { partitions = 1, rate = 900 }, b = { partitions = 1, rate = 900 } }
        consumers.w = { count = 1, process_time = '100us', commit = 'sync', workers = 4, queue = 1000 }";
    let (verdict, load) = verdict_and_load(case, "");
    assert!(verdict == "falling_behind" && (140.0..160.0).contains(&load), "{verdict} at {load}%");
}
