//! One run: a consumer group, and the books that the driver keeps on it.

mod actions;
mod processes;
mod reports;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use kubernetes::{PodId, Timer, Workload};
use scenario::{Occurrence, Pin, Scenario, Start};
use trace::{
    CommitMode, ConsumerConfig, ConsumerId, Event, Exit, GroupState, Offset, PartitionId, PoolId, Purpose, Time, stream,
};

use crate::broker_log::{Books, Logged};
use crate::host::Order;
use crate::plan::Run;
use crate::proxy::Link;
use crate::traffic::Traffic;
use crate::wave::Stage;
use crate::{Error, plain, wall_clock};

/// A group has formed when it is stable and nothing has happened for this long.
const CALM: Time = Time::from_ms(700);
/// Longer commit intervals are not waited for.
const LONGEST_LEAD: Time = Time::from_secs(60);

/// Times are the wall clock's, except those that go to and from Kubernetes.
pub struct Group<'a> {
    pub run: &'a Run<'a>,
    /// Its `group.id`.
    pub id: String,
    pub traffic: Arc<Traffic>,
    /// Its t = 0, or [`Time::NEVER`] while it forms.
    pub zero: Time,
    /// By [`ConsumerId`].
    pub lives: Vec<Life<'a>>,
    pub pins: Vec<Pin>,
    pub seen: Vec<(Time, Seen)>,
    number: usize,
    processes: Vec<Process>,
    /// By [`PoolId`].
    pools: Vec<Replicas>,
    books: Books,
    /// Member ids as the consumers have reported them.
    member_ids: BTreeMap<String, ConsumerId>,
    committed: BTreeMap<PartitionId, Offset>,
    /// In order of time, and then of being planned.
    agenda: BTreeMap<(Time, usize), Task>,
    planned: usize,
    /// The hosts where a rehearsal is running, and how many of them have not reached its records yet.
    rehearsals: (Vec<usize>, usize),
    last_change: Time,
}

pub enum Seen {
    Event(Event),
    Logged(Logged),
    Processed(ConsumerId, PartitionId, Offset),
    Committed(PartitionId, Offset),
}

/// One consumer, from its start to its exit.
pub struct Life<'a> {
    pub name: String,
    pub pool: PoolId,
    pub config: &'a ConsumerConfig,
    pub started: Time,
    pub exited: Option<Time>,
    /// What a classic member's id starts with.
    id_prefix: String,
    process: usize,
    link: Arc<Link>,
    /// How it is going to exit, once it has been told to or has failed.
    leaving: Option<Exit>,
    holds: BTreeSet<PartitionId>,
    has_joined: bool,
    awaits_coordinator: bool,
    slowdowns: Vec<f64>,
    last_poll: Option<Time>,
}

/// One start of a plain member, or of a pod's container.
struct Process {
    name: String,
    pool: PoolId,
    pod: Option<PodId>,
    host: usize,
    lives: Vec<ConsumerId>,
    /// From the `for` of the event that ends it.
    restart_at: Option<Time>,
}

enum Replicas {
    Plain { count: u32 },
    Pods(Box<Workload>),
}

enum Task {
    Zero,
    Begin(Occurrence),
    /// The `for` of an occurrence is over, for the consumers that it hit.
    End(Occurrence, Vec<ConsumerId>),
    Restart {
        pool: PoolId,
        name: String,
    },
    Kubernetes(PoolId, Timer),
}

/// How long before t = 0 the traffic starts: until every timer has fired once, or a cold start's backlog is in.
pub fn lead(scenario: &Scenario) -> Time {
    let needed = match scenario.start {
        Start::Cold => Time(scenario.topics.iter().map(|topic| topic.backlog).sum::<i64>() * 100),
        Start::Stable => {
            let timers = scenario.pools.iter().map(|pool| {
                let commit = commit_interval(&pool.config).filter(|&interval| interval <= LONGEST_LEAD);
                pool.config.heartbeat(&scenario.broker).max(commit.unwrap_or_default())
            });
            timers.max().unwrap_or_default()
        }
    };
    needed + Time::from_ms(1_500)
}

fn commit_interval(config: &ConsumerConfig) -> Option<Time> {
    Some(config.auto_commit_interval).filter(|&interval| config.commit == CommitMode::Auto && interval < Time::NEVER)
}

impl<'a> Group<'a> {
    pub fn new(run: &'a Run<'a>, number: usize, traffic: Arc<Traffic>) -> Self {
        let replicas = |(id, pool): (u32, &scenario::Pool)| match &pool.kubernetes {
            Some(spec) => {
                let chance = stream(run.seed, Purpose::Kubernetes, id);
                Replicas::Pods(Box::new(Workload::new(PoolId(id), &pool.name, spec, pool.autoscale.as_ref(), chance)))
            }
            None => Replicas::Plain { count: 0 },
        };
        Self {
            run,
            id: format!("{}-{number}", plain(&run.scenario.name)),
            traffic,
            zero: Time::NEVER,
            lives: Vec::new(),
            pins: Vec::new(),
            seen: Vec::new(),
            number,
            processes: Vec::new(),
            pools: (0..).zip(&run.scenario.pools).map(replicas).collect(),
            books: Books::default(),
            member_ids: BTreeMap::new(),
            committed: BTreeMap::new(),
            agenda: BTreeMap::new(),
            planned: 0,
            rehearsals: (Vec::new(), 0),
            last_change: wall_clock(),
        }
    }

