//! Most heartbeats only move a deadline or bring a new epoch, so they are worked out when somebody looks.

use protocol::Coordinator;
use protocol::wire::Identity;
use trace::ConsumerId;

use crate::member::{Consumer, Context};

#[derive(Default)]
pub struct SkippedHeartbeats {
    /// Who the member is to the coordinator, while its heartbeats are skipped.
    identity: Option<Identity>,
}

/// The members that have to be told when the coordinator has news for all.
#[derive(Default)]
pub struct Listeners {
    ids: Vec<ConsumerId>,
    is_listed: Vec<bool>,
}

impl SkippedHeartbeats {
    /// For a stable start.
    pub fn of(identity: Identity) -> Self {
        Self { identity: Some(identity) }
    }

    pub fn are_on(&self) -> bool {
        self.identity.is_some()
    }

    /// Starts or ends the skipping. They `are_timely` if nothing that the application does can hold one up.
    pub fn review(
        &mut self,
        are_timely: bool,
        consumer: &mut Consumer,
        (coordinator, listeners): (&mut Coordinator, &mut Listeners),
        cx: &Context,
    ) {
        let (client, latency) = (&consumer.client, cx.cluster.latency);
        let (arrives, period) = (client.next_heartbeat() + latency, client.heartbeat_period());
        let may_skip = are_timely && consumer.connection.down_until.is_none();
        if self.are_on() {
            if !may_skip || !client.is_steady() {
                self.end(consumer, coordinator, cx);
            }
        } else if may_skip
            && client.can_skip_heartbeats(latency * 2)
            && let Some((identity, generation)) = client.member()
            && coordinator.skip_heartbeats(cx.now, identity, generation, arrives, period)
        {
            self.identity = Some(identity.clone());
            listeners.add(cx.id);
        }
    }

    /// From here on heartbeats are played again.
    pub fn end(&mut self, consumer: &mut Consumer, coordinator: &mut Coordinator, cx: &Context) {
        if let Some(identity) = self.identity.take() {
            // A heartbeat that is still on its way must meet the coordinator as it is now.
            let last = consumer.client.skip_heartbeats(cx.now - cx.cluster.latency);
            let epoch = coordinator.resume_heartbeats(cx.now, &identity, last.map(|sent| sent + cx.cluster.latency));
            epoch.into_iter().for_each(|epoch| consumer.client.set_epoch(epoch));
        }
    }
}

impl Listeners {
    fn add(&mut self, id: ConsumerId) {
        self.is_listed.resize(self.is_listed.len().max(id.index() + 1), false);
        if !std::mem::replace(&mut self.is_listed[id.index()], true) {
            self.ids.push(id);
        }
    }

    pub fn take(&mut self) -> Vec<ConsumerId> {
        self.ids.iter().for_each(|id| self.is_listed[id.index()] = false);
        std::mem::take(&mut self.ids)
    }
}
