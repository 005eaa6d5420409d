//! The cures and the advice for failing records, Spring's shutdown, nodes, new topics and hot keys.

use serde_json::Value;

use crate::findings::{assert_has, flags, one_line, replayed};
use crate::support::Sandbox;

const OUTAGE: &str = "{ at = '10s', action = 'fail', target = 'worker', for = '1m' }";
const FAILING_RECORD: &str = "{ at = '10s', action = 'poison', partition = 0, fails = true }";
const ENDLESS: &str = "errors = { attempts = 'unlimited', backoff = '1s' }";
/// Each pod is in the middle of a batch of 100 s when it is stopped.
const LONG_BATCH: &str = "duration = '4m'\ntopics.orders = { partitions = 4, rate = 2, backlog = 2000 }
    consumers.worker = { count = 2, client = 'spring', process_time = '200ms', kubernetes.grace_period = '5m' }
    events = [{ at = '10s', action = 'rollout' }]";
const LATE_TOPIC: &str = "duration = '6m'\ntopics.a = { partitions = 2, rate = 10 }
    topics.ab = { partitions = 2, rate = 10, exists = false }
    consumers.worker = { count = 2, pattern = 'a.*', process_time = '1ms' }
    events = [{ at = '10s', action = 'create_topic', target = 'ab' }]";
/// With no commits KEDA counts a lag of 6.
const ASLEEP: &str = "duration = '10m'\nstart = 'cold'\nconfig.auto.offset.reset = 'earliest'
    topics.t = { partitions = 6, backlog = [9000, 10, 10] }
    consumers.w = { count = 0, process_time = '10ms', autoscale = { lag_threshold = 100, activation_lag = 10 } }";

/// Three members, each busy a fifth of the time, with these keys and events.
fn group(keys: &str, events: &str) -> Sandbox {
    let top = format!("duration = '8m'\nevents = [{events}]\ntopics.orders = {{ partitions = 6, rate = 60 }}");
    Sandbox::holding("case.toml", format!("{top}\n[consumers.worker]\ncount = 3\nprocess_time = '10ms'\n{keys}"))
}

fn best(sandbox: &Sandbox, own: &str) -> (String, Value) {
    let (answer, findings) = replayed(sandbox, own);
    let first = findings.first().unwrap_or_else(|| panic!("no finding in: {answer}"));
    (flags(first).replace('\'', ""), first.clone())
}

fn summary(sandbox: &Sandbox, flags: &str) -> Value {
    sandbox.json(&format!("run case.toml {flags} --json --no-files"))
}

fn tuned(sandbox: &Sandbox, flags: &str) -> String {
    sandbox.json(&format!("tune case.toml {flags} --seeds 3 --json --no-files"))["arguments"].to_string()
}

/// The advice of that id, after checking that each of its cures silences it.
#[track_caller]
fn advice(sandbox: &Sandbox, id: &str) -> String {
    let find = |flags: &str| {
        let all = sandbox.json(&format!("check case.toml {flags} --json"));
        all[0]["advice"].as_array().unwrap().iter().find(|advice| advice["id"] == id).cloned()
    };
    let advice = find("").expect(id);
    for cure in advice["change"].as_str().unwrap().strip_prefix("set ").unwrap().split(", or ") {
        assert_eq!(find(&format!("--set {}", cure.replace(" with ", " --set "))), None, "{cure}");
    }
    advice.to_string()
}

#[test]
fn load_counts_retries_acks_and_idling_and_a_steady_group_is_healthy() {
    let sandbox = group("client = 'spring'", "");
    for (settings, load) in [
        // Of 20 records a second, one in a hundred takes nine more attempts and nine waits.
        ("errors.rate=0.01 --set errors.retry=in_place --set errors.backoff=90ms", 38.0),
        ("max.poll.records=1 --set ack_mode=count --set ack_count=1000", 20.0),
        // A sleep of 5 s for each 500 records is as much again as their work.
        ("idle_between_polls=5s", 40.0),
    ] {
        let run = summary(&sandbox, &format!("--set {settings}"));
        assert!((run["max_load_percent"].as_f64().unwrap() - load).abs() < 1.5, "{settings}: {run}");
        assert_eq!(run["verdict"], "healthy", "{settings}");
    }
    let stalling = summary(&sandbox, "--set errors.rate=0.01 --set errors.retry=in_place --set errors.backoff=1s");
    assert_eq!(
        (stalling["max_load_percent"].as_f64().unwrap().round(), &stalling["verdict"]),
        (202.0, &"falling_behind".into())
    );
}

