//! One member alone, with no fault and no timer that could evict it.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::sync::Arc;

use scenario::{Action, Distribution, Named, Pool, Scenario, Start, Target};
use sim::Simulation;
use trace::{
    Commit, ConsumerConfig, Event, Logs, OffsetRange, Pace, PoolId, Setup, Sink, Time, TopicId, TopicPlan, Work,
};

use crate::advice::standalone;
use crate::failures;

/// The same for every scenario, so that no verdict depends on its `resolution`.
const RESOLUTION: Time = Time::from_ms(10);
const DAY: Time = Time::from_secs(86_400);
/// A backlog lasts for about this many batches, or this many fetches of each partition if that is less.
const BATCHES: f64 = 256.0;
const FETCHES: f64 = 64.0;
/// Each worker gets at least this many turns.
const TURNS: f64 = 32.0;
/// Live traffic is played for this many steps, in which batches grow to their steady size.
const SETTLING_STEPS: u64 = 600;
/// A wait that doubles with the time played, this often in a row, has no bound.
const DOUBLINGS: u32 = 4;
/// No backlog should need this many.
const MOST_STEPS: u64 = 200_000;
/// Seeds and variants of a scenario mostly have the same members, so each thread remembers this many results.
const REMEMBERED: usize = 64;

thread_local! {
    static PLAYED: RefCell<VecDeque<(Vec<TopicPlan>, Scenario, Tally)>> = RefCell::default();
}

/// What a member gets of one topic.
pub struct Traffic<'a> {
    pub plan: &'a TopicPlan,
    /// Of the whole topic.
    pub rate: f64,
    /// Of each partition that the member holds.
    pub shares: Vec<f64>,
}

impl Traffic<'_> {
    pub fn held_rate(&self) -> f64 {
        self.rate * self.shares.iter().sum::<f64>()
    }

    fn plan(&self, rate: f64, weights: Vec<f64>, backlog: i64) -> TopicPlan {
        let TopicPlan { record_size, transaction_interval, .. } = *self.plan;
        let (widths, rates) = (vec![(Time::ZERO, self.shares.len() as u32)], vec![(Time::ZERO, rate)]);
        TopicPlan { widths, rates, weights, backlog, record_size, transaction_interval, ..TopicPlan::default() }
    }
}

pub struct Solo {
    /// It has no topics yet.
    scenario: Scenario,
    slowdown: f64,
    /// What `errors.rate` adds to the mean cost of a record, before the slowdown.
    failure_cost: f64,
    /// What the real poll interval leaves of `idle_between_polls` after a full batch.
    idle_when_behind: Time,
}

impl Solo {
    /// `leaders` is the number of brokers that the member fetches from. What has no bearing on its pace is reset.
    pub fn new(of: &Scenario, pool: &Pool, config: &ConsumerConfig, slowdown: f64, leaders: u32) -> Self {
        // Attempts are slowed down, and the waits between them are not.
        let attempt = Distribution::Constant(mean_attempt(pool, slowdown) * slowdown);
        let slowed = Pool { process_time: attempt, call_timeout: None, idle_between_polls: Time::ZERO, ..pool.clone() };
        let failure_cost = failures::mean_cost(of, &slowed) / slowdown;
        let idle_when_behind = pool.idle_time(config, Time::from_micros_f64(slowed.pace(config, of).full_batch()));
        let pool = standalone(Pool {
            config: config.clone(),
            idle_between_polls: pool.idle_time(config, Time::ZERO),
            ..pool.clone()
        });

        let (patient, usual) = (DAY * 1_000, ConsumerConfig::default());
        let config = ConsumerConfig {
            assignors: if config.protocol == usual.protocol { usual.assignors } else { Vec::new() },
            instance_id: None,
            session_timeout: patient,
            max_poll_interval: patient,
            heartbeat_interval: DAY,
            auto_commit_interval: DAY,
            ..pool.config
        };
        let pool = Pool { count: 1, config, properties: Vec::new(), kubernetes: None, ..pool };
        let slow = Action::Slow { target: Target::Named(vec![Named::Pool(PoolId(0))]), factor: slowdown };
        let slow = scenario::Event { at: Time::ZERO, action: slow, lasting: None, every: None, until: None };
        let mut scenario = Scenario {
            duration: DAY * 366,
            seed: 0,
            start: Start::Stable,
            resolution: RESOLUTION,
            pools: vec![pool],
            broker: of.broker.clone(),
            alert: of.alert,
            latency: of.latency,
            events: Vec::from_iter((slowdown != 1.0).then_some(slow)),
            ..Scenario::default()
        };
        let broker = &mut scenario.broker;
        (broker.count, broker.consumer_session_timeout, broker.consumer_heartbeat_interval) = (leaders, patient, DAY);
        Self { scenario, slowdown, failure_cost, idle_when_behind }
    }

