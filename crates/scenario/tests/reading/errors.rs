use rebalance_sim_scenario::{Scenario, limits};

use crate::{SMALL, assert_says, changed, complaint, parse, small};

fn event(lines: &str) -> String {
    format!("[[events]]\nat = '10s'\n{lines}")
}

#[test]
fn a_mistake_gets_its_line_and_a_suggestion() {
    let cases = [
        ("proces_time = '1ms'".to_owned(), 7, "did you mean `process_time`?"),
        ("process_time = 5".to_owned(), 7, "add a unit: \"5s\""),
        ("process_time = '5M'".to_owned(), 7, "minutes or months"),
        ("process_time = '-1s'".to_owned(), 7, "negative"),
        ("process_time = { p50 = '1s' }".to_owned(), 7, "`p50` and `p99`"),
        ("client = 'librdkafak'".to_owned(), 7, "did you mean `librdkafka`?"),
        ("topics = ['order']".to_owned(), 7, "did you mean `orders`?"),
        ("seed = 2".to_owned(), 7, "at the top of the file"),
        ("max.poll.records = 2".to_owned(), 7, "under [config]"),
        ("[topics.a.b]\npartitions = 1".to_owned(), 7, "[topics.\"a.b\"]"),
        ("[config]\nsession.timout.ms = 1".to_owned(), 8, "did you mean `session.timeout.ms`?"),
        ("[config]\n'session.timeout.ms' = '30s'".to_owned(), 8, "write 30000"),
        ("[config]\n'max.poll.records' = 1\nmax.poll.records = 2".to_owned(), 9, "set twice"),
        ("[config]\n'group.max.size' = 9".to_owned(), 8, "under [broker]"),
        ("[config]\n'partition.assignment.strategy' = 'cooperative'".to_owned(), 8, "`cooperative-sticky`?"),
        ("[config]\n'partition.assignment.strategy' = 'uniform'".to_owned(), 8, "group.remote.assignor"),
        ("[expect]\nlongest_stall = 1".to_owned(), 8, "did you mean `longest_stall_ms`?"),
        ("[members.worker-4]\nleader = true".to_owned(), 7, "no member `worker-4`"),
        ("[members.worker-0]\nholds.orders = [1]\n[members.worker-1]\nholds.orders = [1]".to_owned(), 10, "twice"),
        ("[events]\nat = '1s'".to_owned(), 7, "double brackets"),
        ("process_time = 5ms".to_owned(), 7, "in quotes"),
        (event("action = 'crahs'"), 9, "did you mean `crash`?"),
        (event("action = 'crash'"), 7, "add target = \"worker\""),
        (event("action = 'crash'\ntarget = 'wroker-1'"), 10, "did you mean `worker-1`?"),
        (event("action = 'crash'\ntarget = 'worker-4'"), 10, "worker-0 to worker-3"),
        (event("action = 'crash'\ntarget = 'worker'\ncount = 1"), 11, "does not take `count`"),
        (event("action = 'crash'\ntarget = 'worker'\nuntil = '1m'"), 11, "use `for`"),
        (event("action = 'add_partitions'\npartitions = 4"), 10, "write 16"),
        (event("action = 'poison'\npartition = 12\ncost = '1s'"), 10, "11"),
    ];
    for (text, line, help) in cases {
        assert_says(&complaint(parse(&text)), &[&format!("(test.toml:{line})"), help]);
    }
}

#[test]
fn what_the_real_client_or_broker_refuses_is_refused() {
    let cases = [
        ("[config]\nheartbeat.interval.ms = 45000", "not below `session.timeout.ms`"),
        ("[config]\nsession.timeout.ms = 5000", "group.min.session.timeout.ms"),
        ("[config]\nsession.timeout.ms = 1800001", "group.max.session.timeout.ms"),
        ("[config]\nmax.poll.records = 0", "from 1"),
        ("[config]\ngroup.remote.assignor = 'uniform'", "group.protocol is classic"),
        ("[config]\ngroup.protocol = 'consumer'\nsession.timeout.ms = 45000", "group.consumer.session.timeout.ms"),
        ("[config]\ngroup.instance.id = ''", "1 to 249"),
        ("[config]\ngroup.instance.id = 'same'", "{member}"),
        ("[broker]\ngroup.consumer.heartbeat.interval.ms = 1000", "group.consumer.min.heartbeat.interval.ms"),
        ("[broker]\ngroup.max.size = 3", "only 3 of the 4"),
        (
            "config.group.protocol = 'consumer'\n[broker]\ngroup.coordinator.rebalance.protocols = 'classic'",
            "switched off",
        ),
        ("[consumers.b]\ncount = 1\nconfig.partition.assignment.strategy = 'sticky'", "INCONSISTENT_GROUP_PROTOCOL"),
        ("kubernetes = { max_surge = 0, max_unavailable = '0%' }", "Kubernetes refuses"),
        ("[topics.'a b']\npartitions = 1", "topic's name"),
    ];
    for (text, reason) in cases {
        assert_says(&complaint(parse(text)), &["test.toml:", reason]);
    }
}

