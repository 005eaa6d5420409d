//! Every stall of a run.

use trace::{ConsumerId, PartitionId, Time};

use crate::packed::Packed;
use crate::{Span, StallCause};

#[derive(Clone, Debug, Default)]
pub struct Stalls {
    pub(crate) parts: Packed,
    len: usize,
    /// Of equally long ones, the last to start.
    pub longest: Option<Stall>,
    /// The first of each cause's longest parts.
    pub longest_parts: Vec<StallPart>,
}

/// One unbroken stall of one partition.
#[derive(Clone, Debug, PartialEq)]
pub struct Stall {
    pub partition: PartitionId,
    pub start: Time,
    pub end: Time,
    /// The run ended first.
    pub open: bool,
    /// The cause and holder of its longest part.
    pub cause: StallCause,
    pub holder: Option<ConsumerId>,
    /// Its causes, one after another, with no gap.
    pub parts: Vec<StallPart>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct StallPart {
    pub start: Time,
    pub end: Time,
    pub cause: StallCause,
    pub holder: Option<ConsumerId>,
}

/// The flags of a packed part. Its holder and cause are in the bits above them.
const LAST: u64 = 1;
const OPEN: u64 = 2;
const FLAG_BITS: u32 = 2;
const CAUSES: u64 = StallCause::ALL.len() as u64;

impl Stalls {
    pub(crate) fn new(partitions: usize) -> Self {
        Self { parts: Packed::new(partitions), ..Self::default() }
    }

    pub fn len(&self) -> usize {
        self.len
    }

    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// By partition, then start.
    pub fn iter(&self) -> impl Iterator<Item = Stall> {
        self.parts.partitions().flat_map(|partition| self.of(partition))
    }

    /// In order of start.
    pub fn of(&self, partition: PartitionId) -> impl Iterator<Item = Stall> {
        let mut spans = self.parts.of(partition);
        std::iter::from_fn(move || {
            let mut parts = Vec::new();
            loop {
                let Span { start, end, state } = spans.next()?;
                let (holder, cause) = ((state >> FLAG_BITS) / CAUSES, (state >> FLAG_BITS) % CAUSES);
                let holder = holder.checked_sub(1).map(|id| ConsumerId(id as u32));
                parts.push(StallPart { start, end, cause: StallCause::ALL[cause as usize], holder });
                if state & LAST != 0 {
                    return Stall::new(partition, parts, state & OPEN != 0);
                }
            }
        })
    }

    /// With no parts, there was no stall.
    pub(crate) fn push(&mut self, partition: PartitionId, parts: &[StallPart], open: bool) {
        let (Some(first), Some(last)) = (parts.first(), parts.last()) else { return };
        for &part @ StallPart { start, end, cause, holder } in parts {
            let flags = if end == last.end { LAST | (OPEN * u64::from(open)) } else { 0 };
            let why = holder.map_or(0, |holder| u64::from(holder.0) + 1) * CAUSES + cause as u64;
            self.parts.push(partition, Span { start, end, state: why << FLAG_BITS | flags });
            match self.longest_parts.iter_mut().find(|known| known.cause == cause) {
                Some(known) if end - start > known.end - known.start => *known = part,
                Some(_) => {}
                None => self.longest_parts.push(part),
            }
        }
        self.len += 1;
        let rank = (last.end - first.start, first.start, partition);
        if self.longest.as_ref().is_none_or(|it| rank > (it.end - it.start, it.start, it.partition)) {
            self.longest = Stall::new(partition, parts.to_vec(), open);
        }
    }
}

impl Stall {
    fn new(partition: PartitionId, parts: Vec<StallPart>, open: bool) -> Option<Self> {
        let &StallPart { cause, holder, .. } = parts.iter().max_by_key(|part| part.end - part.start)?;
        Some(Self { partition, start: parts.first()?.start, end: parts.last()?.end, open, cause, holder, parts })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn stalls_that_touch_stay_apart_and_keep_their_parts() {
        let part = |start, end, cause, holder| StallPart { start: Time(start), end: Time(end), cause, holder };
        let mut stalls = Stalls::new(2);
        for (round, cause) in (0..).zip(StallCause::ALL) {
            let (at, holder) = (round * 10, Some(ConsumerId(u32::MAX)));
            let parts = [part(at, at + 7, cause, holder), part(at + 7, at + 10, StallCause::NoHolder, None)];
            stalls.push(PartitionId(1), &parts, round % 2 == 1);

            let (start, end, open, parts) = (Time(at), Time(at + 10), round % 2 == 1, parts.to_vec());
            let stall = Some(Stall { partition: PartitionId(1), start, end, open, cause, holder, parts });
            assert_eq!((&stalls.iter().nth(round as usize), &stalls.longest), (&stall, &stall));
        }
        assert_eq!([stalls.len(), stalls.iter().count(), stalls.longest_parts.len()], [StallCause::ALL.len(); 3]);
    }
}
