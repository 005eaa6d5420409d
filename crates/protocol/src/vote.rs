//! Which assignor a group uses.

use trace::{Assignor, BrokerConfig};

/// How many members name each assignor.
#[derive(Clone, Debug, Default)]
pub struct Tally([usize; Assignor::ALL.len()]);

impl Tally {
    pub fn add(&mut self, assignors: &[Assignor]) {
        Assignor::ALL.iter().filter(|one| assignors.contains(one)).for_each(|&one| self.0[one as usize] += 1);
    }

    pub fn remove(&mut self, assignors: &[Assignor]) {
        Assignor::ALL.iter().filter(|one| assignors.contains(one)).for_each(|&one| self.0[one as usize] -= 1);
    }

    pub fn of(&self, assignor: Assignor) -> usize {
        self.0[assignor as usize]
    }

    /// Under KIP-848 members that name no assignor do not vote. If none does, the broker's first is used.
    pub fn server_assignor(&self, broker: &BrokerConfig) -> Assignor {
        self.winner().or(broker.consumer_assignors.first().copied()).unwrap_or(Assignor::Uniform)
    }

    /// Kafka breaks a tie by the hash of the names. Here the first in [`Assignor::ALL`] wins.
    fn winner(&self) -> Option<Assignor> {
        Assignor::ALL.into_iter().rev().filter(|&one| self.of(one) > 0).max_by_key(|&one| self.of(one))
    }
}

/// Each classic member votes for the first assignor in its list that all support.
pub fn classic<'a>(
    lists: impl Iterator<Item = &'a [Assignor]>,
    all_support: impl Fn(Assignor) -> bool,
) -> Option<Assignor> {
    let mut votes = Tally::default();
    lists.for_each(|list| votes.add(list.iter().copied().find(|&one| all_support(one)).as_slice()));
    votes.winner()
}
