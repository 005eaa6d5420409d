//! Drives one cluster: it starts, its groups form, they play side by side, and it stops.

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver};
use std::time::Duration;

use scenario::Action;
use trace::Time;

use crate::child::allow_many_sockets;
use crate::clock::wall_clock;
use crate::cluster::Cluster;
use crate::group::{self, Group};
use crate::host::key::HostKey;
use crate::host::process::HostProcess;
use crate::host::runtime::Installed;
use crate::message::{Line, Message, Source};
use crate::run::Run;
use crate::testbed::Testbed;
use crate::traffic::Traffic;
use crate::{Error, PlayedRun, Runs, Watcher};

/// Scenarios tend to have events at round times, so their starts are this far apart.
const STAGGER: Time = Time::from_ms(430);
const STARTUP_TIMEOUT: Time = Time::from_secs(240);
const ENDING_TIMEOUT: Time = Time::from_secs(20);
/// How long the driver waits after the end for the last reports.
const REPORTING_TIME: Time = Time::from_ms(200);
const TICK: Time = Time::from_ms(20);

struct Driver<'a> {
    testbed: Testbed<'a>,
    groups: Vec<Group<'a>>,
    messages: Receiver<Message>,
    watcher: &'a dyn Watcher,
    played: &'a mut [Result<Runs, Error>],
    kafka_version: Option<String>,
    /// When something came late, and by how much.
    delays: Vec<(Time, Time)>,
}

/// `played` has an entry for each scenario. An error is one that befell the whole cluster.
pub fn play(
    runs: &[Run],
    installed: &Installed,
    watcher: &dyn Watcher,
    played: &mut [Result<Runs, Error>],
) -> Result<(), Error> {
    allow_many_sockets()?;
    let folder = tempfile::Builder::new().prefix("cluster-").tempdir_in(installed.tools.path(""))?;
    let mut traffics: Vec<(_, Arc<Traffic>)> = Vec::new();
    let (mut topics, mut groups) = (Vec::new(), Vec::new());
    for run in runs {
        let on_topics = |action: &Action| {
            matches!(action, Action::AddPartitions { .. } | Action::SetRate { .. } | Action::Poison { .. })
        };
        let key = (run.index, run.occurrences(on_topics));
        if traffics.iter().all(|(known, _)| *known != key) {
            let prefix = if traffics.is_empty() { String::new() } else { format!("t{}.", traffics.len()) };
            // An outage or a restart strikes every group at one moment.
            let is_calm = run.outages().is_empty() && run.restarts().is_empty();
            let stagger = if is_calm { STAGGER * traffics.len() as i64 } else { Time::ZERO };
            let (traffic, more) = Traffic::write(run, prefix, group::lead_time(run.scenario), stagger, folder.path())?;
            traffics.push((key.clone(), Arc::new(traffic)));
            topics.extend(more);
        }
        let traffic = traffics.iter().find(|(known, _)| *known == key).expect("it was just added").1.clone();
        groups.push(Group::new(run, run.number, traffic));
    }
    let (sender, messages) = mpsc::channel();
    let cluster = Cluster::start(&runs[0], topics, folder.path(), installed, &sender)?;
    let mut testbed = Testbed::new(cluster, installed, folder.path(), sender);
    for key in HostKey::foreseen(runs) {
        testbed.host(key)?;
    }
    Driver { testbed, groups, messages, watcher, played, kafka_version: None, delays: Vec::new() }.play()
}

