use std::path::{Path, PathBuf};

use import::{Files, Imported, Options, Severity};
use report::escape;
use report::number::counted;
use report::style::{BAD, GOOD, STRONG, WARNING, paint, wrap};
use scenario::{Draft, Scenario};
use serde::Serialize;
use study::{Advice, Review};

use super::import::{Choices, assumptions, read};
use crate::error::{Error, Result};
use crate::{bundled, input, terminal};

/// Say what Kafka would refuse and what is likely to hurt whatever happens to the group
///
/// Takes scenarios, or any mix of the files that `import` reads. Exits with 2 if the real client or broker would refuse
/// a setting; advice alone leaves the status at 0.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  rebalance-sim check mine.toml
  rebalance-sim check application.yml deployment.yaml --process-time 80ms --partitions 24")]
pub struct Args {
    /// Scenarios, each checked alone, or your own files, checked together; - is standard input
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,

    /// Check with a Kafka property, or a key by its path, changed (repeatable)
    #[arg(long, value_name = "KEY=VALUE", value_parser = input::key_and_value)]
    set: Vec<(String, String)>,

    /// Print the findings as JSON, with an entry for each scenario
    #[arg(long)]
    json: bool,

    #[command(flatten)]
    choices: Choices,
}

#[derive(Default, Serialize)]
struct Findings {
    name: String,
    refused: Vec<String>,
    warnings: Vec<String>,
    advice: Vec<Advice>,
    notes: Vec<String>,
}

pub fn run(args: Args) -> Result {
    let options = Options { no_replay: true, ..args.choices.options() };
    let checked = |mut draft: Draft| {
        args.set.iter().try_for_each(|(key, value)| draft.set(key, value))?;
        draft.check().map(|scenario| (draft, scenario))
    };
    let (mut files, mut own, mut all) = (Files::new(&options), Vec::new(), Vec::new());
    let mut record = |name: &str, findings: Result<Findings>| -> Result {
        all.push(match findings {
            Err(error) if args.json => {
                Findings { name: name.to_owned(), refused: error.reasons(), ..Findings::default() }
            }
            findings => findings?,
        });
        Ok(())
    };
    for path in &args.files {
        let name = path.to_string_lossy();
        match scenario_or_own(&mut files, path).transpose() {
            Some(draft) => record(&name, draft.and_then(|draft| Ok(Findings::new(&name, &checked(draft)?))))?,
            None => own.push(name),
        }
    }
    if !own.is_empty() {
        let name = own.join(", ");
        let findings = files.import().map_err(Error::from).and_then(|imported| {
            let checked = checked(Draft::parse("the imported scenario", &imported.text)?)?;
            Ok(Findings::new(&name, &checked).with(&imported, &checked.1))
        });
        record(&name, findings)?;
    } else if options.sets_load() {
        terminal::warn("a scenario has its own rate, costs and sizes; change them with --set");
    }

    if args.json {
        terminal::print_data(terminal::json(&all)?)?;
    } else {
        terminal::print(&all.iter().map(Findings::text).collect::<Vec<_>>().join("\n"))?;
    }
    match all.iter().map(|findings| findings.refused.len()).sum() {
        0 => Ok(()),
        refused => Err(Error::bad_input(format_args!("{} would be refused", counted(refused, "setting")))),
    }
}

/// The scenario at `path`, or `None` if it is one of the user's own files and has gone into `files`.
fn scenario_or_own(files: &mut Files, path: &Path) -> Result<Option<Draft>> {
    let is_toml = path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("toml"));
    if is_toml || !path.is_file() && bundled::find(&path.to_string_lossy()).is_some() {
        let draft = input::read_draft(path).map(|(draft, _)| draft);
        let is_sound = draft.as_ref().is_ok_and(|draft| draft.check().is_ok());
        return if !is_sound && read(files, path).is_ok() { Ok(None) } else { draft.map(Some) };
    }
    match read(files, path) {
        Err(import::Error::Scenario(file, text)) => Ok(Some(Draft::parse(&file, &text)?)),
        result => Ok(result.map(|()| None)?),
    }
}

impl Findings {
    fn new(name: &str, (draft, scenario): &(Draft, Scenario)) -> Self {
        let (Review { advice, untried }, mut notes) = (Review::of(draft, scenario), scenario.notes.clone());
        if !untried.is_empty() {
            notes.push(format!("This group is too costly to play in full for these checks: {}.", untried.join(", ")));
        }
        Self { name: name.to_owned(), advice, notes, ..Self::default() }
    }

    fn with(mut self, imported: &Imported, scenario: &Scenario) -> Self {
        for note in &imported.notes {
            match note.severity {
                Severity::Refused => self.refused.push(note.to_string()),
                Severity::Warning => self.warnings.push(note.to_string()),
                Severity::Info => self.notes.push(note.to_string()),
            }
        }
        let config = &scenario.pools[0].config;
        if imported.assumed.contains(&"--process-time") && (2..i32::MAX as u32).contains(&config.max_poll_records) {
            let (records, interval) = (config.max_poll_records, config.max_poll_interval);
            let each = interval / records.into();
            self.notes
                .push(format!("{records} records a poll fit in max.poll.interval.ms ({interval}) up to {each} each"));
        }
        if !imported.assumed.is_empty() {
            self.notes.push(assumptions(&imported.assumed));
        }
        self
    }

    fn text(&self) -> String {
        let points = self.warnings.len() + self.advice.len();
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
        for advice in &self.advice {
            say(WARNING, "advice", &advice.problem);
            say(STRONG, "change", &advice.change);
        }
        self.notes.iter().for_each(|note| say(STRONG, "note", note));
        text
    }
}
