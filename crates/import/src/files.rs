//! Tells a file's kind by what it holds, and hands it to that kind's reader.

use std::io::{self, BufRead, Read};

use encoding_rs_io::DecodeReaderBytesBuilder;

use crate::config::document::{self, Location, Parsed};
use crate::config::{self, Settings};
use crate::describe::Tables;
use crate::evidence::{Evidence, Severity};
use crate::log::{self, Log};
use crate::lookahead::Lookahead;
use crate::manifest::{self, Manifests};
use crate::measured::{Intake, Lines, Measurements, answer};
use crate::source::{self, Code, Program, go_module};
use crate::topic_list::TopicList;
use crate::{Error, Imported, Options, Origin, Server, pattern, select, write};

/// Logs, tables and measurements are read a piece at a time and may be of any size. Other kinds are parsed whole.
const LARGEST_DOCUMENT: usize = 16 << 20;
/// The rest of a longer line is skipped. A leader's assignment of 100,000 partitions fits.
const LONGEST_LINE: u64 = 8 << 20;
/// A pipe or a device is given up after this many bytes, or lines, with no line of a log or a table among them.
const STREAM_LIMIT: GiveUp = GiveUp { bytes: 64 << 20, lines: 1 << 20 };
/// A search for a time is slow, so it is made on one line in this many, a prime so as not to fall in step with a log.
const TIME_SOUGHT_EVERY: u64 = 61;

#[derive(Clone, Copy)]
struct GiveUp {
    bytes: u64,
    lines: u64,
}

struct Scanned {
    /// The whole text, if it is small.
    text: Option<String>,
    /// Whatever logs and tables are in it.
    observed: Vec<Evidence>,
    /// It has answers or scrapes.
    is_measured: bool,
}

/// The files read so far.
pub struct Files<'a> {
    options: &'a Options,
    settings: Settings,
    manifests: Manifests,
    /// The evidence from logs and tables.
    observed: Vec<Evidence>,
    measurements: Measurements<'a>,
    topics: TopicList,
    has_log: bool,
}

impl<'a> Files<'a> {
    pub fn new(options: &'a Options) -> Self {
        Self {
            options,
            settings: Settings::default(),
            manifests: Manifests::default(),
            observed: Vec::new(),
            measurements: Measurements { intake: Intake::new(options), server: None },
            topics: TopicList::default(),
            has_log: false,
        }
    }

    /// `name` is for comments and messages, and tells a Spring profile's file. Of two equal files, the later wins.
    pub fn read(&mut self, name: &str, mut reader: impl Read) -> Result<(), Error> {
        self.read_with(name, &mut reader, GiveUp { bytes: u64::MAX, lines: u64::MAX })
    }

    /// As [`Files::read`], for a pipe or a device, which may never end.
    pub fn read_stream(&mut self, name: &str, mut reader: impl Read) -> Result<(), Error> {
        self.read_with(name, &mut reader, STREAM_LIMIT)
    }

    /// [`Files::import`] will ask this server for the group's measurements.
    pub fn ask(&mut self, server: impl Server + 'a) {
        self.measurements.server = Some(Box::new(server));
    }

    fn read_with(&mut self, name: &str, reader: &mut dyn Read, give_up: GiveUp) -> Result<(), Error> {
        let file = Origin { file: name.replace(char::is_control, " ").into(), line: 1 };
        let Scanned { text, observed, is_measured } = self.scan(reader, &file, give_up)?;
        if let Some(text) = text.as_ref().filter(|text| !text.contains('\0')) {
            if let Some(program) = Program::new(name, text, &file) {
                self.settings.programs.push(program.into());
                return Ok(());
            }
            if let Some(module) = go_module::read(text, &file) {
                self.observed.push(module);
                return Ok(());
            }
        }
        if text.as_ref().is_some_and(|text| is_scenario(text)) {
            return Err(Error::Scenario(file.file, text.unwrap_or_default()));
        }
        if let Some(text) = text.as_ref().filter(|text| source::is_source(name, text) && !text.contains('\0')) {
            self.settings.sources.push(Code::new(text, &file).into());
            return Ok(());
        }
        let lists_topics = text.as_ref().is_some_and(|text| self.topics.read(text, &file));
        if lists_topics || is_measured || !observed.is_empty() {
            self.observed.extend(observed);
            let settings = pattern!(r"(?m)^(?:apiVersion:|spring:|spring\.kafka\.|group\.id=|bootstrap\.servers=)");
            if text.is_some_and(|text| settings.is_match(&text)) {
                self.warn(format!(
                    "{} is read as a log or table; give the settings in it as a file of their own",
                    file.file
                ));
            }
            return Ok(());
        }
        if pattern!(r"(?i)\.(?:gz|zip|zst|bz2|xz)$").is_match(name) {
            return Err(Error::Compressed(file.file));
        }
        let text = text.ok_or_else(|| Error::TooLarge(file.file.clone()))?;
        if text.trim().is_empty() && !name.ends_with(".log") {
            return Err(Error::Empty(file.file));
        }
        let is_known = !text.contains('\0')
            && self.read_document(name.rsplit(['/', '\\']).next().unwrap_or(name), &text, &file)?;
        if !is_known && !text.trim().is_empty() && !text.lines().take(3).any(log::has_time) {
            return Err(Error::UnknownKind(file.file));
        }
        // Of many pods' logs, some may cover only quiet times.
        if !is_known {
            self.has_log = true;
            self.warn(format!("{} says nothing of a consumer group", file.file));
        }
        Ok(())
    }

    pub fn import(self) -> Result<Imported, Error> {
        let options = self.options;
        write::scenario(self.evidence()?, options)
    }

