//! The folder that a command's files go to.
//!
//! A ledger in the folder holds the name and checksum of each file that we wrote. Only a file that still matches it
//! is ever replaced or removed.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::io::{self, Read, Seek, Write};
use std::path::{Path, PathBuf};

use library::{Error, Result};
use report::page::{Files, PAGE};

use crate::staging::{Staging, is_held};
use crate::terminal;

const LEDGER: &str = ".rebalance-sim";
const LEDGER_HEADER: &str = "rebalance-sim wrote these files, and replaces them unless they have changed (format 1)\n";
/// Stands for the checksum of a journal, which grows.
const GROWING: &str = "growing";
const ELSEWHERE: &str = "choose another folder with --out, or write nothing with --no-files";

#[derive(clap::Args, Debug)]
#[command(next_help_heading = "Files")]
pub struct OutputArgs {
    /// The folder for the files [default: one under results/, named after the scenario]
    #[arg(long, value_name = "DIR")]
    pub out: Option<PathBuf>,

    /// Write no files
    #[arg(long, conflicts_with = "out")]
    pub no_files: bool,

    /// Open report.html in a browser
    #[arg(long, conflicts_with = "no_files")]
    pub open: bool,
}

impl OutputArgs {
    /// Call this before long work. It makes sure that `files` can be written, and creates nothing.
    ///
    /// The default folder is `results/{name}`. `inputs` are the files that the command has read.
    pub fn folder(&self, name: &str, files: &[impl AsRef<str>], inputs: &[PathBuf]) -> Result<Option<Folder>> {
        if self.no_files {
            return Ok(None);
        }
        let folder = Folder {
            path: self.out.clone().unwrap_or_else(|| Path::new("results").join(file_name(name))),
            inputs: inputs.iter().filter_map(|input| input.canonicalize().ok()).collect(),
            files: BTreeMap::new(),
            open: self.open,
        };
        folder.probe().map_err(|error| folder.failure(error))?;
        if folder.path.is_dir() {
            let ledger = folder.path.join(LEDGER).exists().then(|| Ledger::open(&folder.path)).transpose()?;
            files.iter().try_for_each(|name| folder.check_free(name.as_ref(), ledger.as_ref()))?;
        }
        Ok(Some(folder))
    }
}

/// Files gather here, and [`Folder::save`] writes them all or none.
#[derive(Debug)]
pub struct Folder {
    path: PathBuf,
    inputs: Vec<PathBuf>,
    files: BTreeMap<String, Contents>,
    open: bool,
}

#[derive(Debug)]
enum Contents {
    Memory(Vec<u8>),
    Spooled(File),
}

impl Contents {
    fn write_to(&self, path: &Path) -> io::Result<()> {
        match self {
            Self::Memory(bytes) => fs::write(path, bytes),
            Self::Spooled(file) => {
                let mut file = file;
                file.rewind()?;
                io::copy(&mut file, &mut File::create(path)?).map(drop)
            }
        }
    }
}

impl Folder {
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// For contents too large for memory, in a nameless temporary file.
    pub fn add_file(&mut self, name: &str, contents: File) {
        self.files.insert(file_name(name), Contents::Spooled(contents));
    }

    /// A file to read and append to, which outlasts an interruption. [`Folder::save`] removes it once it is closed.
    pub fn journal(&self, name: &str) -> Result<File> {
        let name = file_name(name);
        fs::create_dir_all(&self.path).map_err(|error| self.failure(error))?;
        let mut ledger = Ledger::open(&self.path)?;
        self.remove_leftovers(&ledger);
        self.check_free(&name, Some(&ledger))?;
        let path = self.path.join(&name);
        let file = ledger
            .append(&BTreeSet::from([(name, GROWING.to_owned())]))
            .and_then(|()| File::options().read(true).append(true).create(true).open(&path))
            .map_err(|error| self.failure(error))?;
        if is_held(&file) {
            return Err(Error::bad_input(format_args!("another sweep is writing to {}", path.display())));
        }
        Ok(file)
    }

    /// Writes the files, removes those that an earlier command left, and opens the page if asked to.
    pub fn save(mut self, files: Files) -> Result<PathBuf> {
        self.files.extend(files.into_iter().map(|(name, bytes)| (file_name(&name), Contents::Memory(bytes))));
        let is_new = !self.path.exists();
        fs::create_dir_all(&self.path).map_err(|error| self.failure(error))?;
        self.replace_files().inspect_err(|_| {
            if is_new {
                let _ = fs::remove_dir(&self.path);
            }
        })?;
        if self.open && self.files.contains_key(PAGE) {
            let page = self.path.join(PAGE);
            if let Err(error) = std::path::absolute(&page).and_then(open::that_detached) {
                terminal::warn(format_args!("cannot open {} in a browser: {error}", page.display()));
            }
        }
        Ok(self.path)
    }

