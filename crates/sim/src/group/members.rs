//! A group's members and its coordinator, and the carrying out of what they ask for.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;
use std::slice;

use protocol::client::JoinRace;
use protocol::coordinator::Effect as CoordinatorEffect;
use protocol::wire::Caller;
use scenario::{PinnedStart, Scenario};
use trace::{Commit, ConsumerConfig, ConsumerId, Event, Leg, Message, PartitionId, PoolId, Time, Work};

use crate::fast_forward::{Gate, Shared};
use crate::limits::Error;
use crate::member::{Context, Effect, Effects, Input, Member, Template};
use crate::world::{Due, World};

pub struct Members<'a> {
    pub shared: Shared,
    /// Every member that was ever started, by id.
    pub all: Vec<Entry<'a>>,
    /// Those whose process is not gone.
    pub running: BTreeSet<ConsumerId>,
    /// Who last came to hold each partition.
    holders: Vec<Option<ConsumerId>>,
    join_race: JoinRace,
    /// By a member's name, its pinned starts that are yet to come.
    pinned_starts: BTreeMap<&'a str, slice::Iter<'a, PinnedStart>>,
    most_members: u32,
    /// Empty between two calls. They are kept for their capacity.
    effects: Effects,
    coordinator_effects: Vec<CoordinatorEffect>,
}

pub struct Entry<'a> {
    pub name: Rc<str>,
    pub client_id: Rc<str>,
    pub pool: PoolId,
    /// The pool that has its process or pod, and the number of that.
    pub process: (PoolId, usize),
    /// None once the process is gone.
    pub gate: Option<Box<Gate<'a>>>,
    /// Its effects are being carried out. It is not asked for its progress meanwhile, as that would overtake them.
    is_reporting: bool,
    /// The first of its timers. Later ones stay in the queue, and are dropped there.
    timer: Time,
    last_request_arrives: Time,
    last_response_arrives: Time,
}

impl<'a> Members<'a> {
    pub fn new(shared: Shared, scenario: &'a Scenario, partitions: usize, seed: u64) -> Self {
        let counts = scenario.largest_counts().into_iter().zip(&scenario.pools);
        let (all, running, effects, coordinator_effects) = Default::default();
        Self {
            shared,
            all,
            running,
            holders: vec![None; partitions],
            join_race: JoinRace::new(seed),
            pinned_starts: scenario.pins.iter().map(|pin| (pin.name.as_str(), pin.starts.iter())).collect(),
            most_members: counts.map(|(count, pool)| count * pool.consumers_per_pod()).sum(),
            effects,
            coordinator_effects,
        }
    }

    /// Makes a member, which does nothing until it is given [`Input::Start`].
    pub fn add(
        &mut self,
        name: String,
        config: Rc<ConsumerConfig>,
        template: &Template<'a>,
        process: (PoolId, usize),
        world: &mut World,
    ) -> ConsumerId {
        let (id, now, effects) = (ConsumerId(self.all.len() as u32), world.now(), &mut self.effects);
        let mut member =
            Member::new(&name, config, template, &mut Context { id, now, cluster: &world.cluster, effects });
        if let Some(start) = self.pinned_starts.get_mut(name.as_str()).and_then(Iterator::next) {
            member.application.pinned_startup = start.startup_time;
            self.shared.coordinator.pin_ids(&mut member.consumer.client, &start.ids, self.most_members);
        }
        self.all.push(Entry {
            name: name.into(),
            client_id: member.consumer.client.client_id().clone(),
            pool: template.pool_id,
            process,
            gate: Some(Box::new(Gate::new(member))),
            is_reporting: false,
            timer: Time::NEVER,
            last_request_arrives: Time::ZERO,
            last_response_arrives: Time::ZERO,
        });
        self.running.insert(id);
        self.carry_out(id, world);
        let limit = world.engine.limits.starts;
        if self.all.len() > limit {
            world.engine.fail(Error::TooManyStarts { at: now, limit });
        }
        id
    }

