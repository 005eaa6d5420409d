//! `[consumers.NAME.autoscale]`.

use toml_edit::Array;
use trace::{OffsetReset, Time, TopicId};

use crate::document::{Node, Value};
use crate::error::Checked;
use crate::format::{Format, choice, flag, time, whole};
use crate::keys::Shape;
use crate::pods::{MOST_PERCENT, period};
use crate::table::{custom, table};
use crate::{Amount, Topic, limits, topic};

table! {
    /// KEDA's Kafka scaler. The four `scale_` keys are the HPA's `behavior`; with none given, it follows another rule.
    pub struct Autoscale {
        /// With none, one trigger adds up the lag of all the pods' topics.
        triggers: Vec<Trigger> = Vec::new(),
    }
    static AUTOSCALE: Table<Autoscale, [Topic]> {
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
        /// idleReplicaCount: 0 lets the pool go from min to zero while no trigger is active.
        idle: Option<u32> = None => whole(0..=0).read_by(read_idle).optional();
        /// What KEDA takes as the lag of a partition with no committed offset. Default latest, which is 1.
        offset_reset_policy: OffsetReset = OffsetReset::Latest =>
            choice(&[("latest", OffsetReset::Latest), ("earliest", OffsetReset::Earliest)]);
        /// The topics that KEDA watches, each with a trigger of its own. Default: one trigger for all.
        topics => custom(Shape::Names, read_topics, |_, _| None::<Array>);
        /// The same, with a lag_threshold and an activation_lag for each.
        triggers => custom(Shape::List(&TRIGGER.keys), read_triggers, write_triggers);
    }
}

impl Autoscale {
    pub(crate) fn read(table: &Node, topics: &[Topic]) -> Checked<Self> {
        let scaler = AUTOSCALE.read_whole(Self::default(), table, topics)?;
        match table.get("idle") {
            _ if scaler.min > scaler.max => Err(table.min_above_max()),
            Some(idle) if scaler.min == 0 => {
                Err(idle.fault("must be below `min`, or KEDA refuses it").help("raise `min`, or remove `idle`"))
            }
            _ => Ok(scaler),
        }
    }

    /// Its triggers, or else the one for all topics.
    pub fn effective_triggers(&self) -> Vec<Trigger> {
        if self.triggers.is_empty() { vec![self.trigger(None)] } else { self.triggers.clone() }
    }

    fn trigger(&self, topic: Option<TopicId>) -> Trigger {
        Trigger { topic, lag_threshold: self.lag_threshold, activation_lag: self.activation_lag }
    }
}

fn read_idle(node: &Node) -> Checked<u32> {
    node.whole(0..=0).map_err(|fault| fault.help("KEDA supports only 0"))
}

table! {
    /// One of KEDA's Kafka triggers. The HPA follows whichever asks for the most replicas.
    pub struct Trigger {
        /// `None` for all of the pods' topics together.
        topic: Option<TopicId> = None,
    }
    static TRIGGER: Table<Trigger, [Topic]> {
        /// The topic whose lag it reads.
        topic => custom(
            Shape::Text,
            |trigger, name, all| topic::find(all, name.text()?, &name.at).map(|id| trigger.topic = Some(id)),
            |trigger, all| trigger.topic.map(|id| all[id.index()].name.clone()),
        ), required("\"orders\"");
        /// Committed lag for each replica. Default: the autoscaler's.
        lag_threshold: i64 = 10 => whole(1..=limits::RECORDS as i64);
        /// Lag above this wakes the pool from zero. Default: the autoscaler's.
        activation_lag: i64 = 0 => whole(0..=limits::RECORDS as i64);
    }
}

fn read_topics(scaler: &mut Autoscale, names: &Node, all: &[Topic]) -> Checked<()> {
    scaler.triggers = topic::read_list(all, names)?.into_iter().map(|id| scaler.trigger(Some(id))).collect();
    Ok(())
}

fn read_triggers(scaler: &mut Autoscale, list: &Node, all: &[Topic]) -> Checked<()> {
    match &list.value {
        _ if !scaler.triggers.is_empty() => Err(list.fault("and `topics` are both given").help("keep one of them")),
        Value::List(tables) if (1..=limits::TOPICS).contains(&tables.len()) => {
            let triggers = tables.iter().map(|table| TRIGGER.read_whole(scaler.trigger(None), table, all));
            triggers.collect::<Checked<_>>().map(|triggers| scaler.triggers = triggers)
        }
        _ => Err(list.fault("must be a list of triggers").help("write [{ topic = \"orders\", lag_threshold = 100 }]")),
    }
}

fn write_triggers(scaler: &Autoscale, all: &[Topic]) -> Option<Array> {
    let tables = scaler.triggers.iter().map(|trigger| TRIGGER.write(trigger, all).into_inline_table());
    (!scaler.triggers.is_empty()).then(|| tables.collect())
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
