//! `[import]` and `[drill]`.

use rebalance_sim_scenario::{Client, Distribution, Draft, Line, Scenario};

use crate::{assert_repeats, assert_says, secs, small};

pub const IMPORTING: &str = r#"[import]
files = ["application.yml", "k8s/deployment.yaml"]
group = "orders"
profile = ["prod", "eu"]
workload = "orders"
rate = { orders.eu = 40 }
partitions = [24, "refunds=2"]
process_time = "40ms"
startup_time = "30s"
shutdown_time = "2s"
consumers = 4
client = "spring"
selector = 'cluster="eu"'
since = "2026-03-24 02:00"
until = "2026-03-24 03:00"
no_replay = true
accept = ['secretRef']
"#;

const IMPORTED: &str = r#"duration = "1m"
assumed = ["topics.orders.rate", "consumers.orders.startup_time"]
topics.orders = { partitions = 12, rate = 100 }
[consumers.orders]
count = 4
startup_time = { min = "1s", max = "9s" }
config = { "max.poll.records" = 500, "session.timeout.ms" = 20000 }
"#;

fn laid(top: &str, tables: &str) -> Result<Draft, rebalance_sim_scenario::Error> {
    let mut draft = Draft::parse("gate.toml", &format!("{top}\n[import]\nfiles = ['app.yml']\n{tables}"))?;
    let lines = [("max.poll.records", 5), ("session.timeout.ms", 7), ("consumers.orders.count", 9)];
    draft
        .lay_over(IMPORTED, lines.map(|(key, number)| (key.into(), Line { file: "app.yml".into(), number })).into())?;
    Ok(draft)
}

#[test]
fn every_key_of_import_is_read() {
    let import = Draft::parse("gate.toml", IMPORTING).unwrap().import().unwrap().unwrap();
    assert_eq!((import.files.len(), import.profile.as_deref()), (2, Some("prod,eu")));
    assert_eq!(import.rate, [(Some("orders.eu".into()), 40.0)]);
    assert_eq!(import.partitions, [(None, 24), (Some("refunds".into()), 2)]);
    assert_eq!((import.startup_time, import.client, import.no_replay), (Some(30e6), Some(Client::Spring), true));
    assert_eq!(import.accept, ["secretRef"]);
    assert_says(&Scenario::parse("gate.toml", IMPORTING).unwrap_err().to_string(), &["[import]", "gate.toml:1"]);
}

#[test]
fn any_other_table_overrides_what_was_imported() {
    let tables = "[config]\nsession.timeout.ms = 30000\n[consumers.orders]\nstartup_time = { mean = '4s' }";
    let scenario = laid("assumed = ['consumers.orders.count']", tables).unwrap().check().unwrap();
    let pool = &scenario.pools[0];
    assert_eq!((pool.count, pool.config.max_poll_records, pool.config.session_timeout), (4, 500, secs(30)));
    assert_eq!(pool.startup_time, Distribution::Exponential { mean: 4e6 });
    assert_eq!(scenario.assumed, ["topics.orders.rate", "consumers.orders.count"]);
    assert_repeats(&scenario);
}

#[test]
fn a_value_knows_the_line_that_gave_it() {
    let draft = laid("", "[config]\nsession.timeout.ms = 30000").unwrap();
    let lines = |key| Vec::from_iter(draft.replaced_by(key).iter().map(|it| format!("{} {}", it.line, it.value)));
    assert_eq!(lines("max.poll.records"), ["app.yml:5 500"]);
    assert_eq!(lines("count"), ["app.yml:9 4"]);
    assert_eq!(lines("session.timeout.ms"), ["gate.toml:5 30000"]);
    assert_eq!([lines("rate"), lines("heartbeat.interval.ms")].concat(), [""; 0]);
}

#[test]
fn an_error_points_at_the_file_that_has_the_value() {
    let complaint = |tables| laid("", tables).and_then(|draft| draft.check()).unwrap_err().to_string();
    assert_says(&complaint("[config]\ngroup.protocol = 'consumer'"), &["session.timeout.ms", "app.yml:7"]);
    assert_says(&complaint("[consumers.orders]\ncount = -1"), &["gate.toml:5"]);
    assert_says(&complaint("[consumers.order]\nprocess_time = '1ms'"), &["unknown pool", "gate.toml:4"]);
}

#[test]
fn an_incidents_own_limit_takes_the_place_of_the_shared_one() {
    let scenario = small("[drill]\nlost = 0\nevictions = 0\n[drill.gc_pause]\nevictions = { max = 1 }");
    let lines = |incident| Vec::from_iter(scenario.drill.of(incident).iter().map(ToString::to_string));
    assert_eq!(lines("gc-pause"), ["lost = 0", "evictions at most 1"]);
    assert_eq!(lines("rollout"), ["lost = 0", "evictions = 0"]);
    assert_repeats(&scenario);
    let slip = Scenario::parse("test.toml", &format!("{}[drill.rolout]\nlost = 0", crate::SMALL)).unwrap_err();
    assert_says(&slip.to_string(), &["unknown incident"]);
}
