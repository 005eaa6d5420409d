//! What is worth improving in a run, and whether a change did.

use measure::{Outcome, Summary, Verdict};
use scenario::{Expectation, Scenario, Wanted};
use trace::Figure;

use crate::check::breach;
use crate::failures::hopeless;
use crate::worse::{NOTICEABLE_MS, NOTICEABLE_RECORDS};
use crate::{Found, pool_at_zero};

/// A change helps if it leaves no more than this share of a figure.
const HELPS: f64 = 0.8;
/// A gain that is this share of the figure or more leaves little for a stronger value to add.
const ENOUGH: f64 = 0.6;
/// A member that needs this much of its time has none to spare.
pub const BUSY_PERCENT: f64 = 90.0;

/// What has happened this often is no accident.
const REPEATED: i64 = 3;

/// A figure that should be lower.
#[derive(Clone, Debug)]
pub(super) struct Concern {
    pub figure: Figure,
    /// The line of `[goal]` or `[expect]` that it misses.
    missed: Option<Expectation>,
}

/// The most serious first. Empty if nothing went wrong.
pub(super) fn concerns(scenario: &Scenario, outcome: &Outcome) -> Vec<Concern> {
    let summary = &outcome.summary;
    let too_high = |line: &&Expectation| match (breach(line, summary), &line.wanted) {
        (Some(found), Wanted::Between { max: Some(max), .. }) => found.level() > *max,
        (Some(_), Wanted::OneOf(verdicts)) => verdicts.iter().any(|&better| better < summary.verdict),
        _ => false,
    };
    let missed: Vec<_> = scenario.goal.iter().chain(&scenario.expect).filter(too_high).collect();
    let is_asleep = is_asleep(scenario, outcome);
    let [stall, pause] =
        [summary.longest_stall_ms, summary.group_pause_ms].map(|ms| if is_asleep { 0.0 } else { ms as f64 });
    let [delay, rebalance] = [summary.max_delay_ms, summary.longest_rebalance_ms].map(|ms| ms as f64);
    // A delay of about the stall's length is the stall's doing. One that is a batch's ordinary work is nobody's.
    let slowest = scenario.pools.iter().map(|pool| pool.process_time.quantile(0.99) + pool.batch_time.quantile(0.99));
    let ordinary = 4.0 * slowest.fold(0.0, f64::max) / 1e3 + 2.0 * NOTICEABLE_MS;
    let grave = [
        (
            Figure::Verdict,
            summary.verdict > Verdict::CatchingUp
                || outcome.stays_behind()
                || summary.verdict == Verdict::CatchingUp && is_busy(summary),
        ),
        (Figure::Lost, summary.lost > 0),
        // To give up a record that can never succeed is what an error handler is for.
        (
            Figure::GivenUp,
            hopeless(scenario, summary.processed as f64).is_some_and(|most| summary.given_up as f64 > most),
        ),
        (Figure::RolloutTime, summary.rollout_ms.is_none()),
    ];
    let lesser = [
        // With no fault to blame, the settings alone keep evicting members.
        (Figure::Evictions, scenario.events.is_empty() && summary.evictions >= REPEATED),
        (Figure::MaxDelay, delay > 2.0 * stall + ordinary),
        // Partitions with no traffic can stall for long, and nobody waits.
        (Figure::MaxDelay, delay > ordinary && stall > 2.0 * weight(summary, Figure::MaxDelay)),
        (Figure::LongestStall, stall >= NOTICEABLE_MS),
        (Figure::MaxDelay, summary.verdict > Verdict::Healthy),
        (Figure::LongestRebalance, rebalance >= NOTICEABLE_MS && rebalance > 2.0 * summary.longest_stall_ms as f64),
        (Figure::GroupPause, pause >= NOTICEABLE_MS),
        (Figure::Duplicates, summary.duplicates as f64 >= NOTICEABLE_RECORDS),
    ];
    let present = |(figure, is_so)| Some(figure).filter(|_| is_so);
    let figures = (grave.into_iter().filter_map(present))
        .chain(missed.iter().map(|line| line.figure))
        .chain(lesser.into_iter().filter_map(present));
    let mut concerns: Vec<Concern> = Vec::new();
    for figure in figures {
        if concerns.iter().all(|known| known.figure != figure) {
            concerns
                .push(Concern { figure, missed: missed.iter().find(|line| line.figure == figure).copied().cloned() });
        }
    }
    concerns
}

