//! The processes that consumers run in. Each takes [`Order`]s, as lines of JSON, and answers in [`Line`]s:
//!
//! | Subject | What | Details |
//! |---|---|---|
//! | `-` | `ready`, `failed`, `late` | The version; the reason; microseconds |
//! | A consumer | `subscribed` | Topics |
//! | | `member` | Its member id |
//! | | `began`, `ended` | `assign`, `revoke` or `lost`, and each `topic:partition` |
//! | | `hung`, `resumed` | `blocked`, `poisoned` or `coordinator` |
//! | | `commit_failed`, `fatal` | The client's name for the error |
//! | | `polled`, `closing`, `closed` | |
//! | A group | `committed` | `topic:partition` and the offset |
//!
//! Processed records are too many for that. They go to a file, as the time, the consumer, the partition and the offset.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::path::PathBuf;
use std::process::Stdio;
use std::sync::mpsc::Sender;

use scenario::{Action, Client, Live, Pool, Property, Target};
use serde::Serialize;
use trace::{CommitMode, Committable, ConsumerConfig, OnClose, PoolId, Protocol, Stream, Time};

use crate::child::Child;
use crate::plan::Run;
use crate::tools::{Tools, append};
use crate::wave::{News, Source};

pub const MOST_HOSTS: usize = 24;
/// What a commit may take beside the network's latency. A retry waits for longer.
const COMMIT_SLACK: Time = Time::from_ms(50);

#[derive(Serialize)]
#[serde(tag = "order", rename_all = "snake_case")]
pub enum Order {
    Start(Box<App>),
    /// The group has formed: scatter the timers, and do real work from t = 0.
    Lead {
        work_from: Time,
    },
    Stop,
    Block {
        micros: Time,
    },
    Slow {
        factor: f64,
    },
    Subscribe {
        topics: Vec<String>,
    },
}

/// One consumer's application.
#[derive(Serialize)]
pub struct App {
    pub name: String,
    pub topics: Vec<String>,
    pub config: BTreeMap<&'static str, String>,
    pub work_from: Time,
    /// A commit that blocks for longer has not been answered at its first attempt.
    pub commit_patience: Time,
    /// Draws from each distribution, to be used in turn.
    costs: BTreeMap<&'static str, Vec<Time>>,
    commit: &'static str,
    on_close: &'static str,
    store_offsets: bool,
    max_records: u32,
    workers: u32,
    queue: u32,
    drain_timeout: Time,
    commit_interval: Time,
    poll_timeout: Time,
    call_timeout: Time,
    report_polls: bool,
}

impl App {
    /// The caller adds who it is and where it connects.
    pub fn new(pool: &Pool, settings: &ConsumerConfig, properties: &[Property], stream: &mut Stream) -> Self {
        // These are only what the model reads, so never a server, a class to load or a secret. The rest of the
        // settings are left to the real client, which also tests our idea of its defaults.
        let given = properties.iter().filter(|property| property.given);
        let mut config: BTreeMap<_, _> = given.map(|property| (property.name, property.value.to_string())).collect();
        // The client would commit what workers have not finished, so their application keeps the timer itself.
        config.insert("enable.auto.commit", (settings.commit == CommitMode::Auto && pool.workers == 0).to_string());
        config.insert("enable.metrics.push", false.to_string());
        let store_offsets =
            pool.client == Client::Librdkafka && settings.behaviour.committable != Committable::Delivered;
        if store_offsets {
            config.insert("enable.auto.offset.store", false.to_string());
        }
        let costs = [
            ("record", pool.process_time, 20_000),
            ("batch", pool.batch_time, 5_000),
            ("assign", pool.on_assign, 100),
            ("revoke", pool.on_revoke, 100),
            ("assign_each", pool.on_assign_per_partition, 1_000),
            ("revoke_each", pool.on_revoke_per_partition, 1_000),
            ("startup", pool.startup_time, 1),
            ("shutdown", pool.shutdown_time, 1),
        ];
        let costs = costs.map(|(name, cost, draws)| {
            let draws = if cost.constant().is_some() { 1 } else { draws };
            (name, (0..draws).map(|_| cost.draw_time(stream)).collect())
        });
        Self {
            name: String::new(),
            topics: Vec::new(),
            config,
            work_from: Time::NEVER,
            commit_patience: COMMIT_SLACK,
            costs: costs.into(),
            commit: match settings.commit {
                CommitMode::Auto => "auto",
                CommitMode::Sync => "sync",
                CommitMode::Async => "async",
            },
            on_close: match settings.on_close {
                OnClose::Default => "DEFAULT",
                OnClose::LeaveGroup => "LEAVE_GROUP",
                OnClose::RemainInGroup => "REMAIN_IN_GROUP",
            },
            store_offsets,
            max_records: settings.max_poll_records,
            workers: pool.workers,
            queue: pool.queue,
            drain_timeout: pool.drain_timeout,
            commit_interval: settings.auto_commit_interval,
            poll_timeout: pool.poll_timeout,
            call_timeout: pool.call_timeout.unwrap_or(Time::NEVER),
            report_polls: pool.kubernetes.as_ref().is_some_and(|kubernetes| kubernetes.liveness.is_some()),
        }
    }
}

