//! A group as one line of JSON, with topics by name.
//!
//! ```
//! let case = r#"{"assignor":"range","members":[{"id":"a","topics":["orders"]}],"topics":{"orders":2}}"#;
//! let answer = rebalance_sim_assignors::json::answer(case)?;
//! assert!(answer.ends_with(r#""assignment":{"a":{"orders":[0,1]}}}"#));
//! # Ok::<(), rebalance_sim_assignors::json::Error>(())
//! ```

mod values;

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use crate::{Assignor, Member, TopicPartition};
use values::{Number, Object};

/// The most members in a case.
pub const MAX_MEMBERS: usize = 100_000;
/// The most partitions in a case, over all its topics.
pub const MAX_PARTITIONS: u64 = 2_000_000;

/// Why a case was refused.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs, reason = "the messages say it")]
pub enum Error {
    #[error("{}", .0.to_string().replace(" at line 1 column ", " at column "))]
    Json(#[from] serde_json::Error),
    #[error("unknown assignor {:?}: use one of {}", .0, Assignor::ALL.map(Assignor::name).join(", "))]
    UnknownAssignor(String),
    #[error("{0} members is over the limit of {MAX_MEMBERS}")]
    TooManyMembers(usize),
    #[error("{0} partitions is over the limit of {MAX_PARTITIONS}")]
    TooManyPartitions(u64),
    #[error("two members have the {key} {value:?}")]
    Duplicate { key: &'static str, value: String },
    #[error("two members own partition {partition} of {topic:?}, which a broker's target assignment never allows")]
    TwoTargets { topic: String, partition: u32 },
}

/// Returns the case with `assignment` set. Its other keys pass through, but for the `error` of an earlier answer.
pub fn answer(line: &str) -> Result<String, Error> {
    #[derive(Serialize)]
    struct Answer<'a> {
        #[serde(flatten)]
        keys: BTreeMap<String, &'a RawValue>,
        assignment: BTreeMap<&'a str, ByTopic<'a>>,
    }

    let Object::<&RawValue>(mut keys) = serde_json::from_str(line)?;
    keys.retain(|key, _| key != "assignment" && key != "error");
    let mut case: Case = serde_json::from_str(line)?;
    case.members.sort_by(|a, b| a.id.cmp(&b.id));
    Ok(serde_json::to_string(&Answer { keys, assignment: case.assign()? })?)
}

type ByTopic<'a> = BTreeMap<&'a str, Vec<u32>>;

#[derive(Deserialize)]
struct Case {
    assignor: String,
    topics: Object<Number<u32>>,
    members: Vec<NamedMember>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = r#"a member such as {"id": "a", "topics": ["orders"]}"#)]
struct NamedMember {
    id: String,
    instance_id: Option<String>,
    topics: Vec<String>,
    owned: Option<Object<Vec<Number<u32>>>>,
    generation: Option<Number<i32>>,
}

impl Case {
    fn assign(&self) -> Result<BTreeMap<&str, ByTopic<'_>>, Error> {
        let assignor = self.assignor()?;
        self.check_size()?;
        self.check_unique("id", |member| Some(&member.id))?;
        self.check_unique("instance_id", |member| member.instance_id.as_ref())?;

        let names: Vec<&str> = self.topics.0.keys().map(String::as_str).collect();
        let mut indexes: BTreeMap<&str, u32> = names.iter().copied().zip(0..).collect();
        let numbered: Vec<_> = self.members.iter().map(|member| member.numbered(&mut indexes)).collect();
        let members: Vec<Member> = (self.members.iter().zip(&numbered))
            .map(|(member, (topics, owned))| Member {
                id: &member.id,
                instance_id: member.instance_id.as_deref(),
                topics,
                owned,
                generation: member.generation.map_or(-1, |generation| generation.0),
            })
            .collect();
        if assignor == Assignor::Uniform {
            check_targets(&members, &names)?;
        }

        let counts: Vec<u32> = self.topics.0.values().map(|count| count.0).collect();
        let assignment = assignor.assign(&counts, &members);
        let by_topic = |member| {
            let mut topics = ByTopic::new();
            for TopicPartition { topic, partition } in assignment.of(member) {
                topics.entry(names[topic as usize]).or_default().push(partition);
            }
            topics
        };
        Ok(self.members.iter().enumerate().map(|(index, member)| (member.id.as_str(), by_topic(index))).collect())
    }

    fn assignor(&self) -> Result<Assignor, Error> {
        let named = |assignor: &Assignor| assignor.name().eq_ignore_ascii_case(self.assignor.trim());
        Assignor::ALL.into_iter().find(named).ok_or_else(|| Error::UnknownAssignor(self.assignor.clone()))
    }

    fn check_size(&self) -> Result<(), Error> {
        let partitions = self.topics.0.values().map(|count| u64::from(count.0)).sum();
        if self.members.len() > MAX_MEMBERS {
            Err(Error::TooManyMembers(self.members.len()))
        } else if partitions > MAX_PARTITIONS {
            Err(Error::TooManyPartitions(partitions))
        } else {
            Ok(())
        }
    }

    fn check_unique(&self, key: &'static str, value: fn(&NamedMember) -> Option<&String>) -> Result<(), Error> {
        let repeat = first_repeat(self.members.iter().filter_map(value));
        repeat.map_or(Ok(()), |value| Err(Error::Duplicate { key, value: value.clone() }))
    }
}

impl NamedMember {
    /// Its topics and partitions as the assignors take them. Topics that do not exist get indexes past the others.
    fn numbered<'a>(&'a self, indexes: &mut BTreeMap<&'a str, u32>) -> (Vec<u32>, Vec<TopicPartition>) {
        let mut index = |name: &'a String| {
            let next = indexes.len() as u32;
            *indexes.entry(name).or_insert(next)
        };
        let topics: BTreeSet<u32> = self.topics.iter().map(&mut index).collect();
        let mut owned = BTreeSet::new();
        for (name, partitions) in self.owned.iter().flat_map(|owned| &owned.0) {
            let topic = index(name);
            owned.extend(partitions.iter().map(|number| TopicPartition { topic, partition: number.0 }));
        }
        (Vec::from_iter(topics), Vec::from_iter(owned))
    }
}

fn check_targets(members: &[Member], names: &[&str]) -> Result<(), Error> {
    let targets = members.iter().flat_map(|member| member.owned);
    let repeat =
        first_repeat(targets.filter_map(|target| Some((*names.get(target.topic as usize)?, target.partition))));
    repeat.map_or(Ok(()), |(topic, partition)| Err(Error::TwoTargets { topic: topic.into(), partition }))
}

fn first_repeat<T: Copy + Ord>(mut items: impl Iterator<Item = T>) -> Option<T> {
    let mut seen = BTreeSet::new();
    items.find(|&item| !seen.insert(item))
}
