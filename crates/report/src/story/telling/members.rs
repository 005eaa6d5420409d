//! Who did what and when, and then what the group made of it.

use itertools::Itertools;
use measure::MemberState;
use scenario::{Client, Pool};
use trace::{Exit, Fault, Matcher, Time, Timeout};

use super::infrastructure::unreplaced;
use super::{lasting, lengths, names, when, who};
use crate::number::{count, counted, moment};
use crate::story::incident::{Fate, Incident, Kind, Removal, TimerStart};
use crate::story::{FIRST_JOIN_LIMIT, Run, failures};

pub fn tell(run: Run, series: &[Incident]) -> String {
    let (Incident { kind, fate, .. }, names) = (&series[0], names(run, series));
    let (who, when, is_one) = (who(&names) + &sharing(run, series), when(series, names.len()), names.len() == 1);
    let were = if is_one { "was" } else { "were" };
    let limit = fate.limit.map(|limit| limit.to_string()).unwrap_or_default();
    let partition = series.iter().map(|it| it.partition).all_equal_value().ok().flatten();
    let partition = partition.map(|partition| run.history.setup.logs.name_of(partition));
    // A count would run into the partition's number.
    let of = partition
        .as_ref()
        .filter(|_| !when.starts_with(char::is_numeric))
        .map(|partition| format!(" of {partition}"))
        .unwrap_or_default();
    let ended = |what: String| format!("{who} {what}{}{}.", restart(series), last_place(run, series, is_one));
    let fault = |verb: &str| format!("{who} {verb} {when}{}{}.", lasting(run, series), outcome(series, is_one));
    match kind {
        Kind::Fault(Fault::Paused) => fault("froze"),
        Kind::Fault(Fault::Blocked) => fault("hung"),
        Kind::Fault(Fault::Poisoned) => fault("got stuck on a poison record"),
        Kind::Fault(Fault::Disconnected) => fault(&format!("{were} cut off")),
        Kind::Fault(Fault::AwaitingCoordinator) => fault("stopped reading to wait for the coordinator"),
        Kind::StuckHandler => fault(&format!("had a handler stuck on a poison record{of}")),
        Kind::HungHandler => fault(&format!("hung in one handler{of}")),
        Kind::JoinTimeout => format!("{who} timed out in a join {when}, after {}.", request_timeout(run, series)),
        Kind::ClientError(error) => format!("{who} got {error} from the client {when}, and went on."),
        Kind::Exit(Exit::Fatal(error)) if fate.exits_on_error => {
            let join = fate.limit.map(|_| format!("a join outlasted {}, and ", request_timeout(run, series)));
            ended(format!(
                "died of {error} {when}, as {}the application exits on a client error",
                join.unwrap_or_default()
            ))
        }
        Kind::Retries(_) | Kind::WorkerRetries => {
            format!(
                "{who} hit a failing record{of} {when} and {}{}.",
                retries(run, series, were),
                outcome(series, is_one)
            )
        }
        Kind::Callback if series.iter().filter_map(|it| it.consumer).all(|it| run.revokes_without_callback(it)) => {
            fault(&format!("held {} up in a wait for fetches", partition.unwrap_or_default()))
        }
        Kind::Callback => fault(&format!("held {} up in a rebalance callback", partition.unwrap_or_default())),
        Kind::Startup => fault(&format!("kept {} waiting in its startup_time", partition.unwrap_or_default())),
        Kind::Undiscovered | Kind::Unmatched => undiscovered(run, series),
        Kind::Exit(Exit::Closed) => ended(format!("shut down {when}")),
        Kind::Exit(Exit::Crashed) => ended(format!("crashed {when}")),
        Kind::Exit(Exit::Killed) => ended(format!("outlasted {limit} and {were} killed {when}")),
        Kind::Exit(Exit::Fatal(error)) => ended(format!("died of {error} {when}")),
        Kind::Exit(Exit::NoOffset) => ended(format!("died for lack of a committed offset {when}")),
        Kind::Exit(Exit::GaveUp) => ended(format!("exited on a record that ran out of attempts {when}")),
        Kind::Exit(Exit::ShutdownPhase) => ended(format!("outlasted {limit} and {were} halted {when}")),
        Kind::NodeLoss { .. } => ended(format!("{were} lost with a node {when}{}", unreplaced(run, series))),
        Kind::Replacement => {
            let wait = fate.limit.map(|limit| format!(", once {limit} had run out")).unwrap_or_default();
            format!("{who} started {when} to make up for a lost node{wait}.")
        }
        Kind::Probed => ended(match fate.exit {
            Some(Exit::ShutdownPhase) => format!("failed {limit} {when} and {were} halted"),
            Some(Exit::Killed) => format!("failed {limit} {when} and {were} killed"),
            Some(_) => format!("failed {limit} {when} and {were} stopped"),
            None => format!("failed {limit} {when}"),
        }),
        Kind::Closing => format!("{who} began to shut down {when}, and had not finished by the end."),
        Kind::Overrun(state) => {
            let verb = if fate.removal.is_some() { format!("{were} evicted") } else { "dropped out".to_owned() };
            format!("{who} {verb} {when}: {}.", overrun(*state, fate))
        }
        Kind::Subscription(topics) => {
            let names = topics.iter().map(|&topic| &run.scenario.topic(topic).name);
            let topics = if matches!(topics.len(), 1 | 2) {
                names.format(" and ").to_string()
            } else {
                counted(topics.len(), "topic")
            };
            format!("{who} subscribed to {topics} {when}.")
        }
        Kind::Rejoin => format!("{who} joined again {when}."),
        Kind::Join if names.len() > 2 => {
            format!("{}{} started {when}.", counted(names.len(), "new consumer"), sharing(run, series))
        }
        _ => format!("{who} started {when}."),
    }
}

