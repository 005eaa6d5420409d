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
