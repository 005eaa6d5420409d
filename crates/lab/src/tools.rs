//! The temporary folder in which every program runs, and the user's cache.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::process::Command;

use etcetera::BaseStrategy;
use scenario::Client;
use tempfile::TempDir;

use crate::child::Child;
use crate::{Error, Watcher};

const BROKER_LOG: &str = "broker.log";

/// Source files, by name.
pub type Files = &'static [(&'static str, &'static str)];

pub struct Tools {
    folder: TempDir,
    pub keep_logs: bool,
}

impl Tools {
    pub fn new(keep_logs: bool) -> io::Result<Self> {
        Ok(Self { folder: tempfile::Builder::new().prefix("rebalance-sim-").tempdir()?, keep_logs })
    }

    pub fn write(&self, files: Files) -> io::Result<()> {
        files.iter().try_for_each(|(name, text)| {
            let path = self.path(name);
            path.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| fs::write(path, text))
        })
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn broker_log(&self) -> PathBuf {
        self.path(BROKER_LOG)
    }

    pub fn client_log(&self, client: Client) -> PathBuf {
        self.path(&format!("{client}.log"))
    }

    pub fn logs(&self, clients: impl IntoIterator<Item = Client>) -> io::Result<Vec<(String, Vec<u8>)>> {
        let logs = [self.broker_log()].into_iter().chain(clients.into_iter().map(|client| self.client_log(client)));
        let named = |log: PathBuf| Ok((log.file_name().unwrap_or_default().to_string_lossy().into(), fs::read(&log)?));
        logs.filter(|log| log.exists()).map(named).collect()
    }

    pub fn run(&self, command: &mut Command, what: &str, watcher: &dyn Watcher) -> Result<String, Error> {
        Child::run(command.current_dir(self.folder.path()), what, &self.path("tool.log"), watcher)
    }

    /// Runs a command that fails if the user has something to install.
    pub fn need(
        &self,
        probe: &mut Command,
        what: String,
        help: &'static str,
        watcher: &dyn Watcher,
    ) -> Result<String, Error> {
        self.run(probe, "run it", watcher).map_err(|error| match error {
            Error::Interrupted => error,
            _ => Error::Missing { what, help },
        })
    }
}

pub fn append(log: &Path) -> io::Result<File> {
    File::options().create(true).append(true).open(log)
}

/// A folder of the user's cache, which is there whole or not at all.
pub fn cached(name: &str, fill: impl FnOnce(&Path) -> Result<String, Error>) -> Result<PathBuf, Error> {
    let missing = |_| Error::Missing { what: "a folder for its cache".to_owned(), help: "set HOME" };
    let cache = etcetera::choose_base_strategy().map_err(missing)?.cache_dir().join("rebalance-sim");
    let folder = cache.join(name);
    if !folder.exists() {
        fs::create_dir_all(&cache)?;
        let partial = tempfile::tempdir_in(&cache)?;
        fill(partial.path())?;
        // Another `verify` may have been quicker.
        fs::rename(partial.path(), &folder).or_else(|error| if folder.exists() { Ok(()) } else { Err(error) })?;
    }
    Ok(folder)
}