    /// The time that the member takes over a backlog of this traffic, as a share of the time in which it came.
    pub fn load(&self, traffic: &[Traffic]) -> f64 {
        let rate: f64 = traffic.iter().map(Traffic::held_rate).sum();
        if rate == 0.0 {
            return 0.0;
        }
        let mut scenario = self.scenario.clone();
        let pool = &mut scenario.pools[0];
        // Capacity follows from the mean costs, which no short run could find in a long tail.
        pool.process_time = Distribution::Constant(mean_attempt(pool, self.slowdown) + self.failure_cost);
        (pool.call_timeout, pool.errors.rate, pool.idle_between_polls) = (None, 0.0, self.idle_when_behind);
        pool.batch_time = Distribution::Constant(pool.batch_time.mean());
        // Live traffic would answer the long polls for partitions whose backlog runs out first.
        if pool.config.fetch_min_bytes <= 1 {
            pool.config.fetch_max_wait = Time::ZERO;
        }
        scenario.latency = Distribution::Constant(scenario.latency.mean());

        let seconds = self.backlog_seconds(traffic, rate);
        let plan = |one: &Traffic| one.plan(0.0, one.shares.clone(), (one.held_rate() * seconds).round() as i64);
        let tally = play(scenario, traffic.iter().map(plan).collect());
        let (since, before) = tally.first.filter(|&(_, records)| records < tally.records).unwrap_or_default();
        rate * (tally.last - since).secs_f64() / (tally.records - before).max(1) as f64
    }

    /// How many seconds of this traffic make a backlog that shows the member's pace and is quick to play.
    fn backlog_seconds(&self, traffic: &[Traffic], rate: f64) -> f64 {
        let pool = &self.scenario.pools[0];
        let pace = pool.pace(&pool.config, &self.scenario);
        let partitions = traffic.iter().map(|one| one.shares.len()).sum::<usize>() as f64;
        let handlers = if pool.workers == 0 && pace.handler_per_partition { partitions } else { pace.handlers.into() };
        let batch = if handlers > 1.0 || pool.commit_each_record { 1.0 } else { f64::from(pace.max_batch) };
        let quick = RESOLUTION.micros_f64() / (pace.each() * self.slowdown);
        let records = batch.max(quick).floor() * handlers * (BATCHES / handlers).ceil().max(TURNS);

        let fetches_a_second = |one: &Traffic| {
            let fetch = (pool.config.max_partition_fetch_bytes / one.plan.record_size).max(1) as f64;
            one.rate * one.shares.iter().copied().fold(0.0, f64::max) / fetch
        };
        let fetch_rate = traffic.iter().map(fetches_a_second).fold(0.0, f64::max);
        // Whole fetches, since a broker may hold the last one back for `fetch.min.bytes`.
        match records / rate * fetch_rate {
            fetches @ 2.0.. => fetches.min(FETCHES.max(TURNS * handlers / rate * fetch_rate)).round() / fetch_rate,
            _ => records / rate,
        }
    }

