//! The scenario's `[[events]]`.

use scenario::{Action, Live, Occurrence};
use trace::{ConsumerId, Event, Time};

use crate::consumer::Consumer;
use crate::world::{Due, World};

impl World<'_> {
    pub fn act(&mut self, index: usize) {
        let (now, occurrence) = (self.now, self.timetable[index]);
        if let Some(next) = self.timetable.get(index + 1) {
            self.schedule(next.at, Due::Action(index + 1));
        }
        let action = &self.scenario.events[occurrence.event].action;
        let hit = self.targets(action, &occurrence);
        let names: Vec<&str> = hit.iter().map(|id| &*self.lives[id.index()].name).collect();
        self.trace(Event::Action { label: self.scenario.label(&occurrence, &names), until: occurrence.until() });
        let until = occurrence.until().unwrap_or(Time::NEVER);
        match *action {
            Action::Scale { pool, count } => self.scale(pool, count),
            Action::Rollout { pool, ref config, .. } => self.roll_out(pool, config),
            Action::CoordinatorOutage => {
                self.each_consumer(Consumer::leave_flow);
                self.coordinator.fail_over(now, until);
                self.each_consumer(Consumer::stir);
            }
            Action::AddPartitions { topic, .. } => {
                self.coordinator.topic_grew(now, topic);
                self.each_consumer(Consumer::topic_grew);
            }
            _ => hit.into_iter().for_each(|id| self.act_on(id, action, &occurrence, until)),
        }
    }

    fn act_on(&mut self, id: ConsumerId, action: &Action, occurrence: &Occurrence, until: Time) {
        match *action {
            Action::Stop(_) | Action::Crash(_) => self.end_process(id, action, occurrence.until()),
            Action::GcPause(_) => {
                for id in self.sharing_process(id) {
                    self.with(id, |consumer, world| consumer.freeze(until, world));
                }
            }
            Action::Block(_) => self.with(id, |consumer, world| consumer.block(until - world.now, world)),
            Action::Disconnect(_) => self.with(id, |consumer, world| consumer.cut_off(until, world)),
            Action::Slow { factor, .. } => {
                self.with(id, |consumer, world| consumer.slow(factor, true, world));
                self.schedule(until, Due::SlowEnds(id, factor));
            }
            Action::Subscribe { ref topics, .. } => {
                self.with(id, |consumer, world| consumer.subscribe(topics.as_slice().into(), world));
            }
            _ => {}
        }
    }

    fn targets(&self, action: &Action, occurrence: &Occurrence) -> Vec<ConsumerId> {
        let Some(target) = action.target() else { return Vec::new() };
        let leader = self.coordinator.leader();
        let running = self.lives.iter().zip((0..).map(ConsumerId)).filter(|(life, _)| life.consumer.is_some());
        let (live, ids): (Vec<Live>, Vec<ConsumerId>) = running
            .map(|(life, id)| (Live { name: &life.name, pool: life.pool, leader: leader == Some(id) }, id))
            .unzip();
        target.resolve(occurrence, &live).into_iter().map(|index| ids[index]).collect()
    }
}
