//! Installs the brokers and the hosts that the scenarios need, and makes the commands that start them.

use std::collections::{BTreeMap, BTreeSet};
use std::process::Command;

use scenario::{Client, Scenario};
use trace::Version;

use super::Host;
use super::key::HostKey;
use crate::java::{Jdk, Program};
use crate::tools::Tools;
use crate::{Error, Watcher, cluster};

pub type Launcher = Box<dyn Fn(&Tools) -> Command>;

/// What a host is installed with.
pub struct Site<'a> {
    pub tools: &'a Tools,
    pub jdk: &'a Jdk<'a>,
    pub watcher: &'a dyn Watcher,
}

pub struct Installed<'a> {
    pub tools: &'a Tools,
    clusters: BTreeMap<Version, Program>,
    launchers: BTreeMap<(Client, Version), Launcher>,
}

impl<'a> Installed<'a> {
    pub fn new(scenarios: &[&Scenario], tools: &'a Tools, jdk: &Jdk, watcher: &dyn Watcher) -> Result<Self, Error> {
        Host::all().map(|host| host.files).chain([cluster::FILES]).try_for_each(|files| tools.write(files))?;
        let mut installed = Self { tools, clusters: BTreeMap::new(), launchers: BTreeMap::new() };
        for version in BTreeSet::from_iter(scenarios.iter().map(|scenario| scenario.broker.version)) {
            installed.clusters.insert(version, jdk.compile("Cluster", version, false, watcher)?);
        }
        let pools = scenarios.iter().flat_map(|scenario| &scenario.pools);
        for (client, version) in BTreeSet::from_iter(pools.map(|pool| (pool.client, HostKey::version_of(pool)))) {
            installed
                .launchers
                .insert((client, version), (Host::of(client).install)(version, &Site { tools, jdk, watcher })?);
        }
        Ok(installed)
    }

    pub fn cluster(&self, version: Version) -> Command {
        self.clusters[&version].command(self.tools, "error")
    }

    pub fn host(&self, client: Client, version: Version) -> Command {
        self.launchers[&(client, version)](self.tools)
    }
}
