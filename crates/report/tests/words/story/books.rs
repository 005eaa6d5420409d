//! What happened in a run, read from its raw trace with none of the story's code.

use std::ops::Range;

use itertools::Itertools;
use scenario::{Action, Scenario};
use sim::{Limits, Simulation};
use trace::{
    Callback, Commit, ConsumerId, Event, Exit, Fault, GroupState, Order, PartitionId, PoolId, Setup, Sink, Time,
    Timeout, Work,
};

pub struct Books<'a> {
    pub scenario: &'a Scenario,
    pub setup: Setup,
    pub events: Vec<(Time, Event)>,
    /// The exits and the timers among them, which are looked up for each happening.
    endings: Vec<(Time, Event)>,
    /// Who failed attempts: how many were retried, and how many given up.
    pub failures: Vec<(ConsumerId, u64, u64)>,
    batches: Vec<(ConsumerId, Time, Time)>,
    pub happenings: Vec<Happening>,
}

/// One thing that a story may tell, under the word that it uses.
#[derive(Debug)]
pub struct Happening {
    pub verb: String,
    pub at: Time,
    pub who: Option<ConsumerId>,
    /// When it ended, or the member's next life began.
    pub over: Option<Time>,
}

/// A timer of the coordinator's that removed a member, or one of the client's own.
pub struct Firing {
    pub at: Time,
    pub timer: Timeout,
    pub length: Time,
    /// When the coordinator's started.
    pub since: Option<Time>,
}

#[derive(Default)]
struct Raw(Vec<(Time, Event)>, Vec<(ConsumerId, Time, Time)>);

impl Sink for Raw {
    fn event(&mut self, at: Time, event: Event) {
        self.0.push((at, event));
    }
    fn work(&mut self, work: &Work) {
        if work.order == Order::InTurn {
            self.1.push((work.consumer, work.start, work.end));
        }
    }
    fn commit(&mut self, _: &Commit) {}
    fn caught_up(&mut self, _: Time) {}
}

impl<'a> Books<'a> {
    pub fn new(scenario: &'a Scenario) -> Result<Self, sim::Error> {
        let (setup, mut raw) = (scenario.setup(scenario.seed), Raw::default());
        let mut simulation = Simulation::within(Limits::default(), scenario, &setup, scenario.seed, &mut raw);
        simulation.run_watched(Time::NEVER, |_| {})?;
        simulation.finish()?;
        drop(simulation);
        let mut failures = Vec::new();
        raw.0.retain(|(_, event)| match *event {
            Event::AttemptsFailed { consumer, retries, given_up } => {
                failures.push((consumer, retries, given_up));
                false
            }
            _ => !matches!(event, Event::CommitsFailed { .. } | Event::Positioned { .. }),
        });
        let is_ending =
            |it: &&(Time, Event)| matches!(it.1, Event::Exited { .. } | Event::Evicted { .. } | Event::GaveUp { .. });
        let endings = raw.0.iter().filter(is_ending).cloned().collect();
        let mut books =
            Self { scenario, setup, endings, failures, events: raw.0, batches: raw.1, happenings: Vec::new() };
        books.happenings = (0..books.events.len()).filter_map(|index| books.happening(index)).collect();
        Ok(books)
    }

