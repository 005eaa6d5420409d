//! A hidden folder in which files are written in full before they move to their places.
//!
//! Its command holds a lock in it, which the system drops however that command ends. So a folder whose lock is free
//! was left by an interrupted command, and the next one removes it.

use std::fs::{self, File, TryLockError};
use std::io;
use std::path::Path;

use tempfile::TempDir;

const PREFIX: &str = ".rebalance-sim";
const RANDOM_LETTERS: usize = 6;
/// No staged file's name starts with a dot.
const LOCK: &str = ".staging-lock";

pub struct Staging {
    // Dropped first, since Windows removes no open file.
    _lock: File,
    folder: TempDir,
}

impl Staging {
    pub fn new(parent: &Path) -> io::Result<Self> {
        // Until it is locked, another command can take it for a leftover.
        Self::create(parent).or_else(|_| Self::create(parent))
    }

    fn create(parent: &Path) -> io::Result<Self> {
        let folder = tempfile::Builder::new().prefix(PREFIX).rand_bytes(RANDOM_LETTERS).tempdir_in(parent)?;
        let lock = File::create(folder.path().join(LOCK))?;
        lock.lock()?;
        fs::metadata(folder.path().join(LOCK))?;
        Ok(Self { _lock: lock, folder })
    }

    pub fn path(&self) -> &Path {
        self.folder.path()
    }

    /// One with no lock, as earlier versions made them, goes only if `is_ours` knows the name of each file in it.
    pub fn remove_leftovers(parent: &Path, is_ours: impl Fn(&str) -> bool) {
        let is_staging = |entry: &fs::DirEntry| {
            let name = entry.file_name();
            let random = name.to_str().and_then(|name| name.strip_prefix(PREFIX)).unwrap_or_default();
            random.len() == RANDOM_LETTERS
                && random.chars().all(|letter| letter.is_ascii_alphanumeric())
                && entry.file_type().is_ok_and(|kind| kind.is_dir())
        };
        let is_our_file = |entry: io::Result<fs::DirEntry>| {
            entry.is_ok_and(|entry| entry.path().is_file() && entry.file_name().to_str().is_some_and(&is_ours))
        };
        for path in fs::read_dir(parent).into_iter().flatten().flatten().filter(is_staging).map(|entry| entry.path()) {
            let lock = File::options().write(true).open(path.join(LOCK));
            let is_left = match &lock {
                Ok(lock) => lock.try_lock().is_ok(),
                Err(_) => fs::read_dir(&path).is_ok_and(|mut entries| entries.all(is_our_file)),
            };
            if is_left {
                // What cannot be removed is no reason to withhold an answer.
                let _ = fs::remove_dir_all(&path);
            }
        }
    }
}

/// Whether a running command holds this file's lock. A file system without locks cannot tell.
pub fn is_held(file: &File) -> bool {
    matches!(file.try_lock(), Err(TryLockError::WouldBlock))
}
