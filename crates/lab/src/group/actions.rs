//! The scenario's events. Those that act on topics or the brokers are scripted in the cluster, and only noted here.

use std::collections::{BTreeMap, BTreeSet};

use kubernetes::PodId;
use scenario::{Action, Occurrence};
use trace::{ConsumerId, Event, Exit, PoolId, Time};

use super::agenda::Task;
use super::consumers::Consumers;
use super::pools::Pools;
use crate::Error;
use crate::host::order::Order;
use crate::testbed::Testbed;

pub fn begin(pools: &mut Pools, occurrence: &Occurrence, testbed: &mut Testbed) -> Result<(), Error> {
    let consumers = &mut pools.consumers;
    let action = consumers.run.action(occurrence);
    let mut hit = consumers.resolve(occurrence);
    let names: Vec<&str> = hit.iter().map(|id| consumers.all[id.index()].name.as_str()).collect();
    let label = consumers.run.scenario.label(occurrence, &names);
    consumers.trace(Event::Action { label, until: occurrence.until(), event: occurrence.event, hit: hit.clone() });
    let process_of = |id: &ConsumerId| consumers.all[id.index()].process;
    let processes: BTreeSet<usize> = hit.iter().map(process_of).collect();
    if matches!(action, Action::GcPause(_) | Action::Disconnect(_)) {
        hit = consumers.running().into_iter().filter(|id| processes.contains(&process_of(id))).collect();
    }
    let until = occurrence.until().map(|until| consumers.zero + until);
    match *action {
        Action::Scale { pool, count } => pools.scale(pool, count, testbed)?,
        Action::Rollout { pool, .. } => {
            let revision = occurrence.event as u32 + 1;
            pools.drive(pool, testbed, |workload, now, out| workload.rollout(now, revision, out))?;
        }
        Action::Stop(_) | Action::Crash(_) => {
            for process in processes {
                pools.consumers.processes[process].restart_at = until;
                if let Action::Stop(_) = action {
                    pools.stop(process, testbed);
                } else {
                    pools.consumers.kill(process, Exit::Crashed, testbed);
                    pools.ended(process, testbed)?;
                }
            }
        }
        Action::Drain(_) => {
            for (pool, pods) in pods_of(&processes, consumers) {
                pools.drive(pool, testbed, |workload, now, out| workload.drain(now, &pods, out))?;
            }
        }
        Action::NodeLoss(_) => {
            processes.iter().for_each(|&process| consumers.kill(process, Exit::Crashed, testbed));
            for (pool, pods) in pods_of(&processes, consumers) {
                pools.drive(pool, testbed, |workload, now, out| {
                    workload.lose_node(now, &pods, occurrence.lasting, out)
                })?;
            }
        }
        Action::Block(_) => {
            let micros = occurrence.lasting.unwrap_or(Time::NEVER);
            hit.iter().for_each(|&id| consumers.order(id, Order::Block { micros }, testbed));
        }
        Action::Subscribe { ref topics, .. } => {
            let topics: Vec<String> = topics.iter().map(|&topic| consumers.traffic.name(topic)).collect();
            hit.iter().for_each(|&id| consumers.order(id, Order::Subscribe { topics: topics.clone() }, testbed));
        }
        Action::GcPause(_)
        | Action::Disconnect(_)
        | Action::Slow { .. }
        | Action::Fail { .. }
        | Action::CoordinatorOutage => {
            consumers.set_fault(action, true, &hit, testbed)?;
            pools.agenda.plan(until.unwrap_or(Time::NEVER), Task::End(*occurrence, hit));
        }
        Action::AddPartitions { .. }
        | Action::SetRate { .. }
        | Action::Poison { .. }
        | Action::CreateTopic(_)
        | Action::BrokerRestart { .. } => {}
    }
    Ok(())
}

fn pods_of(processes: &BTreeSet<usize>, consumers: &Consumers) -> BTreeMap<PoolId, Vec<PodId>> {
    let mut pods = BTreeMap::<_, Vec<_>>::new();
    for process in processes.iter().map(|&process| &consumers.processes[process]) {
        pods.entry(process.pool).or_default().extend(process.pod);
    }
    pods
}
