//! The sentences for one series of incidents.

mod aftermath;
mod group;
mod infrastructure;
mod members;

use std::collections::BTreeSet;

use scenario::Action;
use trace::{Exit, Time, Unit};

use super::incident::{Incident, Kind};
use super::{CAUSE, Line, Run};
use crate::number::{Spread, counted, length, moment};

pub fn line(run: Run, series: &[Incident]) -> Line {
    let text = match series[0].kind {
        Kind::Rollout(pool) => group::rollout(run, pool, series),
        Kind::Autoscale(pool) => group::autoscale(run, pool, series),
        Kind::Traffic => group::traffic(run, series),
        Kind::Outage => group::outage(run, series),
        Kind::Broker { unclean } => infrastructure::brokers(run, unclean, series),
        Kind::Drain => infrastructure::drains(series),
        Kind::Scripted(event) => group::scripted(run, event, series),
        _ => members::tell(run, series),
    };
    Line { text, detail: aftermath::tell(run, series), weight: weight(run, series) }
}

/// What explains the longest stall outweighs all else. Then come evictions, and failures that set off
/// others. Within each rank, lines weigh as much as their longest wait.
fn weight(run: Run, series: &[Incident]) -> Time {
    let stall = series.iter().fold(Time::ZERO, |sum, incident| sum + incident.stall);
    if stall > Time::ZERO {
        return Time::NEVER + stall;
    }
    let waits = series.iter().map(|incident| match incident.kind {
        Kind::Fault(_)
        | Kind::StuckHandler
        | Kind::HungHandler
        | Kind::Retries(_)
        | Kind::WorkerRetries
        | Kind::Outage
        | Kind::Scripted(_) => incident.eviction.map(|it| it.at).or(incident.over).unwrap_or(run.end()) - incident.at,
        Kind::Rollout(_) | Kind::Autoscale(_) | Kind::Traffic => run.end(),
        Kind::Broker { .. } | Kind::Drain | Kind::NodeLoss { .. } | Kind::Replacement => run.end(),
        Kind::JoinTimeout | Kind::ClientError(_) => run.end(),
        Kind::Overrun(_) | Kind::Probed | Kind::Exit(Exit::Fatal(_) | Exit::GaveUp) => run.end(),
        _ => incident.eviction.map_or(Time::ZERO, |eviction| eviction.at - incident.at),
    });
    let rebalances = series.iter().flat_map(|incident| &incident.rebalances).map(|rebalance| rebalance.length());
    let is_cause = match series[0].kind {
        Kind::Scripted(event) => {
            matches!(run.scenario.events[event].action, Action::Fail { .. } | Action::Poison { .. })
        }
        Kind::NodeLoss { .. } | Kind::Replacement => true,
        _ => series.iter().any(|incident| incident.eviction.is_some()),
    };
    waits.chain(rebalances).max().unwrap_or_default() + if is_cause { CAUSE } else { Time::ZERO }
}

/// The names in a series, each once.
fn names<'a>(run: Run<'a>, series: &[Incident]) -> Vec<&'a str> {
    let mut seen = BTreeSet::new();
    series.iter().filter_map(|it| Some(run.name(it.consumer?))).filter(|name| seen.insert(*name)).collect()
}

fn who(names: &[&str]) -> String {
    match names {
        [one] => (*one).to_owned(),
        [one, other] => format!("{one} and {other}"),
        _ => counted(names.len(), "consumer"),
    }
}

/// "at 10.0 s", "between 10.0 s and 40.0 s" or "14 times between 10.0 s and 300.0 s".
fn when(series: &[Incident], subjects: usize) -> String {
    let (first, last) = (moment(series[0].at), moment(series[series.len() - 1].at));
    match series.len() {
        _ if first == last => format!("at {first}"),
        2 => format!("at {first} and {last}"),
        times if times > subjects => format!("{} between {first} and {last}", counted(times, "time")),
        _ => format!("between {first} and {last}"),
    }
}

/// How long they took. One that the member's exit or the run's end cut short counts until then.
fn lasting(run: Run, series: &[Incident]) -> String {
    let cut = |it: &Incident| it.consumer.and_then(|one| run.exited_at(one)).unwrap_or(run.end());
    let longest = series.iter().map(|it| it.over.unwrap_or_else(|| cut(it)) - it.at).max().unwrap_or_default();
    match lengths(series, Incident::length) {
        None => String::new(),
        Some((lengths, _)) if series.len() == 1 => format!(" for {lengths}"),
        Some((lengths, cases)) if cases == series.len() => format!(", for {lengths} each"),
        Some(_) => format!(", for up to {}", length(longest)),
    }
}

/// The spread of the incidents' lengths, and how many have one.
fn lengths<'a>(series: &[Incident<'a>], length: impl Fn(&Incident<'a>) -> Option<Time>) -> Option<(String, usize)> {
    let millis: Vec<f64> = series.iter().filter_map(|it| Some(length(it)?.micros_f64() / 1e3)).collect();
    let (min, max) = (millis.iter().copied().reduce(f64::min)?, millis.iter().copied().reduce(f64::max)?);
    let spread = Spread { unit: Unit::Millis, median: max, min, max };
    Some((spread.range().unwrap_or_else(|| spread.median()), millis.len()))
}
