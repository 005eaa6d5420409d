//! Gives each timer that fired to the incident that let it run out.

use std::ops::Range;

use measure::{Eviction, MemberState};
use trace::{ConsumerId, Exit, Fault, Heartbeats, Protocol, Time, Timeout};

use super::finder::Finder;
use super::{Kind, Removal, TimerStart};

/// Messages on their way, and timers that are looked at now and then, shift a moment by less than this.
const SLACK: Time = Time::from_secs(1);

impl<'a> Finder<'a> {
    pub fn assign_timers(&mut self) {
        let history = self.run.history;
        let mut evictions = vec![Vec::new(); history.lives.len()];
        history.evictions.iter().for_each(|eviction| evictions[eviction.consumer.index()].push(eviction));
        let none_fired = history.evictions.is_empty() && self.facts.iter().all(|facts| facts.gave_up.is_empty());
        for (consumer, evictions) in (0..).map(ConsumerId).zip(evictions) {
            let gave_up = std::mem::take(&mut self.facts[consumer.index()].gave_up);
            let blamed: Vec<usize> =
                gave_up.iter().map(|&(at, timer)| self.assign_giving_up(consumer, at, timer)).collect();
            for eviction in &evictions {
                let last = gave_up.partition_point(|&(at, _)| at <= eviction.at).checked_sub(1);
                self.assign_eviction(eviction, last.map(|last| (gave_up[last].0, blamed[last])));
            }
            let mut fired: Vec<Time> = evictions.iter().map(|it| it.at).chain(gave_up.iter().map(|it| it.0)).collect();
            fired.sort();
            for index in self.troubles[consumer.index()].clone() {
                let (fault, is_alive) = (&mut self.incidents[index], history.lives[consumer.index()].exit.is_none());
                // Retries add up within a batch, so none is cleared of an eviction that came after it.
                if matches!(fault.kind, Kind::Retries(_) | Kind::WorkerRetries) {
                    fault.fate.survived = none_fired;
                    continue;
                }
                let next = fired.get(fired.partition_point(|&at| at < fault.at));
                // A wait for the coordinator is not expected to end in an eviction.
                fault.fate.survived = fault.kind != Kind::Fault(Fault::AwaitingCoordinator)
                    && (fault.fate.gave_up, fault.fate.removal) == (None, None)
                    && fault
                        .over
                        .map_or(is_alive && next.is_none(), |over| next.is_none_or(|&next| next > over + SLACK));
            }
        }
    }

    fn assign_giving_up(&mut self, consumer: ConsumerId, at: Time, timer: Timeout) -> usize {
        let setting = self.facts[consumer.index()].setting(timer, self.run.scenario);
        let span = at - setting.map_or(Time::ZERO, |setting| setting.1)..at;
        let outage = || {
            let outage = self.latest(at, |kind| *kind == Kind::Outage)?;
            (timer == Timeout::Session && self.overlap(outage, &span) > Time::ZERO).then_some(outage)
        };
        let fault = self.fault_during(consumer, timer, &span).filter(|&it| self.incidents[it].fate.gave_up.is_none());
        let is_wait = |&index: &usize| self.incidents[index].kind == Kind::Fault(Fault::AwaitingCoordinator);
        let blamed = fault.filter(|fault| !is_wait(fault)).or_else(outage).or(fault);
        let index = blamed.unwrap_or_else(|| self.add_overrun(consumer, timer, &span));
        self.incidents[index].fate.gave_up = setting.map(|setting| (timer, setting));
        self.mark(consumer, at, index);
        index
    }

    /// `gave_up` is when the client last did so, and that incident.
    fn assign_eviction(&mut self, eviction: &'a Eviction, gave_up: Option<(Time, usize)>) {
        let Eviction { at, consumer, timer, since, .. } = *eviction;
        let is_free = |finder: &Self, index: usize| finder.incidents[index].eviction.is_none();
        let exit =
            self.run.history.lives[consumer.index()].exit.filter(|&(died, _)| died <= at && timer != Timeout::Poll);
        let gave_up = gave_up.filter(|&(then, index)| {
            let is_shared = self.incidents[index].kind == Kind::Outage;
            exit.is_none() && (is_shared || is_free(self, index)) && !self.rejoined_within(consumer, then..at)
        });
        let index = match (exit, gave_up) {
            (Some((died, exit)), _) => self.exit_of(consumer, died, exit),
            (_, Some((_, index))) => index,
            _ => (self.fault_during(consumer, timer, &(since..at)).filter(|&fault| is_free(self, fault)))
                .unwrap_or_else(|| self.add_overrun(consumer, timer, &(since..at))),
        };
        self.mark(consumer, at, index);

        let (facts, scenario) = (&self.facts[consumer.index()], self.run.scenario);
        let (incident, beat) = (&mut self.incidents[index], facts.config.heartbeat(&scenario.broker));
        // The client's own timer may fire late; the coordinator's is another's setting if it ran for longer.
        let setting =
            facts.setting(timer, scenario).filter(|it| timer == Timeout::Poll || (at - since - it.1).0.abs() < SLACK.0);
        if gave_up.is_none() {
            // A client that wakes up evicted finds its own timers run out too, which changes nothing.
            incident.fate.gave_up = None;
        }
        // Heartbeats go on until the poll timer runs out.
        let beats_on = matches!(incident.fate.gave_up, Some((Timeout::Poll, _)));
        let silent_from = exit.map_or(incident.at, |(died, _)| died);
        let began = gave_up.filter(|_| beats_on).map_or(silent_from, |(then, _)| then);
        let start = match timer {
            _ if matches!(incident.kind, Kind::Overrun(_) | Kind::Outage) => TimerStart::Other,
            Timeout::Poll if setting.is_some_and(|it| at - since <= it.1 + beat + SLACK) => TimerStart::WithIncident,
            Timeout::Session if (began - beat - SLACK..=began + SLACK).contains(&since) => TimerStart::WithIncident,
            Timeout::Session if self.run.history.outages.iter().any(|outage| outage.end == since) => TimerStart::Reload,
            _ => TimerStart::Other,
        };
        let keeps_place = timer == Timeout::Poll && facts.config.instance_id.is_some();
        incident.eviction = Some(eviction);
        if incident.kind != Kind::Outage {
            incident.fate.removal = Some(Removal { timer, setting, start, keeps_place });
        }
        if matches!(incident.kind, Kind::Overrun(_)) {
            incident.at = at;
        }
    }

