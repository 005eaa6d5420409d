//! Finds what happened to the machines under the group: brokers that went away, and nodes that were drained or lost.

use std::collections::BTreeSet;

use measure::StallPart;
use scenario::{Action, Kind as Workload};
use trace::{ConsumerId, PodCause, Time};

use super::finder::Finder;
use super::{Kind, Run, Setting};

/// What became of the pods that a drain named. The rest went for another reason.
#[derive(Clone, Copy, Debug, Default)]
pub struct Drained {
    pub stopped: usize,
    /// They still ran at the end.
    pub left: usize,
    /// The disruption budget made some wait.
    pub was_held: bool,
}

impl Finder<'_> {
    pub fn find_absences(&mut self) {
        let planned = self.run.scenario.leadership(self.run.scenario.seed).absences;
        for (broker, away) in crate::absences::of(self.run.history) {
            // The trace does not say how a broker went.
            let own = planned.iter().filter(|it| it.broker == broker);
            let unclean = own.min_by_key(|it| (it.from - away.start).0.abs()).is_some_and(|it| it.unclean);
            let index = self.add(Kind::Broker { unclean }, away.start, Some(away.end), None);
            self.incidents[index].broker = Some(broker);
        }
    }

    /// Whether no `coordinator_outage` is in force in that time, which leaves a broker's restart as its cause.
    pub fn is_brokers_doing(&self, start: Time, end: Time) -> bool {
        let mut scripted = self.run.actions(|action| *action == Action::CoordinatorOutage);
        self.latest(start, |kind| matches!(kind, Kind::Broker { .. })).is_some()
            && !scripted.any(|it| it.at <= end && it.until.is_none_or(|until| start <= until))
    }

    /// The absence that lasted through most of that part of a stall. A broker that died comes before one that handed over.
    pub fn absence_during(&self, part: &StallPart) -> Option<usize> {
        let rank = |index: usize| match self.incidents[index].kind {
            Kind::Broker { unclean } => Some((self.overlap(index, &(part.start..part.end)), unclean, index)),
            _ => None,
        };
        (0..self.incidents.len()).filter_map(rank).max().map(|(.., index)| index)
    }

    pub fn find_drains(&mut self) {
        let run = self.run;
        let drains: Vec<_> = run.actions(|action| matches!(action, Action::Drain(_))).collect();
        // A pod that several drains name counts for the first.
        let mut named = BTreeSet::new();
        for action in drains {
            let hit: Vec<ConsumerId> = action.hit.iter().copied().filter(|&one| named.insert(one)).collect();
            let (mut stopped, mut left, mut last, mut was_held) = (BTreeSet::new(), BTreeSet::new(), action.at, false);
            for &consumer in &hit {
                let Some(pods) = &run.pool(consumer).kubernetes else { continue };
                let until = match self.drained_at(consumer) {
                    Some(at) => {
                        stopped.insert(run.process(consumer));
                        last = last.max(at);
                        at
                    }
                    None if self.facts[consumer.index()].stopping.is_none() && run.exited_at(consumer).is_none() => {
                        left.insert(run.process(consumer));
                        run.end()
                    }
                    None => continue,
                };
                was_held |= pods.disruption_budget.is_some() && until > action.at + pods.pre_stop;
            }
            let index = self.add(Kind::Drain, action.at, left.is_empty().then_some(last), None);
            self.incidents[index].drained = Drained { stopped: stopped.len(), left: left.len(), was_held };
        }
    }

    /// When a drain stopped that consumer's pod, whose container may have restarted meanwhile.
    fn drained_at(&self, consumer: ConsumerId) -> Option<Time> {
        let lives = self.run.history.lives.iter().zip(&self.facts).skip(consumer.index());
        let own = lives.filter(|(life, _)| life.member == self.run.history.lives[consumer.index()].member);
        let in_pod = own.enumerate().take_while(|(nth, it)| *nth == 0 || it.1.started_by == Some(PodCause::Restart));
        in_pod.filter_map(|(_, it)| it.1.stopping).find(|it| it.1 == PodCause::Drain).map(|(at, _)| at)
    }
}

/// What a lost pod's replacement waited for, unless a node's removal may have cut that short.
pub fn toleration(run: Run, replacement: ConsumerId) -> Option<Setting> {
    let started = run.history.lives[replacement.index()].started;
    let mut losses = run.actions(|action| matches!(action, Action::NodeLoss(_)));
    let pods = run.pool(replacement).kubernetes.as_ref()?;
    losses
        .all(|it| it.until.is_none_or(|removed| removed > started))
        .then_some(Setting("node_toleration", pods.node_toleration))
}

/// The kind of a consumer's crash at that moment, if its node was lost then.
pub fn node_loss(run: Run, consumer: ConsumerId, at: Time) -> Option<Kind> {
    let mut losses = run.actions(|action| matches!(action, Action::NodeLoss(_)));
    let loss = losses.find(|it| it.at == at && it.hit.contains(&consumer))?;
    let is_stateful = run.pool(consumer).kubernetes.as_ref().is_some_and(|pods| pods.kind == Workload::StatefulSet);
    Some(Kind::NodeLoss { stranded: is_stateful && loss.until.is_none_or(|removed| removed >= run.end()) })
}
