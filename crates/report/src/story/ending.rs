//! The evidence for the verdict, and what was still going on when the run ended.

use itertools::Itertools;
use measure::{Diagnosis, MemberState, Outcome, Outlook, StallCause, Summary, Verdict};
use scenario::{Action, Pool, Scenario, Start};
use trace::Time;

use super::incident::{Kind, Series, is_stranded};
use super::worst::{hot_partition, is_error};
use super::{LOOP_TURNS, NOTICEABLE, Run};
use crate::number::{capitalised, count, counted, length, load, moment, times};

pub const STILL_LOOPING: &str = "consumers are still crash-looping";

/// What the run's end cut short, each as a clause.
pub fn loose_ends(run: Run, all: &[Series]) -> Vec<String> {
    let mut ends = Vec::new();
    for series in all {
        let last = &series[series.len() - 1];
        // A loop goes on if its next turn was not yet overdue. A restart's back-off doubles each time.
        let longest_gap = series.windows(2).map(|pair| pair[1].at - pair[0].at).max().unwrap_or_default();
        let goes_on = series.len() >= LOOP_TURNS && run.end() - last.at <= longest_gap * 2;
        let restarts = goes_on && series.iter().any(|it| it.over.is_some());
        let end = match last.kind {
            Kind::Rollout(pool) if last.over.is_none() => {
                let state = if run.is_rollout_stuck(pool, last.at) { "is stuck" } else { "has not finished" };
                format!("the rollout of {} {state}", run.scenario.pool(pool).name)
            }
            Kind::Outage if last.over.is_none() => "the coordinator is still away".to_owned(),
            Kind::Overrun(state) if goes_on && state != MemberState::Down => {
                "members are still being evicted".to_owned()
            }
            Kind::Exit(exit) if is_error(exit) && restarts => STILL_LOOPING.to_owned(),
            Kind::Probed if restarts => STILL_LOOPING.to_owned(),
            Kind::Broker { .. } if series.iter().any(|it| it.over.is_none()) => "a broker is still away".to_owned(),
            Kind::Drain if series.iter().any(|it| it.drained.left > 0 && it.drained.was_held) => {
                "the disruption budget has kept a drain from finishing".to_owned()
            }
            Kind::NodeLoss { .. } if is_stranded(series) => {
                "a lost node has left a StatefulSet short of pods".to_owned()
            }
            Kind::Scripted(event)
                if matches!(run.scenario.events[event].action, Action::Fail { .. })
                    && series.iter().any(|it| it.goes_on(run)) =>
            {
                "the downstream outage goes on".to_owned()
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

/// The verdict in a few words. A group that was hurt and has recovered says when.
pub fn title(scenario: &Scenario, outcome: &Outcome, loose_ends: &[String]) -> String {
    let summary = &outcome.summary;
    if outcome.stays_behind() {
        return "Behind, and not recovering".to_owned();
    }
    let since = if scenario.start == Start::Cold { "from" } else { "again at" };
    let verdict = capitalised(&summary.verdict.to_string());
    match summary.caught_up_at_ms {
        _ if summary.verdict == Verdict::Healthy && !loose_ends.is_empty() => format!("{verdict} otherwise"),
        Some(at @ 1..) => format!("{verdict} {since} {}", moment(Time::from_ms(at))),
        _ => verdict,
    }
}

/// The evidence for the verdict, to follow the title and a colon.
pub fn reason(outcome: &Outcome, at_zero: Option<&Pool>, loose_ends: &[String]) -> String {
    let Outcome { summary, diagnosis, history } = outcome;
    let name = |partition| history.as_ref().map_or("a partition".to_owned(), |it| it.setup.logs.name_of(partition));
    let lag = counted(summary.final_lag, "record");
    let reason = match diagnosis {
        Diagnosis::Healthy if !loose_ends.is_empty() => return "the group keeps up.".to_owned(),
        Diagnosis::Healthy => match at_zero {
            Some(pool) => format!("the long stalls are times with {} scaled to zero", pool.name),
            None => recovery(summary),
        },
        Diagnosis::CatchingUp { normal, outlook } => {
            let normal = match *normal {
                0 => " where none is normal".to_owned(),
                normal if normal < summary.final_lag => format!(" where up to {} is normal", count(normal)),
                _ => String::new(),
            };
            let outlook = match *outlook {
                Some(Outlook::CaughtUp { at }) => format!("; played on, it is back to normal at {}", moment(at)),
                Some(Outlook::Behind { at, lag }) => format!("; played on, it is {} at {}", count(lag), moment(at)),
                None => String::new(),
            };
            format!("lag ends at {lag}{normal}{outlook}")
        }
        Diagnosis::FallingBehind { overloaded, partition, keeps_losing } => {
            let hot = history.as_ref().and_then(|history| hot_partition(&history.setup, summary, *partition));
            let who = overloaded.as_ref().map(|(member, percent)| {
                let with = hot.map_or(String::new(), |hot| format!(", with {hot},"));
                format!("{member}{with} gets {} of the traffic that it can process; ", load(*percent))
            });
            let trend = if *keeps_losing { "records go on being lost" } else { "keeps growing" };
            format!("{}lag ends at {lag} and {trend}", who.unwrap_or_default())
        }
        Diagnosis::Stuck { partition, holder } => {
            format!("a worker of {holder} is stuck on a record of {}, whose commit cannot pass it", name(*partition))
        }
        Diagnosis::Stalled { partitions, partition, since, cause, holder } => {
            let why = match (holder, cause) {
                (_, StallCause::Broker) => "a broker that has it is away".to_owned(),
                (None, _) | (_, StallCause::NoHolder) => "nobody holds it".to_owned(),
                (Some(holder), StallCause::Dead) => format!("{holder} is dead"),
                (Some(holder), StallCause::Paused) => format!("{holder} is frozen"),
                (Some(holder), StallCause::Blocked) => format!("{holder} hangs"),
                (Some(holder), StallCause::Poisoned) => format!("{holder} is stuck on a poison record"),
                (Some(holder), StallCause::Disconnected) => format!("{holder} is cut off"),
                (Some(holder), StallCause::Callback) => format!("{holder} is in a rebalance callback"),
                (Some(holder), StallCause::Retry) => format!("{holder} keeps retrying a record that fails"),
                (Some(holder), StallCause::Coordinator) => format!("{holder} waits for the coordinator"),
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
        Diagnosis::Livelock { partition, since, turns } => format!(
            "still looping at the end; {} lost its holder {} with no commit since {}{}",
            name(*partition),
            times(*turns),
            moment(*since),
            played_on(*turns).map_or(String::new(), |when| format!(", and goes on losing it{when}")),
        ),
        Diagnosis::CrashLoop { member, turns } => {
            let when = played_on(*turns).unwrap_or_default();
            format!("still looping at the end; {member} failed {}, and goes on failing{when}", times(*turns))
        }
    };
    // A livelock says already that it goes on.
    let is_news = |end: &&String| {
        ["rollout", "coordinator", "broker", "drain", "downstream"].iter().any(|word| end.contains(word))
    };
    let ends = loose_ends.iter().filter(|end| summary.verdict != Verdict::Livelock || is_news(end));
    ends.fold(reason, |reason, end| format!("{reason}, and {end}")) + "."
}

/// So few turns make no loop, so the evidence is what came after the run's end.
fn played_on(turns: u32) -> Option<&'static str> {
    ((turns as usize) < LOOP_TURNS).then_some(" when the run is played on")
}

fn recovery(summary: &Summary) -> String {
    let [stall, pause] = [summary.longest_stall_ms, summary.group_pause_ms].map(Time::from_ms);
    let lag = match summary.caught_up_at_ms {
        Some(0) => "lag stayed at its normal level".to_owned(),
        _ => format!("lag peaked at {}", counted(summary.peak_lag, "record")),
    };
    match stall {
        Time::ZERO => format!("no partition stalled, and {lag}"),
        _ if pause < NOTICEABLE => lag,
        _ if pause <= stall => format!("the whole group paused for {}, and {lag}", length(pause)),
        _ => format!("the whole group paused for {} in total, and {lag}", length(pause)),
    }
}
