use rebalance_sim_scenario::{Draft, Error, Scenario};
use trace::{Time, TopicId};

use crate::{SMALL, assert_repeats, assert_says, complaint, secs, small};

const ORDERS: TopicId = TopicId(0);

fn rates(scenario: &Scenario) -> Vec<(i64, f64)> {
    scenario.plans(1)[0].rates.iter().map(|&(from, rate)| (from.ms() / 1000, rate)).collect()
}

fn from_csv(options: &str, csv: &str) -> Result<Scenario, Error> {
    let text = SMALL.replace("100", &format!("{{ csv = 'day.csv' {options} }}")).replace("2m", "1h");
    Draft::parse_with("test.toml", &text, |_| Ok(csv.to_owned()))?.check()
}

#[test]
fn bursts_return_to_the_rate_that_is_in_force_under_them() {
    let scenario = small(
        "[[events]]\nat = '10s'\naction = 'set_rate'\nrate = 900\nfor = '5s'\nevery = '50s'\n\
         [[events]]\nat = '30s'\naction = 'set_rate'\nrate = 200",
    );
    let expected =
        [(0, 100.0), (10, 900.0), (15, 100.0), (30, 200.0), (60, 900.0), (65, 200.0), (110, 900.0), (115, 200.0)];
    assert_eq!(rates(&scenario), expected);
}

#[test]
fn a_ramp_carries_as_many_records_as_the_straight_line() {
    let logs = small("[[events]]\nat = '10s'\naction = 'set_rate'\nrate = 700\nramp = '7s'").logs(1);
    assert!((logs.topic_records(ORDERS, secs(17)) - (1_000.0 + 7.0 * 400.0)).abs() < 1e-6);
    assert!((logs.topic_rate(ORDERS, Time::from_ms(13_500)) - 400.0).abs() < 6.0);
    assert_eq!(logs.plan(ORDERS).rates.last(), Some(&(secs(17), 700.0)));
}

#[test]
fn a_change_at_the_start_leaves_the_past_alone() {
    let logs = small(
        "[[events]]\nat = 0\naction = 'set_rate'\nrate = 0\n\
         [[events]]\nat = 0\naction = 'add_partitions'\npartitions = 20",
    )
    .logs(1);
    assert_eq!((logs.plan(ORDERS).rates[0].1, logs.topic_rate(ORDERS, secs(1))), (100.0, 0.0));
    assert_eq!((logs.width(ORDERS, -secs(1)), logs.width(ORDERS, secs(1))), (12, 20));
}

#[test]
fn the_forms_of_a_grafana_export_give_the_same_rates() {
    for csv in [
        "\"Time\",\"orders\"\n2026-05-01 23:59:00,1200\n2026-05-02 00:00:00,35.5\n",
        "\u{feff}sep=,\r\n\"Time\",\"orders\"\r\n2026-05-01 12:00:00,1.2 K\r\n\
         2026-05-01 12:00:30,\r\n2026-05-01 12:01:00,35.5 ops/s\r\n\r\n",
        "Time;orders\n1777636860000;35.5\n1777636800000;1.2e3\n",
        "1777636800\t1200\n1777636860\t35.5",
        "time,rate\n2026-05-01T12:00:00Z,1.2K msg/s\n2026-05-01T14:01:00+02:00,35.5\n,\n",
        "time,rate\n0s,null\n30s,1200\n1m,35.5",
        "time,rate\n12:00,1200\n12:01,35.5",
        "time,rate\n23:59,1200\n00:00,35.5",
        "time,rate\n00:01,\n00:00,35.5\n23:59,1200",
    ] {
        let scenario = from_csv("", csv).unwrap_or_else(|error| panic!("{error} in {csv}"));
        assert_eq!(rates(&scenario), [(0, 1200.0), (60, 35.5)], "{csv}");
        assert_repeats(&scenario);
    }
}

#[test]
fn a_column_is_chosen_and_scaled() {
    let csv = "Time,orders,refunds\n0,10,1\n60,20,2";
    assert_eq!(rates(&from_csv(", column = 'refunds', scale = 3", csv).unwrap()), [(0, 3.0), (60, 6.0)]);
    assert_says(&complaint(from_csv("", csv)), &["test.toml:4", "`orders`, `refunds`"]);
}

#[test]
fn an_ambiguous_csv_is_refused_with_its_line() {
    for (csv, reason) in [
        ("Time,orders\r\n0,5\r\n\r\n60,\"1,234\"", "`1,234` is not a rate (day.csv:4)"),
        ("Time,orders\n0,1,234", "more cells than the header (day.csv:2)"),
        ("Time,orders\n01/02/2026 10:00,5", "is not a time (day.csv:2)"),
        ("Time,orders\n0,5 MB/s", "is not a rate (day.csv:2)"),
        ("Time,orders\n0,5\n0,6", "two rows"),
        ("Time,orders\n46143.33,5", "a spreadsheet's date (day.csv:2)"),
        ("Time,orders\n", "no rows"),
    ] {
        assert_says(&complaint(from_csv("", csv)), &[reason]);
    }
}
