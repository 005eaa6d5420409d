use std::io::{self, Read};

use rebalance_sim_scenario::{Draft, Error, Scenario, decode_csv};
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
    assert_says(&complaint(from_csv(", scale = 0.0167", "Time,per minute\n0,60")), &["twice", "remove `scale`"]);
    assert_says(&complaint(from_csv("", csv)), &["test.toml:4", "`orders`, `refunds`"]);
    assert_says(&complaint(from_csv(", column = 'orders'", "refunds,orders\n1,10\n2,20")), &["sure to be the time"]);
}

#[test]
fn an_ambiguous_csv_is_refused_with_its_line() {
    for (csv, reason) in [
        (
            "Time,orders\r\n0,5\r\n\r\n60,\"1,234\"",
            "`1,234` could have a decimal mark or a thousands separator (day.csv:4)",
        ),
        ("Time,orders\n0,1,234", "more cells than the header (day.csv:2)"),
        ("Time,orders\n01/02/2026 10:00,5\n02/02/2026 10:00,5", "in more than one order (day.csv:3)"),
        ("Time,orders\n13/02/2026 10:00,5\n02/14/2026 10:00,5", "in another order than expected (day.csv:3)"),
        ("Time,orders\n2026-02-30 10:00,5", "is not a time (day.csv:2)"),
        ("Time,orders\r08:00,5\rTotal,5", "`Total` is not a time (day.csv:3)"),
        ("Time,orders\n08:00,many\n08:01,5", "`many` is not a rate (day.csv:2)"),
        ("Time;orders\n0;1.200\n60;950", "a thousands separator (day.csv:2)"),
        ("Time;orders\n0;1,5\n60;2.5", "the same decimal mark"),
        ("Time,orders\n2026-05-01 08:00,5\n08:01,5", "not like the first row's time (day.csv:3)"),
        ("Time,orders\n2026-03-29 01:59 CET,5\n2026-03-29 03:00 CEST,5", "another time zone than the first row"),
        ("Time,orders\n1.77764E+12,5", "a spreadsheet has rounded (day.csv:2)"),
        ("orders,step\n1200,0\n1900,60", "no column that is sure to be the time"),
        ("Time,orders\nUTC,per minute\n08:00,5", "neither the header nor a time and a rate (day.csv:2)"),
        ("a,b,orders\n08:00,08:01,5", "`08:00` and `08:01` could each be the time (day.csv:2)"),
        ("Time,orders\n0,5 MB/s", "is not a rate (day.csv:2)"),
        ("Time,orders\n0,5 ops/min", "move the unit to the heading"),
        ("Time,orders\n0,5\n0,6", "two rows"),
        ("Time,orders\n46143.33,5", "a spreadsheet's date (day.csv:2)"),
        ("Time,orders\n", "no rows"),
        ("Time,orders\n0.333333333,5\n0.334027778,6", "a fraction of a day, as a spreadsheet keeps a time (day.csv:2)"),
        ("Time;orders\n0;5\n0,25;6\n0,5;7", "a fraction of a day"),
        ("Time,orders\n2.958333,5\n3,6", "a fraction of a day"),
        ("Zeit,orders\n01.05.2026 08:00,1.234\n01.05.2026 08:01,4.567", "a thousands separator (day.csv:2)"),
        ("Time,orders\n0,1.200\n60,950", "a thousands separator (day.csv:2)"),
    ] {
        assert_says(&complaint(from_csv("", csv)), &[reason]);
    }
}

#[test]
fn a_spreadsheets_files_carry_the_same_records() {
    for csv in
        [include_str!("csv/decimal-comma.csv"), include_str!("csv/slashes.csv"), include_str!("csv/time-last.csv")]
    {
        let logs = from_csv(", column = 'orders'", csv).unwrap().logs(1);
        assert_eq!(logs.topic_records(ORDERS, secs(180)).round(), 456_030.0, "{csv}");
    }
}

