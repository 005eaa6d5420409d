//! One run: a consumer group on the real cluster, from its forming to the scenario's end.

mod actions;
mod agenda;
mod brokers;
pub mod consumers;
mod forming;
mod pins;
mod pools;
mod rehearsals;
mod reports;

use std::sync::Arc;

use scenario::{Pin, Scenario, Start};
use trace::{Exit, Time};

use self::agenda::Task;
use self::consumers::{Consumers, Observation, commit_interval};
use self::pools::Pools;
use self::rehearsals::Rehearsals;
use crate::Error;
use crate::broker_log::Logged;
use crate::clock::wall_clock;
use crate::host::order::Order;
use crate::message::Line;
use crate::run::{Run, has_broker_pattern};
use crate::testbed::Testbed;
use crate::traffic::Traffic;

/// The lead time does not wait for a longer commit interval than this.
const LONGEST_LEAD_TIME: Time = Time::from_secs(60);
/// The coordinator matches a group's patterns no sooner than this after the last time, which was as the group formed.
const PATTERN_REST: Time = Time::from_secs(10);

pub struct Group<'a> {
    pub pools: Pools<'a>,
    /// The members' state at t = 0.
    pub pins: Vec<Pin>,
    /// Why a host cannot play one of its consumers, such as a setting that the library refuses.
    pub failure: Option<String>,
    rehearsals: Rehearsals,
    last_change: Time,
    /// The error that ended one of its consumers before t = 0.
    fatal_while_forming: Option<String>,
}

impl<'a> Group<'a> {
    pub fn new(run: &'a Run<'a>, number: usize, traffic: Arc<Traffic>) -> Self {
        let pools = Pools::new(Consumers::new(run, number, traffic));
        Self {
            pools,
            pins: Vec::new(),
            failure: None,
            rehearsals: Rehearsals::default(),
            last_change: wall_clock(),
            fatal_while_forming: None,
        }
    }

    pub fn consumers(&self) -> &Consumers<'a> {
        &self.pools.consumers
    }

    /// Starts the members of a stable start, and a rehearsal for each pool that has none yet.
    pub fn form(&mut self, testbed: &mut Testbed) -> Result<(), Error> {
        self.last_change = wall_clock();
        if self.pools.consumers.run.scenario.start == Start::Stable {
            self.pools.start_all(testbed)?;
        }
        self.rehearsals.start(&self.pools.consumers, testbed)
    }

    /// Fixes t = 0, and plans the scenario's events.
    pub fn begin(&mut self, origin: Time, testbed: &Testbed) {
        let Pools { consumers, agenda, .. } = &mut self.pools;
        let zero = origin + consumers.traffic.stagger;
        consumers.zero = zero;
        self.rehearsals.stop(consumers, testbed);
        consumers.running().into_iter().for_each(|id| consumers.order(id, Order::Begin { work_from: zero }, testbed));
        agenda.begin(zero);
        consumers.run.timetable.iter().for_each(|&event| agenda.plan(zero + event.at, Task::Begin(event)));
    }

    /// Ends its consumers, so that they do not disturb the groups that play on.
    pub fn abandon(mut self, testbed: &Testbed) {
        let consumers = &mut self.pools.consumers;
        self.rehearsals.stop(consumers, testbed);
        (0..consumers.processes.len()).for_each(|process| consumers.kill(process, Exit::Killed, testbed));
    }

    /// Does all that is due.
    pub fn act(&mut self, testbed: &mut Testbed) -> Result<(), Error> {
        let (run, pools) = (self.consumers().run, &mut self.pools);
        while let Some(task) = pools.agenda.pop_due(wall_clock()) {
            match task {
                Task::Zero if run.scenario.start == Start::Cold => pools.start_all(testbed)?,
                Task::Zero => {
                    self.pins = pools.consumers.running().into_iter().map(|id| pools.consumers.pin(id)).collect();
                    (0..pools.consumers.processes.len())
                        .try_for_each(|process| pools.report_readiness(process, Time::ZERO, testbed))?;
                }
                Task::Begin(occurrence) => actions::begin(pools, &occurrence, testbed)?,
                Task::End(event, hit) => pools.consumers.set_fault(run.action(&event), false, &hit, testbed)?,
                Task::Restart { pool, number } => pools.restart(pool, number, testbed)?,
                Task::Halt(process) => pools.halt(process, testbed)?,
                Task::Kubernetes(pool, timer) => {
                    pools.drive(pool, testbed, |workload, now, out| workload.handle_timeout(now, timer, out))?;
                }
            }
        }
        pools.probe_liveness(testbed)
    }

    pub fn logged(&mut self, at: Time, logged: Logged) {
        self.last_change = wall_clock();
        self.pools.consumers.coordinator.apply(&logged);
        self.pools.consumers.observed.push((at, Observation::Logged(logged)));
    }

    pub fn brokers_reported(&mut self, line: &Line) {
        let Consumers { traffic, observed, .. } = &mut self.pools.consumers;
        observed.extend(brokers::event(line, traffic).map(|event| (line.at, Observation::Event(event))));
    }

    pub fn reported(&mut self, line: &Line, testbed: &mut Testbed) -> Result<(), Error> {
        let Pools { consumers, committed, .. } = &mut self.pools;
        match (line.what.as_str(), consumers.traffic.partition(line.first()), consumers.sender(&line.subject, line.at))
        {
            ("failed", ..) => self.failure = Some(format!("a consumer cannot be played: {}", line.details.join(" "))),
            ("fatal", ..) if line.at < consumers.zero => {
                self.fatal_while_forming = Some(line.details.join(" "));
            }
            ("committed", Some(partition), _) => {
                let offset = consumers.traffic.offset(partition, line.details[1].parse().unwrap_or_default());
                committed.insert(partition, offset);
                consumers.observed.push((line.at, Observation::Committed(partition, offset)));
            }
            ("member", ..) if line.subject.contains("rehearsal") => {
                self.rehearsals.unfinished = self.rehearsals.unfinished.saturating_sub(1);
                self.last_change = wall_clock();
            }
            ("began" | "ended", _, Some(consumer)) => {
                self.last_change = wall_clock();
                reports::callback(&mut self.pools, consumer, line, testbed)?;
            }
            (_, _, Some(consumer)) => reports::handle(&mut self.pools, consumer, line, testbed)?,
            _ => {}
        }
        Ok(())
    }
}

/// How long before t = 0 the traffic starts: until every timer has fired once, or a cold start's backlog is in.
pub fn lead_time(scenario: &Scenario) -> Time {
    let needed = match scenario.start {
        Start::Cold => Time(scenario.topics.iter().map(|topic| topic.backlog).sum::<i64>() * 100),
        Start::Stable => {
            let timers = scenario.pools.iter().map(|pool| {
                let commit = commit_interval(&pool.config).filter(|&interval| interval <= LONGEST_LEAD_TIME);
                pool.config.heartbeat(&scenario.broker).max(commit.unwrap_or_default())
            });
            timers.chain(has_broker_pattern(scenario).then_some(PATTERN_REST)).max().unwrap_or_default()
        }
    };
    needed + Time::from_ms(1_500)
}
