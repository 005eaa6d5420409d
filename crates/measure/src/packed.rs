//! Spans of time in about ten bytes each. An eager group adds two for every partition in every rebalance.

use trace::{PartitionId, Time};

use crate::Span;

/// A list for each partition. A span is three varints: its end less that of the one before, its length and its state.
#[derive(Clone, Debug, Default)]
pub struct Packed {
    lists: Vec<List>,
    pub len: usize,
}

#[derive(Clone, Debug, Default)]
struct List {
    bytes: Vec<u8>,
    last_end: Time,
}

impl Packed {
    pub fn new(partitions: usize) -> Self {
        Self { lists: vec![List::default(); partitions], len: 0 }
    }

    /// A partition's spans come in the order in which they end.
    pub fn push(&mut self, partition: PartitionId, Span { start, end, state }: Span<u64>) {
        let List { bytes, last_end } = &mut self.lists[partition.index()];
        for mut number in [(end - *last_end).0 as u64, (end - start).0 as u64, state] {
            while number >= 0x80 {
                bytes.push(number as u8 | 0x80);
                number >>= 7;
            }
            bytes.push(number as u8);
        }
        *last_end = end;
        self.len += 1;
    }

    pub fn of(&self, partition: PartitionId) -> impl Iterator<Item = Span<u64>> {
        let varints = self.lists[partition.index()].bytes.split_inclusive(|&byte| byte < 0x80);
        let mut numbers = varints.map(|bytes| bytes.iter().rfold(0, |high, &byte| high << 7 | u64::from(byte & 0x7f)));
        let mut end = Time::ZERO;
        std::iter::from_fn(move || {
            end += Time(numbers.next()? as i64);
            Some(Span { start: end - Time(numbers.next()? as i64), end, state: numbers.next()? })
        })
    }

    pub fn partitions(&self) -> impl Iterator<Item = PartitionId> + use<> {
        (0..self.lists.len() as u32).map(PartitionId)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spans_come_back_as_they_went_in() {
        let year = Time::from_secs(366 * 86_400);
        let ends = [(Time(0), Time(127), 0), (Time(127), Time(255), 128), (Time(1), year, u64::MAX), (year, year, 7)];
        let (spans, mut packed) = (ends.map(|(start, end, state)| Span { start, end, state }), Packed::new(2));
        spans.into_iter().for_each(|span| packed.push(PartitionId(1), span));
        assert_eq!((packed.of(PartitionId(0)).count(), Vec::from_iter(packed.of(PartitionId(1)))), (0, spans.into()));
    }

    #[test]
    fn a_stall_of_seconds_a_minute_after_the_last_takes_ten_bytes() {
        let mut packed = Packed::new(1);
        for end in (1..=1_000).map(|minute| Time::from_secs(60 * minute)) {
            packed.push(PartitionId(0), Span { start: end - Time::from_secs(3), end, state: 10_000 });
        }
        assert_eq!(packed.lists[0].bytes.len(), 10_000);
    }
}
