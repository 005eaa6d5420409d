//! What every group shares: the engine, the cluster, the network and the sink.

use protocol::coordinator::Timer;
use protocol::wire::{Caller, Request, Response};
use trace::{Commit, ConsumerId, Event, PoolId, Sink, Time, Work};

use crate::cluster::{Cluster, Network};
use crate::engine::{Engine, Pending};
use crate::member::{Downstream, Probe};

pub struct World<'a> {
    pub engine: Engine<Due>,
    pub cluster: Cluster<'a>,
    pub network: Network,
    pub traces_messages: bool,
    /// How many works and commits the sink has been given since the last checkpoint.
    pub reported: usize,
    /// When the sink was last brought up to date.
    checkpoint: Time,
    sink: &'a mut dyn Sink,
}

/// What the engine's queue holds.
#[derive(Debug)]
pub enum Due {
    /// An index into the timetable.
    Action(usize),
    MemberTimer(ConsumerId),
    Request(Caller, Request),
    Response(Caller, Response),
    CoordinatorTimer(Timer),
    DownstreamEnds(ConsumerId, Downstream),
    Broker(BrokerChange),
    /// A pool's process with this number may start again.
    Restart(PoolId, usize),
    Exited(ConsumerId),
    KubernetesTimer(PoolId, kubernetes::Timer),
    Probe(ConsumerId, Probe),
}

#[derive(Clone, Copy, Debug)]
pub enum BrokerChange {
    /// This broker goes away, or is back.
    Away(u32, bool),
    /// The partitions that prefer this broker cease to give new records, or give them again.
    Unavailable(u32, bool),
    CoordinatorMoves {
        elected: Time,
        loaded: Time,
    },
}

impl Pending for Due {
    fn bytes(&self) -> usize {
        match self {
            Self::Request(_, Request::OffsetCommit { offsets, .. }) => 128 + 16 * offsets.len(),
            _ => 128,
        }
    }
}

impl<'a> World<'a> {
    pub fn new(engine: Engine<Due>, cluster: Cluster<'a>, network: Network, sink: &'a mut dyn Sink) -> Self {
        let traces_messages = sink.wants_messages();
        Self { engine, cluster, network, traces_messages, reported: 0, checkpoint: Time::ZERO, sink }
    }

    pub fn now(&self) -> Time {
        self.engine.now
    }

    pub fn trace(&mut self, event: Event) {
        self.sink.event(self.engine.now, event);
    }

    pub fn report_work(&mut self, work: Work) {
        self.reported += 1;
        self.engine.steps += 1;
        // A record that was in hand at the last checkpoint began before it.
        self.sink.work(&Work { start: work.start.max(self.checkpoint).min(work.end), ..work });
    }

    pub fn report_commit(&mut self, commit: &Commit) {
        self.reported += 1;
        self.sink.commit(commit);
    }

    /// Every member has reported all its work and commits so far.
    pub fn checkpoint(&mut self) {
        (self.checkpoint, self.reported) = (self.engine.now, 0);
        self.sink.caught_up(self.checkpoint);
    }
}
