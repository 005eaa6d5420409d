//! How the whole group fares with no fault, at its peak traffic.

use std::collections::VecDeque;

use measure::{History, MemberSummary, Outcome, Summary, Verdict};
use scenario::Scenario;
use trace::{Assignor, CommitMode, Logs, PartitionId, PoolId, Time};

use super::stage::resize;
use super::surroundings::no_trigger;
use super::{Advice, Reviewer, at_mean_cost, steady};
use crate::change::{SCALE_DOWN_WINDOW, unwatched_topics};
use crate::findings::{BUSY_PERCENT, capacity, follow_up};
use crate::{Change, Choice, Knob, overloading_key};

const ID: &str = "spare_capacity";
const MOST_TRIALS: usize = 6;
/// Beyond its windows, this is enough for an autoscaler to act and for the group to settle.
const SCALING: Time = Time::from_secs(120);
const MOST_CURES: usize = 2;
/// A partition is hot if it gets this many times the mean of its topic.
const HOT: f64 = 1.5;

fn total_rate(logs: &Logs, at: Time) -> f64 {
    logs.topics().map(|topic| logs.topic_rate(topic, at)).sum()
}

/// Of the moments at which some topic peaks, the one with the most traffic.
fn peak_at(logs: &Logs) -> Time {
    let own_peak = |topic| logs.plan(topic).rates.iter().max_by(|a, b| a.1.total_cmp(&b.1)).map(|&(at, _)| at);
    let mut moments: Vec<Time> = logs.topics().filter_map(own_peak).collect();
    moments.sort();
    moments.dedup();
    moments.into_iter().max_by(|&a, &b| total_rate(logs, a).total_cmp(&total_rate(logs, b))).unwrap_or_default()
}

/// Capacity follows from the mean cost of a record, which a short run would not find in a long tail. An autoscaler that
/// is blind to some topic may not use the pods that it can have, so it stays on and gets the time to act.
pub(super) fn at_peak(scenario: &Scenario) -> Scenario {
    let logs = scenario.logs(scenario.seed);
    let mut peak = at_mean_cost(steady(scenario, &logs, peak_at(&logs), Time::from_secs(2)));
    for (id, pool) in scenario.pool_ids().zip(&scenario.pools) {
        if let Some(scaler) = pool.autoscale.as_ref().filter(|_| !unwatched_topics(scenario, pool).is_empty()) {
            let window = scaler.scale_down_window.unwrap_or(SCALE_DOWN_WINDOW).max(scaler.cooldown);
            peak.duration = peak.duration.max(window + SCALING);
            peak.pools[id.index()].autoscale = Some(scaler.clone());
            resize(&mut peak, id, pool.count.max(1));
        }
    }
    peak
}

/// The run ended under the peak traffic, and with time to spare: its events had made the group larger or its work less.
pub(super) fn is_refuted(scenario: &Scenario, summary: &Summary) -> bool {
    let logs = scenario.logs(scenario.seed);
    total_rate(&logs, scenario.duration) >= total_rate(&logs, peak_at(&logs))
        && summary.verdict == Verdict::Healthy
        && summary.max_load_percent < BUSY_PERCENT
}

fn members(outcome: &Outcome, pool: PoolId) -> impl Iterator<Item = &MemberSummary> {
    let lives = outcome.history.iter().flat_map(|history| &history.lives);
    lives
        .filter(move |life| life.pool == pool)
        .map(|life| &outcome.summary.members[life.member])
        .filter(|member| member.running)
}

fn busiest(outcome: &Outcome, pool: PoolId) -> Option<&MemberSummary> {
    members(outcome, pool).reduce(|most, one| if one.load_percent > most.load_percent { one } else { most })
}

/// How many partitions the pool's members hold: the fewest and the most.
fn shares(outcome: &Outcome, pool: PoolId) -> Option<(i64, i64)> {
    let held = || members(outcome, pool).map(|member| member.partitions);
    held().min().zip(held().max())
}

/// A hot partition that makes up most of this member's traffic, and its rate.
fn hot_partition(history: &History, member: &MemberSummary) -> Option<(PartitionId, f64)> {
    let (logs, end) = (&history.setup.logs, history.setup.duration);
    let held = history.holdings.iter().filter(|holding| history.name_of(holding.consumer) == member.name);
    let (partition, rate) =
        held.map(|it| (it.partition, logs.rate(it.partition, end))).max_by(|a, b| a.1.total_cmp(&b.1))?;
    let topic = logs.topic_of(partition);
    let is_hot = rate > HOT * logs.topic_rate(topic, end) / f64::from(logs.width(topic, end));
    (is_hot && rate * 2.0 >= member.rate).then_some((partition, rate))
}