/// The timeout that ended a join, with the client's own name for it.
fn request_timeout(run: Run, series: &[Incident]) -> String {
    let client = series.iter().filter_map(|it| Some(run.pool(it.consumer?).client)).all_equal_value().ok();
    let own = client.and_then(|client| Some(format!("{client}'s {}, ", client.option("request.timeout.ms")?)));
    let limit = series[0].fate.limit.map(|limit| limit.to_string());
    own.unwrap_or_default() + &limit.unwrap_or_default()
}

/// The wait of the longest stall's partition, and of those that came with it and waited as long.
fn undiscovered(run: Run, series: &[Incident]) -> String {
    let (Incident { kind, at, over, partition, .. }, logs) = (&series[0], &run.history.setup.logs);
    let Some(partition) = *partition else { return String::new() };
    let (topic, end) = (logs.topic_of(partition), over.unwrap_or(run.end()));
    let waiting = logs.partitions_of(topic, *at).filter(|&other| {
        logs.created_at(other) == logs.created_at(partition) && run.history.holdings.of(other).all(|it| it.start >= end)
    });
    let which = match waiting.count() {
        0 | 1 => format!("The new partition {}", logs.name_of(partition)),
        many => format!("{} of {}", counted(many, "new partition"), logs.plan(topic).name),
    };
    let span = moment(*at) + &if over.is_some() { lasting(run, series) } else { " to the end".to_owned() };
    if *kind == Kind::Undiscovered {
        let is_blind = |pool: &Pool| pool.client == Client::KafkaGo && pool.config.metadata_max_age == Time::NEVER;
        if run.scenario.pools.iter().all(is_blind) {
            return format!("{which} waited for a rebalance from {span}, as kafka-go has WatchPartitionChanges off.");
        }
        return format!("{which} waited for a metadata refresh from {span}.");
    }
    let pools = run.scenario.pools.iter().filter(|pool| pool.config.pattern == Some(Matcher::ClientAtStart));
    let clients = pools.map(|pool| pool.client.to_string()).unique().join(" or ");
    format!("{which} waited for a restart from {span}, as {clients} matches its pattern only when it starts.")
}

/// " in one process", where listeners of several pools met one fate because they run together.
fn sharing(run: Run, series: &[Incident]) -> String {
    let hits_process = matches!(
        series[0].kind,
        Kind::Fault(Fault::Paused | Fault::Disconnected) | Kind::Exit(_) | Kind::NodeLoss { .. } | Kind::Join
    );
    let consumers = || series.iter().filter(|_| hits_process).filter_map(|it| it.consumer);
    let listeners = consumers().map(|one| (run.process(one), &run.pool(one).name)).unique().count();
    match consumers().map(|one| run.process(one)).unique().count() {
        processes if processes == listeners => String::new(),
        1 => " in one process".to_owned(),
        processes => format!(" in {} processes", count(processes as i64)),
    }
}

/// What was done about a failing record.
fn retries(run: Run, series: &[Incident], were: &str) -> String {
    let (how, lasting) = match series[0].kind {
        Kind::Retries(retry) => (failures::manner(retry), lasting(run, series)),
        _ => ("in a worker", String::new()),
    };
    match series.iter().all(|it| it.goes_on(run)) {
        true => format!("{were} still retrying it {how} at the end"),
        false => format!("retried it {how}{lasting}"),
    }
}

fn restart(series: &[Incident]) -> String {
    match lengths(series, Incident::length) {
        None => String::new(),
        Some((gap, times)) if times == series.len() => format!(", and restarted {gap} later"),
        Some((gap, times)) => format!(", and in {} restarted {gap} later", counted(times, "case")),
    }
}

/// The times from `since` to the evictions, and words for a series whose last were cut short by the run's end.
fn evictions(series: &[Incident], since: impl Fn(&Incident) -> Time) -> (String, String) {
    match lengths(series, |incident| incident.eviction.map(|eviction| eviction.at - since(incident))) {
        Some((gap, times)) if times < series.len() => (gap, format!("in {} ", counted(times, "case"))),
        gaps => (gaps.unwrap_or_default().0, String::new()),
    }
}

