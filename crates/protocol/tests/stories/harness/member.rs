//! A client, and the least application that can drive it.

use std::collections::VecDeque;

use rebalance_sim_protocol::Client;
use rebalance_sim_protocol::client::{Output, Pass, PassKind, PendingCommit, PollOutcome, Skipped};
use rebalance_sim_protocol::wire::{Partitions, Request, Response};
use trace::{Callback, PartitionId, Time};

use super::transcript::{self, Transcript, list};

pub struct Member {
    pub name: &'static str,
    pub client: Client,
    /// With a batch time, each poll returns records that take this long. Otherwise the application waits in `poll()`.
    pub batch: Option<Time>,
    /// Records are always waiting in the client's buffer.
    pub backlog: bool,
    pub revoke_time: Time,
    pub skipped: Skipped,
    pub(super) app: App,
    pub(super) paused_until: Time,
    /// Until then, whatever it sends or is sent is lost.
    pub(super) cut_until: Time,
    pub(super) inbox: VecDeque<(u32, Response)>,
    pub(super) outbox: Vec<(u32, Request)>,
    callback_ends: Option<Time>,
    fetching: Vec<PartitionId>,
    positioned: Vec<PartitionId>,
    withheld: Vec<PartitionId>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum App {
    Polling(PassKind),
    /// Inside `poll()` since the first time, and until the second at the latest.
    Waiting(Time, Time),
    Working(Time),
    InCallback,
    Committing,
    Closing,
    Gone,
}

impl Member {
    pub(super) fn new(name: &'static str, client: Client) -> Self {
        Self {
            name,
            client,
            batch: None,
            backlog: false,
            revoke_time: Time::ZERO,
            skipped: Skipped::default(),
            app: App::Polling(PassKind::First),
            paused_until: Time::ZERO,
            cut_until: Time::ZERO,
            inbox: VecDeque::new(),
            outbox: Vec::new(),
            callback_ends: None,
            fetching: Vec::new(),
            positioned: Vec::new(),
            withheld: Vec::new(),
        }
    }

    /// For a stable start.
    pub(super) fn fetch_from_the_start(&mut self) {
        (self.fetching, self.positioned) = (self.client.assigned().to_vec(), self.client.assigned().to_vec());
    }

    /// The partitions whose records would reach the application.
    pub fn delivers(&self) -> Vec<u32> {
        self.positioned.iter().filter(|one| !self.withheld.contains(one)).map(|one| one.0).collect()
    }

    pub(super) fn deadline(&self, now: Time) -> Time {
        let app = match self.app {
            App::Gone => return Time::NEVER,
            App::Polling(_) => now,
            App::Waiting(_, until) | App::Working(until) => until,
            _ => Time::NEVER,
        };
        let inbox = if self.inbox.is_empty() { Time::NEVER } else { now };
        let callback = self.callback_ends.unwrap_or(Time::NEVER);
        app.min(inbox).min(callback).min(self.client.deadline(self.skipped)).max(self.paused_until)
    }

    /// Takes one step of whichever thread has one to take.
    pub(super) fn step(&mut self, now: Time, log: &mut Transcript) -> bool {
        if self.app == App::Gone || now < self.paused_until {
            return false;
        }
        self.carry_out(now, log);
        if self.client.deadline(self.skipped) <= now {
            self.client.handle_timeout(now);
        } else if let Some((correlation, response)) = self.inbox.pop_front() {
            log.note(now, format!("{} <- {}", self.name, transcript::response(&response)));
            self.client.handle_response(now, correlation, response);
        } else if self.callback_ends.take_if(|at| *at <= now).is_some() {
            self.client.callback_done(now);
        } else if let Some((callback, partitions)) = self.client.take_callback() {
            self.begin_callback(now, callback, &partitions, log);
        } else {
            return self.step_application(now, log);
        }
        self.carry_out(now, log);
        if let (wakes, App::Waiting(since, _)) = (self.client.wakes_poll(), self.app) {
            self.app = if wakes { App::Polling(PassKind::Woken) } else { self.wait(now, since) };
        }
        true
    }

