//! What KEDA, a disruption budget or a new topic does to a group whose own settings are sound.

use measure::{Outcome, Verdict};
use scenario::{Action, Named, Scenario, Start, Target, Topic};
use trace::{OffsetReset, PoolId, Time, TopicId};

use super::capacity::at_peak;
use super::hazards::Hazard;
use super::stage::{Miniature, event, resize, steady};
use super::{Advice, Cure, Reviewer};
use crate::change::{goes_to_zero, own_pods, unwatched_topics};
use crate::{Change, Choice};

const SECOND: Time = Time::from_secs(1);

/// The whole group with no traffic, and this many processes of one pool.
fn quiet(scenario: &Scenario, id: PoolId, count: u32, duration: Time) -> Scenario {
    let mut quiet = steady(scenario, &scenario.logs(scenario.seed), Time::ZERO, duration);
    quiet.topics.iter_mut().for_each(|topic| topic.rates[0].1 = 0.0);
    resize(&mut quiet, id, count);
    quiet
}

/// "KEDA has no trigger for orders.", if the pool reads such a topic.
pub(super) fn no_trigger(scenario: &Scenario, id: PoolId) -> Option<String> {
    let mut topics = unwatched_topics(scenario, scenario.pool(scenario.host_of(id)));
    topics.retain(|topic| scenario.pool(id).topics.contains(topic));
    let name = &scenario.topic(*topics.first()?).name;
    let more = if topics.len() > 1 { format!(" or {} more", topics.len() - 1) } else { String::new() };
    Some(format!("KEDA has no trigger for {name}{more}."))
}

impl Reviewer<'_> {
    /// Those of the choices that spare the whole group. `None` if it comes to no harm as it is.
    fn group_cures(
        &mut self,
        id: &'static str,
        stage: impl Fn(&Scenario) -> Scenario,
        hurts: impl Fn(&Outcome) -> bool,
        choices: &[Choice],
    ) -> Option<Vec<Cure>> {
        self.play(id, &stage(self.scenario)).filter(&hurts)?;
        let works = |&choice: &Choice| {
            let (scenario, cure) = self.with(&[Change::Choice(choice)])?;
            (!hurts(&self.play(id, &stage(&scenario))?)).then_some(cure)
        };
        Some(choices.iter().filter_map(works).collect())
    }

    pub(super) fn unwatched_topic(&mut self, id: PoolId) -> Option<Advice> {
        let host = self.scenario.pool(self.scenario.host_of(id));
        let cause = no_trigger(self.scenario, id).filter(|_| host.autoscale.as_ref().is_some_and(goes_to_zero))?;
        let hurts = |outcome: &Outcome| outcome.summary.verdict == Verdict::Stalled;
        let cures = self.group_cures("unwatched_topic", at_peak, hurts, &Choice::TRIGGERS)?;
        let problem = format!("{cause} Played at peak traffic, {} goes to zero pods while records wait.", host.name);
        Some(Advice::new("unwatched_topic", problem, cures, "give each topic a trigger"))
    }

    pub(super) fn never_wakes(&mut self, id: PoolId) -> Option<Advice> {
        let pool = self.scenario.pool(id);
        let scaler = pool.autoscale.as_ref().filter(|scaler| goes_to_zero(scaler))?;
        let least = scaler.effective_triggers().iter().map(|trigger| trigger.activation_lag).min()?;
        let stage = |scenario: &Scenario| {
            let mut cold = Scenario { start: Start::Cold, ..quiet(scenario, id, 0, scaler.polling_interval + SECOND) };
            cold.pools[id.index()].autoscale = scenario.pool(id).autoscale.clone();
            cold.topics.iter_mut().filter(|topic| topic.exists).for_each(|topic| topic.backlog = least + 1);
            cold
        };
        let hurts = |outcome: &Outcome| {
            outcome.history.iter().flat_map(|history| &history.replicas).all(|it| it.pool != id || it.desired == 0)
        };
        // Where the policy is not the cause, the watched topics do not exist yet.
        let cures = self.group_cures("never_wakes", stage, hurts, &[Choice::ScalerEarliest]);
        let problem = format!(
            "KEDA counts a lag of 1 for each partition with no committed offset, which does not pass activation_lag \
             ({least}). Played as a new group with a backlog, {} stays at zero pods.",
            pool.name
        );
        Some(Advice::new("never_wakes", problem, cures.filter(|cures| !cures.is_empty())?, ""))
    }

    pub(super) fn blocked_drain(&mut self, id: PoolId) -> Option<Advice> {
        let pool = self.scenario.pool(id);
        own_pods(pool)?.disruption_budget.as_ref()?;
        let count = pool.autoscale.as_ref().map_or(pool.count, |scaler| scaler.min).max(1);
        let stage = |scenario: &Scenario| {
            let mut staged = quiet(scenario, id, count, SECOND * 5);
            for pods in staged.pools.iter_mut().flat_map(|pool| &mut pool.kubernetes) {
                (pods.pre_stop, pods.grace_period) = (Time::ZERO, SECOND);
            }
            staged.events.push(event(SECOND, Action::Drain(Target::Named(vec![Named::Pool(id)])), None));
            staged
        };
        let hurts = |outcome: &Outcome| outcome.history.iter().flat_map(|it| &it.lives).all(|life| life.exit.is_none());
        let cures = self.group_cures("blocked_drain", stage, hurts, &[Choice::OneAtATime])?;
        let s = if count == 1 { "" } else { "s" };
        let problem = format!(
            "Played with {count} ready pod{s}, the disruption budget of {} allows no eviction, so a drain never ends.",
            pool.name
        );
        Some(Advice::new("blocked_drain", problem, cures, "let the budget spare a pod"))
    }

    pub(super) fn late_topic(&mut self, id: PoolId) -> Option<Advice> {
        let pool = self.scenario.pool(id);
        if pool.pattern.is_none() || pool.config.auto_offset_reset != OffsetReset::Latest {
            return None;
        }
        let stage = |mut miniature: Miniature| {
            let old = miniature.0.topics[0].clone();
            let new =
                Topic { name: format!("{}-new", old.name), exists: false, rates: vec![(Time::ZERO, 10.0)], ..old };
            miniature.0.topics.push(new);
            let small = miniature.pool();
            small.topics.push(TopicId(1));
            (small.pattern, small.config.pattern) = (pool.pattern.clone(), pool.config.pattern);
            miniature.event(SECOND, Action::CreateTopic(TopicId(1)), None).lasting(pool.config.metadata_max_age)
        };
        let hazard = Hazard { id: "late_topic", pool: id, stage: &stage, hurts: |outcome| outcome.summary.lost > 0 };
        self.befalls(&hazard)?;
        let problem = format!(
            "{} has a pattern and auto.offset.reset=latest. Played with a new topic, the records that come before the \
             group finds it are lost.",
            pool.name
        );
        let cures = self.cures(&hazard, [vec![Change::Choice(Choice::ResetEarliest)]]);
        Some(Advice::new(hazard.id, problem, cures, "commit offsets for a new topic before it gets records"))
    }
}
