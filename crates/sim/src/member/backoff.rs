//! What the polling thread does about a failed attempt that is not retried in place: it seeks back, or pauses.

use scenario::Retry;
use trace::{Fault, OffsetRange, Time};

use super::consumer::Consumer;
use super::effects::Context;
use super::handlers::Handlers;
use super::retries::Outcome;

#[derive(Debug, Default)]
pub struct Backoff {
    /// The sleep before the poll that follows a seek, and whether that is traced.
    sleep: Option<(Time, bool)>,
    paused_until: Time,
    /// The records of the last batch that the application holds on to meanwhile.
    kept: i64,
}

impl Backoff {
    /// Ends the batch, whose rest goes back to the consumer.
    pub fn take(&mut self, outcome: Outcome, handlers: &mut Handlers, consumer: &mut Consumer, cx: &Context) {
        let (rest, retries) = (handlers.abandon(0), &handlers.retries);
        match outcome {
            Outcome::Retry(wait) if retries.mode() == Retry::Pause => {
                (self.paused_until, self.kept) = (cx.now + wait, rest.iter().map(OffsetRange::records).sum());
                return consumer.fetcher.rewind(rest);
            }
            Outcome::Retry(wait) => self.sleep = Some((wait, retries.is_traced(rest[0].partition, rest[0].from))),
            Outcome::Done | Outcome::Skip | Outcome::Exit => {}
        }
        consumer.fetcher.seek(rest, cx.now, cx.cluster.brokers(&consumer.config));
    }

    /// Returns the length of the sleep, if one is due.
    pub fn begin_sleep(&self, cx: &mut Context) -> Option<Time> {
        let (length, is_traced) = self.sleep?;
        if is_traced {
            cx.trace_fault(Fault::Retrying, true);
        }
        Some(length)
    }

    /// Returns whether the sleep that has ended was a back-off.
    pub fn end_sleep(&mut self, cx: &mut Context) -> bool {
        if let Some((_, true)) = self.sleep {
            cx.trace_fault(Fault::Retrying, false);
        }
        self.sleep.take().is_some()
    }

    /// How many records a poll of the paused consumer gives the application: none, and after the back-off those that
    /// it kept. It fetches nothing until it is done with them.
    pub fn take_while_paused(&mut self, now: Time) -> Option<i64> {
        if self.paused_until > now { Some(0) } else { Some(std::mem::take(&mut self.kept)).filter(|&kept| kept > 0) }
    }

    /// When the consumer is resumed, if it is paused.
    pub fn resumes_at(&self, now: Time) -> Option<Time> {
        (self.paused_until > now).then_some(self.paused_until)
    }
}
