//! Who holds each partition, and from that its stalls and handovers.

use std::collections::BTreeMap;
use std::ops::Range;

use smallvec::SmallVec;
use trace::{ConsumerId, PartitionId, Time};

use crate::members::Members;
use crate::{Holding, Holdings, StallCause, StallPart, Stalls};

#[derive(Default)]
pub struct Ownership {
    partitions: Vec<Custody>,
    /// The handlers that are on a poison or a failing record.
    stuck: BTreeMap<(PartitionId, ConsumerId), StallCause>,
    counted: usize,
    stalled: usize,
    all_stalled_since: Option<Time>,
    /// The moments at which the first stall opened or the last closed, until somebody takes them.
    pub any_stalled: Vec<(Time, bool)>,
    pub longest_stall: Time,
    /// Sums over many partitions can outgrow [`Time`].
    pub stalled_micros: [i128; StallCause::ALL.len()],
    pub group_pause: Time,
    pub longest_handover: Time,
    pub moved: i64,
    pub settled_at: Time,
    pub books: Option<Books>,
}

/// What only a full history needs.
pub struct Books {
    pub stalls: Stalls,
    pub holdings: Holdings,
    /// For each partition, the finished parts of its open stall.
    open_parts: Vec<Vec<StallPart>>,
}

#[derive(Clone, Default)]
struct Custody {
    /// The last two consumers that came to hold it, with when they did.
    last: Option<(ConsumerId, Time)>,
    before_last: Option<(ConsumerId, Time)>,
    /// All that hold it by their own view, with since when. The newest is last.
    holders: SmallVec<[(ConsumerId, Time); 1]>,
    released_at: Option<Time>,
    /// It exists and its topic is subscribed to.
    counts: bool,
    /// For how many reasons its leader gives no new record.
    unavailable: u32,
    stall: Option<OpenStall>,
    last_stall: Range<Time>,
}

#[derive(Clone, Copy)]
pub struct OpenStall {
    pub start: Time,
    pub cause: StallCause,
    pub holder: Option<ConsumerId>,
    /// When it got this cause and holder.
    pub part_start: Time,
}

impl Ownership {
    pub fn new(partitions: usize, full: bool) -> Self {
        let books = full.then(|| Books::new(partitions));
        Self { partitions: vec![Custody::default(); partitions], books, ..Self::default() }
    }

    pub fn last_holder(&self, partition: PartitionId) -> Option<ConsumerId> {
        self.partitions[partition.index()].last.map(|last| last.0)
    }

    /// The partition's latest stall that is over.
    pub fn last_stall(&self, partition: PartitionId) -> Range<Time> {
        self.partitions[partition.index()].last_stall.clone()
    }

    /// Since when another has held the partition, unless this consumer was the last to get it.
    #[inline]
    pub fn superseded_at(&self, partition: PartitionId, consumer: ConsumerId) -> Option<Time> {
        let custody = &self.partitions[partition.index()];
        let (_, since) = custody.last.filter(|last| last.0 != consumer)?;
        Some(custody.before_last.filter(|before| before.0 != consumer).map_or(since, |before| before.1))
    }

    pub fn counts(&self, partition: PartitionId) -> bool {
        self.partitions[partition.index()].counts
    }

    pub fn counted(&self) -> impl Iterator<Item = (PartitionId, Option<OpenStall>)> {
        (0..).map(PartitionId).zip(&self.partitions).filter(|(_, one)| one.counts).map(|(id, one)| (id, one.stall))
    }

    pub fn set_counts(&mut self, at: Time, partition: PartitionId, counts: bool, members: &Members) {
        let custody = &mut self.partitions[partition.index()];
        self.counted = self.counted + usize::from(counts) - usize::from(custody.counts);
        custody.counts = counts;
        if !counts {
            custody.released_at = None;
        }
        self.review(at, partition, members);
        self.review_pause(at);
    }

    /// A revoke or lost callback began.
    pub fn release(&mut self, at: Time, consumer: ConsumerId, partitions: &[PartitionId], members: &mut Members) {
        for &partition in partitions {
            self.end_holdings(at, partition, |holder| holder == consumer);
            let custody = &mut self.partitions[partition.index()];
            if custody.counts && custody.last.is_some_and(|last| last.0 == consumer) {
                custody.released_at = Some(at);
            }
            self.review(at, partition, members);
        }
        if !partitions.is_empty() {
            members[consumer].held.retain(|partition| self.partitions[partition.index()].is_held_by(consumer));
        }
    }

    /// An assign callback ended.
    pub fn take(&mut self, at: Time, consumer: ConsumerId, partition: PartitionId, members: &mut Members) {
        self.end_holdings(at, partition, |holder| members[holder].exit.is_some());
        let custody = &mut self.partitions[partition.index()];
        if !custody.is_held_by(consumer) {
            custody.holders.push((consumer, at));
            members[consumer].held.push(partition);
        }
        self.longest_handover = self.longest_handover.max(at - custody.released_at.take().unwrap_or(at));
        self.settled_at = at;
        let last = custody.last.map(|last| last.0);
        self.moved += i64::from(last.is_some_and(|last| members[last].member != members[consumer].member));
        if last != Some(consumer) {
            custody.before_last = custody.last.replace((consumer, at));
        }
        self.review(at, partition, members);
    }

