//! `check`: what Kafka would refuse, and what is likely to hurt.

use import::{Files, Imported, Severity};
use itertools::Itertools;
use report::escape;
use report::number::counted;
use report::style::{BAD, GOOD, STRONG, WARNING, paint, wrap};
use scenario::{Draft, Scenario};
use serde::Serialize;
use study::{Advice, Review};

use crate::import::assumptions;
use crate::overlay::{NOT_MODELLED, not_modelled, settle};
use crate::{Changes, Command, Error, Input, Loaded, Reply, Result, json};

/// Checks scenarios one at a time. In JSON, one that cannot be read is listed as refused; in text, it ends the check.
pub struct Check<'a> {
    changes: Changes<'a>,
    as_json: bool,
    all: Vec<Checked>,
}

impl<'a> Check<'a> {
    pub fn new(changes: Changes<'a>, as_json: bool) -> Self {
        Self { changes, as_json, all: Vec::new() }
    }

    pub fn scenario(&mut self, name: &str, loaded: Result<Loaded>) -> Result {
        let findings = loaded.and_then(|Loaded { draft, imported }| {
            let input = self.input(draft)?;
            let checked = Checked::new(name, &input);
            let Some(imported) = imported else { return Ok(checked) };
            let mut checked = checked.with(&imported);
            checked.notes.extend_from_slice(input.draft.file_notes());
            let assumed = &input.scenario.assumed;
            checked.notes.extend((!assumed.is_empty()).then(|| format!("assumed: {}", assumed.join(", "))));
            Ok(checked)
        });
        self.record(name, findings)
    }

    /// A user's own settings and manifests, which are checked together.
    pub fn own_files(&mut self, name: &str, files: Files) -> Result {
        let findings = files.import().map_err(Error::from).and_then(|mut imported| {
            settle(&mut imported, &[], self.changes);
            if let Some((key, _)) = self.changes.of_import().next() {
                return Err(crate::ignored(&format!("--set {key}")).help("your own files take import's flags"));
            }
            let input = self.input(Draft::parse("the imported scenario", &imported.text)?)?;
            Ok(Checked::new(name, &input).with(&imported).with_guesses(&imported, &input.scenario))
        });
        self.record(name, findings)
    }

    /// With `is_strict`, advice and whatever is not modelled give status 1.
    pub fn finish(self, is_strict: bool) -> Reply<Vec<Checked>> {
        let text = if self.as_json { json(&self.all) } else { self.all.iter().map(Checked::text).join("\n") };
        let status = match self.all.iter().map(|findings| findings.refused.len()).sum() {
            0 if is_strict => self.strictly(),
            0 => Ok(()),
            refused => Err(Error::bad_input(format_args!("{} would be refused", counted(refused, "setting")))),
        };
        Reply { status, ..Reply::new(self.all, text) }
    }

    fn strictly(&self) -> Result {
        let count = |of: fn(&Checked) -> usize| self.all.iter().map(of).sum::<usize>();
        let points = [
            (count(|it| it.advice.len()), "piece", " of advice"),
            (count(|it| it.not_modelled.len()), "thing", " not modelled"),
            (count(|it| it.warnings.len()), "warning", ""),
        ];
        let points =
            points.iter().filter(|it| it.0 > 0).map(|&(count, noun, rest)| counted(count, noun) + rest).join(", ");
        if points.is_empty() { Ok(()) } else { Err(Error::missed(format_args!("--strict found {points}"))) }
    }

    fn input(&self, draft: Draft) -> Result<Input> {
        let input = self.changes.apply(draft)?;
        Command::Check.takes(self.changes, &input.scenario).map(|()| input)
    }

    fn record(&mut self, name: &str, findings: Result<Checked>) -> Result {
        self.all.push(match findings {
            Err(error) if self.as_json => {
                Checked { name: name.to_owned(), refused: error.reasons(), ..Checked::default() }
            }
            findings => findings?,
        });
        Ok(())
    }
}

#[derive(Default, Serialize)]
pub struct Checked {
    pub name: String,
    pub refused: Vec<String>,
    pub warnings: Vec<String>,
    pub not_modelled: Vec<String>,
    pub advice: Vec<Advice>,
    pub notes: Vec<String>,
}

impl Checked {
    fn new(name: &str, Input { scenario, draft }: &Input) -> Self {
        let Review { advice, untried } = Review::of(draft, scenario);
        let (not_modelled, mut notes): (Vec<_>, _) =
            scenario.notes.iter().cloned().partition(|note| note.contains(NOT_MODELLED));
        if !untried.is_empty() {
            notes.push(format!("This group is too costly to play in full for these checks: {}.", untried.join(", ")));
        }
        Self { name: name.to_owned(), not_modelled, advice, notes, ..Self::default() }
    }

    fn with(mut self, imported: &Imported) -> Self {
        for note in &imported.notes {
            match note.severity {
                Severity::Refused => self.refused.push(note.to_string()),
                Severity::Warning => self.warnings.push(note.to_string()),
                Severity::Info => self.notes.push(note.to_string()),
            }
        }
        self.not_modelled.extend(not_modelled(imported).map(|(it, how)| format!("{}: {}: {how}", it.origin, it.key)));
        self
    }

    fn with_guesses(mut self, imported: &Imported, scenario: &Scenario) -> Self {
        let config = &scenario.pools[0].config;
        if imported.assumed.contains(&"--process-time") && (2..i32::MAX as u32).contains(&config.max_poll_records) {
            let (records, interval) = (config.max_poll_records, config.max_poll_interval);
            let each = interval / records.into();
            self.notes
                .push(format!("{records} records a poll fit in max.poll.interval.ms ({interval}) up to {each} each"));
        }
        self.notes.extend(assumptions(imported));
        self
    }

    fn text(&self) -> String {
        let points = self.warnings.len() + self.not_modelled.len() + self.advice.len();
        let verdict = match (self.refused.len(), points) {
            (0, 0) => paint(GOOD, "nothing is refused, and nothing looks likely to hurt"),
            (0, _) => paint(WARNING, format_args!("nothing is refused; {} to look at", counted(points, "point"))),
            (refused, _) => paint(BAD, format_args!("{} refused", counted(refused, "setting"))),
        };
        let mut text = format!("{}: {verdict}\n", paint(STRONG, escape::line(&self.name)));
        let mut say = |style, label: &str, sentence: &str| {
            text += &wrap(&paint(style, format_args!("{label:>8}: ")), &escape::line(sentence));
        };
        self.refused.iter().for_each(|refused| say(BAD, "refused", refused));
        self.warnings.iter().for_each(|warning| say(WARNING, "warning", warning));
        self.not_modelled.iter().for_each(|thing| say(WARNING, "left out", thing));
        for advice in &self.advice {
            say(WARNING, "advice", &advice.problem);
            say(STRONG, "change", &advice.change);
        }
        self.notes.iter().for_each(|note| say(STRONG, "note", note));
        text
    }
}