/// What became of a dead member's place in the group.
fn last_place(run: Run, series: &[Incident], is_one: bool) -> String {
    let Some(removal @ Removal { timer, setting, start, .. }) = series[0].fate.removal else { return String::new() };
    let (gap, times) = evictions(series, |it| it.consumer.and_then(|one| run.exited_at(one)).unwrap_or(it.at));
    let place = if is_one { "its place was" } else { "their places were" };
    let kept = match (timer, setting, start) {
        (Timeout::Session, Some(session), TimerStart::WithIncident) => format!("for {session}"),
        _ => format!("for {gap}, {}", ended_by(removal, "until")),
    };
    format!("; {times}{place} kept {kept}")
}

/// What came of a fault.
fn outcome(series: &[Incident], is_one: bool) -> String {
    let (fate, (gap, times)) = (series[0].fate, evictions(series, |incident| incident.at));
    let what = match (fate.gave_up, fate.removal) {
        (None, None) if fate.survived => return ", with no eviction".to_owned(),
        (None, None) => return String::new(),
        (Some((_, setting)), None) => format!("dropped out after {setting}"),
        (_, Some(Removal { timer: Timeout::Poll, setting: Some(setting), start, keeps_place })) => {
            let when =
                if start == TimerStart::WithIncident { "after".to_owned() } else { format!("{gap} later, past") };
            match keeps_place {
                true => format!("dropped out {when} {setting}, though as a static member it kept its place"),
                false => format!("left {when} {setting}"),
            }
        }
        (gave_up, Some(removal)) => {
            let poll_interval = gave_up.filter(|&(timer, _)| timer == Timeout::Poll).map(|(_, setting)| setting);
            match (poll_interval, removal.setting.filter(|_| removal.start == TimerStart::WithIncident)) {
                (None, Some(session)) => format!("was evicted after {session}"),
                (Some(poll), Some(session)) => format!("was evicted after {poll} and then {session}"),
                (None, None) => format!("was evicted {gap} later, {}", ended_by(removal, "when")),
                (Some(poll), None) => {
                    format!("dropped out after {poll}, and was evicted {gap} later, {}", ended_by(removal, "when"))
                }
            }
        }
    };
    let subject = match (is_one, times.is_empty()) {
        (true, _) => "it",
        (false, true) => "each",
        (false, false) => "the consumer",
    };
    format!("; {times}{subject} {what}")
}

/// A clause that starts with `until` or `when`, for a timer whose length is not the time that the removal took.
fn ended_by(Removal { timer, setting, start, .. }: Removal, word: &str) -> String {
    match (timer, setting) {
        (Timeout::FirstJoin, _) => format!("{word} {FIRST_JOIN_LIMIT} ran out"),
        (Timeout::Rebalance, Some(setting)) => format!("{word} the rebalance timeout, {setting}, ran out"),
        (Timeout::Rebalance, None) => format!("{word} the group's rebalance timeout ran out"),
        (_, Some(setting)) if start == TimerStart::Reload => format!("as the new coordinator started {setting} afresh"),
        (_, Some(setting)) => format!("{word} {setting} ran out"),
        (_, None) => format!("{word} the session ran out"),
    }
}

/// Why a timer ran out with no fault to blame.
fn overrun(state: MemberState, fate: &Fate) -> String {
    let outlasted = |setting| match state {
        MemberState::Polling if fate.skips_polls => format!("a batch or two outlasted {setting}"),
        MemberState::Polling => format!("a batch outlasted {setting}"),
        MemberState::Callback => format!("a rebalance callback outlasted {setting}"),
        MemberState::Retrying => format!("retries between two polls outlasted {setting}"),
        MemberState::Closing => format!("closing outlasted {setting}"),
        _ => format!("no poll came for {setting}"),
    };
    let own = fate.gave_up.map(|(timer, setting)| match timer {
        Timeout::Poll => outlasted(setting),
        _ => format!("the coordinator did not answer for {setting}"),
    });
    let Some(removal) = fate.removal else { return own.unwrap_or_default() };
    match (removal.timer, removal.setting, own) {
        (Timeout::Poll, Some(setting), _) => outlasted(setting),
        (_, _, Some(own)) => format!("{own}, {}", ended_by(removal, "and then")),
        (Timeout::Rebalance, ..) if state == MemberState::Callback => {
            format!("a rebalance waited for a callback {}", ended_by(removal, "until"))
        }
        (Timeout::Rebalance, ..) => format!("a rebalance waited in vain {}", ended_by(removal, "until")),
        (Timeout::FirstJoin, ..) => format!("the first join was not answered within {FIRST_JOIN_LIMIT}"),
        (_, Some(session), _) if fate.shares_event_loop && state == MemberState::Polling => {
            format!("a batch kept the event loop, so no heartbeat arrived for {session}")
        }
        (_, Some(session), _) if state == MemberState::Joining => {
            format!("in mid-rebalance, no heartbeat arrived for {session}")
        }
        (_, Some(session), _) => format!("no heartbeat arrived for {session}"),
        (_, None, _) => "the session ran out".to_owned(),
    }
}
