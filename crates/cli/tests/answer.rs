//! What `run` tells people.

use crate::support::{CRASH, Sandbox};

pub fn assert_fits_a_screen(answer: &str) {
    assert!(answer.lines().count() <= 24, "{answer}");
    assert!(answer.lines().all(|line| line.chars().count() <= 100), "{answer}");
}

/// The answer for four workers with these events and flags, as one line.
fn told(events: &[&str], flags: &str) -> String {
    let group = CRASH.split("[config]").next().unwrap();
    let events: Vec<String> = events.iter().map(|event| format!("{{ {event} }}")).collect();
    let sandbox = Sandbox::new();
    sandbox.write("group.toml", format!("events = [{}]\n{group}", events.join(", ")));
    let answer = sandbox.ok(&format!("run group.toml --no-files {flags}"));
    assert_fits_a_screen(&answer);
    answer.split_whitespace().collect::<Vec<_>>().join(" ")
}

/// The first phrase must be in the verdict.
#[track_caller]
fn assert_says(answer: &str, phrases: &[&str]) {
    assert!(answer.split("group: 4 consumers").next().unwrap().contains(phrases[0]), "{answer}");
    for phrase in phrases {
        assert!(answer.contains(phrase), "no `{phrase}` in: {answer}");
    }
}

const CRASH_AT_4: &str = r#"at = "4s", action = "crash", target = "worker-3""#;
const HANG: &str = r#"at = "10s", action = "block", target = "worker-3""#;

#[test]
fn a_crash_is_blamed_on_the_session_timeout() {
    let answer = told(&[CRASH_AT_4], "--set duration=2m");
    assert_says(
        &answer,
        &[
            "Healthy again",
            "worker-3 crashed at 4.0 s; its place was kept for session.timeout.ms (45 s)",
            "because a member died before it committed",
            "is governed by session.timeout.ms (45 s)",
            "replay the worst with --seed",
        ],
    );
    assert!(!answer.contains("started"), "the members of a stable start are no news: {answer}");
    let answer = told(&[CRASH_AT_4], "--set duration=2m --assignor uniform --seeds 1");
    assert_says(&answer, &["Healthy again", "is governed by group.consumer.session.timeout.ms (45 s)"]);
}

#[test]
fn a_hang_is_blamed_on_the_poll_interval() {
    let flags = "--seeds 1 --set max.poll.interval.ms=20000";
    assert_says(
        &told(&[HANG], &format!("{flags} --set duration=2m")),
        &[
            "Healthy again",
            "worker-3 hung at 10.0 s; it left after max.poll.interval.ms (20 s)",
            "is governed by max.poll.interval.ms (20 s).",
        ],
    );
    assert_says(
        &told(&[HANG], &format!("{flags} --set duration=3m --set group.instance.id={{member}}")),
        &["Healthy again", "is governed by session.timeout.ms (45 s)", "--set call_timeout=10s"],
    );
    assert_says(&told(&[HANG], "--seeds 1"), &["Stalled: 3 partitions", "because worker-3 hangs", "stalled → healthy"]);
}

