//! The event loop, and what all consumers share: the clock, the network, the coordinator and the sink.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;
use std::sync::Arc;

use protocol::Coordinator;
use protocol::coordinator::{Effect, Timer};
use protocol::wire::{Caller, Request, Response};
use scenario::{Action, Occurrence, Scenario};
use trace::{
    Commit, ConsumerId, Event, LONGEST_SEQUEL, Leg, Logs, Message, Offset, PartitionId, PoolId, Purpose, Sink, Stream,
    Time, Work, stream,
};

use crate::actions::place_poisons;
use crate::consumer::Consumer;
use crate::limits::{Error, Limits};
use crate::processes::{Home, PoolState};
use crate::queue::Queue;

/// The sink is brought up to date after this many works and commits, or more in a large group, where that costs more.
const TOLD_BETWEEN_CHECKPOINTS: usize = 20_000;

pub struct World<'a> {
    pub scenario: &'a Scenario,
    pub logs: &'a Arc<Logs>,
    pub seed: u64,
    pub now: Time,
    /// The end of the run, or of the stretch after it that is being played.
    pub end: Time,
    pub steps: u64,
    pub limits: Limits,
    /// A limit has been passed, so nothing more is played.
    pub failure: Option<Error>,
    pub coordinator: Coordinator,
    /// Every consumer that was ever started, by id.
    pub lives: Vec<Life<'a>>,
    /// Those whose process is not gone.
    pub running: BTreeSet<ConsumerId>,
    pub pools: Vec<PoolState<'a>>,
    /// Who last came to hold each partition.
    pub holders: Vec<Option<ConsumerId>>,
    /// What poison records cost.
    pub poisons: BTreeMap<(PartitionId, Offset), Time>,
    /// Those whose heartbeats were being skipped when they were listed.
    pub resting: Vec<ConsumerId>,
    /// Times at which something is known to disturb the group.
    pub landmarks: BTreeSet<Time>,
    /// One way, on average.
    pub latency: Time,
    pub timetable: Vec<Occurrence>,
    queue: Queue<Due>,
    pending_bytes: usize,
    network: Stream,
    effects: Vec<Effect>,
    sink: &'a mut dyn Sink,
    traces_messages: bool,
    checkpoint: Time,
    told: usize,
}

pub struct Life<'a> {
    pub name: Rc<str>,
    pub client_id: Rc<str>,
    pub pool: PoolId,
    pub home: Home,
    /// None once the process is gone, and while it is being run.
    pub consumer: Option<Box<Consumer<'a>>>,
    /// When the last message each way arrives. A connection keeps its order.
    pub arrivals: [Time; 2],
}

/// An index into [`Life::arrivals`].
#[derive(Clone, Copy)]
enum Way {
    ToCoordinator,
    ToConsumer,
}

#[derive(Debug)]
pub enum Due {
    /// An index into the timetable.
    Action(usize),
    Consumer(ConsumerId),
    Request(Caller, Request),
    Response(Caller, Response),
    Coordinator(Timer),
    SlowEnds(ConsumerId, f64),
    /// A pool's member with this number may start again.
    Restart(PoolId, usize),
    Exited(ConsumerId),
    Pods(PoolId, kubernetes::Timer),
    /// Something that Kubernetes watches has changed.
    Probe(ConsumerId, crate::pods::Probe),
}

impl Due {
    /// Roughly what it takes to keep it.
    fn bytes(&self) -> usize {
        match self {
            Self::Request(_, Request::OffsetCommit { offsets, .. }) => 128 + 16 * offsets.len(),
            _ => 128,
        }
    }
}

