use std::sync::Arc;

use trace::{Logs, Time, TopicId};

use crate::wire::Topics;

/// A member's cache of topics and their partition counts, which it refreshes every `metadata.max.age.ms`.
#[derive(Debug)]
pub struct Metadata {
    pub logs: Arc<Logs>,
    /// The time of any one refresh.
    pub refreshed: Time,
    /// The same for the timer that fills the cache, where `refreshed` is that of one which only reads it.
    pub cache_refreshed: Option<Time>,
    max_age: Time,
    /// When topics grew since the metadata that the present assignment was made from.
    growths: Vec<(Time, TopicId)>,
    /// A leader watches the topics of all members.
    pub group_topics: Topics,
    /// The topics that its pattern will match and that it has not seen, with when they are created. The first is last.
    unseen: Vec<(Time, TopicId)>,
    pub follows_pattern: bool,
}

impl Metadata {
    pub fn new(logs: Arc<Logs>, max_age: Time) -> Self {
        Self {
            logs,
            refreshed: Time::ZERO,
            cache_refreshed: None,
            max_age: max_age.max(Time::from_ms(1)),
            growths: Vec::new(),
            group_topics: Topics::default(),
            unseen: Vec::new(),
            follows_pattern: false,
        }
    }

    /// Takes all the topics that a pattern will ever match, and gives those that exist from the start.
    pub fn follow_pattern(&mut self, topics: &[TopicId]) -> Topics {
        let (there, later): (Vec<_>, Vec<_>) =
            topics.iter().partition(|&&topic| self.logs.width(topic, Time::ZERO) > 0);
        let created = |topic| self.logs.plan(topic).widths.get(1).map(|&(at, _)| (at, topic));
        self.unseen = later.into_iter().filter_map(created).collect();
        self.unseen.sort_by(|one, other| other.cmp(one));
        self.follows_pattern = true;
        there.into()
    }

    pub fn drop_pattern(&mut self) {
        (self.follows_pattern, self.unseen) = (false, Vec::new());
    }

    /// When a refresh will show a new topic that its pattern matches.
    pub fn new_topic_at(&self) -> Time {
        self.unseen.last().map_or(Time::NEVER, |&(created, _)| self.refreshed.next_on_grid(self.max_age, created))
    }

    /// Refreshes now. Gives the subscription with the topics that its pattern has come to match, if there are any.
    pub fn refresh(&mut self, now: Time, topics: &[TopicId]) -> Option<Topics> {
        self.refreshed = now;
        let seen = self.unseen.split_off(self.unseen.partition_point(|&(created, _)| created > now));
        (!seen.is_empty()).then(|| {
            let mut topics: Vec<_> = seen.iter().map(|&(_, topic)| topic).chain(topics.iter().copied()).collect();
            topics.sort_unstable();
            topics.into()
        })
    }

    fn is_creation(&self, &(at, topic): &(Time, TopicId)) -> bool {
        self.logs.width(topic, at - Time(1)) == 0
    }

    pub fn topic_grew(&mut self, now: Time) {
        let now = now.max(Time(1));
        let grown =
            self.logs.topics().filter(|&topic| self.logs.width(topic, now) > self.logs.width(topic, now - Time(1)));
        self.growths.extend(grown.map(|topic| (now, topic)));
    }

    /// When a refresh will show that the assignment lacks partitions. While a topic that it names does not exist, a
    /// client asks again after each `backoff`.
    pub fn outdated_at(&self, own: &[TopicId], backoff: Time) -> Time {
        let watched = self.growths.iter().filter(|(_, topic)| own.contains(topic) || self.group_topics.contains(topic));
        let every = |growth: &_| if self.is_creation(growth) { backoff.min(self.max_age) } else { self.max_age };
        let cached = |growth: &(Time, TopicId)| {
            self.cache_refreshed.unwrap_or(self.refreshed).next_on_grid(every(growth), growth.0)
        };
        watched.map(|growth| self.refreshed.next_on_grid(every(growth), cached(growth))).min().unwrap_or(Time::NEVER)
    }

    /// The moment that the cache shows now, from which an assignment is being made. It is refreshed if it lacks a topic.
    pub fn take_view(&mut self, now: Time, own: &[TopicId]) -> Time {
        let is_watched = |topic| own.contains(topic) || self.group_topics.contains(topic);
        if self.growths.iter().any(|growth| self.is_creation(growth) && is_watched(&growth.1)) {
            self.refreshed = now;
        }
        let view = self.refreshed.next_on_grid(self.max_age, now + Time(1)) - self.max_age;
        self.growths.retain(|&(growth, _)| growth > view);
        view
    }
}
