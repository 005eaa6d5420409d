//! What an outage downstream does to a member that retries between two polls.

use scenario::{Action, Retry, Then, UNLIMITED};
use trace::{Heartbeats, PoolId, Time};

use super::hazards::{Hazard, evicts};
use super::stage::Miniature;
use super::{Advice, Reviewer};
use crate::failures::longest_absence;
use crate::{Change, Choice, Knob};

impl Reviewer<'_> {
    pub(super) fn slow_retry(&mut self, id: PoolId) -> Option<Advice> {
        let (scenario, pool) = (self.scenario, self.scenario.pool(id));
        let (limit, absence) = (pool.config.max_poll_interval, longest_absence(scenario, pool));
        let (records, batch) = Miniature::of(scenario, id).batch();
        // A batch that is too slow with no failure is another point.
        if absence < limit || batch >= limit || pool.config.policies.membership.heartbeats != Heartbeats::Background {
            return None;
        }
        // The outage outlasts whichever poll interval is tried, so that no cure is one for a short outage alone.
        let stage = |mut miniature: Miniature| {
            let outage = miniature.pool().config.max_poll_interval * 5 / 4;
            let (records, fail) = (miniature.batch().0, Action::Fail { target: miniature.target(), share: 1.0 });
            miniature.backlog(records * 2).event(Time::ZERO, fail, None).lasting(outage)
        };
        let hazard = Hazard { id: "slow_retry", pool: id, stage: &stage, hurts: evicts };
        self.befalls(&hazard)?;

        let errors = &pool.errors;
        let each = Time::from_micros_f64(pool.time_to_give_up(scenario) + pool.process_time.mean());
        let waits = match errors.retry {
            Retry::Seek => format!("one back-off of {} outlasts", pool.name),
            _ if errors.attempts == UNLIMITED => format!("the endless retries of {} outlast", pool.name),
            _ if errors.then == Then::Exit || each >= limit => {
                format!("the retries of one record in {} ({each}) outlast", pool.name)
            }
            _ => format!("the retries of a batch in {} ({records} × {each}) outlast", pool.name),
        };
        let problem = format!(
            "Played with an outage downstream, {waits} max.poll.interval.ms ({limit}), and a member is evicted."
        );
        let (knob, most) = match errors.retry {
            Retry::Seek => (Knob::MaxBackoff, limit.ms() / 2),
            _ => (Knob::BatchSize, limit.0 / 2 / each.0.max(1)),
        };
        let shorter = knob.round_values(scenario).into_iter().rfind(|&value| value <= most);
        let shorter = Vec::from_iter(shorter.map(|value| Change::Number(knob, value)));
        let cures = self.cures(&hazard, [vec![Change::Choice(Choice::RetryPause)], shorter]);
        Some(Advice::new(hazard.id, problem, cures, "keep polling between two attempts"))
    }
}
