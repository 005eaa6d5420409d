//! A consumer's connection to the coordinator.

use std::collections::VecDeque;

use protocol::Client;
use protocol::wire::{Request, Response};
use trace::{Event, Fault, Time};

use super::effects::{Context, Effect};

#[derive(Debug, Default)]
pub struct Connection {
    pub down_until: Option<Time>,
    /// Answers that the client has not read yet.
    pub inbox: VecDeque<(u32, Response)>,
    /// Requests that wait for the end of a disconnection.
    outbox: Vec<(u32, Request)>,
}

impl Connection {
    pub fn send(&mut self, correlation: u32, request: Request, client: &Client, cx: &mut Context) {
        if self.down_until.is_none() {
            return cx.push(Effect::Send(correlation, request));
        }
        // The client gives up on all its requests at once.
        if self.outbox.first().is_some_and(|&(oldest, _)| !client.awaits(oldest)) {
            self.outbox.retain(|&(correlation, _)| client.awaits(correlation));
        }
        self.outbox.push((correlation, request));
    }

    pub fn has_response(&self) -> bool {
        !self.inbox.is_empty() && self.down_until.is_none()
    }

    pub fn go_down(&mut self, until: Time, cx: &mut Context) {
        if self.down_until.is_none() {
            cx.trace(Event::FaultBegan { consumer: cx.id, fault: Fault::Disconnected });
        }
        self.down_until = self.down_until.max(Some(until));
    }

    /// Requests that the client gave up on during the disconnection never arrive.
    pub fn come_up_if_due(&mut self, client: &Client, cx: &mut Context) {
        if self.down_until.take_if(|until| *until <= cx.now).is_some() {
            cx.trace(Event::FaultEnded { consumer: cx.id, fault: Fault::Disconnected });
            let awaited = self.outbox.drain(..).filter(|&(correlation, _)| client.awaits(correlation));
            awaited.for_each(|(correlation, request)| cx.push(Effect::Send(correlation, request)));
        }
    }
}
