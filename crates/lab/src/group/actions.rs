//! The scenario's events. Those that act on topics or the coordinator are scripted in the cluster, and only noted here.

use std::collections::BTreeSet;

use scenario::{Action, Live, Occurrence, Target};
use trace::{ConsumerId, Event, Exit, Fault, Pace, PoolId, Time};

use super::{Group, Replicas, Task};
use crate::Error;
use crate::host::Order;
use crate::wave::Stage;

impl Group<'_> {
    pub(super) fn begin_action(&mut self, occurrence: &Occurrence, stage: &mut Stage) -> Result<(), Error> {
        let action = self.run.action(occurrence);
        let mut hit = action.target().map(|target| self.resolve(target, occurrence)).unwrap_or_default();
        let names: Vec<&str> = hit.iter().map(|id| self.lives[id.index()].name.as_str()).collect();
        let label = self.run.scenario.label(occurrence, &names);
        self.trace(Event::Action { label, until: occurrence.until(), event: occurrence.event, hit: hit.clone() });
        let processes: BTreeSet<usize> = hit.iter().map(|id| self.lives[id.index()].process).collect();
        if matches!(action, Action::GcPause(_) | Action::Disconnect(_)) {
            hit = self.running().into_iter().filter(|id| processes.contains(&self.lives[id.index()].process)).collect();
        }
        let until = occurrence.until().map(|until| self.zero + until);
        match *action {
            Action::Scale { pool, count } => match &mut self.pools[pool.index()] {
                Replicas::Plain { .. } => self.resize(pool, count, stage)?,
                Replicas::Pods(_) => self.steer(pool, stage, |workload, now, out| workload.scale(now, count, out))?,
            },
            Action::Rollout { pool, .. } => {
                let revision = occurrence.event as u32 + 1;
                self.steer(pool, stage, |workload, now, out| workload.rollout(now, revision, out))?;
            }
            Action::Stop(_) | Action::Crash(_) => {
                for process in processes {
                    self.processes[process].restart_at = until;
                    if let Action::Stop(_) = action {
                        self.stop(process, stage);
                    } else {
                        self.kill(process, Exit::Crashed, stage);
                        self.ended(process, stage)?;
                    }
                }
            }
            Action::Block(_) => {
                let micros = occurrence.lasting.unwrap_or(Time::NEVER);
                hit.iter().for_each(|&id| self.order(id, Order::Block { micros }, stage));
            }
            Action::Subscribe { ref topics, .. } => {
                let topics: Vec<String> = topics.iter().map(|&topic| self.traffic.name(topic)).collect();
                hit.iter().for_each(|&id| self.order(id, Order::Subscribe { topics: topics.clone() }, stage));
            }
            Action::GcPause(_) | Action::Disconnect(_) | Action::Slow { .. } | Action::CoordinatorOutage => {
                self.switch(action, true, &hit, stage)?;
                self.plan(until.unwrap_or(Time::NEVER), Task::End(*occurrence, hit));
            }
            Action::AddPartitions { .. } | Action::SetRate { .. } | Action::Poison { .. } => {}
        }
        Ok(())
    }

    pub(super) fn end_action(
        &mut self,
        occurrence: &Occurrence,
        hit: &[ConsumerId],
        stage: &mut Stage,
    ) -> Result<(), Error> {
        self.switch(self.run.action(occurrence), false, hit, stage)
    }

    /// A consumer that starts while its whole pool is slow is slow too.
    pub(super) fn slow_newcomer(&mut self, consumer: ConsumerId, pool: PoolId, stage: &mut Stage) -> Result<(), Error> {
        let mut slowdowns = Vec::new();
        for task in self.agenda.values_mut() {
            if let Task::End(occurrence, hit) = task
                && let action @ Action::Slow { target, .. } = self.run.action(occurrence)
                && target.pools().any(|slowed| slowed == pool)
            {
                hit.push(consumer);
                slowdowns.push(action);
            }
        }
        slowdowns.into_iter().try_for_each(|action| self.switch(action, true, &[consumer], stage))
    }

    /// Turns a condition that lasts on or off.
    fn switch(&mut self, action: &Action, on: bool, hit: &[ConsumerId], stage: &mut Stage) -> Result<(), Error> {
        if *action == Action::CoordinatorOutage {
            self.trace(Event::CoordinatorOutage { ongoing: on });
        }
        for &consumer in hit {
            let life = &mut self.lives[consumer.index()];
            let fault =
                |fault| if on { Event::FaultBegan { consumer, fault } } else { Event::FaultEnded { consumer, fault } };
            let event = match *action {
                Action::Slow { factor, .. } => {
                    match life.slowdowns.iter().position(|&one| one == factor) {
                        Some(ended) if !on => _ = life.slowdowns.remove(ended),
                        _ => life.slowdowns.push(factor),
                    }
                    let factor = life.slowdowns.iter().product();
                    self.order(consumer, Order::Slow { factor }, stage);
                    Event::PaceChanged { consumer, pace: self.pace(consumer, factor) }
                }
                Action::GcPause(_) => {
                    stage.hosts[self.processes[life.process].host].freeze(on)?;
                    fault(Fault::Paused)
                }
                _ => {
                    life.link.cut(on);
                    fault(Fault::Disconnected)
                }
            };
            if self.lives[consumer.index()].exited.is_none() {
                self.trace(event);
            }
        }
        Ok(())
    }

    pub(super) fn pace(&self, consumer: ConsumerId, slowdown: f64) -> Pace {
        let (life, scenario) = (&self.lives[consumer.index()], self.run.scenario);
        let pace = scenario.pool(life.pool).pace(life.config, scenario);
        Pace { per_record: pace.per_record * slowdown, per_batch: pace.per_batch * slowdown, slowdown, ..pace }
    }

    fn resolve(&self, target: &Target, occurrence: &Occurrence) -> Vec<ConsumerId> {
        let (running, leader) = (self.running(), self.leader());
        let live = running.iter().map(|&id| {
            let life = &self.lives[id.index()];
            Live { name: &life.name, pool: life.pool, leader: leader == Some(id) }
        });
        target.resolve(occurrence, &live.collect::<Vec<_>>()).into_iter().map(|index| running[index]).collect()
    }
}
