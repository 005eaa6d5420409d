use rebalance_sim_scenario::{Distribution, Draft, Quantity, Scenario, Unit};
use trace::{Assignor, CommitMode, Protocol};

use crate::{EVERYTHING, SMALL, assert_says, changed, complaint, secs};

fn draft(more: &str) -> Draft {
    Draft::parse("test.toml", &format!("{SMALL}{more}")).unwrap()
}

#[test]
fn a_property_that_is_set_beats_the_pools_own() {
    let changes = [("session.timeout.ms", "10000"), ("enable.auto.commit", "true"), ("client.id", "{member}")];
    let scenario = changed("commit = 'sync'\nconfig.session.timeout.ms = 20000", &changes).unwrap();
    let config = &scenario.pools[0].config;
    assert_eq!((config.session_timeout, config.commit), (secs(10), CommitMode::Auto));
    assert_eq!(config.client_id.as_deref(), Some("{member}"));
}

#[test]
fn paths_reach_every_part() {
    let mut draft = Draft::parse("all.toml", EVERYTHING).unwrap();
    for (key, value) in [
        ("topics.orders.eu.rate", "5"),
        ("topics.orders.eu.weights.1", "2"),
        ("consumers.audit.process_time", "{ mean = '3ms' }"),
        ("consumers.worker.config.max.poll.records", "9"),
        ("events.6.for", "1m"),
        ("group.max.size", "50"),
        ("shutdown_time", "7s"),
    ] {
        draft.set(key, value).unwrap();
    }
    draft.unset("group.instance.id").unwrap();
    let scenario = draft.check().unwrap();
    assert_eq!((scenario.topics[0].peak_rate(), &scenario.topics[0].weights[..]), (5.0, &[3.0, 2.0][..]));
    assert_eq!(scenario.pools[1].process_time, Distribution::Exponential { mean: 3e3 });
    assert_eq!((scenario.pools[0].config.max_poll_records, &scenario.pools[0].config.instance_id), (9, &None));
    assert_eq!((scenario.events[6].lasting, scenario.broker.max_size), (Some(secs(60).into()), 50));
    assert!(scenario.pools.iter().all(|pool| pool.shutdown_time == secs(7).into()));
}

#[test]
fn a_wrong_change_is_blamed_rather_than_the_file() {
    let cases = [
        ("session.timout.ms", "1", "did you mean `session.timeout.ms`?"),
        ("worker.count", "1", "did you mean `consumers.worker.count`?"),
        ("consumers.wroker.count", "1", "did you mean `worker`?"),
        ("consumers.worker.cuont", "1", "did you mean `count`?"),
        ("events.0.for", "1s", "no events"),
        ("duration", "soon", "must be a time"),
    ];
    for (key, value, help) in cases {
        assert_says(&complaint(changed("", &[(key, value)])), &[&format!("(--set {key})"), help]);
    }
}

#[test]
fn another_protocol_drops_what_it_refuses_and_says_so() {
    let mut draft = draft("config.session.timeout.ms = 20000\n[config]\nheartbeat.interval.ms = 1000");
    draft.set_assignor(Assignor::ServerRange);
    draft.make_static();
    let scenario = draft.check().unwrap();
    let config = &scenario.pools[0].config;
    assert_eq!((config.protocol, &config.assignors[..]), (Protocol::Consumer, &[Assignor::ServerRange][..]));
    assert_eq!(config.instance_id.as_deref(), Some("{member}"));
    assert_says(&scenario.notes[0], &["heartbeat.interval.ms, session.timeout.ms"]);
}

#[test]
fn an_assignor_that_the_client_lacks_is_an_error() {
    let mut draft = draft("client = 'kafkajs'");
    draft.set_assignor(Assignor::Sticky);
    assert_says(&complaint(draft.check()), &["--assignor sticky", "choose from roundrobin"]);
}

#[test]
fn events_are_replaced_and_members_pinned() {
    let mut draft = draft("[[events]]\nat = '1s'\naction = 'crash'\ntarget = 'worker'");
    draft.replace_events("[[events]]\nat = '2s'\naction = 'coordinator_outage'").unwrap();
    draft.merge("[members.worker-1]\nleader = true\n[consumers.worker]\nworkers = 2").unwrap();
    let scenario = draft.check().unwrap();
    assert_eq!(scenario.events.iter().map(|event| event.action.name()).collect::<Vec<_>>(), ["coordinator_outage"]);
    assert_eq!((scenario.pins[0].leader, scenario.pools[0].count, scenario.pools[0].workers), (true, 4, 2));
}

#[test]
fn a_keys_value_comes_with_its_unit() {
    let scenario = Scenario::parse("all.toml", EVERYTHING).unwrap();
    for (key, value, unit) in [
        ("max.poll.interval.ms", 300_000.0, Unit::Millis),
        ("consumers.audit.config.session.timeout.ms", 45_000.0, Unit::Millis),
        ("consumers.worker.process_time.p99", 80_000.0, Unit::Micros),
        ("consumers.audit.count", 1.0, Unit::Count),
        ("events.6.for", 10e6, Unit::Micros),
        ("events.1.factor", 2.5, Unit::Number),
        ("record_size", 2048.0, Unit::Bytes),
    ] {
        assert_eq!(scenario.quantity(key), Some(Quantity { value, unit }), "{key}");
    }
    assert_eq!(scenario.quantity("consumers.worker.process_time"), None);
}

#[test]
fn a_value_that_is_set_is_assumed_no_longer() {
    let left = |key, value| {
        let mut draft = Draft::parse("all.toml", crate::EVERYTHING).unwrap();
        draft.set(key, value).unwrap();
        draft.check().map(|scenario| scenario.assumed.join(" "))
    };
    let [startup, rate, session] = ["consumers.worker.startup_time", "topics.orders.eu.rate", "session.timeout.ms"];
    assert_eq!(left("seed", "2").unwrap(), [startup, rate, session].join(" "));
    assert_eq!(left("topics.refunds.rate", "2").unwrap(), [startup, rate, session].join(" "));
    assert_eq!(left("rate", "2").unwrap(), [startup, session].join(" "));
    assert_eq!(left("consumers.worker.startup_time.max", "9s").unwrap(), [rate, session].join(" "));
    assert_eq!(left("config.session.timeout.ms", "9000").unwrap(), [startup, rate].join(" "));
    for stray in ["consumers.wroker.count", "consumers.worker.cuont", "rate", "sasl.password"] {
        assert!(left("assumed", stray).unwrap_err().to_string().contains("no value of this scenario"), "{stray}");
    }
}
