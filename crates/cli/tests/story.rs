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

/// Twelve partitions of `orders`, a pool `app` with these keys, and these events.
fn group(duration: &str, rate: u32, app: &str, events: &str) -> String {
    format!(
        "duration = '{duration}'\ntopics.orders = {{ partitions = 12, rate = {rate} }}\n\
         consumers.app = {{ {app} }}\nevents = [{events}]\n"
    )
}

/// All that a command prints, as one line.
fn said(scenario: &str, status: i32, command: &str) -> String {
    let printed = Sandbox::holding("it.toml", scenario).exits(status, command);
    (printed.stdout + &printed.stderr).split_whitespace().collect::<Vec<_>>().join(" ")
}

fn answer(scenario: &str) -> String {
    said(scenario, 0, "run it.toml --no-files --seeds 1")
}

#[test]
fn a_record_that_still_waits_breaks_a_limit_on_delay() {
    let dead = group("5m", 100, "count = 2", "{ at = '1m', action = 'crash', target = 'app' }");
    let limited = |status, limit: &str| said(&dead, status, &format!("run it.toml --no-files --seeds 1 --set {limit}"));
    assert_tells(
        &limited(1, "expect.max_delay_ms.max=1000"),
        &["by a record that still waits", "ends with a record still waiting after 2", "Oldest waiting 240 s"],
    );
    assert_tells(&limited(0, "expect.max_delay_ms.max=250000"), &["[expect] holds"]);
    assert_tells(&limited(0, "goal.max_delay_ms.max=1000"), &["[goal] missed"]);
    assert!(!answer(&format!("{CRASH}for = '1s'")).contains("Oldest waiting"));
}

#[test]
fn the_wait_that_makes_up_the_longest_stall_is_told() {
    let callbacks = "count = 2, on_assign_per_partition = '3s'";
    assert_tells(
        &story(&group("2m", 100, callbacks, "{ at = '1m', action = 'scale', count = 3 }")),
        &["up in a rebalance callback at 6", "for 12 s"],
    );
    let slow_start = "count = 4, startup_time = '40s', kubernetes = {}";
    assert_tells(
        &story(&group("3m", 100, slow_start, "{ at = '30s', action = 'rollout' }")),
        &["waiting in its startup_time at 30.0 s for 40"],
    );
    let growth =
        |duration| group(duration, 100, "count = 3", "{ at = '1m', action = 'add_partitions', partitions = 18 }");
    assert_tells(&story(&growth("10m")), &["waited for a metadata refresh from 60.0 s for 107 s"]);
    assert_tells(&story(&growth("2m")), &["waited for a metadata refresh from 60.0 s to the end"]);
}

#[test]
fn the_picture_of_a_stuck_worker_claims_no_stall() {
    let poison = "{ at = '10s', action = 'poison', partition = 3, cost = 'forever' }";
    let sandbox = Sandbox::holding("it.toml", group("1m", 100, "count = 3, workers = 8, commit = 'async'", poison));
    sandbox.ok("run it.toml --seeds 1 --out it");
    let picture = sandbox.read("it/stall-windows.svg");
    assert!(picture.contains("ends with a worker stuck") && !picture.contains("ends stalled"));
}

#[test]
fn retention_is_named_where_it_forced_a_reset() {
    let overloaded = group("20m", 500, "count = 2, process_time = '6ms'", "");
    let story = story(&overloaded.replace("rate =", "retention = '2m', rate ="));
    assert_tells(&story, &["auto.offset.reset skipped them", "Retention deleted"]);
}

#[test]
fn a_loop_of_kills_counts_all_that_failed_again_and_their_sessions_from_the_kill() {
    let app = "count = 4, process_time = '5ms', kubernetes = { liveness = '60s' }, startup_time = '10s'";
    let answer = answer(&group("30m", 100, app, "{ at = '1m', action = 'poison', partition = 2, cost = 'forever' }"));
    assert_tells(&answer, &["2 consumers crash-looped", "their places were kept for session.timeout.ms (45 s)"]);
}

#[test]
fn a_loop_that_has_only_begun_is_proved_by_playing_on() {
    let app = "count = 3, process_time = '200ms', commit = 'sync', on_commit_failure = 'exit', kubernetes = {}";
    let slow = group("20m", 10, app, "{ at = '1m', action = 'slow', target = 'app', factor = 5 }");
    assert_tells(
        &answer(&slow.replace("partitions = 12", "partitions = 6")),
        &["lost its holder once", "when the run is played on", "Every member of app took 5 times"],
    );
}

