//! A pool's pods: `[consumers.NAME.kubernetes]` and `[consumers.NAME.autoscale]`.

use toml_edit::Array;
use trace::Time;

use crate::document::{Node, Value};
use crate::error::Checked;
use crate::format::{Format, choice, flag, limit, nested, time, whole};
use crate::keys::{Shape, Words};
use crate::parameters::distribution;
use crate::table::table;
use crate::{Distribution, limits, write};

const MOST_PERCENT: u32 = 10_000;

table! {
    /// `[consumers.NAME.kubernetes]`.
    pub struct Kubernetes {}
    static KUBERNETES: Table<Kubernetes> {
        /// Default deployment, whose new pods get new names.
        kind: Kind = Kind::Deployment =>
            choice(&[("deployment", Kind::Deployment), ("statefulset", Kind::StatefulSet)]);
        /// How a Deployment replaces its pods. Default rolling.
        strategy: Strategy = Strategy::Rolling => choice(STRATEGIES);
        /// Extra pods during a rolling update. Default 25%.
        max_surge: Amount = Amount::Percent(25) => amount(MOST_PERCENT);
        /// Missing pods during a rolling update. Default 25%.
        max_unavailable: Amount = Amount::Percent(25) => amount(100);
        /// How long a pod is ready before it counts as available.
        min_ready: Time = Time::ZERO => time();
        /// How a StatefulSet scales. Default ordered.
        pod_management: PodManagement = PodManagement::Ordered => choice(POD_MANAGEMENTS);
        /// From a pod's creation to the start of its container.
        schedule_time: Distribution = Distribution::ZERO => distribution();
        /// From a pod's deletion to SIGKILL. Default 30s.
        grace_period: Time = Time::from_secs(30) => time();
        /// The preStop hook, which runs before SIGTERM.
        pre_stop: Time = Time::ZERO => time();
        /// Group members in each pod. Default 1.
        consumers_per_pod: u32 = 1 => whole(1..=1_000);
        /// When a pod is ready: started (the default), assigned, or a time after its start.
        ready: Ready = Ready::Started => ready();
        /// The container is restarted when a consumer has not polled for this long.
        liveness: Option<Time> = None => limit();
    }
}

impl Kubernetes {
    pub(crate) fn format() -> Format<Self> {
        nested(&KUBERNETES, Self::default()).checked(|pods, table| {
            let blame = |key| table.get(key).unwrap_or(table);
            let zero = |amount| matches!(amount, Amount::Pods(0) | Amount::Percent(0));
            match (pods.kind, pods.strategy) {
                (Kind::StatefulSet, Strategy::Recreate) => Err(blame("strategy")
                    .fault("cannot be recreate for a StatefulSet")
                    .help("use kind = \"deployment\"")),
                (Kind::Deployment, Strategy::Rolling) if zero(pods.max_surge) && zero(pods.max_unavailable) => {
                    let fault =
                        blame("max_unavailable").fault("and `max_surge` are both zero, which Kubernetes refuses");
                    Err(fault.help("set one of them to 1 or more"))
                }
                _ => Ok(()),
            }
        })
    }

    pub(crate) fn note(&self) -> Option<&'static str> {
        let default = Self::default();
        let changed = (self.max_surge, self.max_unavailable) != (default.max_surge, default.max_unavailable);
        (changed && self.kind == Kind::StatefulSet)
            .then_some("A StatefulSet replaces one pod at a time, whatever max_surge and max_unavailable say.")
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

const STRATEGIES: Words<Strategy> =
    &[("rolling", Strategy::Rolling), ("recreate", Strategy::Recreate), ("RollingUpdate", Strategy::Rolling)];

/// How a StatefulSet scales.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PodManagement {
    Ordered,
    Parallel,
}

const POD_MANAGEMENTS: Words<PodManagement> = &[
    ("ordered", PodManagement::Ordered),
    ("parallel", PodManagement::Parallel),
    ("OrderedReady", PodManagement::Ordered),
];

/// A number of pods, or a share of the replicas.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Amount {
    Pods(u32),
    Percent(u32),
}

fn amount(most_percent: u32) -> Format<Amount> {
    let read = move |node: &Node| match node.text()?.strip_suffix('%') {
        Some(digits) => Node::new(&node.key, &node.at, Value::Scalar(digits.to_owned()))
            .whole(0..=most_percent)
            .map(Amount::Percent),
        None => node.whole(0..=limits::MEMBERS).map(Amount::Pods),
    };
    Format::new(Shape::Amount, read, |amount| match *amount {
        Amount::Pods(pods) => write::whole(pods),
        Amount::Percent(percent) => format!("{percent}%").into(),
    })
}

