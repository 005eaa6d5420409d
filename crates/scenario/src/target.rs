use std::collections::BTreeSet;

use trace::PoolId;

use crate::Occurrence;

/// The members that an event acts on.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Target {
    Named(Vec<Named>),
    /// The classic group's leader. A group without one gives its first member.
    Leader,
    Random,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Named {
    Pool(PoolId),
    /// A member, `worker-3`. Where a pod has several, this names `worker-3-0`, `worker-3-1` and so on.
    Member(PoolId, String),
}

/// A running consumer, as a target sees it.
#[derive(Clone, Copy, Debug)]
pub struct Live<'a> {
    pub name: &'a str,
    pub pool: PoolId,
    pub leader: bool,
}

impl Target {
    /// The pools that it names as a whole, each once.
    pub fn pools(&self) -> impl Iterator<Item = PoolId> {
        let names = if let Self::Named(names) = self { names.as_slice() } else { &[] };
        let whole = names.iter().filter(|named| matches!(named, Named::Pool(_)));
        whole.map(Named::pool).collect::<BTreeSet<_>>().into_iter()
    }

    /// The indexes in `live` of those that are hit this time. The order of `live` does not change who is hit.
    pub fn resolve(&self, occurrence: &Occurrence, live: &[Live<'_>]) -> Vec<usize> {
        let mut all: Vec<usize> = (0..live.len()).collect();
        let rank = |&index: &usize| (live[index].pool, live[index].name.len(), live[index].name);
        match self {
            Self::Named(names) => {
                all.retain(|&index| names.iter().any(|named| named.covers(&live[index])));
                all
            }
            _ if live.is_empty() => all,
            Self::Leader => Vec::from_iter(all.into_iter().min_by_key(|index| (!live[*index].leader, rank(index)))),
            Self::Random => {
                let place = (u64::from(occurrence.chance) * live.len() as u64) >> 32;
                vec![*all.select_nth_unstable_by_key(place as usize, rank).1]
            }
        }
    }
}

impl Named {
    pub fn pool(&self) -> PoolId {
        let (Self::Pool(pool) | Self::Member(pool, _)) = self;
        *pool
    }

    fn covers(&self, member: &Live<'_>) -> bool {
        match self {
            Self::Pool(pool) => member.pool == *pool,
            Self::Member(pool, name) => {
                member.pool == *pool
                    && member.name.strip_prefix(name).is_some_and(|rest| rest.is_empty() || rest.starts_with('-'))
            }
        }
    }
}
