//! What the driver hears from the cluster and the hosts. Each line that they print is a [`Line`]:
//!
//! | Subject | What | Details |
//! |---|---|---|
//! | `-` | `ready`, `failed`, `late` | The version; the reason; microseconds |
//! | A consumer | `subscribed` | Topics |
//! | | `member` | Its member id |
//! | | `began`, `ended` | `assign`, `revoke` or `lost`, and each `topic:partition` |
//! | | `hung`, `resumed` | `blocked`, `poisoned`, `retrying` or `coordinator`, and perhaps the `topic:partition` |
//! | | `retries` | `began` or `ended`, and the record's `topic:partition` |
//! | | `attempt_failed`, `gave_up` | |
//! | | `failed` | Why it cannot be played |
//! | | `commit_failed`, `client_error`, `fatal` | The client's name for the error |
//! | | `consuming`, `polled`, `closing`, `closed` | |
//! | A group | `committed` | `topic:partition` and the offset |
//! | `*`, for all groups | `absence` | `began` or `ended`, and the broker |
//! | | `unavailability` | `began` or `ended`, and each `topic:partition` |
//! | | `coordinator_outage` | `began` or `ended` |
//!
//! Processed records are too many for that. They go to a file, as the time, the consumer, the partition and the offset.

use std::sync::mpsc::Sender;

use trace::Time;

use crate::broker_log::Logged;

pub enum Message {
    Line(Source, Line),
    Logged { at: Time, group: String, logged: Logged },
    Ended(Source),
}

#[derive(Clone, Copy)]
pub enum Source {
    Cluster,
    Host(usize),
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

    /// The first of the details, or an empty string.
    pub fn first(&self) -> &str {
        self.details.first().map_or("", String::as_str)
    }

    /// Passes a process's lines on to the driver.
    pub fn forward(source: Source, messages: Sender<Message>) -> impl FnMut(Option<String>) + Send {
        move |line| {
            let parsed =
                line.map_or(Some(Message::Ended(source)), |line| Some(Message::Line(source, Self::parse(&line)?)));
            parsed.and_then(|one| messages.send(one).ok());
        }
    }
}
