//! A group's real consumers: starting and stopping them, their faults, and all that has been observed of them.

use std::collections::BTreeSet;
use std::sync::Arc;

use kubernetes::{PodId, Revision};
use rand::Rng;
use scenario::{Action, Live, Occurrence};
use trace::{
    Callback, CommitMode, ConsumerConfig, ConsumerId, Event, Exit, Fault, Offset, Pace, PartitionId, PoolId, Purpose,
    Time, stream,
};

use crate::Error;
use crate::broker_log::{CoordinatorView, Logged};
use crate::clock::wall_clock;
use crate::host::key::HostKey;
use crate::host::order::{App, Order};
use crate::name::legal_name;
use crate::proxy::{Link, servers};
use crate::run::Run;
use crate::testbed::Testbed;
use crate::traffic::Traffic;

/// Loopback and the proxy take about this long by themselves.
const OWN_LATENCY: Time = Time(500);

/// Times are the wall clock's.
pub struct Consumers<'a> {
    pub run: &'a Run<'a>,
    pub group_id: String,
    pub traffic: Arc<Traffic>,
    /// The run's t = 0, or [`Time::NEVER`] while the group forms.
    pub zero: Time,
    /// Every consumer that has started, by [`ConsumerId`].
    pub all: Vec<RealConsumer<'a>>,
    pub processes: Vec<Process>,
    pub coordinator: CoordinatorView,
    pub observed: Vec<(Time, Observation)>,
    /// Tells this group from the others that share its hosts.
    number: usize,
}

pub enum Observation {
    Event(Event),
    Logged(Logged),
    Processed(ConsumerId, PartitionId, Offset),
    Committed(PartitionId, Offset),
}

/// One consumer, from its start to its exit.
pub struct RealConsumer<'a> {
    pub name: String,
    pub pool: PoolId,
    pub config: &'a ConsumerConfig,
    pub started: Time,
    pub exited: Option<Time>,
    /// What a classic member's id starts with.
    id_prefix: String,
    pub process: usize,
    /// The host process that has its thread.
    pub host: usize,
    pub link: Arc<Link>,
    /// How the consumer is going to exit, once it has been told to stop or has failed.
    pub leaving: Option<Exit>,
    pub holds: BTreeSet<PartitionId>,
    /// When the application had started, and first called the client.
    pub consuming_since: Option<Time>,
    /// The member ids that it has had, and since when.
    pub ids: Vec<(Time, String)>,
    pub has_joined: bool,
    pub awaits_coordinator: bool,
    slowdowns: Vec<f64>,
    failing_shares: Vec<f64>,
    pub last_poll: Option<Time>,
}

/// One start of a plain member, or of a pod's container. Many of these can share one host process.
pub struct Process {
    /// The pool that has it. Other pools may have members in it too.
    pub pool: PoolId,
    pub number: u32,
    pub pod: Option<PodId>,
    pub consumers: Vec<ConsumerId>,
    /// When the process starts again, if the event that ended it has a `for`.
    pub restart_at: Option<Time>,
}

impl<'a> Consumers<'a> {
    pub fn new(run: &'a Run<'a>, number: usize, traffic: Arc<Traffic>) -> Self {
        Self {
            run,
            group_id: format!("{}-{number}", legal_name(&run.scenario.name)),
            traffic,
            zero: Time::NEVER,
            all: Vec::new(),
            processes: Vec::new(),
            coordinator: CoordinatorView::default(),
            observed: Vec::new(),
            number,
        }
    }

