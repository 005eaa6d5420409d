//! The coordinator moves to another broker, which loads the group from the log.

use std::collections::BTreeSet;

use trace::{Api, ConsumerId, ErrorCode, Event, Time};

use super::{Coordinator, Effect, Group, Timer};

#[derive(Debug)]
pub struct Move {
    /// Who has looked the coordinator up since. The others still talk to the old broker.
    found: BTreeSet<ConsumerId>,
    loaded_at: Time,
}

impl Coordinator {
    /// The new broker has loaded the group at `until`. A classic group comes back as it was last written, so an
    /// unfinished rebalance is forgotten.
    pub fn fail_over(&mut self, now: Time, until: Time) {
        let loaded_at = self.last_move.as_ref().map_or(until, |earlier| until.max(earlier.loaded_at));
        self.last_move = Some(Move { found: BTreeSet::new(), loaded_at });
        let stored = self.stored.clone();
        let (group, mut cx) = self.context(now);
        cx.trace(Event::CoordinatorOutage { ongoing: true });
        cx.out.push(Effect::NewsForAll);
        cx.set_timer(loaded_at, Timer::Loaded);
        if let (Group::Classic(group), Some(stored)) = (group, stored) {
            group.refuse_parked(ErrorCode::NotCoordinator, &mut cx);
            *group = stored;
        }
    }

    pub(super) fn finish_loading(&mut self, now: Time) {
        // A later move has a timer of its own.
        if self.last_move.as_ref().is_some_and(|last| last.loaded_at == now) {
            let (group, mut cx) = self.context(now);
            match group {
                Group::Classic(group) => group.load(&mut cx),
                Group::Consumer(group) => group.load(&mut cx),
            }
            cx.trace(Event::CoordinatorOutage { ongoing: false });
        }
    }

    pub(super) fn is_loading(&self, now: Time) -> bool {
        self.last_move.as_ref().is_some_and(|last| now <= last.loaded_at)
    }

    pub(super) fn check_availability(&mut self, now: Time, consumer: ConsumerId, api: Api) -> Result<(), ErrorCode> {
        let Some(last) = &mut self.last_move else { return Ok(()) };
        if api == Api::FindCoordinator {
            last.found.insert(consumer);
            Ok(())
        } else if !last.found.contains(&consumer) {
            Err(ErrorCode::NotCoordinator)
        } else if self.is_loading(now) {
            Err(ErrorCode::CoordinatorLoadInProgress)
        } else {
            Ok(())
        }
    }
}
