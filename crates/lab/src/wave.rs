//! One cluster's life: it starts, its groups form, they play side by side, and it stops.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, BufRead, BufReader};
use std::path::Path;
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, Sender};
use std::time::Duration;

use scenario::{Action, Client};
use trace::Time;

use crate::broker_log::Logged;
use crate::child::{allow_many_sockets, tail};
use crate::cluster::Cluster;
use crate::group::{self, Group};
use crate::host::{Host, HostKey, Line};
use crate::plan::Run;
use crate::tools::Tools;
use crate::traffic::Traffic;
use crate::{Error, Played, RealTrace, Watcher, wall_clock};

/// Scenarios tend to act at round times. Their clocks are this far apart so that they do not all act at once.
const STAGGER: Time = Time::from_ms(430);
const PATIENCE: Time = Time::from_secs(240);
/// Long enough for what happened last to be reported.
const AFTERMATH: Time = Time::from_ms(200);
const TICK: Time = Time::from_ms(20);

pub enum News {
    Line(Source, Line),
    Logged { at: Time, group: String, logged: Logged },
    Ended(Source),
}

#[derive(Clone, Copy)]
pub enum Source {
    Cluster,
    Host(usize),
}

/// What the groups share.
pub struct Stage<'a> {
    pub cluster: Cluster,
    pub hosts: Vec<Host>,
    keys: BTreeMap<HostKey, usize>,
    tools: &'a Tools,
    folder: &'a Path,
    news: Sender<News>,
}

impl Stage<'_> {
    /// Its index in `hosts`.
    pub fn host(&mut self, key: HostKey) -> io::Result<usize> {
        if let Some(&index) = self.keys.get(&key) {
            return Ok(index);
        }
        let index = self.hosts.len();
        self.hosts.push(Host::start(
            &key,
            index,
            self.folder.join(format!("records-{index}")),
            self.tools,
            &self.news,
        )?);
        self.keys.insert(key, index);
        Ok(index)
    }

    fn failure(&self, source: Source, what: String) -> Error {
        let log = match source {
            Source::Cluster => self.tools.broker_log(),
            Source::Host(index) => self.tools.client_log(self.hosts[index].client),
        };
        Error::Failed { what, log: tail(&log) }
    }
}

struct Wave<'a> {
    stage: Stage<'a>,
    groups: Vec<Group<'a>>,
    news: Receiver<News>,
    watcher: &'a dyn Watcher,
    played: &'a mut Played,
    cluster_ready: bool,
    /// When something came late, and by how much.
    delays: Vec<(Time, Time)>,
}

pub fn play(runs: &[Run], tools: &Tools, watcher: &dyn Watcher, played: &mut Played) -> Result<(), Error> {
    allow_many_sockets()?;
    let folder = tempfile::Builder::new().prefix("wave-").tempdir_in(tools.path(""))?;
    let played_before: usize = played.runs.iter().map(Vec::len).sum();
    let mut traffics: Vec<(_, Arc<Traffic>)> = Vec::new();
    let (mut topics, mut groups) = (Vec::new(), Vec::new());
    for run in runs {
        let on_topics = |action: &Action| {
            matches!(action, Action::AddPartitions { .. } | Action::SetRate { .. } | Action::Poison { .. })
        };
        let key = (run.index, run.occurrences(on_topics));
        if traffics.iter().all(|(known, _)| *known != key) {
            let prefix = if traffics.is_empty() { String::new() } else { format!("t{}.", traffics.len()) };
            // An outage strikes every group at one moment.
            let stagger =
                if run.outages().is_empty() { STAGGER * (run.index - runs[0].index) as i64 } else { Time::ZERO };
            let (traffic, more) = Traffic::write(run, prefix, group::lead(run.scenario), stagger, folder.path())?;
            traffics.push((key.clone(), Arc::new(traffic)));
            topics.extend(more);
        }
        let traffic = traffics.iter().find(|(known, _)| *known == key).expect("it was just added").1.clone();
        groups.push(Group::new(run, played_before + groups.len() + 1, traffic));
    }
    let (sender, news) = mpsc::channel();
    let cluster = Cluster::start(&runs[0], topics, folder.path(), tools, &sender)?;
    let mut stage =
        Stage { cluster, hosts: Vec::new(), keys: BTreeMap::new(), tools, folder: folder.path(), news: sender };
    for key in HostKey::foreseen(runs) {
        stage.host(key)?;
    }
    Wave { stage, groups, news, watcher, played, cluster_ready: false, delays: Vec::new() }.play()
}

