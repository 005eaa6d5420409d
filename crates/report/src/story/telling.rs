//! The sentences for one series of incidents.

use std::collections::BTreeSet;

use measure::{Eviction, HoldUp, MemberState, Rebalance, Wait};
use scenario::{Action, Distribution, Named, Target};
use trace::{Exit, Heartbeats, PollLimit, PoolId, Time, Timeout};

use super::incident::{Incident, Kind};
use super::{Line, Run};
use crate::number::{Spread, Unit, count, counted, length, moment};

pub fn line(run: Run, series: &[Incident]) -> Line {
    let first = &series[0];
    let text = match first.kind {
        Kind::Rollout(pool) => rollout(run, pool, series),
        Kind::Autoscale(pool) => autoscale(run, pool, first.at),
        Kind::Outage => format!("The coordinator was away{} {}.", lasting(series), when(series, 1)),
        Kind::Scripted(event) => scripted(run, event),
        _ => members(run, series),
    };
    let rebalances: Vec<&Rebalance> = series.iter().flat_map(|incident| incident.rebalances.iter().copied()).collect();
    let waits = series.iter().map(|incident| match incident.kind {
        Kind::Fault(_) => incident.eviction.map(|it| it.at).or(incident.over).unwrap_or(run.end()) - incident.at,
        Kind::Rollout(_) | Kind::Autoscale(_) | Kind::Overrun(_) | Kind::Exit(Exit::Fatal(_)) => run.end(),
        _ => incident.eviction.map_or(Time::ZERO, |eviction| eviction.at - incident.at),
    });
    let weight = waits.chain(rebalances.iter().map(|rebalance| rebalance.length())).max().unwrap_or_default();
    let detail = if rebalances.is_empty() { quiet(run, series) } else { aftermath(run, &rebalances) };
    Line { text, detail, weight }
}

/// Who did what and when, then what the group made of it.
fn members(run: Run, series: &[Incident]) -> String {
    let first = &series[0];
    let mut seen = BTreeSet::new();
    let names: Vec<&str> =
        series.iter().filter_map(|it| Some(run.name(it.consumer?))).filter(|name| seen.insert(*name)).collect();
    let (who, were, it) = match names[..] {
        [one] => (one.to_owned(), "was", "it"),
        [one, other] => (format!("{one} and {other}"), "were", "each"),
        _ => (counted(names.len(), "consumer"), "were", "each"),
    };
    let when = when(series, names.len());
    let lasting = lasting(series);
    let what = match first.kind {
        Kind::ColdStart | Kind::Join => format!("{who} started {when}"),
        Kind::Fault(MemberState::Paused) => format!("{who} froze{lasting} {when}"),
        Kind::Fault(MemberState::Blocked) => format!("{who} hung{lasting} {when}"),
        Kind::Fault(MemberState::Poisoned) => format!("{who} got stuck on a poison record{lasting} {when}"),
        Kind::Fault(_) => format!("{who} {were} cut off{lasting} {when}"),
        Kind::Exit(exit) => {
            let verb = match exit {
                Exit::Closed => "shut down".to_owned(),
                Exit::Crashed => "crashed".to_owned(),
                Exit::Killed => format!("{were} killed by Kubernetes"),
                Exit::Fatal(error) => format!("died of {error}"),
                Exit::NoOffset => "died for lack of a committed offset".to_owned(),
            };
            let back = lengths(series).map(|gap| format!(" and restarted {gap} later")).unwrap_or_default();
            format!("{who} {verb} {when}{back}")
        }
        Kind::Overrun(MemberState::Down) => format!("{who} {were} gone with no LeaveGroup {when}"),
        Kind::Overrun(MemberState::Callback) => format!("{who} took too long in a rebalance callback {when}"),
        Kind::Overrun(MemberState::Closing) => format!("{who} took too long to close {when}"),
        _ => format!("{who} took too long over a batch {when}"),
    };
    match (first.eviction, first.kind, first.consumer) {
        (Some(eviction), ..) => format!("{what}; {it} {}.", removal(run, eviction)),
        (None, Kind::Fault(state), Some(consumer)) if series.iter().all(|incident| incident.over.is_some()) => {
            let config = run.config(consumer);
            let heartbeats_go_on = matches!(state, MemberState::Blocked | MemberState::Poisoned)
                && config.behaviour.heartbeats == Heartbeats::Background;
            let limit = if heartbeats_go_on { run.poll_interval(consumer) } else { run.session(consumer) };
            let inside = series.iter().all(|incident| incident.over.is_some_and(|over| over - incident.at < limit.1));
            if inside && !(heartbeats_go_on && config.behaviour.poll_limit == PollLimit::None) {
                format!("{what}, less than {limit}.")
            } else {
                format!("{what}, and stayed in the group.")
            }
        }
        _ => format!("{what}."),
    }
}

