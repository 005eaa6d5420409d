//! Hands what is due, the scenario's `[[events]]` among it, to the part of the group that it concerns.

use std::rc::Rc;

use protocol::Coordinator;
use scenario::{Action, Live, Occurrence, Scenario, Start};
use trace::{Commit, ConsumerId, Event, Exit, PoolId, Time};

use super::launcher::{Launcher, slow_down};
use super::members::Members;
use super::pods::Pods;
use super::processes::Processes;
use super::stable_start;
use crate::fast_forward::{Calm, Gate, Shared};
use crate::member::{Input, Template};
use crate::world::{Due, World};

/// Looking through this many members for a target is as much work as a step.
const MEMBERS_PER_STEP: usize = 16;

pub struct Group<'a> {
    pub members: Members<'a>,
    pools: Vec<(Launcher<'a>, Hosts)>,
    scenario: &'a Scenario,
    timetable: Vec<Occurrence>,
}

/// What runs a pool's members.
enum Hosts {
    Processes(Processes),
    Pods(Box<Pods>),
}

impl<'a> Group<'a> {
    /// The group as it is at t = 0.
    pub fn start(scenario: &'a Scenario, seed: u64, timetable: Vec<Occurrence>, world: &mut World) -> Self {
        let (logs, stable) = (world.cluster.logs, scenario.start == Start::Stable);
        let may_move = scenario.events.iter().any(|event| event.action == Action::CoordinatorOutage);
        let coordinator = Coordinator::new(scenario.broker.clone(), logs.clone(), seed, may_move);
        let calm = Calm::new(scenario, &timetable);
        let shared = Shared { coordinator, listeners: Default::default(), profiles: Default::default(), calm };
        let (mut members, mut pools) = (Members::new(shared, logs.partitions().len(), seed), Vec::new());
        if let Some(first) = timetable.first() {
            world.engine.schedule(first.at, Due::Action(0));
        }
        if stable {
            world.engine.now = stable_start::LONG_AGO;
        }
        for (pool, id) in scenario.pools.iter().zip((0..).map(PoolId)) {
            let mut launcher = Launcher::new(Template::new(scenario, logs, id, seed));
            let hosts = if let Some(mut pods) = Pods::new(pool, id, seed) {
                pods.drive((&mut launcher, &mut members, world), |workload, out| {
                    if stable { workload.start_stable(pool.count, out) } else { workload.start(pool.count, out) }
                });
                Hosts::Pods(Box::new(pods))
            } else {
                let mut processes = Processes::default();
                processes.scale(pool.count as usize, &mut launcher, &mut members, world);
                Hosts::Processes(processes)
            };
            pools.push((launcher, hosts));
        }
        if stable {
            stable_start::form_group(scenario, seed, &mut members, world);
        }
        Self { members, pools, scenario, timetable }
    }

    pub fn handle(&mut self, due: Due, world: &mut World) {
        let (now, members) = (world.now(), &mut self.members);
        match due {
            Due::Action(index) => self.act(index, world),
            Due::MemberTimer(id) => members.timer_fired(id, world),
            Due::Request(from, request) => {
                if let Some(offsets) = &members.shared.coordinator.handle_request(now, from, request) {
                    world.report_commit(&Commit {
                        consumer: from.consumer,
                        at: now,
                        count: 1,
                        every: Time::ZERO,
                        offsets,
                    });
                }
            }
            Due::Response(to, response) => members.send(to.consumer, Input::Response(to.correlation, response), world),
            Due::CoordinatorTimer(timer) => members.shared.coordinator.handle_timeout(now, timer),
            Due::SlowdownEnds(id, factor) => members.send(id, Input::SlowdownEnds(factor), world),
            Due::Exited(id) => match &mut self.pools[members.all[id.index()].pool.index()] {
                (launcher, Hosts::Processes(all)) => all.exited(members.all[id.index()].process, id, launcher, world),
                (launcher, Hosts::Pods(pods)) => pods.exited(id, launcher, members, world),
            },
            Due::Restart(pool, number) => {
                if let (launcher, Hosts::Processes(all)) = &mut self.pools[pool.index()] {
                    all.restart(number, launcher, members, world);
                }
            }
            Due::KubernetesTimer(pool, timer) => {
                if let (launcher, Hosts::Pods(pods)) = &mut self.pools[pool.index()] {
                    pods.drive((launcher, members, world), |workload, out| workload.handle_timeout(now, timer, out));
                }
            }
            Due::Probe(id, probe) => {
                if let (launcher, Hosts::Pods(pods)) = &mut self.pools[members.all[id.index()].pool.index()] {
                    pods.probe(id, probe, launcher, members, world);
                }
            }
        }
        self.members.carry_out_for_coordinator(world);
    }