    pub(crate) fn evidence(self) -> Result<Evidence, Error> {
        let Options { since, until, no_replay, never_replays, .. } = self.options;
        let Measurements { intake, server } = &self.measurements;
        if !self.options.selectors.is_empty() && !intake.has_metrics() && server.is_none() {
            return Err(Error::Measurements(
                "--selector would have no effect: none of the files has metrics".into(),
                None,
            ));
        }
        let has_times = self.has_log || intake.has_times() || server.is_some();
        let for_logs =
            [("--since", since.is_some()), ("--until", until.is_some()), ("--no-replay", *no_replay && !never_replays)];
        if let Some((flag, _)) = for_logs.into_iter().find(|&(_, is_given)| is_given && !has_times) {
            return Err(Error::NoLog(flag));
        }
        let mut evidence =
            select::evidence(self.settings, &self.manifests, self.observed, self.measurements, self.options)?;
        self.topics.fill_in(&mut evidence, self.options);
        Ok(evidence)
    }

    fn warn(&mut self, text: String) {
        self.observed.push_mut(Evidence::default()).note(Severity::Warning, None, text);
    }

    fn scan(&mut self, reader: &mut dyn Read, file: &Origin, give_up: GiveUp) -> Result<Scanned, Error> {
        let failure = |error: io::Error| Error::Io(file.file.clone(), error);
        let decoded = DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(reader);
        let mut reader = Lookahead::new(decoded).take(give_up.bytes);
        let mut last_known = 0;
        let (mut log, mut tables) = (Log::new(self.options), Tables::default());
        let (mut text, mut bytes, mut origin) = (Some(String::new()), Vec::new(), file.clone());
        let (intake, mut measured, mut is_measured) = (&mut self.measurements.intake, Lines::default(), false);
        loop {
            while answer::is_next(reader.get_mut()).map_err(failure)? {
                answer::read_saved(intake, reader.get_mut(), &mut origin)?;
                (text, last_known, is_measured) = (None, origin.line, true);
                reader.set_limit(give_up.bytes);
            }
            if reader.by_ref().take(LONGEST_LINE).read_until(b'\n', &mut bytes).map_err(failure)? == 0 {
                break;
            }
            if bytes.len() as u64 == LONGEST_LINE && !bytes.ends_with(b"\n") {
                reader.skip_until(b'\n').map_err(failure)?;
                text = None;
            }
            let lines = str::from_utf8(&bytes).map_or_else(|_| String::from_utf8_lossy(&bytes), Into::into);
            for line in log::uncoloured(lines.trim_end_matches(['\r', '\n'])).split('\r') {
                let is_known = log.read(line, &origin)
                    | tables.read(line, &origin, || measured.admits(intake))
                    | measured.read(intake, line, &origin)?;
                tables.sightings.drain(..).try_for_each(|sighting| measured.take(intake, sighting))?;
                let head = &line[..line.floor_char_boundary(200)];
                if is_known || origin.line % TIME_SOUGHT_EVERY == 0 && log::has_time(head) {
                    last_known = origin.line;
                    reader.set_limit(give_up.bytes);
                }
                if reader.limit() == 0 || origin.line - last_known > give_up.lines {
                    return Err(Error::Endless(file.file.clone()));
                }
                text = text.filter(|text| text.len() + line.len() < LARGEST_DOCUMENT).map(|text| text + line + "\n");
                origin.line += 1;
            }
            bytes.clear();
        }
        is_measured |= measured.finish(intake, file, is_measured)?;
        let logged: Vec<Evidence> = log.finish().into_iter().collect();
        self.has_log |= !logged.is_empty();
        Ok(Scanned { text, observed: logged.into_iter().chain(tables.finish()).collect(), is_measured })
    }

    /// Reads settings or manifests, and says whether the text was either.
    fn read_document(&mut self, name: &str, text: &str, file: &Origin) -> Result<bool, Error> {
        let location = Location { first: file.clone(), has_lines: true };
        let mut parsed = match document::parse(name, text, &location) {
            // Prose and other programs' logs can look a little like YAML or JSON.
            Err(Error::Malformed(..)) if !pattern!(r"(?i)kafka|apiVersion|spring|group.?id").is_match(text) => {
                return Ok(false);
            }
            parsed => parsed?,
        };
        let mut has_objects = false;
        if let Parsed::Trees(trees) = &mut parsed {
            let remarks = self.observed.push_mut(Evidence::default());
            for tree in trees.extract_if(.., |tree| manifest::is_object(tree) || manifest::is_compose(name, tree)) {
                match manifest::is_object(&tree) {
                    true => self.manifests.add(&tree, file, remarks)?,
                    false => self.manifests.add_compose(&tree, file, remarks)?,
                }
                has_objects = true;
            }
        }
        let documents = parsed.into_documents(name, &location);
        let has_settings = documents.iter().any(config::is_settings);
        if has_settings || has_objects {
            self.settings.documents.extend(documents.into_iter().filter(|document| !document.entries.is_empty()));
        }
        Ok(has_objects || has_settings)
    }
}

/// A scenario with a mistake in it counts too, or its `[config]` would pass for an application's settings.
fn is_scenario(text: &str) -> bool {
    let signs = [
        pattern!(r"(?m)^\s*\[\s*(?:topics|consumers)\."),
        pattern!(r"(?m)^\s*duration\s*="),
        pattern!(r"(?m)^[^#\n]*\bprocess_time\s*="),
        pattern!(r"(?m)^\s*\[\[events\]\]"),
        pattern!(r"(?m)^\s*\[import\]"),
        pattern!(r"(?m)^\s*files\s*="),
    ];
    signs.iter().filter(|sign| sign.is_match(text)).count() >= 2
}