    /// The incident of a dead member's own. One that a rollout or an autoscaler closed has none until it is evicted.
    fn exit_of(&mut self, consumer: ConsumerId, died: Time, exit: Exit) -> usize {
        let ending = self.endings[consumer.index()].filter(|&index| self.incidents[index].consumer.is_some());
        match ending {
            Some(index) if self.incidents[index].eviction.is_none() => index,
            // It had an older member id too.
            Some(_) => self.add(Kind::Overrun(MemberState::Down), died, None, Some(consumer)),
            None => {
                let index = self.add(
                    Kind::Exit(exit),
                    self.facts[consumer.index()].closing.unwrap_or(died),
                    None,
                    Some(consumer),
                );
                *self.endings[consumer.index()].insert(index)
            }
        }
    }

    /// The fault that lasted for at least half of a timer's span. Only silence ends a session, so that comes first.
    fn fault_during(&self, consumer: ConsumerId, timer: Timeout, span: &Range<Time>) -> Option<usize> {
        let all = self.troubles[consumer.index()].clone();
        let place = |at: Time| all.start + self.incidents[all.clone()].partition_point(|fault| fault.at < at);
        let is_silent =
            |index: usize| matches!(self.incidents[index].kind, Kind::Fault(Fault::Paused | Fault::Disconnected));
        (place(span.start - self.longest_trouble[consumer.index()])..place(span.end))
            .filter(|&index| match self.incidents[index].kind {
                Kind::Fault(_) => true,
                // A revoke waits for each partition's handler.
                Kind::HungHandler => timer == Timeout::Rebalance,
                _ => false,
            })
            .map(|index| (is_silent(index) == (timer == Timeout::Session), self.overlap(index, span), index))
            .filter(|&(_, overlap, _)| overlap * 2 >= span.end - span.start)
            .max()
            .map(|(.., index)| index)
    }

    fn add_overrun(&mut self, consumer: ConsumerId, timer: Timeout, span: &Range<Time>) -> usize {
        let mut spent = [Time::ZERO; MemberState::ALL.len()];
        for state in self.states_within(consumer, span.clone()) {
            // A member that knows of a rebalance is still at its batch.
            let is_at_work = state.state == MemberState::Joining && timer == Timeout::Poll;
            let doing = if is_at_work { MemberState::Polling } else { state.state };
            spent[doing as usize] += state.end.min(span.end) - state.start.max(span.start);
        }
        let state = MemberState::ALL.into_iter().max_by_key(|&state| spent[state as usize]);
        let index = self.add(Kind::Overrun(state.unwrap_or(MemberState::Polling)), span.end, None, Some(consumer));
        let config = self.facts[consumer.index()].config;
        self.incidents[index].fate.skips_polls =
            config.protocol == Protocol::Consumer && config.policies.fetch.asynchronous_poll;
        // Heartbeats that are rarer than the session come too late with no batch to blame.
        self.incidents[index].fate.shares_event_loop = config.policies.membership.heartbeats
            == Heartbeats::BetweenBatches
            && config.heartbeat_interval < config.session_timeout;
        index
    }

    /// Whether it came to be a member in good standing again in that span.
    pub fn rejoined_within(&self, consumer: ConsumerId, span: Range<Time>) -> bool {
        self.states_within(consumer, span.clone())
            .any(|state| state.state == MemberState::Polling && state.start > span.start)
    }

    pub fn states_within(
        &self,
        consumer: ConsumerId,
        span: Range<Time>,
    ) -> impl Iterator<Item = &'a measure::Span<MemberState>> {
        let states = &self.run.history.lives[consumer.index()].states;
        let first = states.partition_point(|state| state.end <= span.start);
        states[first..].iter().take_while(move |state| state.start < span.end)
    }
}
