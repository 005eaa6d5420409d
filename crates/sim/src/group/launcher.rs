//! Starts the members of one pool.

use std::rc::Rc;

use trace::{ConsumerConfig, ConsumerId, Time};

use super::members::Members;
use crate::member::{Input, Template};
use crate::world::{Due, World};

pub struct Launcher<'a> {
    pub template: Template<'a>,
    /// The pool's own settings, and then each rollout's.
    pub revisions: Vec<Rc<ConsumerConfig>>,
    /// The factor and the end of each `slow` event that named the whole pool. What slows a whole pool lies outside
    /// its processes, so one that starts meanwhile is slow too.
    pub slowdowns: Vec<(f64, Time)>,
}

impl<'a> Launcher<'a> {
    pub fn new(template: Template<'a>) -> Self {
        Self { revisions: vec![Rc::new(template.pool().config.clone())], template, slowdowns: Vec::new() }
    }

    /// Before t = 0 the member only comes to exist, and the stable start gives it its past.
    pub fn start(
        &mut self,
        name: String,
        process: usize,
        revision: usize,
        members: &mut Members<'a>,
        world: &mut World,
    ) -> ConsumerId {
        let id = members.add(name, self.revisions[revision].clone(), &self.template, process, world);
        if world.now() >= Time::ZERO {
            self.slowdowns.retain(|&(_, until)| until > world.now());
            self.slowdowns.iter().for_each(|&(factor, until)| slow_down(id, factor, until, members, world));
            members.send(id, Input::Start, world);
        }
        id
    }
}

pub fn slow_down(id: ConsumerId, factor: f64, until: Time, members: &mut Members, world: &mut World) {
    world.engine.steps += 1;
    members.send(id, Input::SlowdownBegins(factor), world);
    world.engine.schedule(until, Due::SlowdownEnds(id, factor));
}
