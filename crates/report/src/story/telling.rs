//! The sentences for one series of incidents.

use std::collections::BTreeSet;

use measure::{Eviction, HoldUp, MemberState, Rebalance, Wait};
use scenario::{Action, Distribution, Named, Ready, Strategy, Target};
use trace::{Exit, PoolId, Time, Timeout};

use super::NOTICEABLE;
use super::incident::{Incident, Kind};
use super::{FIRST_JOIN_LIMIT, Line, Run, Setting};
use crate::number::{Spread, Unit, counted, length, moment};

pub fn line(run: Run, series: &[Incident]) -> Line {
    let first = &series[0];
    let text = match first.kind {
        Kind::Rollout(pool) => rollout(run, pool, series),
        Kind::Autoscale(pool) => autoscale(run, pool, first.at),
        Kind::Outage => {
            let gave_up = first.eviction.map(|Eviction { consumer, .. }| {
                format!(
                    "; after {}, {} gave up its partitions and member ids",
                    run.session(*consumer),
                    run.pool(*consumer).client
                )
            });
            format!("The coordinator went away {}{}{}.", when(series, 1), lasting(series), gave_up.unwrap_or_default())
        }
        Kind::Scripted(event) => scripted(run, event),
        _ => members(run, series),
    };
    let rebalances: Vec<&Rebalance> = series.iter().flat_map(|incident| incident.rebalances.iter().copied()).collect();
    let waits = series.iter().map(|incident| match incident.kind {
        Kind::Fault(_) => incident.eviction.map(|it| it.at).or(incident.over).unwrap_or(run.end()) - incident.at,
        Kind::Rollout(_) | Kind::Autoscale(_) | Kind::Overrun(_) | Kind::Probed | Kind::Exit(Exit::Fatal(_)) => {
            run.end()
        }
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
    let place = if names.len() == 1 { "its place was" } else { "their places were" };
    let when = when(series, names.len());
    let Some(consumer) = first.consumer else { return String::new() };
    match (first.kind, first.eviction) {
        (Kind::Fault(state), eviction) => {
            let verb = match state {
                MemberState::Paused => "froze".to_owned(),
                MemberState::Blocked => "hung".to_owned(),
                MemberState::Poisoned => "got stuck on a poison record".to_owned(),
                _ => format!("{were} cut off"),
            };
            let fate =
                eviction.map_or_else(|| survival(run, series, state), |one| format!("; {it} {}", removal(run, one)));
            format!("{who} {verb} {when}{}{fate}.", lasting(series))
        }
        (kind @ (Kind::Exit(_) | Kind::Probed), eviction) => {
            let pods = run.pool(consumer).kubernetes.clone().unwrap_or_default();
            let verb = match kind {
                Kind::Exit(Exit::Closed) => "shut down".to_owned(),
                Kind::Exit(Exit::Crashed) => "crashed".to_owned(),
                Kind::Exit(Exit::Killed) => {
                    format!("outlasted {} and {were} killed", Setting("grace_period", pods.grace_period))
                }
                Kind::Exit(Exit::Fatal(error)) => format!("died of {error}"),
                Kind::Exit(Exit::NoOffset) => "died for lack of a committed offset".to_owned(),
                _ => format!("failed {} and {were} killed", Setting("liveness", pods.liveness.unwrap_or_default())),
            };
            let back = lengths(series).map(|gap| format!(", and restarted {gap} later")).unwrap_or_default();
            let fate = match eviction {
                Some(one) if one.timer == Timeout::Session => format!("; {place} kept for {}", run.session(consumer)),
                Some(one) => format!("; the dead member {}", removal(run, one)),
                None => String::new(),
            };
            format!("{who} {verb} {when}{back}{fate}.")
        }
        (Kind::KeptWaiting, Some(eviction)) => {
            format!("{who} had to join afresh {when}, after {} at the barrier.", length(eviction.at - eviction.since))
        }
        (Kind::Overrun(MemberState::Down), _) => {
            format!("{who} closed with no LeaveGroup; {place} kept for {}, which ended {when}.", run.session(consumer))
        }
        (Kind::Overrun(state), Some(eviction)) => {
            let work = match state {
                MemberState::Callback => "a rebalance callback",
                MemberState::Closing => "closing",
                _ => "a batch",
            };
            let why = match eviction.timer {
                Timeout::Rebalance if state == MemberState::Callback => {
                    format!("{work} held up a rebalance for {}", run.poll_interval(consumer))
                }
                Timeout::Rebalance => format!("slow polls held up a rebalance for {}", run.poll_interval(consumer)),
                Timeout::FirstJoin => format!("the first join was not answered within {FIRST_JOIN_LIMIT}"),
                Timeout::Session if state == MemberState::Joining => {
                    format!("in mid-rebalance, no heartbeat arrived for {}", run.session(consumer))
                }
                Timeout::Session if !run.stopped_heartbeats(eviction) => {
                    format!("no heartbeat arrived for {}", run.session(consumer))
                }
                _ => format!("{work} outlasted {}", run.poll_interval(consumer)),
            };
            format!("{who} {were} evicted {when}: {why}.")
        }
        (Kind::Join, _) if names.len() > 2 => format!("{} started {when}.", counted(names.len(), "new consumer")),
        _ => format!("{who} started {when}."),
    }
}

/// Why faults got nobody evicted.
fn survival(run: Run, series: &[Incident], state: MemberState) -> String {
    let last = &series[series.len() - 1];
    let Some(consumer) = last.consumer else { return String::new() };
    let longest = series.iter().filter_map(|incident| Some(incident.over? - incident.at)).max();
    match (longest, run.limit(consumer, state)) {
        (None, _) if series.len() > 1 || run.history.lives[consumer.index()].exit.is_some() => String::new(),
        (None, _) => ", with no eviction by the end".to_owned(),
        (Some(longest), Some(limit)) if longest < limit.1 => format!(", less than {limit}"),
        (Some(_), _) => ", with no eviction".to_owned(),
    }
}

fn removal(run: Run, eviction: &Eviction) -> String {
    let (session, poll_interval) = (run.session(eviction.consumer), run.poll_interval(eviction.consumer));
    match eviction.timer {
        Timeout::Poll if run.config(eviction.consumer).instance_id.is_some() => {
            format!("gave up after {poll_interval}, though as a static member it kept its place")
        }
        Timeout::Poll => format!("left after {poll_interval}"),
        Timeout::Session if run.stopped_heartbeats(eviction) => {
            format!("was evicted after {poll_interval} and then {session}")
        }
        Timeout::Session => format!("was evicted after {session}"),
        Timeout::Rebalance => format!("was evicted for holding up a rebalance for {poll_interval}"),
        Timeout::FirstJoin => format!("was turned away after {FIRST_JOIN_LIMIT}"),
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
    let each = |length| if series.len() > 1 { format!(", for {length} each") } else { format!(" for {length}") };
    lengths(series).map(each).unwrap_or_default()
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
    let scenario::Pool { name, kubernetes, .. } = run.scenario.pool(pool);
    let pods = kubernetes.clone().unwrap_or_default();
    let last = &series[series.len() - 1];
    match (series.len(), last.over, lengths(series)) {
        (1, Some(_), _) if pods.strategy == Strategy::Recreate => {
            format!("The rollout of {name} recreated all pods at {}.", moment(last.at))
        }
        (1, Some(over), _) if over - last.at < Time::from_secs(1) && pods.ready == Ready::Started => {
            format!(
                "The rollout of {name} replaced all pods at once at {}, as each was ready on starting.",
                moment(last.at)
            )
        }
        (1, Some(over), _) => {
            format!("The rollout of {name} began at {} and took {}.", moment(last.at), length(over - last.at))
        }
        (1, None, _) if pods.ready == Ready::Assigned && has_idle_pod(run, pool, last.at) => {
            format!(
                "The rollout of {name} began at {} and is stuck: a new pod gets no partition, so it never becomes ready.",
                moment(last.at)
            )
        }
        (1, None, _) => format!("The rollout of {name} began at {} and had not finished by the end.", moment(last.at)),
        (_, Some(_), Some(took)) => format!("Rollouts of {name} began {} and took {took}.", when(series, 1)),
        _ => format!("Rollouts of {name} began {}; not all finished.", when(series, 1)),
    }
}

/// Whether a pod that started since then has been through a rebalance and has never held a partition.
fn has_idle_pod(run: Run, pool: PoolId, since: Time) -> bool {
    let history = run.history;
    let holders: BTreeSet<usize> = history.holdings.iter().map(|holding| holding.consumer.index()).collect();
    let settled = history.rebalances.last().filter(|rebalance| rebalance.finished).map(|rebalance| rebalance.start);
    history.lives.iter().enumerate().any(|(index, life)| {
        life.pool == pool
            && life.exit.is_none()
            && life.started >= since
            && Some(life.started) <= settled
            && !holders.contains(&index)
    })
}

fn autoscale(run: Run, pool: PoolId, at: Time) -> String {
    let scenario::Pool { name, count: initial, .. } = run.scenario.pool(pool);
    let wanted = run.history.replicas.iter().filter(|replicas| replicas.pool == pool).map(|replicas| replicas.desired);
    let mut sizes: Vec<u32> = std::iter::once(*initial).chain(wanted).collect();
    sizes.dedup();
    let (peak, last) = (sizes.iter().copied().max().unwrap_or(0), sizes[sizes.len() - 1]);
    let by_way_of = if peak > last.max(*initial) { format!(" up to {peak} and down") } else { String::new() };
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
            [one, other] => format!("{} subscribed to {} and {} at", who(target), topic(one), topic(other)),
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
        let next =
            rebalances.get(rebalances.partition_point(|rebalance| rebalance.finished && rebalance.end < incident.at));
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
    if run.abandoned_id_in(rebalance).is_some() {
        return Some(", waiting for the old ids' sessions to end".to_owned());
    }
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
        Wait::Heartbeat => format!("{name}'s next heartbeat"),
        Wait::Batch => format!("{name} to finish its batch"),
        Wait::Callback => format!("{name}'s callback"),
        Wait::InitialDelay => "the initial delay".to_owned(),
        Wait::Paused => format!("the frozen {name}"),
        Wait::Blocked => format!("the hung {name}"),
        Wait::Down => format!("the dead {name}"),
        doing => format!("{name}, which was {doing}"),
    }
}
