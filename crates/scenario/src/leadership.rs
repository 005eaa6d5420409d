//! What `broker_restart` events do to the partitions' leaders. Consumers have no say in it, so it is known in advance.
//!
//! A partition has a replica on its preferred leader and on the next two brokers. The group's offsets are such a
//! partition, which prefers broker 0.

use std::collections::{BTreeMap, BTreeSet};

use rand::RngExt;
use trace::{BrokerConfig, Purpose, Time, stream};

use crate::{Action, Scenario};

/// `broker.heartbeat.interval.ms`: a broker that dies was last heard from up to this long before.
const BROKER_HEARTBEAT: Time = Time::from_secs(2);
/// The controller looks for lapsed brokers this often in a session.
const FENCING_CHECKS: i64 = 8;
/// `replica.fetch.wait.max.ms`: a follower adds a partition that has moved only to its next fetch from the new leader.
const REPLICA_FETCH_WAIT: Time = Time::from_ms(500);
/// `replica.fetch.backoff.ms`: what a follower waits if it asked before the new leader had taken over.
const REPLICA_FETCH_BACKOFF: Time = Time::from_secs(1);

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Leadership {
    /// Both are in order of their start.
    pub absences: Vec<Absence>,
    pub handovers: Vec<Handover>,
}

/// A time in which one broker is away.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Absence {
    pub broker: u32,
    pub unclean: bool,
    pub from: Time,
    /// When the controller takes its partitions from it. A broker that shuts down cleanly asks for that.
    pub fenced: Time,
    pub until: Time,
}

/// A time in which the partitions that prefer one broker give no new records.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Handover {
    pub preferred: u32,
    pub from: Time,
    pub until: Time,
    /// When their high watermark moves again, which takes a follower's first fetch from the new leader.
    pub replicated: Time,
    /// Who leads them then.
    pub successor: Option<u32>,
    pub cause: HandoverCause,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum HandoverCause {
    /// The leader shut down and handed over.
    Shutdown,
    /// The preferred leader is back and was elected.
    Election,
    /// The leader is dead, or no replica is left.
    Leaderless,
    /// A dead follower is still in the ISR, so the high watermark stands still. Older records can be read.
    DeadFollower,
}

/// What happens to a broker. Of two at one moment, the first in this order comes first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Change {
    Fenced,
    Back,
    Preferred,
    ShutsDown,
    Dies { fenced: Time },
}

impl Leadership {
    pub const COORDINATOR: u32 = 0;

    /// The preferred leader first.
    pub fn replicas(preferred: u32, config: &BrokerConfig) -> impl Iterator<Item = u32> + Clone + use<> {
        let count = config.count;
        (0..count.min(3)).map(move |place| (preferred + place) % count)
    }
}

impl Scenario {
    pub fn leadership(&self, seed: u64) -> Leadership {
        let (config, mut chance) = (&self.broker, stream(seed, Purpose::Brokers, 0));
        let first_election = Time::from_micros_f64(config.election_interval.micros_f64() * chance.random::<f64>());
        let mut absences = Vec::new();
        for occurrence in self.timetable_of(seed, |action| matches!(action, Action::BrokerRestart { .. })) {
            let Action::BrokerRestart { broker, unclean, gap } = self.events[occurrence.event].action else { continue };
            let (mut from, brokers) = (occurrence.at, broker.map_or(0..config.count, |one| one..one + 1));
            for broker in brokers {
                if from >= self.duration {
                    break;
                }
                let late = chance.random_range(-BROKER_HEARTBEAT.0..=0)
                    + chance.random_range(0..=config.broker_session_timeout.0 / FENCING_CHECKS);
                let lapsed = from.max(from + config.broker_session_timeout + Time(late));
                let fenced = if unclean { lapsed } else { from };
                // The controller refuses a new process until the old one's session is over.
                let until = occurrence.lasting.map_or(Time::NEVER, |lasting| lapsed.max(from + lasting.max(Time(1))));
                absences.push(Absence { broker, unclean, from, fenced, until });
                from = until + gap;
            }
        }
        absences.sort_by_key(|absence| absence.from);
        // A broker that is away cannot restart.
        let mut by_broker: BTreeMap<u32, Vec<Absence>> = BTreeMap::new();
        absences.retain(|absence| {
            let own = by_broker.entry(absence.broker).or_default();
            let is_up = own.last().is_none_or(|last| last.until <= absence.from);
            own.extend(is_up.then_some(absence));
            is_up
        });
        let mut handovers = Vec::new();
        for preferred in 0..if absences.is_empty() { 0 } else { config.count } {
            let own = Leadership::replicas(preferred, config).filter_map(|broker| by_broker.get(&broker)).flatten();
            handovers.extend(handovers_of(preferred, own, first_election, config, &mut chance));
        }
        handovers.sort_by_key(|handover| handover.from);
        Leadership { absences, handovers }
    }
}