impl<'a> World<'a> {
    pub fn new(scenario: &'a Scenario, logs: &'a Arc<Logs>, seed: u64, limits: Limits, sink: &'a mut dyn Sink) -> Self {
        let timetable = scenario.timetable(seed);
        let may_move = scenario.events.iter().any(|event| event.action == Action::CoordinatorOutage);
        Self {
            scenario,
            logs,
            seed,
            now: Time::ZERO,
            end: scenario.duration,
            steps: 0,
            limits,
            failure: None,
            coordinator: Coordinator::new(scenario.broker.clone(), logs.clone(), seed, may_move),
            lives: Vec::new(),
            running: BTreeSet::new(),
            pools: PoolState::all(scenario, seed),
            holders: vec![None; logs.partitions().len()],
            poisons: place_poisons(scenario, logs, &timetable),
            resting: Vec::new(),
            landmarks: timetable.iter().flat_map(|one| [Some(one.at), one.until()]).flatten().collect(),
            latency: Time::from_micros_f64(scenario.latency.mean()),
            timetable,
            queue: Queue::new(),
            pending_bytes: 0,
            network: stream(seed, Purpose::Network, 0),
            effects: Vec::new(),
            traces_messages: sink.wants_messages(),
            sink,
            checkpoint: Time::ZERO,
            told: 0,
        }
    }

    /// Plays the next thing that is due, unless that is after `until`.
    pub fn step(&mut self, until: Time) -> bool {
        let Some((at, due)) = self.queue.pop(until) else { return false };
        self.now = at;
        self.steps += 1;
        self.pending_bytes -= due.bytes();
        match due {
            Due::Action(index) => self.act(index),
            Due::Consumer(id) => self.with(id, Consumer::handle_timer),
            Due::Request(from, request) => {
                if let Some(offsets) = self.coordinator.handle_request(at, from, request) {
                    self.tell_commit(&Commit {
                        consumer: from.consumer,
                        at,
                        count: 1,
                        every: Time::ZERO,
                        offsets: &offsets,
                    });
                }
            }
            Due::Response(to, response) => {
                self.with(to.consumer, |consumer, world| consumer.receive(to.correlation, response, world))
            }
            Due::Coordinator(timer) => self.coordinator.handle_timeout(at, timer),
            Due::SlowEnds(id, factor) => self.with(id, |consumer, world| consumer.end_slowdown(factor, world)),
            Due::Restart(pool, number) => self.restart(pool, number),
            Due::Exited(id) => self.exited(id),
            Due::Pods(pool, timer) => self.drive_pods(pool, |workload, out| workload.handle_timeout(at, timer, out)),
            Due::Probe(id, probe) => self.probe(id, probe),
        }
        self.apply_effects();
        if self.told > TOLD_BETWEEN_CHECKPOINTS + 2 * self.running.len() + self.holders.len() {
            self.catch_up();
        }
        true
    }

    /// Holds the run against the limits that are too costly to check at every step, and forgets what is past.
    pub fn audit(&mut self) {
        let at = self.now;
        let consumers = self.running.iter().filter_map(|id| self.lives[id.index()].consumer.as_ref());
        if consumers.map(|consumer| consumer.queued_bytes()).sum::<usize>() > self.limits.pending_bytes {
            self.fail(Error::QueuesTooLong { at });
        }
        if self.limits.too_much_work(self.steps, at, self.scenario.duration) {
            self.fail(Error::TooMuchWork { at, limit: self.limits.steps });
        }
        self.landmarks = self.landmarks.split_off(&at);
    }

    pub fn fail(&mut self, error: Error) {
        self.failure.get_or_insert(error);
    }

    /// Until when nothing is known to disturb the group.
    pub fn next_landmark(&self) -> Time {
        self.landmarks.range(self.now..).next().copied().unwrap_or(Time::NEVER).min(self.end)
    }

    pub fn tell_all(&mut self) {
        self.each_consumer(|consumer, world| consumer.report_metrics(world));
        self.catch_up();
    }

    /// Does what the coordinator asked for, and what that leads to.
    pub fn apply_effects(&mut self) {
        while self.coordinator.has_effects() {
            let mut effects = std::mem::take(&mut self.effects);
            self.coordinator.take_effects(&mut effects);
            effects.drain(..).for_each(|effect| self.apply(effect));
            self.effects = effects;
        }
    }