    fn end_holdings(&mut self, end: Time, partition: PartitionId, ends: impl Fn(ConsumerId) -> bool) {
        self.partitions[partition.index()].holders.retain(|&mut (consumer, start)| {
            let ends = ends(consumer);
            if let Some(books) = self.books.as_mut().filter(|_| ends && end > start) {
                books.holdings.push(Holding { partition, consumer, start, end });
            }
            !ends
        });
    }

    pub fn set_stuck(
        &mut self,
        at: Time,
        partition: PartitionId,
        consumer: ConsumerId,
        stuck: Option<StallCause>,
        members: &Members,
    ) {
        self.stuck.remove(&(partition, consumer));
        self.stuck.extend(stuck.map(|cause| ((partition, consumer), cause)));
        self.review(at, partition, members);
    }

    pub fn set_unavailable(&mut self, at: Time, partition: PartitionId, began: bool, members: &Members) {
        let reasons = &mut self.partitions[partition.index()].unavailable;
        *reasons = if began { *reasons + 1 } else { reasons.saturating_sub(1) };
        self.review(at, partition, members);
    }

    /// The consumer began or ceased to serve what it holds.
    pub fn review_holder(&mut self, at: Time, consumer: ConsumerId, members: &Members) {
        for &partition in &members[consumer].held {
            self.review(at, partition, members);
        }
    }

    fn review(&mut self, at: Time, partition: PartitionId, members: &Members) {
        let custody = &self.partitions[partition.index()];
        let cause_of = |&(holder, _): &(ConsumerId, Time)| {
            members[holder]
                .stall_cause()
                .or_else(|| self.stuck.get(&(partition, holder)).copied())
                .zip(Some(Some(holder)))
        };
        let why = match custody.holders.last() {
            _ if custody.counts && custody.unavailable > 0 => Some((StallCause::Broker, None)),
            _ if !custody.counts || custody.holders.iter().any(|holder| cause_of(holder).is_none()) => None,
            Some(newest) => cause_of(newest),
            None => Some((StallCause::NoHolder, None)),
        };
        if why != custody.stall.map(|stall| (stall.cause, stall.holder)) {
            self.set_stall(at, partition, why, false);
        }
    }

    fn set_stall(&mut self, at: Time, id: PartitionId, why: Option<(StallCause, Option<ConsumerId>)>, open: bool) {
        let stall = &mut self.partitions[id.index()].stall;
        let (old, start) = (*stall, stall.map_or(at, |stall| stall.start));
        *stall = why.map(|(cause, holder)| OpenStall { start, cause, holder, part_start: at });
        if let Some(OpenStall { cause, holder, part_start, .. }) = old {
            self.stalled_micros[cause as usize] += i128::from((at - part_start).0);
            self.longest_stall = self.longest_stall.max(at - start);
            if at > start {
                self.partitions[id.index()].last_stall = start..at;
            }
            if let Some(books) = &mut self.books {
                books.add_part(id, StallPart { start: part_start, end: at, cause, holder });
                if why.is_none() {
                    books.close_stall(id, open);
                }
            }
        }
        let was_any = self.stalled > 0;
        self.stalled = self.stalled + usize::from(why.is_some()) - usize::from(old.is_some());
        if was_any != (self.stalled > 0) && self.any_stalled.pop_if(|last| last.0 == at).is_none() {
            self.any_stalled.push((at, !was_any));
        }
        self.review_pause(at);
    }

    fn review_pause(&mut self, at: Time) {
        if self.stalled > 0 && self.stalled == self.counted {
            self.all_stalled_since.get_or_insert(at);
        } else if let Some(since) = self.all_stalled_since.take() {
            self.group_pause += at - since;
        }
    }

    /// Books all that is open at that moment, and hands the books over. Holdings and stalls themselves go on.
    pub fn close(&mut self, end: Time) -> Option<Books> {
        for (partition, custody) in (0..).map(PartitionId).zip(&self.partitions) {
            self.longest_handover = self.longest_handover.max(end - custody.released_at.unwrap_or(end));
            if let Some(books) = &mut self.books {
                let holdings = custody.holders.iter().filter(|&&(_, start)| end > start);
                holdings
                    .for_each(|&(consumer, start)| books.holdings.push(Holding { partition, consumer, start, end }));
            }
        }
        let open: Vec<_> = self.counted().filter(|(_, stall)| stall.is_some()).collect();
        open.iter().for_each(|&(partition, _)| self.set_stall(end, partition, None, true));
        for (partition, stall) in open {
            self.set_stall(end, partition, stall.map(|stall| (stall.cause, stall.holder)), false);
            self.partitions[partition.index()].stall = stall.map(|stall| OpenStall { part_start: end, ..stall });
        }
        self.books.take()
    }
}

impl Custody {
    fn is_held_by(&self, consumer: ConsumerId) -> bool {
        self.holders.iter().any(|holder| holder.0 == consumer)
    }
}

impl Books {
    fn new(partitions: usize) -> Self {
        let open_parts = vec![Vec::new(); partitions];
        Self { stalls: Stalls::new(partitions), holdings: Holdings::new(partitions), open_parts }
    }

    fn add_part(&mut self, partition: PartitionId, part: StallPart) {
        let parts = &mut self.open_parts[partition.index()];
        match parts.last_mut() {
            _ if part.end == part.start => {}
            Some(last) if (last.cause, last.holder) == (part.cause, part.holder) => last.end = part.end,
            _ => parts.push(part),
        }
    }

    fn close_stall(&mut self, partition: PartitionId, open: bool) {
        let parts = &mut self.open_parts[partition.index()];
        self.stalls.push(partition, parts, open);
        parts.clear();
    }
}
