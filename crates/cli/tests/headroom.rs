use serde_json::Value;

use crate::support::{CRASH, Sandbox};

/// One batch of 100 records, which must fit a 10 s poll interval.
const BATCH: &str = r#"duration = "60s"
topics.orders = { partitions = 1, backlog = 100 }
consumers.worker = { count = 1, process_time = "10ms" }
config = { "max.poll.records" = 100, "max.poll.interval.ms" = 10000 }
goal = { evictions = 0 }
"#;

const PAUSE: &str = r#"duration = "70s"
topics.orders = { partitions = 2, rate = 2 }
consumers.worker = { count = 2 }
events = [{ at = "5s", action = "gc_pause", target = "worker-1", for = "20s" }]
goal = { evictions = 0 }
"#;

fn sandbox(scenario: &str) -> Sandbox {
    Sandbox::holding("it.toml", scenario)
}

#[track_caller]
fn assert_within_a_percent(found: &Value, by_hand: f64) {
    assert!((found.as_f64().unwrap() / by_hand - 1.0).abs() < 0.01, "found {found}, and by hand {by_hand}");
}

#[test]
fn a_record_may_take_the_poll_interval_over_the_batch_size() {
    let found = sandbox(BATCH).json("headroom it.toml --vary process_time --seeds 5 --json");
    assert_within_a_percent(&found["highest"]["holds"], 10_000.0 / 100.0);
    assert_eq!(found["lowest"]["fails"], Value::Null);
}

#[test]
fn it_searches_down_as_well_and_from_a_value_that_fails() {
    let sandbox = sandbox(BATCH);
    let found = sandbox.json("headroom it.toml --vary max.poll.interval.ms --set process_time=50ms --seeds 5 --json");
    assert_within_a_percent(&found["lowest"]["holds"], 100.0 * 50.0);

    let found = sandbox.json("headroom it.toml --vary max.poll.records --set process_time=300ms --seeds 5 --json");
    assert_eq!(found["holds_now"], false);
    assert_eq!([&found["highest"]["holds"], &found["highest"]["fails"]], [33.0, 34.0]);
}

#[test]
fn a_pause_may_last_the_session_less_a_heartbeat_and_the_printed_command_breaks_it() {
    let sandbox = sandbox(PAUSE);
    let found = sandbox.json("headroom it.toml --vary events.0.for --json");
    assert_within_a_percent(&found["highest"]["holds"], 45_000.0 - 3_000.0);

    let text = sandbox.ok("headroom it.toml --vary events.0.for --seeds 5");
    let replay = text.lines().find_map(|line| line.trim().strip_prefix("rebalance-sim ")).unwrap();
    assert_eq!(sandbox.json(&format!("{replay} --json --no-files"))["evictions"], 1);
}

#[test]
fn without_a_goal_the_rate_may_rise_to_the_capacity() {
    let steady = CRASH.split("[[events]]").next().unwrap();
    let found = sandbox(steady).json("headroom it.toml --vary rate --seeds 2 --json");
    assert_within_a_percent(&found["highest"]["holds"], 4.0 * 1_000.0);
}

#[test]
fn a_distribution_is_scaled_as_a_whole() {
    let sandbox = sandbox(&BATCH.replace(r#""10ms""#, r#"{ min = "10ms", max = "30ms" }"#));
    let text = sandbox.ok("headroom it.toml --vary process_time --seeds 5");
    assert!(text.contains("--set process_time.max=") && text.contains("--set process_time.min="), "{text}");
}

#[test]
fn it_exits_with_1_if_no_value_holds_and_2_if_there_is_none_to_vary() {
    let sandbox = sandbox(BATCH);
    let text = sandbox.exits(1, "headroom it.toml --vary session.timeout.ms --set process_time=200ms --seeds 1").stdout;
    assert!(text.starts_with("No session.timeout.ms from"), "{text}");
    assert!(sandbox.exits(2, "headroom it.toml --vary proces_time").stderr.contains("`process_time`"));
    assert!(sandbox.exits(2, "headroom it.toml --vary consumers.worker.cont").stderr.contains("`count`"));
    assert!(sandbox.exits(2, "headroom it.toml --vary client").stderr.contains("no number"));
}

/// One member handles 1,000 records a second. The burst of 500 lasts 20 s, and may leave a lag of 20,000 at 2,000.
#[test]
fn traffic_that_changes_is_scaled_as_a_whole_and_the_printed_command_breaks_it() {
    let group = "duration = '150s'\nconsumers.w = { count = 1, process_time = '1ms' }\ngoal.peak_lag.max = 20_000\n";
    let burst = "events = [{ at = '10s', action = 'set_rate', rate = 500, for = '20s' }]";
    for (traffic, today) in [
        ("topics.t = { partitions = 1, rate = [['0s', 50], ['10s', 500], ['30s', 50]] }".to_owned(), 500.0),
        ("topics.t = { partitions = 1, rate = { csv = 'rates.csv', scale = 10 } }".to_owned(), 500.0),
        (format!("topics.t = {{ partitions = 1, rate = 50 }}\n{burst}"), 50.0),
        (
            format!("topics.a.partitions = 1\ntopics.t = {{ partitions = 1, rate = 50 }}\n{burst}")
                .replace("for =", "target = 't', for ="),
            50.0,
        ),
    ] {
        let sandbox = sandbox(&format!("{group}{traffic}"));
        sandbox.write("rates.csv", "time,rate\n0,5\n10,50\n30,5\n");
        let found = sandbox.json("headroom it.toml --vary rate --seeds 1 --json");
        assert_eq!(found["current"], today, "{traffic}");
        assert_within_a_percent(&found["highest"]["holds"], 4.0 * today);

        let text = sandbox.ok("headroom it.toml --vary rate --seeds 1");
        let replay = text.lines().find_map(|line| line.trim().strip_prefix("rebalance-sim ")).unwrap();
        let lag = sandbox.json(&format!("{replay} --json --no-files"))["peak_lag"].as_i64().unwrap();
        assert!((20_001..20_600).contains(&lag), "{lag} from {replay}");
    }
}

#[test]
fn pools_that_differ_keep_their_proportions() {
    let slower = "topics.t = { partitions = 1, backlog = 100 }\n\
        consumers.z = { count = 1, topics = ['t'], process_time = '20ms' }\n";
    let sandbox = sandbox(&(BATCH.replace("count = 1,", "count = 1, topics = ['orders'],") + slower));
    let found = sandbox.json("headroom it.toml --vary process_time --seeds 2 --json");
    assert_eq!(found["key"], "consumers.worker.process_time");
    assert_within_a_percent(&found["highest"]["holds"], 10_000.0 / 100.0 / 2.0);
}
