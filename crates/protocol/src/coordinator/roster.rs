use std::collections::BTreeMap;
use std::rc::Rc;

use trace::ErrorCode;

use crate::wire::Identity;

/// A group's members, in hash order, by the random part of their ids and by instance id.
#[derive(Clone, Debug)]
pub struct Roster<M> {
    /// Ascending. Members are looked up and gone through far more often than they come and go.
    keys: Vec<u64>,
    /// Boxed, so that one that comes or goes moves few bytes.
    members: Vec<Box<M>>,
    instances: BTreeMap<Rc<str>, u64>,
}

pub trait Listed {
    fn identity(&self) -> &Identity;

    fn key(&self) -> u64 {
        self.identity().id.uuid
    }
}

impl<M> Default for Roster<M> {
    fn default() -> Self {
        Self { keys: Vec::new(), members: Vec::new(), instances: BTreeMap::new() }
    }
}

impl<M: Listed> Roster<M> {
    pub fn insert(&mut self, member: M) {
        if let Some(instance) = &member.identity().instance_id {
            self.instances.insert(instance.clone(), member.key());
        }
        let place = self.keys.partition_point(|&key| key < member.key());
        self.keys.insert(place, member.key());
        self.members.insert(place, Box::new(member));
    }

    pub fn remove(&mut self, key: u64) -> Option<M> {
        let place = self.place_of(key)?;
        self.keys.remove(place);
        let member = self.members.remove(place);
        if let Some(instance) = &member.identity().instance_id {
            self.instances.remove(instance);
        }
        Some(*member)
    }

    fn place_of(&self, key: u64) -> Option<usize> {
        self.keys.binary_search(&key).ok()
    }

    pub fn get(&self, key: u64) -> Option<&M> {
        self.place_of(key).map(|place| &*self.members[place])
    }

    pub fn get_mut(&mut self, key: u64) -> Option<&mut M> {
        self.place_of(key).map(|place| &mut *self.members[place])
    }

    /// The member that has this instance id now.
    pub fn holder_of(&self, instance: Option<&str>) -> Option<&M> {
        self.get(*self.instances.get(instance?)?)
    }

    /// The check that every request starts with.
    pub fn validate(&mut self, who: &Identity) -> Result<&mut M, ErrorCode> {
        let taken = || who.instance_id.as_ref().is_some_and(|instance| self.instances.contains_key(instance));
        match self.place_of(who.id.uuid) {
            Some(place) => Ok(&mut self.members[place]),
            None if taken() => Err(ErrorCode::FencedInstanceId),
            None => Err(ErrorCode::UnknownMemberId),
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = &M> {
        self.members.iter().map(|member| &**member)
    }

    pub fn iter_mut(&mut self) -> impl Iterator<Item = &mut M> {
        self.members.iter_mut().map(|member| &mut **member)
    }

    pub fn keys_where(&self, wanted: impl Fn(&M) -> bool) -> Vec<u64> {
        self.iter().filter(|member| wanted(member)).map(Listed::key).collect()
    }

    pub fn len(&self) -> usize {
        self.members.len()
    }

    pub fn is_empty(&self) -> bool {
        self.members.is_empty()
    }
}