/// Time at zero pods is meant to be idle, and a slower group has less of it. Only the records' wait counts there.
pub(super) fn is_asleep(scenario: &Scenario, outcome: &Outcome) -> bool {
    outcome.history.as_ref().and_then(|history| pool_at_zero(scenario, history)).is_some()
}

fn is_busy(summary: &Summary) -> bool {
    summary.max_load_percent >= BUSY_PERCENT
}

impl Concern {
    /// The share of the figure that is gone, up to 1 for a cure. `None` if it is not worth a change.
    pub fn gain(&self, before: &Summary, after: &Summary) -> Option<f64> {
        let (from, to) = (self.weigh(before), self.weigh(after));
        let is_met = self.missed.as_ref().map(|line| breach(line, after).is_none());
        let floor = if self.figure.is_time() { NOTICEABLE_MS / 2.0 } else { 0.0 };
        let is_cramped = is_busy(before) && is_busy(after);
        let gain = match self.figure {
            _ if Found::of(after, self.figure).level() >= Found::of(before, self.figure).level() => return None,
            _ if is_met == Some(true) => return Some(1.0),
            Figure::Verdict if after.verdict == Verdict::Healthy && is_cramped => 0.5,
            // The loop is over, and what is left is a lack of capacity.
            Figure::Verdict if [before.verdict, after.verdict] == [Verdict::Livelock, Verdict::FallingBehind] => 0.25,
            // From one bad ending to another is no help.
            Figure::Verdict => [1.0, 0.5].get(after.verdict as usize).copied()?,
            // To drop fewer records is never as good as to drop none.
            Figure::Lost | Figure::GivenUp if 0.0 < to && to <= from * HELPS => (1.0 - to / from) * HELPS,
            _ if to <= from * HELPS && from - to >= floor => 1.0 - to / from,
            _ => return None,
        };
        Some(if is_met == Some(false) { gain * ENOUGH * HELPS } else { gain })
    }

    /// Whether a cure is worth having even if it does harm of its own.
    pub fn is_pressing(&self) -> bool {
        self.missed.is_some() || matches!(self.figure, Figure::Verdict | Figure::Lost | Figure::GivenUp)
    }

    pub fn is_enough(gain: f64) -> bool {
        gain >= ENOUGH
    }

    /// Whether the change also helps over all these pairs of runs together, and was not just lucky in its timers.
    pub fn holds_up(&self, pairs: &[(&Summary, &Summary)]) -> bool {
        let (from, to) =
            pairs.iter().fold((0.0, 0.0), |sum, pair| (sum.0 + self.weigh(pair.0), sum.1 + self.weigh(pair.1)));
        match (self.figure, &self.missed) {
            _ if from.is_infinite() => pairs.iter().all(|pair| self.weigh(pair.1) <= self.weigh(pair.0)),
            (Figure::Verdict, _) | (_, Some(_)) => to < from,
            _ => to <= from * HELPS,
        }
    }

    fn weigh(&self, summary: &Summary) -> f64 {
        weight(summary, self.figure)
    }
}

/// A figure's level, to hold against another run's. A record that was never processed has no delay, so leaving it behind
/// must not count as a gain, nor getting to it as a loss.
pub(super) fn weight(summary: &Summary, figure: Figure) -> f64 {
    match figure {
        Figure::MaxDelay => summary.max_delay_ms.max(summary.oldest_waiting_ms) as f64,
        _ => Found::of(summary, figure).level(),
    }
}
