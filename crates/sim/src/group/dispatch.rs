//! Hands what is due, the scenario's `[[events]]` among it, to the part of the group that it concerns.

use std::collections::{BTreeMap, BTreeSet};

use kubernetes::PodId;
use protocol::Coordinator;
use scenario::{Action, Leadership, Live, Occurrence, Scenario, Start};
use trace::{Commit, ConsumerId, Event, Exit, Logs, Matcher, PoolId, Time, TopicId};

use super::launcher::{Launcher, Process, hit_downstream};
use super::members::Members;
use super::pods::Pods;
use super::processes::Processes;
use super::{broker_changes, stable_start};
use crate::fast_forward::{Calm, Shared};
use crate::member::{Downstream, Input};
use crate::world::{Due, World};

/// Looking through this many members for a target is as much work as a step.
const MEMBERS_PER_STEP: usize = 16;

pub struct Group<'a> {
    pub members: Members<'a>,
    /// The pools that have processes of their own.
    pools: BTreeMap<PoolId, (Launcher<'a>, Hosts)>,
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
    pub fn start(
        scenario: &'a Scenario,
        seed: u64,
        timetable: Vec<Occurrence>,
        leadership: &Leadership,
        world: &mut World,
    ) -> Self {
        let (logs, stable) = (world.cluster.logs, scenario.start == Start::Stable);
        let may_move = broker_changes::schedule(leadership, world)
            || scenario.events.iter().any(|event| event.action == Action::CoordinatorOutage);
        let coordinator = Coordinator::new(scenario.broker.clone(), logs.clone(), seed, may_move);
        let calm = Calm::new(scenario, &timetable, leadership);
        let shared = Shared { coordinator, listeners: Default::default(), profiles: Default::default(), calm };
        let (mut members, mut pools) = (Members::new(shared, scenario, logs.partitions().len(), seed), BTreeMap::new());
        if let Some(first) = timetable.first() {
            world.engine.schedule(first.at, Due::Action(0));
        }
        if stable {
            world.engine.now = stable_start::LONG_AGO;
        }
        for (pool, id) in scenario.pools.iter().zip(scenario.pool_ids()).filter(|(pool, _)| pool.runs_in.is_none()) {
            let mut launcher = Launcher::new(scenario, id, seed, world);
            let hosts = if let Some(mut pods) = Pods::new(scenario, id, seed) {
                pods.drive((&mut launcher, &mut members, world), |workload, out| {
                    if stable { workload.start_stable(pool.count, out) } else { workload.start(pool.count, out) }
                });
                Hosts::Pods(Box::new(pods))
            } else {
                let mut processes = Processes::default();
                processes.scale(pool.count as usize, &mut launcher, &mut members, world);
                Hosts::Processes(processes)
            };
            pools.insert(id, (launcher, hosts));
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
            Due::DownstreamEnds(id, downstream) => members.send(id, Input::DownstreamEnds(downstream), world),
            Due::Broker(change) => broker_changes::play(change, members, world),
            Due::Exited(id) => match self.pools.get_mut(&members.all[id.index()].process.0) {
                Some((launcher, Hosts::Pods(pods))) => pods.exited(id, launcher, members, world),
                Some((_, Hosts::Processes(all))) => all.exited(id, members, world),
                None => {}
            },
            Due::Restart(pool, number) => {
                if let Some((launcher, Hosts::Processes(all))) = self.pools.get_mut(&pool) {
                    all.restart(number, launcher, members, world);
                }
            }
            Due::KubernetesTimer(pool, timer) => {
                if let Some((launcher, Hosts::Pods(pods))) = self.pools.get_mut(&pool) {
                    pods.drive((launcher, members, world), |workload, out| workload.handle_timeout(now, timer, out));
                }
            }
            Due::Probe(id, probe) => {
                if let Some((launcher, Hosts::Pods(pods))) = self.pools.get_mut(&members.all[id.index()].process.0) {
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
        let (hit, named) = self.targets(action, &occurrence, world.cluster.logs);
        let Self { members, pools, scenario, .. } = self;
        world.engine.steps += (members.running.len() / MEMBERS_PER_STEP) as u64;
        let names: Vec<&str> = hit[..named].iter().map(|id| &*members.all[id.index()].name).collect();
        let label = scenario.label(&occurrence, &names);
        world.trace(Event::Action { label, until: occurrence.until(), event: occurrence.event, hit: hit.clone() });
        let until = occurrence.until().unwrap_or(Time::NEVER);
        match *action {
            Action::Stop(_) | Action::Crash(_) => {
                let input = || if matches!(action, Action::Stop(_)) { Input::Stop } else { Input::Kill(Exit::Crashed) };
                for id in hit {
                    self.process_of(id).into_iter().for_each(|process| process.restart_at = occurrence.until());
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
            Action::Slow { ref target, factor: amount } | Action::Fail { ref target, share: amount } => {
                let is_slow = matches!(action, Action::Slow { .. });
                let downstream = if is_slow { Downstream::Slow(amount) } else { Downstream::Failing(amount) };
                // Like the traffic, the downstream stays as it is at the end while the group is played on.
                let until = if until > scenario.duration { Time::NEVER } else { until };
                for pool in target.pools() {
                    let host = pools.get_mut(&scenario.host_of(pool));
                    host.into_iter().for_each(|(launcher, _)| launcher.add_downstream(pool, downstream, until));
                }
                hit.into_iter().for_each(|id| hit_downstream(id, downstream, until, members, world));
            }
            Action::Drain(_) | Action::NodeLoss(_) => {
                let processes: BTreeSet<_> = hit.iter().map(|id| members.all[id.index()].process).collect();
                for (&host, (launcher, hosts)) in pools {
                    let own = processes.range((host, 0)..=(host, usize::MAX)).map(|&(_, pod)| PodId(pod as u32));
                    let (Hosts::Pods(pods), own @ [_, ..]) = (hosts, &own.collect::<Vec<_>>()[..]) else { continue };
                    if let Action::Drain(_) = action {
                        pods.drive((launcher, members, world), |workload, out| workload.drain(now, own, out));
                    } else {
                        pods.vanish(own, members, world);
                        let removed = occurrence.lasting;
                        pods.drive((launcher, members, world), |workload, out| {
                            workload.lose_node(now, own, removed, out)
                        });
                    }
                }
            }
            Action::Scale { pool, count } => match pools.get_mut(&pool) {
                Some((launcher, Hosts::Processes(all))) => all.scale(count as usize, launcher, members, world),
                Some((launcher, Hosts::Pods(pods))) => {
                    pods.drive((launcher, members, world), |workload, out| workload.scale(now, count, out))
                }
                None => {}
            },
            Action::Rollout { pool, .. } => {
                if let Some((launcher, Hosts::Pods(pods))) = pools.get_mut(&pool) {
                    let revision = launcher.add_revision(action);
                    pods.drive((launcher, members, world), |workload, out| workload.rollout(now, revision, out));
                }
            }
            Action::CoordinatorOutage => members.move_coordinator(until, world),
            Action::CreateTopic(topic) | Action::AddPartitions { topic, .. } => {
                let is_new_match = matches!(action, Action::CreateTopic(_)) && is_matched_by_broker(scenario, topic);
                members.shared.coordinator.topic_grew(now, topic, is_new_match);
                members.call_each(world, |gate, shared, cx| gate.handle(Input::TopicGrew, shared, cx));
            }
            // Traffic, poison records and the brokers' restarts are in the cluster from the start.
            Action::SetRate { .. } | Action::Poison { .. } | Action::BrokerRestart { .. } => {}
        }
    }

    /// The members that the action hits, and how many of them, from the first, its target names.
    fn targets(&self, action: &Action, occurrence: &Occurrence, logs: &Logs) -> (Vec<ConsumerId>, usize) {
        let Some(target) = action.target() else { return (Vec::new(), 0) };
        let (leader, ids) =
            (self.members.shared.coordinator.leader(), Vec::from_iter(self.members.running.iter().copied()));
        let holders: BTreeSet<_> =
            target.partitions(logs, occurrence.at).filter_map(|it| self.members.holder(it)).collect();
        let live = |&id: &ConsumerId| {
            let entry = &self.members.all[id.index()];
            let process = (entry.process.0, entry.process.1 as u32);
            Live {
                name: &entry.name,
                pool: entry.pool,
                process,
                leader: leader == Some(id),
                holder: holders.contains(&id),
            }
        };
        let live: Vec<Live> = ids.iter().map(live).collect();
        let mut hit = target.resolve(occurrence, &live);
        let named = hit.len();
        action.spread(&mut hit, &live);
        (hit.into_iter().map(|place| ids[place]).collect(), named)
    }

    fn process_of(&mut self, id: ConsumerId) -> Option<&mut Process> {
        let (host, number) = self.members.all[id.index()].process;
        match &mut self.pools.get_mut(&host)?.1 {
            Hosts::Processes(all) => all.running(number, id),
            Hosts::Pods(pods) => Some(pods.pod(number)),
        }
    }

    /// Gives the input to this member and to all that share its process.
    fn send_to_process(&mut self, id: ConsumerId, input: impl Fn() -> Input, world: &mut World) {
        let together = self.process_of(id).map_or_else(|| vec![id], |process| process.running.clone());
        together.into_iter().for_each(|id| self.members.send(id, input(), world));
    }
}

fn is_matched_by_broker(scenario: &Scenario, topic: TopicId) -> bool {
    let mut settings = scenario.settings();
    settings
        .any(|(pool, config, _)| config.pattern == Some(Matcher::Broker) && scenario.pool(pool).topics.contains(&topic))
}
