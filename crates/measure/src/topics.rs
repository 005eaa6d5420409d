//! Which topics count: those that the group subscribes to.

use trace::{Logs, Time, TopicId};

pub struct Topics {
    topics: Vec<Topic>,
    /// Until a member says what it wants, every topic counts: a group may start with no members.
    anyone_subscribed: bool,
}

#[derive(Clone)]
struct Topic {
    counts: bool,
    subscribers: u32,
}

impl Topics {
    pub fn new(logs: &Logs) -> Self {
        Self { topics: vec![Topic { counts: true, subscribers: 0 }; logs.topics().len()], anyone_subscribed: false }
    }

    pub fn counts(&self, topic: TopicId) -> bool {
        self.topics[topic.index()].counts
    }

    /// A member changed its subscription. Gives the topics that began or ceased to count.
    pub fn subscribe(&mut self, old: &[TopicId], new: &[TopicId]) -> Vec<TopicId> {
        self.leave(old);
        for topic in new {
            self.topics[topic.index()].subscribers += 1;
        }
        let first = !std::mem::replace(&mut self.anyone_subscribed, true);
        let mut touched: Vec<TopicId> =
            if first { (0..self.topics.len() as u32).map(TopicId).collect() } else { [old, new].concat() };
        touched.retain(|topic| {
            let topic = &mut self.topics[topic.index()];
            std::mem::replace(&mut topic.counts, topic.subscribers > 0) != topic.counts
        });
        touched
    }

    /// A member's process is gone. Its topics still count, since nobody chose to drop them.
    pub fn leave(&mut self, topics: &[TopicId]) {
        for topic in topics {
            self.topics[topic.index()].subscribers -= 1;
        }
    }
}

/// The moments after t = 0 at which the traffic of some partition of that topic changes, in no order.
pub fn changes(logs: &Logs, topic: TopicId) -> impl Iterator<Item = Time> {
    let plan = logs.plan(topic);
    plan.rates[1..].iter().map(|rate| rate.0).chain(plan.widths[1..].iter().map(|width| width.0))
}
