//! The playground's engine: a job comes as JSON from the page in `page/`, and its answer goes back as JSON.
//!
//! In a browser it runs as WebAssembly, in workers. [`assemble`] makes the one file that holds both.

#[cfg(not(target_arch = "wasm32"))]
pub mod assemble;
mod drop;
mod form;
mod play;
#[cfg(target_arch = "wasm32")]
mod worker;

use scenario::Draft;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use study::Progress;

#[derive(Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
enum Job {
    /// Makes a change, if there is one, and reads the text into the form.
    Edit {
        source: Source,
        change: Option<form::Change>,
    },
    Play(play::Play),
    Summary {
        source: Source,
    },
    Share {
        source: Source,
    },
    Import(drop::Dropped),
}

/// The editor's text, and the scenario's name.
#[derive(Clone, Deserialize)]
struct Source {
    name: String,
    text: String,
}

/// Why a job has no answer.
#[derive(Debug, Serialize)]
struct Problems(Vec<Problem>);

#[derive(Debug, Serialize)]
struct Problem {
    line: Option<usize>,
    text: String,
}

/// `bytes` has the contents of the files that the job names, one after another.
pub fn answer(job: &str, bytes: &[u8], progress: &dyn Progress) -> String {
    let answer = serde_json::from_str(job).map_err(Problems::of).and_then(|job| match job {
        Job::Edit { source, change } => form::edit(source, change),
        Job::Play(play) => play.answer(progress),
        Job::Summary { source } => play::summary(&source),
        Job::Share { source } => share(&source),
        Job::Import(dropped) => dropped.import(bytes),
    });
    answer.unwrap_or_else(|problems| json!({ "problems": problems })).to_string()
}

/// Only a checked scenario is sure to have no secret under a mistyped key.
fn share(source: &Source) -> Result<Value, Problems> {
    let draft = source.draft()?;
    draft.check()?;
    Ok(json!({ "text": draft.text_to_share() }))
}

impl Source {
    fn file(&self) -> String {
        format!("{}.toml", self.name)
    }

    fn draft(&self) -> Result<Draft, Problems> {
        let no_file = |_: &str| Err(std::io::Error::other("the playground reads no CSV; give the values as steps"));
        let draft = Draft::parse_with(&self.file(), &self.text, no_file)?;
        if draft.import()?.is_some() {
            let help = "drop those files on the page instead".to_owned();
            return Err(draft
                .import_error("", None, "the playground cannot read [import]'s files".into(), Some(help))
                .into());
        }
        Ok(draft)
    }
}

impl Problems {
    fn of(text: impl ToString) -> Self {
        Self(vec![Problem { line: None, text: text.to_string() }])
    }
}

impl From<scenario::Error> for Problems {
    fn from(error: scenario::Error) -> Self {
        let problem = |scenario::Problem { message, help, line, .. }: &scenario::Problem| Problem {
            line: *line,
            text: help.as_ref().map_or_else(|| message.clone(), |help| format!("{message}; {help}")),
        };
        Self(error.problems().iter().map(problem).collect())
    }
}

impl From<library::Error> for Problems {
    fn from(error: library::Error) -> Self {
        Self::of(error.reasons().join("\n"))
    }
}
