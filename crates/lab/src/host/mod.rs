//! The programs that run real consumers. All that the lab knows about a client library is its [`Host`].

mod go;
mod java;
pub mod key;
mod limits;
mod node;
pub mod order;
pub mod process;
mod python;
pub mod runtime;

use scenario::{Client, Pool};
use trace::Version;

use self::runtime::{Launcher, Site};
use crate::Error;
use crate::tools::Files;

pub struct Host {
    pub client: Client,
    /// Fetches and builds what it needs for a `client_version`, unless the cache has that.
    pub install: fn(Version, &Site) -> Result<Launcher, Error>,
    /// The program's source files. They are written to the folder that it runs in, where other hosts may use them.
    pub files: Files,
    /// How many records its consumers can process on two cores with time to spare.
    pub records_a_second: f64,
    /// Whether one process can serve several scenarios. It cannot if its language runs one thread at a time.
    pub shared_by_scenarios: bool,
    /// Whether it must join a group beforehand, because it loads a protocol's code too slowly on first use.
    pub needs_rehearsal: bool,
    /// The property to turn off so that the application, and not the client, stores the offsets to commit.
    pub auto_offset_store: Option<&'static str>,
    /// The client's names for the errors that mean that it has no offset to start from.
    pub no_offset_errors: &'static [&'static str],
    pub stands_in: &'static [StandIn],
    pub limits: &'static [Limit],
}

/// Pools of another client, which a host can play because that client wraps its own.
pub struct StandIn {
    pub applies: fn(&Pool) -> bool,
    /// Follows "plays as" in the note to the user.
    pub description: &'static str,
}

/// Pools that a host cannot play. In the messages, `{pool}` stands for the pool's name.
pub struct Limit {
    pub applies: fn(&Pool) -> bool,
    pub why: &'static str,
    pub help: &'static str,
}

impl Host {
    pub fn all() -> impl Iterator<Item = &'static Self> {
        [java::HOSTS, python::HOSTS, go::HOSTS, node::HOSTS].into_iter().flatten()
    }

    pub fn of(client: Client) -> &'static Self {
        Self::all().find(|host| host.client == client).expect("every client has a host")
    }
}
