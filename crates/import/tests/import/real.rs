//! Excerpts of what Kafka 4.4's broker and real clients logged, held against what was done to them.

use scenario::Client;

use crate::support::{Run, file, group, import_with, secs};

fn real(names: &[&str], wanted: &str) -> Run {
    let texts: Vec<String> = names.iter().map(|name| file("real", name)).collect();
    let files: Vec<(&str, &str)> = names.iter().copied().zip(texts.iter().map(String::as_str)).collect();
    import_with(&files, &group(wanted))
}

/// Each event's action, its seconds after the first, and how long it lasted.
#[track_caller]
fn assert_story(run: &Run, truth: &[(&str, f64, f64)]) {
    let events = &run.imported.scenario.events;
    assert_eq!((run.members(), events.len()), (3, truth.len()), "{}", run.imported.text);
    for (event, &(action, after, lasting)) in events.iter().zip(truth) {
        let misses = [(event.at - events[0].at).secs_f64() - after, event.lasting.unwrap().mean() / 1e6 - lasting];
        assert!(event.action.name() == action && misses.iter().all(|miss| miss.abs() < 1.5), "{}", run.imported.text);
    }
}

/// One member was stopped for 3 s. Ten seconds later another hung for 18 s, with a poll interval of 7 s.
#[test]
fn a_restart_and_a_hang_come_back_from_the_clients_log_with_or_without_the_brokers() {
    for wanted in ["classic-static-1", "uniform-4"] {
        for files in [&["hang-clients.log"][..], &["hang-clients.log", "hang-broker.log"]] {
            let run = real(files, wanted);
            assert_story(&run, &[("stop", 0.0, 3.0), ("block", 10.0, 18.0)]);
            assert_eq!((run.config().max_poll_interval, run.topic_names().len()), (secs(7), 1));
            assert_eq!((run.config().instance_id.is_some(), run.summary.evictions), (wanted.contains("static"), 1));
        }
    }
}

#[test]
fn a_broker_alone_sees_a_hang_only_if_the_client_gives_its_reason() {
    let actions = |wanted| -> Vec<&str> {
        real(&["hang-broker.log"], wanted).imported.scenario.events.iter().map(|event| event.action.name()).collect()
    };
    assert_eq!(actions("classic-2"), ["stop", "block"]);
    assert_eq!(actions("uniform-static-3"), ["stop", "stop"]);
}

#[test]
fn the_brokers_own_settings_come_from_its_log() {
    let broker = real(&["hang-broker.log"], "uniform-4").imported.scenario.broker;
    assert_eq!((broker.consumer_session_timeout, broker.consumer_heartbeat_interval), (secs(8), secs(2)));
}

#[test]
fn a_client_that_was_dropped_is_taken_to_have_paused() {
    assert_story(&real(&["silence-clients.log"], "three-brokers-pause-cooperative-1"), &[("gc_pause", 0.0, 12.0)]);
    let cut_off = real(&["silence-clients.log"], "disconnect-uniform-5");
    assert_eq!((cut_off.events().len(), cut_off.imported.scenario.broker.consumer_heartbeat_interval), (1, secs(2)));
    assert!(cut_off.events()[0].starts_with("gc_pause") && cut_off.summary.evictions == 1);
}

/// Of three kafka-go processes, one was stopped for 10 s. Another was frozen from 22 s to 38 s after that stop.
#[test]
fn kafka_gos_own_log_has_its_settings_a_restart_and_an_eviction() {
    let run = real(&["kafka-go.log"], "billing");
    assert_eq!((run.pool().client, run.members(), run.assignors().as_str()), (Client::KafkaGo, 3, "roundrobin"));
    assert_eq!(run.topics(), [("credits", 2, 0), ("invoices", 4, 0)]);
    assert_eq!((run.config().heartbeat_interval, run.config().metadata_max_age), (secs(2), secs(5)));
    let events = run.events();
    assert!(
        matches!(&events[..], [stop, pause] if stop.ends_with("for 10") && pause.starts_with("gc_pause")),
        "{events:?}"
    );
}

#[test]
fn kafka_gos_member_ids_have_a_space_in_them() {
    let run = real(&["kafka-go-broker.log"], "billing");
    run.says("5 joins, 1 clean leave, 1 session timeout");
    assert_eq!((run.pool().client, run.members()), (Client::KafkaGo, 3));

    let id = "app@pod (github.com/segmentio/kafka-go)";
    let table =
        format!("GROUP CONSUMER-ID HOST CLIENT-ID #PARTITIONS\ng {id}-1 /10.0.0.1 {id} 2\ng {id}-2 /10.0.0.1 {id} 2\n");
    let run = import_with(&[("members.txt", &table)], &group("g"));
    assert_eq!((run.pool().client, run.members(), run.sets("group.instance.id")), (Client::KafkaGo, 2, false));
}

/// One of two aiokafka processes was frozen for longer than its session.
#[test]
fn aiokafkas_log_has_an_eviction_and_tells_a_stop_from_a_poll_timeout() {
    let run = real(&["aiokafka.log"], "scoring");
    assert_eq!((run.pool().client, run.members(), run.topic_names()), (Client::Aiokafka, 2, vec!["orders"]));
    assert_eq!((run.events().len(), run.summary.evictions, run.assignors().as_str()), (1, 1, "range"));

    let last_action = |messages: &[&str]| {
        let lines = messages.iter().map(|message| format!("scoring-0  | 2027-01-03 02:40:00,000 INFO {message}\n"));
        let text = file("real", "aiokafka.log") + &lines.collect::<String>();
        import_with(&[("aiokafka.log", &text)], &group("scoring")).imported.scenario.events.pop().unwrap().action.name()
    };
    let (leave, revoke) =
        ("LeaveGroup request succeeded", "Revoking previously assigned partitions set() for group scoring");
    assert_eq!((last_action(&[leave]), last_action(&[leave, revoke])), ("stop", "block"));
}
