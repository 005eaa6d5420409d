//! One consumer's process: the client, the application around it, and the faults that hit them.
//!
//! It has one timer. Whatever wakes it, [`Consumer::run`] does all that is due and sets the timer again.

mod app;
mod callbacks;
mod costs;
mod faults;
mod fetcher;
mod flow;
mod handlers;
mod merging;
mod outputs;
mod poll;
mod rest;

use std::rc::Rc;

use protocol::Client;
use protocol::client::{Blueprint, Skipped};
use protocol::wire::{Identity, Response, Topics};
use scenario::Pool;
use trace::{ConsumerConfig, ConsumerId, Event, Exit, Heartbeats, Pace, PoolId, Purpose, Stream, Time, stream};

use self::app::App;
use self::callbacks::Running;
pub use self::costs::CostModel;
use self::costs::Costs;
use self::faults::Faults;
use self::fetcher::{Brokers, Fetcher};
use self::flow::{Flow, Planning};
use self::handlers::{Handlers, Layout};
use self::outputs::Mail;
use self::poll::Poll;
use crate::limits::Error;
use crate::world::{Due, World};

pub struct Consumer<'a> {
    // What it is made of.
    id: ConsumerId,
    pool: &'a Pool,
    config: Rc<ConsumerConfig>,
    pub client: Client,
    fetcher: Fetcher,
    handlers: Handlers,
    /// With no `slow` in force.
    pace: Pace,
    /// Draws the lengths of the startup, the callbacks and the shutdown.
    lifecycle: Stream,

    // Where the application thread is.
    app: App,
    poll: Poll,
    callback: Option<Running>,
    /// Workers have finished records since the application last committed.
    uncommitted: bool,
    /// Partitions that are paused because their own handler is behind.
    paused: Vec<trace::PartitionId>,
    next_subscription: Option<Topics>,
    /// It closes after the batch in hand, and then exits this way.
    stopping: Option<Exit>,

    // What is being skipped.
    flow: Option<Flow>,
    planning: Planning,
    /// Who it is to the coordinator, while its heartbeats are skipped.
    resting: Option<Identity>,
    /// It is in [`World::resting`].
    pub listed: bool,

    // What reaches it from outside.
    faults: Faults,
    mail: Mail,
    /// The client's deadline as of the end of the last run, and the time of the timer.
    client_due: Time,
    armed: Time,
}

impl<'a> Consumer<'a> {
    pub fn new(id: ConsumerId, name: &str, pool_id: PoolId, config: Rc<ConsumerConfig>, world: &mut World<'a>) -> Self {
        let (state, scenario) = (&world.pools[pool_id.index()], world.scenario);
        let (pool, topics, chance) = (state.pool, state.topics.clone(), |purpose| stream(world.seed, purpose, id.0));
        let layout = match pool.workers {
            0 if config.behaviour.lane_per_partition => Layout::PerPartition,
            0 => Layout::Inline,
            workers => Layout::Workers(workers as usize),
        };
        let pace = pool.pace(&config, scenario);
        let blueprint = Blueprint {
            consumer: id,
            name,
            config: config.clone(),
            topics,
            broker: &scenario.broker,
            logs: world.logs,
            chance: chance(Purpose::Client),
        };
        let consumer = Self {
            id,
            pool,
            client: Client::new(blueprint),
            fetcher: Fetcher::default(),
            handlers: Handlers::new(id, layout, pool.call_timeout, Costs::new(state.costs, chance(Purpose::Cost))),
            pace,
            config,
            lifecycle: chance(Purpose::Lifecycle),
            app: App::Starting(Time::NEVER),
            poll: Poll::default(),
            callback: None,
            uncommitted: false,
            paused: Vec::new(),
            next_subscription: None,
            stopping: None,
            flow: None,
            planning: Planning::default(),
            resting: None,
            listed: false,
            faults: Faults::default(),
            mail: Mail::default(),
            client_due: Time::NEVER,
            armed: Time::NEVER,
        };
        world.trace(Event::Started { consumer: id, name: name.to_owned(), pool: pool_id, pace: consumer.pace });
        world.trace(Event::Subscribed { consumer: id, topics: pool.topics.clone() });
        consumer
    }

