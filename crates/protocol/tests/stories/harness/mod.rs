//! Joins clients and a coordinator by a network of 1 ms each way, and jumps to the next deadline.
//!
//! Members subscribe to topic 0, which has partitions 0 to 5 and gains 6 and 7 at [`GROWTH`]. Topic 1 has 8 and 9.

mod member;
mod settings;
mod transcript;

use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::Arc;

use rebalance_sim_protocol::client::ClientSpec;
use rebalance_sim_protocol::client::JoinRace;
use rebalance_sim_protocol::coordinator::{Effect, GroupView, Timer};
use rebalance_sim_protocol::wire::{Caller, ConsumerHeartbeat, Identity, Request, Response};
use rebalance_sim_protocol::{Client, Coordinator, StartingState};
use trace::{
    BrokerConfig, ConsumerConfig, ConsumerId, ErrorCode, GroupState, Logs, PartitionId, Purpose, Time, TopicId,
    TopicPlan,
};

use self::member::{App, Member};
pub use self::settings::*;
use self::transcript::Transcript;

pub const GROWTH: f64 = 1_000.0;
/// The times of what did not happen.
pub const NEVER: [f64; 0] = [];
const LATENCY: Time = Time::from_ms(1);
const NAMES: [&str; 4] = ["a", "b", "c", "d"];
/// No story takes this many, unless the protocol spins.
const MOST_STEPS: u32 = 200_000;

pub struct Group {
    pub coordinator: Coordinator,
    race: JoinRace,
    pub now: Time,
    /// Whom the coordinator has woken from a rest. `None` is everyone.
    pub woken: Vec<Option<&'static str>>,
    broker: BrokerConfig,
    logs: Arc<Logs>,
    seed: u64,
    members: Vec<Member>,
    queue: BTreeMap<(Time, u32), Due>,
    steps: u32,
    log: Transcript,
}

enum Due {
    Request(Caller, Request),
    Response(Caller, Response),
    Timer(Timer),
    Growth,
}

/// Making a group.
impl Group {
    pub fn empty(broker: BrokerConfig, seed: u64) -> Self {
        let topic = |name: &str, widths| TopicPlan {
            name: name.into(),
            widths,
            rates: vec![(Time::ZERO, 1.0)],
            weights: Vec::new(),
            backlog: 0,
            record_size: 1,
            retention: None,
            transaction_interval: None,
            ..TopicPlan::default()
        };
        let topics =
            vec![topic("orders", vec![(Time::ZERO, 6), (secs(GROWTH), 8)]), topic("refunds", vec![(Time::ZERO, 2)])];
        let logs = Arc::new(Logs::new(topics));
        Self {
            coordinator: Coordinator::new(broker.clone(), logs.clone(), seed, true),
            race: JoinRace::new(seed),
            now: Time::ZERO,
            woken: Vec::new(),
            broker,
            logs,
            seed,
            members: Vec::new(),
            queue: BTreeMap::from([((secs(GROWTH), 0), Due::Growth)]),
            steps: 0,
            log: Transcript::default(),
        }
    }

    /// `count` members alike, as [`Group::of`] seats them.
    pub fn stable(count: usize, config: ConsumerConfig) -> Self {
        Self::of(&vec![config; count])
    }

    pub fn of(configs: &[ConsumerConfig]) -> Self {
        Self::empty(broker(), 1).with(configs)
    }

    /// Members a, b, c, which first beat at 1, 2 and 3 s and first commit half a second later. a leads.
    pub fn with(self, configs: &[ConsumerConfig]) -> Self {
        let seat = |place: usize| StartingState {
            first_heartbeat: secs(place as f64 + 1.0),
            first_commit: secs(place as f64 + 1.5),
            leader: place == 0,
            ..StartingState::default()
        };
        self.seating(configs.iter().enumerate().map(|(place, config)| (config.clone(), seat(place))).collect())
    }

    pub fn seating(mut self, founders: Vec<(ConsumerConfig, StartingState)>) -> Self {
        let (configs, seats): (Vec<_>, Vec<_>) = founders.into_iter().unzip();
        configs.into_iter().zip(NAMES).for_each(|(config, name)| self.add(name, config));
        self.coordinator.form(self.members.iter_mut().map(|member| &mut member.client).zip(seats).collect());
        for member in &mut self.members {
            member.fetch_from_the_start();
            if let Some((identity, _)) = member.client.member() {
                self.coordinator.resume_heartbeats(Time::ZERO, identity, None);
            }
        }
        self.settle();
        (self.log, self.woken) = Default::default();
        self
    }

    fn add(&mut self, name: &'static str, config: ConsumerConfig) {
        let consumer = ConsumerId(self.members.len() as u32);
        let client = Client::new(ClientSpec {
            consumer,
            name,
            config: Rc::new(config),
            topics: [TopicId(0)].into(),
            broker: &self.broker,
            logs: &self.logs,
            chance: trace::stream(self.seed, Purpose::Client, consumer.0),
        });
        self.members.push(Member::new(name, client));
    }
}

