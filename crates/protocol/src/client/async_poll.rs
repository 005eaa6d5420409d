//! What Java's `AsyncKafkaConsumer` adds to KIP-848: `poll()` only sends events to a background thread, which sleeps
//! between them.

use trace::Time;

#[derive(Debug, Default)]
pub struct AsyncPoll {
    /// When the application last woke the background thread without resetting the poll timer.
    pub woke_background: Option<Time>,
    /// The heartbeat in flight is a regular one, which bounds the application's wait.
    pub regular_heartbeat: bool,
    /// The background thread has handled a poll event, so this pass may look up positions.
    pub may_update_positions: bool,
    sent_poll_event: bool,
}

impl AsyncPoll {
    /// Whether a new pass of `poll()` sends a poll event. A pass that finds records from the last event sends none, so
    /// under backlog only every second poll counts (`AsyncKafkaConsumer.checkInflightPoll`).
    pub fn sends_poll_event(&mut self, has_records: bool) -> bool {
        self.sent_poll_event = !(has_records && self.sent_poll_event);
        self.sent_poll_event
    }

    /// A commit or a prefetch wakes the background thread. It deals with that before it looks at the poll timer, so a
    /// commit that is already late still succeeds.
    pub fn wake_background(&mut self, now: Time) {
        self.woke_background = Some(now + Time(1));
    }
}