    fn happening(&self, index: usize) -> Option<Happening> {
        let (at, ref event) = self.events[index];
        let next =
            |wanted: &dyn Fn(&Event) -> bool| self.events[index + 1..].iter().find(|it| wanted(&it.1)).map(|it| it.0);
        let until = |end: Event| next(&|other| *other == end);
        let restart = |consumer| {
            let is_next_life = |(started, event): &&(Time, Event)| {
                matches!(event, Event::Started { consumer: new, name, .. } if *new > consumer && name == self.name(consumer))
                    && *started >= at
            };
            self.events.iter().find(is_next_life).map(|it| it.0)
        };
        let is_away = || {
            let last = self.events[..index].iter().rfind(|it| matches!(it.1, Event::CoordinatorOutage { .. }));
            last.is_some_and(|it| it.1 == Event::CoordinatorOutage { ongoing: true })
        };
        let (verb, who, over) = match *event {
            _ if at < Time::ZERO => return None,
            Event::Started { consumer, .. } => ("started".into(), Some(consumer), None),
            Event::Subscribed { consumer, ref topics } => {
                let names: Vec<&str> = topics.iter().map(|&topic| &*self.scenario.topic(topic).name).collect();
                (format!("subscribed to {}", names.join(" and ")), Some(consumer), None)
            }
            Event::PaceChanged { consumer, .. } => ("slowed".into(), Some(consumer), None),
            Event::FaultBegan { consumer, fault } => {
                (fault_verb(fault)?.into(), Some(consumer), until(Event::FaultEnded { consumer, fault }))
            }
            Event::HandlerStuck { consumer, partition, stuck: true } => (
                "had a handler stuck".into(),
                Some(consumer),
                until(Event::HandlerStuck { consumer, partition, stuck: false }),
            ),
            Event::HandlerHung { consumer, partition, hung: true } => (
                "hung in one handler".into(),
                Some(consumer),
                until(Event::HandlerHung { consumer, partition, hung: false }),
            ),
            Event::JoinTimedOut { consumer } => ("timed out in a join".into(), Some(consumer), None),
            Event::ClientError { consumer, error } => (format!("got {error} from the client"), Some(consumer), None),
            Event::WorkerStuck { consumer, partition, stuck: true, failing } => (
                if failing { "hit a failing record" } else { "had a handler stuck" }.into(),
                Some(consumer),
                until(Event::WorkerStuck { consumer, partition, stuck: false, failing }),
            ),
            Event::Retrying { consumer, partition, holds_all, ongoing: true } => (
                "hit a failing record".into(),
                Some(consumer),
                until(Event::Retrying { consumer, partition, holds_all, ongoing: false }),
            ),
            Event::LivenessFailed { consumer } => ("failed liveness".into(), Some(consumer), restart(consumer)),
            Event::Closing { consumer } => match self.exit(consumer) {
                Some(Exit::Closed) => ("shut down".into(), Some(consumer), restart(consumer)),
                Some(_) => return None,
                None => ("began to shut down".into(), Some(consumer), None),
            },
            Event::Exited { consumer, exit } => {
                let verb = match exit {
                    Exit::Closed if self.events.iter().any(|it| it.1 == Event::Closing { consumer }) => return None,
                    Exit::Closed => "shut down".into(),
                    Exit::Crashed if self.lost_node(consumer, at) => "lost with a node".into(),
                    Exit::GaveUp => "exited on a record that ran out of attempts".into(),
                    Exit::ShutdownPhase => "halted".into(),
                    Exit::Crashed => "crashed".into(),
                    Exit::Killed => "killed".into(),
                    Exit::Fatal(error) => format!("died of {error}"),
                    Exit::NoOffset => "died for lack of a committed offset".into(),
                };
                (verb, Some(consumer), restart(consumer))
            }
            Event::CallbackBegan { consumer, .. } => {
                let end = next(&|it| matches!(*it, Event::CallbackEnded { consumer: other, .. } if other == consumer));
                ("in a callback".into(), Some(consumer), end)
            }
            Event::Evicted { consumer, .. } => ("evicted".into(), Some(consumer), None),
            Event::GaveUp { consumer, .. } => ("dropped out".into(), Some(consumer), None),
            Event::RebalanceStarted { consumer, .. } => ("joined again".into(), consumer, None),
            Event::CoordinatorOutage { ongoing: true } if is_away() => return None,
            Event::CoordinatorOutage { ongoing: true } => {
                ("went away".into(), None, until(Event::CoordinatorOutage { ongoing: false }))
            }
            Event::Rollout { pool, finished: false } => (
                format!("rollout of {}", self.scenario.pool(pool).name),
                None,
                until(Event::Rollout { pool, finished: true }),
            ),
            _ => return None,
        };
        Some(Happening { verb, at, who, over })
    }

