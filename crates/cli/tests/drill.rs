use serde_json::Value;

use crate::compare::labels;
use crate::support::{CRASH, Sandbox};

const GROUP: &str = r#"duration = "1s"

[topics.orders]
partitions = 6
rate = 60

[consumers.worker]
count = 3
process_time = "1ms"
"#;

/// The variants by label.
fn drill(scenario: &str, flags: &str) -> Value {
    let sandbox = Sandbox::new();
    let all =
        sandbox.write("group.toml", scenario).json(&format!("drill group.toml --seeds 1 --json --no-files {flags}"));
    assert_eq!(labels(&all["left_out"]), [""; 0]);
    let variants = all["variants"].as_array().unwrap().iter();
    variants.map(|variant| (variant["label"].as_str().unwrap().to_owned(), variant["runs"][0].clone())).collect()
}

fn stall(run: &Value) -> i64 {
    run["longest_stall_ms"].as_i64().unwrap() / 1_000
}

#[test]
fn every_incident_plays_out_however_short_the_file_and_long_the_timeouts() {
    let runs = drill(GROUP, "--set session.timeout.ms=120000 --set max.poll.interval.ms=600000");
    for (incident, run) in runs.as_object().unwrap() {
        assert_eq!(run["verdict"], "healthy", "{incident}");
    }
    assert_eq!(runs["no incident"]["rebalances"], 0);
    assert_eq!([&runs["join"]["rebalances"], &runs["leave"]["rebalances"]], [1, 1]);
    for (incident, timeout) in [("crash", 120), ("GC pause", 120), ("hang", 600)] {
        assert_eq!(runs[incident]["evictions"], 1, "{incident}");
        assert!(
            (timeout - 4..=timeout + 4).contains(&stall(&runs[incident])),
            "{incident}: {}",
            stall(&runs[incident])
        );
    }
    assert_eq!(runs["rollout"]["rebalances"], 6, "each of three members leaves and joins");
    assert_eq!(runs["coordinator outage"]["evictions"], 0);
}

#[test]
fn static_members_keep_their_names_through_a_rollout_outside_kubernetes() {
    let runs = drill(GROUP, "--set group.instance.id={member}");
    assert_eq!(runs["rollout"]["rebalances"], 0);
    assert_eq!(runs["hang"]["evictions"], 1);
}

#[test]
fn a_slow_rollout_on_kubernetes_is_given_time_to_finish() {
    let pods = format!("{GROUP}[consumers.worker.kubernetes]\nready = \"3m\"\n");
    let rollout = &drill(&pods, "--assignor uniform")["rollout"];
    assert!(rollout["rollout_ms"].as_i64() >= Some(3 * 180_000), "{}", rollout["rollout_ms"]);
}

#[test]
fn where_most_members_are_idle_the_one_that_is_hit_is_not() {
    for assignor in ["range", "uniform"] {
        let runs = drill(GROUP, &format!("--set count=10 --set partitions=1 --assignor {assignor}"));
        assert!(stall(&runs["crash"]) >= 40 && stall(&runs["hang"]) >= 300, "{assignor}");
    }
}

#[test]
fn a_newcomer_does_not_take_the_instance_id_of_the_only_member() {
    let join = &drill(GROUP, "--set count=1 --set group.instance.id=host-a")["join"];
    assert_eq!([&join["rebalances"], &join["partitions_moved"]], [1, 3]);
}

#[test]
fn a_lone_member_comes_back() {
    for (incident, run) in drill(GROUP, "--set count=1").as_object().unwrap() {
        assert_eq!(run["verdict"], "healthy", "{incident}");
    }
}

#[test]
fn the_answer_names_what_cannot_bear_a_loss_and_what_was_set_aside() {
    let sandbox = Sandbox::new();
    sandbox.write("busy.toml", format!("{CRASH}\n[expect]\nevictions = 1\n"));
    let text = sandbox.ok("drill busy.toml --set process_time=3ms --seeds 1 --out out");
    assert!(text.starts_with("Falling behind: leave, crash."), "{text}");
    assert!(text.contains("without the file's events"), "{text}");
    assert_eq!(sandbox.json("run out/no-incident.scenario.toml --json --no-files")["evictions"], 0);
    assert!(sandbox.exits(2, "drill busy.toml --pool workers").stderr.contains("choose from worker"));
}

#[test]
fn an_outage_downstream_outlasts_the_attempts_or_the_poll_interval() {
    let outage = |flags| drill(GROUP, flags)["downstream outage"].clone();
    assert_eq!(outage("")["given_up"], 30 * 60, "with no retries, all that comes in 30 s");
    assert!(outage("--set client=spring --set errors.backoff=5s")["given_up"].as_i64() > Some(0));
    let in_place = outage("--set errors.attempts=unlimited --set errors.backoff=1s");
    assert_eq!([&in_place["given_up"], &in_place["evictions"]], [0, 3]);
}

#[test]
fn a_drain_is_given_time_to_go_through_its_budget() {
    let pods = "--set count=6 --set kubernetes.ready=2m --set kubernetes.disruption_budget.max_unavailable=1";
    assert_eq!(drill(GROUP, &format!("{pods} --set startup_time=10s"))["node drain"]["rebalances"], 4);
}

#[test]
fn brokers_that_restart_in_turn_stall_a_group_only_if_there_is_no_other() {
    let restart = |flags| drill(GROUP, flags)["broker restart"].clone();
    assert_eq!((stall(&restart("")), &restart("")["evictions"]), (0, &0.into()));
    assert!(stall(&restart("--set broker.count=1")) >= 60);
}