#[test]
fn an_outage_with_no_length_lasts_to_the_end() {
    let answer = answer(&group("3m", 100, "count = 3", "{ at = '1m', action = 'coordinator_outage' }"));
    assert!(answer.starts_with("The coordinator is still away") && !answer.contains("again at"), "{answer}");
    assert_tells(&answer, &["went away at 60.0 s, and was not back by the end"]);
}

#[test]
fn a_flapping_autoscaler_is_told_by_the_extremes_that_are_news() {
    let app = "count = 4, process_time = '8ms', startup_time = '20s', autoscale = { min = 1, max = 24, lag_threshold = 5000 }";
    let story = story(&group("1h", 400, app, "").replace("partitions = 12", "partitions = 24"));
    assert_tells(&story, &["up and down from 4 pods, to as few as 1 at 309.4 s, and last to 4 at"]);
}

#[test]
fn a_poison_record_that_goes_round_fits_the_screen_and_has_a_subject() {
    let poison = group(
        "30m",
        300,
        "count = 4, process_time = '3ms'",
        "{ at = '1m', action = 'poison', partition = 3, cost = '6m' }",
    );
    let printed = Sandbox::holding("it.toml", &poison).ok("run it.toml --no-files --seeds 25");
    crate::answer::assert_fits_a_screen(&printed);
    assert_tells(&story(&poison), &["in 5 cases the consumer left"]);
}

