//! The run's longest wait, and the setting that governs it.

use measure::{HoldUp, Life, MemberState, Rebalance, Stall, StallCause, StallPart, Verdict, Wait};
use trace::{ConsumerId, Event, Time, Timeout};

use super::incident::{Kind, Series, is_fault};
use super::{FIRST_JOIN_LIMIT, Run, Setting};
use crate::number::{count, length};

/// A shorter wait is a few round trips, which no setting governs.
pub const NOTICEABLE: Time = Time::from_ms(100);

pub fn governing(run: Run, all: &[Series], verdict: Verdict) -> Option<String> {
    // A batch that gets its member evicted is a long wait for the records in it, though no partition stalls.
    let stalled = run.history.stalls.iter().map(|stall| stall.end - stall.start).max().unwrap_or_default();
    let slow_batches = all.iter().find(|series| {
        series[0].kind == Kind::Overrun(MemberState::Polling)
            && series[0]
                .eviction
                .is_some_and(|it| it.timer.is_poll_interval() && run.poll_interval(it.consumer).1 > stalled)
    });
    let turning = |series: &&Series| series[0].eviction.is_some() || series[0].kind == Kind::Probed;
    let repeating = match verdict {
        Verdict::Livelock => {
            all.iter().filter(turning).max_by_key(|series| series.len()).map(|series| ("The loop", series))
        }
        _ => slow_batches.map(|series| ("Eviction", series)),
    };
    repeating
        .and_then(|(what, series)| Some(format!("{what} {}.", of_removal(run, all, series)?)))
        .or_else(|| longest(run))
}

fn longest(run: Run) -> Option<String> {
    if let Some(pool) = run.pool_at_zero() {
        let polling = Setting("polling_interval", pool.autoscale.as_ref()?.polling_interval);
        let startup = Setting("startup_time", Time::from_micros_f64(pool.startup_time.mean()));
        return Some(format!("Waking from zero {}.", governed(format_args!("{polling} plus {startup}"))));
    }
    let stall = run.history.stalls.iter().rev().max_by_key(|stall| stall.end - stall.start);
    let stalled = stall.map_or(Time::ZERO, |stall| stall.end - stall.start);
    // A cooperative rebalance can keep new members waiting for long while every partition is served.
    let rebalance = run.history.rebalances.iter().max_by_key(|rebalance| rebalance.length());
    match rebalance.filter(|rebalance| rebalance.length() > (stalled * 2).max(NOTICEABLE)) {
        Some(rebalance) => {
            Some(format!("The longest rebalance, {}, {}.", length(rebalance.length()), of_rebalance(run, rebalance)?))
        }
        None if stalled < NOTICEABLE => None,
        None => Some(format!("The longest stall, {}, {}.", length(stalled), of_stall(run, stall?)?)),
    }
}

/// The limit that ended these members' time in the group.
fn of_removal(run: Run, all: &[Series], series: &Series) -> Option<String> {
    let last = series.last()?;
    let (member, pool) = (last.consumer?, run.pool(last.consumer?));
    let limit = match (last.kind, last.eviction) {
        (Kind::Probed, _) => Setting("liveness", pool.kubernetes.as_ref()?.liveness?),
        (Kind::Fault(_) | Kind::Overrun(_), Some(it))
            if it.timer == Timeout::Session && !run.stopped_heartbeats(it) =>
        {
            run.session(member)
        }
        (Kind::Fault(_) | Kind::Overrun(_), _) => run.poll_interval(member),
        _ => return None,
    };
    let poisoned = all.iter().any(|series| series[0].kind == Kind::Fault(MemberState::Poisoned));
    Some(match last.kind {
        Kind::Overrun(MemberState::Polling) => {
            format!("{} and {limit}", of_batch(run, member, last.eviction?.since, last.at))
        }
        _ if poisoned => format!("{}: one record outlasts it, whoever takes it", governed(limit)),
        _ => governed(limit),
    })
}

fn governed(setting: impl std::fmt::Display) -> String {
    format!("is governed by {setting}")
}

fn of_stall(run: Run, stall: &Stall) -> Option<String> {
    let mut parts: Vec<&StallPart> = run.history.parts_of(stall).iter().collect();
    parts.sort_by_key(|part| part.start - part.end);
    let told = |part: &StallPart| Some((part.start, length(part.end - part.start), of_part(run, stall, part)?));
    let main = told(parts.first()?)?;
    let large = parts.get(1).filter(|part| (part.end - part.start) * 4 >= stall.end - stall.start);
    Some(match large.and_then(|part| told(part)).filter(|other| other.2 != main.2) {
        Some(other) => {
            let [(_, first, why_first), (_, second, why_second)] =
                if main.0 < other.0 { [main, other] } else { [other, main] };
            format!("had two main parts. The first, {first}, {why_first}. The second, {second}, {why_second}")
        }
        None => main.2,
    })
}

