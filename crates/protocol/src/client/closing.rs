//! `close()`: commit, revoke, leave.

use trace::{Callback, Time};

use super::core::{Core, Output};

#[derive(Clone, Copy, Debug)]
pub struct Closing {
    pub step: Step,
    /// The waits for the coordinator share this deadline. The callback is not bound by it. None once it has passed.
    pub gives_up: Option<Time>,
    /// How long the application takes between giving up its partitions and leaving.
    pause: Time,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Step {
    Committing,
    Revoking,
    Pausing(Time),
    Leaving,
    Closed,
}

impl Closing {
    pub fn begin(core: &mut Core, now: Time, pause: Time) -> Self {
        let patience = core.config.policies.close.timeout.min(core.config.request_timeout);
        core.callback.take_if(|queued| !queued.running);
        (core.last_poll, core.commits.next_auto) = (None, Time::NEVER);
        core.commit_before_revoking(now, patience);
        Self { step: Step::Committing, gives_up: Some(now + pause + patience), pause }
    }

    pub fn deadline(&self) -> Time {
        let pause_ends = if let Step::Pausing(until) = self.step { until } else { Time::NEVER };
        self.gives_up.unwrap_or(Time::NEVER).min(pause_ends)
    }

    /// `leave` returns whether there is nothing more to wait for.
    pub fn advance(&mut self, core: &mut Core, now: Time, leave: impl FnOnce(&mut Core) -> bool) {
        self.gives_up.take_if(|at| *at <= now);
        if self.step == Step::Committing && !core.is_busy() {
            let member = core.local_commit_error().is_none();
            core.release(if member { Callback::Revoke } else { Callback::Lost }, core.assigned.clone());
            self.step = Step::Revoking;
        }
        if self.step == Step::Revoking && !core.is_busy() {
            self.step = Step::Pausing(now + self.pause);
        }
        if matches!(self.step, Step::Pausing(until) if until <= now) {
            self.step = Step::Leaving;
        }
        if self.step == Step::Leaving && !core.is_busy() && (leave(core) || self.gives_up.is_none()) {
            self.step = Step::Closed;
            core.out.push_back(Output::Closed);
        }
    }
}
