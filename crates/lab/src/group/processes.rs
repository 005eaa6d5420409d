//! Starting and ending consumers, for a plain pool and for Kubernetes.

use std::collections::BTreeSet;
use std::sync::Arc;

use kubernetes::{Effect, PodId, Revision, Workload};
use rand::Rng;
use scenario::{Action, Client, Start};
use trace::{ConsumerId, Event, Exit, PoolId, Purpose, Time, stream};

use super::{Group, Life, Process, Replicas, Task};
use crate::cluster::REHEARSAL;
use crate::host::{App, HostKey, Order};
use crate::proxy::{Link, loopback};
use crate::wave::Stage;
use crate::{Error, plain, wall_clock};

/// Loopback and the proxy take about this long by themselves.
const OWN_LATENCY: Time = Time(500);

impl Group<'_> {
    pub(super) fn start_pools(&mut self, stage: &mut Stage) -> Result<(), Error> {
        let scenario = self.run.scenario;
        for (id, pool) in (0..).map(PoolId).zip(&scenario.pools) {
            match (&pool.kubernetes, scenario.start) {
                (None, _) => self.resize(id, pool.count, stage)?,
                (_, Start::Cold) => self.steer(id, stage, |workload, _, out| workload.start(pool.count, out))?,
                (_, Start::Stable) => {
                    self.steer(id, stage, |workload, _, out| workload.start_stable(pool.count, out))?
                }
            }
        }
        Ok(())
    }

    /// A plain pool grows, or its highest-numbered members stop.
    pub(super) fn resize(&mut self, pool: PoolId, count: u32, stage: &mut Stage) -> Result<(), Error> {
        let Replicas::Plain { count: size } = &mut self.pools[pool.index()] else { return Ok(()) };
        let before = std::mem::replace(size, count);
        for number in before.min(count)..before.max(count) {
            let name = format!("{}-{number}", self.run.scenario.pool(pool).name);
            match self.find(|process| process.name == name) {
                // One that is still closing from an earlier scale comes back as soon as it has closed.
                Some(process) if count > before => self.processes[process].restart_at = Some(wall_clock()),
                Some(process) => self.stop(process, stage),
                None if count > before => self.start(pool, name, None, 0, stage)?,
                None => {}
            }
        }
        Ok(())
    }

    /// Starts a plain member again, if its pool still has a place for it.
    pub(super) fn restart(&mut self, pool: PoolId, name: String, stage: &mut Stage) -> Result<(), Error> {
        let number = name.rsplit('-').next().and_then(|number| number.parse::<u32>().ok());
        let has_place = matches!(self.pools[pool.index()], Replicas::Plain { count } if number < Some(count));
        if has_place && self.find(|process| process.name == name).is_none() {
            self.start(pool, name, None, 0, stage)?;
        }
        Ok(())
    }

    /// Tells a pool's workload something, and does as it answers.
    pub(super) fn steer(
        &mut self,
        pool: PoolId,
        stage: &mut Stage,
        input: impl FnOnce(&mut Workload, Time, &mut Vec<Effect>),
    ) -> Result<(), Error> {
        let Replicas::Pods(workload) = &mut self.pools[pool.index()] else { return Ok(()) };
        let mut effects = Vec::new();
        let now = (wall_clock() - self.zero).max(Time::ZERO);
        input(workload, now, &mut effects);
        effects.into_iter().try_for_each(|effect| self.obey(pool, effect, now, stage))
    }

    fn obey(&mut self, pool: PoolId, effect: Effect, now: Time, stage: &mut Stage) -> Result<(), Error> {
        let container = |pod| self.find(|process| process.pool == pool && process.pod == Some(pod));
        match effect {
            Effect::Start { pod, name, revision, cause, rollouts } => {
                let first = self.lives.len() as u32;
                self.start(pool, name, Some(pod), revision, stage)?;
                for consumer in (first..self.lives.len() as u32).map(ConsumerId) {
                    self.trace(Event::PodStarted { consumer, cause, rollouts });
                }
            }
            Effect::Terminate(pod, cause) => {
                if let Some(process) = container(pod) {
                    for consumer in self.processes[process].lives.clone() {
                        self.trace(Event::PodStopping { consumer, cause });
                    }
                    self.stop(process, stage);
                }
            }
            Effect::Kill(pod) => container(pod).into_iter().for_each(|process| self.kill(process, Exit::Killed, stage)),
            Effect::SetTimer { at, timer } => self.plan(self.zero + at, Task::Kubernetes(pool, timer)),
            Effect::Trace(event) => self.trace(event),
            Effect::ReadLag => {
                let logs = &self.traffic.logs;
                let topics = self.run.scenario.pool(pool).topics.iter();
                let lags: Vec<i64> = (topics.flat_map(|&topic| logs.partitions_of(topic, now)))
                    // KEDA counts 1 for a partition with no commit.
                    .map(|partition| self.committed.get(&partition).map_or(1, |done| logs.end(partition, now) - done))
                    .collect();
                let (lag, partitions) = (lags.iter().sum(), lags.len() as u32);
                self.steer(pool, stage, |workload, now, out| workload.observe_lag(now, lag, partitions, out))?;
            }
        }
        Ok(())
    }

    /// A revision is 0, or one more than the index of the rollout that made it.
    fn start(
        &mut self,
        pool: PoolId,
        name: String,
        pod: Option<PodId>,
        revision: Revision,
        stage: &mut Stage,
    ) -> Result<(), Error> {
        let (scenario, seed) = (self.run.scenario, self.run.seed);
        let settings = scenario.pool(pool);
        let (config, properties) = match revision.checked_sub(1).map(|event| &scenario.events[event as usize].action) {
            Some(Action::Rollout { config, properties, .. }) => (&**config, properties),
            _ => (&settings.config, &settings.properties),
        };
        let host = stage.host(HostKey::of(self.run, pool, &name))?;
        let process = self.processes.len();
        self.processes.push(Process { name: name.clone(), pool, pod, host, lives: Vec::new(), restart_at: None });
        for place in 0..settings.consumers_per_pod() {
            let consumer = ConsumerId(self.lives.len() as u32);
            let name = match &self.pools[pool.index()] {
                Replicas::Pods(workload) => workload.member_name(&name, place),
                Replicas::Plain { .. } => name.clone(),
            };
            // The proxy needs ids that differ. What is added keeps their order, which range and roundrobin go by.
            let chance = stream(seed, Purpose::MemberId, consumer.0).next_u32();
            let client_id = match config.client_id.as_deref().unwrap_or("consumer") {
                own if own.contains("{member}") => own.replace("{member}", &name),
                shared => format!("{shared}-{chance:08x}"),
            };
            let client_id = plain(&format!("{client_id}-{}", self.subject(consumer.0)));
            let instance_id = config.instance_id.as_ref().map(|id| plain(&id.replace("{member}", &name)));
            let mut app = App::new(settings, config, properties, &mut stream(seed, Purpose::Cost, consumer.0));
            app.config.extend(instance_id.clone().map(|id| ("group.instance.id", id)));
            (app.name, app.work_from) = (plain(&name), self.zero);
            app.commit_patience += Time::from_micros_f64(scenario.latency.mean()) * 2;
            app.topics = settings.topics.iter().map(|&topic| self.traffic.name(topic)).collect();
            self.lives.push(Life {
                name: name.clone(),
                pool,
                config,
                started: wall_clock(),
                exited: None,
                link: self.connect(&mut app, &self.id, &client_id, stage),
                id_prefix: instance_id.unwrap_or(client_id),
                process,
                leaving: None,
                holds: BTreeSet::new(),
                has_joined: false,
                awaits_coordinator: false,
                slowdowns: Vec::new(),
                last_poll: None,
            });
            self.processes[process].lives.push(consumer);
            self.trace(Event::Started { consumer, name, pool, pace: self.pace(consumer, 1.0) });
            self.trace(Event::Subscribed { consumer, topics: settings.topics.clone() });
            self.order(consumer, Order::Start(Box::new(app)), stage);
            self.slow_newcomer(consumer, pool, stage)?;
        }
        Ok(())
    }

    fn connect(&self, app: &mut App, group: &str, client_id: &str, stage: &Stage) -> Arc<Link> {
        let proxy = &stage.cluster.proxy;
        let servers = loopback(proxy.ports[0]).to_string();
        app.config.extend([
            ("bootstrap.servers", servers),
            ("group.id", group.into()),
            ("client.id", client_id.into()),
        ]);
        proxy.admit(client_id, (Time::from_micros_f64(self.run.scenario.latency.mean()) - OWN_LATENCY).max(Time::ZERO))
    }

    /// Java loads a protocol's classes when they are first used, which takes longer than a rebalance.
    pub(super) fn rehearse(&mut self, stage: &mut Stage) -> Result<(), Error> {
        let scenario = self.run.scenario;
        for (id, pool) in (0..).map(PoolId).zip(&scenario.pools).filter(|(_, pool)| pool.client == Client::Java) {
            let rollouts = scenario.events.iter().filter_map(|event| match &event.action {
                Action::Rollout { pool, config, properties } if *pool == id => Some((&**config, properties)),
                _ => None,
            });
            let names = (0..crate::fit::most_processes(scenario, id)).map(|number| format!("{}-{number}", pool.name));
            let keys: BTreeSet<HostKey> = names.map(|name| HostKey::of(self.run, id, &name)).collect();
            for (config, properties) in rollouts.chain([(&pool.config, &pool.properties)]) {
                for key in &keys {
                    let host = stage.host(key.clone())?;
                    let warm = |life: &Life| {
                        self.processes[life.process].host == host && life.config.protocol == config.protocol
                    };
                    if self.lives.iter().any(warm) || !stage.hosts[host].rehearsed.insert(config.protocol) {
                        continue;
                    }
                    let subject = self.subject(format_args!("rehearsal-{}", self.rehearsals.0.len()));
                    let mut app = App::new(pool, config, properties, &mut stream(0, Purpose::Cost, 0));
                    (app.name, app.topics) = (REHEARSAL.to_owned(), vec![REHEARSAL.to_owned()]);
                    app.config.remove("group.instance.id");
                    app.config.insert("auto.offset.reset", "earliest".to_owned());
                    self.connect(&mut app, &plain(&subject), &plain(&subject), stage);
                    stage.hosts[host].order(&subject, Order::Start(Box::new(app)));
                    self.rehearsals.0.push(host);
                    self.rehearsals.1 += 1;
                }
            }
        }
        Ok(())
    }

    pub(super) fn end_rehearsals(&self, stage: &Stage) {
        for (number, &host) in self.rehearsals.0.iter().enumerate() {
            stage.hosts[host].order(&self.subject(format_args!("rehearsal-{number}")), Order::Stop);
        }
    }

    /// SIGTERM: each consumer finishes its batch and closes.
    pub(super) fn stop(&mut self, process: usize, stage: &Stage) {
        for id in self.processes[process].lives.clone() {
            self.lives[id.index()].leaving.get_or_insert(Exit::Closed);
            self.order(id, Order::Stop, stage);
        }
    }

    /// SIGKILL, as the brokers see it. The threads wind down afterwards, unheard.
    pub(super) fn kill(&mut self, process: usize, exit: Exit, stage: &Stage) {
        for consumer in self.processes[process].lives.clone() {
            let life = &mut self.lives[consumer.index()];
            if life.exited.is_none() {
                life.link.sever();
                life.exited = Some(wall_clock());
                self.trace(Event::Exited { consumer, exit });
            }
        }
        self.stop(process, stage);
    }

    /// The last consumer of a process is gone.
    pub(super) fn ended(&mut self, process: usize, stage: &mut Stage) -> Result<(), Error> {
        let Process { ref name, pool, pod, restart_at, .. } = self.processes[process];
        match (pod, restart_at) {
            (Some(pod), _) => {
                let after = restart_at.map(|at| (at - wall_clock()).max(Time::ZERO));
                return self.steer(pool, stage, |workload, now, out| workload.container_exited(now, pod, after, out));
            }
            (None, Some(at)) => self.plan(at.max(wall_clock()), Task::Restart { pool, name: name.clone() }),
            (None, None) => {}
        }
        Ok(())
    }

    pub(super) fn report_readiness(&mut self, process: usize, now: Time, stage: &mut Stage) -> Result<(), Error> {
        let Process { pool, pod: Some(pod), ref lives, .. } = self.processes[process] else { return Ok(()) };
        let assigned = lives.iter().any(|id| !self.lives[id.index()].holds.is_empty());
        self.steer(pool, stage, |workload, _, out| workload.set_assigned(now, pod, assigned, out))
    }

    pub(super) fn probe_liveness(&mut self, stage: &mut Stage) -> Result<(), Error> {
        for index in 0..self.lives.len() {
            let life = &mut self.lives[index];
            let limit = self.run.scenario.pool(life.pool).kubernetes.as_ref().and_then(|spec| spec.liveness);
            let overdue = |last: &mut Time| limit.is_some_and(|limit| wall_clock() > (*last).max(self.zero) + limit);
            if life.leaving.is_none()
                && life.last_poll.take_if(overdue).is_some()
                && let Process { pool, pod: Some(pod), .. } = self.processes[life.process]
            {
                self.trace(Event::LivenessFailed { consumer: ConsumerId(index as u32) });
                self.steer(pool, stage, |workload, now, out| workload.liveness_failed(now, pod, out))?;
            }
        }
        Ok(())
    }

    pub(super) fn is_running(&self, process: usize) -> bool {
        self.processes[process].lives.iter().any(|id| self.lives[id.index()].exited.is_none())
    }

    fn find(&self, wanted: impl Fn(&Process) -> bool) -> Option<usize> {
        (0..self.processes.len()).find(|&process| wanted(&self.processes[process]) && self.is_running(process))
    }
}
