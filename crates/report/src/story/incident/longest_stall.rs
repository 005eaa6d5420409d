//! Finds the incidents that explain the longest stall, so that no cut leaves them out.

use std::ops::Range;

use measure::{Stall, StallCause, StallPart, Wait};
use trace::{ConsumerId, Fault, Time};

use super::Kind;
use super::finder::Finder;
use crate::story::NOTICEABLE;

impl Finder<'_> {
    /// `owners` are the incidents of the rebalances.
    pub fn explain_longest_stall(&mut self, owners: &[Option<usize>]) {
        let Some(stall) = self.run.longest_stall().filter(|stall| stall.end - stall.start >= NOTICEABLE) else {
            return;
        };
        let parts = self.run.history.parts_of(stall);
        let longest = parts.iter().map(|part| part.end - part.start).max().unwrap_or_default();
        for part in parts.iter().filter(|part| (part.end - part.start) * 2 >= longest) {
            let (span, length) = (part.start..part.end, part.end - part.start);
            match (part.cause, part.holder) {
                (StallCause::NoHolder, _) | (_, None) => self.explain_vacancy(stall, part, owners),
                (StallCause::Dead, Some(holder)) => self.credit(self.endings[holder.index()], length),
                (StallCause::Callback, Some(holder)) => {
                    let callback = self.add(Kind::Callback, part.start, Some(part.end), Some(holder));
                    (self.incidents[callback].partition, self.incidents[callback].stall) =
                        (Some(stall.partition), length);
                }
                (cause, Some(holder)) => self.credit_fault(holder, &span, length, |kind| causes(kind, cause)),
            }
            // An outage is behind a wait for the coordinator, and makes a vacancy or a dead member's session longer.
            if matches!(part.cause, StallCause::Coordinator | StallCause::NoHolder | StallCause::Dead) {
                let outage = self.latest(part.end, |kind| *kind == Kind::Outage);
                self.credit(outage, outage.map_or(Time::ZERO, |outage| self.overlap(outage, &span) / 2));
            }
        }
    }

    /// A partition with no holder waits for a rebalance to start, and then for it to end.
    fn explain_vacancy(&mut self, stall: &Stall, part: &StallPart, owners: &[Option<usize>]) {
        let (history, span) = (self.run.history, part.start..part.end);
        let (mut outside, mut last) = (part.end - part.start, None);
        for (rebalance, &owner) in history.rebalances.iter().zip(owners).take_while(|(it, _)| it.start <= part.end) {
            let overlap = rebalance.end.min(part.end) - rebalance.start.max(part.start);
            if overlap < Time::ZERO {
                continue;
            }
            (outside, last) = (outside - overlap, owner);
            self.credit(owner, overlap);
            let Some(held_up) = self.run.hold_up(rebalance) else { continue };
            match held_up.doing {
                Wait::Heartbeat | Wait::Batch | Wait::Callback | Wait::InitialDelay => {}
                Wait::Down | Wait::Closing => {
                    self.credit(self.endings[held_up.consumer.index()], held_up.waited.min(overlap))
                }
                _ => self.credit_fault(held_up.consumer, &span, held_up.waited.min(overlap), |kind| {
                    matches!(kind, Kind::Fault(_))
                }),
            }
        }
        let holdings = history.holdings.iter().filter(|it| it.partition == stall.partition && it.start <= part.start);
        let origin = match holdings.max_by_key(|holding| holding.end.min(part.start)) {
            Some(holding) => self.marked(holding.consumer, part.start).map(|(_, incident)| incident),
            None => self.first_need(part.start),
        };
        self.credit(origin, outside);
        self.credit(last, outside / 2);
    }

    /// Why a partition that has never had a holder came to need one then.
    fn first_need(&self, at: Time) -> Option<usize> {
        let brings =
            |kind: &Kind| self.adds_partitions(kind) || matches!(kind, Kind::Subscription(_) | Kind::ColdStart);
        let all = (0..self.incidents.len()).filter(|&index| brings(&self.incidents[index].kind));
        all.min_by_key(|&index| (self.incidents[index].at - at).0.abs())
    }

    fn credit_fault(&mut self, consumer: ConsumerId, span: &Range<Time>, share: Time, wanted: impl Fn(&Kind) -> bool) {
        let faults = self.troubles[consumer.index()].clone().filter(|&index| wanted(&self.incidents[index].kind));
        let fault = faults.max_by_key(|&index| self.overlap(index, span));
        self.credit(fault.filter(|&fault| self.overlap(fault, span) > Time::ZERO), share);
    }

    fn credit(&mut self, incident: Option<usize>, share: Time) {
        incident.into_iter().for_each(|incident| self.incidents[incident].stall += share.max(Time::ZERO));
    }
}

fn causes(kind: &Kind, cause: StallCause) -> bool {
    matches!(
        (kind, cause),
        (Kind::Fault(Fault::Paused), StallCause::Paused)
            | (Kind::Fault(Fault::Blocked), StallCause::Blocked)
            | (Kind::Fault(Fault::Poisoned) | Kind::StuckHandler, StallCause::Poisoned)
            | (Kind::Fault(Fault::Disconnected), StallCause::Disconnected)
            | (Kind::Fault(Fault::AwaitingCoordinator), StallCause::Coordinator)
    )
}
