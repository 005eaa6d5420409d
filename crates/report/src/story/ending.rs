//! The evidence for the verdict, and what was still going on when the run ended.

use itertools::Itertools;
use measure::{Diagnosis, History, MemberState, Outcome, StallCause, Summary, Verdict};
use scenario::{Pool, Scenario, Start};
use trace::{Exit, Time};

use super::NOTICEABLE;
use super::Run;
use super::incident::{Kind, Series};
use crate::number::{Unit, capitalised, count, counted, length, moment};

/// What the run's end cut short, each to follow "but" or "and".
pub fn loose_ends(run: Run, all: &[Series]) -> Vec<String> {
    let mut ends = Vec::new();
    for series in all {
        let last = &series[series.len() - 1];
        // A loop goes on if its next turn was not yet overdue. A restart's back-off doubles each time.
        let longest_gap = series.windows(2).map(|pair| pair[1].at - pair[0].at).max().unwrap_or_default();
        let goes_on = series.len() >= 3 && run.end() - last.at <= longest_gap * 2;
        let end = match last.kind {
            Kind::Rollout(pool) if last.over.is_none() => {
                format!("the rollout of {} has not finished", run.scenario.pool(pool).name)
            }
            Kind::Overrun(state) if goes_on && state != MemberState::Down => {
                "members are still being evicted".to_owned()
            }
            Kind::Exit(Exit::Fatal(_) | Exit::NoOffset) | Kind::Probed
                if goes_on && series.iter().any(|it| it.over.is_some()) =>
            {
                "consumers are still crash-looping".to_owned()
            }
            _ => continue,
        };
        ends.push(end);
    }
    if ends.is_empty() && run.history.rebalances.last().is_some_and(|rebalance| !rebalance.finished) {
        ends.push("a rebalance is still under way".to_owned());
    }
    ends.into_iter().unique().collect()
}

/// A group that was hurt and has recovered should not read as if nothing had happened.
pub fn title(scenario: &Scenario, summary: &Summary, loose_ends: &[String]) -> String {
    let since = if scenario.start == Start::Cold { "from" } else { "again at" };
    let verdict = capitalised(&summary.verdict.to_string());
    match summary.caught_up_at_ms.filter(|_| summary.verdict == Verdict::Healthy && loose_ends.is_empty()) {
        Some(at @ 1..) => format!("{verdict} {since} {}", moment(Time::from_ms(at.max(summary.settled_at_ms)))),
        _ => verdict,
    }
}

