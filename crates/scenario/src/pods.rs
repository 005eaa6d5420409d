use serde::Serialize;
use trace::Time;

/// `[consumers.NAME.kubernetes]`.
#[derive(Clone, Debug, PartialEq)]
pub struct Kubernetes {
    pub kind: Kind,
    pub strategy: Strategy,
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

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    Deployment,
    StatefulSet,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Strategy {
    Rolling,
    Recreate,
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
    /// Setting it gives the HPA a `behavior` block. Without one, the window is 300 s.
    pub scale_down_window: Option<Time>,
    pub cooldown: Time,
    pub polling_interval: Time,
    pub activation_lag_threshold: i64,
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
            cooldown: Time::from_secs(300),
            polling_interval: Time::from_secs(30),
            activation_lag_threshold: 0,
            allow_idle_consumers: false,
        }
    }
}
