//! Gives each rebalance to the incident that its trigger points to.

use measure::Rebalance;
use trace::Trigger;

use super::Kind;
use super::finder::Finder;

impl Finder<'_> {
    /// Returns the incident of each rebalance.
    pub fn assign_rebalances(&mut self) -> Vec<Option<usize>> {
        let mut owners: Vec<Option<usize>> = Vec::new();
        for rebalance in &self.run.history.rebalances {
            let goes_on = matches!(rebalance.trigger, Trigger::SecondRound | Trigger::Migration);
            let owner = (owners.last().copied().flatten().filter(|_| rebalance.trigger == Trigger::SecondRound))
                .or_else(|| self.trigger_of(rebalance))
                .or_else(|| owners.last().copied().flatten().filter(|_| goes_on))
                .or_else(|| rebalance.consumer.map(|one| self.add(Kind::Rejoin, rebalance.start, None, Some(one))));
            owner.iter().for_each(|&owner| self.incidents[owner].rebalances.push(rebalance));
            owners.push(owner);
        }
        owners
    }

    fn trigger_of(&self, rebalance: &Rebalance) -> Option<usize> {
        let Rebalance { start, trigger, consumer, .. } = *rebalance;
        let scripted = match trigger {
            Trigger::Metadata => self.latest(start, |kind| self.adds_partitions(kind)),
            Trigger::Subscription => {
                let own = consumer.and_then(|consumer| {
                    self.subscriptions[consumer.index()].clone().rfind(|&it| self.incidents[it].at <= start)
                });
                // A new topic changes what a pattern stands for.
                let has_pattern = consumer.is_none_or(|consumer| self.run.pool(consumer).pattern.is_some());
                let created = self.latest(start, |kind| has_pattern && self.creates_topic(kind));
                own.into_iter().chain(created).max_by_key(|&it| self.incidents[it].at)
            }
            _ => None,
        };
        scripted.or_else(|| {
            let (since, incident) = self.marked(consumer?, start)?;
            let is_spent = !matches!(trigger, Trigger::Leave | Trigger::Evicted(_) | Trigger::Join)
                && self.rejoined_within(consumer?, since..start);
            (!is_spent).then_some(incident)
        })
    }
}
