//! What the group and the sink notice when brokers restart. What fetches meet is in the cluster from the start.

use scenario::{HandoverCause, Leadership};
use trace::{Event, PartitionId, Time};

use super::members::Members;
use crate::world::{BrokerChange, Due, World};

/// Returns whether the coordinator will move.
pub fn schedule(leadership: &Leadership, world: &mut World) -> bool {
    let (load_time, mut moves) = (world.cluster.config.load_time, false);
    let mut add = |at, change| world.engine.schedule(at, Due::Broker(change));
    for absence in &leadership.absences {
        add(absence.from, BrokerChange::Away(absence.broker, true));
        add(absence.until, BrokerChange::Away(absence.broker, false));
    }
    for handover in &leadership.handovers {
        if handover.until > handover.from {
            add(handover.from, BrokerChange::Unavailable(handover.preferred, true));
            add(handover.until, BrokerChange::Unavailable(handover.preferred, false));
        }
        if handover.preferred == Leadership::COORDINATOR && handover.cause != HandoverCause::DeadFollower {
            // Its writes wait for the follower too.
            let loaded = (handover.until + load_time).max(handover.replicated).min(Time::NEVER);
            add(handover.from, BrokerChange::CoordinatorMoves { elected: handover.until, loaded });
            moves = true;
        }
    }
    moves
}

pub fn play(change: BrokerChange, members: &mut Members, world: &mut World) {
    match change {
        BrokerChange::Away(broker, away) => world.trace(Event::Broker { broker, away }),
        BrokerChange::Unavailable(preferred, ongoing) => {
            let (all, config) = (world.cluster.logs.partitions(), world.cluster.config);
            let partitions: Vec<PartitionId> = all.skip(preferred as usize).step_by(config.count as usize).collect();
            world.engine.steps += partitions.len() as u64;
            if !partitions.is_empty() {
                world.trace(Event::Unavailable { partitions, ongoing });
            }
        }
        BrokerChange::CoordinatorMoves { elected, loaded } => {
            members.shared.coordinator.lack_broker(elected);
            members.move_coordinator(loaded, world);
        }
    }
}