    /// Starts a consumer in a process. A revision is 0, or one more than the index of the rollout that made it.
    pub fn start(
        &mut self,
        process: usize,
        pool: PoolId,
        name: String,
        revision: Revision,
        testbed: &mut Testbed,
    ) -> Result<ConsumerId, Error> {
        let host = testbed.host(HostKey::of(self.run, pool, self.processes[process].number))?;
        let consumer = ConsumerId(self.all.len() as u32);
        let (scenario, seed) = (self.run.scenario, self.run.seed);
        let settings = scenario.pool(pool);
        let rollout = revision.checked_sub(1).map(|event| &scenario.events[event as usize].action);
        let rolled_out = rollout.and_then(|rollout| rollout.new_settings().find(|&(of, ..)| of == pool));
        let (_, config, properties) = rolled_out.unwrap_or((pool, &settings.config, &settings.properties));
        // The proxy needs ids that differ. What is added keeps their order, which range and roundrobin go by.
        let chance = stream(seed, Purpose::MemberId, consumer.0).next_u32();
        let client_id = match config.client_id.as_deref().unwrap_or("consumer") {
            own if own.contains("{member}") => own.replace("{member}", &name),
            shared => format!("{shared}-{chance:08x}"),
        };
        let client_id = legal_name(&format!("{client_id}-{}", self.subject(consumer.0)));
        let instance_id = config.instance_id.as_ref().map(|id| legal_name(&id.replace("{member}", &name)));
        let mut app = App::new(settings, config, properties, &mut stream(seed, Purpose::Cost, consumer.0));
        app.config.extend(instance_id.clone().map(|id| ("group.instance.id", id)));
        (app.name, app.work_from) = (legal_name(&name), self.zero);
        app.commit_patience += Time::from_micros_f64(scenario.latency.mean()) * 2;
        if config.policies.fetch.shares_connections {
            // It waits behind its own fetches, and not for the coordinator.
            app.commit_patience += config.fetch_max_wait * 2;
        }
        app.topics = settings.topics.iter().map(|&topic| self.traffic.name(topic)).collect();
        if let Some(records) = settings.errors.failing_records(seed) {
            app.errors.records = self.traffic.failing_offsets(records, scenario.duration);
        }
        self.all.push(RealConsumer {
            name: name.clone(),
            pool,
            config,
            started: wall_clock(),
            exited: None,
            link: self.connect(&mut app, &self.group_id, &client_id, testbed),
            id_prefix: instance_id.unwrap_or(client_id),
            process,
            host,
            leaving: None,
            holds: BTreeSet::new(),
            consuming_since: None,
            ids: Vec::new(),
            has_joined: false,
            awaits_coordinator: false,
            slowdowns: Vec::new(),
            failing_shares: Vec::new(),
            last_poll: None,
        });
        self.processes[process].consumers.push(consumer);
        self.trace(Event::Started { consumer, name, pool, pace: Box::new(self.pace(consumer, 1.0)) });
        self.trace(Event::Subscribed { consumer, topics: settings.topics.clone() });
        self.order(consumer, Order::Start(Box::new(app)), testbed);
        Ok(consumer)
    }

    pub fn connect(&self, app: &mut App, group: &str, client_id: &str, testbed: &Testbed) -> Arc<Link> {
        let proxy = &testbed.cluster.proxy;
        app.config.insert("bootstrap.servers", servers(&proxy.ports));
        app.config.extend([("group.id", group.into()), ("client.id", client_id.into())]);
        proxy.admit(client_id, (Time::from_micros_f64(self.run.scenario.latency.mean()) - OWN_LATENCY).max(Time::ZERO))
    }

    /// SIGTERM: each consumer finishes its batch and closes.
    pub fn stop(&mut self, process: usize, testbed: &Testbed) {
        for id in self.processes[process].consumers.clone() {
            self.all[id.index()].leaving.get_or_insert(Exit::Closed);
            self.order(id, Order::Stop, testbed);
        }
    }

    /// To the brokers this looks like SIGKILL. The threads stop afterwards, and their reports are ignored.
    pub fn kill(&mut self, process: usize, exit: Exit, testbed: &Testbed) {
        for consumer in self.processes[process].consumers.clone() {
            let real = &mut self.all[consumer.index()];
            if real.exited.is_none() {
                real.link.close_for_good();
                real.exited = Some(wall_clock());
                self.trace(Event::Exited { consumer, exit });
            }
        }
        self.stop(process, testbed);
    }

    /// Begins or ends a fault that lasts: a slowdown, failures, a GC pause, a disconnection or a coordinator outage.
    pub fn set_fault(
        &mut self,
        action: &Action,
        on: bool,
        hit: &[ConsumerId],
        testbed: &mut Testbed,
    ) -> Result<(), Error> {
        if *action == Action::CoordinatorOutage {
            self.trace(Event::CoordinatorOutage { ongoing: on });
        }
        for &consumer in hit {
            let real = &mut self.all[consumer.index()];
            let fault =
                |fault| if on { Event::FaultBegan { consumer, fault } } else { Event::FaultEnded { consumer, fault } };
            let event = match *action {
                Action::Slow { factor, .. } => {
                    set_in_force(&mut real.slowdowns, factor, on);
                    let factor = real.slowdowns.iter().product();
                    self.order(consumer, Order::Slow { factor }, testbed);
                    Event::PaceChanged { consumer, pace: Box::new(self.pace(consumer, factor)) }
                }
                Action::Fail { share, .. } => {
                    set_in_force(&mut real.failing_shares, share, on);
                    let share = 1.0 - real.failing_shares.iter().map(|share| 1.0 - share).product::<f64>();
                    self.order(consumer, Order::Fail { share }, testbed);
                    continue;
                }
                Action::GcPause(_) => {
                    testbed.hosts[real.host].freeze(on)?;
                    fault(Fault::Paused)
                }
                _ => {
                    real.link.cut(on);
                    fault(Fault::Disconnected)
                }
            };
            if self.all[consumer.index()].exited.is_none() {
                self.trace(event);
            }
        }
        Ok(())
    }

    fn pace(&self, consumer: ConsumerId, slowdown: f64) -> Pace {
        let (real, scenario) = (&self.all[consumer.index()], self.run.scenario);
        let pace = scenario.pool(real.pool).pace(real.config, scenario);
        Pace { per_record: pace.per_record * slowdown, per_batch: pace.per_batch * slowdown, slowdown, ..pace }
    }

