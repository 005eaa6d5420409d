use scenario::Client;
use trace::{BrokerConfig, Protocol, Time};

use super::infer::default_number;
use super::sheet::Basis;
use crate::Options;
use crate::evidence::{Evidence, Key, Severity};
use crate::fit::model::{Model, Worked};
use crate::replay::Timeouts;

/// What every part of the scenario is written from, and the notes and assumptions that come up on the way.
pub struct Writer<'a> {
    pub evidence: &'a Evidence,
    pub options: &'a Options,
    pub client: Client,
    /// It is empty without measurements. It wins over the files, and a flag over it.
    pub model: &'a Model,
    pub pool: String,
    /// Only the notes of this evidence are used: those that come up in writing.
    pub remarks: Evidence,
    pub assumed: Vec<&'static str>,
}

impl<'a> Writer<'a> {
    pub fn new(evidence: &'a Evidence, options: &'a Options, client: Client, model: &'a Model) -> Self {
        let usable = |name: &&str| {
            !matches!(*name, "" | "leader" | "random") && name.len() < 100 && !name.contains(['{', '}', ':', '/', '+'])
        };
        let pool = evidence.workload.as_deref().filter(usable).unwrap_or("worker").to_owned();
        Self { evidence, options, client, model, pool, remarks: Evidence::default(), assumed: Vec::new() }
    }

    pub fn assume(&mut self, flag: &'static str) -> Basis {
        if !self.assumed.contains(&flag) {
            self.assumed.push(flag);
        }
        Basis::assumed(format_args!("assumed; set it with {flag}"))
    }

    /// The basis of a value of the model. If that is a guess, the flag would replace it.
    pub fn basis_of<T>(&mut self, worked: &Worked<T>, flag: &'static str) -> Basis {
        if worked.origin.is_none() {
            self.assume(flag);
        }
        worked.into()
    }

    /// In microseconds. A JVM takes longer to start than other runtimes, and Spring longer still.
    pub fn startup_time(&self, replays: bool) -> f64 {
        let measured = self.model.startup.as_ref().map(|startup| startup.value.micros_f64());
        self.options.startup_time.or(measured).unwrap_or(match self.client {
            _ if replays => 0.0,
            Client::Spring => 20e6,
            Client::Java => 5e6,
            _ => 2e6,
        })
    }

    /// A consumer property as the files give it, or else the client's default.
    fn milliseconds(&self, name: &'static str) -> Time {
        let default = || default_number(self.client, name);
        Time::from_ms(self.evidence.number(Key::Config(name)).or_else(default).unwrap_or(0).clamp(0, i32::MAX.into()))
    }

    pub fn timeouts(&self) -> Timeouts {
        let poll = self.milliseconds("max.poll.interval.ms");
        if self.evidence.protocol() == Protocol::Classic {
            let [session, heartbeat] =
                ["session.timeout.ms", "heartbeat.interval.ms"].map(|key| self.milliseconds(key));
            return Timeouts { session, heartbeat, poll };
        }
        let (usual, told) =
            (BrokerConfig::default(), |name| self.evidence.number(Key::Broker(name)).map(Time::from_ms));
        Timeouts {
            session: told("group.consumer.session.timeout.ms").unwrap_or(usual.consumer_session_timeout),
            heartbeat: told("group.consumer.heartbeat.interval.ms").unwrap_or(usual.consumer_heartbeat_interval),
            poll,
        }
    }

    pub fn note(&mut self, severity: Severity, text: impl Into<String>) {
        self.remarks.note(severity, None, text);
    }
}