    /// Starts the members of a stable start, and a rehearsal for each pool that has none yet.
    pub fn form(&mut self, stage: &mut Stage) -> Result<(), Error> {
        if self.run.scenario.start == Start::Stable {
            self.start_pools(stage)?;
        }
        self.rehearse(stage)
    }

    pub fn has_formed(&self) -> bool {
        let logs = &self.traffic.logs;
        let topics: BTreeSet<_> =
            self.lives.iter().flat_map(|life| &self.run.scenario.pool(life.pool).topics).collect();
        let wanted: u32 = topics.into_iter().map(|&topic| logs.width(topic, Time::ZERO)).sum();
        wall_clock() - self.last_change > CALM
            && self.rehearsals.1 == 0
            && (self.lives.is_empty() || self.books.state() == GroupState::Stable)
            && self.lives.iter().all(|life| life.has_joined)
            && self.lives.iter().map(|life| life.holds.len()).sum::<usize>() == wanted as usize
    }

    /// Fixes t = 0, and plans the scenario's events.
    pub fn begin(&mut self, origin: Time, stage: &mut Stage) -> Result<(), Error> {
        self.zero = origin + self.traffic.stagger;
        self.end_rehearsals(stage);
        for id in self.running() {
            self.order(id, Order::Lead { work_from: self.zero }, stage);
        }
        // Kubernetes has set its first timers while there was no t = 0 to count them from.
        let agenda = std::mem::take(&mut self.agenda).into_iter();
        self.plan(self.zero, Task::Zero);
        agenda.for_each(|((at, _), task)| self.plan(at - Time::NEVER + self.zero, task));
        self.run.timetable.iter().for_each(|&occurrence| self.plan(self.zero + occurrence.at, Task::Begin(occurrence)));
        Ok(())
    }

    pub fn end(&self) -> Time {
        self.zero + self.run.scenario.duration
    }

    pub fn next_due(&self) -> Option<Time> {
        self.agenda.keys().next().map(|&(at, _)| at)
    }

    /// Does all that is due.
    pub fn act(&mut self, stage: &mut Stage) -> Result<(), Error> {
        while let Some(entry) = self.agenda.first_entry().filter(|entry| entry.key().0 <= wall_clock()) {
            match entry.remove() {
                Task::Zero if self.run.scenario.start == Start::Cold => self.start_pools(stage)?,
                Task::Zero => {
                    self.pins = self.running().into_iter().map(|id| self.pin(id)).collect();
                    (0..self.processes.len())
                        .try_for_each(|process| self.report_readiness(process, Time::ZERO, stage))?;
                }
                Task::Begin(occurrence) => self.begin_action(&occurrence, stage)?,
                Task::End(occurrence, hit) => self.end_action(&occurrence, &hit, stage)?,
                Task::Restart { pool, name } => self.restart(pool, name, stage)?,
                Task::Kubernetes(pool, timer) => {
                    self.steer(pool, stage, |workload, now, out| workload.handle_timeout(now, timer, out))?;
                }
            }
        }
        self.probe_liveness(stage)
    }

    /// Whom the coordinator meant at that moment.
    pub fn consumer(&self, member_id: &str, at: Time) -> Option<ConsumerId> {
        // A classic member's id ends in a dash and a UUID.
        let prefix = member_id.get(..member_id.len().saturating_sub(37));
        let by_prefix = || self.lives.iter().rposition(|life| life.started <= at && Some(&*life.id_prefix) == prefix);
        self.member_ids.get(member_id).copied().or_else(|| Some(ConsumerId(by_prefix()? as u32)))
    }

    fn leader(&self) -> Option<ConsumerId> {
        self.consumer(self.books.leader.as_ref()?, wall_clock())
    }

    fn pin(&self, id: ConsumerId) -> Pin {
        let (life, logs) = (&self.lives[id.index()], &self.traffic.logs);
        let next =
            |last: Option<Time>, interval: Time| Some((last? + interval - self.zero).clamp(Time::ZERO, interval));
        let last = life.link.last_sent();
        Pin {
            name: life.name.clone(),
            pool: life.pool,
            first_heartbeat: next(last.heartbeat, life.config.heartbeat(&self.run.scenario.broker)),
            first_commit: commit_interval(life.config).and_then(|interval| next(last.commit, interval)),
            leader: self.leader() == Some(id),
            holds: Some(life.holds.iter().map(|&held| (logs.topic_of(held), logs.number_of(held))).collect()),
        }
    }

    fn running(&self) -> Vec<ConsumerId> {
        (0..).map(ConsumerId).zip(&self.lives).filter(|(_, life)| life.exited.is_none()).map(|(id, _)| id).collect()
    }

    /// What is due after the end is dropped.
    fn plan(&mut self, at: Time, task: Task) {
        self.planned += 1;
        if at < self.end() {
            self.agenda.insert((at, self.planned), task);
        } else if let Task::End(..) = task {
            // It never comes, and says that the action is still in force.
            self.agenda.insert((Time::NEVER, self.planned), task);
        }
    }

    fn trace(&mut self, event: Event) {
        self.seen.push((wall_clock(), Seen::Event(event)));
    }

    fn order(&self, id: ConsumerId, order: Order, stage: &Stage) {
        stage.hosts[self.processes[self.lives[id.index()].process].host].order(&self.subject(id.0), order);
    }

    /// How a host and the driver call one of this group's consumers.
    fn subject(&self, consumer: impl std::fmt::Display) -> String {
        format!("{}/{consumer}", self.number)
    }

    pub fn is_subject(&self, subject: &str) -> bool {
        subject == self.id || subject.split_once('/').is_some_and(|(number, _)| number.parse() == Ok(self.number))
    }
}
