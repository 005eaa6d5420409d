//! `[import]`: a scenario laid over the user's own files.

use import::{Fate, Files, Imported, Item, Note, Options, Origin, Severity, Source};
use itertools::Itertools;
use report::escape;
use report::number::counted;
use scenario::{Draft, Import, Line};

use crate::{Changes, Error, Result};

/// The words by which a note says so.
pub(crate) const NOT_MODELLED: &str = "not modelled";

/// A scenario with its `[import]` read, if it has one.
pub struct Loaded {
    pub draft: Draft,
    pub imported: Option<Imported>,
}

impl Loaded {
    /// `read` gives the file of this name, as the scenario spells it, to `Files`. Only the `changes` to `[import]`
    /// itself are made here.
    pub fn new(
        mut draft: Draft,
        changes: Changes,
        mut read: impl FnMut(&mut Files, &str) -> Result<(), import::Error>,
    ) -> Result<Self> {
        changes.of_import().try_for_each(|(key, value)| draft.set(key, value))?;
        let Some(table) = draft.import()? else { return Ok(Self { draft, imported: None }) };
        let options = options(&draft, &table)?;
        let mut files = Files::new(&options);
        for name in &table.files {
            read(&mut files, name).map_err(|error| located(&draft, Some(name), &error))?;
        }
        let mut imported = files.import().map_err(|error| located(&draft, None, &error))?;
        accept(&mut imported, &table.accept, &draft)?;
        settle(&mut imported, &draft.paths(), changes);
        let is_replicas = |item: &&Item| item.fate == Fate::Taken && item.key.ends_with(".replicas");
        for item in imported.account.iter().filter(is_replicas).filter(|_| table.consumers.is_some()) {
            draft.hide(&item.key, &line(&item.origin), "import.consumers");
        }
        let lines = imported.values.iter().filter_map(|value| match &value.source {
            Source::File(at) => Some((value.path.clone(), line(at))),
            _ => None,
        });
        draft.lay_over(&imported.text, lines.collect())?;
        Ok(Self { draft, imported: Some(imported) })
    }

    /// The draft, with import's warnings as notes. Import leaves out a setting that the real client or broker would
    /// refuse, and a run without it would pass for a service that cannot start, so that is an error.
    pub fn runnable(self) -> Result<Draft> {
        let Self { mut draft, imported: Some(imported) } = self else { return Ok(self.draft) };
        let notes = |severity| imported.notes.iter().filter(move |note| note.severity == severity);
        if notes(Severity::Refused).next().is_some() {
            return Err(Error::bad_input(notes(Severity::Refused).map(|note| format!("refused: {note}")).join("\n")));
        }
        notes(Severity::Warning).for_each(|note| draft.warn_of_file(note.to_string()));
        if let count @ 1.. = not_modelled(&imported).count() {
            let keys = counted(count, "key");
            draft.note(format!("Not modelled: {keys} of the imported files, which `rebalance-sim check` lists."));
        }
        Ok(draft)
    }
}

/// Each with the way in which it can move the answer.
pub(crate) fn not_modelled(imported: &Imported) -> impl Iterator<Item = (&Item, &str)> {
    imported.account.iter().filter_map(|item| match &item.fate {
        Fate::NotModelled(how) => Some((item, how.as_str())),
        _ => None,
    })
}

fn line(at: &Origin) -> Line {
    Line { file: at.file.to_string(), number: at.line }
}

/// Turns what is not modelled, and is named by `accept`, into notes.
fn accept(imported: &mut Imported, names: &[String], draft: &Draft) -> Result {
    let is_named = |item: &Item, name: &String| item.key == *name || item.key.ends_with(&format!(".{name}"));
    if let Some(name) = names.iter().find(|name| !not_modelled(imported).any(|(item, _)| is_named(item, name))) {
        let keys = not_modelled(imported).map(|(item, _)| &item.key).unique().take(10).join(", ");
        let help = if keys.is_empty() { "remove it".to_owned() } else { format!("remove it, or choose from {keys}") };
        let message = format!("`accept` lists `{}`, which names nothing that is left out", escape::line(name));
        return Err(draft.import_error("accept", Some(name), message, Some(help)).into());
    }
    for item in imported.account.iter_mut().filter(|item| names.iter().any(|name| is_named(item, name))) {
        let Fate::NotModelled(how) = &item.fate else { continue };
        let (origin, text) = (Some(item.origin.clone()), format!("{} is accepted: {how}", item.key));
        // A warning may say the same of this line.
        imported.notes.retain(|note| {
            note.severity != Severity::Warning || note.origin != origin || !note.text.contains(NOT_MODELLED)
        });
        imported.notes.push(Note { severity: Severity::Info, origin, text });
        item.fate = Fate::NoEffect("it is accepted".into());
    }
    Ok(())
}

