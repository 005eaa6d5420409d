//! The changes that a run points to, the likeliest first. They are only guesses: each is played before it is told.

mod load;
mod removals;
mod retries;
mod waits;

use measure::{DuplicateCause, History, LossCause, Outcome, Summary, Verdict};
use scenario::{Pool, Ready, Scenario};
use trace::{Exit, Figure, PoolId, Time};

use super::concern::{BUSY_PERCENT, Concern};
use crate::change::{drains, lacks_commits};
use crate::{Change, Choice, Knob};

/// A change that leaves no more than this share of the load is worth building on, up to this many changes.
const EASED: f64 = 0.85;
const MOST_CHANGES: usize = 3;

/// One idea, with the values to try in turn. A value is a change, and any others that it needs.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Suspect {
    pub values: Vec<Vec<Change>>,
    /// Nothing in the trace points to it, so it is played only if all else fails.
    pub is_long_shot: bool,
}

/// A list of suspects as it is drawn up.
struct Suspects<'a> {
    scenario: &'a Scenario,
    summary: &'a Summary,
    all: Vec<Suspect>,
}

pub(super) fn suspects(scenario: &Scenario, outcome: &Outcome, concerns: &[Concern]) -> Vec<Suspect> {
    let summary = &outcome.summary;
    let mut list = Suspects { scenario, summary, all: Vec::new() };
    let Some(history) = outcome.history.as_ref().filter(|_| !concerns.is_empty()) else { return Vec::new() };
    list.exits_on_failure(history);
    list.exits_on_client_error(history);
    // Each such commit waits for a fetch, which no member's load shows.
    let waits = |pool: &Pool| pool.commit_each_record && pool.config.policies.fetch.shares_connections;
    if summary.verdict > Verdict::Healthy && scenario.pools.iter().any(waits) {
        list.choose([Choice::CommitAuto]);
    }
    for concern in concerns {
        match concern.figure {
            Figure::Verdict if summary.verdict == Verdict::Livelock => list.removals(history),
            Figure::Verdict if summary.verdict == Verdict::Stalled => {
                list.stuck_workers();
                list.stalls(history);
            }
            Figure::Lost => list.losses(history),
            Figure::GivenUp => list.longer_retries(),
            Figure::Retries => scenario.pools.iter().for_each(|pool| list.cheaper_retries(pool)),
            Figure::Duplicates | Figure::LateRecords | Figure::FailedCommits => list.duplicates(history),
            Figure::Evictions | Figure::Restarts => list.removals(history),
            Figure::RolloutTime => list.slow_rollout(),
            Figure::LongestStall | Figure::StalledPartitionTime | Figure::GroupPause | Figure::ThroughputDip => {
                list.stalls(history);
            }
            Figure::Rebalances
            | Figure::Generations
            | Figure::LongestRebalance
            | Figure::LongestHandover
            | Figure::PartitionsMoved
            | Figure::SettledAt => list.rebalances(history),
            _ => list.lag(history),
        }
    }
    let likely = list.all.len();
    list.removals(history);
    list.rebalances(history);
    if summary.verdict > Verdict::Healthy {
        list.capacity(busiest_pool(scenario, summary, history));
    }
    list.all[likely..].iter_mut().for_each(|suspect| suspect.is_long_shot = true);
    list.all
}

/// What would let this pool take more traffic.
pub(crate) fn capacity(scenario: &Scenario, summary: &Summary, pool: PoolId) -> Vec<Suspect> {
    let mut list = Suspects { scenario, summary, all: Vec::new() };
    list.capacity(pool);
    list.all
}

/// `changes` led to `scenario`. If they eased the load and it is still too high, these add what limits it now.
pub(crate) fn follow_up(changes: &[Change], scenario: &Scenario, pool: PoolId, runs: [&Summary; 2]) -> Option<Suspect> {
    let [before, after] = runs.map(|summary| summary.max_load_percent);
    if after < BUSY_PERCENT || after > before * EASED || changes.len() >= MOST_CHANGES {
        return None;
    }
    let is_new = |more: &Vec<Change>| more.iter().all(|one| changes.iter().all(|old| old.setting() != one.setting()));
    let next =
        capacity(scenario, runs[1], pool).into_iter().filter_map(|it| it.values.into_iter().next()).filter(is_new);
    Some(Suspect { values: next.take(2).map(|more| [changes, &more].concat()).collect(), is_long_shot: false })
}

pub(super) fn busiest_pool(scenario: &Scenario, summary: &Summary, history: &History) -> PoolId {
    let load = |life: &&measure::Life| summary.members[life.member].load_percent;
    let busiest = history.lives.iter().rev().max_by(|a, b| load(a).total_cmp(&load(b)));
    busiest.map_or_else(|| crate::drill::largest_pool(scenario), |life| life.pool)
}

/// The pool of the first process that ended so.
fn exited(history: &History, how: Exit) -> Option<PoolId> {
    history.lives.iter().find(|life| life.exit.is_some_and(|(_, exit)| exit == how)).map(|life| life.pool)
}