fn of_part(run: Run, stall: &Stall, part: &StallPart) -> Option<String> {
    match (part.cause, part.holder) {
        (StallCause::NoHolder, _) | (_, None) => of_vacancy(run, stall, part),
        (StallCause::Callback, Some(holder)) => Some(of_callback(run, holder)),
        (cause, Some(holder)) => {
            let state = match cause {
                StallCause::Dead => MemberState::Down,
                StallCause::Paused => MemberState::Paused,
                StallCause::Blocked => MemberState::Blocked,
                StallCause::Poisoned => MemberState::Poisoned,
                _ => MemberState::Disconnected,
            };
            Some(of_fault(run, holder, state, part.start, part.end))
        }
    }
}

/// The wait from `start` to `end` for a member in a bad state.
fn of_fault(run: Run, member: ConsumerId, state: MemberState, start: Time, end: Time) -> String {
    let (pool, session, poll_interval) = (run.pool(member), run.session(member), run.poll_interval(member));
    let in_handler = matches!(state, MemberState::Blocked | MemberState::Poisoned);
    let evictions = &run.history.evictions;
    if let Some(eviction) = evictions.iter().find(|it| it.consumer == member && (start..=end).contains(&it.at)) {
        let keeps_place = run.config(member).instance_id.is_some() && end - eviction.at > session.1 / 2;
        let limit = match eviction.timer {
            Timeout::Poll if keeps_place => format!("{poll_interval} plus {session}"),
            Timeout::Session if run.stopped_heartbeats(eviction) => format!("{poll_interval} plus {session}"),
            Timeout::Session => session.to_string(),
            Timeout::FirstJoin => FIRST_JOIN_LIMIT.to_owned(),
            Timeout::Poll | Timeout::Rebalance => poll_interval.to_string(),
        };
        // A takeover needs a heartbeat or two, and a session more if the member is static.
        let overdue = end - eviction.at - session.1 - run.heartbeat(member).1 * 2;
        return match end >= run.end() && overdue > Time::ZERO {
            true if in_handler => "is still open: no member takes over. call_timeout would cap it".to_owned(),
            true => format!("outlasts {limit}: no member takes over"),
            false if overdue > eviction.at - start => format!("outlasted {limit}: no member could take over"),
            false => governed(limit),
        };
    }

    let liveness = pool.kubernetes.as_ref().and_then(|pods| Some((pods.liveness?, pods.grace_period)));
    let what = match state {
        MemberState::Down => "restart",
        MemberState::Paused => "freeze",
        MemberState::Blocked => "hang",
        MemberState::Poisoned => "poison record",
        _ => "network fault",
    };
    match (pool.call_timeout, liveness, run.limit(member, state)) {
        (Some(timeout), ..) if in_handler && end - start >= timeout - NOTICEABLE => {
            governed(Setting("call_timeout", timeout))
        }
        (_, Some((probe, grace)), _) if state != MemberState::Down && run.failed_probe(member) => {
            governed(format_args!("{} plus {}", Setting("liveness", probe), Setting("grace_period", grace)))
        }
        (.., Some(limit)) if end >= run.end() => format!("is still open, and {}", governed(limit)),
        (.., Some(limit)) => format!("was the {what} itself; {limit} would cap it"),
        (.., None) => format!("has no limit but call_timeout, because {} has no poll timeout", pool.client),
    }
}

/// A partition that nobody held.
fn of_vacancy(run: Run, stall: &Stall, part: &StallPart) -> Option<String> {
    let history = run.history;
    let middle = part.start + (part.end - part.start) / 2;
    if history.outages.iter().any(|outage| outage.contains(&middle)) {
        return Some("lasted until the coordinator was back; no setting of the consumers shortens that".to_owned());
    }
    let overlap =
        |rebalance: &&Rebalance| (rebalance.end.min(part.end) - rebalance.start.max(part.start)).max(Time::ZERO);
    let rebalancing: i64 = history.rebalances.iter().map(|rebalance| overlap(&rebalance).0).sum();
    if rebalancing * 2 >= (part.end - part.start).0 {
        return of_rebalance(run, history.rebalances.iter().max_by_key(overlap)?);
    }
    let state =
        |life: &Life| life.states.iter().find(|span| (span.start..span.end).contains(&middle)).map(|span| span.state);
    let is_up = |life| matches!(state(life), Some(MemberState::Polling | MemberState::Joining | MemberState::Callback));
    let last = history.holdings.iter().rfind(|it| it.partition == stall.partition && it.end <= part.start);
    match last.map(|holding| holding.consumer) {
        None if history.setup.logs.created_at(stall.partition) > Time::ZERO => {
            Some(governed(Setting("metadata.max.age.ms", run.scenario.pools.first()?.config.metadata_max_age)))
        }
        _ if !history.lives.iter().any(is_up) => {
            let starting = history.lives.iter().find(|life| state(life) == Some(MemberState::Starting));
            let startup = starting.map(|life| Time::from_micros_f64(run.scenario.pool(life.pool).startup_time.mean()));
            Some(startup.map_or("was a time with no consumer at work".to_owned(), |time| {
                governed(Setting("startup_time", time))
            }))
        }
        Some(holder) => match state(&history.lives[holder.index()]).unwrap_or(MemberState::Down) {
            MemberState::Polling | MemberState::Joining => Some(governed(run.heartbeat(holder))),
            MemberState::Callback => Some(of_callback(run, holder)),
            MemberState::Closing => Some(of_closing(run, holder)),
            state => Some(of_fault(run, holder, state, part.start, part.end)),
        },
        // It has never had a holder, so the group's first rebalance is waiting for somebody.
        None => (0..).map(ConsumerId).zip(&history.lives).find_map(|(member, life)| {
            let state = state(life).filter(|&state| state == MemberState::Down || is_fault(state))?;
            Some(of_fault(run, member, state, part.start, part.end))
        }),
    }
}