#[test]
fn what_kafka_merely_frowns_on_is_accepted() {
    small("[config]\nsession.timeout.ms = 6000\nheartbeat.interval.ms = 5999\nmax.poll.interval.ms = 1000");
    small("[config]\nsession.timeout.ms = 4000\n[broker]\ngroup.min.session.timeout.ms = 4000");
    changed("[config]\ngroup.instance.id = 'same'", &[("start", "cold")]).unwrap();
}

#[test]
fn all_refused_properties_are_told_at_once() {
    let text = "[config]\ngroup.protocol = 'CONSUMER'\nsession.timeout.ms = 9000\nmax.poll.interval.ms = '10m'\n\
                [consumers.other]\ncount = 1";
    let lines: Vec<_> = parse(text).unwrap_err().problems().iter().map(|problem| problem.line).collect();
    assert_eq!(lines, [Some(10), Some(9)]);
}

#[test]
fn a_property_with_no_effect_is_named_but_its_value_is_gone() {
    let scenario = small("[config]\nsasl.jaas.config = 'HUSH'\n'client.rack' = 'HUSH'\n'group.id' = 'HUSH'");
    assert_says(&scenario.notes.join(" "), &["Racks are not modelled", "no effect here: group.id, sasl.jaas.config."]);
    assert!(!format!("{scenario:?}{}", scenario.to_toml()).contains("HUSH"));
}

#[test]
fn no_error_shows_a_secret() {
    let cases = [
        "[config]\n'ssl.key.password' = 'HUSH'\n'max.poll.records' = 'x' # HUSH\n'sasl.password' = 'HUSH'",
        "[config]\n'sals.password' = 'HUSH'",
        "config = { 'sasl.password' = 'HUSH', 'max.poll.records' = 'x', 'ssl.key.password' = 'HUSH' }",
        "config = [{ 'sasl.password' = 'HUSH' }]",
        "confg = { 'sasl.password' = 'HUSH' }",
        "[config]\nsasl.password = HUSH",
        "[config]\nsasl.password: HUSH",
        "[config]\n'sasl.jaas.config' = \"\"\"\n  password HUSH \\q\"\"\"",
        "[config]\n'sasl.password' = 'HUSH'\n'sasl.password' = 'HUSH'",
        "[config]\n'sasl.password' = 'HUSH'\nsasl.password = 'HUSH'",
        "sasl.password = 'HUSH'",
    ];
    for text in cases {
        let (error, mut shown) = (parse(text).unwrap_err(), String::new());
        miette::NarratableReportHandler::new().render_report(&mut shown, &error).unwrap();
        assert!(shown.contains("test.toml:") && !format!("{shown}{error:?}").contains("HUSH"), "{shown}");
    }
    assert!(!complaint(changed("", &[("sals.password", "HUSH")])).contains("HUSH"));
}

#[test]
fn input_past_a_limit_is_refused() {
    let cases: [&[(&str, &str)]; 8] = [
        &[("duration", "367d")],
        &[("partitions", "1000001")],
        &[("count", "100001")],
        &[("count", "60000"), ("kubernetes.consumers_per_pod", "2")],
        &[("rate", "1e10")],
        &[("rate", "1e9"), ("duration", "300d")],
        &[("events.0.every", "1ms"), ("duration", "1h")],
        &[("seed", "18446744073709551616")],
    ];
    let crash = event("action = 'crash'\ntarget = 'random'");
    for changes in cases {
        assert_says(&complaint(changed(&crash, changes)), &["limit"]);
    }
    for key in ["events.0.every", "duration"] {
        assert_says(&complaint(changed(&crash, &[(key, "0s")])), &["too short"]);
    }
    let long = format!("{SMALL}#{}", " ".repeat(limits::FILE_BYTES));
    let dotted = "a.".repeat(limits::TABLE_MARKS + 1);
    for text in [long, dotted, format!("{} = 1", "k".repeat(limits::KEY_BYTES + 1))] {
        assert_says(&complaint(Scenario::parse("test.toml", &text)), &["limit"]);
    }
    assert_says(&complaint(parse(&format!("topics = {}", "[".repeat(10_000)))), &["not valid TOML"]);
}
