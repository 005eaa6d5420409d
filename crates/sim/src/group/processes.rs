//! A pool that is not on Kubernetes: numbered processes, with one member each.

use trace::{ConsumerId, Time};

use super::launcher::Launcher;
use super::members::Members;
use crate::member::Input;
use crate::world::{Due, World};

#[derive(Debug, Default)]
pub struct Processes(Vec<Process>);

#[derive(Clone, Copy, Debug, Default)]
struct Process {
    running: Option<ConsumerId>,
    restart_at: Option<Time>,
}

impl Processes {
    /// The pool grows, or its highest-numbered members stop.
    pub fn scale<'a>(
        &mut self,
        count: usize,
        launcher: &mut Launcher<'a>,
        members: &mut Members<'a>,
        world: &mut World,
    ) {
        let (before, surplus) = (self.0.len(), self.0.split_off(count.min(self.0.len())));
        self.0.resize(count, Process::default());
        (before..count).for_each(|number| self.start(number, launcher, members, world));
        surplus.iter().filter_map(|process| process.running).for_each(|id| members.send(id, Input::Stop, world));
    }

    pub fn set_restart(&mut self, number: usize, id: ConsumerId, at: Option<Time>) {
        self.running(number, id).into_iter().for_each(|process| process.restart_at = at);
    }

    pub fn exited(&mut self, number: usize, id: ConsumerId, launcher: &Launcher, world: &mut World) {
        if let Some(process) = self.running(number, id) {
            process.running = None;
            if let Some(at) = process.restart_at {
                world.engine.schedule(at, Due::Restart(launcher.template.pool_id, number));
            }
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
            |process: &Process| process.running.is_none() && process.restart_at.is_some_and(|at| at <= world.now());
        if self.0.get(number).is_some_and(is_due) {
            self.start(number, launcher, members, world);
        }
    }

    fn running(&mut self, number: usize, id: ConsumerId) -> Option<&mut Process> {
        self.0.get_mut(number).filter(|process| process.running == Some(id))
    }

    fn start<'a>(&mut self, number: usize, launcher: &mut Launcher<'a>, members: &mut Members<'a>, world: &mut World) {
        let name = format!("{}-{number}", launcher.template.pool().name);
        self.0[number] = Process { running: Some(launcher.start(name, number, 0, members, world)), restart_at: None };
    }
}
