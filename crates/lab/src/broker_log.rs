//! The coordinator's side of a run, read from the brokers' log.

use std::collections::BTreeMap;
use std::sync::LazyLock;
use std::time::UNIX_EPOCH;

use regex::{Captures, Regex};
use trace::{GroupState, Time, Timeout};

/// An event in the coordinator's log. Members are named by their member ids. A static member that leaves
/// temporarily keeps its assignment.
#[derive(Clone, Debug, PartialEq)]
pub enum Logged {
    Preparing { reason: String },
    Generation { generation: i32, members: u32 },
    Synced { leader: String },
    Epoch(i32),
    Joined(String),
    Reconciled { member: String, epoch: i32, stable: bool },
    Replaced { old: String, new: String },
    Left(String),
    LeftTemporarily(String),
    Removed(Vec<String>, Timeout),
}

type Reader = fn(&Captures) -> Option<Logged>;

static PATTERNS: LazyLock<Vec<(Regex, Reader)>> = LazyLock::new(|| {
    fn list(found: &Captures) -> Vec<String> {
        found["ids"].split(", ").map(str::to_owned).collect()
    }
    let patterns: [(&str, Reader); 15] = [
        (r"\[GroupId GROUP\] Static [Mm]ember MEMBER with instance id \S+ temporarily left", |found| {
            Some(Logged::LeftTemporarily(found["id"].to_owned()))
        }),
        (r"Preparing to rebalance group GROUP .*?\(reason: (?<why>.*)", |found| {
            Some(Logged::Preparing { reason: found["why"].to_owned() })
        }),
        (r"Stabilized group GROUP generation (?<n>\d+) (\(\S+\) )?with (?<size>\d+)", |found| {
            Some(Logged::Generation { generation: found["n"].parse().ok()?, members: found["size"].parse().ok()? })
        }),
        (r"Group GROUP with generation (?<n>\d+) is now empty", |found| {
            Some(Logged::Generation { generation: found["n"].parse().ok()?, members: 0 })
        }),
        (r"Assignment received from leader MEMBER for group GROUP ", |found| {
            Some(Logged::Synced { leader: found["id"].to_owned() })
        }),
        (r"\[GroupId GROUP\] Bumped group epoch to (?<n>\d+)", |found| found["n"].parse().ok().map(Logged::Epoch)),
        (r"\[GroupId GROUP\] (Static m|M)ember MEMBER (with instance id \S+ )?joins the consumer group", |found| {
            Some(Logged::Joined(found["id"].to_owned()))
        }),
        (
            r"\[GroupId GROUP\] Member MEMBER new assignment state: epoch=(?<n>\d+).*? state=(?<state>[A-Z_]+)",
            |found| {
                let (member, epoch) = (found["id"].to_owned(), found["n"].parse().ok()?);
                Some(Logged::Reconciled { member, epoch, stable: &found["state"] == "STABLE" })
            },
        ),
        (r"\[GroupId GROUP\] .* new member (?<new>\S+) to replace the existing member MEMBER\.", |found| {
            Some(Logged::Replaced { old: found["id"].to_owned(), new: found["new"].to_owned() })
        }),
        (
            r"\[Group(Id)? GROUP\] (Dynamic m|Static m|M)ember MEMBER (with instance id \S+ )?(has )?left (the|group)",
            |found| Some(Logged::Left(found["id"].to_owned())),
        ),
        (r"Member MemberMetadata\(memberId=MEMBER, .* has left group GROUP ", |found| {
            Some(Logged::Left(found["id"].to_owned()))
        }),
        (r"Member (?<ids>\S+) in group GROUP has failed", |found| Some(Logged::Removed(list(found), Timeout::Session))),
        (r"\[GroupId GROUP\] Member (?<ids>\S+) fenced from the group because the member session", |found| {
            Some(Logged::Removed(list(found), Timeout::Session))
        }),
        (r"\[GroupId GROUP\] Member (?<ids>\S+) fenced from the group because .*failed to", |found| {
            Some(Logged::Removed(list(found), Timeout::Rebalance))
        }),
        (r"Group GROUP removed (dynamic )?members who haven't [a-z ]+: \w*[\[(](?<ids>[^\])]+)", |found| {
            Some(Logged::Removed(list(found), Timeout::Rebalance))
        }),
    ];
    let compile =
        |pattern: &str| Regex::new(&pattern.replace("GROUP", r"(?<group>[^ \]]+)").replace("MEMBER", r"(?<id>\S+)"));
    patterns.map(|(pattern, read)| (compile(pattern).expect("the patterns are valid"), read)).into()
});

/// The time, the group and the event in a log line, which starts with `[2027-01-02 08:30:01,110]`, in UTC.
pub fn parse(line: &str) -> Option<(Time, String, Logged)> {
    // The second is the coordinator of Kafka 3.
    if !line.contains("GroupMetadataManager") && !line.contains("kafka.coordinator.group.GroupCoordinator") {
        return None;
    }
    let stamp = humantime::parse_rfc3339_weak(&line.get(1..24)?.replace(',', ".")).ok()?;
    let at = Time(stamp.duration_since(UNIX_EPOCH).ok()?.as_micros() as i64);
    PATTERNS.iter().find_map(|(pattern, read)| {
        let found = pattern.captures(line)?;
        Some((at, found["group"].to_owned(), read(&found)?))
    })
}

