//! What can befall one member, played on a miniature of its pool.

use measure::{MemberState, Outcome};
use scenario::{Action, Distribution, Guests, Kind, Pin, Scenario};
use trace::{CommitMode, Committable, Event, Exit, Heartbeats, OnClose, PoolId, Protocol, Time, Timeout};

use super::stage::Miniature;
use super::{Advice, Cure, Reviewer};
use crate::{Change, Choice, Knob};

const SECOND: Time = Time::from_secs(1);

/// A way to get hurt: how to stage it, and how to tell that it happened.
pub(super) struct Hazard<'a> {
    pub id: &'static str,
    pub pool: PoolId,
    pub stage: &'a dyn Fn(Miniature) -> Scenario,
    pub hurts: fn(&Outcome) -> bool,
}

/// A member lost its place while it was alive. A newcomer that gives up on its first join had none to lose.
pub(super) fn evicts(outcome: &Outcome) -> bool {
    let mut evictions = outcome.history.iter().flat_map(|history| &history.evictions);
    evictions.any(|eviction| eviction.timer != Timeout::FirstJoin && eviction.state != MemberState::Down)
}

fn fails_probe(outcome: &Outcome) -> bool {
    let mut events = outcome.history.iter().flat_map(|history| &history.events);
    events.any(|(_, event)| matches!(event, Event::LivenessFailed { .. }))
}

fn exits(outcome: &Outcome, how: fn(Exit) -> bool) -> bool {
    let mut lives = outcome.history.iter().flat_map(|history| &history.lives);
    lives.any(|life| life.exit.is_some_and(|(_, exit)| how(exit)))
}

