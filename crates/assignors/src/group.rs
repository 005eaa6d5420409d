//! An assignor's input, and the views of it that several assignors need.

use crate::TopicPartition;

/// A member of the group, as its leader or coordinator sees it.
#[derive(Clone, Copy, Debug)]
pub struct Member<'a> {
    /// The member id. Ids compare as strings: `w-10` comes before `w-2`.
    pub id: &'a str,
    /// A static member's `group.instance.id`.
    pub instance_id: Option<&'a str>,
    /// The subscribed topics, ascending. An index past the last topic stands for one that does not exist.
    pub topics: &'a [u32],
    /// What the member owned, ascending; for `uniform`, its previous target. Unknown partitions are ignored.
    pub owned: &'a [TopicPartition],
    /// The generation in which it was given `owned`, or -1. The sticky assignors settle rival claims by it.
    pub generation: i32,
}

impl<'a> Member<'a> {
    /// A dynamic member that joins for the first time.
    pub fn new(id: &'a str, topics: &'a [u32]) -> Self {
        Self { id, instance_id: None, topics, owned: &[], generation: -1 }
    }

    pub(crate) fn subscribes_to(&self, topic: u32) -> bool {
        self.topics.binary_search(&topic).is_ok()
    }
}

/// The topics and at least one member. Inside the crate, a member is its index in `members`.
pub(crate) struct Group<'a> {
    pub members: &'a [Member<'a>],
    pub topics: Vec<Topic>,
    /// Whether all members list the same topics, counting those that do not exist.
    pub same_subscriptions: bool,
}

#[derive(Clone, Copy)]
pub(crate) struct Topic {
    /// Zero if nobody subscribes: there is nothing to assign.
    pub partitions: usize,
    pub subscribers: usize,
}

impl<'a> Group<'a> {
    pub fn new(partition_counts: &[u32], members: &'a [Member<'a>]) -> Self {
        let first = members[0].topics;
        let same_subscriptions = members.iter().all(|m| std::ptr::eq(m.topics, first) || m.topics == first);
        let (distinct, weight) = if same_subscriptions { (&members[..1], members.len()) } else { (members, 1) };

        let mut topics = vec![Topic { partitions: 0, subscribers: 0 }; partition_counts.len()];
        for member in distinct {
            for &index in member.topics {
                if let Some(topic) = topics.get_mut(index as usize) {
                    topic.partitions = partition_counts[index as usize] as usize;
                    topic.subscribers += weight;
                }
            }
        }
        Self { members, topics, same_subscriptions }
    }

    pub fn partitions(&self) -> usize {
        self.topics.iter().map(|topic| topic.partitions).sum()
    }

    /// The topics that have something to assign, ascending.
    pub fn live_topics(&self) -> impl Iterator<Item = usize> {
        (0..self.topics.len()).filter(|&topic| self.topics[topic].partitions > 0)
    }

    pub fn sort_by_id(&self, members: &mut [usize]) {
        members.sort_unstable_by(|&a, &b| self.members[a].id.cmp(self.members[b].id).then(a.cmp(&b)));
    }

    pub fn id_order(&self) -> Vec<usize> {
        let mut order: Vec<usize> = (0..self.members.len()).collect();
        self.sort_by_id(&mut order);
        order
    }

    /// Static members first, by instance id, so that their places survive a restart; then the rest by member id.
    pub fn static_order(&self) -> Vec<usize> {
        let mut order = self.id_order();
        if self.members.iter().any(|member| member.instance_id.is_some()) {
            order.sort_by_key(|&member| {
                let instance_id = self.members[member].instance_id;
                (instance_id.is_none(), instance_id)
            });
        }
        order
    }

    /// For each topic, the places in `order` of its subscribers, ascending.
    pub fn subscribers(&self, order: impl Iterator<Item = usize>) -> Vec<Vec<u32>> {
        let mut lists: Vec<Vec<u32>> = self.topics.iter().map(|topic| Vec::with_capacity(topic.subscribers)).collect();
        for (place, member) in (0..).zip(order) {
            for &topic in self.members[member].topics {
                if let Some(list) = lists.get_mut(topic as usize) {
                    list.push(place);
                }
            }
        }
        lists
    }
}
