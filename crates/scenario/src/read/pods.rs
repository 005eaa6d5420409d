use trace::Time;

use super::Findings;
use crate::document::{Node, Value};
use crate::error::Checked;
use crate::{Amount, Autoscale, Kind, Kubernetes, Policy, Ready, Strategy, keys, limits};

const MOST_PERCENT: u32 = 10_000;

pub(super) fn kubernetes(table: &Node, findings: &mut Findings) -> Checked<Kubernetes> {
    table.only(keys::KUBERNETES)?;
    let default = Kubernetes::default();
    let pods = Kubernetes {
        kind: table.or("kind", default.kind, |word| word.choice(keys::KINDS))?,
        strategy: table.or("strategy", default.strategy, |word| word.choice(keys::STRATEGIES))?,
        pod_management: table
            .or("pod_management", default.pod_management, |word| word.choice(keys::POD_MANAGEMENTS))?,
        schedule_time: table.or("schedule_time", default.schedule_time, Node::distribution)?,
        max_surge: table.or("max_surge", default.max_surge, |node| amount(node, MOST_PERCENT))?,
        max_unavailable: table.or("max_unavailable", default.max_unavailable, |node| amount(node, 100))?,
        min_ready: table.or("min_ready", default.min_ready, Node::time)?,
        grace_period: table.or("grace_period", default.grace_period, Node::time)?,
        pre_stop: table.or("pre_stop", default.pre_stop, Node::time)?,
        consumers_per_pod: table.or("consumers_per_pod", default.consumers_per_pod, |count| count.whole(1..=1_000))?,
        ready: table.or("ready", default.ready, ready)?,
        liveness: table.or("liveness", default.liveness, Node::limit)?,
    };
    let blame = |key| table.get(key).unwrap_or(table);
    let zero = |amount| matches!(amount, Amount::Pods(0) | Amount::Percent(0));
    match (pods.kind, pods.strategy) {
        (Kind::StatefulSet, Strategy::Recreate) => {
            return Err(blame("strategy")
                .fault("cannot be recreate for a StatefulSet")
                .help("use kind = \"deployment\""));
        }
        (Kind::StatefulSet, _)
            if (pods.max_surge, pods.max_unavailable) != (default.max_surge, default.max_unavailable) =>
        {
            findings.note(
                "A StatefulSet replaces one pod at a time, whatever max_surge and max_unavailable say.".to_owned(),
            );
        }
        (Kind::Deployment, Strategy::Rolling) if zero(pods.max_surge) && zero(pods.max_unavailable) => {
            let fault = blame("max_unavailable").fault("and `max_surge` are both zero, which Kubernetes refuses");
            return Err(fault.help("set one of them to 1 or more"));
        }
        _ => {}
    }
    Ok(pods)
}

fn amount(node: &Node, most_percent: u32) -> Checked<Amount> {
    match node.text()?.strip_suffix('%') {
        Some(digits) => Node::new(&node.key, &node.at, Value::Scalar(digits.to_owned()))
            .whole(0..=most_percent)
            .map(Amount::Percent),
        None => node.whole(0..=limits::MEMBERS).map(Amount::Pods),
    }
}

fn ready(node: &Node) -> Checked<Ready> {
    if node.text()?.starts_with(char::is_alphabetic) {
        node.choice(&[("started", Ready::Started), ("assigned", Ready::Assigned)])
    } else {
        node.time().map(Ready::After)
    }
}

pub(super) fn autoscale(table: &Node) -> Checked<Autoscale> {
    table.only(keys::AUTOSCALE)?;
    let (default, most_lag) = (Autoscale::default(), limits::RECORDS as i64);
    let autoscale = Autoscale {
        lag_threshold: table.or("lag_threshold", default.lag_threshold, |lag| lag.whole(1..=most_lag))?,
        min: table.or("min", default.min, |pods| pods.whole(0..=limits::MEMBERS))?,
        max: table.or("max", default.max, |pods| pods.whole(1..=limits::MEMBERS))?,
        scale_down_window: table.optional("scale_down_window", Node::time)?,
        scale_up_window: table.optional("scale_up_window", Node::time)?,
        scale_down: table.optional("scale_down", policies)?,
        scale_up: table.optional("scale_up", policies)?,
        cooldown: table.or("cooldown", default.cooldown, Node::time)?,
        polling_interval: table.or("polling_interval", default.polling_interval, period)?,
        activation_lag: table.or("activation_lag", default.activation_lag, |lag| lag.whole(0..=most_lag))?,
        allow_idle_consumers: table.or("allow_idle_consumers", default.allow_idle_consumers, Node::flag)?,
    };
    if autoscale.min > autoscale.max { Err(table.min_above_max()) } else { Ok(autoscale) }
}

/// Kubernetes counts these in whole seconds.
fn period(node: &Node) -> Checked<Time> {
    Some(node.time()?)
        .filter(|&time| time >= Time::from_secs(1))
        .ok_or_else(|| node.too_short().help("the least is \"1s\""))
}

fn policies(list: &Node) -> Checked<Vec<Policy>> {
    let policy = |table: &Node| {
        table.only(keys::POLICY)?;
        let change = match (table.get("pods"), table.get("percent")) {
            (Some(pods), None) => Amount::Pods(pods.whole(1..=limits::MEMBERS)?),
            (None, Some(percent)) => Amount::Percent(percent.whole(1..=MOST_PERCENT)?),
            _ => return Err(table.fault("needs either `pods` or `percent` in each policy")),
        };
        Ok(Policy { change, every: period(table.required("every", "\"15s\"")?)? })
    };
    match &list.value {
        Value::List(tables) if (1..=100).contains(&tables.len()) => tables.iter().map(policy).collect(),
        _ => Err(list.fault("must be a list of 1 to 100 policies").help("write [{ pods = 4, every = \"15s\" }]")),
    }
}
