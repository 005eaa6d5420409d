//! Quiet time. In a stable group a heartbeat only moves a deadline, so it is worked out when somebody looks.

use protocol::client::PassKind;
use rand::RngExt;
use trace::{Callback, Commit, CommitMode, Event, Heartbeats, Time};

use super::Consumer;
use super::app::App;
use crate::stable_start::OLDEST_COMMIT;
use crate::world::World;

impl Consumer<'_> {
    /// The coordinator has news that the next heartbeat would bring.
    pub fn stir(&mut self, world: &mut World) {
        self.wake(world);
        if self.skips_commits() && !self.commits_are_sure(world) {
            self.leave_flow(world);
        }
        self.run(world);
    }

    /// From here on its heartbeats are played again.
    pub(super) fn wake(&mut self, world: &mut World) {
        self.settle_commits(world);
        if let Some(identity) = self.resting.take() {
            // One that is still on its way must meet the coordinator as it is now.
            let last = self.client.skip_heartbeats(world.now - world.latency);
            world.coordinator.wake(world.now, &identity, last.map(|sent| sent + world.latency));
        }
    }

    pub(super) fn rest_if_quiet(&mut self, world: &mut World) {
        let timely = self.config.behaviour.heartbeats == Heartbeats::Background || self.flow.is_some();
        let may_rest = timely && self.faults.cut_until.is_none() && !self.is_gone();
        if self.resting.is_some() {
            if !may_rest || !self.client.is_steady() {
                self.wake(world);
            }
        } else if may_rest
            && world.scenario.resolution > Time::ZERO
            && self.client.can_rest(world.latency * 2)
            && let Some((identity, generation)) = self.client.member()
            && world.coordinator.rest(world.now, identity, generation, self.client.next_heartbeat() + world.latency)
        {
            self.resting = Some(identity.clone());
            if !std::mem::replace(&mut self.listed, true) {
                world.resting.push(self.id);
            }
        }
    }

    /// For a stable start: it was assigned its partitions long ago, has read all up to t = 0, and last committed
    /// one interval before `first_commit`.
    pub fn recall_past(&mut self, first_commit: Time, world: &mut World) {
        let Some((identity, _)) = self.client.member() else { return };
        let (identity, consumer, partitions) = (identity.clone(), self.id, self.client.assigned().clone());
        world.trace(Event::CallbackBegan { consumer, callback: Callback::Assign, partitions: partitions.to_vec() });
        world.trace(Event::CallbackEnded { consumer, callback: Callback::Assign, partitions: partitions.to_vec() });
        self.come_to_hold(&partitions, world);
        self.assign(&partitions, world);
        self.fetcher.start_at_zero();
        let at = match self.config.commit {
            CommitMode::Auto => (first_commit - self.config.auto_commit_interval).clamp(-OLDEST_COMMIT, -Time(1)),
            CommitMode::Sync | CommitMode::Async => -Time(1),
        };
        let offsets: Vec<_> = partitions.iter().map(|&partition| (partition, world.logs.end(partition, at))).collect();
        world.coordinator.take_commit_as_read(Time::ZERO, at, &identity, &offsets);
        world.tell_commit(&Commit { consumer, at, count: 1, every: Time::ZERO, offsets: &offsets });
        self.resting = Some(identity);
    }

    /// Goes on from t = 0 after [`Consumer::recall_past`].
    /// A consumer that `batch_time` keeps busy from one batch to the next is anywhere in one, if it has its `own_phase`.
    pub fn resume(&mut self, own_phase: bool, world: &mut World) {
        let rate: f64 = self.fetcher.held.iter().map(|held| world.logs.rate(held.id, Time::ZERO)).sum();
        let (batch_time, batch) =
            (Time::from_micros_f64(self.pool.batch_time.mean()), self.pace.steady_batch(rate, 1.0));
        self.app = if own_phase && rate * batch_time.secs_f64() >= 1.0 && batch < Time::NEVER {
            App::Preparing(Time::from_micros_f64(batch.micros_f64() * self.lifecycle.random::<f64>()))
        } else {
            App::Polling(PassKind::First)
        };
        self.tell_readiness(world);
        self.stir(world);
    }
}