impl Wave<'_> {
    fn play(mut self) -> Result<(), Error> {
        self.wait("Kafka did not start", |wave| wave.cluster_ready && wave.stage.hosts.iter().all(|host| host.ready))?;
        self.watcher.step("forming the group");
        for group in &mut self.groups {
            group.form(&mut self.stage)?;
        }
        self.wait("the group did not settle", |wave| wave.groups.iter().all(Group::has_formed))?;

        let lead = self.groups.iter().map(|group| group::lead(group.run.scenario)).max().unwrap_or_default();
        let origin = self.stage.cluster.begin(lead);
        for group in &mut self.groups {
            group.begin(origin, &mut self.stage)?;
        }
        let end = self.groups.iter().map(Group::end).max().unwrap_or(origin) + AFTERMATH;
        while wall_clock() < end {
            self.watcher.playing(wall_clock() - origin + lead, end - origin + lead);
            self.turn()?;
        }
        self.finish()
    }

    fn wait(&mut self, or_else: &str, done: impl Fn(&Self) -> bool) -> Result<(), Error> {
        let deadline = wall_clock() + PATIENCE;
        while !done(self) {
            if wall_clock() > deadline {
                return Err(self.stage.failure(Source::Cluster, format!("{or_else} within {PATIENCE}")));
            }
            self.turn()?;
        }
        Ok(())
    }

    /// Waits for news, or for the next thing to do, and sees to both.
    fn turn(&mut self) -> Result<(), Error> {
        if self.watcher.interrupted() {
            return Err(Error::Interrupted);
        }
        let due = self.groups.iter().filter_map(Group::next_due).fold(wall_clock() + TICK, Time::min);
        let mut next = self.news.recv_timeout(Duration::from_micros((due - wall_clock()).0.max(0) as u64)).ok();
        while let Some(news) = next {
            self.take(news)?;
            next = self.news.try_recv().ok();
        }
        let now = wall_clock();
        if now - due > TICK {
            self.delays.push((now, now - due));
        }
        self.groups.iter_mut().try_for_each(|group| group.act(&mut self.stage))
    }

    fn take(&mut self, news: News) -> Result<(), Error> {
        match news {
            News::Ended(source @ Source::Cluster) => Err(self.stage.failure(source, "Kafka stopped".to_owned())),
            News::Ended(source) => Err(self.stage.failure(source, "the consumers' process stopped".to_owned())),
            News::Logged { at, group, logged } => {
                self.groups.iter_mut().filter(|one| one.id == group).for_each(|one| one.logged(at, logged.clone()));
                Ok(())
            }
            News::Line(source, line) if line.subject == "-" => self.take_own(source, line),
            News::Line(_, line) => match self.groups.iter_mut().find(|group| group.is_subject(&line.subject)) {
                Some(group) => group.reported(&line, &mut self.stage),
                None => Ok(()),
            },
        }
    }

    /// What a process says of itself.
    fn take_own(&mut self, source: Source, line: Line) -> Result<(), Error> {
        let details = line.details.join(" ");
        match (line.what.as_str(), source) {
            ("ready", Source::Cluster) => (self.cluster_ready, self.played.kafka) = (true, details),
            ("ready", Source::Host(index)) => {
                self.stage.hosts[index].ready = true;
                if self.stage.hosts[index].client == Client::Librdkafka {
                    self.played.librdkafka = Some(details);
                }
            }
            ("late", Source::Host(index)) if self.stage.hosts[index].pausable => {}
            ("late", _) => self.delays.extend(details.parse().map(|micros| (line.at, Time(micros)))),
            _ => return Err(self.stage.failure(source, format!("real Kafka failed: {details}"))),
        }
        Ok(())
    }

    fn finish(mut self) -> Result<(), Error> {
        self.watcher.step("stopping Kafka");
        for host in &mut self.stage.hosts {
            host.thaw()?;
            host.child.finish(self.watcher)?;
        }
        drop(self.stage.cluster);
        for host in &self.stage.hosts {
            for line in BufReader::new(File::open(&host.records)?).lines() {
                let line = line?;
                if let [at, consumer, partition, offset] = line.split(' ').collect::<Vec<_>>()[..]
                    && let (Ok(at), Ok(offset)) = (at.parse(), offset.parse())
                    && let Some(group) = self.groups.iter_mut().find(|group| group.is_subject(consumer))
                {
                    group.processed(Time(at), consumer, partition, offset);
                }
            }
        }
        for group in self.groups {
            self.played.runs[group.run.index].push(RealTrace::new(group, &self.delays));
        }
        Ok(())
    }
}
