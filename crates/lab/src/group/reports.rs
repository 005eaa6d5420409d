//! What the consumers and the coordinator say has happened.

use scenario::OnCommitFailure;
use trace::{Callback, ConsumerId, ErrorCode, Event, Exit, Fault, PartitionId, Time};

use super::{Group, Seen};
use crate::broker_log::Logged;
use crate::host::Line;
use crate::wave::Stage;
use crate::{Error, wall_clock};

impl Group<'_> {
    pub fn logged(&mut self, at: Time, logged: Logged) {
        self.last_change = wall_clock();
        self.books.enter(&logged);
        self.seen.push((at, Seen::Logged(logged)));
    }

    pub fn processed(&mut self, at: Time, subject: &str, partition: &str, offset: i64) {
        if let (Some(consumer), Some(partition)) = (self.heard(subject, at), self.traffic.partition(partition)) {
            self.seen.push((at, Seen::Processed(consumer, partition, self.traffic.offset(partition, offset))));
        }
    }

    pub fn reported(&mut self, line: &Line, stage: &mut Stage) -> Result<(), Error> {
        let first = line.details.first().map_or("", String::as_str);
        if line.what == "fatal" && line.at < self.zero {
            let what = format!("a real consumer of {} failed while the group formed", self.run.scenario.name);
            return Err(Error::Failed { what, log: first.to_owned() });
        }
        if let ("committed", Some(partition)) = (line.what.as_str(), self.traffic.partition(first)) {
            let offset = self.traffic.offset(partition, line.details[1].parse().unwrap_or_default());
            self.committed.insert(partition, offset);
            self.seen.push((line.at, Seen::Committed(partition, offset)));
        }
        match self.heard(&line.subject, line.at) {
            Some(consumer) => self.member_reported(consumer, line, stage),
            None => {
                if line.subject.contains("rehearsal") && line.what == "member" {
                    (self.rehearsals.1, self.last_change) = (self.rehearsals.1.saturating_sub(1), wall_clock());
                }
                Ok(())
            }
        }
    }

    /// The consumer that this is from, unless it had been killed by then.
    fn heard(&self, subject: &str, at: Time) -> Option<ConsumerId> {
        let consumer = ConsumerId(subject.split_once('/')?.1.parse().ok()?);
        self.lives.get(consumer.index())?.exited.is_none_or(|exited| at < exited).then_some(consumer)
    }

    fn member_reported(&mut self, consumer: ConsumerId, line: &Line, stage: &mut Stage) -> Result<(), Error> {
        let first = line.details.first().map_or("", String::as_str);
        let life = &mut self.lives[consumer.index()];
        let process = life.process;
        let fault = match first {
            "blocked" => Fault::Blocked,
            "coordinator" => Fault::AwaitingCoordinator,
            _ => Fault::Poisoned,
        };
        let event = match line.what.as_str() {
            "began" | "ended" => return self.callback(consumer, line, stage),
            // A member that holds nothing has nothing to read, as during its first lookup.
            "hung" | "resumed" if fault == Fault::AwaitingCoordinator => {
                let awaits = line.what == "hung" && !life.holds.is_empty();
                let event =
                    if awaits { Event::FaultBegan { consumer, fault } } else { Event::FaultEnded { consumer, fault } };
                (std::mem::replace(&mut life.awaits_coordinator, awaits) != awaits).then_some(event)
            }
            "hung" => Some(Event::FaultBegan { consumer, fault }),
            "resumed" => Some(Event::FaultEnded { consumer, fault }),
            "closing" => Some(Event::Closing { consumer }),
            "subscribed" => Some(Event::Subscribed {
                consumer,
                topics: line.details.iter().filter_map(|name| self.traffic.topic(name)).collect(),
            }),
            "member" => {
                self.member_ids.insert(first.to_owned(), consumer);
                None
            }
            "polled" => {
                life.last_poll = Some(line.at);
                None
            }
            "commit_failed" => {
                let error = error_code(first);
                if self.run.scenario.pool(life.pool).on_commit_failure == OnCommitFailure::Exit && line.at > self.zero {
                    life.leaving.get_or_insert(Exit::Fatal(error));
                    self.stop(process, stage);
                }
                Some(Event::CommitsFailed { consumer, error, count: 1 })
            }
            "fatal" => {
                let no_offset = ["NoOffsetForPartitionException", "OffsetOutOfRangeException", "_AUTO_OFFSET_RESET"];
                life.leaving =
                    Some(if no_offset.contains(&first) { Exit::NoOffset } else { Exit::Fatal(error_code(first)) });
                self.stop(process, stage);
                None
            }
            "closed" if life.exited.is_none() => {
                life.exited = Some(line.at);
                let exit = life.leaving.unwrap_or(Exit::Closed);
                self.seen.push((line.at, Seen::Event(Event::Exited { consumer, exit })));
                return if self.is_running(process) { Ok(()) } else { self.ended(process, stage) };
            }
            _ => None,
        };
        self.seen.extend(event.map(|event| (line.at, Seen::Event(event))));
        Ok(())
    }

    fn callback(&mut self, consumer: ConsumerId, line: &Line, stage: &mut Stage) -> Result<(), Error> {
        let partitions: Vec<PartitionId> =
            line.details.iter().filter_map(|name| self.traffic.partition(name)).collect();
        let callback = match line.details.first().map(String::as_str) {
            Some("assign") => Callback::Assign,
            Some("revoke") => Callback::Revoke,
            _ => Callback::Lost,
        };
        let life = &mut self.lives[consumer.index()];
        let event = if line.what == "began" {
            life.holds.retain(|held| callback == Callback::Assign || !partitions.contains(held));
            Event::CallbackBegan { consumer, callback, partitions }
        } else {
            if callback == Callback::Assign {
                life.has_joined = true;
                life.holds.extend(&partitions);
            }
            Event::CallbackEnded { consumer, callback, partitions }
        };
        let process = life.process;
        self.last_change = wall_clock();
        self.seen.push((line.at, Seen::Event(event)));
        if line.at > self.zero && self.is_running(process) {
            self.report_readiness(process, wall_clock() - self.zero, stage)?;
        }
        Ok(())
    }
}

/// From Java's exception or librdkafka's name for the error. Java's `CommitFailedException` hides the code.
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
        ("retriable", ErrorCode::NotCoordinator),
        ("time", ErrorCode::RequestTimedOut),
    ];
    known.into_iter().find(|(part, _)| name.contains(part)).map_or(ErrorCode::UnknownMemberId, |(_, code)| code)
}