/// When a pod passes its readiness probe.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ready {
    Started,
    /// The pod is ready once it is assigned a partition.
    Assigned,
    After(Time),
}

fn ready() -> Format<Ready> {
    let read = |node: &Node| match node.text()?.starts_with(char::is_alphabetic) {
        true => node.choice(&[("started", Ready::Started), ("assigned", Ready::Assigned)]),
        false => node.time().map(Ready::After),
    };
    Format::new(Shape::Text, read, |ready| match *ready {
        Ready::Started => "started".into(),
        Ready::Assigned => "assigned".into(),
        Ready::After(wait) => write::time(wait),
    })
}

table! {
    /// KEDA's Kafka scaler. The four `scale_` keys are the HPA's `behavior`; with none given, it follows another rule.
    pub struct Autoscale {}
    static AUTOSCALE: Table<Autoscale> {
        /// Committed lag for each replica. Default 10.
        lag_threshold: i64 = 10 => whole(1..=limits::RECORDS as i64);
        /// The fewest replicas. Default 0.
        min: u32 = 0 => whole(0..=limits::MEMBERS);
        /// The most replicas. Default 100.
        max: u32 = 100 => whole(1..=limits::MEMBERS);
        /// The HPA's stabilisation window for scaling down. Default 5m.
        scale_down_window: Option<Time> = None => time().optional();
        /// The HPA's stabilisation window for scaling up. Default 0s.
        scale_up_window: Option<Time> = None => time().optional();
        /// The HPA's policies for scaling down.
        scale_down: Option<Vec<Policy>> = None => policies().optional();
        /// The HPA's policies for scaling up.
        scale_up: Option<Vec<Policy>> = None => policies().optional();
        /// Time without lag before KEDA scales to zero. Default 5m.
        cooldown: Time = Time::from_secs(300) => time();
        /// How often KEDA checks whether to wake the pool. Default 30s.
        polling_interval: Time = Time::from_secs(30) => time().read_by(period);
        /// Lag above this wakes the pool from zero. Default 0.
        activation_lag: i64 = 0 => whole(0..=limits::RECORDS as i64);
        /// Lifts KEDA's cap at the partition count. Default false.
        allow_idle_consumers: bool = false => flag();
    }
}

impl Autoscale {
    pub(crate) fn format() -> Format<Self> {
        nested(&AUTOSCALE, Self::default())
            .checked(|scaler, table| if scaler.min > scaler.max { Err(table.min_above_max()) } else { Ok(()) })
    }
}

/// Kubernetes counts periods in whole seconds.
fn period(node: &Node) -> Checked<Time> {
    Some(node.time()?)
        .filter(|&time| time >= Time::from_secs(1))
        .ok_or_else(|| node.too_short().help("the least is \"1s\""))
}

/// An HPA policy: the replicas change by at most this much in each period.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Policy {
    pub change: Amount,
    pub every: Time,
}

table! {
    /// A [`Policy`] as a scenario spells it.
    pub struct Spelt {}
    static POLICY: Table<Spelt> {
        /// The most pods to add or remove in a period.
        pods: Option<u32> = None => whole(1..=limits::MEMBERS).optional();
        /// The same, as a share of the replicas.
        percent: Option<u32> = None => whole(1..=MOST_PERCENT).optional();
        /// The period.
        every: Time = Time::ZERO => time().read_by(period), required("\"15s\"");
    }
}

fn policies() -> Format<Vec<Policy>> {
    let write = |&Policy { change, every }: &Policy| match change {
        Amount::Pods(pods) => POLICY.write(&Spelt { pods: Some(pods), percent: None, every }, &()),
        Amount::Percent(percent) => POLICY.write(&Spelt { pods: None, percent: Some(percent), every }, &()),
    };
    Format::new(Shape::List(&POLICY.keys), read_policies, move |policies| {
        Array::from_iter(policies.iter().map(|policy| write(policy).into_inline_table()))
    })
}

fn read_policies(list: &Node) -> Checked<Vec<Policy>> {
    let policy = |table: &Node| match POLICY.read_whole(Spelt::default(), table, &())? {
        Spelt { pods: Some(pods), percent: None, every } => Ok(Policy { change: Amount::Pods(pods), every }),
        Spelt { pods: None, percent: Some(share), every } => Ok(Policy { change: Amount::Percent(share), every }),
        _ => Err(table.fault("needs either `pods` or `percent` in each policy")),
    };
    match &list.value {
        Value::List(tables) if (1..=100).contains(&tables.len()) => tables.iter().map(policy).collect(),
        _ => Err(list.fault("must be a list of 1 to 100 policies").help("write [{ pods = 4, every = \"15s\" }]")),
    }
}