fn removal(run: Run, eviction: &Eviction) -> String {
    let consumer = eviction.consumer;
    match eviction.timer {
        Timeout::Poll if run.config(consumer).instance_id.is_some() => {
            format!("gave up after {}, and kept its place for a session more", run.poll_interval(consumer))
        }
        Timeout::Poll => format!("left after {}", run.poll_interval(consumer)),
        Timeout::Session if super::wait::stopped_heartbeats(run, eviction) => {
            format!("was evicted after {} and then {}", run.poll_interval(consumer), run.session(consumer))
        }
        Timeout::Session => format!("was evicted after {}", run.session(consumer)),
        Timeout::Rebalance => format!("was evicted for holding up a rebalance for {}", run.poll_interval(consumer)),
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

fn lasting(series: &[Incident]) -> String {
    lengths(series).map(|length| format!(" for {length}")).unwrap_or_default()
}

/// How long they took to be over, unless some never were. The run's end may cut the last of many short.
fn lengths(series: &[Incident]) -> Option<String> {
    let millis: Vec<f64> =
        series.iter().filter_map(|incident| Some((incident.over? - incident.at).ms() as f64)).collect();
    let (min, max) = (millis.iter().copied().reduce(f64::min)?, millis.iter().copied().reduce(f64::max)?);
    let spread = Spread { unit: Unit::Millis, median: max, min, max };
    (millis.len() * 2 > series.len()).then(|| spread.range().unwrap_or_else(|| spread.median()))
}

fn rollout(run: Run, pool: PoolId, series: &[Incident]) -> String {
    let name = &run.scenario.pool(pool).name;
    let last = &series[series.len() - 1];
    match (series.len(), last.over, lengths(series)) {
        (1, Some(over), _) => {
            format!("The rollout of {name} began at {} and took {}.", moment(last.at), length(over - last.at))
        }
        (1, None, _) => format!("The rollout of {name} began at {} and had not finished by the end.", moment(last.at)),
        (_, Some(_), Some(took)) => format!("Rollouts of {name} began {} and took {took}.", when(series, 1)),
        _ => format!("Rollouts of {name} began {}; not all finished.", when(series, 1)),
    }
}

fn autoscale(run: Run, pool: PoolId, at: Time) -> String {
    let scenario::Pool { name, count: initial, .. } = run.scenario.pool(pool);
    let wanted = run.history.replicas.iter().filter(|replicas| replicas.pool == pool).map(|replicas| replicas.desired);
    let mut sizes: Vec<u32> = std::iter::once(*initial).chain(wanted).collect();
    sizes.dedup();
    let (peak, last) = (sizes.iter().copied().max().unwrap_or(0), sizes[sizes.len() - 1]);
    let by_way_of = if peak > last.max(*initial) { format!(" up to {peak} and") } else { String::new() };
    let steps = counted(sizes.len() - 1, "step");
    format!(
        "From {} the autoscaler took {name} from {}{by_way_of} to {last}, in {steps}.",
        moment(at),
        counted(*initial, "pod")
    )
}

fn scripted(run: Run, index: usize) -> String {
    let Run { scenario, .. } = run;
    let event = &scenario.events[index];
    let topic = |id| scenario.topic(id).name.as_str();
    let who = |target: &Target| match target {
        Target::Leader => "The leader".to_owned(),
        Target::Random => "A random member".to_owned(),
        Target::Named(names) => match &names[..] {
            [Named::Pool(pool)] => format!("Every {}", scenario.pool(*pool).name),
            [Named::Member(_, name)] => name.clone(),
            _ => "Several consumers".to_owned(),
        },
    };
    let what = match &event.action {
        Action::Slow { target, factor } => format!("{} took {factor} times as long over each record from", who(target)),
        Action::Subscribe { target, topics } => match topics[..] {
            [one] => format!("{} subscribed to {} at", who(target), topic(one)),
            _ => format!("{} subscribed to {} at", who(target), counted(topics.len(), "topic")),
        },
        Action::AddPartitions { topic: id, partitions } => format!("{} grew to {partitions} partitions at", topic(*id)),
        Action::SetRate { topic: id, rate, ramp } => {
            let (verb, at) = if *ramp > Time::ZERO { ("ramped", "from") } else { ("went", "at") };
            format!("Traffic on {} {verb} to {} records a second {at}", topic(*id), Unit::Count.show(*rate))
        }
        other => format!("{} at", other.name()),
    };
    let typical = |word: &str, time: &Option<Distribution>| match time {
        Some(time) => {
            let about = if time.constant().is_some() { "" } else { "about " };
            format!(", {word} {about}{}", length(Time::from_micros_f64(time.mean())))
        }
        None => String::new(),
    };
    format!("{what} {}{}{}.", moment(event.at), typical("for", &event.lasting), typical("again every", &event.every))
}

/// Says that nothing followed, where a reader would expect a rebalance and none was under way.
fn quiet(run: Run, series: &[Incident]) -> String {
    let rebalances = &run.history.rebalances;
    let undisturbed = |incident: &Incident| {
        let until = incident.over.unwrap_or(run.end());
        let next = rebalances.get(rebalances.partition_point(|rebalance| rebalance.end < incident.at));
        incident.eviction.is_none() && next.is_none_or(|rebalance| rebalance.start > until)
    };
    match series[0].kind {
        Kind::Scripted(event)
            if matches!(run.scenario.events[event].action, Action::Slow { .. } | Action::SetRate { .. }) =>
        {
            String::new()
        }
        _ if series.iter().all(undisturbed) => "No rebalance followed.".to_owned(),
        _ => String::new(),
    }
}

fn aftermath(run: Run, rebalances: &[&Rebalance]) -> String {
    let Some(longest) = rebalances.iter().max_by_key(|rebalance| rebalance.length()) else { return String::new() };
    let moved = match rebalances.iter().map(|rebalance| rebalance.partitions_moved).sum::<i64>() {
        0 => "no partition".to_owned(),
        moved => counted(moved, "partition"),
    };
    let took = if longest.finished { "took" } else { "was unfinished after" };
    let rounds = if longest.rounds > 1 { format!(" in {} rounds", longest.rounds) } else { String::new() };
    let took = format!("{took} {}{rounds}{}", length(longest.length()), delay(run, longest));
    match rebalances.len() {
        1 if !longest.finished => format!("The rebalance {took}."),
        1 => format!("The rebalance moved {moved} and {took}."),
        many => format!("{} rebalances moved {moved}; the longest {took}.", count(many as i64)),
    }
}

/// What took a good part of the rebalance's time, if anything did.
fn delay(run: Run, rebalance: &Rebalance) -> String {
    let Some(hold_up) = rebalance.held_up.filter(|hold_up| hold_up.waited * 3 >= rebalance.length()) else {
        return String::new();
    };
    if hold_up.waited < Time::from_ms(100) {
        String::new()
    } else if hold_up.waited * 10 >= rebalance.length() * 9 {
        format!(", waiting for {}", awaited(run, &hold_up))
    } else {
        format!(", {} of it waiting for {}", length(hold_up.waited), awaited(run, &hold_up))
    }
}

/// Follows "waiting for".
pub fn awaited(run: Run, hold_up: &HoldUp) -> String {
    let name = run.name(hold_up.consumer);
    match hold_up.doing {
        Wait::Heartbeat => format!("{name}'s next heartbeat"),
        Wait::Batch => format!("{name} to finish its batch"),
        Wait::Callback => format!("{name}'s callback"),
        Wait::InitialDelay => "more members".to_owned(),
        Wait::Paused => format!("the frozen {name}"),
        Wait::Blocked => format!("the hung {name}"),
        Wait::Down => format!("the dead {name}"),
        doing => format!("{name}, which was {doing}"),
    }
}
