//! Reading users' files, and the flags that change a scenario.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use itertools::Itertools;
use library::{Changes, Command, Error, Input, Loaded, Result, Scenarios};
use report::escape;
use report::number::{Show, counted};
use scenario::Draft;
use trace::{Assignor, Unit};

use crate::bundled;
use crate::terminal::Reading;

const FILE_BYTES: u64 = scenario::limits::FILE_BYTES as u64;
/// Each file is held in memory with its runs.
const MAX_FILES: usize = 100;

#[derive(clap::Args, Clone, Debug, Default)]
#[command(next_help_heading = "Changes to the scenario")]
pub struct Settings {
    /// Change a Kafka property, or a key by its path such as consumers.worker.count (repeatable)
    #[arg(long, value_name = "KEY=VALUE", value_parser = key_and_value)]
    pub set: Vec<(String, String)>,

    /// The seed, which decides timer phases and random draws [default: the scenario's, or 1]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(..=i64::MAX as u64))]
    pub seed: Option<u64>,
}

impl Settings {
    pub fn changes(&self, assignor: Option<Assignor>) -> Changes<'_> {
        Changes { assignor, set: &self.set, seed: self.seed }
    }
}

/// `file` is a path, `-` for standard input, or the name of a bundled scenario. The files that were read come with it.
pub fn load(file: &Path, command: Command, changes: Changes) -> Result<(Input, Vec<PathBuf>)> {
    let (draft, mut paths) = read_draft(file)?;
    let input = changes.apply(import_beside(file, draft, changes, &mut paths)?.runnable()?)?;
    command.takes(changes, &input.scenario)?;
    Ok((input, paths))
}

/// Reads the files of a scenario's `[import]`, and adds them to `paths`.
pub fn import_beside(file: &Path, draft: Draft, changes: Changes, paths: &mut Vec<PathBuf>) -> Result<Loaded> {
    Loaded::new(draft, changes, |files, name| read_own(files, name, paths.push_mut(file.with_file_name(name))))
}

/// Gives one of the user's own files to `import`, with a bar if that takes long.
pub fn read_own(files: &mut import::Files, name: &str, path: &Path) -> Result<(), import::Error> {
    let source = File::open(path).map_err(|error| import::Error::Io(name.into(), error))?;
    match source.metadata() {
        Ok(about) if about.is_file() => files.read(name, Reading::new(source, about.len())),
        _ => files.read_stream(name, source),
    }
}

pub fn load_all(files: &[PathBuf], command: Command, changes: Changes) -> Result<(Scenarios, Vec<PathBuf>)> {
    if files.len() > MAX_FILES {
        let files = counted(files.len(), "file");
        return Err(Error::bad_input(format_args!("that is {files}, and the limit is {MAX_FILES}")));
    }
    if let Some(twice) = files.iter().duplicates().next() {
        return Err(Error::bad_input(format_args!("{} is named twice", twice.display())));
    }
    let named = |file: &PathBuf| {
        load(file, command, changes).map(|(input, paths)| ((file.display().to_string(), input), paths))
    };
    let (inputs, paths): (Vec<_>, Vec<_>) = files.iter().map(named).collect::<Result<_>>()?;
    Ok((Scenarios::new(&inputs), paths.concat()))
}

/// A scenario before it is checked, and the files that it came from.
pub fn read_draft(file: &Path) -> Result<(Draft, Vec<PathBuf>)> {
    let label = file.to_string_lossy();
    if label != "-" && (file.is_dir() || !file.exists()) {
        return match bundled::find(&label) {
            Some(example) => Ok((example.draft()?, Vec::new())),
            None if file.is_dir() => Err(Error::reading(file, "it is a folder").help("name a scenario file")),
            None if file.with_added_extension("toml").is_file() => {
                Err(Error::reading(file, "there is no such file").help(format_args!("did you mean `{label}.toml`?")))
            }
            None => Err(bundled::unknown(&label, "file or bundled scenario")),
        };
    }
    let text = read_text(file, FILE_BYTES)?;
    let mut paths = vec![file.to_owned()];
    let beside = |name: &str| {
        let path = file.with_file_name(name);
        let text = scenario::decode_csv(File::open(&path)?);
        paths.push(path);
        text
    };
    let is_foreign =
        ["properties", "yaml", "yml", "json", "log"].map(|kind| Some(kind.as_ref())).contains(&file.extension());
    match Draft::parse_with(if label == "-" { "stdin" } else { &label }, &text, beside) {
        Err(_) if is_foreign => Err(Error::bad_input(format_args!("{label} is not a scenario"))
            .help(format_args!("make one from it: rebalance-sim import {} > mine.toml", escape::shell(&label)))),
        draft => Ok((draft?, paths)),
    }
}

/// A whole file of at most `limit` bytes. `-` is standard input.
pub fn read_text(path: &Path, limit: u64) -> Result<String> {
    if path == Path::new("-") {
        limited(io::stdin(), limit).map_err(|error| Error::reading(Path::new("standard input"), error))
    } else {
        File::open(path).and_then(|file| limited(file, limit)).map_err(|error| Error::reading(path, error))
    }
}

fn limited(source: impl Read, limit: u64) -> io::Result<String> {
    let mut bytes = Vec::new();
    if source.take(limit + 1).read_to_end(&mut bytes)? as u64 > limit {
        return Err(io::Error::other(format!("it is larger than the limit of {}", Unit::Bytes.show(limit as f64))));
    }
    String::from_utf8(bytes).map_err(|_| io::Error::other("it is not UTF-8 text; save it as UTF-8"))
}

pub fn key_and_value(text: &str) -> Result<(String, String), String> {
    match text.split_once('=') {
        Some((key, value)) if !key.trim().is_empty() => Ok((key.trim().to_owned(), value.trim().to_owned())),
        _ => Err("write KEY=VALUE, such as session.timeout.ms=10000".to_owned()),
    }
}
