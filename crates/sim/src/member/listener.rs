//! The application's `ConsumerRebalanceListener`.

use protocol::wire::Partitions;
use scenario::Pool;
use trace::{Callback, CommitMode, Event, Stream, Time};

use super::consumer::Consumer;
use super::effects::Context;
use super::handlers::{Handlers, Layout};

/// A callback of the listener that is running.
#[derive(Debug)]
pub struct RunningCallback {
    pub callback: Callback,
    pub partitions: Partitions,
    stage: Stage,
}

#[derive(Clone, Copy, Debug)]
enum Stage {
    /// The callback waits for the handlers to finish with its partitions, at most until then.
    Draining(Time),
    Working(Time),
    Committing,
}

impl RunningCallback {
    pub fn begin(
        (callback, partitions): (Callback, Partitions),
        pool: &Pool,
        consumer: &mut Consumer,
        handlers: &mut Handlers,
        cx: &mut Context,
    ) -> Self {
        cx.trace(Event::CallbackBegan { consumer: cx.id, callback, partitions: partitions.to_vec() });
        let patience = match (handlers.layout(), callback) {
            (Layout::Workers(_), Callback::Revoke) => pool.drain_timeout,
            // The handlers of a cooperative revoke first finish what they have been sent.
            (Layout::PerPartition, Callback::Revoke) if consumer.client.revokes_incrementally() => {
                consumer.config.rebalance_timeout()
            }
            // sarama cancels its handlers, and waits for each to return.
            (Layout::PerPartition, Callback::Revoke | Callback::Lost) => {
                handlers.interrupt(cx.now, cx);
                consumer.fetcher.rewind(handlers.abandon(0));
                Time::NEVER
            }
            _ => Time::ZERO,
        };
        Self { callback, partitions, stage: Stage::Draining(cx.now + patience) }
    }

    pub fn deadline(&self) -> Time {
        match self.stage {
            Stage::Draining(until) | Stage::Working(until) => until,
            Stage::Committing => Time::NEVER,
        }
    }

    pub fn is_working(&self) -> bool {
        matches!(self.stage, Stage::Working(_))
    }

    pub fn can_continue(&self, consumer: &Consumer, handlers: &Handlers, now: Time) -> bool {
        match self.stage {
            Stage::Draining(until) => until <= now || !handlers.has_work_for(&self.partitions),
            Stage::Working(until) => until <= now,
            Stage::Committing => !consumer.client.is_committing(),
        }
    }

    /// Goes on until it has to wait. Returns whether the callback has returned.
    pub fn advance(
        &mut self,
        pool: &Pool,
        chance: &mut Stream,
        consumer: &mut Consumer,
        handlers: &Handlers,
        cx: &Context,
    ) -> bool {
        let (now, policies) = (cx.now, consumer.config.policies);
        if let Stage::Draining(_) = self.stage {
            let is_revoke = self.callback == Callback::Revoke;
            if is_revoke && handlers.layout() == Layout::PerPartition && handlers.has_work_for(&self.partitions) {
                consumer.client.revoke_timed_out();
                self.stage = Stage::Draining(Time::NEVER);
                return false;
            }
            let start = match self.callback {
                Callback::Revoke | Callback::Lost if consumer.has_fetch_loops() => consumer.stop_fetch_loops(cx),
                Callback::Revoke if policies.fetch.revoke_awaits_fetches => consumer.end_of_partitions_fetches(cx),
                Callback::Revoke if policies.fetch.shares_connections => {
                    consumer.end_of_fetches_for(&self.partitions, cx)
                }
                Callback::Assign if policies.fetch.shares_connections && !self.partitions.is_empty() => {
                    consumer.ready_for(&self.partitions, cx)
                }
                _ => now,
            };
            let is_run = policies.close.runs_revoke_callback || !consumer.client.is_closing();
            self.stage = Stage::Working(start + if is_run { self.draw_length(pool, chance) } else { Time::ZERO });
        }
        if let Stage::Working(until) = self.stage {
            if until > now {
                return false;
            }
            self.stage = Stage::Committing;
            let by_hand = consumer.config.commit != CommitMode::Auto && policies.commit.in_revoke_callback;
            if self.callback == Callback::Revoke && (by_hand || pool.workers > 0 && !policies.commit.before_handover) {
                consumer.client.commit_sync(now);
                return false;
            }
        }
        !consumer.client.is_committing()
    }

    /// The process was paused for this long.
    pub fn delay(&mut self, by: Time) {
        if let Stage::Working(until) = &mut self.stage {
            *until += by;
        }
    }

    fn draw_length(&self, pool: &Pool, chance: &mut Stream) -> Time {
        let (once, each) = match self.callback {
            Callback::Assign if self.partitions.is_empty() => return Time::ZERO,
            Callback::Assign => (&pool.on_assign, &pool.on_assign_per_partition),
            Callback::Revoke => (&pool.on_revoke, &pool.on_revoke_per_partition),
            Callback::Lost => return Time::ZERO,
        };
        let each: f64 = self.partitions.iter().map(|_| each.draw(chance)).sum();
        Time::from_micros_f64(once.draw(chance) + each)
    }
}
