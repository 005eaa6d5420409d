//! The scenario's `[[events]]`.

use std::collections::BTreeMap;

use scenario::{Action, Live, Occurrence, Scenario};
use trace::{ConsumerId, Event, Logs, Offset, PartitionId, PoolId, Time};

use crate::consumer::Consumer;
use crate::world::{Due, World};

/// Looking through this many members for a target is as much work as a step.
const MEMBERS_PER_STEP: usize = 16;

impl World<'_> {
    pub fn act(&mut self, index: usize) {
        let (now, occurrence) = (self.now, self.timetable[index]);
        if let Some(next) = self.timetable.get(index + 1) {
            self.schedule(next.at, Due::Action(index + 1));
        }
        let action = &self.scenario.events[occurrence.event].action;
        let hit = self.targets(action, &occurrence);
        self.steps += (self.running.len() / MEMBERS_PER_STEP) as u64;
        let names: Vec<&str> = hit.iter().map(|id| &*self.lives[id.index()].name).collect();
        let label = self.scenario.label(&occurrence, &names);
        self.trace(Event::Action { label, until: occurrence.until(), event: occurrence.event, hit: hit.clone() });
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
            Action::Slow { ref target, factor } => {
                // Like the traffic, costs stay as they are at the end while the group is played on.
                let until = if until > self.scenario.duration { Time::NEVER } else { until };
                target.pools().for_each(|pool| self.pools[pool.index()].slowdowns.push((factor, until)));
                hit.into_iter().for_each(|id| self.slow(id, factor, until));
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
            Action::Subscribe { ref topics, .. } => {
                self.with(id, |consumer, world| consumer.subscribe(topics.as_slice().into(), world));
            }
            _ => {}
        }
    }

    fn slow(&mut self, id: ConsumerId, factor: f64, until: Time) {
        self.steps += 1;
        self.with(id, |consumer, world| consumer.begin_slowdown(factor, world));
        self.schedule(until, Due::SlowEnds(id, factor));
    }

    /// What slows a whole pool lies outside its processes, so one that starts meanwhile is slow too.
    pub fn slow_newcomer(&mut self, id: ConsumerId, pool: PoolId) {
        let (now, slowdowns) = (self.now, &mut self.pools[pool.index()].slowdowns);
        slowdowns.retain(|&(_, until)| until > now);
        slowdowns.clone().into_iter().for_each(|(factor, until)| self.slow(id, factor, until));
    }

    fn targets(&self, action: &Action, occurrence: &Occurrence) -> Vec<ConsumerId> {
        let Some(target) = action.target() else { return Vec::new() };
        let leader = self.coordinator.leader();
        let ids = Vec::from_iter(self.running.iter().copied());
        let live = |&id: &ConsumerId| {
            let life = &self.lives[id.index()];
            Live { name: &life.name, pool: life.pool, leader: leader == Some(id) }
        };
        let live: Vec<Live> = ids.iter().map(live).collect();
        target.resolve(occurrence, &live).into_iter().map(|index| ids[index]).collect()
    }
}

/// Which records the `poison` events hit, and what those cost. Each takes the next record that no earlier one has.
pub fn place_poisons(
    scenario: &Scenario,
    logs: &Logs,
    timetable: &[Occurrence],
) -> BTreeMap<(PartitionId, Offset), Time> {
    let mut poisons = BTreeMap::new();
    for occurrence in timetable {
        if let Action::Poison { topic, partition, cost } = scenario.events[occurrence.event].action {
            let partition = logs.partition(topic, partition);
            let next = logs.end(partition, occurrence.at);
            let taken = poisons.range((partition, next)..(partition, Offset::MAX)).next_back();
            poisons.insert((partition, taken.map_or(next, |(&(_, last), _)| last + 1)), cost);
        }
    }
    poisons
}
