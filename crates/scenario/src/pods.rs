//! `[consumers.NAME.kubernetes]`.

use trace::Time;

use crate::document::{Node, Value};
use crate::error::Checked;
use crate::format::{Format, choice, limit, nested, time, whole};
use crate::keys::{Shape, Words};
use crate::parameters::distribution;
use crate::table::{Field, table};
use crate::{Distribution, limits, write};

pub(crate) const MOST_PERCENT: u32 = 10_000;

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
        max_surge: Amount = Amount::Percent(25) => amount(MOST_PERCENT), deployment_only();
        /// Missing pods during a rolling update. Default 25%, or 1 for a StatefulSet.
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
        /// When a pod is ready: started (the default), consuming, assigned, or a time after its start.
        ready: Ready = Ready::Started => ready();
        /// With ready = consuming, the probe's periodSeconds. Default 10s.
        probe_period: Time = Time::from_secs(10) => time().read_by(period);
        /// With ready = consuming, the probe's initialDelaySeconds.
        probe_delay: Time = Time::ZERO => time();
        /// The PodDisruptionBudget that a drain keeps to.
        disruption_budget: Option<DisruptionBudget> = None => disruption_budget().optional();
        /// How long a pod tolerates an unreachable node. Default 5m.
        node_toleration: Time = Time::from_secs(300) => time();
        /// The container is restarted when a consumer has not polled for this long.
        liveness: Option<Time> = None => limit();
    }
}

impl Field<Kubernetes> {
    fn deployment_only(mut self) -> Self {
        self.ignored = Box::new(|pods| (pods.kind == Kind::StatefulSet).then(String::new));
        self
    }
}

impl Kubernetes {
    pub(crate) fn format() -> Format<Self> {
        nested(&KUBERNETES, Self::default()).read_by(|table| {
            let mut pods = KUBERNETES.read_whole(Self::default(), table, &())?;
            if pods.kind == Kind::StatefulSet
                && (Self::is_for_deployment(table) || table.get("max_unavailable").is_none())
            {
                pods.max_unavailable = Amount::Pods(1);
            }
            let blame = |key| table.get(key).unwrap_or(table);
            let zero = |amount| matches!(amount, Amount::Pods(0) | Amount::Percent(0));
            match (pods.kind, pods.strategy) {
                (Kind::StatefulSet, Strategy::Recreate) => Err(blame("strategy")
                    .fault("cannot be recreate for a StatefulSet")
                    .help("use kind = \"deployment\"")),
                (Kind::StatefulSet, _) if zero(pods.max_unavailable) => Err(blame("max_unavailable")
                    .fault("is zero, which Kubernetes refuses for a StatefulSet")
                    .help("give 1 or more")),
                (Kind::Deployment, Strategy::Rolling) if zero(pods.max_surge) && zero(pods.max_unavailable) => {
                    let fault =
                        blame("max_unavailable").fault("and `max_surge` are both zero, which Kubernetes refuses");
                    Err(fault.help("set one of them to 1 or more"))
                }
                _ => Ok(pods),
            }
        })
    }

    /// A StatefulSet has no surge, so a table with one has a Deployment's limits, as after `--set kubernetes.kind`.
    fn is_for_deployment(table: &Node) -> bool {
        table.get("max_surge").is_some()
    }

    pub(crate) fn note(&self, table: &Node) -> Option<&'static str> {
        (self.kind == Kind::StatefulSet && Self::is_for_deployment(table)).then_some(
            "A StatefulSet has no max_surge. That and max_unavailable are taken as a Deployment's, and one pod is \
             replaced at a time.",
        )
    }
}

/// Kubernetes counts periods in whole seconds.
pub(crate) fn period(node: &Node) -> Checked<Time> {
    Some(node.time()?)
        .filter(|&time| time >= Time::from_secs(1))
        .ok_or_else(|| node.too_short().help("the least is \"1s\""))
}

table! {
    /// A PodDisruptionBudget. It has one of its two limits.
    pub struct DisruptionBudget {}
    static BUDGET: Table<DisruptionBudget> {
        /// The most pods that may be missing.
        max_unavailable: Option<Amount> = None => amount(100).optional();
        /// The fewest pods that must be ready.
        min_available: Option<Amount> = None => amount(100).optional();
    }
}

fn disruption_budget() -> Format<DisruptionBudget> {
    nested(&BUDGET, DisruptionBudget::default()).checked(|budget, table| {
        let has_one = budget.max_unavailable.is_some() != budget.min_available.is_some();
        let fault = || table.fault("needs either `max_unavailable` or `min_available`");
        if has_one { Ok(()) } else { Err(fault().help("write { max_unavailable = 1 }")) }
    })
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
    /// At the first probe after all its consumers have started to poll.
    Consuming,
    /// The pod is ready once it is assigned a partition.
    Assigned,
    After(Time),
}

fn ready() -> Format<Ready> {
    let read = |node: &Node| match node.text()?.starts_with(char::is_alphabetic) {
        true => {
            node.choice(&[("started", Ready::Started), ("consuming", Ready::Consuming), ("assigned", Ready::Assigned)])
        }
        false => node.time().map(Ready::After),
    };
    Format::new(Shape::Text, read, |ready| match *ready {
        Ready::Started => "started".into(),
        Ready::Consuming => "consuming".into(),
        Ready::Assigned => "assigned".into(),
        Ready::After(wait) => write::time(wait),
    })
}