    fn step_application(&mut self, now: Time, log: &mut Transcript) -> bool {
        self.app = match self.app {
            App::Polling(kind) => self.pass(now, kind, log),
            App::Waiting(_, until) if until <= now => App::Polling(PassKind::Woken),
            App::Working(until) if until <= now => App::Polling(PassKind::First),
            App::InCallback if self.callback_ends.is_none() => App::Polling(PassKind::Resumed),
            App::Committing if !self.client.is_committing() => {
                log.note(now, format!("{} returns from its commit", self.name));
                App::Polling(PassKind::First)
            }
            _ => return false,
        };
        true
    }

    fn pass(&mut self, now: Time, kind: PassKind, log: &mut Transcript) -> App {
        let step = self.client.poll(now, Pass { kind, buffered: self.backlog, last: false });
        self.carry_out(now, log);
        match step {
            PollOutcome::Callback(callback, partitions) => {
                self.begin_callback(now, callback, &partitions, log);
                return App::InCallback;
            }
            PollOutcome::Records { update_positions } => {
                let missing = self.without_position();
                if update_positions && !missing.is_empty() {
                    self.client.fetch_committed_offsets(now, || missing);
                }
                if let Some(batch) = self.batch.filter(|_| !self.delivers().is_empty()) {
                    return App::Working(now + batch);
                }
            }
            PollOutcome::Wait => {}
        }
        self.wait(now, now)
    }

    fn wait(&mut self, now: Time, since: Time) -> App {
        self.client.set_last_poll(None);
        App::Waiting(since, self.client.next_pass(now, since, Time::NEVER, !self.without_position().is_empty()))
    }

    fn without_position(&self) -> Vec<PartitionId> {
        self.fetching.iter().copied().filter(|one| !self.positioned.contains(one)).collect()
    }

    fn begin_callback(&mut self, now: Time, callback: Callback, partitions: &Partitions, log: &mut Transcript) {
        log.note(now, format!("{} runs {callback:?} {}", self.name, list(partitions)));
        self.callback_ends = Some(now + if callback == Callback::Revoke { self.revoke_time } else { Time::ZERO });
    }

    fn carry_out(&mut self, now: Time, log: &mut Transcript) {
        let name = self.name;
        while let Some(output) = self.client.next_output() {
            match output {
                Output::Send { correlation, request } => self.send(now, correlation, request, log),
                Output::Commit(PendingCommit { correlation, member, generation, after_poll }) => {
                    if after_poll {
                        log.note(now, format!("{name} commits the batch that this poll returns"));
                    }
                    // Every partition is read at a record a millisecond.
                    let offsets = self.positioned.iter().map(|&partition| (partition, now.ms())).collect();
                    self.send(now, correlation, Request::OffsetCommit { member, generation, offsets }, log);
                }
                Output::Assign(partitions) => {
                    self.positioned.retain(|one| partitions.contains(one));
                    (self.fetching, self.withheld) = (partitions.to_vec(), Vec::new());
                }
                Output::Withhold(partitions) => self.withheld.extend(partitions.iter()),
                Output::Offsets(offsets) => {
                    self.positioned
                        .extend(offsets.iter().map(|&(one, _)| one).filter(|one| self.fetching.contains(one)));
                    self.positioned.sort();
                }
                Output::CommitFailed(error) => log.note(now, format!("{name} is told that its commit failed: {error}")),
                Output::Fatal(error) => {
                    log.note(now, format!("{name} dies of {error}"));
                    self.app = App::Gone;
                }
                Output::Error(error) => log.note(now, format!("{name} is handed {error}")),
                Output::Closed => {
                    log.note(now, format!("{name} has closed"));
                    self.app = App::Gone;
                }
                Output::Trace(event) => log.note(now, transcript::event(&event, |_| name)),
            }
        }
    }

    fn send(&mut self, now: Time, correlation: u32, request: Request, log: &mut Transcript) {
        log.note(now, format!("{} -> {}", self.name, transcript::request(&request)));
        if self.cut_until <= now {
            self.outbox.push((correlation, request));
        }
    }
}
