//! Finds the incidents that explain the longest stall, so that no cut leaves them out.

use std::ops::Range;

use itertools::Itertools;
use measure::{MemberState, Stall, StallCause, StallPart, Wait};
use trace::{ConsumerId, Fault, Matcher, Protocol, Time, Trigger};

use super::Kind;
use super::finder::Finder;
use crate::story::NOTICEABLE;

impl Finder<'_> {
    /// `owners` are the incidents of the rebalances.
    pub fn explain_longest_stall(&mut self, owners: &[Option<usize>]) {
        let Some(stall) = self.run.longest_stall().filter(|stall| stall.end - stall.start >= NOTICEABLE) else {
            return;
        };
        let parts = &stall.parts;
        let longest = parts.iter().map(|part| part.end - part.start).max().unwrap_or_default();
        for part in parts.iter().filter(|part| (part.end - part.start) * 2 >= longest) {
            let (span, length) = (part.start..part.end, part.end - part.start);
            match (part.cause, part.holder) {
                (StallCause::Broker, _) => self.credit(self.absence_during(part), length),
                (StallCause::NoHolder, _) | (_, None) => self.explain_vacancy(stall, part, owners),
                (StallCause::Dead, Some(holder)) => {
                    let ending = self.endings[holder.index()];
                    self.credit(ending, length);
                    // A static member that is back before its eviction takes its own place again.
                    if ending.is_some_and(|ending| self.incidents[ending].eviction.is_none()) {
                        self.explain_startup(stall, part);
                    }
                    self.explain_callbacks(stall, part, None);
                }
                (StallCause::Callback, Some(holder)) => {
                    self.add_wait(Kind::Callback, stall, span.clone(), Some(holder))
                }
                (cause, Some(holder)) => self.credit_fault(holder, &span, length, |kind| causes(kind, cause)),
            }
            if let (StallCause::Retry, Some(holder)) = (part.cause, part.holder) {
                self.credit(self.eviction_by_retries(holder, part), length / 2);
            }
            // An outage is behind a wait for the coordinator, and makes a vacancy or a dead member's session longer.
            if matches!(part.cause, StallCause::Coordinator | StallCause::NoHolder | StallCause::Dead) {
                let outage = self.latest(part.end, |kind| *kind == Kind::Outage);
                self.credit(outage, outage.map_or(Time::ZERO, |outage| self.overlap(outage, &span) / 2));
            }
        }
    }

    fn eviction_by_retries(&self, holder: ConsumerId, part: &StallPart) -> Option<usize> {
        self.incidents.iter().position(|it| {
            (&it.kind, it.consumer) == (&Kind::Overrun(MemberState::Retrying), Some(holder))
                && (part.start..=part.end).contains(&it.at)
        })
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
                Wait::Heartbeat | Wait::Batch | Wait::InitialDelay => {}
                Wait::Callback => self.credit_fault(held_up.consumer, &span, held_up.waited.min(overlap), |kind| {
                    *kind == Kind::HungHandler
                }),
                Wait::Down | Wait::Closing => {
                    self.credit(self.endings[held_up.consumer.index()], held_up.waited.min(overlap))
                }
                _ => self.credit_fault(held_up.consumer, &span, held_up.waited.min(overlap), |kind| {
                    matches!(kind, Kind::Fault(_) | Kind::Retries(_))
                }),
            }
        }
        let holdings = history.holdings.of(stall.partition).filter(|it| it.start <= part.start);
        let last_holder = holdings.max_by_key(|holding| holding.end.min(part.start)).map(|holding| holding.consumer);
        let origin = match last_holder {
            Some(holder) => self.marked(holder, part.start).map(|(_, incident)| incident),
            None => self.first_need(part.start),
        };
        self.credit(origin, outside);
        self.credit(last, outside / 2);
        self.explain_callbacks(stall, part, last_holder);
        self.explain_startup(stall, part);
        let origin = origin.filter(|_| last_holder.is_none()).map(|origin| &self.incidents[origin].kind);
        if let Some(kind) = origin.filter(|kind| self.adds_partitions(kind)) {
            self.explain_discovery(stall, part, self.creates_topic(kind));
        }
    }

    /// The next to hold the partition, or the one that is in its assign callback when the run ends.
    fn heir(&self, stall: &Stall, part: &StallPart) -> Option<ConsumerId> {
        let holdings = &self.run.history.holdings;
        let next = holdings.of(stall.partition).find(|it| it.start >= part.end).map(|holding| holding.consumer);
        let assigning = holdings.last_assigned[stall.partition.index()].filter(|&(since, _)| since >= part.start);
        next.or(assigning.map(|(_, consumer)| consumer))
    }

    /// Nobody holds a partition during its last holder's revoke callback and its next holder's assign callback.
    fn explain_callbacks(&mut self, stall: &Stall, part: &StallPart, last_holder: Option<ConsumerId>) {
        let spans = |consumer| self.spans_in(MemberState::Callback, consumer, part).map(move |span| (consumer, span));
        let revoke = last_holder.and_then(|it| spans(it).next()).filter(|(_, span)| span.start == part.start);
        let assign = self.heir(stall, part).and_then(|it| spans(it).last()).filter(|(_, span)| span.end == part.end);
        let callbacks: Vec<_> = revoke.into_iter().chain(assign).dedup().collect();
        let total = callbacks.iter().fold(Time::ZERO, |sum, (_, span)| sum + (span.end - span.start));
        for (consumer, span) in callbacks {
            if is_much(total, part.end - part.start) && is_much(span.end - span.start, total) {
                self.add_wait(Kind::Callback, stall, span, Some(consumer));
            }
        }
    }

    /// While a rebalance is under way, it is that which the partition waits for.
    fn explain_startup(&mut self, stall: &Stall, part: &StallPart) {
        let (history, heir) = (self.run.history, self.heir(stall, part));
        let awaited = (0..).map(ConsumerId).take(history.lives.len()).filter(|&it| heir.is_none_or(|heir| heir == it));
        let startups = awaited.filter_map(|consumer| {
            let span = self.spans_in(MemberState::Starting, consumer, part).next()?;
            // A member that finds no coordinator is starting for longer than its own code takes.
            let own = Time::from_micros_f64(self.run.pool(consumer).startup_time.quantile(0.999));
            Some((consumer, span.start..span.end.min(history.lives[consumer.index()].started + own)))
        });
        let Some((consumer, span)) = startups.max_by_key(|(_, span)| span.end - span.start) else { return };
        let overlaps = history.rebalances.iter().map(|it| it.end.min(span.end) - it.start.max(span.start));
        let outside = overlaps.fold(span.end - span.start, |left, overlap| left - overlap.max(Time::ZERO));
        if is_much(outside, part.end - part.start) {
            self.add_wait(Kind::Startup, stall, span, Some(consumer));
        }
    }

    /// Classic members hear of a new partition only when they refresh their metadata. So does any client of a new
    /// topic, if it matches its pattern itself.
    fn explain_discovery(&mut self, stall: &Stall, part: &StallPart, is_new_topic: bool) {
        let mut later = self.run.history.rebalances.iter().filter(|it| (stall.start..=part.end).contains(&it.start));
        let found = later.find(|it| it.trigger == Trigger::Metadata || it.end >= part.end);
        // Its broker may have been away for the first part of the wait.
        let span = stall.start..found.map_or(part.end, |rebalance| rebalance.start);
        let middle = span.start + (span.end - span.start) / 2;
        let at_work = (0..).map(ConsumerId).zip(&self.facts).filter(|&(consumer, _)| {
            self.states_within(consumer, middle..span.end)
                .next()
                .is_some_and(|it| it.start <= middle && !matches!(it.state, MemberState::Starting | MemberState::Down))
        });
        let topic = self.run.history.setup.logs.topic_of(stall.partition);
        let (blind, others): (Vec<_>, Vec<_>) =
            at_work.partition(|(_, facts)| is_new_topic && facts.config.pattern == Some(Matcher::ClientAtStart));
        let any_wants =
            |members: &[(ConsumerId, _)]| members.iter().any(|it| self.run.pool(it.0).topics.contains(&topic));
        let refreshes = others.iter().map(|(_, facts)| {
            facts.config.protocol == Protocol::Classic || is_new_topic && facts.config.pattern == Some(Matcher::Client)
        });
        let kind = match any_wants(&blind) && !any_wants(&others) {
            true => Some(Kind::Unmatched),
            false => refreshes.dedup().eq([true]).then_some(Kind::Undiscovered),
        };
        if let Some(kind) = kind.filter(|_| is_much(span.end - part.start, part.end - part.start)) {
            self.add_wait(kind, stall, span, None);
        }
    }

    /// When, within that part, the consumer was in that state.
    fn spans_in(
        &self,
        state: MemberState,
        consumer: ConsumerId,
        part: &StallPart,
    ) -> impl Iterator<Item = Range<Time>> {
        let StallPart { start, end, .. } = *part;
        let spans = self.states_within(consumer, start..end).filter(move |span| span.state == state);
        spans.map(move |span| span.start.max(start)..span.end.min(end))
    }

    /// An incident that is worth telling only because the longest stall lasted through it.
    fn add_wait(&mut self, kind: Kind, stall: &Stall, span: Range<Time>, consumer: Option<ConsumerId>) {
        let wait = self.add(kind, span.start, Some(span.end), consumer);
        (self.incidents[wait].partition, self.incidents[wait].stall) = (Some(stall.partition), span.end - span.start);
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

/// A third or more, and long enough to notice.
fn is_much(share: Time, whole: Time) -> bool {
    share * 3 >= whole && share * 2 >= NOTICEABLE
}

fn causes(kind: &Kind, cause: StallCause) -> bool {
    matches!(
        (kind, cause),
        (Kind::Fault(Fault::Paused), StallCause::Paused)
            | (Kind::Fault(Fault::Blocked) | Kind::HungHandler, StallCause::Blocked)
            | (Kind::Fault(Fault::Poisoned) | Kind::StuckHandler, StallCause::Poisoned)
            | (Kind::Fault(Fault::Disconnected), StallCause::Disconnected)
            | (Kind::Fault(Fault::AwaitingCoordinator), StallCause::Coordinator)
            | (Kind::Retries(_), StallCause::Retry)
    )
}
