//! `import`: users' own files as a scenario.

use import::{Fate, Files, Imported, Severity};

use crate::{Reply, Result, note, warning};

const MOST_NAMED: usize = 12;

pub fn import(files: Files) -> Result<Reply<Imported>> {
    let imported = files.import()?;
    let (remarks, text) =
        (remarks(&imported) + &assumptions(&imported).map(note).unwrap_or_default(), imported.text.clone());
    Ok(Reply { remarks, ..Reply::new(imported, text) })
}

/// The notes and warnings, with a terminal's styles.
pub fn remarks(imported: &Imported) -> String {
    let remarks = imported.notes.iter().map(|remark| match remark.severity {
        Severity::Refused => warning(format_args!("refused: {remark}")),
        Severity::Warning => warning(remark),
        Severity::Info => note(remark),
    });
    let unmodelled = imported.account.iter().filter(|item| matches!(item.fate, Fate::NotModelled(_)));
    let unmodelled: Vec<String> = unmodelled.map(|item| format!("{} ({})", item.key, item.origin)).collect();
    let remarks = remarks.chain((!unmodelled.is_empty()).then(|| {
        let (first, rest) = unmodelled.split_at(unmodelled.len().min(MOST_NAMED));
        let more = if rest.is_empty() { String::new() } else { format!(" and {} more", rest.len()) };
        warning(format_args!("not modelled, as the top of the scenario explains: {}{more}", first.join(", ")))
    }));
    remarks.collect()
}

pub(crate) fn assumptions(Imported { assumed, .. }: &Imported) -> Option<String> {
    (!assumed.is_empty()).then(|| format!("what the files do not tell is assumed; set it with {}", assumed.join(", ")))
}
