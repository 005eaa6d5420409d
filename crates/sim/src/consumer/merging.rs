//! Polls that follow one another within the resolution, with nothing between them, are taken as one.

use trace::{CommitMode, OffsetRange};

use super::Consumer;
use super::handlers::take_records;
use crate::world::World;

impl Consumer<'_> {
    /// `max.poll.records`, times the polls that are merged.
    pub(super) fn records_per_step(&self, world: &World) -> i64 {
        let each = i64::from(self.config.max_poll_records);
        let plain = self.pace.per_batch == 0.0 && self.is_inline() && self.config.commit == CommitMode::Auto;
        let polls = world.scenario.resolution.micros_f64() / (self.handlers.costs.mean() * each as f64);
        if plain && polls >= 2.0 && self.client.delivers_freely() { each.saturating_mul(polls as i64) } else { each }
    }

    /// Whether the batch stands for several polls.
    pub(super) fn has_merged_polls(&self) -> bool {
        self.is_inline() && self.batch_records() > i64::from(self.config.max_poll_records)
    }

    /// Once something holds the handler up, several polls are no longer one step: it has only the present one's records.
    pub(super) fn keep_one_poll(&mut self) {
        if self.handlers.waiting == 0 || !self.has_merged_polls() {
            return;
        }
        let started = self.batch_records() - self.handlers.waiting;
        let keep = (-started).rem_euclid(self.config.max_poll_records.into());
        self.give_back(keep);
        let mut merged = std::mem::take(&mut self.poll.batch).into();
        take_records(&mut merged, started + keep, &mut self.poll.batch);
    }

    fn batch_records(&self) -> i64 {
        self.poll.batch.iter().map(OffsetRange::records).sum()
    }
}
