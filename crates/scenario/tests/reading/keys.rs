use rebalance_sim_scenario::{Action, Amount, Distribution, Ready, Scenario, Start, json_schema};
use serde_json::Value;
use trace::{BrokerConfig, ConsumerConfig, Figure, Protocol, Time, TopicId, Verdict};

use crate::overlay::IMPORTING;
use crate::{EVERYTHING, SMALL, assert_repeats, assert_says, changed, secs, small};

#[test]
fn the_shortest_file_gets_kafkas_defaults() {
    let scenario = small("");
    assert_eq!((scenario.name.as_str(), scenario.seed, scenario.start), ("test", 1, Start::Stable));
    assert_eq!(scenario.pools[0].config, ConsumerConfig::default());
    assert_eq!(scenario.broker, BrokerConfig::default());
    assert!(scenario.pools[0].properties.iter().all(|property| !property.given));
    assert_eq!(scenario.notes, [""; 0]);
}

#[test]
fn every_key_is_read_and_written_back() {
    let scenario = Scenario::parse("all.toml", EVERYTHING).unwrap();
    assert_eq!(
        scenario.topics.iter().map(|topic| &topic.name).collect::<Vec<_>>(),
        ["orders.eu", "refunds", "returns"]
    );
    assert_eq!(
        scenario.pools.iter().map(|pool| &pool.name).collect::<Vec<_>>(),
        ["worker", "audit", "go", "python", "listener"]
    );
    assert_eq!(scenario.topics[0].record_size, 2048);
    let worker = &scenario.pools[0];
    assert_eq!((worker.config.session_timeout, worker.members(), worker.commit_each_record), (secs(20), 6, true));
    assert_eq!(worker.startup_time, Distribution::Uniform { min: 1e6, max: 3e6 });
    let pods = worker.kubernetes.as_ref().unwrap();
    assert_eq!((pods.max_surge, pods.max_unavailable), (Amount::Pods(2), Amount::Percent(10)));
    assert_eq!(pods.ready, Ready::After(secs(15)));
    assert_eq!(scenario.pins[0].holds, Some(vec![(TopicId(0), 1), (TopicId(1), 0), (TopicId(1), 3)]));
    assert_eq!((scenario.broker.initial_rebalance_delay, scenario.broker.connect_time), (Time::ZERO, Time::from_ms(5)));
    assert_repeats(&scenario);
}

#[test]
fn a_file_as_people_save_it_reads_like_a_clean_one() {
    let clean = small(
        "process_time = '1500us'\n[config]\n'session.timeout.ms' = 30000\n'enable.auto.commit' = false\n\
         'partition.assignment.strategy' = ['range', 'cooperative-sticky']\n\
         [[events]]\nat = '90s'\naction = 'gc_pause'\ntarget = 'leader'",
    );
    let typed = "process_time = ' 1.5 MS '\n[config]\nsession.timeout.ms = ' 30000'\nenable.auto.commit = 'FALSE'\n\
         partition.assignment.strategy = '[class org.apache.kafka.clients.consumer.RangeAssignor, \
         COOPERATIVE_STICKY]'\n\
         [[events]]\nat = '1 min 30 s'\naction = 'GC-Pause'\ntarget = 'Leader'";
    let saved = format!("\u{feff}{}{typed}", SMALL.replace("12", "'12'").replace("= 4", "= 4.0")).replace('\n', "\r\n");
    assert_eq!(Scenario::parse("test.toml", &saved).unwrap(), clean);
}

#[test]
fn each_rollout_builds_on_the_one_before_it_in_time() {
    let scenario = small(
        "[config]\n'session.timeout.ms' = 20000\n\
         [[events]]\nat = '1m'\naction = 'rollout'\nconfig = { group.protocol = 'consumer' }\n\
         [[events]]\nat = '10s'\naction = 'rollout'\nconfig = { max.poll.records = 7 }",
    );
    let Action::Rollout { config, .. } = &scenario.events[0].action else { panic!() };
    assert_eq!((config.protocol, config.max_poll_records), (Protocol::Consumer, 7));
    assert_says(&scenario.notes[0], &["drops session.timeout.ms"]);
    assert!(scenario.pools[0].kubernetes.is_some(), "a rollout implies a Deployment");
    assert_repeats(&scenario);
}

#[test]
fn an_event_after_the_end_is_noted() {
    let scenario = changed("[[events]]\nat = '1m'\naction = 'crash'\ntarget = 'worker'", &[("duration", "30s")]);
    assert_says(&scenario.unwrap().notes[0], &["never happen"]);
}

#[test]
fn expectations_judge_a_summary() {
    let scenario = small(
        "[expect]\nverdict = ['Healthy', 'catching-up']\nlongest_stall_ms = { max = '10s' }\nlost = 0\n\
         alert_at_ms = 'never'\ncaught_up_at_ms = { min = 5 }",
    );
    let figures = [Figure::Verdict, Figure::LongestStall, Figure::Lost, Figure::AlertAt, Figure::CaughtUpAt];
    assert_eq!(Vec::from_iter(scenario.expect.iter().map(|one| one.figure)), figures);
    let held = |values| Vec::from_iter(scenario.expect.iter().zip(values).map(|(one, value)| one.holds(value)));
    let good = [Some(Verdict::CatchingUp.rank()), Some(10_000.0), Some(0.0), None, Some(5.0)];
    let bad = [Some(Verdict::Stalled.rank()), Some(10_001.0), Some(1.0), Some(3.0), None];
    assert_eq!((held(good), held(bad)), (vec![true; 5], vec![false; 5]));
    assert_eq!(scenario.expect[1].to_string(), "longest_stall_ms at most 10000");
    assert_eq!(scenario.goal, scenario.expect);
}

/// Each key of each closed table of the schema.
fn schema_keys(schema: &Value, keys: &mut Vec<String>) {
    match schema {
        Value::Object(object) => {
            if object.contains_key("required") && object.contains_key("additionalProperties") {
                keys.extend(object["properties"].as_object().unwrap().keys().cloned());
            }
            object.values().for_each(|inner| schema_keys(inner, keys));
        }
        Value::Array(items) => items.iter().for_each(|inner| schema_keys(inner, keys)),
        _ => {}
    }
}

#[test]
fn the_reference_and_the_test_file_have_every_key_of_the_schema() {
    let reference = std::fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/scenarios.md")).unwrap();
    let words = |text: &str| {
        text.split(|letter: char| !letter.is_alphanumeric() && letter != '_').map(str::to_owned).collect::<Vec<_>>()
    };
    let (documented, tested, mut keys) = (words(&reference), words(&[EVERYTHING, IMPORTING].concat()), Vec::new());
    schema_keys(&json_schema(), &mut keys);
    assert!(keys.len() > 90);
    let broker = BrokerConfig::default();
    for (key, default) in
        [("log_write", broker.log_write), ("connect_time", broker.connect_time), ("timer_slack", broker.timer_slack)]
    {
        assert_says(&reference, &[&format!("`{key}` | `\"{}ms\"`", default.ms())]);
    }
    for key in keys {
        assert!(documented.contains(&key), "{key} is not in the reference");
        assert!(
            tested.contains(&key) || ["csv", "column", "decimal", "dates"].contains(&key.as_str()),
            "{key} is not tested"
        );
    }
}