    /// The last consumer to have come to hold the partition, if it still does.
    fn holder(&self, partition: PartitionId) -> Option<ConsumerId> {
        let last = self.observed.iter().rev().find_map(|(_, seen)| match seen {
            Observation::Event(Event::CallbackEnded { consumer, callback: Callback::Assign, partitions }) => {
                partitions.contains(&partition).then_some(*consumer)
            }
            _ => None,
        });
        last.filter(|id| self.all[id.index()].holds.contains(&partition))
    }

    /// Whom an event hits.
    pub fn resolve(&self, occurrence: &Occurrence) -> Vec<ConsumerId> {
        let (action, running, leader) = (self.run.action(occurrence), self.running(), self.leader());
        let named = action.target().into_iter().flat_map(|it| it.partitions(&self.traffic.logs, occurrence.at));
        let holders: BTreeSet<_> = named.filter_map(|partition| self.holder(partition)).collect();
        let live = running.iter().map(|&id| {
            let real = &self.all[id.index()];
            let Process { pool, number, .. } = self.processes[real.process];
            let (leader, holder) = (leader == Some(id), holders.contains(&id));
            Live { name: &real.name, pool: real.pool, process: (pool, number), leader, holder }
        });
        let live: Vec<_> = live.collect();
        let mut hit = action.target().map(|target| target.resolve(occurrence, &live)).unwrap_or_default();
        action.spread(&mut hit, &live);
        hit.into_iter().map(|index| running[index]).collect()
    }

    pub fn processed(&mut self, at: Time, subject: &str, partition: &str, offset: i64) {
        if let (Some(consumer), Some(partition)) = (self.sender(subject, at), self.traffic.partition(partition)) {
            let offset = self.traffic.offset(partition, offset);
            self.observed.push((at, Observation::Processed(consumer, partition, offset)));
        }
    }

    /// The consumer that a report is from, unless it had been killed by then.
    pub fn sender(&self, subject: &str, at: Time) -> Option<ConsumerId> {
        let consumer = ConsumerId(subject.split_once('/')?.1.parse().ok()?);
        self.all.get(consumer.index())?.exited.is_none_or(|exited| at < exited).then_some(consumer)
    }

    pub fn is_running(&self, process: usize) -> bool {
        self.processes[process].consumers.iter().any(|id| self.all[id.index()].exited.is_none())
    }

    pub fn find(&self, wanted: impl Fn(&Process) -> bool) -> Option<usize> {
        (0..self.processes.len()).find(|&process| wanted(&self.processes[process]) && self.is_running(process))
    }

    pub fn running(&self) -> Vec<ConsumerId> {
        (0..).map(ConsumerId).zip(&self.all).filter(|(_, real)| real.exited.is_none()).map(|(id, _)| id).collect()
    }

    /// The consumer that had this member id at that moment.
    pub fn consumer(&self, member_id: &str, at: Time) -> Option<ConsumerId> {
        // A classic member's id ends in a dash and a UUID.
        let prefix = member_id.get(..member_id.len().saturating_sub(37));
        let by_prefix = || self.all.iter().rposition(|real| real.started <= at && Some(&*real.id_prefix) == prefix);
        let reported = self.all.iter().position(|real| real.ids.iter().any(|(_, id)| id == member_id));
        reported.or_else(by_prefix).map(|index| ConsumerId(index as u32))
    }

    pub fn leader(&self) -> Option<ConsumerId> {
        self.consumer(self.coordinator.leader.as_ref()?, wall_clock())
    }

    pub fn end(&self) -> Time {
        self.zero + self.run.scenario.duration
    }

    pub fn trace(&mut self, event: Event) {
        self.observed.push((wall_clock(), Observation::Event(event)));
    }

    pub fn order(&self, id: ConsumerId, order: Order, testbed: &Testbed) {
        testbed.hosts[self.all[id.index()].host].order(&self.subject(id.0), order);
    }

    /// The name by which a host and the driver know one of this group's consumers.
    pub fn subject(&self, consumer: impl std::fmt::Display) -> String {
        format!("{}/{consumer}", self.number)
    }

    pub fn is_subject(&self, subject: &str) -> bool {
        subject == self.group_id || subject.split_once('/').is_some_and(|(number, _)| number.parse() == Ok(self.number))
    }
}

/// Events may overlap, so each one's value is kept until it ends.
fn set_in_force(values: &mut Vec<f64>, value: f64, on: bool) {
    match values.iter().position(|&one| one == value) {
        Some(ended) if !on => _ = values.remove(ended),
        _ => values.push(value),
    }
}

pub fn commit_interval(config: &ConsumerConfig) -> Option<Time> {
    Some(config.auto_commit_interval).filter(|&interval| config.commit == CommitMode::Auto && interval < Time::NEVER)
}
