use std::cmp::Reverse;
use std::collections::BinaryHeap;

use trace::Time;

/// Things that are due, in order of time and then of scheduling.
#[derive(Debug)]
pub struct Queue<T> {
    /// Time and sequence number in one key, and where the thing is kept, so that the heap moves few bytes.
    heap: BinaryHeap<Reverse<(u128, u32)>>,
    slots: Vec<Option<T>>,
    free: Vec<u32>,
    sequence: u64,
}

impl<T> Queue<T> {
    pub fn new() -> Self {
        Self { heap: BinaryHeap::new(), slots: Vec::new(), free: Vec::new(), sequence: 0 }
    }

    /// `at` is not before t = 0.
    pub fn push(&mut self, at: Time, due: T) {
        let slot = self.free.pop().unwrap_or_else(|| {
            self.slots.push(None);
            self.slots.len() as u32 - 1
        });
        self.slots[slot as usize] = Some(due);
        self.sequence += 1;
        self.heap.push(Reverse(((at.0 as u128) << 64 | u128::from(self.sequence), slot)));
    }

    /// The next thing, unless it is due after `until`.
    pub fn pop(&mut self, until: Time) -> Option<(Time, T)> {
        let &Reverse((key, slot)) = self.heap.peek()?;
        let at = Time((key >> 64) as i64);
        if at > until {
            return None;
        }
        self.heap.pop();
        self.free.push(slot);
        Some((at, self.slots[slot as usize].take()?))
    }
}
