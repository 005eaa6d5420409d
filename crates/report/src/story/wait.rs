//! The run's longest wait, and the setting that governs it.

use measure::{Eviction, HoldUp, MemberState, Rebalance, Stall, StallCause, StallPart, Wait};
use trace::{ConsumerId, Exit, Heartbeats, PollLimit, Protocol, Time, Timeout};

use super::{Run, Setting};
use crate::number::{count, length};

/// A shorter wait is a few round trips, which no setting governs.
const NOTICEABLE: Time = Time::from_ms(100);

pub fn longest(run: Run) -> Option<String> {
    let stall = run.history.stalls.iter().rev().max_by_key(|stall| stall.end - stall.start);
    let stalled = stall.map_or(Time::ZERO, |stall| stall.end - stall.start);
    // A cooperative rebalance can keep new members waiting for long while every partition is served.
    let rebalance = run.history.rebalances.iter().max_by_key(|rebalance| rebalance.length());
    let (what, wait, why) = match rebalance.filter(|rebalance| rebalance.length() > stalled * 2) {
        Some(rebalance) => ("rebalance", rebalance.length(), of_rebalance(run, rebalance)?),
        None => ("stall", stalled, of_stall(run, stall?)?),
    };
    (wait >= NOTICEABLE).then(|| format!("The longest {what}, {}, {why}.", length(wait)))
}

/// Whether a static member's client ended its heartbeats at the poll limit, so that its session ran out after that.
pub fn stopped_heartbeats(run: Run, eviction: &Eviction) -> bool {
    matches!(eviction.state, MemberState::Blocked | MemberState::Poisoned | MemberState::Polling)
        && run.config(eviction.consumer).behaviour.poll_limit != PollLimit::None
        && run.config(eviction.consumer).behaviour.heartbeats == Heartbeats::Background
        && eviction.at - eviction.state_since > run.poll_interval(eviction.consumer).1
}

fn governed(setting: impl std::fmt::Display) -> String {
    format!("is governed by {setting}")
}

fn of_stall(run: Run, stall: &Stall) -> Option<String> {
    let part = run.history.parts_of(stall).iter().max_by_key(|part| part.end - part.start)?;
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
    let (name, pool, behaviour) = (run.name(member), run.pool(member), run.config(member).behaviour);
    let (session, poll_interval) = (run.session(member), run.poll_interval(member));
    let in_handler = matches!(state, MemberState::Blocked | MemberState::Poisoned);
    let evictions = run.history.evictions.iter();
    if let Some(eviction) = evictions.into_iter().find(|it| it.consumer == member && (start..=end).contains(&it.at)) {
        let is_static = run.config(member).instance_id.is_some();
        // With nobody left to take over, or a second wait for another member, the eviction ends nothing.
        if end - eviction.at > (eviction.at - start).max(session.1 * 2) && run.history.lives.len() == 1 {
            return format!("went on after {name} was evicted, with no member to take over");
        }
        return match eviction.timer {
            Timeout::Poll if is_static && end - eviction.at > session.1 / 2 => {
                governed(format_args!("{poll_interval} plus {session}"))
            }
            Timeout::Session if stopped_heartbeats(run, eviction) => {
                governed(format_args!("{poll_interval} plus {session}"))
            }
            Timeout::Session => governed(session),
            Timeout::Poll | Timeout::Rebalance => governed(poll_interval),
        };
    }

    let exit = run.history.lives[member.index()].exit;
    let liveness = pool.kubernetes.as_ref().and_then(|kubernetes| kubernetes.liveness);
    let limit = match (in_handler && behaviour.heartbeats == Heartbeats::Background, behaviour.poll_limit) {
        (true, PollLimit::None) => None,
        (true, _) => Some(poll_interval),
        (false, _) => Some(session),
    };
    if let Some(timeout) = pool.call_timeout.filter(|&timeout| in_handler && end - start >= timeout - NOTICEABLE) {
        governed(Setting("call_timeout", timeout))
    } else if let Some(probe) = liveness.filter(|_| state != MemberState::Down && exit == Some((end, Exit::Killed))) {
        governed(format_args!("{} and the grace period", Setting("liveness", probe)))
    } else if let Some(limit) = limit {
        match state {
            _ if end >= run.end() => format!("is still open, and {}", governed(limit)),
            MemberState::Down => format!("lasted until {name} was replaced; {limit} is its limit"),
            _ => format!("lasted as long as {name} was {state}; {limit} is its limit"),
        }
    } else {
        format!("has no limit: {} has no poll timeout, so only call_timeout would end it", pool.client)
    }
}