#[test]
fn studies_say_what_is_needed_in_one_unit_and_name_a_hot_partition() {
    let overloaded = group("2m", 1000, "count = 2, process_time = '3.5ms'", "");
    assert_tells(&said(&overloaded, 0, "headroom it.toml --vary count --seeds 1"), &["needs at least 4 (2x)"]);
    let compare = |scenario: &str| said(scenario, 0, "compare it.toml --no-files --seeds 2");
    let hot = group("2m", 1000, "count = 6, process_time = '3ms'", "").replace("rate =", "weights = [10], rate =");
    assert_tells(&compare(&hot), &["The holder of the hot partition orders-0 cannot keep up. No partition stalls."]);
    let callbacks =
        group("3m", 100, "count = 6, on_assign_per_partition = '4s'", "{ at = '1m', action = 'scale', count = 8 }");
    let said = compare(&callbacks.replace("partitions = 12", "partitions = 48"));
    assert!(said.contains("against 1,") && !said.contains("partition-minutes"), "{said}");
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
    // An autoscaler turns a few milliseconds into a pod more or less, so every poll is played.
    let story = story(&format!(
        "resolution = '0ms'\n{scenario}[consumers.w.autoscale]\nmin = 4\nmax = 24\nlag_threshold = 1000"
    ));
    assert_tells(
        &story,
        &["from 24 pods to 4 at", "then to 24 by", "then to 4 by", "from 200 records a second to 1,200 at"],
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

const FAILING_RECORD: &str = "{ at = '10s', action = 'poison', partition = 3, fails = true }";

fn failing(duration: &str, errors: &str, more: &str) -> String {
    group(duration, 120, &format!("count = 3, process_time = '1ms', errors = {{ {errors} }}{more}"), FAILING_RECORD)
}

#[test]
fn thousands_of_retries_in_an_outage_are_one_line_with_the_figures_counts() {
    let outage = "{ at = '10s', action = 'fail', target = 'app', for = '30s' }";
    let scenario = group("2m", 120, "count = 3, client = 'spring', process_time = '1ms'", outage);
    let (story, summary) = (story(&scenario), summary(&scenario, ""));
    let [retries, given_up] = ["retries", "given_up"].map(|key| summary[key].as_i64().unwrap());
    assert!(retries > 100, "{retries}");
    assert_tells(&story, &["A downstream outage failed all attempts by every member of app from 10.0 s for 30 s."]);
    let totals =
        format!("- {retries} failed attempts were retried by seeking back and {given_up} records were given up.");
    assert_tells(&story.replace(',', ""), &[&totals]);
    assert_eq!(story.matches("hit a failing record").count(), 1, "{story}");
}

#[test]
fn a_record_that_is_sought_back_for_ever_stalls_its_partition_and_evicts_nobody() {
    assert_tells(
        &answer(&failing("2m", "attempts = 'unlimited', backoff = '1s', retry = 'seek'", "")),
        &[
            "Stalled: orders-3 has stood still since 10.",
            "keeps retrying a record that fails",
            "A record that always fails came to orders-3 at 10.0 s.",
            "and was still retrying it by seeking back at the end, with no eviction.",
        ],
    );
}

#[test]
fn back_off_in_place_uses_up_the_poll_interval_and_a_pause_does_not() {
    let told = |retry| story(&failing("8m", &format!("attempts = 5, backoff = '100s', retry = '{retry}'"), ""));
    assert_tells(&told("in_place"), &["retries between two polls outlasted max.poll.interval.ms (300 s)"]);
    assert_tells(&told("pause"), &["retried it while paused for 400 s, with no eviction", "1 record was given up"]);
}

#[test]
fn exiting_on_a_record_is_a_crash_loop_that_gives_the_same_record_up_again() {
    assert_tells(
        &answer(&failing("5m", "attempts = 2, then = 'exit'", ", kubernetes = {}")),
        &["A record was given up ", "crash-looped", "exited on a record that ran out of attempts"],
    );
}

#[test]
fn springs_shutdown_phase_ends_the_wait_before_the_grace_period_does() {
    let app = "count = 2, client = 'spring', shutdown_time = '50s', kubernetes = { grace_period = '2m' }";
    assert_tells(
        &story(&group("3m", 100, app, "{ at = '10s', action = 'scale', count = 1 }")),
        &["app-1 outlasted shutdown_phase (30 s) and was halted at 40.0 s"],
    );
}

#[test]
fn listeners_of_one_process_crash_together() {
    let scenario = group("2m", 100, "count = 2", "{ at = '10s', action = 'crash', target = 'app-1' }")
        + "consumers.audit = { count = 1, runs_in = 'app' }";
    assert_tells(&story(&scenario), &["app-1 and audit-1 in one process crashed at 10.0 s"]);
}

#[test]
fn a_new_topic_waits_until_the_group_notices_it() {
    let created = |duration| {
        group(
            duration,
            100,
            "count = 3, pattern = 'orders.*'",
            "{ at = '10s', action = 'create_topic', target = 'orders-eu' }",
        ) + "topics.orders-eu = { partitions = 3, rate = 10, exists = false }"
    };
    assert_tells(
        &story(&created("6m")),
        &["The topic orders-eu was created with 3 partitions at 10.0 s, and the group took it up ", "metadata refresh"],
    );
    assert_tells(&story(&created("12s")), &["and the group had not taken it up by the end"]);
}

#[test]
fn a_drain_is_told_with_what_its_budget_did() {
    let drained = |budget: &str| {
        let app = format!("count = 4, kubernetes = {{ ready = '20s', disruption_budget = {{ {budget} }} }}");
        answer(&group("3m", 100, &app, "{ at = '10s', action = 'drain', target = '50%' }"))
    };
    assert_tells(&drained("max_unavailable = 2"), &["A drain at 10.0 s stopped 2 pods."]);
    assert_tells(
        &drained("max_unavailable = 1"),
        &["stopped 2 pods, the last after 2", "because of the disruption budget"],
    );
    assert_tells(
        &drained("min_available = 4"),
        &[
            "The disruption budget has kept a drain from finishing",
            "stopped no pod; the disruption budget held back 2 pods",
        ],
    );
}

#[test]
fn a_deployment_replaces_the_pods_of_a_lost_node_and_a_statefulset_does_not() {
    let lost = |kind: &str| {
        let app = format!("count = 3, kubernetes = {{ kind = '{kind}' }}");
        story(&group("8m", 100, &app, "{ at = '10s', action = 'node_loss', target = 'app-1' }"))
    };
    assert_tells(
        &lost("deployment"),
        &["app-1 was lost with a node at 10.0 s; its place was kept", "started at 360.0 s to make up for a lost node"],
    );
    assert_tells(&lost("statefulset"), &["and never replaced, as a StatefulSet waits for the node's removal"]);
}

#[test]
fn a_broker_that_dies_stalls_partitions_and_one_that_shuts_down_does_not() {
    let restart = |duration, keys: &str| {
        answer(&group(duration, 100, "count = 3", &format!("{{ at = '10s', action = 'broker_restart', {keys} }}")))
    };
    assert_tells(
        &restart("3m", "for = '30s'"),
        &[
            "3 brokers shut down cleanly in turn between 10.0 s and 90.0 s, for 30 s each; no partition stalled for lack",
            "The coordinator moved between brokers",
        ],
    );
    let died = "broker = 1, unclean = true, for = '30s'";
    assert_tells(&restart("3m", died), &["Broker 1 died at 10.0 s for 30 s; partitions stalled for up to "]);
    let alone =
        group("1m", 100, "count = 3", "{ at = '10s', action = 'broker_restart', broker = 0 }") + "broker.count = 1";
    assert_tells(&answer(&alone), &["Stalled:", "because a broker that has it is away", "was not back by the end"]);
}

#[test]
fn a_lost_zone_is_told_by_the_overload_of_the_rest_and_the_wait_for_new_pods() {
    let app = "count = 9, process_time = '6ms', startup_time = '20s', kubernetes.schedule_time = '10s'";
    let events = "{ at = '30s', action = 'node_loss', target = '33%' }, \
                  { at = '30s', action = 'broker_restart', broker = 0, unclean = true, for = '8m' }";
    let zone = group("12m", 1200, app, events).replace("partitions = 12", "partitions = 36");
    // Each of the six gets 200 records a second, of 6 ms each.
    let overload = "to 390.0 s only 6 of 9 consumers ran; the busiest got 120% of the traffic that it can process";
    assert_tells(&answer(&zone), &[overload, "and lag grew by 6", "once node_toleration (300 s) had run out"]);

    let removed = group("3m", 100, "count = 3", "{ at = '10s', action = 'node_loss', target = 'app-1', for = '1m' }");
    let story = story(&removed);
    assert!(story.contains("to make up for a lost node.") && !story.contains("busiest"), "{story}");
}

#[test]
fn evictions_by_back_off_and_their_cause_outlive_a_cut_to_the_screen() {
    let app = "count = 2, client = 'spring', process_time = '10ms', errors = { attempts = 3, backoff = '6m' }";
    let poison = group("40m", 40, app, "{ at = '30s', action = 'poison', partition = 1, fails = true }");
    let app = "count = 2, process_time = '1ms', errors = { attempts = 4, backoff = '1s', multiplier = 2 }";
    let outage = group("20m", 400, app, "{ at = '30s', action = 'fail', target = 'app', for = '8m' }");
    for (scenario, cause) in [(poison, "A record that always fails"), (outage, "A downstream outage")] {
        let row = format!("Evictions {} ", summary(&scenario, "")["evictions"]);
        assert_tells(&answer(&scenario), &[cause, "retries between two polls outlasted max.poll.interval.ms", &row]);
    }
}

/// A group that has never committed, at no pods, with 90 s of work waiting.
const ASLEEP: &str = "duration = '10m'\nstart = 'cold'\nconfig = { 'auto.offset.reset' = 'earliest' }
    topics.t = { partitions = 6, rate = 0, backlog = [9000, 10, 10] }
    consumers.w = { count = 0, process_time = '10ms', autoscale = { lag_threshold = 100, activation_lag = 10 } }";

#[test]
fn keda_that_counts_one_for_each_uncommitted_partition_is_told() {
    assert_tells(
        &story(ASLEEP),
        &[
            "KEDA left w at no pods: under offset_reset_policy (latest)",
            "saw 6, which is not above activation_lag (10)",
        ],
    );
    assert!(!story(&ASLEEP.replace("activation_lag = 10", "activation_lag = 5")).contains("KEDA left"));
}

#[test]
fn a_group_is_healthy_from_when_it_caught_up_though_it_scales_in_later() {
    let woken = ASLEEP.replace("activation_lag = 10", "offset_reset_policy = 'earliest'");
    let summary = summary(&woken, "");
    let [caught_up, settled] = ["caught_up_at_ms", "settled_at_ms"].map(|key| summary[key].as_f64().unwrap() / 1e3);
    assert!(settled > caught_up + 60.0, "{summary}");
    assert_tells(&answer(&woken), &[&format!("Healthy from {caught_up:.1} s")]);
}

#[test]
fn a_new_topic_waits_as_a_whole_and_under_kafkajs_for_a_restart() {
    let tenants = |client: &str| {
        answer(&format!(
            "duration = '5m'\nconsumers.w = {{ count = 3, pattern = 'a.*', client = '{client}' }}
            topics.a = {{ partitions = 6, rate = 60 }}\ntopics.other = {{ partitions = 3, rate = 1000 }}
            topics.ab = {{ partitions = 4, rate = 60, exists = false }}
            events = [{{ at = '30s', action = 'create_topic', target = 'ab' }}]"
        ))
    };
    assert_tells(
        &tenants("java"),
        &[
            "3 consumers, 6 partitions, 60 records/s",
            "4 new partitions of ab waited for a metadata refresh from 30.0 s",
        ],
    );
    assert_tells(
        &tenants("kafkajs"),
        &["of ab waited for a restart from 30.0 s to the end, as kafkajs matches its pattern only when it starts"],
    );
}

#[test]
fn a_clean_restart_takes_a_session_at_least_and_its_delay_is_explained() {
    let answer = answer(&group("2m", 240, "count = 3", "{ at = '10s', action = 'broker_restart', for = '0s' }"));
    assert_tells(
        &answer,
        &["Records waited up to ", "for 8.3 to 9.1 s each", "a move of leaders held new records for up to 1 s"],
    );
}
