//! The verdict against a run four times as long, in which the scenario does nothing new after its own end.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use itertools::Itertools;
use measure::{Detail, Summary, Verdict};
use scenario::{Action, Distribution, Scenario, Start};
use sim::Simulation;
use trace::{Callback, Commit, ConsumerId, Event, Exit, Logs, Offset, PartitionId, PoolId, Sink, Time, TopicId, Work};

/// Lag is read this often in each length of the scenario.
const READINGS: usize = 24;
/// A stall or a wait that is shorter than this is no news.
const MOMENT: Time = Time::from_ms(250);
/// What is too slow to show in four lengths of the scenario must show in this many.
const FAR_LONGER: i64 = 100;
/// Below this load, random costs hide an overload for long.
const SLIGHT_PERCENT: f64 = 110.0;
/// A load is within this factor of what the member is seen to do.
const LOAD_FACTOR: f64 = 1.25;
/// At least this share of the scenarios has one history at both resolutions.
const COMPARED_PERCENT: u32 = 66;

#[test]
fn the_verdict_agrees_with_a_run_four_times_as_long() {
    crate::on_scenarios(120, |draft| {
        let scenario = draft.check().map_err(|error| error.to_string())?;
        let outcome = study::run(&scenario, scenario.seed, Detail::Summary).map_err(|error| error.to_string())?;
        let summary = &outcome.summary;
        let long = LongRun::play(&scenario, 4);
        long.bears_out(summary, &scenario).map_err(|why| format!("{:?}, but {why}", outcome.diagnosis))
    });
}

#[test]
fn the_verdict_is_the_same_when_every_poll_is_played() {
    let (drawn, skipped) = (AtomicU32::new(0), AtomicU32::new(0));
    crate::on_scenarios(24, |draft| {
        let scenario = draft.check().map_err(|error| error.to_string())?;
        let run = |resolution| {
            study::run(&Scenario { resolution, ..scenario.clone() }, scenario.seed, Detail::Summary).unwrap().summary
        };
        let (ours, played) = (run(scenario.resolution), run(Time::ZERO));
        // Random costs are drawn in another order, and a race can go the other way. Then these are two histories.
        let course = |summary: &Summary| (summary.generations, summary.evictions, summary.restarts);
        let is_one_history = course(&ours) == course(&played) && !has_random_costs(&scenario);
        drawn.fetch_add(1, Relaxed);
        skipped.fetch_add((!is_one_history).into(), Relaxed);
        match is_one_history && ours.verdict != played.verdict {
            true => Err(format!("{} against {} at 0ms", ours.verdict, played.verdict)),
            false => Ok(()),
        }
    });
    let (drawn, skipped) = (drawn.into_inner(), skipped.into_inner());
    println!("{skipped} of {drawn} were not compared");
    // A few scenarios, as when one is replayed, say nothing of the share.
    assert!(drawn < 24 || (drawn - skipped) * 100 >= drawn * COMPARED_PERCENT, "{skipped} of {drawn} were skipped");
}

#[test]
fn the_load_says_how_much_traffic_the_group_can_take() {
    crate::on_scenarios(24, |draft| {
        // The group alone, with mean costs and no timer that a backlog could set off.
        let mut draft = draft.clone();
        let calm = [("max.poll.interval.ms", "3600000"), ("start", "stable"), ("backlog", "0"), ("retention", "none")];
        calm.into_iter().try_for_each(|(key, value)| draft.set(key, value)).map_err(|error| error.to_string())?;
        let mut scenario = Scenario { events: Vec::new(), ..draft.check().map_err(|error| error.to_string())? };
        for pool in &mut scenario.pools {
            (pool.autoscale, pool.process_time) = (None, Distribution::Constant(pool.process_time.mean()));
            pool.kubernetes.iter_mut().for_each(|pods| pods.liveness = None);
            // Its session is such a timer, as it sends no heartbeat during a batch.
            if pool.client == scenario::Client::Aiokafka {
                pool.config.session_timeout = scenario.broker.max_session_timeout;
            }
        }
        let load = study::run(&scenario, scenario.seed, Detail::Summary).unwrap().summary.max_load_percent;
        // One decimal says too little of a light load.
        for percent in [90.0, 115.0].into_iter().filter(|_| load >= 5.0) {
            let mut scaled = Scenario { duration: Time::from_secs(60), ..scenario.clone() };
            scaled.topics.iter_mut().for_each(|topic| topic.rates[0].1 *= percent / load);
            let long = LongRun::play(&scaled, 4);
            let grows = |share: &Vec<usize>| LongRun::growth(&long.lags_of(share)) > share.len() as i64;
            if long.shares.iter().any(grows) != (percent > 100.0) {
                return Err(format!(
                    "at {percent}% by a load of {load}%, lag is {:?}",
                    long.totals().iter().step_by(READINGS / 2).collect_vec()
                ));
            }
        }
        Ok(())
    });
}