    fn apply(&mut self, effect: Effect) {
        match effect {
            Effect::Respond { to, response, after } => {
                let arrives = self.arrival(to.consumer, Way::ToConsumer, self.now + after);
                self.trace_message(
                    to.consumer,
                    || (response.api(), Leg::Response(response.error()), response.generation()),
                    arrives,
                );
                self.deliver(arrives, Due::Response(to, response));
            }
            Effect::SetTimer(at, timer) => self.schedule(at, Due::Coordinator(timer)),
            Effect::Wake(id) => self.with(id, Consumer::stir),
            Effect::WakeAll => std::mem::take(&mut self.resting).into_iter().for_each(|id| {
                self.with(id, |consumer, world| {
                    consumer.listed = false;
                    consumer.stir(world);
                });
            }),
            Effect::Trace(event) => self.trace(event),
        }
    }

    pub fn send(&mut self, from: Caller, request: Request) {
        let arrives = self.arrival(from.consumer, Way::ToCoordinator, self.now);
        self.trace_message(from.consumer, || (request.api(), Leg::Request, request.generation()), arrives);
        self.deliver(arrives, Due::Request(from, request));
    }

    fn deliver(&mut self, at: Time, message: Due) {
        if self.admits(at, &message) {
            self.queue.push_in_turn(at, message);
        }
    }

    fn arrival(&mut self, consumer: ConsumerId, way: Way, sent: Time) -> Time {
        let arrives = sent + self.draw_latency();
        let last = &mut self.lives[consumer.index()].arrivals[way as usize];
        *last = arrives.max(*last);
        *last
    }

    /// Never zero, so that no exchange can repeat for ever at one moment.
    fn draw_latency(&mut self) -> Time {
        self.scenario.latency.draw_time(&mut self.network).max(Time(1))
    }

    fn trace_message(
        &mut self,
        consumer: ConsumerId,
        what: impl FnOnce() -> (trace::Api, Leg, Option<i32>),
        arrives: Time,
    ) {
        if self.traces_messages {
            let (api, leg, generation) = what();
            self.trace(Event::Message(Message { consumer, api, leg, generation, arrives }));
        }
    }

    pub fn schedule(&mut self, at: Time, due: Due) {
        if self.admits(at, &due) {
            self.queue.push(at.max(self.now), due);
        }
    }

    /// Whether something that is due then belongs in the queue. If so, it is counted as pending.
    fn admits(&mut self, at: Time, due: &Due) -> bool {
        if at > self.scenario.duration + LONGEST_SEQUEL {
            return false;
        }
        self.pending_bytes += due.bytes();
        if self.pending_bytes > self.limits.pending_bytes {
            self.fail(Error::TooMuchPending { at: self.now });
        }
        true
    }

    /// Lends a running consumer the rest of the world.
    pub fn with(&mut self, id: ConsumerId, action: impl FnOnce(&mut Consumer<'a>, &mut Self)) {
        let Some(mut consumer) = self.lives[id.index()].consumer.take() else { return };
        action(&mut consumer, self);
        if consumer.is_gone() {
            self.running.remove(&id);
            self.schedule(self.now, Due::Exited(id));
        } else {
            self.lives[id.index()].consumer = Some(consumer);
        }
    }

    pub fn each_consumer(&mut self, mut action: impl FnMut(&mut Consumer<'a>, &mut Self)) {
        Vec::from_iter(self.running.iter().copied()).into_iter().for_each(|id| self.with(id, &mut action));
    }

    pub fn trace(&mut self, event: Event) {
        self.sink.event(self.now, event);
    }

    pub fn tell_work(&mut self, mut work: Work) {
        // Whoever holds these partitions now may have got to the same records first.
        for range in work.ranges {
            if let Some(holder) = self.holders[range.partition.index()].filter(|&holder| holder != work.consumer) {
                self.with(holder, Consumer::tell_progress);
            }
        }
        // A record that was in hand at the last checkpoint began before it.
        work.start = work.start.max(self.checkpoint).min(work.end);
        self.told += 1;
        self.steps += 1;
        self.sink.work(&work);
    }

    pub fn tell_commit(&mut self, commit: &Commit) {
        self.told += 1;
        self.sink.commit(commit);
    }

    pub fn catch_up(&mut self) {
        self.each_consumer(Consumer::tell_progress);
        (self.checkpoint, self.told) = (self.now, 0);
        self.sink.caught_up(self.now);
    }
}
