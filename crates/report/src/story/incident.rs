//! Finds the incidents in a history, gives each rebalance to one of them, and gathers those of a kind.

use std::collections::BTreeMap;

use measure::{Eviction, Life, MemberState, Rebalance};
use scenario::{Action, Start};
use trace::{ConsumerId, Exit, PoolId, Time, Timeout, Trigger};

use super::Run;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    ColdStart,
    Join,
    /// Paused, blocked, poisoned or disconnected.
    Fault(MemberState),
    Exit(Exit),
    /// Killed after its liveness probe failed.
    Probed,
    /// Evicted with no fault to blame, in this state.
    Overrun(MemberState),
    /// A new member that the coordinator dropped for having waited too long at the barrier.
    KeptWaiting,
    Rollout(PoolId),
    Autoscale(PoolId),
    Outage,
    /// One of the scenario's events that leaves no mark on a member's state, by its index.
    Scripted(usize),
}

pub struct Incident<'a> {
    pub kind: Kind,
    pub at: Time,
    /// When the fault ended, the member started again or the rollout finished.
    pub over: Option<Time>,
    pub consumer: Option<ConsumerId>,
    pub eviction: Option<&'a Eviction>,
    pub rebalances: Vec<&'a Rebalance>,
}

/// Incidents of one kind and with one fate, in order of time. It is never empty.
pub type Series<'a> = Vec<Incident<'a>>;

pub fn series(run: Run<'_>) -> Vec<Series<'_>> {
    let mut finder = Finder { run, incidents: Vec::new(), marks: vec![Vec::new(); run.history.lives.len()] };
    finder.find_group_incidents();
    finder.find_member_incidents();
    finder.assign_evictions();
    finder.assign_rebalances();

    finder.incidents.sort_by_key(|incident| incident.at);
    let fate = |incident: &Incident| (incident.kind, incident.eviction.map(|eviction| eviction.timer));
    let mut all: Vec<Series> = Vec::new();
    for incident in finder.incidents {
        let belongs =
            |series: &&mut Series| fate(&series[0]) == fate(&incident) || is_cut_short(run, series, &incident);
        match all.iter_mut().find(belongs) {
            Some(series) => series.push(incident),
            None => all.push(vec![incident]),
        }
    }
    all
}

/// Whether this is the next turn of a series of evictions, and only the run's end has spared it.
fn is_cut_short(run: Run, series: &Series, incident: &Incident) -> bool {
    let (first, goes_on) = (&series[0], incident.over.is_none() || !matches!(incident.kind, Kind::Fault(_)));
    let in_time = |eviction: &Eviction| run.end() - incident.at < eviction.at - first.at;
    series.len() >= 2
        && first.kind == incident.kind
        && incident.eviction.is_none()
        && goes_on
        && first.eviction.is_some_and(in_time)
}

struct Finder<'a> {
    run: Run<'a>,
    incidents: Vec<Incident<'a>>,
    /// For each consumer, from when which incident explains what it does, in order of time.
    marks: Vec<Vec<(Time, usize)>>,
}

impl<'a> Finder<'a> {
    fn add(&mut self, kind: Kind, at: Time, over: Option<Time>, consumer: Option<ConsumerId>) -> usize {
        let over = over.filter(|&over| over < self.run.end());
        self.incidents.push(Incident { kind, at, over, consumer, eviction: None, rebalances: Vec::new() });
        self.incidents.len() - 1
    }

    fn mark(&mut self, consumer: ConsumerId, at: Time, incident: usize) {
        let marks = &mut self.marks[consumer.index()];
        marks.insert(marks.partition_point(|&(since, _)| since <= at), (at, incident));
    }

    fn marked(&self, consumer: ConsumerId, at: Time) -> Option<usize> {
        let marks = &self.marks[consumer.index()];
        marks[..marks.partition_point(|&(since, _)| since <= at)].last().map(|&(_, incident)| incident)
    }

    fn find_group_incidents(&mut self) {
        let Run { scenario, history } = self.run;
        for rollout in &history.rollouts {
            self.add(Kind::Rollout(rollout.pool), rollout.start, rollout.end, None);
        }
        for (pool, _) in (0..).map(PoolId).zip(&scenario.pools).filter(|(_, pool)| pool.autoscale.is_some()) {
            let initial = scenario.pool(pool).count;
            if let Some(change) = history.replicas.iter().find(|it| it.pool == pool && it.desired != initial) {
                self.add(Kind::Autoscale(pool), change.at, None, None);
            }
        }
        for outage in &history.outages {
            self.add(Kind::Outage, outage.start, Some(outage.end), None);
        }
        for (index, event) in scenario.events.iter().enumerate().filter(|(_, event)| event.at < history.setup.duration)
        {
            if let Action::Slow { .. }
            | Action::Subscribe { .. }
            | Action::AddPartitions { .. }
            | Action::SetRate { .. } = event.action
            {
                self.add(Kind::Scripted(index), event.at, None, None);
            }
        }
    }