impl Reviewer<'_> {
    /// The run in which it happened, if it did.
    pub(super) fn befalls(&mut self, hazard: &Hazard) -> Option<Outcome> {
        self.play(hazard.id, &(hazard.stage)(Miniature::of(self.scenario, hazard.pool))).filter(hazard.hurts)
    }

    /// Of each list, the first change with which it does not happen.
    pub(super) fn cures<const N: usize>(&mut self, hazard: &Hazard, lists: [Vec<Change>; N]) -> Vec<Cure> {
        let mut works = |change: Change| {
            let (scenario, cure) = self.with(&change.with_needs(self.scenario))?;
            let outcome = self.play(hazard.id, &(hazard.stage)(Miniature::of(&scenario, hazard.pool)))?;
            (!(hazard.hurts)(&outcome) && !fails_probe(&outcome)).then_some(cure)
        };
        lists.into_iter().filter_map(|list| list.into_iter().find_map(&mut works)).collect()
    }

    /// The largest round batches that take no more than `limit`.
    fn batches_within(&self, id: PoolId, limit: Time) -> Vec<Change> {
        let pool = self.scenario.pool(id);
        let pace = pool.pace(&pool.config, self.scenario);
        let most = ((limit.micros_f64() - pace.per_batch) / pace.per_record) as i64;
        let sizes = Knob::BatchSize.round_values(self.scenario).into_iter().rev();
        let sizes = sizes.filter(|&size| size <= most && size < pace.max_batch.into() && pool.workers == 0);
        sizes.take(3).map(|size| Change::Number(Knob::BatchSize, size)).collect()
    }

    /// For each time, the first round value that is at least as long, or past those the whole second.
    fn at_least<const N: usize>(&self, knob: Knob, times: [Time; N]) -> Vec<Change> {
        let values = knob.round_values(self.scenario);
        let value =
            |time: Time| values.iter().copied().find(|&it| it >= time.ms()).unwrap_or((time.ms() / 1_000 + 1) * 1_000);
        times.map(|time| Change::Number(knob, value(time))).into()
    }

    pub(super) fn slow_batch(&mut self, id: PoolId) -> Option<Advice> {
        let (pool, miniature) = (self.scenario.pool(id), Miniature::of(self.scenario, id));
        let ((records, batch), heartbeats) = (miniature.batch(), pool.config.policies.membership.heartbeats);
        let (knob, limit, why) = match (pool.config.session_timeout, pool.config.max_poll_interval) {
            (session, poll) if heartbeats == Heartbeats::BetweenBatches && session < poll => {
                (Knob::Session, session, ", as heartbeats share their event loop")
            }
            (_, poll) => (Knob::PollInterval, poll, ""),
        };
        // Under KIP-848, Java's client takes up to three polls to give up a partition.
        if batch * 4 < limit || heartbeats == Heartbeats::BetweenRecords {
            return None;
        }
        let stage = |mut miniature: Miniature, joins: bool| {
            let (records, batch) = miniature.batch();
            // Brokers answer one after another, so it takes a single one to make the very first batch a full one.
            let brokers = std::mem::replace(&mut miniature.0.broker.count, 1);
            miniature.pool().config.fetch_max_bytes *= u64::from(brokers);
            let miniature = miniature.backlog(records * 8);
            if joins { miniature.scaled(SECOND, 1) } else { miniature }.lasting(batch * 5)
        };
        let alone = Hazard { id: "slow_batch", pool: id, stage: &|it| stage(it, false), hurts: evicts };
        let joined = Hazard { stage: &|it| stage(it, true), ..alone };
        let when = match self.befalls(&alone) {
            Some(_) => "",
            None => self.befalls(&joined).map(|_| " and a rebalance")?,
        };
        let each = Time::from_micros_f64(miniature.0.pools[0].pace(&pool.config, self.scenario).per_record);
        let mut size = match records == u64::from(pool.config.max_poll_records) {
            true => format!("{records} × {each}"),
            false => format!("a whole fetch, at {each} a record"),
        };
        if pool.batch_time.mean() > 0.0 {
            size += &format!(", and {} a batch", Time::from_micros_f64(pool.batch_time.mean()));
        }
        let problem = format!(
            "Played with a backlog{when}, full batches of {} ({size}) {} {} ({limit}), and \
             a member is evicted{why}.",
            pool.name,
            if batch < limit { "add up to more than" } else { "outlast" },
            knob.place(pool).1
        );
        let longer = self.at_least(knob, [(batch * 2).max(limit + SECOND), batch * 5]);
        let cures = self.cures(&joined, [self.batches_within(id, limit / 2), longer]);
        Some(Advice::new(alone.id, problem, cures, "do less work between two polls"))
    }

    pub(super) fn slow_handler(&mut self, id: PoolId) -> Option<Advice> {
        let pool = self.scenario.pool(id);
        let (slowest, session) = (Time::from_micros_f64(pool.process_time.quantile(0.99)), pool.config.session_timeout);
        if pool.config.policies.membership.heartbeats != Heartbeats::BetweenRecords || slowest * 2 < session {
            return None;
        }
        let stage = |mut miniature: Miniature| {
            miniature.pool().process_time = Distribution::Constant(slowest.micros_f64());
            // The fetcher of a broker with no records for it would send the heartbeats.
            miniature.0.broker.count = 1;
            miniature.backlog(2).lasting(slowest * 2)
        };
        let hazard = Hazard { id: "slow_handler", pool: id, stage: &stage, hurts: evicts };
        self.befalls(&hazard)?;
        let problem = format!(
            "{} sends no heartbeat during a handler if every broker has records for it. Played so with a record of \
             {slowest}, its member is evicted after session.timeout.ms ({session}).",
            pool.client
        );
        let cures = self.cures(&hazard, [self.at_least(Knob::Session, [slowest * 2])]);
        Some(Advice::new(hazard.id, problem, cures, "call heartbeat() inside the handler"))
    }

    /// The others' joins time out while a rebalance waits for one member.
    pub(super) fn short_join(&mut self, id: PoolId) -> Option<Advice> {
        let pool = self.scenario.pool(id);
        let (patience, wait) = (pool.config.request_timeout, pool.config.rebalance_timeout());
        // A cooperative member joins without its handlers.
        if !pool.config.policies.errors.timed_out_join || patience > wait || !pool.config.is_eager() {
            return None;
        }
        let stage = |mut miniature: Miniature| {
            miniature.0.topics[0].rates[0].1 = 8.0;
            (miniature.pool().call_timeout, miniature.pool().kubernetes) = (None, None);
            let hang = Action::Block(miniature.target());
            miniature.event(SECOND, hang, None).scaled(SECOND * 3, 1).lasting(wait)
        };
        let hurts = |outcome: &Outcome| exits(outcome, |exit| matches!(exit, Exit::Fatal(_)));
        let hazard = Hazard { id: "short_join", pool: id, stage: &stage, hurts };
        self.befalls(&hazard)?;
        let problem = format!(
            "{} gives up on a join after request.timeout.ms ({patience}), though a rebalance may take {wait}. Played \
             with one hung handler and a new member, the healthy members of {} exit on that error.",
            pool.client, pool.name
        );
        let longer = self.at_least(Knob::RequestTimeout, [wait + SECOND]);
        let cures = self.cures(&hazard, [longer, vec![Change::Choice(Choice::SurviveClientError)]]);
        Some(Advice::new(hazard.id, problem, cures, "call Consume again after an error"))
    }

    pub(super) fn early_store(&mut self, id: PoolId) -> Option<Advice> {
        let pool = self.scenario.pool(id);
        let (policy, is_automatic) = (pool.config.policies.commit, pool.config.commit == CommitMode::Auto);
        if !(is_automatic || policy.before_handover) || policy.committable != Committable::Delivered {
            return None;
        }
        // The crash comes after a commit, with a record in the handler.
        let interval = if is_automatic { pool.config.auto_commit_interval } else { Time::ZERO };
        let crash = interval.min(Time::from_secs(3_600)) + SECOND * 3;
        let stage = |mut miniature: Miniature| {
            miniature.0.topics[0].rates[0].1 = 8.0;
            (miniature.pool().call_timeout, miniature.pool().kubernetes) = (None, None);
            miniature.pool().process_time = Distribution::ZERO;
            let (hang, die) = (Action::Block(miniature.target()), Action::Crash(miniature.target()));
            miniature.event(SECOND, hang, None).event(crash, die, None).lasting(crash)
        };
        let hazard = Hazard { id: "early_store", pool: id, stage: &stage, hurts: |outcome| outcome.summary.lost > 0 };
        self.befalls(&hazard)?;
        let problem = format!(
            "{} {} an offset when it hands the record over. Played with a crash in a slow handler, that record is lost.",
            pool.client,
            if is_automatic { "stores" } else { "commits" }
        );
        let can_store = Choice::StoreAfterWork.alters(self.scenario, pool);
        let cure = if can_store { Choice::StoreAfterWork } else { Choice::CommitSync };
        let cures = self.cures(&hazard, [vec![Change::Choice(cure)]]);
        let mut advice = Advice::new(hazard.id, problem, cures, "commit by hand");
        if can_store {
            advice.change += ", and store each offset after the work";
        }
        Some(advice)
    }

    /// A stop that outlasts the pod's grace period or Spring's shutdown phase.
    pub(super) fn slow_stop(&mut self, id: PoolId) -> Option<Advice> {
        let (pool, host) = (self.scenario.pool(id), self.scenario.pool(self.scenario.host_of(id)));
        let (pre_stop, grace) =
            pool.kubernetes.as_ref().map_or((Time::ZERO, Time::NEVER), |it| (it.pre_stop, it.grace_period));
        let (limit, shutdown) =
            ((grace - pre_stop).min(pool.shutdown_phase), Time::from_micros_f64(pool.shutdown_time.quantile(0.99)));
        let in_hand = |miniature: &Miniature| match pool.config.policies.membership.heartbeats {
            // It stops after any record.
            Heartbeats::BetweenRecords => Time::from_micros_f64(pool.process_time.mean()),
            Heartbeats::Background | Heartbeats::BetweenBatches => miniature.batch().1,
        };
        let others = shutdown + pool.drain_timeout + Time::from_micros_f64(pool.on_revoke.mean());
        let needed = others + in_hand(&Miniature::of(self.scenario, id));
        if needed * 2 < limit - pre_stop {
            return None;
        }
        let stage = |mut miniature: Miniature| {
            miniature.pool().shutdown_time = Distribution::Constant(shutdown.micros_f64());
            // SIGTERM follows the hook, and comes just after a batch has begun.
            let (records, batch) = (miniature.batch().0, in_hand(&miniature).max(SECOND / 10));
            let batches = pre_stop.0 / batch.0 + 1;
            let at = batch * batches - pre_stop + batch / 50 + SECOND / 10;
            let backlog = records * (batches as u64 + 4) + u64::from(pool.queue);
            miniature.backlog(backlog).scaled(at, -1).lasting(at + pre_stop + needed)
        };
        let hurts = |outcome: &Outcome| exits(outcome, |exit| matches!(exit, Exit::Killed | Exit::ShutdownPhase));
        let check = if pool.shutdown_phase < grace - pre_stop { "short_shutdown" } else { "short_grace" };
        let hazard = Hazard { id: check, pool: id, stage: &stage, hurts };
        let (check, problem, longer) = if exits(&self.befalls(&hazard)?, |exit| exit == Exit::Killed) {
            let problem = format!(
                "Played with a backlog, a pod of {} does not stop within its grace period ({grace}): it is killed with \
                 no commit and no leave.",
                host.name
            );
            let needed = pre_stop + needed;
            (
                "short_grace",
                problem,
                self.at_least(Knob::GracePeriod, [(needed + SECOND * 5).max(grace + SECOND), needed * 3]),
            )
        } else {
            let problem = format!(
                "Played with a backlog, {} does not stop within Spring's shutdown phase ({}): the JVM halts with no \
                 commit and no leave.",
                pool.name, pool.shutdown_phase
            );
            let aims = [(needed + SECOND * 5).max(pool.shutdown_phase + SECOND), needed * 3];
            ("short_shutdown", problem, self.at_least(Knob::ShutdownPhase, aims))
        };
        let at_once = vec![Change::Choice(Choice::ImmediateStop)];
        let cures = self.cures(&hazard, [at_once, self.batches_within(id, (limit - others) / 2), longer]);
        Some(Advice::new(check, problem, cures, "make the application stop sooner"))
    }

    pub(super) fn instance_ids(&mut self, id: PoolId) -> Option<Advice> {
        let pool = self.scenario.pool(id);
        let (pods, is_own) = (pool.kubernetes.as_ref()?, pool.config.instance_id.as_ref()?.contains("{member}"));
        if pods.kind != Kind::Deployment || pool.config.on_close == OnClose::LeaveGroup && is_own {
            return None;
        }
        let ready = crate::drill::readiness_wait(pods);
        let start = Time::from_micros_f64(pool.startup_time.quantile(0.99) + pods.schedule_time.quantile(0.99));
        let stage = |mut miniature: Miniature| {
            let small = miniature.pool();
            if !is_own && small.config.instance_id.is_some() {
                (small.count, small.config.instance_id) = (1, pool.config.instance_id.clone());
            }
            let (config, properties) = (Box::new(small.config.clone()), small.properties.clone());
            let rollout = Action::Rollout { pool: PoolId(0), config, properties, guests: Guests::default() };
            miniature.event(SECOND, rollout, None).lasting((start + ready + pods.min_ready + pods.grace_period) * 2)
        };
        let hurts =
            |outcome: &Outcome| outcome.summary.evictions > 0 || exits(outcome, |exit| matches!(exit, Exit::Fatal(_)));
        let hazard = Hazard { id: "instance_ids", pool: id, stage: &stage, hurts };
        let outcome = self.befalls(&hazard)?;
        let problem = match is_own || outcome.summary.evictions > 0 {
            true => format!(
                "{} has instance ids on a Deployment, whose new pods get new names. Played with a rollout, each old \
                 pod's partitions wait out its session ({}).",
                pool.name,
                pool.config.session(&self.scenario.broker)
            ),
            false => format!(
                "{} has one instance id on a Deployment. Played with a rollout, a new pod fences the old one.",
                pool.name
            ),
        };
        let cures = self.cures(&hazard, [vec![Change::Choice(Choice::StatefulSet)], vec![Change::Dynamic]]);
        Some(Advice::new(hazard.id, problem, cures, "give each member a name that outlives its pod"))
    }

    pub(super) fn rare_heartbeat(&mut self, id: PoolId) -> Option<Advice> {
        let config = &self.scenario.pool(id).config;
        let (heartbeat, session) = (config.heartbeat_interval, config.session_timeout);
        if config.protocol != Protocol::Classic || heartbeat * 2 <= session {
            return None;
        }
        // The pause begins just before a heartbeat is due.
        let stage = |mut miniature: Miniature| {
            let due = SECOND / 10 + miniature.pool().config.heartbeat_interval;
            let (name, first_heartbeat) = (miniature.first_member(), Some(SECOND / 10));
            let pin = Pin { name, pool: PoolId(0), first_heartbeat, ..Pin::default() };
            miniature.0.pins.push(pin);
            let pause = Action::GcPause(miniature.target());
            miniature.event(due - Time::from_ms(1), pause, Some(session / 2)).lasting(due)
        };
        let hazard = Hazard { id: "rare_heartbeat", pool: id, stage: &stage, hurts: evicts };
        self.befalls(&hazard)?;
        let problem = format!(
            "With a heartbeat every {heartbeat} and a session of {session}, a pause of {} evicts a member that has no commit to renew its session.",
            session / 2
        );
        let cures = self.cures(&hazard, [vec![Change::Number(Knob::Heartbeat, (session / 3).ms())]]);
        Some(Advice::new(hazard.id, problem, cures, "send heartbeats more often"))
    }
}
