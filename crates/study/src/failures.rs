//! What failing records ask of a pool, as far as choosing and sizing a run needs it.

use scenario::{Action, Pool, Retry, Scenario, Then};
use trace::Time;

use crate::worse::RISEN;

/// Whether the scenario has any attempt fail.
pub fn can_fail(scenario: &Scenario, pool: &Pool) -> bool {
    pool.errors.rate > 0.0 || outages(scenario).next().is_some() || failing_records(scenario) > 0
}

/// The `fail` events: the share of attempts that fail, and about the longest that it lasts.
pub fn outages(scenario: &Scenario) -> impl Iterator<Item = (f64, Time)> {
    scenario.events.iter().filter_map(|event| {
        let Action::Fail { share, .. } = event.action else { return None };
        let length = event.lasting.map(|length| Time::from_micros_f64(length.quantile(0.99)));
        Some((share, length.unwrap_or(scenario.duration - event.at)))
    })
}

/// The `poison` events whose record fails every attempt.
fn failing_records(scenario: &Scenario) -> usize {
    scenario.events.iter().filter(|event| matches!(event.action, Action::Poison { cost: None, .. })).count()
}

/// About the most of so many records that can never succeed. `None` if there is no outage, so that no other can fail.
pub fn hopeless(scenario: &Scenario, records: f64) -> Option<f64> {
    let rate = scenario.pools.iter().map(|pool| pool.errors.rate).fold(0.0, f64::max);
    outages(scenario).next().map(|_| rate * records * RISEN + failing_records(scenario) as f64)
}

/// What `errors.rate` adds to the mean cost of a record, in microseconds.
pub fn mean_cost(scenario: &Scenario, pool: &Pool) -> f64 {
    let mut faultless = pool.clone();
    faultless.errors.rate = 0.0;
    pool.pace(&pool.config, scenario).per_record - faultless.pace(&pool.config, scenario).per_record
}

/// The longest that retries keep the polling thread from `poll()` while every attempt fails.
pub fn longest_absence(scenario: &Scenario, pool: &Pool) -> Time {
    let errors = &pool.errors;
    match errors.retry {
        _ if errors.attempts == 1 || pool.workers > 0 => Time::ZERO,
        Retry::Pause => Time::ZERO,
        Retry::Seek => pool.backoff(errors.attempts - 1),
        Retry::InPlace => {
            let records = if errors.then == Then::Exit { 1 } else { pool.config.max_poll_records };
            Time::from_micros_f64(f64::from(records) * (pool.time_to_give_up(scenario) + pool.process_time.mean()))
        }
    }
}