    fn lost_node(&self, consumer: ConsumerId, at: Time) -> bool {
        self.events.iter().filter(|it| it.0 == at).any(|it| match &it.1 {
            Event::Action { event, hit, .. } => {
                hit.contains(&consumer) && matches!(self.scenario.events[*event].action, Action::NodeLoss(_))
            }
            _ => false,
        })
    }

    /// The pool whose process it is in, and the number of that.
    pub fn process(&self, consumer: ConsumerId) -> (PoolId, u32) {
        let (name, pool) = self.start(consumer);
        let own = self.scenario.pool_ids().find(|&id| self.scenario.pool(id).name == pool.name).unwrap();
        let number = (0..).find(|&number| pool.member_names(number).any(|other| other == name)).unwrap();
        (self.scenario.host_of(own), number)
    }

    /// Each unbroken time in which some partition gave no records for lack of a broker.
    pub fn unavailable(&self) -> Vec<Range<Time>> {
        let changes = self.events.iter().flat_map(|(at, event)| match event {
            Event::Unavailable { partitions, ongoing } => partitions.iter().map(|&it| (it, (*at, *ongoing))).collect(),
            _ => Vec::new(),
        });
        let mut spans: Vec<Range<Time>> = Vec::new();
        for changes in changes.into_group_map().into_values() {
            let (first, mut reasons) = (spans.len(), 0);
            for (at, ongoing) in changes {
                if reasons == 0 && spans[first..].last().is_none_or(|last| last.end < at) {
                    spans.push(at..at);
                }
                reasons += if ongoing { 1 } else { -1 };
                spans.last_mut().unwrap().end = if reasons == 0 { at } else { self.scenario.duration };
            }
        }
        spans
    }

    pub fn is_unavailable(&self, partition: PartitionId, at: Time) -> bool {
        let change = |it: &(Time, Event)| match &it.1 {
            Event::Unavailable { partitions, ongoing } if partitions.contains(&partition) => {
                2 * i32::from(*ongoing) - 1
            }
            _ => 0,
        };
        self.events.iter().take_while(|it| it.0 <= at).map(change).sum::<i32>() > 0
    }

    fn start(&self, consumer: ConsumerId) -> (&str, &'a scenario::Pool) {
        let start = self.events.iter().find_map(|(_, event)| match event {
            Event::Started { consumer: other, name, pool, .. } if *other == consumer => Some((&**name, *pool)),
            _ => None,
        });
        start.map(|(name, pool)| (name, self.scenario.pool(pool))).expect("every consumer has started")
    }

    pub fn name(&self, consumer: ConsumerId) -> &str {
        self.start(consumer).0
    }