/// What is not modelled is so no longer once the user gives the first key or flag that its message points to.
/// `own` has the paths of the scenario's own values.
pub(crate) fn settle(imported: &mut Imported, own: &[String], changes: Changes) {
    let flagged = imported.values.iter().filter(|value| matches!(value.source, Source::Flag(_))).map(|it| &it.path);
    let paths = own.iter().chain(flagged).chain(changes.set.iter().map(|(key, _)| key));
    // The names of pools and topics are no keys.
    let names = |path: &str| if path.starts_with("consumers.") || path.starts_with("topics.") { 2 } else { 0 };
    let given = Vec::from_iter(paths.flat_map(|path| path.split('.').skip(names(path))));
    for item in &mut imported.account {
        let Fate::NotModelled(how) = &item.fate else { continue };
        let pointer = how.split(' ').tuple_windows().find_map(|(verb, word)| {
            let key = word.strip_prefix('`').or(word.strip_prefix("--")).filter(|_| matches!(verb, "see" | "set"))?;
            Some(key.trim_end_matches('`').replace('-', "_"))
        });
        if pointer.is_some_and(|key| given.contains(&key.as_str())) {
            item.fate = Fate::NoEffect("the scenario gives its effect".into());
        }
    }
}

fn options(draft: &Draft, table: &Import) -> Result<Options> {
    let moment = |key, text: Option<String>| {
        let parsed = text.map(|text| text.parse::<import::Moment>()).transpose();
        parsed.map_err(|help| draft.import_error(key, None, format!("`{key}` is not a time"), Some(help.to_string())))
    };
    let Import { group, profile, workload, rate: rates, partitions, since, until, .. } = table.clone();
    let &Import { process_time, startup_time, shutdown_time, consumers, client, no_replay, .. } = table;
    let (since, until) = (moment("since", since)?, moment("until", until)?);
    let selectors = table.selector.iter().map(|text| {
        let refuse =
            |help: &str| draft.import_error("selector", None, "`selector` cannot be read".into(), Some(help.into()));
        text.parse().map_err(refuse)
    });
    Ok(Options {
        group,
        workload,
        profile,
        client,
        consumers,
        rates,
        partitions,
        process_time,
        startup_time,
        shutdown_time,
        selectors: selectors.collect::<Result<_, _>>()?,
        since,
        until,
        no_replay,
        never_replays: false,
    })
}

/// Import's error at the key of `[import]` that can mend it. Its help would name a flag, which is a key here.
fn located(draft: &Draft, file: Option<&str>, error: &import::Error) -> Error {
    let choice = match error {
        import::Error::Groups { .. } | import::Error::OtherKind(..) => Some("group"),
        import::Error::Profiles { .. } => Some("profile"),
        import::Error::Workloads { .. } => Some("workload"),
        _ => None,
    };
    let help = match (choice, error) {
        (Some(key), _) => Some(format!("choose with {key} = \"NAME\" under [import]")),
        (_, import::Error::Clusters { selector, .. }) => {
            Some(format!("choose with selector = {selector:?} under [import]"))
        }
        (_, import::Error::Io(..)) => Some("paths start at the scenario's folder".to_owned()),
        (_, import::Error::Template(_)) => Some("render it into a file first, with helm template".to_owned()),
        (_, import::Error::Scenario(..)) => Some("[import] takes a service's own settings, manifests and logs".into()),
        _ => error.help(),
    };
    let key = choice.unwrap_or(if file.is_some() { "files" } else { "" });
    draft.import_error(key, file, error.to_string(), help).into()
}
