//! When Kubernetes and KEDA start and stop consumer processes.
//!
//! A [`Workload`] is told the time and hands back [`Effect`]s. It knows nothing of Kafka's group protocol, so the
//! simulator and the real-Kafka lab drive the same one.

mod autoscaler;
mod deployment;
mod hpa;
mod pod;
mod stateful_set;
mod workload;

use trace::{Event, PodCause, Time};

pub use workload::Workload;

/// One pod of a workload, numbered from 0 in order of creation. A container that restarts keeps its pod's id; a
/// StatefulSet's replacement has the old name and a new id.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct PodId(pub u32);

/// The driver's own number for a pod template. The first pods run revision 0.
pub type Revision = u32;

/// What the driver must do, at once and in order.
#[derive(Clone, Debug, PartialEq)]
pub enum Effect {
    /// Start the pod's container, for the first time or again.
    Start {
        pod: PodId,
        name: String,
        revision: Revision,
        cause: PodCause,
        /// How many rollouts there had been when its template was made.
        rollouts: u32,
    },
    /// SIGTERM. The driver answers with [`Workload::container_exited`] once all the pod's consumers have closed.
    Terminate(PodId, PodCause),
    /// SIGKILL. It needs no answer.
    Kill(PodId),
    /// Call [`Workload::handle_timeout`] then. Timers are checked when they fire, so none is ever cancelled.
    SetTimer {
        at: Time,
        timer: Timer,
    },
    /// The driver answers with [`Workload::observe_lag`].
    ReadLag,
    Trace(Event),
}

/// Something for the driver to hand back.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Timer(Due);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Due {
    /// `run` counts the starts of the pod's container, so that an earlier run's timer does nothing.
    Pod {
        pod: PodId,
        run: u32,
        step: pod::Step,
    },
    HpaSync,
    KedaPoll,
}

impl Due {
    fn at(self, at: Time) -> Effect {
        Effect::SetTimer { at, timer: Timer(self) }
    }
}
