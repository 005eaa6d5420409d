//! Replays groups that Kafka 4.4.0's own assignor classes answered.

use std::collections::BTreeSet;

use rebalance_sim_assignors::json;
use serde_json::Value;

#[test]
fn every_recorded_case_gets_kafkas_answer() {
    let mut assignors = BTreeSet::new();
    for (number, line) in (1..).zip(include_str!("data/cases.jsonl").lines()) {
        let kafka: Value = serde_json::from_str(line).unwrap();
        let mut question = kafka.clone();
        question.as_object_mut().unwrap().remove("assignment");
        let ours: Value = serde_json::from_str(&json::answer(&question.to_string()).unwrap()).unwrap();
        match kafka["match"].as_str().unwrap() {
            "exact" => assert_eq!(ours, kafka, "line {number}"),
            // Java's hash order chose among equally good answers.
            "counts+moved" => assert_eq!(counts_and_moved(&ours), counts_and_moved(&kafka), "line {number}"),
            other => panic!("line {number}: unknown match {other}"),
        }
        assignors.insert(kafka["assignor"].to_string());
    }
    assert_eq!(assignors.len(), 6);
}

/// The members' loads, sorted, and how many owned partitions their claimant does not keep.
fn counts_and_moved(case: &Value) -> (Vec<usize>, usize) {
    let (mut counts, mut moved) = (Vec::new(), 0);
    for member in case["members"].as_array().unwrap() {
        let given = partitions(&case["assignment"][member["id"].as_str().unwrap()]);
        counts.push(given.len());
        moved += partitions(&member["owned"]).difference(&given).count();
    }
    counts.sort_unstable();
    (counts, moved)
}

fn partitions(by_topic: &Value) -> BTreeSet<(&String, u64)> {
    let topics = by_topic.as_object().unwrap().iter();
    topics.flat_map(|(topic, ps)| ps.as_array().unwrap().iter().map(move |p| (topic, p.as_u64().unwrap()))).collect()
}
