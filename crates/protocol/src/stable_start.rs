//! A group that was formed long ago, for a stable start.

use std::collections::BTreeSet;

use trace::{Assignor, Dialect, Event, GroupState, Logs, PartitionId, Protocol, Time};

use crate::assignment::{Claim, assign};
use crate::client::StartingState;
use crate::coordinator::classic::{self, ClassicGroup};
use crate::coordinator::consumer::{self, ConsumerGroup};
use crate::coordinator::session::Session;
use crate::coordinator::{Coordinator, Group};
use crate::vote::{self, Tally};
use crate::wire::{Identity, Partitions};
use crate::{Client, sets};

struct StartingMember<'a> {
    identity: Identity,
    client: &'a mut Client,
    state: StartingState,
}

impl Coordinator {
    /// Makes these clients a stable group. Those that the coordinator would have refused are left out, and meet that
    /// refusal when they poll.
    pub fn form(&mut self, candidates: Vec<(&mut Client, StartingState)>) {
        let classic = candidates.iter().all(|(client, _)| client.config().protocol == Protocol::Classic);
        let limit = if classic { self.config.max_size } else { self.config.consumer_max_size };
        let (mut starting, common) = self.admissible(candidates, limit as usize);
        if starting.is_empty() {
            return;
        }
        starting.sort_by_key(|member| member.identity.id.uuid);
        if classic {
            self.form_classic(starting, &common);
        } else {
            self.form_consumer(starting);
        }
        self.context(Time::ZERO).1.trace(Event::State(GroupState::Stable));
    }

    /// Also returns the assignors that all classic members support.
    fn admissible<'a>(
        &mut self,
        candidates: Vec<(&'a mut Client, StartingState)>,
        limit: usize,
    ) -> (Vec<StartingMember<'a>>, Vec<Assignor>) {
        let (mut common, mut instances) = (Assignor::ALL.to_vec(), BTreeSet::new());
        let mut starting = Vec::with_capacity(candidates.len());
        for (client, state) in candidates {
            let (identity, config) = (client.identity_from(&mut self.ids), client.config());
            let classic = config.protocol == Protocol::Classic;
            let agrees = !classic || config.assignors.iter().any(|one| common.contains(one));
            let room = starting.len() < limit;
            if agrees && room && identity.instance_id.clone().is_none_or(|instance| instances.insert(instance)) {
                common.retain(|one| !classic || config.assignors.contains(one));
                starting.push(StartingMember { identity, client, state });
            }
        }
        (starting, common)
    }

    fn form_classic(&mut self, mut starting: Vec<StartingMember>, common: &[Assignor]) {
        let lists = starting.iter().map(|member| member.client.config().assignors.as_slice());
        let assignor = match vote::classic(lists, |one| common.contains(&one)) {
            // The rounds in which it withholds are long past.
            Some(Assignor::CooperativeSticky) | None => Assignor::Sticky,
            Some(other) => other,
        };
        let shares = shares(assignor, &self.logs, &starting);
        let leading = starting.iter().position(|member| member.state.leader).unwrap_or(0);
        let (leader, generation, members) = (starting[leading].identity.id.clone(), 1, starting.len() as u32);
        let started =
            starting.iter_mut().zip(shares).filter_map(|(StartingMember { identity, client, state }, held)| {
                state.leader = identity.id == leader;
                let settings = client.start_as_member(identity.clone(), generation, held.clone(), state)?;
                let last_seen = state.first_heartbeat - client.heartbeat_period();
                Some(classic::Member::settled(identity.clone(), settings, held, last_seen))
            });
        let mut formed = ClassicGroup::new(generation, started);
        formed.leader = Some(leader.uuid);
        starting[leading].client.watch(formed.topics());
        let (group, mut cx) = self.context(Time::ZERO);
        cx.trace(Event::Generation { generation, members, leader: Some(leader.consumer), last: None });
        formed.write(&cx);
        *group = Group::Classic(formed);
    }

    fn form_consumer(&mut self, starting: Vec<StartingMember>) {
        let mut votes = Tally::default();
        let configs = starting.iter().map(|member| member.client.config());
        configs.filter(|config| config.protocol == Protocol::Consumer).for_each(|config| votes.add(&config.assignors));
        let shares = shares(votes.server_assignor(&self.config), &self.logs, &starting);
        let epoch = ConsumerGroup::FIRST_EPOCH + starting.len() as i32;
        let (group, mut cx) = self.context(Time::ZERO);
        let started = starting.into_iter().zip(shares).map(|(StartingMember { identity, client, state }, held)| {
            let last_seen = state.first_heartbeat - client.heartbeat_period();
            let state = StartingState { leader: false, ..state };
            if let Some(settings) = client.start_as_member(identity.clone(), epoch, held.clone(), &state) {
                return consumer::Member::classic(identity, epoch, settings, held, last_seen);
            }
            let session = Session::new(cx.config.consumer_session_timeout, last_seen);
            let mut member = consumer::Member::new(identity, epoch, client.topics().clone(), held, session);
            member.assignor = client.config().assignors.first().copied();
            member.rebalance_timeout = client.config().max_poll_interval;
            member
        });
        *group = Group::Consumer(ConsumerGroup::new(epoch, started, cx.logs));
        cx.trace(Event::Epoch { epoch });
    }
}

/// The assignor's answer, overruled by what is pinned.
fn shares(assignor: Assignor, logs: &Logs, starting: &[StartingMember]) -> Vec<Partitions> {
    let nothing = sets::none();
    let claims: Vec<Claim> = (starting.iter())
        .map(|StartingMember { identity, client, state }| Claim {
            member: identity,
            topics: client.topics(),
            partitions: state.holds.as_ref().unwrap_or(&nothing),
            generation: 0,
        })
        .collect();
    let leader = starting.iter().find(|member| member.state.leader).or(starting.first());
    let dialect = leader.map_or(Dialect::Kafka, |leader| leader.client.config().policies.membership.dialect);
    let assigned = assign(assignor, dialect, logs, -Time(1), &claims);
    let pinned: BTreeSet<PartitionId> = claims.iter().flat_map(|claim| claim.partitions.iter().copied()).collect();
    let is_free = |index: usize| starting[index].state.holds.is_none();
    if (0..starting.len()).all(is_free) {
        return assigned;
    }
    let mut shares: Vec<Vec<PartitionId>> = claims.iter().map(|claim| claim.partitions.to_vec()).collect();
    for (index, partitions) in assigned.iter().enumerate() {
        for &partition in partitions.iter().filter(|partition| !pinned.contains(partition)) {
            let takers = (0..starting.len())
                .filter(|&other| is_free(other) && claims[other].topics.contains(&logs.topic_of(partition)));
            let taker = if is_free(index) { None } else { takers.min_by_key(|&other| shares[other].len()) };
            shares[taker.unwrap_or(index)].push(partition);
        }
    }
    shares.iter_mut().for_each(|share| share.sort_unstable());
    shares.into_iter().map(Partitions::from).collect()
}