pub fn reason(outcome: &Outcome, at_zero: Option<&Pool>, loose_ends: &[String]) -> String {
    let Outcome { summary, diagnosis, history } = outcome;
    let name = |partition| history.as_ref().map_or("a partition".to_owned(), |it| it.setup.logs.name_of(partition));
    let reason = match diagnosis {
        Diagnosis::Healthy if !loose_ends.is_empty() => {
            return format!("the group keeps up, but {}.", loose_ends.join(" and "));
        }
        Diagnosis::Healthy => match at_zero.filter(|_| summary.lost == 0) {
            Some(pool) => format!(
                "records waited up to {}; the long stalls are times with {} scaled to zero",
                length(Time::from_ms(summary.max_delay_ms)),
                pool.name
            ),
            None => recovery(summary),
        },
        Diagnosis::CatchingUp { stuck: Some(partition), .. } => format!(
            "a handler is stuck on a record of {}, now {} old, while later records pass it",
            name(*partition),
            length(Time::from_ms(summary.oldest_waiting_ms))
        ),
        Diagnosis::CatchingUp { lag, normal, stuck: None } => {
            // So few records have no trend: they are stuck, or about to be done.
            let outlook = if lag - normal <= (*normal).max(10) {
                Some(format!("and the oldest has waited {}", length(Time::from_ms(summary.oldest_waiting_ms))))
            } else {
                history.as_ref().and_then(|history| outlook(history, lag - normal))
            };
            let outlook = outlook.map(|outlook| format!(", {outlook}")).unwrap_or_default();
            format!("lag ends at {} where up to {} is normal{outlook}", counted(*lag, "record"), count(*normal))
        }
        Diagnosis::FallingBehind { member, load_percent } => {
            format!("{member} gets {load_percent:.0}% of the traffic that it can process, so lag grows without end")
        }
        Diagnosis::Stalled { partitions, partition, since, cause, holder } => {
            let why = match (holder, cause) {
                (None, _) | (_, StallCause::NoHolder) => "nobody holds it".to_owned(),
                (Some(holder), StallCause::Dead) => format!("{holder} is dead"),
                (Some(holder), StallCause::Paused) => format!("{holder} is frozen"),
                (Some(holder), StallCause::Blocked) => format!("{holder} hangs"),
                (Some(holder), StallCause::Poisoned) => format!("{holder} is stuck on a poison record"),
                (Some(holder), StallCause::Disconnected) => format!("{holder} is cut off"),
                (Some(holder), StallCause::Coordinator) => format!("{holder} waits for the coordinator"),
                (Some(holder), StallCause::Callback) => format!("{holder} is in a rebalance callback"),
            };
            let (partition, since) = (name(*partition), moment(*since));
            match partitions {
                1 => format!("{partition} has stood still since {since}, because {why}"),
                _ => format!(
                    "{} stand still, {partition} since {since} because {why}",
                    counted(*partitions, "partition")
                ),
            }
        }
        Diagnosis::Livelock { partition, since, turns } => {
            let rollouts = loose_ends.iter().filter(|end| end.contains("rollout")).map(|end| format!(", and {end}"));
            return format!(
                "still looping at the end; {} lost its holder {} with no commit since {}{}.",
                name(*partition),
                counted(*turns, "time"),
                moment(*since),
                rollouts.collect::<String>()
            );
        }
    };
    loose_ends.iter().fold(reason, |reason, end| format!("{reason}, and {end}")) + "."
}

fn recovery(summary: &Summary) -> String {
    let [stall, pause] = [summary.longest_stall_ms, summary.group_pause_ms].map(Time::from_ms);
    let stalls = match length(stall) {
        _ if stall == Time::ZERO => "no partition stalled".to_owned(),
        longest if pause < NOTICEABLE => format!("partitions stalled for up to {longest}"),
        longest if pause <= stall => {
            format!("partitions stalled for up to {longest}, all at once for {}", length(pause))
        }
        longest => format!("partitions stalled for up to {longest}, all at once for {} in total", length(pause)),
    };
    match (summary.lost, summary.caught_up_at_ms) {
        (0, Some(1..)) if stall == Time::ZERO => {
            format!("lag rose to {}, but no partition stalled", counted(summary.peak_lag, "record"))
        }
        (0, Some(1..)) => stalls,
        (0, _) => format!("{stalls}, and lag stayed at its normal level"),
        (lost, _) => format!("{stalls}, and the group lost {}", counted(lost, "record")),
    }
}

/// How lag moved in the last stretch of the run with no stall.
fn outlook(history: &History, excess: i64) -> Option<String> {
    let last = history.timeline.last()?;
    let calm_since = history.stalls.iter().map(|stall| stall.end).fold(last.at - last.at / 10, Time::max);
    let first = history.timeline.iter().rfind(|point| point.at <= calm_since + Time::from_secs(1))?;
    let (span, drained) = (last.at - first.at, first.lag - last.lag);
    match drained {
        _ if span < Time::from_secs(2) => None,
        // A change this small is the coming and going of batches.
        _ if drained <= excess / 1_000 => Some("and it is not shrinking".to_owned()),
        _ if drained <= excess / 100 => Some("and it is hardly shrinking".to_owned()),
        _ => Some(format!(
            "and needs about {} more to drain",
            Unit::Millis.rounded(span.ms() as f64 * excess as f64 / drained as f64, 0.0)
        )),
    }
}
