//! What an exporter's `/metrics` gives, in the text format or OpenMetrics.

use std::collections::BTreeMap;

use trace::Time;

use super::date::{Date, epoch};
use super::intake::Intake;
use super::metrics::{Metric, Tool};
use super::selector::pair;
use super::series::{Labels, UNDATED};
use super::store::Id;
use crate::evidence::Severity;
use crate::{Error, Origin};

/// How much text is kept to spare the parsing of labels that were seen before.
const MOST_REMEMBERED: usize = 16 << 20;

/// The scrapes of one file.
#[derive(Default)]
pub(super) struct Scrapes {
    /// By the text of a name and its labels. It has the time of its last sample.
    series: BTreeMap<String, (Option<Id>, Option<Time>)>,
    remembered: usize,
    /// The last name, and whether it is known. A metric's lines stand together.
    last: (String, bool),
    known: u64,
    /// Samples of other metrics, and `# TYPE` or `# HELP`.
    unknown: u64,
    unknown_names: Vec<(String, Origin)>,
    others: u64,
    unreadable: Option<(u64, Origin)>,
    /// The first sample that took the place of an earlier one, for want of a time of its own.
    repeated: Option<Origin>,
}

impl Scrapes {
    /// Whether the line is a sample.
    pub fn read(
        &mut self,
        intake: &mut Intake,
        line: &str,
        date: Option<&(Date, Origin)>,
        origin: &Origin,
    ) -> Result<bool, Error> {
        let line = line.trim();
        let end = line.bytes().position(|byte| !byte.is_ascii_alphanumeric() && !b"_:".contains(&byte));
        let (name, rest) = line.split_at(end.unwrap_or(line.len()));
        if !name.contains('_') && name != "up" || !rest.starts_with(['{', ' ', '\t']) {
            let is_comment = line.starts_with("# TYPE ") || line.starts_with("# HELP ");
            self.unknown += u64::from(is_comment);
            self.others += u64::from(!is_comment && !line.is_empty());
            return Ok(false);
        }
        let is_new = self.last.0 != name;
        if is_new {
            self.last = (name.to_owned(), Intake::is_known(name));
        }
        let (series, figures) = line.split_at(name.len() + labels_length(rest));
        match (self.last.1, sample(figures)) {
            (true, Some((value, at))) => {
                let at = at.or_else(|| Some(intake.time(date?))).unwrap_or(UNDATED);
                self.push(intake, (name, series), (at, value), origin)?;
            }
            (true, None) => self.unreadable.get_or_insert((0, origin.clone())).0 += 1,
            (false, Some(_)) => {
                self.unknown += 1;
                if is_new && self.unknown_names.len() < 100 {
                    self.unknown_names.push((name.to_owned(), origin.clone()));
                }
                return Ok(true);
            }
            (false, None) => self.others += 1,
        }
        Ok(self.last.1)
    }

    fn push(
        &mut self,
        intake: &mut Intake,
        (name, series): (&str, &str),
        (at, value): (Time, f64),
        origin: &Origin,
    ) -> Result<(), Error> {
        let id = if let Some((id, last)) = self.series.get_mut(series) {
            if last.replace(at) == Some(at) && self.repeated.is_none() {
                self.repeated = Some(origin.clone());
            }
            *id
        } else {
            let Some(mut labels) = labels(&series[name.len()..]) else {
                self.unreadable.get_or_insert((0, origin.clone())).0 += 1;
                return Ok(());
            };
            // A process does not name itself, as Prometheus would. A lag exporter tells the same whichever is asked.
            if Metric::named(name).is_none_or(|metric| matches!(metric.tool, Tool::Broker | Tool::Client)) {
                labels.entry("instance".to_owned()).or_insert_with(|| origin.file.to_string());
            }
            let id = intake.open(name, labels, origin)?;
            if self.remembered < MOST_REMEMBERED {
                self.remembered += series.len() + 64;
                self.series.insert(series.to_owned(), (id, Some(at)));
            }
            id
        };
        self.known += 1;
        id.into_iter().for_each(|id| intake.push(id, at, value));
        Ok(())
    }

    /// Whether the file is a scrape. Other kinds of file may have a few lines that look like samples.
    pub fn finish(self, intake: &mut Intake, file: &Origin) -> bool {
        if self.known == 0 && (self.unknown <= self.others || self.unknown_names.is_empty()) {
            return false;
        }
        intake.first_file.get_or_insert_with(|| file.file.clone());
        self.unknown_names.iter().for_each(|(name, origin)| intake.saw_unknown(name, origin));
        if self.known == 0 {
            intake.is_useless(file, "this scrape has no metric that is read");
        }
        if let Some((count, origin)) = &self.unreadable {
            let more = if *count > 1 { format!(", like {} more", count - 1) } else { String::new() };
            intake.remarks.warn(origin, format!("this sample cannot be read and is left out{more}"));
        }
        if let Some(origin) = &self.repeated {
            let text = "of scrapes with no time between them the last is read; a line from `date` before each would \
                give the traffic and the incidents";
            intake.remarks.note(Severity::Info, Some(origin), text);
        }
        true
    }
}

/// Up to the brace that closes the labels, or zero if there are none.
fn labels_length(text: &str) -> usize {
    let (mut is_quoted, mut is_escaped) = (false, false);
    let closes = |byte: u8| {
        is_quoted ^= byte == b'"' && !is_escaped;
        is_escaped = byte == b'\\' && !is_escaped;
        byte == b'}' && !is_quoted
    };
    if text.trim_start().starts_with('{') { text.bytes().position(closes).map_or(0, |end| end + 1) } else { 0 }
}

fn labels(text: &str) -> Option<Labels> {
    let (mut labels, text) = (Labels::new(), text.trim());
    let mut rest = if text.is_empty() { text } else { text.strip_prefix('{')?.strip_suffix('}')? };
    while !rest.trim().is_empty() {
        let (name, _, value, after) = pair(rest).filter(|pair| pair.1 == "=")?;
        labels.insert(name.to_owned(), value);
        rest = after;
    }
    Some(labels)
}

/// A value, perhaps a time, and perhaps an exemplar after a `#`.
fn sample(text: &str) -> Option<(f64, Option<Time>)> {
    let mut words = text.split_ascii_whitespace().take_while(|word| !word.starts_with('#'));
    let value = words.next()?.parse().ok()?;
    let at = words.next().map_or(Some(None), |word| epoch(word.parse().ok()?).map(Some))?;
    words.next().is_none().then_some((value, at))
}
