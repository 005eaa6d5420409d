//! A client that joined long ago, for a stable start.

use rand::RngExt;
use trace::Time;

use super::{Client, Membership};
use crate::coordinator::classic::Settings;
use crate::member_ids::MemberIds;
use crate::wire::{Identity, Partitions, Topics};

/// One member's state at t = 0.
#[derive(Clone, Debug, Default)]
pub struct StartingState {
    pub first_heartbeat: Time,
    pub first_commit: Time,
    /// How long ago it refreshed its metadata.
    pub metadata_age: Time,
    pub leader: bool,
    /// What it holds, if that is not left to the assignor.
    pub holds: Option<Partitions>,
}

impl Client {
    /// Its id if it makes its own, as under KIP-848; otherwise the next of these.
    pub(crate) fn identity_from(&self, ids: &mut MemberIds) -> Identity {
        let core = &self.core;
        let given = ids.next(core.consumer, core.instance_id.as_ref().unwrap_or(&core.client_id));
        match &self.membership {
            Membership::Consumer(consumer) => consumer.identity().clone(),
            Membership::Classic(_) => core.identity(given),
        }
    }

    /// A leader watches the topics of all members.
    pub(crate) fn watch(&mut self, group_topics: Topics) {
        self.core.metadata.group_topics = group_topics;
    }

    /// Returns what a classic member said when it joined.
    pub(crate) fn start_as_member(
        &mut self,
        identity: Identity,
        generation: i32,
        held: Partitions,
        state: &StartingState,
    ) -> Option<Settings> {
        let core = &mut self.core;
        self.started = true;
        core.link.set_known();
        core.refresh_metadata(-state.metadata_age);
        if core.config.policies.membership.watches_cached_metadata && state.leader {
            // The timer that reads the cache began with the last rebalance.
            core.metadata.refreshed = -Time(core.chance.random_range(0..=core.config.metadata_max_age.0));
        }
        (core.assigned, core.next_heartbeat) = (held, state.first_heartbeat);
        core.member = Some((identity.clone(), generation));
        if core.commits_automatically() && core.config.auto_commit_interval < Time::NEVER {
            core.commits.next_auto = state.first_commit;
        }
        match &mut self.membership {
            Membership::Consumer(consumer) => {
                consumer.start_as_member(core);
                None
            }
            Membership::Classic(classic) => {
                let settings = Settings::of(&classic.join_request(core));
                classic.start_as_member(core, identity.id, generation, state.leader);
                Some(settings)
            }
        }
    }
}