impl Reviewer<'_> {
    fn peak(&mut self) -> Option<Outcome> {
        if self.peak.is_none() {
            self.peak = Some(self.play(ID, &at_peak(self.scenario)));
        }
        self.peak.clone().flatten()
    }

    pub(super) fn spare_capacity(&mut self, id: PoolId) -> Option<Advice> {
        let (pool, outcome) = (self.scenario.pool(id), self.peak()?);
        let member = busiest(&outcome, id).filter(|member| member.load_percent >= BUSY_PERCENT)?;
        let (host, history) = (self.scenario.pool(self.scenario.host_of(id)), outcome.history.as_ref()?);
        let is_blind = !unwatched_topics(self.scenario, host).is_empty();
        let mut problem = format!(
            "Played at peak traffic{}, {} needs {:.0}% of its time for {:.0} records a second{}.",
            if host.autoscale.is_some() && !is_blind { " with all the pods that it can have" } else { "" },
            member.name,
            member.load_percent,
            member.rate,
            if member.load_percent > 100.0 { ", and cannot keep up" } else { "" },
        );
        let mut otherwise = "add members and partitions, or do less work for each record";
        if let Some((partition, rate)) = hot_partition(history, member) {
            let (logs, end) = (&history.setup.logs, history.setup.duration);
            let name = logs.name_of(partition);
            if let Some(rate) = overloading_key(logs, partition, end, &outcome.summary) {
                problem += &format!(" {name} has a hot key, whose {rate:.0} a second alone are too many.");
                otherwise = "spread the hot key's records over several keys, or do less work for each record";
            } else {
                problem += &format!(" {name} is a hot partition, with {rate:.0} a second.");
            }
        }

        let suspects = capacity(self.scenario, &outcome.summary, id).into_iter();
        let mut queue: VecDeque<Vec<Change>> = suspects.filter_map(|it| it.values.into_iter().next()).collect();
        // The stage has settled what an autoscaler's lower bound and its timing would decide.
        queue.retain(|changes| !matches!(changes[0], Change::Number(Knob::MinReplicas | Knob::LagThreshold, _)));
        if let Some(cause) = no_trigger(self.scenario, id) {
            problem += &format!(" {cause}");
            Choice::TRIGGERS.into_iter().for_each(|choice| queue.push_front(vec![Change::Choice(choice)]));
        }
        let (mut cures, mut cured, mut is_commit) = (Vec::new(), Vec::<Vec<Change>>::new(), false);
        for _ in 0..MOST_TRIALS {
            let Some(changes) = queue.pop_front().filter(|_| cures.len() < MOST_CURES) else { break };
            let Some((scenario, cure)) = self.with(&changes) else { continue };
            let Some(after) = self.play(ID, &at_peak(&scenario)) else { break };
            let load = busiest(&after, id).map_or(0.0, |member| member.load_percent);
            is_commit |= load * 2.0 < member.load_percent
                && matches!(changes[..], [Change::Choice(Choice::AckBatch | Choice::CommitAsync)]);
            if load < BUSY_PERCENT && after.summary.verdict != Verdict::Stalled {
                cured.push(changes);
                cures.push(cure);
            } else if let Some(more) = follow_up(&changes, &scenario, id, [&outcome.summary, &after.summary]) {
                let is_new = |more: &Vec<Change>| !cured.iter().any(|cure| cure.iter().all(|it| more.contains(it)));
                more.values.into_iter().filter(is_new).take(1).for_each(|changes| queue.push_front(changes));
            }
        }
        if is_commit && pool.config.commit == CommitMode::Sync {
            let each = if pool.commit_each_record || pool.config.max_poll_records == 1 { "record" } else { "batch" };
            problem += &format!(" Most of that time goes on the commit after each {each}.");
        }
        Some(Advice::new(ID, problem, cures, otherwise))
    }

    pub(super) fn range_skew(&mut self, id: PoolId) -> Option<Advice> {
        let pool = self.scenario.pool(id);
        let others = match pool.config.assignors.first().or(self.scenario.broker.consumer_assignors.first())? {
            Assignor::Range => &[Assignor::CooperativeSticky, Assignor::RoundRobin][..],
            Assignor::ServerRange => &[Assignor::Uniform],
            _ => return None,
        };
        let is_skewed = |&(fewest, most): &(i64, i64)| most > fewest + 1;
        let (fewest, most) = shares(&self.peak()?, id).filter(is_skewed).filter(|_| pool.topics.len() > 1)?;
        let problem = format!(
            "Range deals each of {} topics from the same end, so one member gets {most} partitions and another {fewest}.",
            pool.topics.len()
        );
        let mut cure = |&assignor| {
            let (scenario, cure) = self.with(&[Change::Assignor(assignor)])?;
            shares(&self.play("range_skew", &at_peak(&scenario))?, id).filter(|shares| !is_skewed(shares)).map(|_| cure)
        };
        let cures = Vec::from_iter(others.iter().find_map(&mut cure));
        let mut advice = Advice::new("range_skew", problem, cures, "give every topic a multiple of the members");
        advice.change += ", unless the topics must be partitioned alike";
        Some(advice)
    }
}
