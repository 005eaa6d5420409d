use std::sync::Arc;

use trace::{Logs, Time};

/// A classic member's cache of partition counts, which it refreshes every `metadata.max.age.ms`.
#[derive(Debug)]
pub struct Metadata {
    pub logs: Arc<Logs>,
    /// The time of any one refresh.
    pub refreshed: Time,
    max_age: Time,
    /// When topics grew since the metadata that the present assignment was made from.
    growths: Vec<Time>,
}

impl Metadata {
    pub fn new(logs: Arc<Logs>, max_age: Time) -> Self {
        Self { logs, refreshed: Time::ZERO, max_age: max_age.max(Time::from_ms(1)), growths: Vec::new() }
    }

    pub fn topic_grew(&mut self, now: Time) {
        self.growths.push(now);
    }

    /// When a refresh will show that the assignment lacks partitions.
    pub fn outdated_at(&self) -> Time {
        self.growths.first().map_or(Time::NEVER, |&growth| self.refreshed.next_on_grid(self.max_age, growth))
    }

    /// The moment that the cache shows now, from which an assignment is being made.
    pub fn take_view(&mut self, now: Time) -> Time {
        let view = self.refreshed.next_on_grid(self.max_age, now + Time(1)) - self.max_age;
        self.growths.retain(|&growth| growth > view);
        view
    }
}
