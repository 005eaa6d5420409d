//! Suspects for failing records: retries that hold too much up, and those that end too soon.

use measure::History;
use scenario::{Pool, Retry, UNLIMITED};
use trace::{Exit, Time};

use super::{Suspects, exited};
use crate::failures::{longest_absence, outages};
use crate::{Change, Choice, Knob};

/// The least wait with which retries can see an outage through at little cost.
const PATIENT_BACKOFF: Time = Time::from_secs(1);

impl Suspects<'_> {
    /// Retries kept a partition or a rebalance waiting for that long.
    pub(super) fn shorter_retries(&mut self, pool: &Pool, wait: Time) {
        if pool.errors.attempts == UNLIMITED {
            self.lower(Knob::Attempts, pool, [10]);
        }
        if pool.errors.multiplier > 1.0 {
            self.lower(Knob::MaxBackoff, pool, [wait.ms() / 20]);
        }
        self.cheaper_retries(pool);
        self.choose([Choice::RetrySeek, Choice::RetryPause]);
    }

    pub(super) fn cheaper_retries(&mut self, pool: &Pool) {
        self.lower(Knob::Backoff, pool, [pool.errors.backoff.ms() / 10]);
        self.lower(Knob::Attempts, pool, [i64::from(pool.errors.attempts / 3).min(10)]);
    }

    /// Retries kept a member from `poll()` for longer than `limit`.
    pub(super) fn polls_between_retries(&mut self, pool: &Pool, limit: Time) {
        self.choose([Choice::RetryPause, Choice::RetrySeek]);
        if pool.errors.retry == Retry::Seek {
            self.lower(Knob::MaxBackoff, pool, [limit.ms() / 3]);
        } else {
            let fit = limit.micros_f64() / 2.0 / pool.time_to_give_up(self.scenario).max(1.0);
            self.lower(Knob::BatchSize, pool, Some(fit as i64).filter(|&records| records > 0));
        }
    }

    /// An application that exits on a record's last attempt meets the same record again.
    pub(super) fn exits_on_failure(&mut self, history: &History) {
        if exited(history, Exit::GaveUp).is_some() {
            self.longer_retries();
            self.choose([Choice::SkipAfterRetries]);
        }
    }

    /// Retries that go on until the outage is over.
    pub(super) fn longer_retries(&mut self) {
        let scenario = self.scenario;
        let Some(longest) = outages(scenario).map(|(_, length)| length).max() else { return };
        for pool in &scenario.pools {
            if outages(scenario).all(|(share, _)| share < 1.0) {
                self.raise(Knob::Attempts, pool, [i64::from(pool.errors.attempts) * 3, 20]);
            }
            let mut patient = pool.clone();
            patient.errors.backoff = pool.errors.backoff.max(PATIENT_BACKOFF);
            let Some(attempts) = Knob::Attempts.round_values(scenario).into_iter().find(|&attempts| {
                patient.errors.attempts = attempts.try_into().unwrap_or(UNLIMITED);
                attempts >= pool.errors.attempts.into() && patient.total_backoff() > longest + longest / 2
            }) else {
                continue;
            };
            let is_away = longest_absence(scenario, &patient).min(longest) * 2 > pool.config.max_poll_interval;
            let mut changes = vec![
                Change::Number(Knob::Attempts, attempts),
                Change::Number(Knob::Backoff, patient.errors.backoff.ms()),
            ];
            changes.extend(is_away.then_some(Change::Choice(Choice::RetryPause)));
            changes.retain(|change| change.applies(scenario));
            self.add(Some(changes).filter(|changes| !changes.is_empty()));
        }
    }
}