#[derive(Debug)]
pub struct Line {
    pub at: Time,
    pub subject: String,
    pub what: String,
    pub details: Vec<String>,
}

impl Line {
    fn parse(line: &str) -> Option<Self> {
        let mut words = line.split_whitespace().map(str::to_owned);
        let at = Time(words.next()?.parse().ok()?);
        Some(Self { at, subject: words.next()?, what: words.next()?, details: words.collect() })
    }

    /// Passes a process's lines on to the driver.
    pub fn forward(source: Source, news: Sender<News>) -> impl FnMut(Option<String>) + Send {
        move |line| {
            let parsed = line.map_or(Some(News::Ended(source)), |line| Some(News::Line(source, Self::parse(&line)?)));
            parsed.and_then(|one| news.send(one).ok());
        }
    }
}

/// Consumers share a process unless a GC pause, which freezes the process, may hit one and not the other.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct HostKey {
    client: Client,
    /// Python runs one thread at a time, so each scenario gets its own.
    scenario: Option<usize>,
    pauses: Vec<(Time, Option<Time>)>,
    /// The seed and the name of a process whose pauses are decided as the run goes.
    alone: Option<(u64, String)>,
}

impl HostKey {
    /// For the process or pod of this name.
    pub fn of(run: &Run, pool: PoolId, name: &str) -> Self {
        let settings = run.scenario.pool(pool);
        let inside = (0..settings.consumers_per_pod()).map(|consumer| format!("{name}-{consumer}")).collect::<Vec<_>>();
        let live: Vec<_> = inside.iter().map(|name| Live { name, pool, leader: false }).collect();
        let mut key = Self { client: settings.client, scenario: None, pauses: Vec::new(), alone: None };
        for occurrence in &run.timetable {
            if let Action::GcPause(target) = run.action(occurrence)
                && !target.resolve(occurrence, &live).is_empty()
            {
                key.pauses.push((occurrence.at, occurrence.lasting));
                if !matches!(target, Target::Named(_)) {
                    key.alone = Some((run.seed, name.to_owned()));
                }
            }
        }
        key.scenario = (key.client == Client::Librdkafka || !key.pauses.is_empty()).then_some(run.index);
        key
    }

    /// The processes to start ahead of time.
    pub fn foreseen<'a>(runs: impl IntoIterator<Item = &'a Run<'a>>) -> BTreeSet<Self> {
        let mut keys = BTreeSet::new();
        for run in runs {
            for (id, pool) in (0..).map(PoolId).zip(&run.scenario.pools) {
                let names = (0..crate::fit::most_processes(run.scenario, id)).map(|n| format!("{}-{n}", pool.name));
                keys.extend(names.map(|name| Self::of(run, id, &name)));
            }
        }
        keys
    }
}

pub struct Host {
    pub child: Child,
    pub client: Client,
    pub records: PathBuf,
    /// Its own threads wake late by design.
    pub pausable: bool,
    pub ready: bool,
    pub rehearsed: BTreeSet<Protocol>,
    freezes: i32,
}

impl Host {
    pub fn start(
        key: &HostKey,
        index: usize,
        records: PathBuf,
        tools: &Tools,
        news: &Sender<News>,
    ) -> io::Result<Self> {
        let mut command = tools.consumers(key.client);
        command.arg(&records).stdout(Stdio::piped()).stderr(append(&tools.client_log(key.client))?);
        let mut child = Child::spawn(&mut command)?;
        child.on_output(Line::forward(Source::Host(index), news.clone()));
        Ok(Self {
            child,
            client: key.client,
            records,
            pausable: !key.pauses.is_empty(),
            ready: false,
            rehearsed: BTreeSet::new(),
            freezes: 0,
        })
    }

    pub fn order(&self, id: &str, order: Order) {
        #[derive(Serialize)]
        struct Addressed<'a> {
            id: &'a str,
            #[serde(flatten)]
            order: Order,
        }
        self.child.tell(serde_json::to_string(&Addressed { id, order }).expect("orders are plain data"));
    }

    /// It runs again once every pause has ended.
    pub fn freeze(&mut self, began: bool) -> io::Result<()> {
        self.freezes += if began { 1 } else { -1 };
        self.child.freeze(self.freezes > 0)
    }

    pub fn thaw(&mut self) -> io::Result<()> {
        if std::mem::take(&mut self.freezes) > 0 { self.child.freeze(false) } else { Ok(()) }
    }
}