fn has_random_costs(scenario: &Scenario) -> bool {
    scenario.pools.iter().any(|pool| pool.process_time.constant().is_none())
}

/// Whether the event sets the traffic or the costs that the scenario ends with.
fn stays_in_force(event: &scenario::Event, end: Time) -> bool {
    let outlasts = event.lasting.is_some_and(|lasting| event.at + Time::from_micros_f64(lasting.mean()) >= end);
    outlasts && matches!(event.action, Action::Slow { .. } | Action::Fail { .. } | Action::SetRate { .. })
}

/// The scenario with the members and the traffic that it ends with, and nothing that sets them back.
fn without_faults(scenario: &Scenario) -> Scenario {
    let mut calm = Scenario { start: Start::Stable, ..scenario.clone() };
    calm.topics.iter_mut().for_each(|topic| topic.backlog = 0);
    calm.events.retain(|event| {
        stays_in_force(event, scenario.duration)
            || event.lasting.is_none() && !matches!(event.action, Action::Poison { .. })
    });
    calm
}

#[derive(Default)]
struct Books {
    /// For each partition, the stretches of offsets that have been processed, by their start.
    done: BTreeMap<PartitionId, BTreeMap<Offset, Offset>>,
    /// Duplicates too.
    processed: BTreeMap<PartitionId, i64>,
    subscriptions: BTreeMap<ConsumerId, Vec<TopicId>>,
    dropped: BTreeSet<TopicId>,
    holdings: BTreeSet<(PartitionId, ConsumerId)>,
    /// Faults, callbacks, retries and poison records in force, and an exit.
    hindrances: BTreeMap<ConsumerId, i32>,
    /// For how many reasons a partition gives no records.
    unavailable: BTreeMap<PartitionId, i32>,
    /// How often one of those began or ended.
    changes: u32,
    /// Evictions, partitions found lost, and the failures that restart a process.
    turns: Vec<Time>,
    replicas: BTreeMap<PoolId, u32>,
    scaled_in_at: Time,
}

struct LongRun {
    /// From the scenario's end on, each partition's unprocessed records.
    lags: Vec<Vec<i64>>,
    /// Each partition's produced and processed records at the same readings, until a member is next hindered.
    undisturbed: Vec<Vec<[i64; 2]>>,
    /// At the scenario's end, some partition had no holder that was free to work.
    was_hindered: bool,
    turns: Vec<Time>,
    /// An autoscaler took pods away after the end, so later lag is that of a smaller group.
    has_shrunk: bool,
    /// The partitions of each member that is free to work at the end.
    shares: Vec<Vec<usize>>,
    /// The most records that arrive in a moment, and one in hand for each partition.
    slack: i64,
}

impl LongRun {
    fn play(scenario: &Scenario, times: i64) -> Self {
        let (end, mut long) = (scenario.duration, Scenario { duration: scenario.duration * times, ..scenario.clone() });
        long.events.iter_mut().filter(|event| stays_in_force(event, end)).for_each(|event| event.lasting = None);
        let (setup, books) = (long.setup(long.seed), RefCell::new(Books::default()));
        let mut sink = &books;
        let mut simulation = Simulation::new(&long, &setup, long.seed, &mut sink);
        let (mut lags, mut was_hindered, mut shares) = (Vec::new(), false, Vec::new());
        let (mut undisturbed, mut changes_at_end) = (Vec::new(), None);
        for reading in 0..=3 * READINGS {
            let at = end + (long.duration - end) * reading as i64 / (3 * READINGS) as i64;
            simulation.run_until(at).expect("the run is small");
            simulation.tell_progress();
            lags.push(books.borrow().lags(&setup.logs, at));
            if at == end {
                let books = books.borrow();
                let free = books.holdings.iter().filter(|(_, consumer)| books.is_free(consumer));
                let by_holder = free.map(|&(partition, consumer)| (consumer, partition.index()));
                (was_hindered, shares) =
                    (books.is_hindered(&setup.logs, at), by_holder.into_group_map().into_values().collect());
            }
            let changes = books.borrow().changes;
            if !was_hindered && *changes_at_end.get_or_insert(changes) == changes {
                let counts = |one| [setup.logs.end(one, at), books.borrow().processed.get(&one).copied().unwrap_or(0)];
                undisturbed.push(setup.logs.partitions().map(counts).collect());
            }
        }
        let rate: f64 = setup.logs.topics().map(|topic| setup.logs.topic_rate(topic, end)).sum();
        let slack = (rate * MOMENT.secs_f64()) as i64 + setup.logs.partitions().len() as i64;
        let (turns, has_shrunk) = (books.borrow().turns.clone(), books.borrow().scaled_in_at > end);
        Self { lags, undisturbed, was_hindered, turns, has_shrunk, shares, slack }
    }