impl Driver<'_> {
    fn play(mut self) -> Result<(), Error> {
        self.start()?;
        self.form()?;
        let lead_time =
            self.groups.iter().map(|group| group::lead_time(group.consumers().run.scenario)).max().unwrap_or_default();
        let origin = self.testbed.cluster.begin(lead_time);
        for group in &mut self.groups {
            group.begin(origin, &self.testbed);
        }
        let end = self.groups.iter().map(|group| group.consumers().end()).max().unwrap_or(origin) + REPORTING_TIME;
        while wall_clock() < end && !self.groups.is_empty() {
            self.watcher.playing(wall_clock() - origin + lead_time, end - origin + lead_time);
            self.step()?;
        }
        self.finish()
    }

    fn start(&mut self) -> Result<(), Error> {
        let deadline = wall_clock() + STARTUP_TIMEOUT;
        let is_starting = |host: &HostProcess| host.version.is_none() && !host.has_failed;
        while wall_clock() < deadline && (self.kafka_version.is_none() || self.testbed.hosts.iter().any(is_starting)) {
            self.step()?;
        }
        if self.kafka_version.is_none() {
            return Err(self.testbed.failure(Source::Cluster, format!("Kafka did not start within {STARTUP_TIMEOUT}")));
        }
        while let Some(host) = self.testbed.hosts.iter().position(is_starting) {
            self.host_failed(host, &format!("did not start within {STARTUP_TIMEOUT}"));
        }
        Ok(())
    }

    fn form(&mut self) -> Result<(), Error> {
        self.watcher.step("forming the group");
        self.groups.iter_mut().try_for_each(|group| group.form(&mut self.testbed))?;
        let deadline = wall_clock() + STARTUP_TIMEOUT;
        while !self.groups.iter().all(Group::has_formed) {
            self.step()?;
            let is_late = wall_clock() > deadline;
            self.give_up(|group, _| Some(Error::NotFormed(group.why_not_formed(is_late)?)));
        }
        Ok(())
    }

    /// Ends all the runs of each scenario that has a group with an error. The others play on.
    fn give_up(&mut self, error: impl Fn(&Group, &Testbed) -> Option<Error>) {
        let place = |group: &Group| group.consumers().run.index;
        for group in &self.groups {
            if let Some(error) = error(group, &self.testbed) {
                self.played[place(group)] = Err(error);
            }
        }
        let failed = self.groups.extract_if(.., |group| self.played[place(group)].is_err());
        failed.for_each(|group| group.abandon(&self.testbed));
    }

    fn host_failed(&mut self, host: usize, how: &str) {
        self.testbed.hosts[host].has_failed = true;
        let what = format!("the process of its {} consumers {how}", self.testbed.hosts[host].client);
        self.give_up(|group, testbed| {
            testbed.serves(host, group.consumers().run).then(|| testbed.failure(Source::Host(host), what.clone()))
        });
    }

    /// Waits for a message or for the next task that is due, and handles both.
    fn step(&mut self) -> Result<(), Error> {
        if self.watcher.interrupted() {
            return Err(Error::Interrupted);
        }
        let due = self.groups.iter().filter_map(|group| group.pools.agenda.next_due());
        let due = due.fold(wall_clock() + TICK, Time::min);
        let mut next = self.messages.recv_timeout(Duration::from_micros((due - wall_clock()).0.max(0) as u64)).ok();
        while let Some(message) = next {
            self.handle(message)?;
            next = self.messages.try_recv().ok();
        }
        self.give_up(|group, _| Some(Error::Failed { what: group.failure.clone()?, log: String::new() }));
        let now = wall_clock();
        if now - due > TICK {
            self.delays.push((now, now - due));
        }
        self.groups.iter_mut().try_for_each(|group| group.act(&mut self.testbed))
    }

    fn handle(&mut self, message: Message) -> Result<(), Error> {
        match message {
            Message::Ended(source @ Source::Cluster) => Err(self.testbed.failure(source, "Kafka stopped".to_owned())),
            Message::Ended(Source::Host(index)) => {
                self.host_failed(index, "ended unasked");
                Ok(())
            }
            Message::Logged { at, group, logged } => {
                let groups = self.groups.iter_mut().filter(|one| one.consumers().group_id == group);
                groups.for_each(|one| one.logged(at, logged.clone()));
                Ok(())
            }
            Message::Line(source, line) if line.subject == "-" => self.handle_own(source, line),
            Message::Line(_, line) if line.subject == "*" => {
                self.groups.iter_mut().for_each(|group| group.brokers_reported(&line));
                Ok(())
            }
            Message::Line(_, line) => group_of(&mut self.groups, &line.subject)
                .map_or(Ok(()), |group| group.reported(&line, &mut self.testbed)),
        }
    }

    /// Handles a line that is about the process itself.
    fn handle_own(&mut self, source: Source, line: Line) -> Result<(), Error> {
        let details = line.details.join(" ");
        match (line.what.as_str(), source) {
            ("ready", Source::Cluster) => self.kafka_version = Some(details),
            ("ready", Source::Host(index)) => self.testbed.hosts[index].version = Some(details),
            ("late", Source::Host(index)) if self.testbed.hosts[index].pausable => {}
            ("late", _) => self.delays.extend(details.parse().map(|micros| (line.at, Time(micros)))),
            (_, Source::Host(index)) => self.host_failed(index, &format!("failed: {details}")),
            (_, Source::Cluster) => return Err(self.testbed.failure(source, format!("Kafka failed: {details}"))),
        }
        Ok(())
    }

    fn finish(mut self) -> Result<(), Error> {
        self.watcher.step("stopping Kafka");
        for index in 0..self.testbed.hosts.len() {
            let host = &mut self.testbed.hosts[index];
            if !host.has_failed {
                host.thaw()?;
                if host.child.finish(ENDING_TIMEOUT, self.watcher)?.is_none() {
                    self.host_failed(index, &format!("was stuck, and did not end within {ENDING_TIMEOUT}"));
                }
            }
        }
        drop(self.testbed.cluster);
        for host in self.testbed.hosts.iter().filter(|host| !host.has_failed) {
            for line in BufReader::new(File::open(&host.records)?).lines() {
                let line = line?;
                if let [at, consumer, partition, offset] = line.split(' ').collect::<Vec<_>>()[..]
                    && let (Ok(at), Ok(offset)) = (at.parse(), offset.parse())
                    && let Some(group) = group_of(&mut self.groups, consumer)
                {
                    group.pools.consumers.processed(Time(at), consumer, partition, offset);
                }
            }
        }
        for group in self.groups {
            let consumers = group.pools.consumers;
            let Ok(played) = &mut self.played[consumers.run.index] else { continue };
            let hosts = consumers.all.iter().map(|real| &self.testbed.hosts[real.host]);
            played.clients.extend(hosts.filter_map(|host| Some((host.client, host.version.clone()?))));
            played.kafka = self.kafka_version.clone().unwrap_or_default();
            played.runs.push(PlayedRun::new(consumers, group.pins, &self.delays));
        }
        Ok(())
    }
}

fn group_of<'a, 'b>(groups: &'a mut [Group<'b>], subject: &str) -> Option<&'a mut Group<'b>> {
    groups.iter_mut().find(|group| group.consumers().is_subject(subject))
}
