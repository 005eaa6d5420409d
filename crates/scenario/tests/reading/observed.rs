//! What `import` writes from measurements: `[observed]`, holders as targets, and tables by partition number.

use rebalance_sim_scenario::{Draft, Error, Scenario, Target};
use trace::{Assignor, TopicId};

use crate::{SMALL, assert_repeats, assert_says, changed, complaint, parse, secs, small};

const READINGS: &str = "[observed]\ncommitted_lag = [['5s', 640], ['65s', 1900]]\nmembers = 4\n";

fn from_csv(csv: &str) -> Result<Scenario, Error> {
    let text = format!("{SMALL}[observed]\ncommitted_lag = {{ csv = 'lag.csv' }}");
    Draft::parse_with("test.toml", &text, |_| Ok(csv.to_owned()))?.check()
}

#[test]
fn readings_need_not_start_at_zero_and_are_written_back() {
    let scenario = small(READINGS);
    let observed = scenario.observed.as_ref().unwrap();
    assert_eq!(observed.committed_lag, [(secs(5), 640.0), (secs(65), 1900.0)]);
    assert_eq!((&observed.members[..], scenario.notes.len()), (&[(secs(0), 4.0)][..], 0));
    assert_repeats(&scenario);
    assert_says(&changed(READINGS, &[("duration", "1m")]).unwrap().notes[0], &["ends at 60 s", "observed from 65 s"]);
}

#[test]
fn a_column_of_lag_is_no_rate() {
    let scenario = from_csv("\u{feff}Time;lag per minute\r\n12:00;\r\n12:01;600\r\n12:02;1,5 K\r\n").unwrap();
    assert_eq!(scenario.observed.unwrap().committed_lag, [(secs(60), 600.0), (secs(120), 1500.0)]);
    for cell in ["35 ops/s", "-1"] {
        assert_says(&complaint(from_csv(&format!("time,lag\n0s,5\n5s,{cell}\n"))), &["lag.csv:3", "is not a count"]);
    }
}

#[test]
fn bad_readings_are_refused() {
    for (table, words) in [
        ("", "has no readings"),
        ("members = []", "is empty"),
        ("members = [['5s', 1], ['5s', 2]]", "do not rise"),
        ("committed_lag = [['5s', -1]]", "cannot be"),
        ("committed_lag = [5, 6]", "a time and a count"),
        ("commited_lag = 5", "committed_lag"),
    ] {
        assert_says(&complaint(parse(&format!("[observed]\n{table}"))), &[words]);
    }
}

#[test]
fn a_choice_makes_a_what_if_and_a_mended_guess_does_not() {
    let text = format!(
        "process_time = {{ p50 = '1ms', p99 = '2ms' }}\n[[events]]\nat = '9s'\naction = 'scale'\ncount = 5\n{READINGS}"
    );
    let is_what_if = |key, value| changed(&text, &[(key, value)]).unwrap().observed.unwrap().what_if;
    for (key, value) in [("seed", "2"), ("process_time.p99", "3ms"), ("topics.orders.rate", "7"), ("events.0.at", "8s")]
    {
        assert!(!is_what_if(key, value), "{key}");
    }
    for (key, value) in [("session.timeout.ms", "9000"), ("count", "5"), ("events.0.count", "6"), ("partitions", "24")]
    {
        assert!(is_what_if(key, value), "{key}");
    }

    let mut draft = Draft::parse("test.toml", &format!("{SMALL}{text}")).unwrap();
    draft.set_assignor(Assignor::Uniform);
    draft.set("rate", "7").unwrap();
    assert_repeats(&draft.check().unwrap());
    assert_eq!(draft.as_observed(), changed(&text, &[("rate", "7")]).ok());
}

#[test]
fn a_holder_is_named_by_a_partition_that_exists_by_then() {
    let crash = |target: &str| parse(&format!("[[events]]\nat = '1s'\naction = 'crash'\ntarget = {target}"));
    let scenario = crash("'Holder of orders-11'").unwrap();
    assert_eq!(scenario.events[0].action.target(), Some(&Target::Holders(vec![(TopicId(0), 11)])));
    assert_eq!(scenario.label(&scenario.timetable(1)[0], &[]), "crash the holder of orders-11 (not running)");
    assert_repeats(&scenario);
    for (target, words) in [
        ("'holder of orders-12'", "0 to 11"),
        ("'holder of order-1'", "did you mean `orders`"),
        ("'holder of orders'", "holder of orders-0"),
        ("['holder of orders-1', 'worker-1']", "an event of their own"),
    ] {
        assert_says(&complaint(crash(target)), &[words]);
    }
}

#[test]
fn a_table_by_partition_number_is_the_list_with_the_others_left_alone() {
    let with = |key, value| changed("", &[(key, value)]);
    for (key, table, list) in [
        ("hot_keys", "{ 2 = '5%', 0 = 0.1 }", "[0.1, 0, 0.05]"),
        ("weights", "{ 11 = 3 }", "[1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 3]"),
        ("backlog", "{ 1 = 70 }", "[0, 70]"),
    ] {
        assert_eq!(with(key, table).unwrap(), with(key, list).unwrap());
        assert_repeats(&with(key, table).unwrap());
        assert_says(&complaint(with(key, "{ 12 = 1 }")), &["has no partition `12`", "0 to 11"]);
        assert_says(&complaint(with(key, "{ 1 = 0, 01 = 0 }")), &["partition 1 twice"]);
    }
    assert_says(&with("hot_keys", "{ 11 = 0.5 }").unwrap().to_toml(), &["hot_keys = { 11 = 0.5 }"]);
}