    fn totals(&self) -> Vec<i64> {
        self.lags.iter().map(|lags| lags.iter().sum()).collect()
    }

    fn lags_of(&self, partitions: &[usize]) -> Vec<i64> {
        self.lags.iter().map(|lags| partitions.iter().map(|&one| lags[one]).sum()).collect()
    }

    /// By how much the lowest and the highest reading both rise from each length of the scenario to the next.
    fn growth(readings: &[i64]) -> i64 {
        let lengths: Vec<&[i64]> = readings[1..].chunks(READINGS).collect();
        let rise = |pair: &[&[i64]]| {
            let [low, high] =
                [Iterator::min, Iterator::max].map(|pick| [0, 1].map(|one| *pick(pair[one].iter()).unwrap()));
            (low[1] - low[0]).min(high[1] - high[0])
        };
        lengths.windows(2).map(rise).min().unwrap()
    }

    fn some_lag_still_rises(&self) -> bool {
        let still_rises = |places: &[usize]| {
            let lags = self.lags_of(places);
            lags[3 * READINGS] > lags[0]
                && lags[5 * READINGS / 2..].iter().max() > lags[READINGS..3 * READINGS / 2].iter().max()
        };
        (0..self.lags[0].len()).any(|one| still_rises(&[one])) || self.shares.iter().any(|share| still_rises(share))
    }

    /// The least and the most that the highest load can be, by what came and what was processed while nothing hindered.
    fn possible_loads(&self) -> Option<[f64; 2]> {
        let (first, last) = (self.undisturbed.first()?, self.undisturbed.last()?);
        let load = |places: &[usize], more: f64| {
            let [came, done] = [0, 1]
                .map(|count| places.iter().map(|&one| (last[one][count] - first[one][count]) as f64).sum::<f64>());
            // Records are in hand at either reading, and their costs may be random.
            let doubt = self.slack as f64 + 3.0 * done.sqrt();
            100.0 * came / (done + more * doubt).max(1e-9)
        };
        let least = self.shares.iter().map(|share| load(share, 1.0)).reduce(f64::max)?;
        // One partition can be too much for its own handler or its fetches.
        let parts = self.shares.iter().flat_map(|share| share.chunks(1).chain([&share[..]]));
        let most = parts.map(|places| load(places, -1.0)).reduce(f64::max).filter(|&most| most > 0.0)?;
        Some([least / LOAD_FACTOR, most * LOAD_FACTOR])
    }

    fn bears_out(&self, summary: &Summary, scenario: &Scenario) -> Result<(), String> {
        let (totals, end) = (self.totals(), scenario.duration);
        let last_length = &totals[2 * READINGS..];
        let (lowest, highest) = (*last_length.iter().min().unwrap(), *last_length.iter().max().unwrap());
        // Growth within the swing of a steady lag proves nothing.
        let grows = !self.has_shrunk && Self::growth(&totals) > self.slack.max((highest - lowest) / 4);
        let require = |holds: bool, otherwise: &str| {
            let lags: Vec<_> = totals.iter().step_by(READINGS / 2).collect();
            if holds { Ok(()) } else { Err(format!("{otherwise}: {lags:?}, load {}", summary.max_load_percent)) }
        };
        match summary.verdict {
            Verdict::Livelock => {
                // Turns can be further apart than this run is long. Such a loop must still turn much later.
                let turns_after = |long: &Self, since: Time| long.turns.iter().any(|&at| at > since);
                let goes_on = self.turns.iter().any(|&at| at <= end)
                    && (turns_after(self, end) || turns_after(&Self::play(scenario, FAR_LONGER), end * FAR_LONGER / 2));
                require(goes_on, "no member is evicted or fails both before and after the end")
            }
            Verdict::Stalled => require(self.was_hindered, "every partition has a holder at work"),
            Verdict::FallingBehind => {
                let load = summary.max_load_percent;
                let is_slight = load < SLIGHT_PERCENT && has_random_costs(scenario);
                let rises =
                    self.some_lag_still_rises() || is_slight && Self::play(scenario, FAR_LONGER).some_lag_still_rises();
                require(rises, "no lag keeps growing")?;
                let [least, most] = self.possible_loads().unwrap_or([load; 2]);
                require((least..=most).contains(&load), &format!("the growth fits loads of {least:.0} to {most:.0}"))
            }
            Verdict::CatchingUp => {
                require(!grows, "lag keeps growing")?;
                // Lag swings with each batch, so the two runs are not compared at one moment.
                let normal = Self::play(&without_faults(scenario), 4).totals().into_iter().min().unwrap();
                require(totals[0] > normal, &format!("lag with no fault is never below {normal}"))
            }
            Verdict::Healthy => {
                require(!grows, "lag keeps growing")?;
                require(summary.max_load_percent <= 100.0, "a member is overloaded")?;
                let is_normal = totals[0] <= highest + self.slack || has_random_costs(scenario);
                require(is_normal, "lag ends above all that it is later")
            }
        }
    }
}