#[test]
fn a_hot_key_loads_its_member_however_many_partitions_there_are_and_none_are_advised() {
    let sandbox = group("", "");
    // Half of the traffic, and a third of the rest.
    for partitions in [6, 600] {
        let own = format!("--set hot_keys=[0.5] --set rate=300 --set partitions={partitions}");
        let run = summary(&sandbox, &own);
        assert!((run["max_load_percent"].as_f64().unwrap() - 200.0).abs() < 3.0, "{run}");
    }
    let advice = one_line(&sandbox.ok("check case.toml --set hot_keys=[0.5] --set rate=30000 --set workers=128"));
    assert_has(&advice, "orders-0 has a hot key");
    assert!(!advice.contains("and partitions"), "{advice}");
}

#[test]
fn a_sleep_that_is_longer_than_the_run_does_not_inflate_the_load() {
    let sandbox = group("client = 'spring'", "");
    // 20 records a second, and 500 in each poll interval less 5 s.
    for own in ["idle_between_polls=6m", "idle_between_polls=1h --set duration=2m"] {
        let load = summary(&sandbox, &format!("--set {own}"))["max_load_percent"].as_f64().unwrap();
        assert!((load - 1180.0).abs() < 30.0, "{own}: {load}");
        assert_has(&one_line(&sandbox.ok(&format!("check case.toml --set {own}"))), &format!("needs {load:.0}% "));
    }
}

#[test]
fn a_key_that_a_member_could_take_alone_is_not_blamed_and_gets_more_partitions() {
    // The key needs 60% of a member, and its partition 110%.
    let sandbox = group("", "");
    let own = "--set hot_keys=[0.1667] --set rate=360 --set count=6 --set duration=3m";
    let (answer, findings) = replayed(&sandbox, own);
    assert!(!answer.contains("hot key"), "{answer}");
    let split = findings.iter().find(|it| flags(it) == "--set 'topics.orders.partitions=18' --set 'count=18'");
    assert_eq!(split.expect(&answer)["to"], "healthy");
    let advice = one_line(&sandbox.ok(&format!("check case.toml {own}")));
    assert_has(&advice, "orders-0 is a hot partition, with 110 a second");
    assert_has(
        &advice,
        "workers=2 if records may be handled out of order, or topics.orders.partitions=18 with count=18",
    );

    let own = "--set hot_keys=[0.5] --set rate=240 --set count=6 --set duration=3m";
    let (answer, findings) = replayed(&sandbox, own);
    assert_has(&answer, "a hot key, which more partitions do not split");
    assert!(findings.iter().all(|it| !flags(it).contains("partitions")), "{findings:?}");
    assert_has(&one_line(&sandbox.ok(&format!("check case.toml {own}"))), "whose 120 a second alone");
}

#[test]
fn records_that_an_outage_has_given_up_are_saved_by_longer_retries() {
    let sandbox = group("client = 'spring'", OUTAGE);
    let (flags, finding) = best(&sandbox, "");
    assert_eq!(flags, "--set errors.attempts=100 --set errors.backoff=1s");
    assert!(finding["figure"] == "given_up" && finding["to"] == 0, "{finding}");
    assert_has(&tuned(&sandbox, "--set goal.given_up=0 --set duration=3m"), "errors.");
}

