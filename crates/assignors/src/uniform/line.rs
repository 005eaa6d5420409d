//! The order in which one topic's subscribers give and take partitions.

/// The subscribers, lined up once by load. Takers come from the light end and givers from the heavy end, in passes:
/// each pass moves its end's level by one, and takes in the members that stand at the new level.
pub(super) struct Line {
    members: Vec<u32>,
    /// The takers are `members[..takers_end]`, drawn from the left.
    takers_end: usize,
    next_taker: usize,
    taker_level: usize,
    /// The givers are `members[givers_start..givers_end]`, drawn from the right.
    givers_start: usize,
    givers_end: usize,
    last_giver: usize,
    giver_level: usize,
}

impl Line {
    /// `subscribers` must be ascending and not empty.
    pub fn new(subscribers: &[u32], loads: &[usize]) -> Self {
        let mut members = subscribers.to_vec();
        members.sort_by_key(|&member| loads[member as usize]);
        let end = members.len();
        Self {
            members,
            takers_end: 0,
            next_taker: 0,
            taker_level: 0,
            givers_start: end,
            givers_end: end,
            last_giver: end,
            giver_level: 0,
        }
    }

    /// Whether a move between the latest giver and taker would improve the balance.
    pub fn is_uneven(&self) -> bool {
        self.giver_level >= self.taker_level + 2
    }

    pub fn next_taker(&mut self, loads: &[usize]) -> usize {
        if self.next_taker == self.takers_end {
            self.taker_level = if self.takers_end == 0 { self.load(0, loads) } else { self.taker_level + 1 };
            while self.takers_end < self.members.len() && self.load(self.takers_end, loads) == self.taker_level {
                self.takers_end += 1;
            }
            self.next_taker = 0;
        }
        self.next_taker += 1;
        self.members[self.next_taker - 1] as usize
    }

    /// Draws givers until `offer` finds that one has something to give. Those that have nothing drop out.
    pub fn next_gift<T>(&mut self, loads: &[usize], mut offer: impl FnMut(usize) -> Option<T>) -> Option<T> {
        loop {
            if self.last_giver == self.givers_start {
                self.giver_level = if self.givers_start == self.givers_end {
                    self.load(self.givers_start.checked_sub(1)?, loads)
                } else {
                    self.giver_level.checked_sub(1)?
                };
                while self.givers_start > 0 && self.load(self.givers_start - 1, loads) == self.giver_level {
                    self.givers_start -= 1;
                }
                self.last_giver = self.givers_end;
            }
            self.last_giver -= 1;
            if let Some(gift) = offer(self.members[self.last_giver] as usize) {
                return Some(gift);
            }
            self.givers_end -= 1;
            self.members.swap(self.last_giver, self.givers_end);
        }
    }

    fn load(&self, place: usize, loads: &[usize]) -> usize {
        loads[self.members[place] as usize]
    }
}
