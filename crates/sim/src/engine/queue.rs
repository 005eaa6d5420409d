use std::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};

use trace::Time;

/// A key is the time, a sequence number and where the thing is kept, so that the heap moves few bytes.
const SLOT_BITS: u32 = 28;
const SEQUENCE_BITS: u32 = 44;

/// Things that are due, in order of time and then of scheduling.
#[derive(Debug)]
pub struct Queue<T> {
    heap: BinaryHeap<Reverse<u128>>,
    /// Sorted runs. Most messages arrive in the order in which they were sent, and so need no heap.
    runs: [VecDeque<u128>; 2],
    slots: Vec<Option<T>>,
    free: Vec<usize>,
    sequence: u128,
}

impl<T> Queue<T> {
    pub fn new() -> Self {
        Self { heap: BinaryHeap::new(), runs: Default::default(), slots: Vec::new(), free: Vec::new(), sequence: 0 }
    }

    /// `at` is not before t = 0.
    pub fn push(&mut self, at: Time, due: T) {
        let key = self.key(at, due);
        self.heap.push(Reverse(key));
    }

    /// The same, for a thing that is likely due no sooner than the last of its kind.
    pub fn push_in_order(&mut self, at: Time, due: T) {
        let key = self.key(at, due);
        match self.runs.iter_mut().find(|run| run.back().is_none_or(|&last| last < key)) {
            Some(run) => run.push_back(key),
            None => self.heap.push(Reverse(key)),
        }
    }

    fn key(&mut self, at: Time, due: T) -> u128 {
        let slot = self.free.pop().unwrap_or_else(|| {
            self.slots.push(None);
            self.slots.len() - 1
        });
        self.slots[slot] = Some(due);
        self.sequence += 1;
        ((at.0 as u128) << SEQUENCE_BITS | self.sequence) << SLOT_BITS | slot as u128
    }

    /// The next thing, unless it is due after `until`.
    pub fn pop(&mut self, until: Time) -> Option<(Time, T)> {
        let front = |run: &VecDeque<u128>| run.front().copied().unwrap_or(u128::MAX);
        let (first, second) = (front(&self.runs[0]), front(&self.runs[1]));
        let key = self.heap.peek().map_or(u128::MAX, |top| top.0).min(first).min(second);
        let at = Time((key >> (SEQUENCE_BITS + SLOT_BITS)) as i64);
        if key == u128::MAX || at > until {
            return None;
        }
        match [first, second].iter().position(|&front| front == key) {
            Some(run) => drop(self.runs[run].pop_front()),
            None => drop(self.heap.pop()),
        }
        let slot = key as usize & ((1 << SLOT_BITS) - 1);
        self.free.push(slot);
        Some((at, self.slots[slot].take()?))
    }
}