#[test]
fn a_record_that_is_retried_for_ever_is_given_up_at_a_stated_price() {
    let (flags, finding) = best(&group(&format!("client = 'spring'\n{ENDLESS}"), FAILING_RECORD), "");
    assert_eq!(flags, "--set errors.attempts=10");
    assert!(finding["from"] == "stalled" && finding["worse"][0]["figure"] == "given_up", "{finding}");
    let (flags, _) = best(&group("errors.then = 'exit'\nkubernetes = {}", FAILING_RECORD), "");
    assert_eq!(flags, "--set errors.then=skip");
}

#[test]
fn a_stall_in_an_outage_is_not_cured_by_giving_records_up() {
    let sandbox = group(ENDLESS, OUTAGE);
    let (_, findings) = replayed(&sandbox, "");
    assert!(findings.iter().all(|finding| !flags(finding).contains("attempts")), "{findings:?}");
    sandbox.exits(1, "tune case.toml --set goal.longest_stall_ms.max=5000 --set duration=2m --seeds 3 --no-files");
}

#[test]
fn back_off_that_outlasts_the_poll_interval_is_foreseen_and_cured_by_pausing() {
    let text = advice(&group("errors = { attempts = 3, backoff = '1s' }", ""), "slow_retry");
    assert_has(&text, "(500 × 2.0 s) outlast max.poll.interval.ms (300 s)");
    assert_has(&text, "errors.retry=pause, or max.poll.records=50");
    let brief = group("errors = { attempts = 3, backoff = '100ms' }", "");
    assert!(!brief.ok("check case.toml").contains("outage"));

    let own = "--set max.poll.interval.ms=30000 --set goal.evictions=0";
    let (_, findings) = replayed(&group(ENDLESS, OUTAGE), own);
    assert!(findings.iter().any(|it| flags(it).contains("errors.retry=pause") && it["to"] == 0), "{findings:?}");
}

#[test]
fn a_batch_that_outlasts_springs_shutdown_phase_is_foreseen_whatever_the_grace_period() {
    let sandbox = Sandbox::holding("case.toml", LONG_BATCH);
    assert_has(
        &advice(&sandbox, "short_shutdown"),
        "immediate_stop=true, or max.poll.records=50, or shutdown_phase=2m",
    );
    assert_has(&best(&sandbox, "--set goal.duplicates=0").0, "immediate_stop=true");
    sandbox.write("case.toml", LONG_BATCH.replace("'5m'", "'20s'"));
    assert_has(&advice(&sandbox, "short_grace"), "kubernetes.grace_period=2m with shutdown_phase=115s");
}

#[test]
fn a_count_of_acks_is_lowered_for_fewer_duplicates() {
    let crash = "{ at = '100s', action = 'crash', target = 'worker-0' }";
    let sandbox = group("client = 'spring'\nack_mode = 'count'\nack_count = 5000", crash);
    assert_has(&tuned(&sandbox, "--set goal.duplicates.max=200 --set duration=3m"), "ack_count=");
}

#[test]
fn a_topic_that_is_noticed_late_loses_nothing_from_the_earliest_offset() {
    let sandbox = Sandbox::holding("case.toml", LATE_TOPIC);
    let (_, findings) = replayed(&sandbox, "");
    assert_has(&flags(&findings[0]), "auto.offset.reset=earliest");
    assert_has(&flags(&findings[1]), "metadata.max.age.ms=");
    assert_has(&tuned(&sandbox, "--set goal.lost=0"), "auto.offset.reset=earliest");
}

#[test]
fn a_drain_needs_a_budget_and_a_probe_and_a_lost_node_a_shorter_toleration() {
    let on_node =
        |action| group("startup_time = '40s'", &format!("{{ at = '10s', action = '{action}', target = 'worker' }}"));
    let (flags, _) = best(&on_node("drain"), "");
    assert_eq!(flags, "--set kubernetes.disruption_budget={max_unavailable=1} --set kubernetes.ready=consuming");
    assert_eq!(best(&on_node("node_loss"), "").0, "--set kubernetes.node_toleration=30s");
}