    /// Plays one line of the timetable.
    fn act(&mut self, index: usize, world: &mut World) {
        let (now, occurrence) = (world.now(), self.timetable[index]);
        if let Some(next) = self.timetable.get(index + 1) {
            world.engine.schedule(next.at, Due::Action(index + 1));
        }
        let action = &self.scenario.events[occurrence.event].action;
        let hit = self.targets(action, &occurrence);
        let Self { members, pools, scenario, .. } = self;
        world.engine.steps += (members.running.len() / MEMBERS_PER_STEP) as u64;
        let names: Vec<&str> = hit.iter().map(|id| &*members.all[id.index()].name).collect();
        let label = scenario.label(&occurrence, &names);
        world.trace(Event::Action { label, until: occurrence.until(), event: occurrence.event, hit: hit.clone() });
        let until = occurrence.until().unwrap_or(Time::NEVER);
        match *action {
            Action::Stop(_) | Action::Crash(_) => {
                let input = || if matches!(action, Action::Stop(_)) { Input::Stop } else { Input::Kill(Exit::Crashed) };
                for id in hit {
                    self.set_restart(id, occurrence.until());
                    self.send_to_process(id, input, world);
                }
            }
            Action::GcPause(_) => {
                hit.into_iter().for_each(|id| self.send_to_process(id, || Input::Pause(until), world))
            }
            Action::Block(_) => hit.into_iter().for_each(|id| members.send(id, Input::Block(until - now), world)),
            Action::Disconnect(_) => hit.into_iter().for_each(|id| members.send(id, Input::Disconnect(until), world)),
            Action::Subscribe { ref topics, .. } => {
                hit.into_iter().for_each(|id| members.send(id, Input::Subscribe(topics.as_slice().into()), world));
            }
            Action::Slow { ref target, factor } => {
                // Like the traffic, costs stay as they are at the end while the group is played on.
                let until = if until > scenario.duration { Time::NEVER } else { until };
                target.pools().for_each(|pool| pools[pool.index()].0.slowdowns.push((factor, until)));
                hit.into_iter().for_each(|id| slow_down(id, factor, until, members, world));
            }
            Action::Scale { pool, count } => match &mut pools[pool.index()] {
                (launcher, Hosts::Processes(all)) => all.scale(count as usize, launcher, members, world),
                (launcher, Hosts::Pods(pods)) => {
                    pods.drive((launcher, members, world), |workload, out| workload.scale(now, count, out))
                }
            },
            Action::Rollout { pool, ref config, .. } => {
                if let (launcher, Hosts::Pods(pods)) = &mut pools[pool.index()] {
                    let revision = launcher.revisions.len() as u32;
                    launcher.revisions.push(Rc::new((**config).clone()));
                    pods.drive((launcher, members, world), |workload, out| workload.rollout(now, revision, out));
                }
            }
            Action::CoordinatorOutage => {
                members.call_each(world, Gate::disturb);
                members.shared.coordinator.fail_over(now, until);
                members.call_each(world, Gate::coordinator_changed);
            }
            Action::AddPartitions { topic, .. } => {
                members.shared.coordinator.topic_grew(now, topic);
                members.call_each(world, |gate, shared, cx| gate.handle(Input::TopicGrew, shared, cx));
            }
            // Traffic and poison records are in the cluster from the start.
            Action::SetRate { .. } | Action::Poison { .. } => {}
        }
    }

    fn targets(&self, action: &Action, occurrence: &Occurrence) -> Vec<ConsumerId> {
        let Some(target) = action.target() else { return Vec::new() };
        let (leader, ids) =
            (self.members.shared.coordinator.leader(), Vec::from_iter(self.members.running.iter().copied()));
        let live = |&id: &ConsumerId| {
            let entry = &self.members.all[id.index()];
            Live { name: &entry.name, pool: entry.pool, leader: leader == Some(id) }
        };
        let live: Vec<Live> = ids.iter().map(live).collect();
        target.resolve(occurrence, &live).into_iter().map(|place| ids[place]).collect()
    }

    fn set_restart(&mut self, id: ConsumerId, at: Option<Time>) {
        let entry = &self.members.all[id.index()];
        match &mut self.pools[entry.pool.index()].1 {
            Hosts::Processes(all) => all.set_restart(entry.process, id, at),
            Hosts::Pods(pods) => pods.pod(entry.process).restart_at = at,
        }
    }

    /// Gives the input to this member and to all that share its pod.
    fn send_to_process(&mut self, id: ConsumerId, input: impl Fn() -> Input, world: &mut World) {
        let entry = &self.members.all[id.index()];
        let together = match &mut self.pools[entry.pool.index()].1 {
            Hosts::Processes(_) => &[id][..],
            Hosts::Pods(pods) => &pods.pod(entry.process).running,
        };
        together.iter().for_each(|&id| self.members.send(id, input(), world));
    }
}
