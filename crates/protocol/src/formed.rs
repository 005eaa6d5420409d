//! A group that was formed long ago, for a stable start.

use std::collections::BTreeSet;

use rand::Rng;
use trace::{Assignor, Event, GroupState, Logs, PartitionId, Protocol, Time};

use crate::assignment::{Claim, assign};
use crate::coordinator::classic::{self, ClassicGroup};
use crate::coordinator::consumer::{self, ConsumerGroup};
use crate::coordinator::session::Session;
use crate::coordinator::{Coordinator, Group};
use crate::vote::{self, Tally};
use crate::wire::{Identity, Partitions};
use crate::{Client, sets};

/// One member's state at t = 0.
#[derive(Clone, Debug, Default)]
pub struct StartingState {
    pub first_heartbeat: Time,
    pub first_commit: Time,
    /// How long ago it refreshed its metadata.
    pub metadata_age: Time,
    pub leader: bool,
    /// What it holds, if that is not left to the assignor.
    pub holds: Option<Partitions>,
}

struct Founder<'a> {
    identity: Identity,
    client: &'a mut Client,
    seat: StartingState,
}

impl Coordinator {
    /// Makes these clients a stable group. Those that the coordinator would have refused are left out, and meet that
    /// refusal when they poll.
    pub fn form(&mut self, candidates: Vec<(&mut Client, StartingState)>) {
        let classic = candidates.iter().all(|(client, _)| client.config().protocol == Protocol::Classic);
        let limit = if classic { self.config.max_size } else { self.config.consumer_max_size };
        let (mut founders, common) = self.admissible(candidates, limit as usize);
        if founders.is_empty() {
            return;
        }
        founders.sort_by_key(|founder| founder.identity.id.uuid);
        if classic {
            self.form_classic(founders, &common);
        } else {
            self.form_consumer(founders);
        }
        self.turn(Time::ZERO).1.trace(Event::State(GroupState::Stable));
    }

    /// Also returns the assignors that all classic founders support.
    fn admissible<'a>(
        &mut self,
        candidates: Vec<(&'a mut Client, StartingState)>,
        limit: usize,
    ) -> (Vec<Founder<'a>>, Vec<Assignor>) {
        let (mut common, mut instances) = (Assignor::ALL.to_vec(), BTreeSet::new());
        let mut founders = Vec::with_capacity(candidates.len());
        for (client, seat) in candidates {
            let (identity, config) = (client.identity_with(self.ids.next_u64()), client.config());
            let classic = config.protocol == Protocol::Classic;
            let agrees = !classic || config.assignors.iter().any(|one| common.contains(one));
            let room = founders.len() < limit;
            if agrees && room && identity.instance_id.clone().is_none_or(|instance| instances.insert(instance)) {
                common.retain(|one| !classic || config.assignors.contains(one));
                founders.push(Founder { identity, client, seat });
            }
        }
        (founders, common)
    }

    fn form_classic(&mut self, mut founders: Vec<Founder>, common: &[Assignor]) {
        let lists = founders.iter().map(|founder| founder.client.config().assignors.as_slice());
        let assignor = match vote::classic(lists, |one| common.contains(&one)) {
            // The rounds in which it withholds are long past.
            Some(Assignor::CooperativeSticky) | None => Assignor::Sticky,
            Some(other) => other,
        };
        let shares = shares(assignor, &self.logs, &founders);
        let leading = founders.iter().position(|founder| founder.seat.leader).unwrap_or(0);
        let (leader, generation, members) = (founders[leading].identity.id.clone(), 1, founders.len() as u32);
        let seated = founders.iter_mut().zip(shares).filter_map(|(Founder { identity, client, seat }, held)| {
            seat.leader = identity.id == leader;
            let settings = client.seat(identity.clone(), generation, held.clone(), seat)?;
            let last_seen = seat.first_heartbeat - client.heartbeat_period();
            Some(classic::Member::settled(identity.clone(), settings, held, last_seen))
        });
        let mut formed = ClassicGroup::new(generation, seated);
        formed.leader = Some(leader.uuid);
        founders[leading].client.watch(formed.topics());
        let (group, mut turn) = self.turn(Time::ZERO);
        turn.trace(Event::Generation { generation, members, leader: Some(leader.consumer), last: None });
        turn.write(&formed);
        *group = Group::Classic(formed);
    }

    fn form_consumer(&mut self, founders: Vec<Founder>) {
        let mut votes = Tally::default();
        let configs = founders.iter().map(|founder| founder.client.config());
        configs.filter(|config| config.protocol == Protocol::Consumer).for_each(|config| votes.add(&config.assignors));
        let shares = shares(votes.server_assignor(&self.config), &self.logs, &founders);
        let epoch = ConsumerGroup::FIRST_EPOCH + founders.len() as i32;
        let (group, mut turn) = self.turn(Time::ZERO);
        let seated = founders.into_iter().zip(shares).map(|(Founder { identity, client, seat }, held)| {
            let last_seen = seat.first_heartbeat - client.heartbeat_period();
            let seat = StartingState { leader: false, ..seat };
            if let Some(settings) = client.seat(identity.clone(), epoch, held.clone(), &seat) {
                return consumer::Member::classic(identity, epoch, settings, held, last_seen);
            }
            let session = Session::new(turn.config.consumer_session_timeout, last_seen);
            let mut member = consumer::Member::new(identity, epoch, client.topics().clone(), held, session);
            member.assignor = client.config().assignors.first().copied();
            member.rebalance_timeout = client.config().max_poll_interval;
            member
        });
        *group = Group::Consumer(ConsumerGroup::new(epoch, seated, turn.logs));
        turn.trace(Event::Epoch { epoch });
    }
}

/// The assignor's answer, overruled by what is pinned.
fn shares(assignor: Assignor, logs: &Logs, founders: &[Founder]) -> Vec<Partitions> {
    let nothing = sets::none();
    let claims: Vec<Claim> = (founders.iter())
        .map(|Founder { identity, client, seat }| Claim {
            member: identity,
            topics: client.topics(),
            partitions: seat.holds.as_ref().unwrap_or(&nothing),
            generation: 0,
        })
        .collect();
    let assigned = assign(assignor, logs, -Time(1), &claims);
    let pinned: BTreeSet<PartitionId> = claims.iter().flat_map(|claim| claim.partitions.iter().copied()).collect();
    let is_free = |index: usize| founders[index].seat.holds.is_none();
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
