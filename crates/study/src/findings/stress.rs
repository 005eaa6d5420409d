//! The incidents that a change is priced under.

use std::fmt;

use scenario::{Distribution, Draft, Scenario};
use serde::{Serialize, Serializer};
use trace::Time;

use crate::drill::largest_pool;
use crate::{Change, Choice, Home, Incident, Knob};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Stress {
    Drill(Incident),
    /// The drill's pause or hang outlasts any timer. This one lasts that many seconds, which today's timer survives and
    /// the shorter one does not.
    Short(Incident, i64),
}

impl Stress {
    /// The one that is likeliest to show the price of these changes comes first.
    pub(super) fn all(changes: &[Change], homes: impl IntoIterator<Item = Home>, before: &Scenario) -> Vec<Self> {
        use Incident::{Crash, DownstreamOutage, Hang, NodeDrain, Rollout};
        let drill = match changes[0] {
            Change::Number(Knob::PollInterval | Knob::Liveness | Knob::Workers, _) => [Hang, Crash, Rollout],
            change if change.is_of_retries() => [DownstreamOutage, Crash, Rollout],
            Change::Choice(Choice::OneAtATime) => [NodeDrain, Rollout, Crash],
            Change::Assignor(_) | Change::Dynamic => [Rollout, Crash, Hang],
            _ if homes.into_iter().any(|home| home == Home::Kubernetes) => [Rollout, Crash, Hang],
            _ => [Crash, Rollout, Hang],
        };
        changes.iter().filter_map(|&change| Self::short(change, before)).chain(drill.map(Self::Drill)).collect()
    }

    fn short(change: Change, before: &Scenario) -> Option<Self> {
        let Change::Number(knob, new) = change else { return None };
        let incident = match knob {
            Knob::Session | Knob::GroupSession => Incident::GcPause,
            Knob::PollInterval | Knob::Liveness => Incident::Hang,
            _ => return None,
        };
        let pool = before.pool(largest_pool(before));
        let old = knob.value(before, pool).filter(|&old| old > new)?;
        // Today's timer may have been running for a heartbeat already.
        let survived = old - pool.config.heartbeat(&before.broker).ms() - 1_000;
        Some((new * 2).min((old + new) / 2).min(survived) / 1_000)
            .filter(|&it| it > 0)
            .map(|it| Self::Short(incident, it))
    }

    /// As [`Incident::briefly`].
    pub fn briefly<const N: usize>(self, groups: [(&Draft, &Scenario); N]) -> Result<[Scenario; N], String> {
        let (Self::Drill(incident) | Self::Short(incident, _)) = self;
        let mut scenarios = incident.briefly(groups)?;
        if let Self::Short(_, seconds) = self {
            let lasting = Distribution::Constant(Time::from_secs(seconds).micros_f64());
            for event in scenarios.iter_mut().flat_map(|scenario| &mut scenario.events) {
                event.lasting = Some(lasting);
            }
        }
        Ok(scenarios)
    }
}

impl fmt::Display for Stress {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Drill(incident) => incident.fmt(f),
            Self::Short(incident, seconds) => write!(f, "{incident} of {seconds} s"),
        }
    }
}

impl Serialize for Stress {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}