/// A partition that nobody held.
fn of_vacancy(run: Run, stall: &Stall, part: &StallPart) -> Option<String> {
    let history = run.history;
    let overlap =
        |rebalance: &&Rebalance| (rebalance.end.min(part.end) - rebalance.start.max(part.start)).max(Time::ZERO);
    let rebalancing: i64 = history.rebalances.iter().map(|rebalance| overlap(&rebalance).0).sum();
    if rebalancing * 2 >= (part.end - part.start).0 {
        return of_rebalance(run, history.rebalances.iter().max_by_key(overlap)?);
    }
    let middle = part.start + (part.end - part.start) / 2;
    let is_up = |life: &measure::Life| {
        let state = life.states.iter().find(|span| span.start <= middle && middle < span.end).map(|span| span.state);
        matches!(state, Some(MemberState::Polling | MemberState::Joining | MemberState::Callback))
    };
    let last = history.holdings.iter().rfind(|it| it.partition == stall.partition && it.end <= part.start);
    match last.map(|holding| holding.consumer) {
        None if history.setup.logs.created_at(stall.partition) > Time::ZERO => {
            Some(governed(Setting("metadata.max.age.ms", run.scenario.pools.first()?.config.metadata_max_age)))
        }
        _ if !history.lives.iter().any(is_up) => {
            Some("was a time with no consumer able to take the partition".to_owned())
        }
        Some(holder) => {
            let life = &history.lives[holder.index()];
            let state = life.states.iter().find(|span| span.start <= middle && middle < span.end);
            match state.map_or(MemberState::Down, |span| span.state) {
                MemberState::Polling | MemberState::Joining => Some(governed(run.heartbeat(holder))),
                MemberState::Callback => Some(of_callback(run, holder)),
                MemberState::Closing => Some(of_closing(run, holder)),
                state => Some(of_fault(run, holder, state, part.start, part.end)),
            }
        }
        None => None,
    }
}

fn of_rebalance(run: Run, rebalance: &Rebalance) -> Option<String> {
    let HoldUp { consumer, doing, waited, timer } = rebalance.held_up?;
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
        Wait::Batch => of_batch(run, consumer),
        Wait::Callback => of_callback(run, consumer),
        Wait::Closing => of_closing(run, consumer),
        Wait::Paused => fault(MemberState::Paused),
        Wait::Blocked => fault(MemberState::Blocked),
        Wait::Poisoned => fault(MemberState::Poisoned),
        Wait::Disconnected => fault(MemberState::Disconnected),
        Wait::Down => fault(MemberState::Down),
    })
}

fn of_batch(run: Run, member: ConsumerId) -> String {
    let (pool, config) = (run.pool(member), run.config(member));
    let each = length(Time::from_micros_f64(pool.process_time.mean()));
    let records = f64::from(config.max_poll_records);
    if config.protocol == Protocol::Consumer
        && pool.process_time.mean() * records + pool.batch_time.mean() < pool.poll_timeout.micros_f64() / 10.0
    {
        governed(run.heartbeat(member))
    } else if pool.batch_time.mean() > pool.process_time.mean() * records {
        governed(Setting("batch_time", Time::from_micros_f64(pool.batch_time.mean())))
    } else if (2..i32::MAX as u32).contains(&config.max_poll_records) {
        governed(format_args!("max.poll.records ({}, at {each} a record)", count(config.max_poll_records.into())))
    } else {
        governed(format_args!("process_time ({each}): a member has to finish what it has taken"))
    }
}

fn of_callback(run: Run, member: ConsumerId) -> String {
    let pool = run.pool(member);
    let share = f64::from(run.scenario.topics.iter().map(|topic| topic.partitions).sum::<u32>())
        / f64::from(pool.members().max(1));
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
