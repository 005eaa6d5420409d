//! A stable start: at t = 0 the group has long been formed, has committed and is caught up.

use std::collections::BTreeMap;

use protocol::StartingState;
use rand::RngExt;
use scenario::{Pin, Scenario};
use trace::{ConsumerConfig, ConsumerId, Purpose, Stream, Time, stream};

use super::members::Members;
use crate::cluster::Cluster;
use crate::world::World;

/// No commit of a stable start is older than this, whatever `auto.commit.interval.ms` says.
const OLDEST_COMMIT: Time = Time::from_secs(-86_400);
/// When the events that set the scene are dated.
pub const LONG_AGO: Time = Time::from_secs(-86_401);

pub fn form_group(scenario: &Scenario, seed: u64, members: &mut Members, world: &mut World) {
    // A pool that is scaled to zero has committed too.
    let subscribed = scenario.pools.iter().flat_map(|pool| &pool.topics);
    let partitions = subscribed.flat_map(|&topic| world.cluster.logs.partitions_of(topic, LONG_AGO));
    members.shared.coordinator.store(&partitions.map(|partition| (partition, 0)).collect::<Vec<_>>());
    let pins: BTreeMap<&str, &Pin> = scenario.pins.iter().map(|pin| (pin.name.as_str(), pin)).collect();
    let (mut clients, mut pasts) = (Vec::new(), Vec::new());
    for (entry, id) in members.all.iter_mut().zip((0..).map(ConsumerId)) {
        let (Some(gate), pin) = (&mut entry.gate, pins.get(&*entry.name).copied()) else { continue };
        let config = &gate.member().consumer.config;
        let is_in_step = config.policies.membership.timers_keep_step;
        let mut phases = stream(seed, Purpose::Phase, if is_in_step { 0 } else { id.0 });
        let state = starting_state(config, pin, &world.cluster, &mut phases);
        let idle_fetch = pin.and_then(|pin| pin.first_idle_fetch).unwrap_or(phase(config.fetch_max_wait, &mut phases));
        let last_commit = (state.first_commit - config.auto_commit_interval).clamp(OLDEST_COMMIT, -Time(1));
        // A replayed run's traffic began for all its members at once, so their batches were in step.
        pasts.push((id, last_commit, pin.is_none_or(|pin| pin.first_heartbeat.is_none())));
        clients.push((gate.client_to_form(idle_fetch), state));
    }
    members.shared.coordinator.form(clients);
    members.carry_out_for_coordinator(world);
    for &(id, last_commit, _) in &pasts {
        members.call(id, world, |gate, shared, cx| gate.skip_past(last_commit, shared, cx));
    }
    world.engine.now = Time::ZERO;
    for (id, _, own_phase) in pasts {
        members.call(id, world, |gate, shared, cx| gate.start_in_mid_loop(own_phase, shared, cx));
    }
    members.carry_out_for_coordinator(world);
}

/// A rebalance lines the members' timers up, and days of drift part them again: each has a phase.
fn starting_state(config: &ConsumerConfig, pin: Option<&Pin>, cluster: &Cluster, phases: &mut Stream) -> StartingState {
    let periods = [config.heartbeat(cluster.config), config.auto_commit_interval, config.metadata_max_age];
    let [heartbeat, commit, metadata_age] = periods.map(|period| phase(period, phases));
    let holds = pin.and_then(|pin| pin.holds.as_ref());
    StartingState {
        first_heartbeat: pin.and_then(|pin| pin.first_heartbeat).unwrap_or(heartbeat),
        first_commit: pin.and_then(|pin| pin.first_commit).unwrap_or(commit),
        metadata_age: pin.and_then(|pin| pin.metadata_age).unwrap_or(metadata_age),
        leader: pin.is_some_and(|pin| pin.leader),
        holds: holds.map(|holds| holds.iter().map(|&(topic, number)| cluster.logs.partition(topic, number)).collect()),
    }
}

fn phase(period: Time, phases: &mut Stream) -> Time {
    Time::from_micros_f64(period.micros_f64() * phases.random::<f64>())
}
