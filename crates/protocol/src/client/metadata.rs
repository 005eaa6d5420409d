use std::sync::Arc;

use trace::{Logs, Time, TopicId};

use crate::wire::Topics;

/// A classic member's cache of partition counts, which it refreshes every `metadata.max.age.ms`.
#[derive(Debug)]
pub struct Metadata {
    pub logs: Arc<Logs>,
    /// The time of any one refresh.
    pub refreshed: Time,
    max_age: Time,
    /// When topics grew since the metadata that the present assignment was made from.
    growths: Vec<(Time, TopicId)>,
    /// A leader watches the topics of all members.
    pub group_topics: Topics,
}

impl Metadata {
    pub fn new(logs: Arc<Logs>, max_age: Time) -> Self {
        Self {
            logs,
            refreshed: Time::ZERO,
            max_age: max_age.max(Time::from_ms(1)),
            growths: Vec::new(),
            group_topics: Topics::default(),
        }
    }

    pub fn topic_grew(&mut self, now: Time) {
        let grown =
            self.logs.topics().filter(|&topic| self.logs.width(topic, now) > self.logs.width(topic, now - Time(1)));
        self.growths.extend(grown.map(|topic| (now, topic)));
    }

    /// When a refresh will show that the assignment lacks partitions.
    pub fn outdated_at(&self, own: &[TopicId]) -> Time {
        let first = self.growths.iter().find(|(_, topic)| own.contains(topic) || self.group_topics.contains(topic));
        first.map_or(Time::NEVER, |&(growth, _)| self.refreshed.next_on_grid(self.max_age, growth))
    }

    /// The moment that the cache shows now, from which an assignment is being made.
    pub fn take_view(&mut self, now: Time) -> Time {
        let view = self.refreshed.next_on_grid(self.max_age, now + Time(1)) - self.max_age;
        self.growths.retain(|&(growth, _)| growth > view);
        view
    }
}
