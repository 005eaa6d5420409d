//! What `run` says would help, held against replays of its own flags.

use serde_json::Value;

use crate::answer::assert_fits_a_screen;
use crate::support::{CRASH, Sandbox};

fn case(name: &str) -> Sandbox {
    let path = format!("{}/crates/cli/tests/answers/{name}.toml", env!("CARGO_MANIFEST_DIR"));
    Sandbox::holding("case.toml", std::fs::read(path).unwrap())
}

pub fn one_line(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

pub fn flags(finding: &Value) -> String {
    shlex::try_join(finding["flags"].as_array().unwrap().iter().map(|word| word.as_str().unwrap())).unwrap()
}

/// The answer and the findings of `run case.toml OWN`, after replaying each finding.
#[track_caller]
pub fn replayed(sandbox: &Sandbox, own: &str) -> (String, Vec<Value>) {
    let answer = sandbox.ok(&format!("run case.toml {own} --out out"));
    assert_fits_a_screen(&answer);
    let [file, summary]: [Value; 2] =
        ["findings", "summary"].map(|name| serde_json::from_str(&sandbox.read(&format!("out/{name}.json"))).unwrap());
    assert_eq!(file["format_version"], 1);
    let findings = file["findings"].as_array().unwrap().clone();
    assert!(findings.len() <= 3);
    for finding in &findings {
        let figure = finding["figure"].as_str().unwrap();
        let after = sandbox.json(&format!("run case.toml {own} {} --json --no-files", flags(finding)));
        assert_eq!([&finding["from"], &finding["to"]], [&summary[figure], &after[figure]], "{finding}");
    }
    (one_line(&answer), findings)
}

#[track_caller]
pub fn assert_has(text: &str, words: &str) {
    assert!(text.contains(words), "no `{words}` in: {text}");
}

#[test]
fn a_kafkajs_loop_is_governed_by_the_session_whatever_the_poll_interval() {
    for own in ["", "--set max.poll.interval.ms=600000"] {
        let (answer, findings) = replayed(&case("kafkajs-slow-record"), own);
        assert_has(&answer, "governed by session.timeout.ms (30 s)");
        assert_eq!(flags(&findings[0]), "--set 'session.timeout.ms=90000'");
        assert_eq!([&findings[0]["from"], &findings[0]["to"]], ["livelock", "healthy"]);
    }
}

#[test]
fn the_fetch_size_is_named_where_fetches_are_the_limit() {
    for name in ["fetch-limited", "fetch-limited-by-latency"] {
        let (answer, findings) = replayed(&case(name), "");
        assert_has(&answer, "governed by max.partition.fetch.bytes");
        assert_has(&flags(&findings[0]), "max.partition.fetch.bytes=");
        assert_eq!([&findings[0]["from"], &findings[0]["to"]], ["falling_behind", "healthy"]);
        assert!(!answer.contains("too low"), "lag that grows is a true alert: {answer}");
    }
}

#[test]
fn the_commit_for_each_record_is_named_and_the_advice_works() {
    let sandbox = case("commit-each-record");
    let (answer, findings) = replayed(&sandbox, "");
    assert_has(&flags(&findings[0]), "commit=async");
    assert_eq!(findings[0]["to"], "healthy");
    assert_has(&answer, "the commit after each record");
    assert!(!answer.contains("process_time"), "{answer}");

    let advice = sandbox.json("check case.toml --json")[0]["advice"][0].clone();
    assert_eq!(advice["id"], "spare_capacity");
    for cure in advice["change"].as_str().unwrap().strip_prefix("set ").unwrap().split(", or ") {
        let sets = format!("--set {}", cure.replace(" with ", " --set "));
        assert_eq!(sandbox.json(&format!("run case.toml {sets} --json --no-files"))["verdict"], "healthy", "{cure}");
        assert_has(&sandbox.ok(&format!("check case.toml {sets}")), "nothing looks likely to hurt");
    }
}

#[test]
fn a_hot_partition_is_found_behind_an_autoscaler() {
    let sandbox = case("hot-partition-autoscaled");
    assert_has(&one_line(&sandbox.ok("check case.toml")), "orders-0 is a hot partition");
    let (_, findings) = replayed(&sandbox, "");
    assert_eq!(findings[0]["figure"], "max_delay_ms");
    assert!(findings[0]["to"].as_i64().unwrap() <= 60_000, "{findings:?}");
}

#[test]
fn a_lost_zone_is_helped_by_the_session_and_not_by_evicting_the_survivors() {
    let (answer, findings) = replayed(&case("zone-loss"), "");
    assert_has(&answer, "governed by session.timeout.ms (45 s)");
    assert_eq!(flags(&findings[0]), "--set 'session.timeout.ms=10000'");
    assert!(findings[0]["to"].as_i64().unwrap() <= 35_000, "{findings:?}");
    assert!(findings.iter().all(|finding| !flags(finding).contains("max.poll.interval.ms")), "{findings:?}");
}

#[test]
fn a_worker_that_is_stuck_for_ever_is_freed_by_a_call_timeout() {
    let scenario = "duration = '2m'\ntopics.t = { partitions = 2, rate = 20 }
        consumers.w = { count = 1, process_time = '10ms', workers = 4, queue = 100 }
        events = [{ at = '10s', action = 'poison', partition = 1, cost = 'forever' }]";
    let (answer, _) = replayed(&Sandbox::holding("case.toml", scenario), "");
    assert_has(&answer, "1. --set call_timeout=10s: stalled → healthy, by giving up on slow records");
}

#[test]
fn flags_replay_after_the_users_own() {
    let sandbox = Sandbox::holding("case.toml", CRASH.replace("\"crash\"", "\"stop\""));
    let own = "--assignor roundrobin --set session.timeout.ms=20000 --set on_revoke=2s --seed 7";
    let (_, findings) = replayed(&sandbox, own);
    assert!(findings.iter().any(|finding| flags(finding).contains("=cooperative-sticky")), "{findings:?}");
}

#[test]
fn a_longer_session_is_priced_under_a_crash() {
    let scenario = CRASH.replace("\"crash\"", "\"gc_pause\"\nfor = \"15s\"") + "[goal]\nevictions = 0\n";
    let (answer, findings) = replayed(&Sandbox::holding("case.toml", scenario), "");
    let mut worse = findings[0]["worse"].as_array().unwrap().iter();
    assert!(worse.any(|cost| cost["incident"] == "crash" && cost["figure"] == "longest_stall_ms"), "{findings:?}");
    assert_has(&answer, "evictions 1 → 0. Worse:");
}

#[test]
fn every_form_has_the_same_findings_and_keeps_names_as_text() {
    let pool = "<b>|w";
    let scenario = format!(
        "duration = '1m'\ntopics.a = {{ partitions = 8, rate = 300 }}\ntopics.b.partitions = 1
        consumers.'{pool}' = {{ count = 2, topics = ['a'], process_time = '10ms' }}
        consumers.other = {{ count = 1, topics = ['b'] }}"
    );
    let sandbox = Sandbox::holding("case.toml", scenario);
    let (answer, findings) = replayed(&sandbox, "");
    assert_has(&flags(&findings[0]), &format!("consumers.{pool}.count="));
    let (markdown, page) = (sandbox.ok("run case.toml --markdown --no-files"), sandbox.read("out/report.html"));
    for (text, name) in [(answer, pool), (markdown, r"\<b\>\|w"), (page, "&lt;b&gt;|w")] {
        assert_has(&text, &format!("consumers.{name}.count="));
        assert_has(&text.to_lowercase(), "falling behind → healthy");
    }
}

#[test]
fn findings_are_the_same_with_any_threads_seeds_and_output() {
    let sandbox = Sandbox::crash();
    sandbox.ok("run crash.toml --out a");
    sandbox.command("run crash.toml --seeds 3 --json --out b").env("RAYON_NUM_THREADS", "1").assert().success();
    assert_eq!(sandbox.read("a/findings.json"), sandbox.read("b/findings.json"));
}

#[test]
fn a_quiet_group_gets_no_findings_and_a_hopeless_one_is_told_what_was_tried() {
    let quiet = CRASH.split("[[events]]").next().unwrap();
    let (answer, findings) = replayed(&Sandbox::holding("case.toml", quiet), "");
    assert!(findings.is_empty() && !answer.contains("help"), "{answer}");
    let all_frozen = CRASH.replace("\"crash\"", "\"gc_pause\"\nfor = \"8s\"").replace("worker-3", "worker");
    let (answer, _) = replayed(&Sandbox::holding("case.toml", all_frozen), "");
    assert_has(&answer, "No setting that was tried helps with the longest stall: session.timeout.ms=6000");
    assert!(!answer.contains("governed"), "{answer}");
}

#[test]
fn an_alert_that_fires_with_no_fault_is_too_low_and_not_the_incidents() {
    let sandbox = Sandbox::new();
    let answers = [sandbox.ok("run 12x96-article --out out"), sandbox.ok("run 12x96-article --markdown --no-files")];
    for text in answers.into_iter().chain([sandbox.read("out/report.html")]) {
        assert!(one_line(&text).contains("lag alert at 10,000 is too low") && !text.contains("Lag alert at"), "{text}");
    }
    assert_eq!(sandbox.json("run 12x96-article --json --no-files")["alert_at_ms"], 0);
    let higher = sandbox.ok("run 12x96-article --set alert.lag=30000 --no-files --markdown");
    assert!(higher.contains("Lag alert at") && !higher.contains("too low"), "{higher}");
}

/// One topic, one pool `app`, and the rest of the scenario.
fn group(duration: &str, topic: &str, pool: &str, rest: &str) -> Sandbox {
    let text = format!("duration = '{duration}'\ntopics.orders = {{ {topic} }}\nconsumers.app = {{ {pool} }}\n{rest}");
    Sandbox::holding("case.toml", text)
}

fn markdown(sandbox: &Sandbox) -> String {
    one_line(&sandbox.ok("run case.toml --markdown --no-files")).replace('\\', "")
}

#[test]
fn a_shorter_timer_is_priced_first_under_an_incident_that_the_old_one_survives() {
    for (pool, event, flag, incident) in [
        ("client = 'librdkafka', kubernetes = {}", "'crash'", "session.timeout.ms=10000", "GC pause of 20 s"),
        ("client = 'sarama'", "'gc_pause', for = '15s'", "session.timeout.ms=6000", "GC pause of 6 s"),
        ("client = 'java'", "'block'", "max.poll.interval.ms=60000", "hang of 120 s"),
    ] {
        let events = format!("events = [{{ at = '1m', target = 'app-0', action = {event} }}]");
        let sandbox = group("10m", "partitions = 12, rate = 60", &format!("count = 4, {pool}"), &events);
        let (_, findings) = replayed(&sandbox, "");
        let finding = findings.iter().find(|finding| flags(finding).contains(flag)).expect(flag);
        assert_eq!(finding["incidents"][0], incident);
        assert_has(&markdown(&sandbox), &format!("Evictions 0 → 1 in a {incident}"));
    }
}

#[test]
fn a_change_that_helped_and_was_dropped_is_not_said_to_be_of_no_help() {
    // With one broker, no idle fetcher keeps the hung member in the group.
    let blocked = "broker.count = 1\nevents = [{ at = '5s', action = 'block', target = 'app-0' }]";
    let pool = "count = 3, client = 'kafkajs', process_time = '30ms'";
    let unsteady = group("1m", "partitions = 1, rate = 40, record_size = 100", pool, blocked);
    let poisoned = "events = [{ at = '5s', action = 'poison', partition = 0, cost = '6m' }]";
    let topic = "partitions = 6, rate = 5, backlog = 2000, record_size = 100";
    let harmful = group("20s", topic, "count = 1, process_time = '30ms'", poisoned);
    for (sandbox, words) in [
        (unsteady, "on this seed, but not over the next ones: workers=2."),
        (harmful, "but does harm of its own: workers=8."),
    ] {
        let (answer, _) = replayed(&sandbox, "");
        assert_has(&answer, words);
        assert!(!answer.contains("No setting"), "{answer}");
    }
}

#[test]
fn the_governing_change_is_shown_however_little_room_there_is() {
    let pool = "count = 4, process_time = '200ms', kubernetes.liveness = '60s', startup_time = '20s'";
    let crash = "events = [{ at = '30s', action = 'crash', target = 'app-1' }]";
    let (answer, _) = replayed(&group("10m", "partitions = 12, rate = 40", pool, crash), "");
    assert_has(&answer, "The loop is governed by max.poll.records (500).");
    assert_has(&answer, "--set max.poll.records=100: livelock → falling behind. Worse: longest delay");
}

#[test]
fn a_pool_grows_no_more_than_it_needs_and_that_is_a_price() {
    let zone = "events = [{ at = '1m', action = 'crash', target = ['app-0', 'app-3', 'app-6'] }]";
    let sandbox = group("10m", "partitions = 48, rate = 3000", "count = 9, process_time = '2.2ms'", zone);
    assert_has(&replayed(&sandbox, "").0, "1. --set count=11: falling behind → healthy. Worse: members 9 → 11");
    let pool = "count = 4, process_time = '8ms', startup_time = '20s', autoscale = { min = 1, max = 24, lag_threshold = 5000 }";
    let (_, findings) = replayed(&group("1h", "partitions = 24, rate = 400", pool, ""), "");
    assert_eq!(findings[0]["flags"][1], "autoscale.min=4");
}

#[test]
fn a_crash_just_before_the_end_points_to_the_session() {
    let crash = "events = [{ at = '110s', action = 'crash', target = 'app-0' }]";
    let (_, findings) =
        replayed(&group("2m", "partitions = 12, rate = 500", "count = 3, process_time = '2ms'", crash), "");
    assert_eq!(findings[0]["flags"][1], "session.timeout.ms=10000");
}

#[test]
fn a_slow_callback_is_named() {
    let pool = "count = 6, process_time = '1ms', on_assign_per_partition = '3s', on_revoke = '2s'";
    let scale = "events = [{ at = '1m', action = 'scale', count = 8 }]";
    let (answer, _) = replayed(&group("10m", "partitions = 48, rate = 1000", pool, scale), "");
    assert_has(&answer, "governed by on_assign_per_partition (3 s)");
    assert_has(&answer, "1. --set on_assign_per_partition=500ms");
}

#[test]
fn a_rollout_to_an_incompatible_assignor_lists_both_and_keeps_its_readiness() {
    let rest = "config.partition.assignment.strategy = 'range'
        events = [{ at = '30s', action = 'rollout', config.partition.assignment.strategy = 'cooperative-sticky' }]";
    let pool = "count = 6, process_time = '2ms', startup_time = '10s', kubernetes.ready = '20s'";
    let sandbox = group("10m", "partitions = 24, rate = 1000", pool, rest);
    let (_, findings) = replayed(&sandbox, "");
    assert_eq!(findings[0]["flags"][1], "events.0.config.partition.assignment.strategy=cooperative-sticky,range");
    assert!(!markdown(&sandbox).contains("ready=started"));
}

#[test]
fn one_partition_is_counted_in_the_singular() {
    let advice = one_line(&group("1m", "partitions = 1, rate = 1", "count = 3", "").ok("check case.toml"));
    assert_has(&advice, "share 1 partition, so");
    assert_has(&advice, "at most 1 member, or");
}
