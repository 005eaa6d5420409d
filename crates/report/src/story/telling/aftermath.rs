//! The rebalances that a series of incidents set off.

use measure::{HoldUp, Rebalance, Wait};
use scenario::Action;
use trace::{Fault, Time, Timeout};

use crate::number::{counted, length};
use crate::story::incident::{Incident, Kind};
use crate::story::{NOTICEABLE, Run};

pub fn tell(run: Run, series: &[Incident]) -> String {
    let rebalances: Vec<&Rebalance> = series.iter().flat_map(|incident| incident.rebalances.iter().copied()).collect();
    if rebalances.is_empty() { quiet(run, series) } else { summary(run, &rebalances) }
}

/// Says that nothing followed, where a reader would expect a rebalance and none was under way.
fn quiet(run: Run, series: &[Incident]) -> String {
    let rebalances = &run.history.rebalances;
    let undisturbed = |incident: &Incident| {
        // Members that an outage cut off are missed only a session after it.
        let until = incident
            .over
            .filter(|_| !matches!(incident.kind, Kind::Outage | Kind::Broker { .. } | Kind::Drain))
            .unwrap_or(run.end());
        let next =
            rebalances.get(rebalances.partition_point(|rebalance| rebalance.finished && rebalance.end < incident.at));
        incident.eviction.is_none() && next.is_none_or(|rebalance| rebalance.start > until)
    };
    let is_expected = match series[0].kind {
        Kind::Scripted(event) => matches!(run.scenario.events[event].action, Action::AddPartitions { .. }),
        Kind::Retries(_) | Kind::WorkerRetries => false,
        Kind::Callback | Kind::Startup | Kind::Undiscovered | Kind::Unmatched => false,
        Kind::Traffic | Kind::Closing | Kind::Fault(Fault::AwaitingCoordinator) => false,
        _ => true,
    };
    if is_expected && series.iter().all(undisturbed) { "No rebalance followed.".to_owned() } else { String::new() }
}

fn summary(run: Run, rebalances: &[&Rebalance]) -> String {
    let Some(longest) = rebalances.iter().max_by_key(|rebalance| rebalance.length()) else { return String::new() };
    if longest.finished && longest.length() == Time::ZERO {
        // The last member's leaving empties the group, which ends the rebalance as it starts.
        return String::new();
    }
    let moved = match rebalances.iter().map(|rebalance| rebalance.partitions_moved).sum::<i64>() {
        0 => None,
        moved => Some(format!("moved {}", counted(moved, "partition"))),
    };
    let took = match longest.finished {
        true => format!("took {}", length(longest.length())),
        false => format!("was unfinished after {}", length(run.end() - longest.start)),
    };
    let delay = delay(run, longest, rebalances.len() == 1).unwrap_or_default();
    if let [only] = rebalances {
        let moved = moved.map(|moved| moved + " and ").unwrap_or_default();
        let rounds = if only.rounds > 1 { format!(" in {} rounds", only.rounds) } else { String::new() };
        return format!("The rebalance {moved}{took}{rounds}{delay}.");
    }
    let moved = moved.unwrap_or("followed".to_owned());
    format!("{} {moved}; the longest {took}{delay}.", counted(rebalances.len(), "rebalance"))
}

/// What took a third or more of a rebalance. Among many, whose heartbeat came last is of no interest.
fn delay(run: Run, rebalance: &Rebalance, is_only_one: bool) -> Option<String> {
    let hold_up =
        run.hold_up(rebalance).filter(|it| it.waited >= NOTICEABLE && (is_only_one || it.doing != Wait::Heartbeat))?;
    let end = if rebalance.finished { rebalance.end } else { run.end() };
    let share = match hold_up.waited.0 * 100 / (end - rebalance.start).0.max(1) {
        90.. => "",
        50.. => "mostly ",
        33.. => "partly ",
        _ => return None,
    };
    Some(format!(", {share}waiting for {}", awaited(run, &hold_up)))
}

/// Follows "waiting for".
fn awaited(run: Run, hold_up: &HoldUp) -> String {
    let name = run.name(hold_up.consumer);
    match hold_up.doing {
        // It may be an id that the client has given up, and that a new coordinator has loaded.
        Wait::Heartbeat | Wait::Batch if hold_up.timer == Some(Timeout::Session) => {
            format!("a session of {name} to end")
        }
        Wait::AwaitingCoordinator => format!("{name}, which waited for the coordinator"),
        Wait::Retrying => format!("{name} to finish its retries"),
        Wait::Heartbeat => format!("{name}'s next heartbeat"),
        Wait::Batch => format!("{name} to finish its batch"),
        Wait::Callback if run.revokes_without_callback(hold_up.consumer) => format!("{name}'s fetches to come back"),
        Wait::Callback => format!("{name}'s callback"),
        Wait::InitialDelay => "the initial delay".to_owned(),
        Wait::Paused => format!("the frozen {name}"),
        Wait::Blocked => format!("the hung {name}"),
        Wait::Down => format!("the dead {name}"),
        doing => format!("{name}, which was {doing}"),
    }
}
