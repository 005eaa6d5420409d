use trace::Time;

use crate::Distribution;

/// `[consumers.NAME.kubernetes]`.
#[derive(Clone, Debug, PartialEq)]
pub struct Kubernetes {
    pub kind: Kind,
    pub strategy: Strategy,
    pub pod_management: PodManagement,
    /// From a pod's creation to the start of its container.
    pub schedule_time: Distribution,
    pub max_surge: Amount,
    pub max_unavailable: Amount,
    pub min_ready: Time,
    pub grace_period: Time,
    pub pre_stop: Time,
    pub consumers_per_pod: u32,
    pub ready: Ready,
    /// The container is restarted when a consumer has not polled for this long.
    pub liveness: Option<Time>,
}

impl Default for Kubernetes {
    fn default() -> Self {
        Self {
            kind: Kind::Deployment,
            strategy: Strategy::Rolling,
            pod_management: PodManagement::Ordered,
            schedule_time: Distribution::ZERO,
            max_surge: Amount::Percent(25),
            max_unavailable: Amount::Percent(25),
            min_ready: Time::ZERO,
            grace_period: Time::from_secs(30),
            pre_stop: Time::ZERO,
            consumers_per_pod: 1,
            ready: Ready::Started,
            liveness: None,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Deployment,
    StatefulSet,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Strategy {
    Rolling,
    Recreate,
}

/// How a StatefulSet scales.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PodManagement {
    Ordered,
    Parallel,
}

/// A number of pods, or a share of the replicas.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Amount {
    Pods(u32),
    Percent(u32),
}

/// When a pod passes its readiness probe.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ready {
    Started,
    /// Once it holds at least one partition.
    Assigned,
    After(Time),
}

/// `[consumers.NAME.autoscale]`: KEDA's Kafka scaler over an HPA.
#[derive(Clone, Debug, PartialEq)]
pub struct Autoscale {
    pub lag_threshold: i64,
    pub min: u32,
    pub max: u32,
    /// These four are the HPA's `behavior` block. With none of them given, it follows another rule.
    pub scale_down_window: Option<Time>,
    pub scale_up_window: Option<Time>,
    pub scale_down: Option<Vec<Policy>>,
    pub scale_up: Option<Vec<Policy>>,
    pub cooldown: Time,
    pub polling_interval: Time,
    pub activation_lag: i64,
    pub allow_idle_consumers: bool,
}

/// KEDA's defaults.
impl Default for Autoscale {
    fn default() -> Self {
        Self {
            lag_threshold: 10,
            min: 0,
            max: 100,
            scale_down_window: None,
            scale_up_window: None,
            scale_down: None,
            scale_up: None,
            cooldown: Time::from_secs(300),
            polling_interval: Time::from_secs(30),
            activation_lag: 0,
            allow_idle_consumers: false,
        }
    }
}

/// An HPA policy: the replicas change by at most this much in each period.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Policy {
    pub change: Amount,
    pub every: Time,
}
