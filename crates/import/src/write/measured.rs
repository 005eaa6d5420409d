//! The lines that only a model of measurements has.

use std::collections::BTreeMap;

use scenario::format_micros;
use toml::Value;
use trace::Time;

use super::sheet::{Basis, Sheet};
use super::size::Size;
use super::writer::Writer;
use crate::fit::model::{Action, Cost, Pace, Replay, Strategy, Traffic, Whom, Worked};

/// Values by partition are a list if that has at most so many fillers for each.
const MOST_FILLERS: usize = 3;

/// To the millisecond, and in days, hours and minutes from ten minutes on.
pub(super) fn time(at: Time) -> String {
    let units =
        [("d", 86_400_000), ("h", 3_600_000), ("m", 60_000)].into_iter().filter(|_| at >= Time::MOST_IN_SECONDS);
    let (mut text, mut ms) = (String::new(), at.ms());
    for (unit, size) in units {
        if ms >= size {
            text += &format!("{}{unit}", ms / size);
            ms %= size;
        }
    }
    if ms > 0 || text.is_empty() { format!("{text}{}s", ms as f64 / 1e3) } else { text }
}

pub(super) fn number(number: f64) -> Value {
    if number.fract() == 0.0 { Value::Integer(number as i64) } else { Value::Float(number) }
}

/// Such as `2.5ms`, where `format_micros` gives `2500us`.
pub(super) fn length(micros: f64) -> String {
    match micros {
        1e6..6e7 if micros % 1e3 == 0.0 => format!("{}s", micros / 1e6),
        1e3..1e6 if micros.fract() == 0.0 => format!("{}ms", micros / 1e3),
        _ => format_micros(micros),
    }
}

pub(super) fn cost(cost: Cost) -> Value {
    match cost {
        Cost::Constant(micros) => length(micros).into(),
        Cost::Tailed { p50, p99 } => BTreeMap::from([("p50", length(p50)), ("p99", length(p99))]).into(),
    }
}

fn steps(steps: impl Iterator<Item = (Time, Value)>) -> Vec<Value> {
    steps.map(|(at, level)| vec![time(at).into(), level].into()).collect()
}

pub(super) fn write_rate(traffic: &Traffic, sheet: &mut Sheet) {
    let basis = Basis::from(&traffic.rate).before("records a second; ");
    match &traffic.rate.value[..] {
        &[(_, rate)] => sheet.set("rate", number(rate), basis),
        all => sheet.set_list("rate", steps(all.iter().map(|&(at, rate)| (at, number(rate)))), basis),
    }
}

pub(super) fn write_spread(traffic: &Traffic, partitions: u32, sheet: &mut Sheet) {
    let Traffic { hot_keys, weights, backlog, .. } = traffic;
    let mut by_partition = |key, values: &BTreeMap<u32, f64>, filler: f64, basis| {
        let values = || values.range(..partitions);
        let Some((&last, _)) = values().next_back() else { return };
        if last as usize <= (MOST_FILLERS + 1) * values().count() {
            let mut list = vec![number(filler); last as usize + 1];
            values().for_each(|(&partition, &value)| list[partition as usize] = number(value));
            sheet.set_list(key, list, basis);
        } else {
            sheet.set(
                key,
                BTreeMap::from_iter(values().map(|(partition, &value)| (partition.to_string(), number(value)))),
                basis,
            );
        }
    };
    by_partition("hot_keys", &hot_keys.value, 0.0, Basis::from(hot_keys));
    by_partition("weights", &weights.value, 1.0, Basis::from(weights));
    let each = backlog.value.iter().filter_map(|(&partition, &records)| Some((partition?, records as f64)));
    by_partition("backlog", &each.collect(), 0.0, Basis::from(backlog));
    if let Some(&total) = backlog.value.get(&None) {
        sheet.set("backlog", total, Basis::from(backlog));
    }
}

/// The rows of `[consumers.NAME.kubernetes]` that no manifest gives.
pub(super) fn write_pace(pace: &Worked<Pace>, has_kind: bool, sheet: &mut Sheet) {
    let amount = |text: &str| text.parse().map_or(text.into(), Value::Integer);
    match pace.value.strategy {
        Strategy::Recreate => return sheet.set("strategy", "recreate", pace),
        Strategy::StatefulSet if has_kind => {}
        Strategy::StatefulSet => sheet.set("kind", "statefulset", "its members are static"),
        Strategy::Rolling(surge, unavailable) => {
            sheet.set("max_surge", amount(surge), pace);
            sheet.set("max_unavailable", amount(unavailable), "");
        }
    }
    sheet.set("ready", "consuming", "a new pod is taken to be ready at its first poll");
    sheet.set("probe_period", "1s", "");
    sheet.set("min_ready", time(pace.value.min_ready), pace);
}

pub(super) fn write_events(writer: &Writer, size: &Size, replay: &Replay, sheet: &mut Sheet) {
    let has_pods =
        writer.evidence.workload.is_some() || replay.events.iter().any(|it| it.value.action == Action::Deploy);
    let pool = || Some(writer.pool.clone());
    let target = |whom: &Whom| match &whom.partition {
        _ if whom.members >= size.members => pool(),
        _ if whom.members > size.unit * 3 / 2 => Some(format!("{}%", (100 * whom.members / size.members).max(1))),
        Some((topic, number)) => Some(format!("holder of {topic}-{number}")),
        None => Some("random".to_owned()),
    };
    for Worked { value: event, how, .. } in &replay.events {
        let (action, target) = match &event.action {
            Action::Crash(whom) => ("crash", target(whom)),
            Action::Stop(whom) => ("stop", target(whom)),
            Action::Hang(whom) => ("block", target(whom)),
            Action::Pause(whom) => ("gc_pause", target(whom)),
            Action::Slow(_) => ("slow", pool()),
            Action::CoordinatorOutage => ("coordinator_outage", None),
            Action::Deploy => ("rollout", pool()),
            Action::Scale(_) => ("scale", pool()),
        };
        sheet.table("[[events]]", how);
        sheet.set("at", time(event.at), "");
        sheet.set("action", action, "");
        if let Some(target) = target {
            sheet.set("target", target, "");
        }
        match event.action {
            Action::Slow(factor) => sheet.set("factor", number(factor), ""),
            Action::Scale(members) => sheet.set("count", members.div_ceil(size.unit), ""),
            Action::Crash(_) | Action::Stop(_) if has_pods && event.lasting.is_none() => {
                sheet.set("for", time(replay.duration.value), "the readings show no return");
            }
            _ => {}
        }
        if let Some(lasting) = event.lasting {
            sheet.set("for", time(lasting), "");
        }
    }
}

pub(super) fn write_observed(replay: &Replay, sheet: &mut Sheet) {
    let curves = [("committed_lag", &replay.lag), ("members", &replay.members)];
    if curves.iter().any(|(_, curve)| !curve.value.is_empty()) {
        sheet.table("[observed]", "`run` draws these over its own, and says how close it comes");
        if replay.is_what_if {
            sheet.set("what_if", true, "the flags describe another group than the one that was measured");
        }
    }
    for (key, curve) in curves.into_iter().filter(|(_, curve)| !curve.value.is_empty()) {
        sheet.set_list(key, steps(curve.value.iter().map(|&(at, level)| (at, level.into()))), curve);
    }
}
