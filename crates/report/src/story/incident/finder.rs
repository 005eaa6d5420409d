//! Finds what happened to the group and to each consumer.

use std::collections::BTreeMap;
use std::ops::Range;

use scenario::{Action, OnCommitFailure, Start};
use trace::{ConsumerId, ErrorCode, Exit, Fault, PodCause, PoolId, Time};

use super::facts::Facts;
use super::infrastructure::{node_loss, toleration};
use super::{Fate, Incident, Kind, Run, Setting};

/// A shorter wait for the coordinator is a lookup or a retry, and is told only if no stall was much longer.
const LONG_WAIT: Time = Time::from_secs(1);

/// Incidents are known by their place in `incidents`.
pub struct Finder<'a> {
    pub run: Run<'a>,
    pub facts: Vec<Facts<'a>>,
    pub incidents: Vec<Incident<'a>>,
    /// The incidents of each kind that concerns no one consumer, in order of time.
    group: Vec<(Kind, Vec<usize>)>,
    /// For each consumer, from when which incident explains its coming and going, in order of time.
    marks: Vec<Vec<(Time, usize)>>,
    /// For each consumer: its faults, in order of time, and what ended it.
    pub troubles: Vec<Range<usize>>,
    pub longest_trouble: Vec<Time>,
    pub subscriptions: Vec<Range<usize>>,
    pub endings: Vec<Option<usize>>,
}