fn of_rebalance(run: Run, rebalance: &Rebalance) -> Option<String> {
    if let Some(eviction) = run.abandoned_id_in(rebalance) {
        return Some(governed(format_args!(
            "{}, which starts afresh after the outage",
            run.session(eviction.consumer)
        )));
    }
    let HoldUp { consumer, doing, waited, timer } = run.hold_up(rebalance)?;
    if rebalance.phases.callbacks > (rebalance.phases.barrier + rebalance.phases.sync).max(waited) {
        return Some(of_callback(run, consumer));
    }
    let fault = |state| of_fault(run, consumer, state, rebalance.start, rebalance.end);
    Some(match doing {
        Wait::InitialDelay => {
            governed(Setting("group.initial.rebalance.delay.ms", run.scenario.broker.initial_rebalance_delay))
        }
        Wait::Heartbeat => governed(run.heartbeat(consumer)),
        Wait::Batch if timer.is_some() => governed(run.poll_interval(consumer)),
        Wait::Batch => of_batch(run, consumer, rebalance.start, rebalance.end),
        Wait::Callback => of_callback(run, consumer),
        Wait::Closing => of_closing(run, consumer),
        Wait::Paused => fault(MemberState::Paused),
        Wait::Blocked => fault(MemberState::Blocked),
        Wait::Poisoned => fault(MemberState::Poisoned),
        Wait::Disconnected => fault(MemberState::Disconnected),
        Wait::AwaitingCoordinator => fault(MemberState::AwaitingCoordinator),
        Wait::Down => fault(MemberState::Down),
    })
}

/// A batch that a member worked on between `start` and `end`.
fn of_batch(run: Run, member: ConsumerId, start: Time, end: Time) -> String {
    let (pool, config) = (run.pool(member), run.config(member));
    let cost = cost_of_a_record(run, member, start, end);
    let (each, work) = (length(Time::from_micros_f64(cost)), cost * f64::from(config.max_poll_records));
    if pool.batch_time.mean() > work {
        governed(Setting("batch_time", Time::from_micros_f64(pool.batch_time.mean())))
    } else if (2..i32::MAX as u32).contains(&config.max_poll_records) {
        let setting = if pool.usage.batch_size.is_some() { "batch_size" } else { "max.poll.records" };
        governed(format_args!("{setting} ({} × {each})", count(config.max_poll_records.into())))
    } else {
        governed(format_args!("process_time ({each} a record)"))
    }
}

/// The mean in microseconds, at its highest in that time: a `slow` event may have raised it.
fn cost_of_a_record(run: Run, member: ConsumerId, start: Time, end: Time) -> f64 {
    let events = run.history.events.iter().take_while(|(at, _)| *at <= end);
    events.fold(0.0, |cost, (at, event)| match event {
        Event::Started { consumer, pace, .. } | Event::PaceChanged { consumer, pace } if *consumer == member => {
            if *at <= start { pace.per_record } else { pace.per_record.max(cost) }
        }
        _ => cost,
    })
}

fn of_callback(run: Run, member: ConsumerId) -> String {
    let pool = run.pool(member);
    let share = f64::from(run.scenario.partitions()) / f64::from(pool.members().max(1));
    let cost = |name, each: &scenario::Distribution, times: f64| {
        (each.mean() * times, Setting(name, Time::from_micros_f64(each.mean())))
    };
    let drain = if pool.workers > 0 { pool.drain_timeout } else { Time::ZERO };
    let costs = [
        cost("on_revoke", &pool.on_revoke, 1.0),
        cost("on_assign", &pool.on_assign, 1.0),
        cost("on_revoke_per_partition", &pool.on_revoke_per_partition, share),
        cost("on_assign_per_partition", &pool.on_assign_per_partition, share),
        (drain.micros_f64(), Setting("drain_timeout", drain)),
    ];
    match costs.into_iter().filter(|&(micros, _)| micros > 0.0).max_by(|one, other| one.0.total_cmp(&other.0)) {
        Some((_, setting)) => governed(format_args!("{setting}, the work in a rebalance callback")),
        None => "is the commit in a rebalance callback".to_owned(),
    }
}

fn of_closing(run: Run, member: ConsumerId) -> String {
    match Time::from_micros_f64(run.pool(member).shutdown_time.mean()) {
        Time::ZERO => of_callback(run, member),
        time => governed(Setting("shutdown_time", time)),
    }
}