/// A group's state as its coordinator has it, rebuilt from the log.
#[derive(Debug, Default)]
pub struct CoordinatorView {
    pub leader: Option<String>,
    /// The state, while the group uses the classic protocol.
    classic_state: Option<GroupState>,
    epoch: i32,
    /// KIP-848: the epoch at which each member is stable, if it is.
    stable_at: BTreeMap<String, Option<i32>>,
}

impl CoordinatorView {
    pub fn apply(&mut self, logged: &Logged) {
        match logged {
            Logged::Preparing { .. } => self.classic_state = Some(GroupState::PreparingRebalance),
            Logged::Generation { members: 0, .. } => self.classic_state = Some(GroupState::Empty),
            Logged::Generation { .. } => self.classic_state = Some(GroupState::CompletingRebalance),
            Logged::Synced { leader } => {
                *self =
                    Self { leader: Some(leader.clone()), classic_state: Some(GroupState::Stable), ..Self::default() }
            }
            Logged::Epoch(epoch) => (self.epoch, self.classic_state, self.leader) = (*epoch, None, None),
            Logged::Joined(member) => _ = self.stable_at.entry(member.clone()).or_default(),
            Logged::Reconciled { member, epoch, stable } => {
                self.stable_at.insert(member.clone(), stable.then_some(*epoch));
            }
            Logged::Replaced { old, new } => {
                let stable_at = self.stable_at.remove(old).flatten();
                self.stable_at.insert(new.clone(), stable_at);
            }
            Logged::LeftTemporarily(_) => {}
            Logged::Left(member) => _ = self.stable_at.remove(member),
            Logged::Removed(members, _) => self.stable_at.retain(|member, _| !members.contains(member)),
        }
    }

    /// Under KIP-848.
    pub fn has_member(&self, id: &str) -> bool {
        self.stable_at.contains_key(id)
    }

    pub fn state(&self) -> GroupState {
        match self.classic_state {
            Some(state) => state,
            None if self.stable_at.is_empty() => GroupState::Empty,
            None if self.stable_at.values().all(|&epoch| epoch == Some(self.epoch)) => GroupState::Stable,
            None => GroupState::Reconciling,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(message: &str) -> Option<Logged> {
        let logger = "org.apache.kafka.coordinator.group.GroupMetadataManager";
        let log4j = parse(&format!("[1970-01-01 00:00:02,500] INFO [GroupCoordinator id=0] {message} ({logger})"));
        let simple = parse(&format!("[1970-01-01 00:00:02,500] [thread-1] INFO {logger} - {message}"));
        assert_eq!(log4j, simple);
        log4j.map(|(at, group, logged)| {
            assert_eq!((at, group.as_str()), (Time::from_ms(2_500), "crash-1"));
            logged
        })
    }

    #[test]
    fn timeouts_are_told_from_leaves() {
        let removed = |ids: &[&str], timer| Some(Logged::Removed(ids.iter().map(|&id| id.into()).collect(), timer));
        let failed = "Member a-1 in group crash-1 has failed, removing it from the group.";
        assert_eq!(read(failed), removed(&["a-1"], Timeout::Session));
        let absent = "Group crash-1 removed dynamic members who haven't joined: [a-1, b-2]";
        assert_eq!(read(absent), removed(&["a-1", "b-2"], Timeout::Rebalance));
        assert_eq!(read("[GroupId crash-1] Member x_Y left the consumer group."), Some(Logged::Left("x_Y".into())));
        let away = "[GroupId crash-1] Static member x_Y with instance id a temporarily left the consumer group.";
        assert_eq!(read(away), Some(Logged::LeftTemporarily("x_Y".into())));
    }

    #[test]
    fn kafka_3_says_the_same_in_other_words() {
        let stabilized = "Stabilized group crash-1 generation 2 (__consumer_offsets-0) with 3 members";
        assert_eq!(read(stabilized), Some(Logged::Generation { generation: 2, members: 3 }));
        let absent = "Group crash-1 removed dynamic members who haven't joined: HashSet(a-1, b-2)";
        assert_eq!(read(absent), Some(Logged::Removed(vec!["a-1".into(), "b-2".into()], Timeout::Rebalance)));
        let left = "Member MemberMetadata(memberId=a-1, groupInstanceId=None) has left group crash-1 through explicit";
        assert_eq!(read(left), Some(Logged::Left("a-1".into())));
    }

    #[test]
    fn a_consumer_group_is_stable_once_every_member_is_at_its_epoch() {
        let mut coordinator = CoordinatorView::default();
        let mut state_after = |message: &str| {
            coordinator.apply(&read(&format!("[GroupId crash-1] {message}")).unwrap());
            coordinator.state()
        };
        let at =
            |epoch, state| format!("Member a new assignment state: epoch={epoch}, previousEpoch=0, state={state}, ");
        state_after("Member a joins the consumer group using the consumer protocol.");
        state_after("Bumped group epoch to 2 with metadata hash 7.");
        assert_eq!(state_after(&at(2, "UNRELEASED_PARTITIONS")), GroupState::Reconciling);
        assert_eq!(state_after(&at(2, "STABLE")), GroupState::Stable);
        assert_eq!(state_after("Bumped group epoch to 3 with metadata hash 8."), GroupState::Reconciling);
        assert_eq!(
            state_after("Member a fenced from the group because the member session expired."),
            GroupState::Empty
        );
    }
}
