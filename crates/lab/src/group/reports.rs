//! Turns what a real consumer reports into events of the trace.

use scenario::{OnCommitFailure, Retry, Then};
use trace::{Callback, ConsumerId, ErrorCode, Event, Exit, Fault, PartitionId};

use super::consumers::Observation;
use super::pools::Pools;
use crate::Error;
use crate::clock::wall_clock;
use crate::host::Host;
use crate::message::Line;
use crate::testbed::Testbed;

pub fn handle(pools: &mut Pools, consumer: ConsumerId, line: &Line, testbed: &mut Testbed) -> Result<(), Error> {
    let consumers = &mut pools.consumers;
    let first = line.first();
    let real = &mut consumers.all[consumer.index()];
    let (process, pool) = (real.process, consumers.run.scenario.pool(real.pool));
    let fault = match first {
        "blocked" => Fault::Blocked,
        "coordinator" => Fault::AwaitingCoordinator,
        "retrying" => Fault::Retrying,
        _ => Fault::Poisoned,
    };
    let event = match line.what.as_str() {
        // A member that holds nothing has nothing to read, as during its first lookup.
        "hung" | "resumed" if fault == Fault::AwaitingCoordinator => {
            let awaits = line.what == "hung" && !real.holds.is_empty();
            let event =
                if awaits { Event::FaultBegan { consumer, fault } } else { Event::FaultEnded { consumer, fault } };
            (std::mem::replace(&mut real.awaits_coordinator, awaits) != awaits).then_some(event)
        }
        "hung" | "resumed" if real.config.policies.fetch.handler_per_partition && fault != Fault::Retrying => {
            let partition = line.details.last().and_then(|name| consumers.traffic.partition(name));
            let began = line.what == "hung";
            partition.map(|partition| match fault {
                Fault::Blocked => Event::HandlerHung { consumer, partition, hung: began },
                _ => Event::HandlerStuck { consumer, partition, stuck: began },
            })
        }
        "hung" | "resumed" if real.config.policies.fetch.handler_per_partition => None,
        "hung" => Some(Event::FaultBegan { consumer, fault }),
        "resumed" => Some(Event::FaultEnded { consumer, fault }),
        "retries" => line.details.last().and_then(|name| consumers.traffic.partition(name)).map(|partition| {
            let ongoing = first == "began";
            match pool.workers {
                0 => Event::Retrying { consumer, partition, holds_all: pool.errors.retry != Retry::Seek, ongoing },
                _ => Event::WorkerStuck { consumer, partition, stuck: ongoing, failing: true },
            }
        }),
        "attempt_failed" => Some(Event::AttemptsFailed { consumer, retries: 1, given_up: 0 }),
        "gave_up" => {
            if pool.errors.then == Then::Exit {
                real.leaving = Some(Exit::GaveUp);
                pools.stop(process, testbed);
            }
            Some(Event::AttemptsFailed { consumer, retries: 0, given_up: 1 })
        }
        "consuming" => {
            real.consuming_since = Some(line.at);
            return if line.at > consumers.zero { pools.report_consuming(process, testbed) } else { Ok(()) };
        }
        "closing" => Some(Event::Closing { consumer }),
        "subscribed" => Some(Event::Subscribed {
            consumer,
            topics: line.details.iter().filter_map(|name| consumers.traffic.topic(name)).collect(),
        }),
        "member" => {
            if real.ids.last().is_none_or(|(_, id)| id != first) && !first.is_empty() {
                real.ids.push((line.at, first.to_owned()));
            }
            None
        }
        "polled" => {
            real.last_poll = Some(line.at);
            None
        }
        "commit_failed" => {
            let error = error_code(first);
            if pool.on_commit_failure == OnCommitFailure::Exit && line.at > consumers.zero {
                real.leaving.get_or_insert(Exit::Fatal(error));
                pools.stop(process, testbed);
            }
            Some(Event::CommitsFailed { consumer, error, count: 1 })
        }
        "client_error" => {
            if pool.on_client_error == OnCommitFailure::Exit && line.at > consumers.zero {
                real.leaving.get_or_insert(Exit::Fatal(error_code(first)));
                pools.stop(process, testbed);
            }
            Some(Event::ClientError { consumer, error: error_code(first) })
        }
        "fatal" => {
            let no_offset = Host::of(pool.client).no_offset_errors;
            real.leaving =
                Some(if no_offset.contains(&first) { Exit::NoOffset } else { Exit::Fatal(error_code(first)) });
            pools.stop(process, testbed);
            None
        }
        "closed" if real.exited.is_none() => {
            real.exited = Some(line.at);
            let exit = real.leaving.unwrap_or(Exit::Closed);
            consumers.observed.push((line.at, Observation::Event(Event::Exited { consumer, exit })));
            return if consumers.is_running(process) { Ok(()) } else { pools.ended(process, testbed) };
        }
        _ => None,
    };
    pools.consumers.observed.extend(event.map(|event| (line.at, Observation::Event(event))));
    Ok(())
}

pub fn callback(pools: &mut Pools, consumer: ConsumerId, line: &Line, testbed: &mut Testbed) -> Result<(), Error> {
    let consumers = &mut pools.consumers;
    let partitions: Vec<PartitionId> =
        line.details.iter().filter_map(|name| consumers.traffic.partition(name)).collect();
    let callback = match line.first() {
        "assign" => Callback::Assign,
        "revoke" => Callback::Revoke,
        _ => Callback::Lost,
    };
    let real = &mut consumers.all[consumer.index()];
    let event = if line.what == "began" {
        real.holds.retain(|held| callback == Callback::Assign || !partitions.contains(held));
        Event::CallbackBegan { consumer, callback, partitions }
    } else {
        if callback == Callback::Assign {
            real.has_joined = true;
            real.holds.extend(&partitions);
        }
        Event::CallbackEnded { consumer, callback, partitions }
    };
    let process = real.process;
    consumers.observed.push((line.at, Observation::Event(event)));
    let zero = consumers.zero;
    if line.at > zero && consumers.is_running(process) {
        pools.report_readiness(process, wall_clock() - zero, testbed)?;
    }
    Ok(())
}

/// The error code for a client's name for an error. Java's `CommitFailedException` hides the code.
fn error_code(name: &str) -> ErrorCode {
    let name = name.replace('_', "").to_lowercase();
    let known = [
        ("rebalanceinprogress", ErrorCode::RebalanceInProgress),
        ("illegalgeneration", ErrorCode::IllegalGeneration),
        ("stalememberepoch", ErrorCode::StaleMemberEpoch),
        ("fencedinstanceid", ErrorCode::FencedInstanceId),
        ("unreleasedinstanceid", ErrorCode::UnreleasedInstanceId),
        ("inconsistentgroupprotocol", ErrorCode::InconsistentGroupProtocol),
        ("groupmaxsize", ErrorCode::GroupMaxSizeReached),
        ("groupidnotfound", ErrorCode::GroupIdNotFound),
        ("loadinprogress", ErrorCode::CoordinatorLoadInProgress),
        ("notcoordinator", ErrorCode::NotCoordinator),
        ("notavailable", ErrorCode::NotCoordinator),
        ("network", ErrorCode::NotCoordinator),
        ("fencedmemberepoch", ErrorCode::FencedMemberEpoch),
        ("retriable", ErrorCode::NotCoordinator),
        ("maxpoll", ErrorCode::MaxPollExceeded),
        ("time", ErrorCode::RequestTimedOut),
    ];
    known.into_iter().find(|(part, _)| name.contains(part)).map_or(ErrorCode::UnknownMemberId, |(_, code)| code)
}