#[test]
fn the_time_may_stand_anywhere_and_in_any_spelling() {
    for (first, second) in [
        ("2026/5/1 8:00", "2026/5/1 8:01"),
        ("31.05.2026 23:59", "01.06.2026 00:00"),
        ("31/05/2026 23:59:00", "01/06/2026 00:00:00"),
        ("5/31/26 11:59 PM", "6/1/26 12:00 AM"),
        ("01/02/2026 11:59:00 am", "01/02/2026 12:00:00\u{202f}p.m."),
        ("31-May-26 23:59", "1-Jun-26 00:00"),
        ("May 31, 2026 @ 23:59:00.000", "June 1st, 2026 @ 00:00:00.000"),
        ("Fri, 01 May 2026 08:00:00 GMT", "Fri, 01 May 2026 03:01:00 -0500"),
        ("2026-05-01 23:59:00 CEST", "2026-05-02 00:00:00 CEST"),
        ("2026-05-01 23:59:00,000", "2026-05-02"),
        ("20260501T085900Z", "202605010900"),
        ("8:59", "9:00"),
        ("1777636800000000000", "1777636860000000000"),
    ] {
        for csv in [
            format!("when,orders\n\"{first}\",1200\n\"{second}\",35.5"),
            format!("Orders, last hour\n\ntopic;orders;when;\nt;1200;{first};\n;;;\nt;35,5;{second};"),
            format!("1200\t{first}\r35.5\t{second}"),
        ] {
            let scenario = from_csv("", &csv).unwrap_or_else(|error| panic!("{error} in {csv}"));
            assert_eq!(rates(&scenario), [(0, 1200.0), (60, 35.5)], "{csv}");
        }
    }
}

#[test]
fn headings_and_marks_tell_how_numbers_are_meant() {
    for (options, csv) in [
        ("", "orders,t\n1200,0\n35.5,60"),
        ("", "Time,messages per minute\n0,72000\n60,2130"),
        ("", "Time,orders (msg/min)\n0,72000\n60,2130"),
        ("", "Time,ordersPerHour\n0,4320000\n60,127800"),
        ("", "Time,orders_per_5_min\n0,360000\n60,10650"),
        ("", "Time,upper min of rate(orders[5m]) in msg/s\n0,1200\n60,35.5"),
        ("", "days,orders\n0.5,1200\n0.500694444445,35.5"),
        ("", ",orders,Time\n0,1200,08:00\n1,35.5,08:01"),
        ("", "minute,orders\n0,1200\n1,35.5"),
        ("", "orders,Elapsed (ms)\n1200,0\n35.5,60000"),
        ("", "Date,orders,Time\n2026-05-01,1200,23:59\n2026-05-02,35.5,00:00"),
        ("", "sep=|\nTime|orders\n0|1'200\n60|35.5"),
        ("", "Time,orders\n0,\"1,200\"\n60,35.5"),
        ("", "Time,orders\n0,\"1.200,00\"\n60,\"35,50\""),
        ("", "Time;orders\n0;1.200\n60,0;35,5"),
        ("", "Time;orders\n0;1\u{a0}200\n60;3,55E+01"),
        ("", "Time;orders\n0;1,2 K\n60;35,5 ops/s"),
        (", column = '0'", "Time,0,1\n0,1200,7\n60,35.5,7"),
        (", column = 'a'", "Time;a;b\n0;1.200;0,5\n60;35,500;1"),
        (", decimal = 'comma'", "Time;orders\n0;1.200\n60;35,500"),
        (", decimal = 'point'", "Time;orders\n0;1,200\n60;35.500"),
        (", dates = 'dmy'", "Time,orders\n01/02/2026 23:59,1200\n02/02/2026 00:00,35.5"),
        (", dates = 'mdy'", "Time,orders\n02/01/2026 23:59,1200\n02/02/2026 00:00,35.5"),
    ] {
        let scenario = from_csv(options, csv).unwrap_or_else(|error| panic!("{error} in {csv}"));
        assert_eq!(rates(&scenario), [(0, 1200.0), (60, 35.5)], "{csv}");
    }
}

#[test]
fn utf_16_is_read_and_binary_or_endless_input_is_not() {
    let text = "Time\tAufträge\r\n0\t5\r\n";
    let utf_16: Vec<u8> = format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    assert_eq!(decode_csv(&utf_16[..]).unwrap(), text);

    assert_eq!(decode_csv(&b"Heure;D\xe9bit\n08:00;1\xa0200"[..]).unwrap(), "Heure;Débit\n08:00;1\u{a0}200");

    let mut zeros = io::repeat(0).take(u64::MAX);
    assert_says(&decode_csv(&mut zeros).unwrap_err().to_string(), &["not text"]);
    assert!(u64::MAX - zeros.limit() < 1 << 16);
    assert_says(&decode_csv(io::repeat(b'1')).unwrap_err().to_string(), &["larger than the limit"]);
}