impl<'a> Finder<'a> {
    pub fn find(run: Run<'a>) -> Vec<Incident<'a>> {
        let (facts, marks) = (Facts::gather(run), vec![Vec::new(); run.history.lives.len()]);
        let (incidents, group, troubles, longest_trouble, subscriptions, endings) = Default::default();
        let mut finder =
            Self { run, facts, incidents, group, marks, troubles, longest_trouble, subscriptions, endings };
        finder.find_absences();
        finder.find_drains();
        finder.find_group_incidents();
        finder.find_traffic_steps();
        finder.find_member_incidents();
        finder.assign_timers();
        let owners = finder.assign_rebalances();
        finder.explain_longest_stall(&owners);

        let long = LONG_WAIT.min(run.longest_stall().map_or(LONG_WAIT, |stall| (stall.end - stall.start) / 2));
        finder.incidents.retain(|it| {
            let is_brief = it.over.unwrap_or(run.end()) - it.at < long && it.stall == Time::ZERO;
            it.kind != Kind::Fault(Fault::AwaitingCoordinator) || !is_brief || it.fate != Fate::default()
        });
        finder.incidents
    }

    pub fn add(&mut self, kind: Kind, at: Time, over: Option<Time>, consumer: Option<ConsumerId>) -> usize {
        let (index, over) = (self.incidents.len(), over.filter(|&over| over < self.run.end()));
        if consumer.is_none() {
            match self.group.iter_mut().find(|(other, _)| *other == kind) {
                Some((_, alike)) => alike.push(index),
                None => self.group.push((kind.clone(), vec![index])),
            }
        }
        let (partition, broker, drained, change, fate, eviction, rebalances, stall) = Default::default();
        self.incidents.push(Incident {
            kind,
            at,
            over,
            consumer,
            partition,
            broker,
            drained,
            change,
            fate,
            eviction,
            rebalances,
            stall,
        });
        index
    }

    pub fn mark(&mut self, consumer: ConsumerId, at: Time, incident: usize) {
        let marks = &mut self.marks[consumer.index()];
        marks.insert(marks.partition_point(|&(since, _)| since <= at), (at, incident));
    }

    /// The consumer's latest mark by then.
    pub fn marked(&self, consumer: ConsumerId, at: Time) -> Option<(Time, usize)> {
        let marks = &self.marks[consumer.index()];
        marks[..marks.partition_point(|&(since, _)| since <= at)].last().copied()
    }

    /// The group's latest incident of a `wanted` kind by then.
    pub fn latest(&self, at: Time, wanted: impl Fn(&Kind) -> bool) -> Option<usize> {
        let last = |all: &[usize]| all[..all.partition_point(|&index| self.incidents[index].at <= at)].last().copied();
        let kinds = self.group.iter().filter(|(kind, _)| wanted(kind));
        kinds.filter_map(|(_, all)| last(all)).max_by_key(|&index| self.incidents[index].at)
    }

    pub fn adds_partitions(&self, kind: &Kind) -> bool {
        matches!(*kind, Kind::Scripted(event) if matches!(self.run.scenario.events[event].action, Action::AddPartitions { .. }))
            || self.creates_topic(kind)
    }

    pub fn creates_topic(&self, kind: &Kind) -> bool {
        matches!(*kind, Kind::Scripted(event) if matches!(self.run.scenario.events[event].action, Action::CreateTopic(_)))
    }

    /// How much of that span the incident lasted for.
    pub fn overlap(&self, incident: usize, span: &Range<Time>) -> Time {
        let Incident { at, over, consumer, .. } = self.incidents[incident];
        let exit = consumer.and_then(|consumer| self.run.exited_at(consumer));
        (over.or(exit).unwrap_or(Time::NEVER).min(span.end) - at.max(span.start)).max(Time::ZERO)
    }

    fn find_group_incidents(&mut self) {
        let Run { scenario, history } = self.run;
        for rollout in &history.rollouts {
            self.add(Kind::Rollout(rollout.pool), rollout.start, rollout.end, None);
        }
        for outage in &history.outages {
            let index = self.add(Kind::Outage, outage.start, Some(outage.end), None);
            self.incidents[index].fate.follows_broker = self.is_brokers_doing(outage.start, outage.end);
        }
        let mut scaled_by_hand = BTreeMap::new();
        for &measure::Action { ref at, event, until, ref hit, .. } in &history.actions {
            let kind = Kind::Scripted(event);
            match scenario.events.get(event).map(|it| &it.action) {
                Some(&Action::Scale { pool, count }) => _ = scaled_by_hand.insert((*at, pool), count),
                // What slows or fails a whole pool hits those that start later too.
                Some(Action::Slow { target, .. } | Action::Fail { target, .. }) if target.pools().next().is_some() => {
                    _ = self.add(kind, *at, until, None)
                }
                Some(Action::Slow { .. } | Action::Fail { .. }) => {
                    hit.iter().for_each(|&one| _ = self.add(kind.clone(), *at, until, Some(one)))
                }
                Some(Action::AddPartitions { .. } | Action::SetRate { .. }) => _ = self.add(kind, *at, until, None),
                Some(Action::Poison { cost: None, .. }) => _ = self.add(kind, *at, None, None),
                Some(&Action::CreateTopic(topic)) => {
                    let holdings = history.setup.logs.partitions_of(topic, *at).flat_map(|it| history.holdings.of(it));
                    self.add(kind, *at, holdings.map(|holding| holding.start).min(), None);
                }
                _ => {}
            }
        }
        let mut sizes: Vec<u32> = scenario.pools.iter().map(|pool| pool.count).collect();
        for replicas in history.replicas.iter().filter(|it| scenario.pool(it.pool).autoscale.is_some()) {
            let before = std::mem::replace(&mut sizes[replicas.pool.index()], replicas.desired);
            let before = scaled_by_hand.remove(&(replicas.at, replicas.pool)).unwrap_or(before);
            if before != replicas.desired {
                let step = self.add(Kind::Autoscale(replicas.pool), replicas.at, None, None);
                self.incidents[step].change = Some((before.into(), replicas.desired.into()));
            }
        }
    }

    fn find_traffic_steps(&mut self) {
        let (logs, end) = (&self.run.history.setup.logs, self.run.end());
        let mut changes: BTreeMap<Time, f64> = BTreeMap::new();
        for topic in logs.topics() {
            for &(at, _) in self.run.scenario.topic(topic).rates.iter().skip(1).filter(|step| step.0 < end) {
                *changes.entry(at).or_default() += logs.topic_rate(topic, at) - logs.topic_rate(topic, at - Time(1));
            }
        }
        // Only `set_rate` changes the total between two steps.
        let is_scripted = self.run.scenario.events.iter().any(|event| matches!(event.action, Action::SetRate { .. }));
        let total = |at| logs.topics().map(|topic| logs.topic_rate(topic, at)).sum::<f64>();
        let mut rate = total(Time::ZERO);
        for (at, change) in changes.into_iter().filter(|&(_, change)| change.abs() > 1e-9) {
            let before = if is_scripted { total(at - Time(1)) } else { rate };
            rate = if before + change > 1e-6 { before + change } else { 0.0 };
            let step = self.add(Kind::Traffic, at, None, None);
            self.incidents[step].change = Some((before, rate));
        }
    }

    fn find_member_incidents(&mut self) {
        let Run { scenario, history } = self.run;
        // By member, the incident of its own that ended its last life.
        let mut ended_by: BTreeMap<usize, usize> = BTreeMap::new();
        for (consumer, life) in (0..).map(ConsumerId).zip(&history.lives) {
            let last_end = ended_by.remove(&life.member).filter(|&end| self.incidents[end].at <= life.started);
            last_end.iter().for_each(|&end| self.incidents[end].over = Some(life.started));
            let cause = self.facts[consumer.index()].started_by;
            let origin = match self.managed_by(cause, life.pool, life.started).or(last_end) {
                None if cause == Some(PodCause::NodeLoss) => {
                    let index = self.add(Kind::Replacement, life.started, None, Some(consumer));
                    self.incidents[index].fate.limit = toleration(self.run, consumer);
                    Some(index)
                }
                None if consumer.0 >= scenario.members() => {
                    Some(self.add(Kind::Join, life.started, None, Some(consumer)))
                }
                None if scenario.start == Start::Cold => {
                    Some(self.add(Kind::ColdStart, life.started, None, Some(consumer)))
                }
                origin => origin,
            };
            origin.into_iter().for_each(|origin| self.mark(consumer, life.started, origin));

            let first = self.incidents.len();
            for trouble in std::mem::take(&mut self.facts[consumer.index()].troubles) {
                let index = self.add(trouble.kind, trouble.start, trouble.end, Some(consumer));
                self.incidents[index].partition = trouble.partition;
            }
            self.troubles.push(first..self.incidents.len());
            let lengths = (first..self.incidents.len()).map(|index| self.overlap(index, &(Time::ZERO..self.run.end())));
            self.longest_trouble.push(lengths.max().unwrap_or_default());

            let first = self.incidents.len();
            for (at, topics) in std::mem::take(&mut self.facts[consumer.index()].subscriptions).into_iter().skip(1) {
                self.add(Kind::Subscription(topics.to_vec()), at, None, Some(consumer));
            }
            self.subscriptions.push(first..self.incidents.len());

            let ending = self.find_ending(consumer);
            self.endings.push(ending);
            self.find_errors(consumer, ending);
            ended_by.extend(ending.filter(|&end| self.incidents[end].consumer.is_some()).map(|end| (life.member, end)));
        }
    }

    fn find_ending(&mut self, consumer: ConsumerId) -> Option<usize> {
        let (life, facts) = (&self.run.history.lives[consumer.index()], &self.facts[consumer.index()]);
        let (pods, exit) = (self.run.pool(consumer).kubernetes.as_ref(), life.exit.map(|(_, exit)| exit));
        let (stopped_by, since) =
            (facts.stopping.map(|(_, cause)| cause), facts.closing.or(life.exit.map(|(at, _)| at)));
        // A probe that fails in a pod that is on its way out changes nothing.
        let probed =
            facts.failed_probe.filter(|_| stopped_by.is_none_or(|cause| cause == PodCause::Restart)).map(|at| {
                let index = self.add(Kind::Probed, at, None, Some(consumer));
                let limit = pods.and_then(|pods| pods.liveness).map(|limit| Setting("liveness", limit));
                let exit = exit.filter(|exit| {
                    stopped_by.is_some() && matches!(exit, Exit::Closed | Exit::Killed | Exit::ShutdownPhase)
                });
                self.incidents[index].fate = Fate { limit, exit, ..Fate::default() };
                index
            });
        let since = since?;
        let ending = match (probed.filter(|&index| self.incidents[index].fate.exit.is_some()), life.exit) {
            (Some(probed), _) => probed,
            (None, None | Some((_, Exit::Closed))) => self
                .managed_by(stopped_by, life.pool, since)
                .unwrap_or_else(|| self.add(exit.map_or(Kind::Closing, Kind::Exit), since, None, Some(consumer))),
            (None, Some((at, exit))) => {
                let lost = if exit == Exit::Crashed { node_loss(self.run, consumer, at) } else { None };
                let index = self.add(lost.unwrap_or(Kind::Exit(exit)), at, None, Some(consumer));
                self.incidents[index].fate.limit = match exit {
                    Exit::Killed => pods.map(|pods| Setting("grace_period", pods.grace_period)),
                    Exit::ShutdownPhase => Some(Setting("shutdown_phase", self.run.pool(consumer).shutdown_phase)),
                    _ => None,
                };
                index
            }
        };
        self.mark(consumer, since, ending);
        Some(ending)
    }

    /// Joins that timed out and errors in the application's loop. The one that ended it is told with its `ending`.
    fn find_errors(&mut self, consumer: ConsumerId, ending: Option<usize>) {
        let facts = &mut self.facts[consumer.index()];
        let (mut joins, mut errors) = (std::mem::take(&mut facts.join_timeouts), std::mem::take(&mut facts.errors));
        let limit = Some(Setting("request.timeout.ms", facts.config.request_timeout));
        // A join that times out is the cause of the next error, if that is a timeout.
        let (is_handed_over, mut since) = (facts.config.policies.errors.timed_out_join, Time::ZERO);
        let of_join = Vec::from_iter(errors.iter().map(|&(at, error)| {
            let span = std::mem::replace(&mut since, at + Time(1))..=at;
            is_handed_over && error == ErrorCode::RequestTimedOut && joins.iter().any(|join| span.contains(join))
        }));
        if let Some(ending) = ending.map(|index| &mut self.incidents[index])
            && self.run.pool(consumer).on_client_error == OnCommitFailure::Exit
            && errors.pop_if(|&mut (_, error)| ending.kind == Kind::Exit(Exit::Fatal(error))).is_some()
        {
            ending.fate.exits_on_error = true;
            ending.fate.limit = limit.filter(|_| of_join[errors.len()] && joins.pop().is_some());
        }
        for at in joins {
            let index = self.add(Kind::JoinTimeout, at, None, Some(consumer));
            self.incidents[index].fate.limit = limit;
        }
        // The eviction tells of a poll timeout.
        for ((at, error), _) in errors
            .into_iter()
            .zip(of_join)
            .filter(|&((_, error), of_join)| !of_join && error != ErrorCode::MaxPollExceeded)
        {
            self.add(Kind::ClientError(error), at, None, Some(consumer));
        }
    }

    /// The rollout, drain or autoscaler's step for which a pod starts or stops.
    fn managed_by(&self, cause: Option<PodCause>, pool: PoolId, at: Time) -> Option<usize> {
        let pool = self.run.scenario.host_of(pool);
        match cause? {
            PodCause::Rollout => self.latest(at, |kind| *kind == Kind::Rollout(pool)),
            PodCause::Autoscaler => self.latest(at, |kind| *kind == Kind::Autoscale(pool)),
            PodCause::Drain => self.latest(at, |kind| *kind == Kind::Drain),
            PodCause::Scale | PodCause::Restart | PodCause::NodeLoss => None,
        }
    }
}