#[test]
fn a_pause_inside_the_session_is_said_to_cause_no_rebalance() {
    assert_says(
        &told(&[r#"at = "4s", action = "gc_pause", target = "worker-1", for = "8s""#], "--seeds 1"),
        &[
            "Healthy again",
            "worker-1 froze at 4.0 s for 8 s, with no eviction. No rebalance followed.",
            "The trace points to no setting for the longest stall.",
        ],
    );
}

#[test]
fn a_group_that_is_catching_up_is_told_how_long_that_will_take() {
    let hang = format!(r#"{HANG}, for = "20s""#);
    // 6,000 records wait at 30 s. The member can take 333 a second, of which 300 are new.
    let answer = told(&[&hang], "--seeds 1 --set process_time=3ms --set duration=90s");
    assert_says(&answer, &["Catching up", "back to normal at 209.2 s"]);
}

#[test]
fn repeated_incidents_share_a_line() {
    let restarts = r#"at = "10s", action = "stop", target = "worker-1", for = "10s", every = "30s""#;
    assert_says(
        &told(&[restarts], "--seeds 1 --set duration=600s"),
        &["Healthy", "worker-1 shut down 20 times between 10.0 s and 580.0 s, and restarted 10 s later. 40 rebalances"],
    );
}

#[test]
fn a_livelock_says_that_it_goes_on_and_gives_no_recovery_time() {
    let answer = told(&[], "--seeds 1 --set process_time=50ms --set max.poll.interval.ms=10000 --set duration=5m");
    assert_says(
        &answer,
        &[
            "Livelock: still looping",
            "a batch outlasted max.poll.interval.ms (10 s)",
            "The loop is governed by max.poll.records (500)",
            "advice:",
        ],
    );
    assert!(!answer.contains("again at") && !answer.contains("Time to drain"), "{answer}");
}

#[test]
fn a_slow_spell_is_told_with_its_own_cost() {
    let slow = r#"at = "5s", action = "slow", target = "worker-1", factor = 50, for = "40s""#;
    let answer = told(&[slow], "--seeds 1 --set max.poll.interval.ms=20000 --set duration=2m");
    assert_says(&answer, &["Healthy again", "took 50 times as long", "--set max.poll.records=100"]);
}

#[test]
fn an_unfinished_rollout_is_in_the_verdict() {
    let rollout = r#"at = "10s", action = "rollout", target = "worker""#;
    let answer = told(&[rollout], "--seeds 1 --set consumers.worker.kubernetes.ready=10m");
    let verdict = answer.split("group: 4 consumers").next().unwrap();
    assert!(verdict.starts_with("The rollout of worker has not finished") && !verdict.contains("again at"), "{answer}");
}

#[test]
fn a_rollout_that_waits_for_an_idle_pod_says_why() {
    let rollout = r#"at = "10s", action = "rollout", target = "worker""#;
    let pods = r#"consumers.worker.kubernetes={ready=\"assigned\",max_surge=1,max_unavailable=0}"#;
    let answer = told(&[rollout], &format!("--seeds 1 --assignor cooperative-sticky --set partitions=4 --set {pods}"));
    assert_says(&answer, &["Healthy otherwise: the group keeps up.", "a new pod gets no partition"]);
    assert!(answer.starts_with("The rollout of worker is stuck"), "{answer}");
}

#[test]
fn librdkafka_after_a_long_outage_waits_for_its_own_old_ids() {
    let outage = r#"at = "10s", action = "coordinator_outage", for = "60s""#;
    let answer = told(&[outage], "--seeds 1 --set client=librdkafka --set duration=4m");
    assert_says(
        &answer,
        &[
            "Healthy again",
            "librdkafka gave up its partitions",
            "waiting for a session of worker-",
            "--set session.timeout.ms=10000",
        ],
    );
}

#[test]
fn a_pool_scaled_to_zero_is_no_incident() {
    let quiet = r#"at = "10s", action = "set_rate", target = "orders", rate = 0, for = "20m""#;
    let answer = told(&[quiet], "--seeds 1 --set duration=30m --set consumers.worker.autoscale.lag_threshold=1000");
    assert_says(&answer, &["Healthy", "with worker scaled to zero", "longest delay is governed by polling_interval"]);
}

#[test]
fn seeds_that_end_otherwise_are_in_the_verdict() {
    // The session ends 42 to 45 s after the crash, so by 48 s only some seeds have noticed it.
    let answer = told(&[CRASH_AT_4], "--seeds 12 --set duration=48s");
    assert!(answer.contains(". But ") && answer.contains(" of 12 seeds end"), "{answer}");
}

#[test]
fn many_kinds_of_incident_still_fit_and_the_worst_is_kept() {
    let events = [
        r#"at = "1s", action = "scale", target = "worker", count = 6"#,
        HANG,
        r#"at = "20s", action = "gc_pause", target = "worker-0", for = "1s""#,
        r#"at = "30s", action = "gc_pause", target = "worker-1", for = "60s""#,
        r#"at = "100s", action = "disconnect", target = "worker-2", for = "2s""#,
        r#"at = "700s", action = "coordinator_outage", for = "3s""#,
        r#"at = "120s", action = "slow", target = "worker-0", factor = 1.1, for = "5s""#,
        r#"at = "130s", action = "set_rate", target = "orders", rate = 900"#,
        r#"at = "400s", action = "add_partitions", target = "orders", partitions = 14"#,
        r#"at = "410s", action = "crash", target = "worker-4""#,
        r#"at = "500s", action = "stop", target = "worker-5", for = "5s""#,
    ];
    let answer = told(&events, "--seeds 2 --set duration=800s --set fetch.max.wait.ms=400 --set ssl.protocol=TLS");
    assert_says(&answer, &["", "worker-3 hung at 10.0 s", "more incidents", "What would help", "Peak lag", "note:"]);
}

const OUTAGE: &str = r#"at = "4s", action = "fail", target = "worker", for = "10s""#;

#[test]
fn a_healthy_run_that_gave_records_up_says_so_first() {
    let answer = told(&[OUTAGE], "--seeds 1");
    assert!(answer.split(" records were given up. Healthy").next().unwrap().len() <= "12,000".len(), "{answer}");
    assert_says(&answer, &["were given up", "with no retry", "Records given up"]);
    assert!(!told(&[CRASH_AT_4], "--seeds 1").contains("given up"));
}

#[test]
fn a_hot_key_is_named_as_one_that_more_partitions_do_not_split() {
    let answer = told(&[], "--seeds 1 --set hot_keys=[0.9] --set process_time=2ms");
    assert_says(&answer, &["with orders-0 (a hot key, which more partitions do not split),"]);
}

#[test]
fn the_heading_names_versions_that_are_not_the_newest() {
    let answer = told(&[], "--seeds 1 --set broker.version=3.9 --set client_version=3.6");
    assert!(answer.contains("range (eager, client 3.6) on Kafka 3.9, for 40 s"), "{answer}");
    assert!(!told(&[], "--seeds 1").contains("on Kafka"));
}

#[test]
fn an_autoscaled_run_prints_its_pod_hours() {
    let answer = told(&[], "--seeds 1 --set duration=30m --set autoscale.min=4 --set autoscale.max=4");
    assert!(answer.contains("Pod-hours 2 "), "{answer}");
    assert!(!told(&[], "--seeds 1").contains("Pod-hours"));
}

#[test]
fn studies_show_retries_and_records_given_up_only_where_there_are_any() {
    let sandbox = Sandbox::holding("calm.toml", CRASH);
    sandbox.write("failing.toml", CRASH.replace("count = 4", "count = 4\nerrors = { rate = 0.01, attempts = 3 }"));
    for command in ["compare FILE --assignors range,uniform", "drill FILE", "sweep FILE --vary count=4,5"] {
        let printed = |file| sandbox.ok(&format!("{} --seeds 1 --no-files", command.replace("FILE", file)));
        let (calm, failing) = (printed("calm.toml"), printed("failing.toml"));
        assert!(failing.contains("Retries") && failing.contains("given up"), "{failing}");
        // A drill has a downstream outage of its own.
        assert!(command.starts_with("drill") || !calm.contains("Retries") && !calm.contains("given up"), "{calm}");
    }
}
