//! A group that was formed long ago, for a stable start.

use std::collections::BTreeSet;

use rand::Rng;
use trace::{Assignor, Event, GroupState, Logs, PartitionId, Protocol, Time};

use crate::assignment::{Claim, Tally, assign};
use crate::coordinator::classic::{self, ClassicGroup};
use crate::coordinator::consumer::{self, ConsumerGroup};
use crate::coordinator::session::Session;
use crate::coordinator::{Coordinator, Group};
use crate::wire::{Identity, Partitions};
use crate::{Client, sets};

/// One member's state at t = 0.
#[derive(Clone, Debug, Default)]
pub struct Seat {
    pub first_heartbeat: Time,
    pub first_commit: Time,
    /// How long ago it refreshed its metadata.
    pub metadata_age: Time,
    pub leader: bool,
    /// What it holds, if that is not left to the assignor.
    pub holds: Option<Partitions>,
}

impl Coordinator {
    /// Makes these clients a stable group. Those that the coordinator would have refused are left out, and meet that
    /// refusal when they poll.
    pub fn form(&mut self, candidates: Vec<(&mut Client, Seat)>) {
        let modern = candidates.iter().any(|(client, _)| client.config().protocol == Protocol::Consumer);
        let mut founders = self.admissible(candidates, modern);
        if founders.is_empty() {
            return;
        }
        founders.sort_by_key(|(identity, ..)| identity.id.uuid);
        let assignor = self.winner(&founders, modern);
        let shares = shares(assignor, &self.logs, &founders);
        let leader = if modern { None } else { Some(founders.iter().position(|(.., seat)| seat.leader).unwrap_or(0)) };
        let generation = if modern { ConsumerGroup::FIRST_EPOCH + founders.len() as i32 } else { 1 };
        let leading = leader.map(|index| founders[index].0.id.clone());

        let (mut classics, mut consumers) = (Vec::new(), Vec::new());
        for (index, ((identity, client, seat), held)) in founders.into_iter().zip(shares).enumerate() {
            let last_seen = seat.first_heartbeat - client.heartbeat_period();
            match client.seat(identity.clone(), generation, held.clone(), &seat, leader == Some(index)) {
                Some(settings) if modern => {
                    consumers.push(consumer::Member::classic(identity, generation, settings, held, last_seen))
                }
                Some(settings) => classics.push(classic::Member::settled(identity, settings, held, last_seen)),
                None => {
                    let session = Session::new(self.config.consumer_session_timeout, last_seen);
                    let mut member =
                        consumer::Member::new(identity, generation, client.topics().clone(), held, session);
                    member.assignor = client.config().assignors.first().copied();
                    member.rebalance_timeout = client.config().max_poll_interval;
                    consumers.push(member);
                }
            }
        }
        let (group, mut turn) = self.turn(Time::ZERO);
        if let Some(leading) = leading {
            let members = classics.len() as u32;
            turn.trace(Event::Generation { generation, members, leader: Some(leading.consumer), last: None });
            let mut formed = ClassicGroup::new(generation, classics);
            formed.leader = Some(leading.uuid);
            *group = Group::Classic(formed);
        } else {
            turn.trace(Event::Epoch { epoch: generation });
            *group = Group::Consumer(ConsumerGroup::new(generation, consumers, turn.logs));
        }
        turn.trace(Event::State(GroupState::Stable));
    }

    fn admissible<'a>(&mut self, candidates: Vec<(&'a mut Client, Seat)>, modern: bool) -> Vec<Founder<'a>> {
        let limit = if modern { self.config.consumer_max_size } else { self.config.max_size };
        let (mut common, mut instances) = (Assignor::ALL.to_vec(), BTreeSet::new());
        let mut founders = Vec::with_capacity(candidates.len());
        for (client, seat) in candidates {
            let (identity, config) = (client.identity_with(self.ids.next_u64()), client.config());
            let classic = config.protocol == Protocol::Classic;
            let agrees = !classic || config.assignors.iter().any(|one| common.contains(one));
            let room = founders.len() < limit as usize;
            if agrees && room && identity.instance_id.clone().is_none_or(|instance| instances.insert(instance)) {
                common.retain(|one| !classic || config.assignors.contains(one));
                founders.push((identity, client, seat));
            }
        }
        founders
    }

    fn winner(&self, founders: &[Founder], modern: bool) -> Assignor {
        let lists = || {
            founders
                .iter()
                .map(|(_, client, _)| client.config())
                .filter(|config| modern == (config.protocol == Protocol::Consumer))
        };
        let (mut support, mut votes) = (Tally::default(), Tally::default());
        lists().for_each(|config| support.add(&config.assignors));
        for config in lists() {
            votes.add(
                config.assignors.iter().copied().find(|&one| modern || support.of(one) == founders.len()).as_slice(),
            );
        }
        match votes.winner().or(self.config.consumer_assignors.first().copied()).unwrap_or(Assignor::Uniform) {
            // The rounds in which it withholds are long past.
            Assignor::CooperativeSticky => Assignor::Sticky,
            other => other,
        }
    }
}

type Founder<'a> = (Identity, &'a mut Client, Seat);

/// The assignor's answer, overruled by what is pinned.
fn shares(assignor: Assignor, logs: &Logs, founders: &[Founder]) -> Vec<Partitions> {
    let nothing = sets::none();
    let claims: Vec<Claim> = (founders.iter())
        .map(|(member, client, seat)| Claim {
            member,
            topics: client.topics(),
            partitions: seat.holds.as_ref().unwrap_or(&nothing),
            generation: 0,
        })
        .collect();
    let assigned = assign(assignor, logs, -Time(1), &claims);
    let pinned: BTreeSet<PartitionId> = claims.iter().flat_map(|claim| claim.partitions.iter().copied()).collect();
    let is_free = |index: usize| founders[index].2.holds.is_none();
    if (0..founders.len()).all(is_free) {
        return assigned;
    }
    let mut shares: Vec<Vec<PartitionId>> = claims.iter().map(|claim| claim.partitions.to_vec()).collect();
    for (index, partitions) in assigned.iter().enumerate() {
        for &partition in partitions.iter().filter(|partition| !pinned.contains(partition)) {
            let takers = (0..founders.len())
                .filter(|&other| is_free(other) && claims[other].topics.contains(&logs.topic_of(partition)));
            let taker = if is_free(index) { None } else { takers.min_by_key(|&other| shares[other].len()) };
            shares[taker.unwrap_or(index)].push(partition);
        }
    }
    shares.iter_mut().for_each(|share| share.sort_unstable());
    shares.into_iter().map(Partitions::from).collect()
}
