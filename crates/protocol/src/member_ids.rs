//! Member ids: drawn at random, or those that a real run's members had.

use std::collections::{BTreeMap, VecDeque};
use std::rc::Rc;

use rand::Rng;
use trace::{ConsumerId, Protocol, Stream};

use crate::wire::MemberId;

/// Java's `HashMap` starts with this many bins, and doubles them when it is three quarters full.
const FIRST_BINS: u32 = 16;
/// A KIP-848 group keeps its members in a `TimelineHashMap`, which orders them by their hash times this.
const FIBONACCI: u64 = 0x9e37_79b9_7f4a_7c15;

#[derive(Debug)]
pub(crate) struct MemberIds {
    chance: Stream,
    pinned: BTreeMap<ConsumerId, VecDeque<Rc<str>>>,
    bins: u32,
    pinned_so_far: u16,
}

impl MemberIds {
    pub fn new(chance: Stream) -> Self {
        Self { chance, pinned: BTreeMap::new(), bins: FIRST_BINS, pinned_so_far: 0 }
    }

    /// The consumer gets these ids in turn, and random ones after them. The group has up to `members`.
    pub fn pin(&mut self, consumer: ConsumerId, ids: &[String], members: u32) {
        self.bins = members.saturating_mul(4).div_ceil(3).next_power_of_two().max(FIRST_BINS);
        self.pinned.insert(consumer, ids.iter().map(|id| id.as_str().into()).collect());
    }

    pub fn next(&mut self, consumer: ConsumerId, prefix: &str) -> MemberId {
        let pinned = self.next_pinned(consumer, Protocol::Classic);
        pinned.unwrap_or_else(|| MemberId::new(consumer, prefix, self.chance.next_u64()))
    }

    /// A pinned id has the place that it has in Kafka's `HashMap` of members: by bin, and then as they were put in.
    pub fn next_pinned(&mut self, consumer: ConsumerId, protocol: Protocol) -> Option<MemberId> {
        let text = self.pinned.get_mut(&consumer)?.pop_front()?;
        self.pinned_so_far = self.pinned_so_far.checked_add(1)?;
        let hash = text.encode_utf16().fold(0u32, |hash, unit| hash.wrapping_mul(31).wrapping_add(unit.into()));
        let bin = u64::from(hash ^ (hash >> 16)) << (u64::BITS - self.bins.ilog2());
        let in_bin = match protocol {
            Protocol::Classic => 0,
            Protocol::Consumer => (hash as i32 as u64).wrapping_mul(FIBONACCI) >> 48,
        };
        Some(MemberId { consumer, uuid: bin | in_bin << 16 | u64::from(self.pinned_so_far), text })
    }
}

#[cfg(test)]
mod tests {
    use trace::{Purpose, stream};

    use super::*;

    fn in_hash_order(count: u32) -> String {
        let mut ids = MemberIds::new(stream(1, Purpose::MemberId, 0));
        let mut all = Vec::from_iter((0..count).map(|number| {
            ids.pin(ConsumerId(number), &[format!("worker-{}-f00d", number * 37)], count);
            ids.next(ConsumerId(number), "worker")
        }));
        all.sort_by_key(|id| id.uuid);
        Vec::from_iter(all.iter().map(|id| id.consumer.0.to_string())).join(" ")
    }

    /// As Java 17 printed the keys of a `HashMap` that these were put into.
    #[test]
    fn pinned_ids_come_in_the_order_of_a_java_hash_map() {
        assert_eq!(in_hash_order(12), "3 2 0 10 5 9 4 11 1 6 7 8");
        assert_eq!(in_hash_order(13), "3 2 0 5 9 4 6 7 8 10 12 11 1");
    }
}