    pub fn start(&mut self, world: &mut World) {
        self.app = App::Starting(world.now + self.pool.startup_time.draw_time(&mut self.lifecycle));
        self.run(world);
    }

    pub fn is_gone(&self) -> bool {
        self.app == App::Gone
    }

    /// Roughly what it takes to keep the records that wait for its handlers.
    pub fn queued_bytes(&self) -> usize {
        24 * self.handlers.queued_ranges()
    }

    pub fn handle_timer(&mut self, world: &mut World) {
        if world.now >= self.armed {
            self.armed = Time::NEVER;
            self.run(world);
        }
    }

    pub fn receive(&mut self, correlation: u32, response: Response, world: &mut World) {
        self.mail.inbox.push_back((correlation, response));
        self.run(world);
    }

    /// Does all that is due, and sets the timer for what comes next.
    fn run(&mut self, world: &mut World) {
        self.end_faults(world);
        if self.faults.frozen.is_none() {
            self.settle_commits(world);
            let mut turns = 0;
            loop {
                while !self.is_gone() && self.progress(world) {
                    turns += 1;
                    if turns > world.limits.turns_at_once || world.failure.is_some() {
                        return world.fail(Error::NoTimePasses { at: world.now });
                    }
                }
                if self.is_gone() {
                    return;
                }
                self.rest_if_quiet(world);
                self.client_due = self.client_deadline();
                if self.client_due > world.now {
                    break;
                }
            }
            self.trace_coordinator_wait(world);
        } else {
            self.client_due = self.client_deadline();
        }
        self.probe_liveness(world);
        // Others should expect a rebalance when its poll interval runs out.
        let poll_limit = self.poll.last_pass + self.config.max_poll_interval;
        if self.app == App::Working && self.handlers.deadline() > poll_limit {
            world.landmarks.insert(poll_limit);
        }
        let next = self.deadline();
        if next < self.armed {
            self.armed = next;
            world.schedule(next, Due::Consumer(self.id));
        }
    }

    /// Takes one step of whichever thread has one to take.
    fn progress(&mut self, world: &mut World) -> bool {
        let now = world.now;
        if self.handlers.deadline() <= now {
            self.handlers_finished(world);
        } else if self.client_due <= now {
            self.client_due = Time::NEVER;
            self.wake(world);
            self.client.handle_timeout(now);
            self.background_acted(world);
        } else if self.faults.cut_until.is_none()
            && let Some((correlation, response)) = self.mail.inbox.pop_front()
        {
            self.client.handle_response(now, correlation, response);
            self.background_acted(world);
        } else {
            return self.advance_callback(world) || self.advance_app(world) || self.check_flow(world);
        }
        true
    }

    fn deadline(&self) -> Time {
        let outside = self.faults.deadline().min(self.liveness_deadline());
        if self.faults.frozen.is_some() {
            return outside;
        }
        let callback = self.callback.as_ref().map_or(Time::NEVER, Running::deadline);
        let flow = self.flow.as_ref().map_or(Time::NEVER, |flow| flow.until);
        outside.min(callback).min(flow).min(self.app.deadline()).min(self.handlers.deadline()).min(self.client_due)
    }

    fn client_deadline(&self) -> Time {
        let deadline =
            self.client.deadline(Skipped { heartbeats: self.resting.is_some(), commits: self.skips_commits() });
        match (self.config.behaviour.heartbeats, self.app) {
            (Heartbeats::BetweenRecords, App::Preparing(until)) => deadline.max(until),
            (Heartbeats::BetweenRecords, App::Working) => self.handlers.next_gap(deadline),
            _ => deadline,
        }
    }

    /// Brings the sink up to date with this consumer's work and commits.
    pub fn tell_progress(&mut self, world: &mut World) {
        self.tell_flow(world);
        self.handlers.tell_progress(self.clock(world), world);
    }

    pub fn report_metrics(&mut self, world: &mut World) {
        self.leave_flow(world);
        world.trace(Event::RecordsLagMax { consumer: self.id, records: self.fetcher.lag_max });
    }
}

fn brokers<'a, 'w: 'a>(config: &'a ConsumerConfig, world: &World<'w>) -> Brokers<'a> {
    Brokers { logs: world.logs, config, latency: world.latency.max(Time(1)) }
}
