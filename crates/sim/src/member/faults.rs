//! The faults that are in force on a process, and those that it has reported.

use std::collections::BTreeMap;

use scenario::limits;
use trace::{Fault, Time};

use super::effects::Context;

#[derive(Debug, Default)]
pub struct Faults {
    /// Since when and until when the whole process stands still.
    pub paused: Option<(Time, Time)>,
    pub liveness_failed: bool,
    /// When the shutdown phase ends, and the process with it.
    pub halts_at: Option<Time>,
    /// How many `slow` events are in force, by the bits of their factor.
    slowdowns: BTreeMap<u64, i32>,
    awaits_coordinator: bool,
}

impl Faults {
    /// Counts a `slow` event in, or out if `change` is -1, and returns the factor of them all. Overlapping slowdowns
    /// multiply, up to the largest factor that one alone may have.
    pub fn change_slowdown(&mut self, factor: f64, change: i32) -> f64 {
        *self.slowdowns.entry(factor.to_bits()).or_default() += change;
        self.slowdowns.retain(|_, count| *count > 0);
        let bounded = |factor: f64| factor.clamp(1.0 / limits::FACTOR, limits::FACTOR);
        let powers = self.slowdowns.iter().map(|(&bits, &count)| libm::pow(f64::from_bits(bits), count.into()));
        powers.fold(1.0, |product, power| bounded(product * power))
    }

    /// Traces the start and the end of a time in which the member reads nothing because it waits for the coordinator.
    pub fn set_awaits_coordinator(&mut self, awaits: bool, cx: &mut Context) {
        if std::mem::replace(&mut self.awaits_coordinator, awaits) != awaits {
            cx.trace_fault(Fault::AwaitingCoordinator, awaits);
        }
    }
}
