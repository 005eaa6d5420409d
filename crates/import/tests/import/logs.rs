//! Logs in the words of Kafka 2.x to 4.x and librdkafka, and in the wrappings that reach users.

use std::io::{self, Read};

use rebalance_sim_import::{Files, Options, Severity};
use scenario::{Client, Start};

use crate::support::{Run, file, group, import, import_with, secs};

const UUID: &str = "-0d8524a4-e9a3-4581-a3b8-9cb6bc0d529a";

/// A broker's log. Each line starts with its minutes and seconds, and `~` ends a member id.
fn broker(lines: &str) -> String {
    let line = |line: &str| {
        let (time, text) = line.trim().split_once(' ').unwrap();
        format!("[2024-01-31 23:{time},000] INFO [GroupCoordinator 1]: {}\n", text.replace('~', UUID))
    };
    lines.trim().lines().map(line).collect()
}

#[test]
fn a_2x_broker_tells_of_joins_and_leaves_without_counts() {
    let run = import("server.log", &broker("
        00:00 Preparing to rebalance group g in state PreparingRebalance with old generation 4 (__consumer_offsets-3) (reason: Adding new member c~ with group instanceid None)
        00:03 Stabilized group g generation 5 (__consumer_offsets-3)
        01:00 Member[group.instance.id None, member.id a~] in group g has left, removing it from the group
        01:00 Preparing to rebalance group g in state PreparingRebalance with old generation 5 (__consumer_offsets-3) (reason: removing member a~ on LeaveGroup)
        01:20 Preparing to rebalance group g in state PreparingRebalance with old generation 6 (__consumer_offsets-3) (reason: Adding new member d~)
        03:00 Member b~ in group g has failed, removing it from the group"));
    assert_eq!(run.members(), 2);
    assert_eq!(run.events(), ["scale to 3 at 30", "stop worker-1 at 90 for 20", "crash worker-0 at 166"]);
}

#[test]
fn a_poll_timeout_is_a_hang_that_lasts_until_the_rejoin() {
    let run = import("server.log", &broker("
        00:00 Stabilized group g generation 5 (__consumer_offsets-3) with 2 members
        10:00 Member MemberMetadata(memberId=a~, groupInstanceId=None, clientId=a, clientHost=/10.0.0.1, sessionTimeoutMs=10000, rebalanceTimeoutMs=60000, supportedProtocols=List(cooperative-sticky)) has left group g through explicit `LeaveGroup`; client reason: consumer poll timeout has expired.
        10:03 Stabilized group g generation 6 (__consumer_offsets-3) with 1 members
        10:30 Dynamic member with unknown member id joins group g in Stable state. Created a new member id a-2~ and request the member to rejoin with this id.
        10:31 Dynamic member with unknown member id joins group g in Stable state. Created a new member id ghost~ and request the member to rejoin with this id.
        10:41 Pending member ghost~ in group g has been removed after session timeout expiration.
        10:41 Stabilized group g generation 7 (__consumer_offsets-3) with 2 members"));
    assert_eq!((run.events(), run.summary.evictions), (vec!["block worker-1 at 30 for 90".to_owned()], 1));
}

#[test]
fn a_static_members_restart_brings_no_rebalance() {
    let run = import("server.log", &broker("
        00:00 Stabilized group g generation 5 (__consumer_offsets-3) with 3 members
        05:00 Static member with groupInstanceId=pod-1 and unknown member id joins group g in Stable state. Replacing previously mapped member pod-1~ with this groupInstanceId."));
    assert_eq!((run.events(), run.summary.generations), (vec!["stop worker-2 at 30 for 2".to_owned()], 0));
}

#[test]
fn a_session_that_ends_early_gives_an_estimate_of_the_setting() {
    let run = import(
        "server.log",
        &broker(
            "
        00:00 Stabilized group g generation 5 (__consumer_offsets-3) with 3 members
        00:10 Member a~ in group g has failed, removing it from the group",
        ),
    );
    assert!(run.line("\"session.timeout.ms\" = 10000").contains("an estimate"));
}

#[test]
fn since_and_until_cut_out_the_incident() {
    let log = broker("
        00:00 Group g with generation 1 is now empty (__consumer_offsets-3)
        01:00 Preparing to rebalance group g in state PreparingRebalance with old generation 1 (reason: Adding new member a~)
        01:03 Stabilized group g generation 2 (__consumer_offsets-3) with 5 members
        20:00 Member a~ in group g has left, removing it from the group
        20:03 Stabilized group g generation 3 (__consumer_offsets-3) with 4 members
        40:00 Member b~ in group g has left, removing it from the group
        40:03 Stabilized group g generation 4 (__consumer_offsets-3) with 3 members
        50:00 Member c~ in group g has left, removing it from the group");
    let whole = import("server.log", &log);
    assert_eq!((whole.imported.scenario.start, whole.members(), whole.events().len()), (Start::Stable, 5, 3));
    let options = Options { since: "2024-01-31 23:30".parse().ok(), until: "23:45".parse().ok(), ..Options::default() };
    let part = import_with(&[("server.log", &log)], &options);
    assert_eq!((part.members(), part.events()), (4, vec!["stop worker-3 at 30".to_owned()]));
}

#[test]
fn librdkafkas_warnings_give_the_poll_interval_and_the_hang() {
    let log = "%4|1700000000.500|MAXPOLL|rdkafka#consumer-1| [thrd:main]: Application maximum poll interval (60000ms) \
        exceeded by 226ms (adjust max.poll.interval.ms for long-running message processing): leaving group\n\
        %4|1700000300.500|SESSTMOUT|rdkafka#consumer-1| [thrd:main]: Consumer group session timed out (in join-state \
        steady) after 45018 ms without a successful response from the group coordinator";
    let run = import_with(&[("app.log", log)], &Options { consumers: Some(4), ..Options::default() });
    assert_eq!((run.pool().client, run.config().max_poll_interval, run.members()), (Client::Librdkafka, secs(60), 4));
    assert_eq!(run.events(), ["block worker-3 at 30 for 61", "gc_pause worker-3 at 344 for 46"]);
}

#[test]
fn the_wrapping_of_a_log_changes_nothing() {
    let wrappings: [fn(&str) -> String; 6] = [
        |line| format!("app-1  | {line}"),
        |line| format!("[pod/app-7d9f/app] {line}"),
        |line| format!("\x1b[32m{}", line.replacen(" --- ", "\x1b[0m --- ", 1)),
        |line| serde_json::json!({"log": format!("{line}\n"), "stream": "stdout"}).to_string(),
        |line| serde_json::json!({"log": serde_json::json!({"message": line}).to_string()}).to_string(),
        |line| line.trim_start_matches("2024-09-17 ").replace("10:02:", "23:59:").replace("10:04:", "00:01:"),
    ];
    for name in ["client-rebalance.log", "config-dump-spring.log"] {
        let text = file("samples", name);
        for wrap in wrappings {
            let wrapped: Vec<String> = text.lines().map(wrap).collect();
            assert_eq!(import(name, &wrapped.join("\n")).imported.scenario, import(name, &text).imported.scenario);
        }
    }
}

#[test]
fn a_block_on_one_line_is_read() {
    for newline in [" ", "\\n\\t", "#012#011"] {
        let parts = ["ConsumerConfig values:", "client.rack = ", "group.id = g", "max.poll.records = 7"];
        let run = import("app.log", &parts.join(newline));
        assert_eq!((run.group(), run.limits()[3]), ("g", 7));
    }
}

#[test]
fn an_old_client_has_the_old_defaults() {
    let log = "12:00:00.000 INFO Kafka version: 2.3.1\n\
        12:00:01.000 INFO [Consumer clientId=consumer-1, groupId=g] Setting newly assigned partitions: t-7, t-2";
    let run = import("app.log", log);
    assert_eq!((run.limits()[0], run.assignors().as_str(), run.topics()), (10_000, "range", vec![("t", 8, 0)]));
}

#[test]
fn a_replay_keeps_the_pods_and_no_replay_keeps_the_group_whole() {
    let manifest = "apiVersion: apps/v1\nkind: Deployment\nmetadata: {name: app}\nspec: {replicas: 3}";
    let log = file("samples", "broker-rebalance.log");
    let files = [("app.yaml", manifest), ("server.log", &log)];
    let replay = import_with(&files, &group("loyalty-points"));
    assert_eq!((replay.summary.generations, replay.summary.evictions), (3, 1));
    let shape = import_with(&files, &Options { no_replay: true, ..group("loyalty-points") });
    assert_eq!((shape.members(), shape.events()), (4, vec!["rollout at 30".to_owned()]));
}

/// A member joins and leaves every second.
struct Churn {
    second: u32,
    rest: io::Cursor<String>,
}

impl Read for Churn {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.rest.position() == self.rest.get_ref().len() as u64 && self.second < 6_000 {
            self.second += 1;
            let (n, what) =
                (self.second, ["joins the consumer group", "left the consumer group"][self.second as usize % 2]);
            self.rest = io::Cursor::new(format!("{}.000 [GroupId g] Member m{} {what}\n", 1_700_000_000 + n, n / 2));
        }
        self.rest.read(buffer)
    }
}

#[test]
fn only_the_end_of_an_endless_log_is_kept() {
    let options = Options::default();
    let mut files = Files::new(&options);
    files.read("server.log", Churn { second: 0, rest: io::Cursor::default() }).unwrap();
    let imported = files.import().unwrap();
    assert!(imported.notes.iter().any(|note| note.severity == Severity::Warning && note.text.contains("--since")));
    assert_eq!(imported.scenario.events.len(), 2_500);
}

#[test]
fn lag_stays_on_the_partition_that_has_it() {
    let table = "GROUP TOPIC PARTITION CURRENT-OFFSET LOG-END-OFFSET LAG\ng t 2 0 900 900\ng t 0 5 8 3\ng t 3 1 1 0";
    assert!(import("describe.txt", table).line("backlog").starts_with("backlog = [3, 0, 900] "));
    let narrower = Options { partitions: vec![(None, 2)], ..Options::default() };
    assert!(import_with(&[("describe.txt", table)], &narrower).line("backlog").starts_with("backlog = 903 "));
}

fn logged(name: &str) -> Run {
    import(name, &file("logs", name))
}

#[test]
fn a_poll_interval_that_librdkafka_ran_with_bounds_its_session() {
    let run = logged("maxpoll.log");
    assert_eq!((run.limits()[0], run.limits()[2], run.summary.evictions), (20_000, 20_000, 2));
    assert_eq!(run.events(), ["block worker-0 at 30 for 21", "block worker-0 at 56 for 21"]);
    assert!(run.notes(Severity::Refused).is_empty() && run.line("\"session.timeout.ms\"").contains("an estimate"));

    let log = file("logs", "maxpoll.log");
    let with = |settings| import_with(&[("app.properties", settings), ("app.log", &log)], &Options::default());
    assert_eq!(with("group.id=g\nsession.timeout.ms=8000").limits()[0], 8_000);
    let outdated = with("group.id=g\nsession.timeout.ms=30000");
    assert_eq!((outdated.limits()[0], outdated.limits()[2]), (20_000, 20_000));
    outdated.says("conflict: session.timeout.ms is 30000 here");
}

#[test]
fn a_session_that_ran_was_within_the_brokers_bounds_and_above_the_heartbeat() {
    let run = import("app.log", &file("logs", "maxpoll.log").replace("20000ms", "3000ms"));
    assert_eq!((&run.limits()[..3], run.notes(Severity::Refused)), (&[3_000, 1_000, 3_000][..], vec![]));
    assert_eq!(run.imported.scenario.broker.min_session_timeout, secs(3));

    let never_joined = import("app.log", "ConsumerConfig values: group.id = g session.timeout.ms = 5000");
    assert!(never_joined.notes(Severity::Refused)[0].contains("INVALID_SESSION_TIMEOUT"));
}

#[test]
fn librdkafkas_own_timeout_bounds_its_session() {
    let line = |at: u32, ms: u32| {
        format!(
            "%4|1700000{at}.500|SESSTMOUT|rdkafka#consumer-1| [thrd:main]: Consumer group session timed out (in \
             join-state steady) after {ms} ms without a successful response from the group coordinator\n"
        )
    };
    assert_eq!(import("app.log", &(line(100, 10_412) + &line(300, 31_007))).limits()[0], 10_000);
}

#[test]
fn a_generation_with_no_count_still_starts_the_sessions() {
    let run = logged("old-broker.log");
    assert!(run.line("\"session.timeout.ms\" = 10000").contains("an estimate"));
    assert_eq!((run.events(), run.summary.evictions), (vec!["crash worker-0 at 30".to_owned()], 1));
}

#[test]
fn a_2_8_broker_has_its_own_words_for_a_static_members_return() {
    let run = logged("static-2.8.log");
    assert_eq!((run.events(), run.summary.generations), (vec!["stop worker-2 at 30 for 2".to_owned()], 0));
    assert_eq!((run.members(), run.config().instance_id.is_some()), (3, true));
}

#[test]
fn an_error_that_the_client_ignores_is_no_event() {
    let log = file("logs", "stale-heartbeat.log");
    let without: Vec<&str> = log.lines().filter(|line| !line.contains("stale")).collect();
    let run = import("app.log", &log);
    assert_eq!(run.imported.scenario, import("app.log", &without.join("\n")).imported.scenario);
    assert_eq!(run.summary.evictions, 0);
}
