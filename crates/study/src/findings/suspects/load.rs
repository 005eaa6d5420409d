//! Suspects for a group that lacks the capacity: the handler, commits, fetches, or too few members.

use measure::{MemberSummary, Verdict};
use scenario::{Action, Pool, Topic};
use trace::{Assignor, CommitMode, PoolId, Time, TopicId};

use super::Suspects;
use crate::{Change, Choice, Knob, failures};

/// The load that a larger pool aims for.
const COMFORTABLE: f64 = 0.7;
/// The most load that still leaves a member time to spare.
const SNUG: f64 = 0.85;
/// A cost below this share of a record's whole cost is not worth a run.
const SLIGHT: f64 = 0.1;
/// The most that a topic's partitions are multiplied by.
const MOST_SPLITS: u32 = 8;

#[derive(Clone, Copy)]
enum Work {
    Handler,
    Commit,
    Batch,
    Fetch,
    Retry,
    Idle,
}

impl Suspects<'_> {
    pub(super) fn capacity(&mut self, id: PoolId) {
        let pool = self.scenario.pool(id);
        let mut costs = self.costs(pool);
        costs.sort_by(|a, b| b.1.total_cmp(&a.1));
        let each: f64 = costs.iter().map(|&(_, micros)| micros).sum();
        for (work, _) in costs.into_iter().filter(|&(_, micros)| micros > each * SLIGHT) {
            match work {
                Work::Handler => self.more_hands(id, each),
                Work::Commit => {
                    self.raise(Knob::AckCount, pool, [i64::from(pool.config.max_poll_records) * 10]);
                    self.choose([Choice::AckBatch, Choice::CommitAsync]);
                    self.add([[Choice::CommitAuto, Choice::StoreAfterWork].map(Change::Choice).to_vec()]);
                    self.larger_batches(pool);
                }
                Work::Batch => self.larger_batches(pool),
                Work::Fetch => self.larger_fetches(pool),
                Work::Retry => self.cheaper_retries(pool),
                Work::Idle => {
                    self.lower(Knob::IdleBetweenPolls, pool, [pool.idle_between_polls.ms() / 10, 0]);
                    self.larger_batches(pool);
                }
            }
        }
        self.more_hands(id, each);
        if pool.config.fetch_min_bytes > 1 {
            self.lower(Knob::FetchMinBytes, pool, [1]);
        }
    }

    /// What a record roughly costs its member in each kind of work, in microseconds.
    fn costs(&self, pool: &Pool) -> [(Work, f64); 6] {
        let (config, pace) = (&pool.config, pool.pace(&pool.config, self.scenario));
        let record_size = self.scenario.topics_of(pool).map(|topic| topic.record_size).fold(1, u64::max);
        let fetched = config.max_partition_fetch_bytes.min(config.fetch_max_bytes) as f64 / record_size as f64;
        let batch = fetched.clamp(1.0, pace.max_batch.into());
        let commit = pace.round_trip + self.scenario.broker.log_write.micros_f64();
        let commit = match config.commit {
            CommitMode::Sync if pool.commit_each_record => commit,
            CommitMode::Sync => commit / pool.counted_acks(config).map_or(batch, |(count, _)| batch.max(count as f64)),
            _ => 0.0,
        };
        // Where a fetch is what limits a batch, a larger one also spreads the batch's own costs.
        let is_cut_short = fetched < pace.max_batch.into();
        let per_batch = pool.batch_time.mean() / batch;
        let shared = if is_cut_short && !pool.commit_each_record { per_batch + commit } else { 0.0 };
        [
            (Work::Fetch, pace.round_trip / fetched.max(1.0) + shared),
            (Work::Handler, pool.process_time.mean() / f64::from(pace.handlers)),
            (Work::Commit, commit),
            (Work::Batch, if is_cut_short { 0.0 } else { per_batch }),
            (Work::Retry, failures::mean_cost(self.scenario, pool) / f64::from(pace.handlers)),
            (Work::Idle, pool.idle_time(config, Time::ZERO).micros_f64() / batch),
        ]
    }

    fn larger_batches(&mut self, pool: &Pool) {
        let now = i64::from(pool.config.max_poll_records);
        self.raise(Knob::BatchSize, pool, [(now * 4).max(100)]);
    }

    fn larger_fetches(&mut self, pool: &Pool) {
        let now = pool.config.max_partition_fetch_bytes as i64;
        self.raise(Knob::PartitionFetchBytes, pool, [now * 10, now * 50]);
        if pool.config.fetch_max_bytes < 50 << 20 {
            self.raise(Knob::FetchMaxBytes, pool, [50 << 20]);
        }
    }

    /// More members, or more handlers in each. `each` is what a record costs.
    fn more_hands(&mut self, id: PoolId, each: f64) {
        let (scenario, pool) = (self.scenario, self.scenario.pool(id));
        let slowdowns = scenario.events.iter().filter_map(|event| match event.action {
            Action::Slow { factor, .. } => Some(factor),
            _ => None,
        });
        let (each, plans) = (each * slowdowns.fold(1.0, f64::max) / 1e6, scenario.plans(scenario.seed));
        let peak = |topic: &TopicId| plans[topic.index()].rates.iter().map(|&(_, rate)| rate).fold(0.0, f64::max);
        let heaviest = |topic: &TopicId| peak(topic) * scenario.topic(*topic).heaviest_share();
        let hottest = pool.topics.iter().map(heaviest).fold(0.0, f64::max) * each;
        let whole = pool.topics.iter().map(peak).sum::<f64>() * each;
        let load = (self.summary.max_load_percent / 100.0).max(hottest).max(whole / f64::from(pool.members().max(1)));
        // Below capacity, the point of more hands is to drain faster.
        let factor = (load / COMFORTABLE).max(if self.summary.verdict == Verdict::FallingBehind { 1.0 } else { 1.5 });
        let grown = |now: u32, factor: f64| (f64::from(now.max(1)) * factor).ceil() as i64;
        let workers = [grown(pool.workers, factor), grown(pool.workers, factor * 4.0)];
        // No number of members helps a partition that is too much for one.
        if hottest >= 1.0 {
            self.raise(Knob::Workers, pool, workers);
            let is_handler = pool.process_time.mean() / 1e6 * 2.0 > each;
            if is_handler && let Some(topic) = pool.topics.iter().max_by(|a, b| heaviest(a).total_cmp(&heaviest(b))) {
                self.more_partitions(id, *topic, peak(topic) * each);
            }
        }
        let fewest = self.fewest_pods(pool, whole);
        // A pool that runs in another grows within each process, or with that one's processes.
        let (host_id, host) = (scenario.host_of(id), scenario.pool(scenario.host_of(id)));
        if host_id != id {
            self.raise(Knob::Replicas(id), pool, [grown(pool.count, factor)]);
        }
        match &host.autoscale {
            None => {
                // Those that the scenario takes away for good will be missing from a larger pool too.
                let running = self.running(pool).count() as u32 / pool.consumers_per_pod();
                let fewest = fewest.map(|pods| pods + i64::from(host.count.saturating_sub(running)));
                self.grow(
                    Knob::Replicas(host_id),
                    host,
                    fewest,
                    [grown(host.count, factor), grown(host.count, factor * 2.0)],
                );
            }
            Some(scaler) => {
                self.grow(Knob::MaxReplicas, host, fewest, [grown(scaler.max, factor)]);
                let needed = (whole / COMFORTABLE / f64::from(pool.consumers_per_pod())).ceil() as i64;
                self.grow(Knob::MinReplicas, host, fewest, [needed.min(scaler.max.into()), scaler.max.into()]);
                self.lower(Knob::LagThreshold, host, [scaler.lag_threshold / 10]);
                self.lower(Knob::ScaleUpWindow, host, [0]);
            }
        }
        let held = || self.summary.members.iter().filter(|member| member.running).map(|member| member.partitions);
        if held().max() > held().min().map(|fewest| fewest + 1) {
            self.add([Assignor::CooperativeSticky, Assignor::RoundRobin].map(|one| vec![Change::Assignor(one)]));
        }
        self.raise(Knob::Workers, pool, workers);
    }

    /// A multiple of the topic's partitions that leaves none too much, and a member for each. `work` is the topic's, in
    /// members.
    fn more_partitions(&mut self, id: PoolId, topic: TopicId, work: f64) {
        let (scenario, now) = (self.scenario, self.scenario.topic(topic));
        // New partitions take none of a backlog, and weights do not say how they would be split.
        if now.backlog > 0 || !now.weights.is_empty() {
            return;
        }
        let load = |partitions| Topic { partitions, ..now.clone() }.heaviest_share() * work;
        let fewest = |most| (2..=MOST_SPLITS).map(|times| now.partitions * times).find(|&count| load(count) < most);
        let Some(partitions) = fewest(SNUG).or_else(|| fewest(1.0)) else { return };
        let (host_id, pods) = (scenario.host_of(id), partitions.div_ceil(scenario.pool(id).consumers_per_pod()).into());
        let is_short = |knob: &Knob| knob.value(scenario, scenario.pool(host_id)).is_some_and(|now| now < pods);
        let grown = [Knob::Replicas(host_id), Knob::MaxReplicas].into_iter().filter(is_short);
        let grown = grown.map(|knob| Change::Number(knob, pods));
        self.add([[Change::Partitions(topic, partitions)].into_iter().chain(grown).collect()]);
    }

    /// The pool's members that run at the end.
    fn running(&self, pool: &Pool) -> impl Iterator<Item = &MemberSummary> {
        let is_own = |member: &&MemberSummary| {
            let number = member.name.strip_prefix(&pool.name).and_then(|rest| rest.strip_prefix('-'));
            member.running && number.is_some_and(|number| number.starts_with(|it: char| it.is_ascii_digit()))
        };
        self.summary.members.iter().filter(is_own)
    }

    /// The fewest pods that would keep up, given that partitions are dealt whole. `whole` is the work of all of them, in
    /// members. `None` if one partition is too much for a member.
    fn fewest_pods(&self, pool: &Pool, whole: f64) -> Option<i64> {
        let measured = self.running(pool).map(|member| member.load_percent / 100.0 / member.partitions.max(1) as f64);
        let each = measured.fold(whole / f64::from(self.scenario.partitions_of(pool)), f64::max);
        let widths = || self.scenario.topics_of(pool).map(|topic| topic.partitions);
        let fits = |&members: &u32| f64::from(widths().map(|it| it.div_ceil(members)).sum::<u32>()) * each <= SNUG;
        let members = (1..=widths().max()?).find(fits)?;
        Some(members.div_ceil(pool.consumers_per_pod()).into())
    }

    /// Every pod costs money, so the `fewest` that could do, and twice that, come before a round value above them.
    fn grow(&mut self, knob: Knob, pool: &Pool, fewest: Option<i64>, aims: impl IntoIterator<Item = i64>) {
        let round: Vec<_> = aims.into_iter().filter_map(|aim| knob.raised(self.scenario, pool, aim)).collect();
        let Some((now, &first)) = knob.value(self.scenario, pool).zip(round.first()) else { return };
        let steps = fewest.filter(|&pods| pods > now).into_iter().flat_map(|pods| [pods, pods * 2]);
        let values = steps.filter(|&pods| pods < first).chain(round);
        self.add(values.map(|value| self.number(knob, value)).collect::<Vec<_>>());
    }
}
