//! `close()`: commit, revoke, leave.

use trace::{Callback, Time};

use super::core::Output;
use super::{Client, Membership};

#[derive(Clone, Copy, Debug)]
pub struct Closing {
    pub step: Step,
    /// The waits for the coordinator share this deadline. The callback is not bound by it. None once it has passed.
    pub gives_up: Option<Time>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Step {
    Committing,
    Leaving,
    Closed,
}

impl Client {
    /// It ends with [`Output::Closed`]. On the way, [`Client::take_callback`] gives the last callback.
    pub fn close(&mut self, now: Time) {
        let patience = self.core.config.policies.close.timeout.min(self.core.config.request_timeout);
        self.closing = Some(Closing { step: Step::Committing, gives_up: Some(now + patience) });
        self.core.callback.take_if(|queued| !queued.running);
        self.core.last_poll = None;
        self.core.commits.next_auto = Time::NEVER;
        self.core.commit_before_revoking(now, patience);
        self.advance(now);
    }

    pub(super) fn advance_closing(&mut self, now: Time, mut closing: Closing) {
        closing.gives_up.take_if(|at| *at <= now);
        if closing.step == Step::Committing && !self.core.is_busy() {
            let member = self.core.local_commit_error().is_none();
            self.core.release(if member { Callback::Revoke } else { Callback::Lost }, self.core.assigned.clone());
            closing.step = Step::Leaving;
        }
        if closing.step == Step::Leaving && !self.core.is_busy() {
            let left = match &mut self.membership {
                Membership::Classic(classic) => classic.leave(&mut self.core, now),
                Membership::Consumer(consumer) => consumer.leave(&mut self.core, now),
            };
            if left || closing.gives_up.is_none() {
                closing.step = Step::Closed;
                self.core.out.push_back(Output::Closed);
            }
        }
        self.closing = Some(closing);
    }
}