#[test]
fn a_stateful_set_rolls_out_sooner_with_more_pods_unavailable() {
    let sandbox = group("kubernetes = { kind = 'statefulset', ready = '30s' }", "{ at = '10s', action = 'rollout' }");
    let (_, findings) = replayed(&sandbox, "--set count=6 --set goal.rollout_ms.max=70000");
    let cure = "--set 'kubernetes.max_unavailable=50%' --set 'kubernetes.pod_management=parallel'";
    assert!(
        findings.iter().any(|finding| flags(finding) == cure && finding["to"].as_i64() < Some(70_000)),
        "{findings:?}"
    );
}

#[test]
fn keda_is_told_to_watch_the_topic_that_lags_in_the_form_that_the_file_has() {
    for (watched, cure) in
        [("topics = ['a']", "autoscale.topics=a,b"), ("triggers = [{ topic = 'a' }]", "autoscale.triggers=[")]
    {
        let scenario = format!(
            "duration = '10m'\ntopics = {{ a = {{ partitions = 8, rate = 1 }}, b = {{ partitions = 8, rate = 300 }} }}
            consumers.w = {{ count = 1, process_time = '10ms', autoscale = {{ min = 1, max = 8, lag_threshold = 500, {watched} }} }}"
        );
        assert_has(&best(&Sandbox::holding("case.toml", scenario), "").0, cure);
    }
}

#[test]
fn check_does_not_count_on_pods_that_keda_has_no_trigger_for() {
    let scenario = "duration = '1m'\ntopics = { a = { partitions = 8, rate = 1 }, b = { partitions = 8, rate = 500 } }
        consumers.w = { count = 4, process_time = '10ms', autoscale = { min = 1, max = 4, lag_threshold = 500, topics = ['a'] } }";
    let sandbox = Sandbox::holding("case.toml", scenario);
    let text = one_line(&sandbox.ok("check case.toml"));
    assert_has(&text, "Played at peak traffic, w-0 needs 501%");
    assert_has(&text, "KEDA has no trigger for b. change: set autoscale.topics=a,b with autoscale.max=8");
    assert_has(&sandbox.ok("check case.toml --set autoscale.max=8"), "501%");
    sandbox.write("case.toml", scenario.replace("min = 1", "min = 0").replace("rate = 1 ", "rate = 0 "));
    assert_has(&advice(&sandbox, "unwatched_topic"), "goes to zero pods");
}

#[test]
fn a_new_group_that_keda_never_wakes_is_foreseen_and_its_idle_time_needs_no_cure() {
    let sandbox = Sandbox::holding("case.toml", ASLEEP);
    assert_has(&advice(&sandbox, "never_wakes"), "set autoscale.offset_reset_policy=earliest");
    assert!(!sandbox.ok("check case.toml --set autoscale.activation_lag=5").contains("zero pods"));
    let (cure, finding) = best(&sandbox, "");
    assert_eq!((&cure[..], &finding["to"]), ("--set autoscale.offset_reset_policy=earliest", &"healthy".into()));
    let (_, findings) = replayed(&sandbox, &cure);
    assert!(findings.iter().all(|finding| finding["figure"] == "max_delay_ms"), "{findings:?}");
    assert_has(&sandbox.ok(&format!("run case.toml {cure} --markdown --no-files")), "counting idle time");
}

#[test]
fn a_budget_that_spares_no_pod_and_a_pattern_that_starts_at_the_end_are_foreseen() {
    let budget = |keys| group(&format!("kubernetes.disruption_budget = {{ {keys} }}"), "");
    for keys in ["min_available = 3", "max_unavailable = 0", "min_available = '90%'"] {
        assert_has(&advice(&budget(keys), "blocked_drain"), "3 ready pods");
    }
    assert!(!budget("min_available = 2").ok("check case.toml").contains("budget"));
    assert_has(&advice(&Sandbox::holding("case.toml", LATE_TOPIC), "late_topic"), "auto.offset.reset=earliest");
}

