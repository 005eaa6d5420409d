use std::collections::BTreeMap;
use std::io;
use std::path::Path;
use std::sync::mpsc::Sender;

use crate::Error;
use crate::child::tail;
use crate::cluster::Cluster;
use crate::host::key::HostKey;
use crate::host::process::HostProcess;
use crate::host::runtime::Installed;
use crate::message::{Message, Source};
use crate::run::Run;

/// The cluster and the host processes, which all the groups on that cluster share.
pub struct Testbed<'a> {
    pub cluster: Cluster,
    pub hosts: Vec<HostProcess>,
    keys: BTreeMap<HostKey, usize>,
    installed: &'a Installed<'a>,
    folder: &'a Path,
    messages: Sender<Message>,
}

impl<'a> Testbed<'a> {
    pub fn new(cluster: Cluster, installed: &'a Installed, folder: &'a Path, messages: Sender<Message>) -> Self {
        Self { cluster, hosts: Vec::new(), keys: BTreeMap::new(), installed, folder, messages }
    }

    /// The index in `hosts` of the process for this key, which is started if need be.
    pub fn host(&mut self, key: HostKey) -> io::Result<usize> {
        if let Some(&index) = self.keys.get(&key) {
            return Ok(index);
        }
        let index = self.hosts.len();
        let records = self.folder.join(format!("records-{index}"));
        self.hosts.push(HostProcess::start(&key, index, records, self.installed, &self.messages)?);
        self.keys.insert(key, index);
        Ok(index)
    }

    /// Whether the run has consumers in this host process, or may get some.
    pub fn serves(&self, host: usize, run: &Run) -> bool {
        HostKey::foreseen([run]).iter().any(|key| self.keys.get(key) == Some(&host))
    }

    pub fn failure(&self, source: Source, what: String) -> Error {
        let log = match source {
            Source::Cluster => self.installed.tools.broker_log(),
            Source::Host(index) => self.installed.tools.client_log(self.hosts[index].client),
        };
        Error::Failed { what, log: tail(&log) }
    }
}
