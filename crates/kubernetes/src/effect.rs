//! What a workload asks of its driver.

use trace::{Event, PodCause, Time};

/// One pod of a workload, numbered from 0 in order of creation. A container that restarts keeps its pod's id; a
/// StatefulSet's replacement has the old ordinal and a new id.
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
        /// The number in its name.
        ordinal: u32,
        revision: Revision,
        cause: PodCause,
        /// How many rollouts there had been when its template was made.
        rollouts: u32,
    },
    /// SIGTERM. The driver answers with [`crate::Workload::container_exited`] once all the pod's consumers have closed.
    Terminate(PodId, PodCause),
    /// SIGKILL. It needs no answer.
    Kill(PodId),
    /// Call [`crate::Workload::handle_timeout`] at that time. A timer is checked when it fires, so none is cancelled.
    SetTimer {
        at: Time,
        timer: Timer,
    },
    /// The driver answers with [`crate::Workload::observe_lag`].
    ReadLag,
    Trace(Event),
}

/// A timer, which the driver hands back when it is due.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Timer(pub(crate) Due);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Due {
    /// `run` counts the starts of the pod's container, so that an earlier run's timer does nothing.
    Pod {
        pod: PodId,
        run: u32,
        step: Step,
    },
    Node {
        pod: PodId,
        step: NodeStep,
    },
    HpaSync,
    KedaPoll,
}

impl Due {
    pub fn at(self, at: Time) -> Effect {
        Effect::SetTimer { at, timer: Timer(self) }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Step {
    Start,
    Ready,
    Available,
    Unready,
    Terminate,
    Kill,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum NodeStep {
    /// kubectl asks to evict the pod.
    Drain,
    /// The control plane notices that the node is silent.
    Unreachable,
    /// The pod's toleration of that runs out.
    Intolerable,
    /// The node is deleted from the cluster.
    Removed,
}