    pub fn pool(&self, consumer: ConsumerId) -> &'a scenario::Pool {
        self.start(consumer).1
    }

    pub fn exit(&self, consumer: ConsumerId) -> Option<Exit> {
        self.endings.iter().find_map(|it| match it.1 {
            Event::Exited { consumer: other, exit } if other == consumer => Some(exit),
            _ => None,
        })
    }

    pub fn exited_at(&self, consumer: ConsumerId) -> Option<Time> {
        self.endings
            .iter()
            .find(|it| matches!(it.1, Event::Exited { consumer: other, .. } if other == consumer))
            .map(|it| it.0)
    }

    /// From each start until the consumer first sets out to join, if its pool has a `startup_time`.
    pub fn startups(&self) -> impl Iterator<Item = (ConsumerId, Range<Time>)> {
        self.happenings.iter().filter(|it| it.verb == "started").filter_map(|it| {
            let consumer = it.who?;
            let longest = Time::from_micros_f64(self.pool(consumer).startup_time.quantile(0.999));
            let joins = self.events.iter().find(|it| it.1 == Event::Rejoining { consumer });
            Some((consumer, it.at..joins.map_or(Time::NEVER, |it| it.0).min(it.at + longest)))
        })
    }

    /// Whether the group had no members then.
    pub fn is_empty(&self, at: Time) -> bool {
        let last = self.events.iter().rfind(|it| it.0 <= at && matches!(it.1, Event::State(_)));
        last.is_none_or(|it| it.1 == Event::State(GroupState::Empty))
    }

    /// Whether a member with no fault was then in a callback for that partition.
    pub fn is_in_callback(&self, partition: PartitionId, at: Time) -> bool {
        let (mut inside, mut faults) = (None, Vec::new());
        for (_, event) in self.events.iter().take_while(|it| it.0 <= at) {
            match *event {
                Event::CallbackBegan { consumer, ref partitions, .. } if partitions.contains(&partition) => {
                    inside = Some(consumer);
                }
                Event::CallbackEnded { consumer, .. } | Event::Exited { consumer, .. } if inside == Some(consumer) => {
                    inside = None;
                }
                Event::FaultBegan { consumer, fault } => faults.push((consumer, fault)),
                Event::FaultEnded { consumer, fault } => faults.retain(|&it| it != (consumer, fault)),
                _ => {}
            }
        }
        inside.is_some_and(|inside| faults.iter().all(|&(consumer, _)| consumer != inside))
    }

    /// Whether it was at work on records within a second of that moment, or `batch_time` after, and not just at its start.
    pub fn worked_on(&self, consumer: ConsumerId, at: Time) -> bool {
        let batch_time = self.events.iter().filter_map(|it| match it.1 {
            Event::Started { consumer: other, ref pace, .. } | Event::PaceChanged { consumer: other, ref pace }
                if other == consumer =>
            {
                Some(Time::from_micros_f64(pace.per_batch))
            }
            _ => None,
        });
        let (from, to) = (at + Time::from_ms(300), at + Time::from_secs(1) + batch_time.max().unwrap_or_default());
        self.batches.iter().any(|&(worker, start, end)| worker == consumer && start <= to && from <= end)
    }

    /// Of that consumer, or of any.
    pub fn firings(&self, of: Option<ConsumerId>) -> Vec<Firing> {
        let firing = |&(at, ref event): &(Time, Event)| match *event {
            Event::Evicted { consumer, timer, since } if of.is_none_or(|of| of == consumer) => {
                let length =
                    if timer == Timeout::Poll { self.pool(consumer).config.max_poll_interval } else { at - since };
                Some(Firing { at, timer, length, since: Some(since) })
            }
            Event::GaveUp { consumer, timer } if of.is_none_or(|of| of == consumer) => {
                let config = &self.pool(consumer).config;
                let length = if timer == Timeout::Poll { config.max_poll_interval } else { config.session_timeout };
                Some(Firing { at, timer, length, since: None })
            }
            _ => None,
        };
        self.endings.iter().filter_map(firing).collect()
    }

    /// The last consumer that came to hold the partition by then, and whether it still does.
    pub fn holder(&self, partition: PartitionId, at: Time) -> Option<(ConsumerId, bool)> {
        let (mut last, mut holders) = (None, Vec::new());
        for (_, event) in self.events.iter().take_while(|it| it.0 <= at) {
            match *event {
                Event::CallbackEnded { consumer, callback: Callback::Assign, ref partitions }
                    if partitions.contains(&partition) =>
                {
                    let is_dead = |&old: &ConsumerId| {
                        self.events
                            .iter()
                            .any(|it| it.0 <= at && matches!(it.1, Event::Exited { consumer, .. } if consumer == old))
                    };
                    holders.retain(|old| !is_dead(old));
                    holders.push(consumer);
                    last = Some(consumer);
                }
                Event::CallbackBegan { consumer, callback: Callback::Revoke | Callback::Lost, ref partitions }
                    if partitions.contains(&partition) =>
                {
                    holders.retain(|&other| other != consumer);
                }
                _ => {}
            }
        }
        holders.last().map(|&holder| (holder, true)).or(last.map(|last| (last, false)))
    }
}

/// Retries are told record by record, and not by the state that they put their member in.
fn fault_verb(fault: Fault) -> Option<&'static str> {
    Some(match fault {
        Fault::Retrying => return None,
        Fault::Paused => "froze",
        Fault::Blocked => "hung",
        Fault::Poisoned => "got stuck on a poison record",
        Fault::Disconnected => "cut off",
        Fault::AwaitingCoordinator => "stopped reading to wait for the coordinator",
    })
}
