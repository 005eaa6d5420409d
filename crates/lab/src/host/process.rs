use std::collections::BTreeSet;
use std::io;
use std::path::PathBuf;
use std::process::Stdio;
use std::sync::mpsc::Sender;

use scenario::Client;
use trace::Protocol;

use super::key::HostKey;
use super::order::Order;
use super::runtime::Installed;
use crate::child::Child;
use crate::message::{Line, Message, Source};
use crate::tools::append;

/// A running host, whose threads are consumers.
pub struct HostProcess {
    pub child: Child,
    pub client: Client,
    /// The library's version, once the process has reported it.
    pub version: Option<String>,
    pub has_failed: bool,
    pub records: PathBuf,
    /// A GC pause will freeze the process, so its threads wake late by design.
    pub pausable: bool,
    pub rehearsed: BTreeSet<Protocol>,
    freezes: i32,
}

impl HostProcess {
    pub fn start(
        key: &HostKey,
        index: usize,
        records: PathBuf,
        installed: &Installed,
        messages: &Sender<Message>,
    ) -> io::Result<Self> {
        let mut command = installed.host(key.client, key.version);
        command.arg(&records).stdout(Stdio::piped()).stderr(append(&installed.tools.client_log(key.client))?);
        let mut child = Child::spawn(&mut command)?;
        child.on_output(Line::forward(Source::Host(index), messages.clone()));
        let (client, pausable) = (key.client, !key.pauses.is_empty());
        Ok(Self {
            child,
            client,
            version: None,
            has_failed: false,
            records,
            pausable,
            rehearsed: BTreeSet::new(),
            freezes: 0,
        })
    }

    pub fn order(&self, id: &str, order: Order) {
        let mut line = serde_json::json!(order);
        line["id"] = id.into();
        self.child.send_line(line.to_string());
    }

    /// Begins or ends a GC pause. The process runs again once every pause has ended.
    pub fn freeze(&mut self, began: bool) -> io::Result<()> {
        self.freezes += if began { 1 } else { -1 };
        self.child.freeze(self.freezes > 0)
    }

    pub fn thaw(&mut self) -> io::Result<()> {
        if std::mem::take(&mut self.freezes) > 0 { self.child.freeze(false) } else { Ok(()) }
    }
}