/// What a story does. Times are in seconds.
impl Group {
    pub fn at(&mut self, time: f64) -> &mut Self {
        let end = secs(time);
        loop {
            self.settle();
            let members = self.members.iter().map(|member| member.deadline(self.now));
            let next = members.chain(self.queue.keys().next().map(|&(at, _)| at)).fold(Time::NEVER, Time::min);
            self.now = self.now.max(next.min(end));
            if next > end {
                return self;
            }
            if let Some(first) = self.queue.first_entry().filter(|first| first.key().0 <= self.now) {
                let due = first.remove();
                self.deliver(due);
            }
        }
    }

    /// A name that was used before is a new process of the same member.
    pub fn start(&mut self, name: &'static str, config: ConsumerConfig) -> &mut Self {
        self.add(name, config);
        self.tell(name, "starts")
    }

    pub fn crash(&mut self, name: &str) -> &mut Self {
        self.member(name).app = App::Gone;
        self.tell(name, "crashes")
    }

    pub fn close(&mut self, name: &str) -> &mut Self {
        self.act(name, App::Closing, Client::close).tell(name, "closes")
    }

    /// Its application takes a batch. The heartbeat thread goes on.
    pub fn work(&mut self, name: &str, seconds: f64) -> &mut Self {
        let until = self.now + secs(seconds);
        self.act(name, App::Working(until), Client::ensure_poll_timer).tell(name, &format!("works for {seconds} s"))
    }

    /// From now on each poll returns a batch that takes this long.
    pub fn keep_busy(&mut self, name: &str, seconds: f64) -> &mut Self {
        self.member(name).batch = Some(secs(seconds));
        self.work(name, seconds)
    }

    /// Both threads stop.
    pub fn pause(&mut self, name: &str, seconds: f64) -> &mut Self {
        self.member(name).paused_until = self.now + secs(seconds);
        self.tell(name, &format!("pauses for {seconds} s"))
    }

    pub fn cut_off(&mut self, name: &str, seconds: f64) -> &mut Self {
        self.member(name).cut_until = self.now + secs(seconds);
        self.tell(name, &format!("is cut off for {seconds} s"))
    }

    pub fn commit_sync(&mut self, name: &str) -> &mut Self {
        self.act(name, App::Committing, Client::commit_sync)
    }

    pub fn commit_async(&mut self, name: &str) -> &mut Self {
        self.act(name, App::Committing, Client::commit_async)
    }

    pub fn subscribe(&mut self, name: &str, topics: &[u32]) -> &mut Self {
        let subscribe =
            |client: &mut Client, now| client.subscribe(now, topics.iter().map(|&id| TopicId(id)).collect());
        self.act(name, App::Working(self.now), subscribe).tell(name, &format!("subscribes to {topics:?}"))
    }

    pub fn fail_over(&mut self, seconds: f64) -> &mut Self {
        self.coordinator.fail_over(self.now, self.now + secs(seconds));
        self
    }

    /// Sends a request that no client would send just now. Returns the error, if it is refused.
    pub fn refusal_of(&mut self, request: Request) -> Option<ErrorCode> {
        self.settle();
        let caller = Caller { consumer: ConsumerId(0), correlation: u32::MAX };
        self.coordinator.handle_request(self.now, caller, request);
        self.settle();
        let mut answers = self.queue.extract_if(.., |_, due| matches!(due, Due::Response(to, _) if *to == caller));
        let Some((_, Due::Response(_, response))) = answers.next() else { panic!("the request was parked") };
        response.error()
    }

    pub fn heartbeat_of(&mut self, name: &str, epoch: i32, owned: Option<&[u32]>) -> ConsumerHeartbeat {
        let (member, client) = (self.identity(name), &self.member(name).client);
        let (rebalance_timeout, topics) = (client.config().max_poll_interval, client.topics().clone());
        let owned = owned.map(|owned| owned.iter().map(|&id| PartitionId(id)).collect());
        ConsumerHeartbeat { member, epoch, rebalance_timeout, topics, assignor: None, owned, last_poll: None }
    }

    /// Why the coordinator refuses this member a commit of this partition, in this generation or epoch.
    pub fn commit_refusal(&mut self, name: &str, generation: i32, partition: u32) -> Option<ErrorCode> {
        let (member, offsets) = (self.identity(name), vec![(PartitionId(partition), 1)]);
        self.refusal_of(Request::OffsetCommit { member, generation, offsets })
    }

    fn act(&mut self, name: &str, then: App, action: impl FnOnce(&mut Client, Time)) -> &mut Self {
        let (now, member) = (self.now, self.member(name));
        action(&mut member.client, now);
        member.app = then;
        self
    }

    fn tell(&mut self, name: &str, what: &str) -> &mut Self {
        self.log.note(self.now, format!("{name} {what}"));
        self
    }
}

