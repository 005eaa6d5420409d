//! `import`: users' own files as a scenario.

use import::{Files, Imported, Severity};

use crate::{Reply, Result, note, warning};

pub fn import(files: Files) -> Result<Reply<Imported>> {
    let imported = files.import()?;
    let remarks = imported.notes.iter().map(|remark| match remark.severity {
        Severity::Refused => warning(format_args!("refused: {remark}")),
        Severity::Warning => warning(remark),
        Severity::Info => note(remark),
    });
    let (remarks, text) = (remarks.chain(assumptions(&imported).map(note)).collect(), imported.text.clone());
    Ok(Reply { remarks, ..Reply::new(imported, text) })
}

pub(crate) fn assumptions(Imported { assumed, .. }: &Imported) -> Option<String> {
    (!assumed.is_empty()).then(|| format!("what the files do not tell is assumed; set it with {}", assumed.join(", ")))
}