#[test]
fn only_the_java_client_is_told_to_leave_on_close() {
    let keys = "startup_time = '20s'\nkubernetes.kind = 'statefulset'\nconfig.group.instance.id = '{member}'";
    let sandbox = group(keys, "{ at = '10s', action = 'rollout' }");
    for client in ["java", "spring", "librdkafka", "kafka-python", "franz-go", "sarama"] {
        replayed(&sandbox, &format!("--set client={client} --set duration=3m"));
        assert_eq!(sandbox.read("out/findings.json").contains("on_close"), client == "java", "{client}");
    }
}

#[test]
fn a_killed_broker_stalls_partitions_for_its_own_session() {
    let sandbox = group("", "{ at = '10s', action = 'broker_restart', for = '20s', unclean = true }");
    let (answer, _) = replayed(&sandbox, "--set duration=3m");
    assert_has(&answer, "governed by broker.session.timeout.ms (9 s)");
    assert_has(
        &tuned(&sandbox, "--set duration=3m --set goal.longest_stall_ms.max=5000"),
        "broker.session.timeout.ms=",
    );
}

#[test]
fn an_outage_is_drilled_and_priced_on_the_pool_that_retries() {
    let larger = "errors = { attempts = 4, backoff = '1s' }\nclient = 'spring'\ntopics = ['orders']
        [topics.refunds]\npartitions = 6\nrate = 6
        [consumers.refunds]\ncount = 2\nruns_in = 'worker'\ntopics = ['refunds']";
    let sandbox = group(larger, OUTAGE);
    let drill = one_line(&sandbox.ok("drill case.toml --seeds 1 --no-files"));
    assert_has(&drill, "fails in worker");
    assert_has(&drill, "The incidents hit the pool refunds, and the outage worker");
    let tune = sandbox.ok("tune case.toml --set goal.given_up=0 --set duration=3m --seeds 3 --no-files");
    assert_has(&tune, "downstream outage");
}

#[test]
fn a_pool_that_runs_in_another_is_cured_and_drilled_through_its_host() {
    let guest = "kubernetes = {}\n[consumers.audit]\ncount = 1\nruns_in = 'worker'\nprocess_time = '10ms'";
    let sandbox =
        group(&format!("startup_time = '40s'\n{guest}"), "{ at = '10s', action = 'drain', target = 'audit' }");
    let (flags, _) = best(&sandbox, "");
    assert!(flags.contains("consumers.worker.kubernetes.disruption_budget") && !flags.contains("audit"), "{flags}");
    let drill = sandbox.ok("drill case.toml --pool audit --seeds 1 --no-files");
    assert!(drill.contains("worker grows from 3 to 4") && !drill.contains("Left out"), "{drill}");
}

#[test]
fn kip_848_is_left_out_by_name_before_kafka_4() {
    let sandbox = group("", "{ at = '10s', action = 'scale', count = 4 }");
    let old = "--set duration=1m --set broker.version=3.5";
    assert_has(&one_line(&sandbox.ok(&format!("compare case.toml {old} --seeds 1 --no-files"))), "KIP-848");
    let preview =
        "--set duration=1m --set broker.version=3.9 --set group.coordinator.rebalance.protocols=classic,consumer";
    for version in [old, preview] {
        replayed(&sandbox, version);
        let findings = sandbox.read("out/findings.json");
        assert!(!findings.contains("KIP-848") && !findings.contains("group.protocol"), "{findings}");
        let tune = sandbox.ok(&format!("tune case.toml {version} --set goal.group_pause_ms=0 --seeds 3 --no-files"));
        assert_has(&one_line(&tune), "Left out KIP-848");
    }
}

#[test]
fn a_share_group_gets_no_answer_from_import_or_check() {
    let sandbox = Sandbox::holding("share.properties", "group.id=jobs\ngroup.type=share\nmax.poll.records=50");
    for command in ["import", "check"] {
        let printed = sandbox.exits(2, &format!("{command} share.properties"));
        assert_has(&printed.stderr, "share.properties:2: this shows a share group");
        assert_eq!(printed.stdout, "");
    }
}
