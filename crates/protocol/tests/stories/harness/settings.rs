//! The settings that stories start from: Kafka's defaults, but shorter timeouts and no automatic commits.

use trace::{Assignor, BrokerConfig, CommitMode, ConsumerConfig, Policies, Protocol, Time};

pub fn secs(seconds: f64) -> Time {
    Time::from_micros_f64(seconds * 1e6)
}

/// Timers are exact, so that times are round.
pub fn broker() -> BrokerConfig {
    BrokerConfig { timer_slack: Time::ZERO, consumer_session_timeout: secs(15.0), ..BrokerConfig::default() }
}

/// A heartbeat every 3 s, a session of 10 s and a poll interval of 20 s.
pub fn eager() -> ConsumerConfig {
    ConsumerConfig {
        client_id: Some("{member}".into()),
        session_timeout: secs(10.0),
        max_poll_interval: secs(20.0),
        commit: CommitMode::Sync,
        ..ConsumerConfig::default()
    }
}

pub fn cooperative() -> ConsumerConfig {
    listing(&[Assignor::CooperativeSticky])
}

pub fn listing(assignors: &[Assignor]) -> ConsumerConfig {
    ConsumerConfig { assignors: assignors.to_vec(), ..eager() }
}

/// The broker sets a heartbeat every 5 s and a session of 15 s.
pub fn kip848() -> ConsumerConfig {
    ConsumerConfig { protocol: Protocol::Consumer, ..listing(&[]) }
}

pub fn changed(mut policies: Policies, change: impl FnOnce(&mut Policies)) -> Policies {
    change(&mut policies);
    policies
}

pub fn made_static(config: ConsumerConfig) -> ConsumerConfig {
    ConsumerConfig { instance_id: Some("{member}".into()), ..config }
}

pub fn auto_committing(config: ConsumerConfig) -> ConsumerConfig {
    ConsumerConfig { commit: CommitMode::Auto, ..config }
}