impl Suspects<'_> {
    /// Values that do not apply, or are on the list already, are left out.
    fn add(&mut self, values: impl IntoIterator<Item = Vec<Change>>) {
        let mut new: Vec<Vec<Change>> = Vec::new();
        for mut changes in values {
            let applies = changes[0].applies(self.scenario);
            changes.retain(|change| change.applies(self.scenario));
            if applies && !self.all.iter().flat_map(|known| &known.values).chain(&new).any(|known| *known == changes) {
                new.push(changes);
            }
        }
        self.all.extend((!new.is_empty()).then_some(Suspect { values: new, is_long_shot: false }));
    }

    fn choose(&mut self, choices: impl IntoIterator<Item = Choice>) {
        choices.into_iter().for_each(|choice| self.add([vec![Change::Choice(choice)]]));
    }

    /// For each aim, the highest round value that is no more than it and is below the pool's own.
    fn lower(&mut self, knob: Knob, pool: &Pool, aims: impl IntoIterator<Item = i64>) {
        let Some(now) = knob.value(self.scenario, pool) else { return };
        let values: Vec<_> = knob.round_values(self.scenario).into_iter().filter(|&value| value < now).collect();
        let nearest = |aim| values.iter().rfind(|&&value| value <= aim).or(values.first()).copied();
        self.add(aims.into_iter().filter_map(nearest).map(|value| self.number(knob, value)).collect::<Vec<_>>());
    }

    /// For each aim, the lowest round value that is no less than it and is above the pool's own.
    fn raise(&mut self, knob: Knob, pool: &Pool, aims: impl IntoIterator<Item = i64>) {
        let values: Vec<_> = aims.into_iter().filter_map(|aim| knob.raised(self.scenario, pool, aim)).collect();
        self.add(values.into_iter().map(|value| self.number(knob, value)).collect::<Vec<_>>());
    }

    fn number(&self, knob: Knob, value: i64) -> Vec<Change> {
        Change::Number(knob, value).with_needs(self.scenario)
    }

    fn losses(&mut self, history: &History) {
        let mut causes: Vec<_> = self.summary.lost_by_cause.iter().collect();
        causes.sort_by_key(|&(_, records)| -records);
        for (cause, _) in causes {
            match cause {
                LossCause::CommittedEarly => {
                    self.choose([Choice::StoreAfterWork, Choice::CommitSync]);
                    self.scenario.pools.iter().for_each(|pool| self.raise(Knob::DrainTimeout, pool, [30_000, 60_000]));
                    self.cooperative();
                }
                LossCause::OffsetReset => {
                    self.choose([Choice::ResetEarliest]);
                    let logs = &history.setup.logs;
                    if logs.partitions().any(|partition| logs.created_at(partition) > Time::ZERO) {
                        self.fresher_metadata();
                    }
                }
                LossCause::Retention => self.lag(history),
            }
        }
    }

    fn duplicates(&mut self, history: &History) {
        let mut causes: Vec<_> = self.summary.duplicates_by_cause.iter().collect();
        causes.sort_by_key(|&(_, records)| -records);
        for (cause, _) in causes {
            match cause {
                DuplicateCause::Killed => self.kills(history),
                DuplicateCause::Eviction | DuplicateCause::FailedCommit => self.removals(history),
                DuplicateCause::Handover => {
                    self.scenario.pools.iter().for_each(|pool| self.raise(Knob::DrainTimeout, pool, [30_000]));
                    self.choose([Choice::CommitSync, Choice::BlockRebalanceOnPoll]);
                }
                DuplicateCause::Crash | DuplicateCause::OffsetReset => {}
            }
        }
        self.scenario.pools.iter().for_each(|pool| self.lower(Knob::CommitInterval, pool, [1_000]));
        self.scenario.pools.iter().for_each(|pool| self.lower(Knob::AckCount, pool, [i64::from(pool.ack_count) / 10]));
        self.choose([Choice::AckRecord]);
    }

    /// A client finds new topics and partitions when it next asks for metadata.
    fn fresher_metadata(&mut self) {
        self.scenario.pools.iter().for_each(|pool| self.lower(Knob::MetadataAge, pool, [30_000, 10_000]));
    }

    /// What decides how many pods are missing and for how long: a drain, a lost node, and the lag that KEDA sees.
    fn missing_pods(&mut self) {
        let [budget, probe] = [Choice::OneAtATime, Choice::ReadyWhenConsuming].map(Change::Choice);
        // A budget counts ready pods, so it protects nothing while a pod is ready before it consumes.
        let probe = Vec::from_iter(self.is_ready_early().then_some(probe));
        if drains(self.scenario) {
            self.add([[&[budget], &probe[..]].concat()]);
            self.add((!probe.is_empty()).then_some(probe));
        }
        self.scenario.pools.iter().for_each(|pool| self.lower(Knob::NodeToleration, pool, [30_000]));
        self.add(Choice::TRIGGERS.map(|choice| vec![Change::Choice(choice)]));
        self.choose(lacks_commits(self.scenario).then_some(Choice::ScalerEarliest));
    }

    /// Whether some pod counts as ready while its application is still starting.
    fn is_ready_early(&self) -> bool {
        self.scenario.pools.iter().any(|pool| match pool.kubernetes.as_ref().map(|pods| pods.ready) {
            Some(Ready::Started) => pool.startup_time.mean() > 0.0,
            Some(Ready::After(wait)) => pool.startup_time.mean() > wait.micros_f64(),
            _ => false,
        })
    }

    /// Lag and delay come from a stall, or from a lack of capacity.
    fn lag(&mut self, history: &History) {
        self.stuck_workers();
        self.missing_pods();
        let pool = busiest_pool(self.scenario, self.summary, history);
        let is_from_stall = self.summary.longest_stall_ms * 3 > self.summary.max_delay_ms;
        if is_from_stall && self.summary.verdict != Verdict::FallingBehind {
            self.stalls(history);
        }
        // Members that are evicted for slow batches do their work twice.
        self.removals(history);
        self.capacity(pool);
        if self.summary.longest_stall_ms * 10 > self.summary.max_delay_ms {
            self.stalls(history);
        }
    }
}