    fn replace_files(&self) -> Result {
        let failure = |error| self.failure(error);
        // Whatever can run out of space happens here, before anything in the folder changes.
        let staging = Staging::new(&self.path).map_err(failure)?;
        let mut entries = BTreeSet::new();
        for (name, contents) in &self.files {
            let staged = staging.path().join(name);
            entries
                .insert((name.clone(), contents.write_to(&staged).and_then(|()| checksum(&staged)).map_err(failure)?));
        }

        let mut ledger = Ledger::open(&self.path)?;
        self.remove_leftovers(&ledger);
        for (name, sum) in &entries {
            self.check_free(name, Some(&ledger))?;
            if self.is_input(name) && checksum(&self.path.join(name)).map_err(failure)? != *sum {
                return Err(self.in_the_way(name, "is an input of this command"));
            }
        }
        // Until the end both the old and the new files are ours, so the next run repairs an interrupted one.
        ledger.append(&entries).map_err(failure)?;
        for name in self.files.keys() {
            fs::rename(staging.path().join(name), self.path.join(name)).map_err(failure)?;
        }
        for (name, sum) in &ledger.entries {
            let path = self.path.join(name);
            if self.files.contains_key(name) || self.is_input(name) || !ledger.owns(&self.path, name) {
                continue;
            }
            // The journal of a sweep that is still running.
            if File::options().append(true).open(&path).is_ok_and(|file| is_held(&file)) {
                entries.insert((name.clone(), sum.clone()));
            } else {
                fs::remove_file(path).map_err(failure)?;
            }
        }
        ledger.reset(&entries).map_err(failure)
    }

    fn remove_leftovers(&self, ledger: &Ledger) {
        let is_listed = |name: &str| ledger.entries.iter().any(|(listed, _)| listed == name);
        Staging::remove_leftovers(&self.path, |name| self.files.contains_key(name) || is_listed(name));
    }

    /// Writes a nameless file where ours will go.
    fn probe(&self) -> io::Result<()> {
        let path = std::path::absolute(&self.path)?;
        let existing = path.ancestors().find(|folder| folder.exists()).unwrap_or(&path);
        if !existing.is_dir() {
            return Err(io::Error::other(format!("{} is not a folder", existing.display())));
        }
        tempfile::tempfile_in(existing)?.write_all(&[0; 1 << 16])
    }

    fn check_free(&self, name: &str, ledger: Option<&Ledger>) -> Result {
        if self.path.join(name).symlink_metadata().is_err() || ledger.is_some_and(|it| it.owns(&self.path, name)) {
            Ok(())
        } else if self.is_input(name) {
            Err(self.in_the_way(name, "is an input of this command"))
        } else {
            Err(self.in_the_way(name, "was not written by rebalance-sim, or has been edited since"))
        }
    }

    fn is_input(&self, name: &str) -> bool {
        self.path.join(name).canonicalize().is_ok_and(|path| self.inputs.contains(&path))
    }

    fn in_the_way(&self, name: &str, reason: &str) -> Error {
        Error::bad_input(format_args!("will not overwrite {}: it {reason}", self.path.join(name).display()))
            .help(ELSEWHERE)
    }

    fn failure(&self, error: io::Error) -> Error {
        Error::writing(&self.path, error).help(ELSEWHERE)
    }
}

/// Locked while it is open, so that two commands take turns in one folder.
struct Ledger {
    file: File,
    /// Names and checksums.
    entries: BTreeSet<(String, String)>,
}

impl Ledger {
    fn open(folder: &Path) -> Result<Self> {
        let path = folder.join(LEDGER);
        let open = || {
            let foreign = || io::Error::other("it was not written by rebalance-sim");
            if path.is_symlink() {
                return Err(foreign());
            }
            let mut file = File::options().read(true).write(true).create(true).truncate(false).open(&path)?;
            file.lock()?;
            let mut text = String::new();
            if file.read_to_string(&mut text)? == 0 {
                file.write_all(LEDGER_HEADER.as_bytes())?;
            } else if !text.starts_with(LEDGER_HEADER) {
                return Err(foreign());
            }
            let entries = text.lines().skip(1).filter_map(|line| line.split_once(' '));
            let entries = entries.filter(|(name, _)| file_name(name) == *name);
            Ok(Self { entries: entries.map(|(name, sum)| (name.to_owned(), sum.to_owned())).collect(), file })
        };
        open().map_err(|error| Error::writing(&path, error).help(ELSEWHERE))
    }

    fn owns(&self, folder: &Path, name: &str) -> bool {
        let path = folder.join(name);
        let listed = |sum: String| self.entries.contains(&(name.to_owned(), sum));
        path.symlink_metadata().is_ok_and(|metadata| metadata.is_file())
            && (listed(GROWING.to_owned()) || checksum(&path).is_ok_and(listed))
    }

    fn append(&mut self, entries: &BTreeSet<(String, String)>) -> io::Result<()> {
        let lines: String = entries.iter().map(|(name, sum)| format!("{name} {sum}\n")).collect();
        self.file.write_all(lines.as_bytes())
    }

    fn reset(&mut self, entries: &BTreeSet<(String, String)>) -> io::Result<()> {
        self.file.seek(io::SeekFrom::Start(LEDGER_HEADER.len() as u64))?;
        self.append(entries)?;
        let end = self.file.stream_position()?;
        self.file.set_len(end)
    }
}

fn checksum(path: &Path) -> io::Result<String> {
    let (mut file, mut hasher, mut buffer, mut size) =
        (File::open(path)?, crc32fast::Hasher::new(), vec![0; 1 << 16], 0);
    while let read @ 1.. = file.read(&mut buffer)? {
        hasher.update(&buffer[..read]);
        size += read;
    }
    Ok(format!("{size}:{:08x}", hasher.finalize()))
}

/// One visible path component, whatever the name holds.
fn file_name(name: &str) -> String {
    let safe =
        |character: char| if character.is_alphanumeric() || "-_.+".contains(character) { character } else { '_' };
    let name: String = name.trim_start_matches('.').chars().map(safe).collect();
    if name.is_empty() { "scenario".to_owned() } else { name[..name.floor_char_boundary(200)].to_owned() }
}
