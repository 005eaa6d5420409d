//! The scenarios that advice is tried on, each made from the user's own.

use scenario::{Action, Distribution, Event, Named, Pool, Scenario, Start, Target, Topic};
use trace::{Logs, PoolId, Time, TopicId};

use crate::change::most_processes;

/// A miniature's members, and the most partitions for each.
const MEMBERS: u32 = 2;
const MOST_PARTITIONS: u32 = 64;

/// The whole group, settled and with no events, under the traffic that `logs` have `at` that moment. An autoscaled pool
/// is as large as it can get.
pub(crate) fn steady(scenario: &Scenario, logs: &Logs, at: Time, duration: Time) -> Scenario {
    let mut steady =
        Scenario { duration, start: Start::Stable, events: Vec::new(), observed: None, ..scenario.clone() };
    for (topic, id) in steady.topics.iter_mut().zip(logs.topics()) {
        (topic.rates, topic.backlog, topic.retention) = (vec![(Time::ZERO, logs.topic_rate(id, at))], 0, None);
        (topic.exists, topic.backlog_weights) = (logs.width(id, at) > 0, Vec::new());
    }
    for id in scenario.pool_ids() {
        let Some(scaler) = steady.pools[id.index()].autoscale.take() else { continue };
        let count = scaler.max.min(most_processes(scenario, scenario.pool(id))).max(scaler.min);
        resize(&mut steady, id, count);
    }
    steady
}

/// Gives the pool this many processes.
pub(super) fn resize(scenario: &mut Scenario, id: PoolId, count: u32) {
    for pool in Vec::from_iter(scenario.pools_in(id)) {
        let pool = &mut scenario.pools[pool.index()];
        *pool.runs_in.as_mut().map_or(&mut pool.count, |host| &mut host.count) = count;
    }
    scenario.pins.clear();
}

pub(super) fn event(at: Time, action: Action, lasting: Option<Time>) -> Event {
    let lasting = lasting.map(|time| Distribution::Constant(time.micros_f64()));
    Event { at, action, lasting, every: None, until: None }
}

/// The pool with processes of its own and a plain subscription. Of its failing records only the routine ones stay,
/// since the others are incidents.
pub(crate) fn standalone(mut pool: Pool) -> Pool {
    (pool.runs_in, pool.autoscale, pool.pattern, pool.config.pattern) = (None, None, None, None);
    if !pool.fails_routinely() {
        pool.errors.rate = 0.0;
    }
    pool
}

/// Every record costs the mean, which is also far quicker to play.
pub(crate) fn at_mean_cost(mut scenario: Scenario) -> Scenario {
    for pool in &mut scenario.pools {
        let limit = pool.call_timeout.unwrap_or(Time::NEVER).micros_f64();
        pool.process_time = Distribution::Constant(pool.process_time.capped(limit).mean);
    }
    scenario
}

/// Two members of one pool with their share of the partitions and no traffic. What befalls one member does not depend on
/// the size of its group, so this is as quick for a thousand members as for three.
pub(super) struct Miniature(pub Scenario);

impl Miniature {
    pub fn of(scenario: &Scenario, id: PoolId) -> Self {
        let mut pool = standalone(scenario.pool(id).clone());
        let share = scenario.partitions_of(&pool).div_ceil(scenario.pool(id).members().max(1));
        let topic = Topic {
            partitions: share.clamp(2, MOST_PARTITIONS) * MEMBERS,
            rates: vec![(Time::ZERO, 0.0)],
            weights: Vec::new(),
            hot_keys: Vec::new(),
            exists: true,
            backlog: 0,
            backlog_weights: Vec::new(),
            retention: None,
            transaction_interval: None,
            ..scenario.topics_of(&pool).min_by_key(|topic| topic.record_size).unwrap_or(&scenario.topics[0]).clone()
        };
        (pool.count, pool.topics) = (MEMBERS, vec![TopicId(0)]);
        pool.config.instance_id = pool.config.instance_id.map(|_| "{member}".to_owned());
        pool.kubernetes.iter_mut().for_each(|pods| pods.consumers_per_pod = 1);
        let (topics, pools) = (vec![topic], vec![pool]);
        Self(Scenario {
            start: Start::Stable,
            topics,
            pools,
            pins: Vec::new(),
            events: Vec::new(),
            observed: None,
            ..scenario.clone()
        })
    }

    pub fn pool(&mut self) -> &mut Pool {
        &mut self.0.pools[0]
    }

    /// The most records that one fetch of all its partitions brings a member.
    pub fn fetched(&self) -> u64 {
        let (config, topic) = (&self.0.pools[0].config, &self.0.topics[0]);
        let bytes = config.max_partition_fetch_bytes * u64::from(topic.partitions / MEMBERS);
        (bytes.min(config.fetch_max_bytes * u64::from(self.0.broker.count)) / topic.record_size.max(1)).max(1)
    }

    /// The records of a full batch, and about how long the polling thread is away with it.
    pub fn batch(&self) -> (u64, Time) {
        let pool = &self.0.pools[0];
        let pace = pool.pace(&pool.config, &self.0);
        let records = self.fetched().min(pace.max_batch.into());
        let work = if pool.workers > 0 { 0.0 } else { records as f64 * pace.per_record };
        (records, Time::from_micros_f64(work + pace.per_batch))
    }

    /// A backlog of this many records for each member.
    pub fn backlog(mut self, records: u64) -> Self {
        self.0.topics[0].backlog = (records * u64::from(MEMBERS)) as i64;
        self
    }

    pub fn event(mut self, at: Time, action: Action, lasting: Option<Time>) -> Self {
        self.0.events.push(event(at, action, lasting));
        self
    }

    /// The pool grows or shrinks by one.
    pub fn scaled(self, at: Time, by: i32) -> Self {
        self.event(at, Action::Scale { pool: PoolId(0), count: MEMBERS.saturating_add_signed(by) }, None)
    }

    pub fn first_member(&self) -> String {
        format!("{}-0", self.0.pools[0].name)
    }

    pub fn target(&self) -> Target {
        Target::Named(vec![Named::Member(PoolId(0), self.first_member())])
    }

    /// It runs for that long, and then for long enough that a silent member is found out.
    pub fn lasting(mut self, time: Time) -> Scenario {
        let longest = Time::from_secs(86_400);
        let session = self.0.pools[0].config.session(&self.0.broker);
        self.0.duration = time.min(longest) + session.min(longest) + Time::from_secs(15);
        self.0
    }
}