impl Books {
    fn counted<'a>(&'a self, logs: &'a Logs, at: Time) -> impl Iterator<Item = PartitionId> + 'a {
        let topics = logs.topics().filter(|topic| !self.dropped.contains(topic));
        topics.flat_map(move |topic| logs.partitions_of(topic, at))
    }

    fn lags(&self, logs: &Logs, at: Time) -> Vec<i64> {
        let mut lags = vec![0; logs.partitions().len()];
        for partition in self.counted(logs, at) {
            let done: i64 = self.done.get(&partition).into_iter().flatten().map(|(from, to)| to - from).sum();
            lags[partition.index()] = logs.end(partition, at) - done;
        }
        lags
    }

    fn is_free(&self, consumer: &ConsumerId) -> bool {
        self.hindrances.get(consumer).is_none_or(|&count| count == 0)
    }

    fn is_hindered(&self, logs: &Logs, at: Time) -> bool {
        self.counted(logs, at).any(|partition| {
            self.unavailable.get(&partition) > Some(&0)
                || !self.holdings.iter().any(|(held, by)| *held == partition && self.is_free(by))
        })
    }

    fn hinder(&mut self, consumer: ConsumerId, begins: bool) {
        self.changes += 1;
        *self.hindrances.entry(consumer).or_default() += if begins { 1 } else { -1 };
    }
}

impl Sink for Books {
    fn event(&mut self, at: Time, event: Event) {
        match event {
            Event::Subscribed { consumer, topics } => {
                topics.iter().for_each(|topic| _ = self.dropped.remove(topic));
                let old = self.subscriptions.insert(consumer, topics).unwrap_or_default();
                let is_wanted = |topic: &TopicId| self.subscriptions.values().any(|topics| topics.contains(topic));
                self.dropped.extend(old.into_iter().filter(|topic| !is_wanted(topic)));
            }
            Event::CallbackBegan { consumer, callback, partitions } => {
                self.hinder(consumer, true);
                self.turns.extend((callback == Callback::Lost).then_some(at));
                let given_up = partitions.into_iter().filter(|_| callback != Callback::Assign);
                given_up.for_each(|partition| _ = self.holdings.remove(&(partition, consumer)));
            }
            Event::CallbackEnded { consumer, callback, partitions } => {
                self.hinder(consumer, false);
                let gained = partitions.into_iter().filter(|_| callback == Callback::Assign);
                self.holdings.extend(gained.map(|partition| (partition, consumer)));
            }
            Event::FaultBegan { consumer, .. } => self.hinder(consumer, true),
            Event::FaultEnded { consumer, .. } => self.hinder(consumer, false),
            Event::HandlerHung { consumer, hung: stuck, .. }
            | Event::HandlerStuck { consumer, stuck, .. }
            | Event::WorkerStuck { consumer, stuck, .. } => {
                self.hinder(consumer, stuck);
            }
            Event::Retrying { consumer, ongoing, .. } => self.hinder(consumer, ongoing),
            Event::Unavailable { partitions, ongoing } => {
                self.changes += 1;
                partitions
                    .into_iter()
                    .for_each(|one| *self.unavailable.entry(one).or_default() += 2 * i32::from(ongoing) - 1);
            }
            Event::Exited { consumer, exit } => {
                self.subscriptions.remove(&consumer);
                self.hinder(consumer, true);
                self.turns.extend(matches!(exit, Exit::Fatal(_) | Exit::NoOffset | Exit::GaveUp).then_some(at));
            }
            Event::Replicas { pool, desired, .. } if self.replicas.insert(pool, desired) > Some(desired) => {
                self.scaled_in_at = at;
            }
            Event::Evicted { .. } | Event::LivenessFailed { .. } => self.turns.push(at),
            _ => {}
        }
    }

    fn work(&mut self, work: &Work) {
        for range in work.ranges.iter().filter(|range| range.to > 0) {
            *self.processed.entry(range.partition).or_default() += range.records();
            let done = self.done.entry(range.partition).or_default();
            let (mut from, mut to) = (range.from.max(0), range.to);
            while let Some((&start, &end)) = done.range(..=to).next_back().filter(|&(_, &end)| end >= from) {
                done.remove(&start);
                (from, to) = (from.min(start), to.max(end));
            }
            done.insert(from, to);
        }
    }

    fn commit(&mut self, _: &Commit) {}

    fn caught_up(&mut self, _: Time) {}
}