/// What a story looks at.
impl Group {
    /// The latest process of that name.
    pub fn member(&mut self, name: &str) -> &mut Member {
        self.members.iter_mut().rfind(|member| member.name == name).expect("no such member")
    }

    pub fn identity(&mut self, name: &str) -> Identity {
        self.member(name).client.member().expect("not a member").0.clone()
    }

    pub fn holds(&mut self, name: &str) -> Vec<u32> {
        self.member(name).client.assigned().iter().map(|partition| partition.0).collect()
    }

    pub fn delivers(&mut self, name: &str) -> Vec<u32> {
        self.member(name).delivers()
    }

    pub fn view(&self) -> GroupView {
        self.coordinator.view(self.now)
    }

    pub fn state(&self) -> GroupState {
        self.view().state
    }

    pub fn generation(&self) -> i32 {
        self.view().generation
    }

    pub fn committed(&self, partition: u32) -> Option<i64> {
        self.coordinator.committed(PartitionId(partition))
    }

    /// When each line of the transcript that starts with these words was written.
    pub fn times(&self, words: &str) -> Vec<f64> {
        self.log.times(words)
    }

    /// The first of [`Group::times`].
    #[track_caller]
    pub fn when(&self, words: &str) -> f64 {
        *self.times(words).first().unwrap_or_else(|| panic!("no line starts with {words:?}"))
    }

    pub fn rebalances(&self) -> Vec<f64> {
        self.times("rebalance: ")
    }

    pub fn evictions(&self) -> Vec<f64> {
        self.times("evicted ")
    }

    pub fn transcript(&self) -> String {
        self.log.text()
    }

    /// The group is stable, and its live members read the first partitions, each once, in shares of these sizes.
    #[track_caller]
    pub fn assert_settled(&self, sizes: &[usize]) {
        let shares: Vec<_> =
            self.members.iter().filter(|member| member.app != App::Gone).map(Member::delivers).collect();
        let (mut read, mut found) = (shares.concat(), shares.iter().map(Vec::len).collect::<Vec<_>>());
        read.sort();
        found.sort();
        assert_eq!((self.state(), found.as_slice()), (GroupState::Stable, sizes));
        assert_eq!(read, (0..read.len() as u32).collect::<Vec<_>>());
    }
}

/// The network.
impl Group {
    /// Lets everyone do what is due now.
    fn settle(&mut self) {
        self.count_step();
        self.apply_effects();
        for index in 0..self.members.len() {
            while self.members[index].step(self.now, &mut self.log) {
                self.count_step();
            }
            for (correlation, request) in std::mem::take(&mut self.members[index].outbox) {
                let caller = Caller { consumer: ConsumerId(index as u32), correlation };
                self.schedule(self.now + LATENCY, Due::Request(caller, request));
            }
        }
    }

    fn deliver(&mut self, due: Due) {
        match due {
            Due::Request(from, request) => drop(self.coordinator.handle_request(self.now, from, request)),
            Due::Timer(timer) => self.coordinator.handle_timeout(self.now, timer),
            Due::Response(to, response) => {
                let member = &mut self.members[to.consumer.index()];
                if member.cut_until <= self.now && member.client.awaits(to.correlation) {
                    member.inbox.push_back((to.correlation, response));
                }
            }
            Due::Growth => {
                self.coordinator.topic_grew(self.now, TopicId(0), false);
                self.members.iter_mut().for_each(|member| member.client.topic_grew(self.now));
            }
        }
    }

    fn apply_effects(&mut self) {
        let mut effects = Vec::new();
        if self.coordinator.has_effects() {
            self.coordinator.take_effects(&mut effects);
        }
        for effect in effects {
            let name = |consumer: ConsumerId| self.members[consumer.index()].name;
            match effect {
                Effect::CooperativeRound(followers) => self.race.draw(&followers),
                Effect::Respond { to, response, after } => {
                    let after = after + self.race.delay(to.consumer);
                    self.schedule(self.now + after + LATENCY, Due::Response(to, response));
                }
                Effect::SetTimer(at, timer) => self.schedule(at, Due::Timer(timer)),
                Effect::NewsFor(consumer) => self.woken.push(Some(name(consumer))),
                Effect::NewsForAll => self.woken.push(None),
                Effect::Trace(event) => self.log.note(self.now, transcript::event(&event, name)),
            }
        }
    }

    fn schedule(&mut self, at: Time, due: Due) {
        self.count_step();
        self.queue.insert((at, self.steps), due);
    }

    fn count_step(&mut self) {
        self.steps += 1;
        assert!(self.steps < MOST_STEPS, "the protocol spins at {}", self.now);
    }
}

/// A story that fails shows how it ended.
impl Drop for Group {
    fn drop(&mut self) {
        if std::thread::panicking() {
            let text = self.transcript();
            text.lines().skip(text.lines().count().saturating_sub(200)).for_each(|line| println!("{line}"));
        }
    }
}