    pub fn get(&self, id: ConsumerId) -> Option<&Member<'a>> {
        self.all[id.index()].gate.as_deref().map(Gate::member)
    }

    /// The last member to have come to hold the partition, if it still runs and has it.
    pub fn holder(&self, partition: PartitionId) -> Option<ConsumerId> {
        let has_it = |member: &Member| member.consumer.client.assigned().contains(&partition);
        self.holders[partition.index()].filter(|&id| self.get(id).is_some_and(has_it))
    }

    /// Gives a member an input, and carries out what follows. What comes for a process that is gone is lost.
    pub fn send(&mut self, id: ConsumerId, input: Input, world: &mut World) {
        self.call(id, world, |gate, shared, cx| gate.handle(input, shared, cx));
    }

    pub fn timer_fired(&mut self, id: ConsumerId, world: &mut World) {
        let timer = &mut self.all[id.index()].timer;
        if *timer <= world.now() {
            *timer = Time::NEVER;
            self.send(id, Input::Timer, world);
        }
    }

    /// As [`Members::send`], for what concerns skipping and so is no input.
    pub fn call(
        &mut self,
        id: ConsumerId,
        world: &mut World,
        action: impl FnOnce(&mut Gate<'a>, &mut Shared, &mut Context),
    ) {
        let mut steps_so_far = self.call_once(id, world, action);
        while let Some(steps) = steps_so_far {
            if steps > world.engine.limits.steps_at_once || world.engine.failure.is_some() {
                return world.engine.fail(Error::NoTimePasses { at: world.now() });
            }
            steps_so_far = self.call_once(id, world, Gate::run);
        }
    }

    pub fn call_each(&mut self, world: &mut World, action: impl Fn(&mut Gate<'a>, &mut Shared, &mut Context)) {
        Vec::from_iter(self.running.iter().copied()).into_iter().for_each(|id| self.call(id, world, &action));
    }

    /// Returns [`Gate::interrupted_after`].
    fn call_once(
        &mut self,
        id: ConsumerId,
        world: &mut World,
        action: impl FnOnce(&mut Gate<'a>, &mut Shared, &mut Context),
    ) -> Option<u32> {
        let gate = self.all[id.index()].gate.as_deref_mut()?;
        let (now, effects) = (world.now(), &mut self.effects);
        action(gate, &mut self.shared, &mut Context { id, now, cluster: &world.cluster, effects });
        let (has_exited, interrupted_after) = (gate.member().has_exited(), gate.interrupted_after);
        let timer = self.effects.timer.take();
        if !self.effects.list.is_empty() {
            self.carry_out(id, world);
        }
        if let Some(at) = timer.filter(|&at| at < self.all[id.index()].timer) {
            self.all[id.index()].timer = at;
            world.engine.schedule(at, Due::MemberTimer(id));
        }
        if has_exited {
            self.all[id.index()].gate = None;
            self.running.remove(&id);
            world.engine.schedule(now, Due::Exited(id));
        }
        interrupted_after
    }

    fn carry_out(&mut self, consumer: ConsumerId, world: &mut World) {
        let mut effects = std::mem::take(&mut self.effects);
        self.all[consumer.index()].is_reporting = true;
        for effect in effects.list.drain(..) {
            match effect {
                Effect::ConnectionBusy(until) => {
                    let last = &mut self.all[consumer.index()].last_request_arrives;
                    *last = until.max(*last);
                }
                Effect::Send(correlation, request) => {
                    let arrives =
                        world.network.arrival(world.now(), &mut self.all[consumer.index()].last_request_arrives);
                    if world.traces_messages {
                        let (api, leg, generation) = (request.api(), Leg::Request, request.generation());
                        world.trace(Event::Message(Message { consumer, api, leg, generation, arrives }));
                    }
                    world.engine.deliver(arrives, Due::Request(Caller { consumer, correlation }, request));
                }
                Effect::Probe(probe) => world.engine.schedule(world.now(), Due::Probe(consumer, probe)),
                Effect::Acquired(partitions) => partitions.iter().for_each(|&one| self.hand_over(one, consumer, world)),
                Effect::Trace(event) => world.trace(event),
                Effect::Work { start, end, ranges, order } => {
                    let ranges = &effects.ranges[ranges];
                    // Whoever holds these partitions now may have got to the same records first.
                    for range in ranges {
                        if let Some(holder) = self.holders[range.partition.index()].filter(|&holder| holder != consumer)
                        {
                            self.ask_for_progress(holder, world);
                        }
                    }
                    world.report_work(Work { consumer, start, end, ranges, order });
                }
                Effect::Committed { at, count, every, offsets } => {
                    world.report_commit(&Commit { consumer, at, count, every, offsets: &offsets });
                }
            }
        }
        self.all[consumer.index()].is_reporting = false;
        effects.ranges.clear();
        self.effects = effects;
    }

    /// The last holder may be evicted and still at work. What it has done so far was not late.
    fn hand_over(&mut self, partition: PartitionId, to: ConsumerId, world: &mut World) {
        if let Some(last) = self.holders[partition.index()].replace(to)
            && self.all[last.index()].gate.as_ref().is_some_and(|gate| gate.works_on(partition))
        {
            self.ask_for_progress(last, world);
        }
    }

    /// The one thing that a member's effect asks of another member. It takes no step for it.
    fn ask_for_progress(&mut self, id: ConsumerId, world: &mut World) {
        if !self.all[id.index()].is_reporting {
            self.call_once(id, world, Gate::report_progress);
        }
    }

    /// The coordinator moves to a broker that has loaded the group by then.
    pub fn move_coordinator(&mut self, until: Time, world: &mut World) {
        self.call_each(world, Gate::disturb);
        self.shared.coordinator.fail_over(world.now(), until);
        self.call_each(world, Gate::coordinator_changed);
    }

    /// Does what the coordinator asked for, and what that leads to.
    #[inline]
    pub fn carry_out_for_coordinator(&mut self, world: &mut World) {
        while self.shared.coordinator.has_effects() {
            let mut effects = std::mem::take(&mut self.coordinator_effects);
            self.shared.coordinator.take_effects(&mut effects);
            for effect in effects.drain(..) {
                match effect {
                    CoordinatorEffect::Respond { to, response, after } => {
                        let (consumer, after) = (to.consumer, after + self.join_race.delay(to.consumer));
                        let arrives = world
                            .network
                            .arrival(world.now() + after, &mut self.all[consumer.index()].last_response_arrives);
                        if world.traces_messages {
                            let (api, leg, generation) =
                                (response.api(), Leg::Response(response.error()), response.generation());
                            world.trace(Event::Message(Message { consumer, api, leg, generation, arrives }));
                        }
                        world.engine.deliver(arrives, Due::Response(to, response));
                    }
                    CoordinatorEffect::CooperativeRound(followers) => self.join_race.draw(&followers),
                    CoordinatorEffect::SetTimer(at, timer) => world.engine.schedule(at, Due::CoordinatorTimer(timer)),
                    CoordinatorEffect::NewsFor(id) => self.call(id, world, Gate::coordinator_changed),
                    CoordinatorEffect::NewsForAll => {
                        self.shared
                            .listeners
                            .take()
                            .into_iter()
                            .for_each(|id| self.call(id, world, Gate::coordinator_changed));
                    }
                    CoordinatorEffect::Trace(event) => world.trace(event),
                }
            }
            self.coordinator_effects = effects;
        }
    }
}
