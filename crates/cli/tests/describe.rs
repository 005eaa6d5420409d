//! `describe`: the group as Kafka's own tool would show it.

use crate::support::{CRASH, Sandbox};

/// The rows under the header, split into cells.
fn rows(arguments: &str) -> Vec<Vec<String>> {
    let table = Sandbox::new().write("crash.toml", CRASH).ok(&format!("describe crash.toml {arguments}"));
    table.lines().skip(2).map(|line| line.split_whitespace().map(str::to_owned).collect()).collect()
}

#[test]
fn a_dead_member_keeps_its_partitions_while_their_lag_grows() {
    let (start, later) = (rows("--at 0s"), rows("--at 10s"));
    assert_eq!((start.len(), later.len()), (12, 12));
    let number = |row: &[String], column: usize| row[column].parse::<u64>().unwrap();
    for (start, later) in start.iter().zip(&later) {
        assert_eq!(number(later, 4) - number(start, 4), 1_000, "100 records a second");
        assert_eq!(number(later, 4) - number(later, 3), number(later, 5));
        assert_eq!(number(later, 5) >= 600, later[7] == "/worker-3", "{later:?}");
    }
    assert_eq!(later.iter().filter(|row| row[7] == "/worker-3").count(), 3);
}

#[test]
fn after_the_session_three_members_share_the_partitions() {
    let members = rows("--at 30s --members --verbose");
    let mut assignments: Vec<&str> = members.iter().map(|row| row[6].as_str()).collect();
    assignments.sort();
    assert_eq!(assignments, ["orders:0,1,2,3", "orders:4,5,6,7", "orders:8,9,10,11"]);
    assert_eq!(rows("--at 30s --state")[0][3..], ["range", "Stable", "3"]);
    assert_eq!(rows("--at 30s --state --assignor uniform")[0][3..], ["uniform", "Stable", "4"]);
}

#[test]
fn a_rebalance_is_warned_of() {
    let sandbox = Sandbox::new();
    sandbox.write("crash.toml", CRASH).ok("run crash.toml --out out");
    let rebalances = sandbox.read("out/rebalances.csv");
    let start: f64 = rebalances.lines().nth(1).unwrap().split(',').next().unwrap().parse().unwrap();
    let printed = sandbox.exits(0, &format!("describe crash.toml --state --at {}ms", start.ceil()));
    assert!(printed.stderr.contains("Consumer group 'crash' is rebalancing"), "{printed:?}");
    assert!(printed.stdout.contains("PreparingRebalance"), "{printed:?}");
}

#[test]
fn a_moment_after_the_end_is_bad_input() {
    let sandbox = Sandbox::new();
    assert!(sandbox.write("crash.toml", CRASH).exits(2, "describe crash.toml --at 41s").stderr.contains("40 s"));
}

/// Three members on six partitions, with `more` at the end of their pool's table.
fn described(more: &str, arguments: &str) -> Vec<String> {
    let scenario = format!("duration = '2m'\n[topics.t]\npartitions = 6\nrate = 60\n[consumers.w]\ncount = 3\n{more}");
    let table = Sandbox::new().write("g.toml", scenario).ok(&format!("describe g.toml {arguments}"));
    table.lines().skip(1).map(str::to_owned).collect()
}

/// The cells that start under a heading, as Kafka's columns do.
#[track_caller]
fn column<'a>(lines: &'a [String], heading: &str) -> Vec<&'a str> {
    let start = lines[0].find(heading).expect(&lines[0]);
    lines[1..].iter().map(|line| line[start..].split(' ').next().unwrap()).collect()
}

#[test]
fn the_target_epoch_is_behind_while_the_group_is_assigning() {
    let more = "config.group.protocol = 'consumer'\n[broker]\ngroup.consumer.assignment.interval.ms = 15000\n\
                [[events]]\nat = '10s'\naction = 'scale'\ncount = 4\n\
                [[events]]\nat = '12s'\naction = 'scale'\ncount = 5";
    let state = described(more, "--at 15s --state --verbose");
    let number = |heading| column(&state, heading)[0].parse::<i32>().unwrap();
    assert_eq!(column(&state, "STATE"), ["Assigning"]);
    assert_eq!(number("GROUP-EPOCH") - 1, number("TARGET-ASSIGNMENT-EPOCH"));
    let members = described(more, "--at 15s --members --verbose");
    assert_eq!(column(&members, "TARGET-EPOCH"), column(&state, "TARGET-ASSIGNMENT-EPOCH").repeat(5));
}

#[test]
fn verbose_offsets_have_the_leader_epoch_of_the_committed_record() {
    let restart = "[[events]]\nat = '30s'\naction = 'broker_restart'\nbroker = 1\nfor = '5m'";
    assert!(!described(restart, "--at 10s")[0].contains("LEADER-EPOCH"));
    assert_eq!(column(&described(restart, "--at 10s --verbose"), "LEADER-EPOCH"), ["0"; 6]);
    assert_eq!(column(&described(restart, "--at 60s --verbose"), "LEADER-EPOCH"), ["0", "1", "0", "0", "1", "0"]);
}

#[test]
fn a_migrating_group_tells_who_has_upgraded_and_a_dynamic_member_has_a_blank_instance_id() {
    let mixed = "[consumers.new]\ncount = 1\nconfig = { group.protocol = 'consumer', group.instance.id = '{member}' }";
    let members = described(mixed, "--at 60s --members --verbose");
    let mut found: Vec<_> =
        column(&members, "GROUP-INSTANCE-ID").into_iter().zip(column(&members, "UPGRADED")).collect();
    found.sort();
    assert_eq!(found, [("", "false"), ("", "false"), ("", "false"), ("new-0", "true")]);
    assert!(!described("config.group.protocol = 'consumer'", "--at 60s --members --verbose")[0].contains("UPGRADED"));
}