    /// The longest that a record of this traffic waits. If the member does not keep up, no wait is normal.
    pub fn wait(&self, traffic: &[Traffic]) -> Time {
        // The topic's other partitions take their turns too, so the member's records come in bursts.
        let plan = |one: &Traffic| {
            let others = (1.0 - one.shares.iter().sum::<f64>()).max(0.0);
            one.plan(one.rate, [&one.shares[..], &[others]].concat(), 0)
        };
        if traffic.is_empty() {
            return Time::ZERO;
        }
        let tally =
            play(Scenario { resolution: Time::ZERO, ..self.scenario.clone() }, traffic.iter().map(plan).collect());
        // Failures of `errors.rate` go on for ever, so their retries are normal. So short a run may meet none.
        let pool = &self.scenario.pools[0];
        let retries = if self.failure_cost > 0.0 { pool.time_to_give_up(&self.scenario) } else { 0.0 };
        if tally.doublings < DOUBLINGS { tally.wait + Time::from_micros_f64(retries) } else { Time::ZERO }
    }
}

/// The mean cost of one attempt, in microseconds before the slowdown.
fn mean_attempt(pool: &Pool, slowdown: f64) -> f64 {
    pool.process_time.capped(pool.call_timeout.unwrap_or(Time::NEVER).micros_f64() / slowdown).mean
}

#[derive(Clone, Copy, Default)]
struct Tally {
    /// When the first records were done, and how many.
    first: Option<(Time, i64)>,
    last: Time,
    records: i64,
    wait: Time,
    /// How often in a row the wait has about doubled when the time played did.
    doublings: u32,
}

struct Watcher<'a> {
    logs: &'a Logs,
    pace: Pace,
    tally: Tally,
}

/// Plays until the backlog is done, or until live traffic has shown its waits.
fn play(mut scenario: Scenario, plans: Vec<TopicPlan>) -> Tally {
    scenario.pools[0].topics = (0..plans.len() as u32).map(TopicId).collect();
    let known = |played: &VecDeque<(Vec<TopicPlan>, Scenario, Tally)>| {
        played.iter().find(|one| one.0 == plans && one.1 == scenario).map(|one| one.2)
    };
    if let Some(tally) = PLAYED.with_borrow(known) {
        return tally;
    }
    let (logs, pool) = (Arc::new(Logs::new(plans.clone())), &scenario.pools[0]);
    let setup = Setup { duration: scenario.duration, logs: logs.clone(), pools: Vec::new(), alert: scenario.alert };
    let watcher =
        RefCell::new(Watcher { logs: &logs, pace: pool.pace(&pool.config, &scenario), tally: Tally::default() });
    let mut sink = &watcher;
    let mut simulation = Simulation::new(&scenario, &setup, scenario.seed, &mut sink);
    let backlog: i64 = plans.iter().map(|plan| plan.backlog).sum();
    let is_done = |tally: Tally, steps: u64| match backlog {
        0 => steps >= SETTLING_STEPS && tally.records > 0,
        _ => tally.records >= backlog,
    };
    let (mut until, mut wait_before) = (Time::from_ms(100), Time::ZERO);
    while simulation.run_until(until).is_ok() && until < scenario.duration && simulation.steps() < MOST_STEPS {
        simulation.tell_progress();
        let tally = &mut watcher.borrow_mut().tally;
        tally.doublings = if tally.wait > wait_before * 9 / 5 { tally.doublings + 1 } else { 0 };
        if is_done(*tally, simulation.steps()) {
            break;
        }
        (until, wait_before) = (until * 2, tally.wait);
    }
    drop(simulation);
    let tally = watcher.borrow().tally;
    PLAYED.with_borrow_mut(|played| {
        played.truncate(REMEMBERED - 1);
        played.push_front((plans, scenario, tally));
    });
    tally
}

impl Sink for Watcher<'_> {
    fn work(&mut self, work: &Work) {
        let (tally, records) = (&mut self.tally, work.ranges.iter().map(OffsetRange::records).sum::<i64>());
        tally.records += records;
        let longest = work.delays(self.logs).flat_map(|(_, delays)| delays).fold(0.0, f64::max);
        tally.wait = tally.wait.max(Time::from_micros_f64(longest) - work.own_cost(&self.pace));
        tally.last = tally.last.max(work.end);
        if tally.first.is_none_or(|(at, _)| at == work.end) {
            tally.first = Some((work.end, tally.records));
        }
    }

    fn event(&mut self, _: Time, _: Event) {}

    fn commit(&mut self, _: &Commit) {}

    fn caught_up(&mut self, _: Time) {}
}