fn handovers_of<'a>(
    preferred: u32,
    absences: impl Iterator<Item = &'a Absence>,
    first_election: Time,
    config: &BrokerConfig,
    chance: &mut impl RngExt,
) -> Vec<Handover> {
    let mut changes = BTreeSet::new();
    for &Absence { broker, unclean, from, fenced, until } in absences {
        changes.insert((
            from,
            if unclean && fenced > from { Change::Dies { fenced } } else { Change::ShutsDown },
            broker,
        ));
        changes.extend((fenced > from).then_some((fenced, Change::Fenced, broker)));
        changes.insert((until, Change::Back, broker));
        if broker == preferred && until < Time::NEVER {
            changes.insert((first_election.next_on_grid(config.election_interval, until), Change::Preferred, broker));
        }
    }
    let (mut handovers, mut away) = (Vec::new(), BTreeSet::new());
    // The leader as the controller knows it, and since when none has served.
    let (mut leader, mut leaderless_since) = (Some(preferred), None);
    for (at, change, broker) in changes.into_iter().filter(|&(at, ..)| at < Time::NEVER) {
        let leads = leader == Some(broker);
        match change {
            Change::Back => _ = away.remove(&broker),
            Change::ShutsDown | Change::Dies { .. } => _ = away.insert(broker),
            Change::Fenced | Change::Preferred => {}
        }
        let mut present = Leadership::replicas(preferred, config).filter(|replica| !away.contains(replica));
        let (successor, has_follower) = (present.next(), present.next().is_some());
        let mut add = |from, until, cause| {
            let awaits_follower = has_follower && cause != HandoverCause::DeadFollower;
            let replicated = if awaits_follower { until + first_replica_fetch(chance) } else { until };
            handovers.push(Handover { preferred, from, until, replicated, successor, cause });
        };
        match change {
            Change::Dies { .. } if leads => leaderless_since = Some(at),
            Change::Dies { fenced } => add(at, fenced, HandoverCause::DeadFollower),
            Change::ShutsDown if leads && successor.is_none() => (leader, leaderless_since) = (None, Some(at)),
            Change::ShutsDown if leads => {
                leader = successor;
                add(at, at, HandoverCause::Shutdown);
            }
            Change::Fenced if leads => leader = successor,
            Change::Back if leader.is_none() => leader = successor,
            Change::Preferred if !leads && leaderless_since.is_none() && successor == Some(preferred) => {
                leader = successor;
                add(at, at, HandoverCause::Election);
            }
            _ => {}
        }
        if let Some(since) = leaderless_since.take_if(|_| leader.is_some_and(|leader| !away.contains(&leader))) {
            add(since, at, HandoverCause::Leaderless);
        }
    }
    let (until, cause) = (Time::NEVER, HandoverCause::Leaderless);
    handovers.extend(leaderless_since.map(|from| Handover {
        preferred,
        from,
        until,
        replicated: until,
        successor: None,
        cause,
    }));
    handovers
}

/// The follower and the new leader learn of the move from the same record, so either is as likely to be first.
fn first_replica_fetch(chance: &mut impl RngExt) -> Time {
    if chance.random() { REPLICA_FETCH_BACKOFF } else { Time(chance.random_range(0..=REPLICA_FETCH_WAIT.0)) }
}