    fn find_member_incidents(&mut self) {
        let platform = self.incidents.len();
        let founders = self.run.scenario.members();
        // By member, the incident that ended its last life.
        let mut ended_by: BTreeMap<usize, usize> = BTreeMap::new();
        for (consumer, life) in (0..).map(ConsumerId).zip(&self.run.history.lives) {
            let is_founder = consumer.0 < founders;
            let origin = match ended_by.remove(&life.member) {
                Some(exit) if exit >= platform => {
                    self.incidents[exit].over = Some(life.started);
                    Some(exit)
                }
                _ if is_founder && self.run.scenario.start == Start::Stable => None,
                _ if is_founder => Some(self.add(Kind::ColdStart, life.started, None, Some(consumer))),
                _ => self
                    .platform_incident(platform, life, life.started)
                    .or_else(|| Some(self.add(Kind::Join, life.started, None, Some(consumer)))),
            };
            if let Some(origin) = origin {
                self.mark(consumer, life.started, origin);
            }

            for span in life.states.iter().filter(|span| is_fault(span.state)) {
                let over = life.exit.is_none_or(|(at, _)| span.end < at).then_some(span.end);
                let fault = self.add(Kind::Fault(span.state), span.start, over, Some(consumer));
                self.mark(consumer, span.start, fault);
            }

            let closing = life.states.iter().find(|span| span.state == MemberState::Closing).map(|span| span.start);
            if let Some((at, exit)) = life.exit.or(closing.map(|at| (at, Exit::Closed))) {
                let since = closing.unwrap_or(at);
                let at = if exit == Exit::Closed { since } else { at };
                let kind = if self.run.failed_probe(consumer) { Kind::Probed } else { Kind::Exit(exit) };
                let planned = self.platform_incident(platform, life, at).filter(|_| exit == Exit::Closed);
                let ending = planned.unwrap_or_else(|| self.add(kind, at, None, Some(consumer)));
                self.mark(consumer, since, ending);
                ended_by.insert(life.member, ending);
            }
        }
    }

    /// The rollout or the autoscaler, among the first `platform` incidents, that starts or stops this pod.
    fn platform_incident(&self, platform: usize, life: &Life, at: Time) -> Option<usize> {
        let kubernetes = self.run.scenario.pool(life.pool).kubernetes.as_ref()?;
        let active = |kind| {
            // A rollout is finished once the last old pod is told to stop, which it may take its grace period to do.
            self.incidents[..platform].iter().rposition(|incident| {
                incident.kind == kind
                    && incident.at <= at
                    && incident.over.is_none_or(|over| at <= over + kubernetes.grace_period)
            })
        };
        active(Kind::Rollout(life.pool)).or_else(|| active(Kind::Autoscale(life.pool)))
    }

    fn assign_evictions(&mut self) {
        for eviction in &self.run.history.evictions {
            let consumer = eviction.consumer;
            if self.run.is_abandoned_id(eviction) {
                let outage =
                    self.incidents.iter_mut().find(|it| it.kind == Kind::Outage && it.over == Some(eviction.since));
                outage.into_iter().for_each(|outage| outage.eviction = Some(eviction));
                continue;
            }
            // A fault or an exit is to blame if it was there while the timer ran.
            let blamed = self.marked(consumer, eviction.at).filter(|&index| {
                let incident = &self.incidents[index];
                let during = incident.over.is_none_or(|over| over > eviction.since);
                incident.consumer == Some(consumer)
                    && incident.eviction.is_none()
                    && matches!(incident.kind, Kind::Fault(_) | Kind::Exit(_) | Kind::Probed)
                    && during
            });
            let index = blamed.unwrap_or_else(|| {
                let state = if eviction.timer == Timeout::Poll && eviction.state == MemberState::Joining {
                    MemberState::Polling
                } else {
                    eviction.state
                };
                let outlived_session = eviction.at - eviction.since > self.run.session(consumer).1;
                let kept_waiting =
                    state == MemberState::Joining && eviction.timer == Timeout::Session && outlived_session;
                let overrun = self.add(
                    if kept_waiting { Kind::KeptWaiting } else { Kind::Overrun(state) },
                    eviction.at,
                    None,
                    Some(consumer),
                );
                self.mark(consumer, eviction.at, overrun);
                overrun
            });
            self.incidents[index].eviction = Some(eviction);
        }
    }

    fn assign_rebalances(&mut self) {
        let mut by_time: Vec<usize> = (0..self.incidents.len()).collect();
        by_time.sort_by_key(|&index| self.incidents[index].at);
        let scripted: Vec<usize> =
            by_time.iter().copied().filter(|&index| matches!(self.incidents[index].kind, Kind::Scripted(_))).collect();
        for rebalance in &self.run.history.rebalances {
            let script = scripted.iter().copied().rfind(|&index| {
                let Incident { kind: Kind::Scripted(event), at, .. } = self.incidents[index] else { return false };
                at <= rebalance.start
                    && matches!(
                        (&self.run.scenario.events[event].action, rebalance.trigger),
                        (Action::Subscribe { .. }, Trigger::Subscription)
                            | (Action::AddPartitions { .. }, Trigger::Metadata)
                    )
            });
            let latest = || {
                by_time[..by_time.partition_point(|&index| self.incidents[index].at <= rebalance.start)].last().copied()
            };
            let own = || self.marked(rebalance.consumer?, rebalance.start);
            if let Some(index) = script.or_else(own).or_else(latest) {
                self.incidents[index].rebalances.push(rebalance);
            }
        }
    }
}

pub fn is_fault(state: MemberState) -> bool {
    matches!(state, MemberState::Paused | MemberState::Blocked | MemberState::Poisoned | MemberState::Disconnected)
}
