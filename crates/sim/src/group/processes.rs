//! A pool that is not on Kubernetes: numbered processes.

use trace::ConsumerId;

use super::launcher::{Launcher, Process};
use super::members::Members;
use crate::member::Input;
use crate::world::{Due, World};

#[derive(Debug, Default)]
pub struct Processes(Vec<Process>);

impl Processes {
    /// The pool grows, or its highest-numbered processes stop.
    pub fn scale<'a>(
        &mut self,
        count: usize,
        launcher: &mut Launcher<'a>,
        members: &mut Members<'a>,
        world: &mut World,
    ) {
        let surplus = self.0.split_off(count.min(self.0.len()));
        self.0.extend((self.0.len()..count).map(|number| launcher.start((number as u32, number), 0, members, world)));
        surplus.iter().flat_map(|process| &process.running).for_each(|&id| members.send(id, Input::Stop, world));
    }

    /// None if the pool has shrunk, and this member is left over.
    pub fn running(&mut self, number: usize, id: ConsumerId) -> Option<&mut Process> {
        self.0.get_mut(number).filter(|process| process.running.contains(&id))
    }

    pub fn exited(&mut self, id: ConsumerId, members: &mut Members, world: &mut World) {
        let (host, number) = members.all[id.index()].process;
        if let Some(process) = self.0.get_mut(number)
            && process.member_exited(id, members, world)
            && let Some(at) = process.restart_at
        {
            world.engine.schedule(at, Due::Restart(host, number));
        }
    }

    /// Nothing starts if the pool has shrunk meanwhile.
    pub fn restart<'a>(
        &mut self,
        number: usize,
        launcher: &mut Launcher<'a>,
        members: &mut Members<'a>,
        world: &mut World,
    ) {
        let is_due =
            |process: &Process| process.running.is_empty() && process.restart_at.is_some_and(|at| at <= world.now());
        if self.0.get(number).is_some_and(is_due) {
            self.0[number] = launcher.start((number as u32, number), 0, members, world);
        }
    }
}
