//! Brokers that went away, and nodes that were drained or lost.

use itertools::Itertools;
use measure::StallCause;
use scenario::HandoverCause;
use trace::Time;

use super::{lasting, lengths, when};
use crate::number::{counted, length};
use crate::story::incident::{Incident, is_stranded};
use crate::story::{NOTICEABLE, Run};

pub fn brokers(run: Run, unclean: bool, series: &[Incident]) -> String {
    let brokers = series.iter().filter_map(|it| it.broker).unique().collect_vec();
    let who = match brokers[..] {
        [one] => format!("Broker {one}"),
        [one, other] => format!("Brokers {one} and {other}"),
        _ => counted(brokers.len(), "broker"),
    };
    let verb = if unclean { "died" } else { "shut down cleanly" };
    let is_in_turn = series.iter().tuple_windows().all(|(one, next)| one.over.is_some_and(|over| over <= next.at));
    let turns = if is_in_turn && brokers.len() > 1 { " in turn" } else { "" };
    let still = match series.iter().filter(|it| it.over.is_none()).count() {
        0 => "",
        1 if brokers.len() == 1 => ", and was not back by the end",
        _ => ", and not all were back by the end",
    };
    let stall = match longest_wait(run, series) {
        Time::ZERO => format!("no partition stalled for lack of a broker{}", held_back(run)),
        wait => format!("partitions stalled for up to {} for lack of a broker", length(wait)),
    };
    format!("{who} {verb}{turns} {}{}{still}; {stall}.", when(series, brokers.len()), lasting(run, series))
}

/// The wait for a follower after a clean move, which is in the delay and the lag but is no stall.
fn held_back(run: Run) -> String {
    let handovers = run.scenario.leadership(run.scenario.seed).handovers;
    let moves = handovers.iter().filter(|it| matches!(it.cause, HandoverCause::Shutdown | HandoverCause::Election));
    let longest = moves.map(|it| it.replicated.min(run.end()) - it.until).max().filter(|&wait| wait >= NOTICEABLE);
    longest.map_or(String::new(), |wait| format!(", but a move of leaders held new records for up to {}", length(wait)))
}

/// The longest that a partition waited for a broker within one of these absences.
fn longest_wait(run: Run, series: &[Incident]) -> Time {
    let parts = run.history.stalls.iter().flat_map(|stall| stall.parts).filter(|it| it.cause == StallCause::Broker);
    let waits = parts.map(|part| (part.start, part.end)).unique().flat_map(|(start, end)| {
        series.iter().map(move |it| it.over.unwrap_or(Time::NEVER).min(end) - it.at.max(start))
    });
    waits.fold(Time::ZERO, Time::max)
}

pub fn drains(series: &[Incident]) -> String {
    let stopped: usize = series.iter().map(|it| it.drained.stopped).sum();
    let left: usize = series.iter().map(|it| it.drained.left).sum();
    let pods = if stopped == 0 { "no pod".to_owned() } else { counted(stopped, "pod") };
    let was_held = series.iter().any(|it| it.drained.was_held);
    let rest = match lengths(series, |it| it.length().filter(|_| it.drained.was_held)) {
        _ if left > 0 && was_held => {
            format!("; the disruption budget held back {}, which still ran at the end", counted(left, "pod"))
        }
        _ if left > 0 => format!("; {} still ran at the end", counted(left, "pod")),
        Some((took, _)) => format!(", the last after {took} because of the disruption budget"),
        None => String::new(),
    };
    format!("{} {} stopped {pods}{rest}.", if series.len() == 1 { "A drain" } else { "Drains" }, when(series, 1))
}

/// Follows the loss of these consumers, if no pod took their place.
pub fn unreplaced(run: Run, series: &[Incident]) -> &'static str {
    let pools =
        series.iter().filter_map(|it| Some(run.history.lives[it.consumer?.index()].pool)).unique().collect_vec();
    let is_new = |life: &measure::Life| pools.contains(&life.pool) && life.started >= series[0].at;
    if is_stranded(series) {
        " and never replaced, as a StatefulSet waits for the node's removal"
    } else if run.history.lives.iter().any(is_new) {
        ""
    } else {
        " and not replaced by the end"
    }
}
