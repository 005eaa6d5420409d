//! The values that a metric gives as they are.

use scenario::{Distribution, Scenario};
use trace::Time;

use super::model::{Cost, Model, Worked, rounded};
use super::survey::{Survey, quantile};
use super::words::length;
use crate::config::property::INSTANCE_ID;
use crate::evidence::{Evidence, Key, Trust};
use crate::measured::{self, Measured, Told};

/// A 99th percentile this near the mean is played as a constant.
const NO_TAIL: f64 = 1.25;

/// What the metrics tell of the client and the pods, as a file would.
pub(crate) fn take_facts(measured: &Measured, evidence: &mut Evidence) {
    let application = &measured.application;
    if let Some(timer) = application.cost.as_ref().filter(|_| application.is_spring) {
        evidence.set(Key::Client, "spring", &timer.origin, Trust::Guess).remark("it has Spring's metrics");
    }
    if let Some(Told { value: workload, origin, .. }) =
        application.workload.as_ref().filter(|_| evidence.workload.is_none())
    {
        evidence.workload = Some(workload.name.clone());
        let kind = if workload.is_stateful { "statefulset" } else { "deployment" };
        evidence.set(Key::Kubernetes("kind"), kind, origin, Trust::Observed);
        if let Some(&(_, replicas)) = workload.replicas.first() {
            evidence.set(Key::Replicas, replicas, origin, Trust::Observed);
        }
    }
    if let Some(Told { value: lives, origin, .. }) = &measured.lives {
        let each = quantile(lives.iter().map(|life| life.consumers.into()).collect(), 0.5) as u32;
        if each > 1 {
            evidence.set(Key::Concurrency, each.min(1_000), origin, Trust::Guess).remark("the consumers of a process");
        }
    }
    // Only in a pod do several members of a pool crash and restart together.
    if let Some(each) = evidence.fact(Key::Concurrency).filter(|_| evidence.workload.is_none()).cloned()
        && evidence.number(Key::Concurrency) > Some(1)
    {
        evidence.workload = Some(String::new());
        let kind = if evidence.fact(Key::Config(INSTANCE_ID)).is_some() { "statefulset" } else { "deployment" };
        evidence
            .set(Key::Kubernetes("kind"), kind, &each.origin, Trust::Guess)
            .remark("each process is played as a pod");
    }
}

/// The members, the cost and the start-up time, as far as they need no fit.
pub(super) fn told(survey: &Survey, base: &Scenario) -> Model {
    let application = &survey.measured.application;
    let timer = application.cost.as_ref().filter(|cost| !cost.value.is_rough);
    let startup = application.startups.as_ref().filter(|told| !told.value.is_empty()).map(|told| {
        let of = |share| quantile(told.value.iter().map(|time| time.micros_f64()).collect(), share);
        let how = match told.value.len() {
            1 => ": one start".to_owned(),
            starts => format!(": the median of {starts} starts, from {} to {}", length(of(0.0)), length(of(1.0))),
        };
        from_metric(told, Time::from_micros_f64(rounded(of(0.5), 2)), how)
    });
    Model { members: members(survey, base), cost: timer.map(cost), startup, ..Model::default() }
}

pub(super) fn from_metric<T, V>(told: &Told<T>, value: V, how: impl std::fmt::Display) -> Worked<V> {
    Worked::from(&told.origin, value, format!("{}{how}", told.metric))
}

fn members(survey: &Survey, base: &Scenario) -> Option<Worked<u32>> {
    let measured = survey.measured;
    match (survey.members.first(), &measured.members, &measured.lives) {
        (Some(&members), Some(told), _) => Some(from_metric(told, members, format_args!(": {members} at the start"))),
        (Some(&members), _, Some(told)) => {
            Some(from_metric(told, members, format_args!(": {members} consumers at the start")))
        }
        _ if !base.assumed.iter().any(|path| path.ends_with(".count")) => None,
        _ => {
            let partitions = survey.logs().count() as u32;
            let stalls = survey.stalls.iter().filter(|stall| stall.partitions < partitions);
            let stall =
                stalls.max_by_key(|stall| stall.end - stall.begin).filter(|it| it.end - it.begin > survey.usual * 2)?;
            let members = (f64::from(partitions) / f64::from(stall.partitions)).round() as u32;
            let how =
                format!("{} of {partitions} partitions stalled together, as one member's would", stall.partitions);
            Some(Worked::assumed(members, format!("{how}; kafka_consumergroup_members would tell it")))
        }
    }
}

/// The mean decides how fast a backlog drains, and the tail who is evicted. So those two are kept, and the median follows.
pub(super) fn cost(told: &Told<measured::Cost>) -> Worked<Cost> {
    let measured::Cost { mean, quantiles, records, is_rough } = told.value;
    let mut how = match is_rough {
        true => format!(": roughly, a mean of {}", length(mean)),
        false => format!(": a mean of {} over {records} records", length(mean)),
    };
    let mut cost = Cost::Constant(rounded(mean, 3));
    if let Some((p50, p99)) = quantiles {
        how += &format!(", a median of {} and a 99th percentile of {}", length(p50), length(p99));
        // In a log-normal, ln(p99 / mean) = z * sigma - sigma^2 / 2, which is largest at sigma = z.
        let z = libm::log(Distribution::LogNormal { mu: 0.0, sigma: 1.0 }.quantile(0.99));
        let sigma = z - (z * z - 2.0 * libm::log(p99 / mean)).max(0.0).sqrt();
        let p50 = mean / libm::exp(sigma * sigma / 2.0);
        if p99 > NO_TAIL * mean {
            cost = Cost::Tailed { p50: rounded(p50, 3), p99: rounded(p50 * libm::exp(z * sigma), 3) };
        }
    }
    from_metric(told, cost, how)
}
