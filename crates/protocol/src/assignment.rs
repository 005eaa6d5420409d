//! Runs an assignor for a leader or a coordinator.

use assignors::TopicPartition;
use trace::{Assignor, Dialect, Logs, PartitionId, Time, TopicId};

use crate::wire::{Identity, Partitions, Topics};

/// What an assignor is told about one member.
pub struct Claim<'a> {
    pub member: &'a Identity,
    pub topics: &'a Topics,
    pub partitions: &'a Partitions,
    pub generation: i32,
}

/// Each claimant's partitions, among those that exist at `metadata_at`. The claims come in hash order.
pub fn assign(
    assignor: Assignor,
    dialect: Dialect,
    logs: &Logs,
    metadata_at: Time,
    claims: &[Claim],
) -> Vec<Partitions> {
    let widths: Vec<u32> = logs.topics().map(|topic| logs.width(topic, metadata_at)).collect();
    let mut owned = Vec::with_capacity(logs.partitions().len());
    let numbered = |&id: &PartitionId| TopicPartition { topic: logs.topic_of(id).0, partition: logs.number_of(id) };
    claims.iter().for_each(|claim| owned.extend(claim.partitions.iter().map(numbered)));
    // Members that subscribe alike share one list, which the assignors notice.
    let mut lists: Vec<(&Topics, Vec<u32>)> = Vec::new();
    let list_of: Vec<usize> = (claims.iter())
        .map(|claim| {
            lists.iter().position(|(topics, _)| *topics == claim.topics).unwrap_or_else(|| {
                lists.push((claim.topics, claim.topics.iter().map(|topic| topic.0).collect()));
                lists.len() - 1
            })
        })
        .collect();
    let mut rest = owned.as_slice();
    let members: Vec<assignors::Member> = (claims.iter().zip(list_of))
        .map(|(claim, list)| {
            let owned;
            (owned, rest) = rest.split_at(claim.partitions.len());
            assignors::Member {
                id: &claim.member.id.text,
                instance_id: claim.member.instance_id.as_deref(),
                topics: &lists[list].1,
                owned,
                generation: claim.generation,
            }
        })
        .collect();
    let assignment = assignor.assign_in(dialect, &widths, &members);
    (claims.iter().zip(&members).enumerate())
        .map(|(index, (claim, member))| {
            if assignment.of(index).eq(member.owned.iter().copied()) {
                return claim.partitions.clone();
            }
            assignment.of(index).map(|one| logs.partition(TopicId(one.topic), one.partition)).collect()
        })
        .collect()
}
