//! What a shell asks of a command, and what it gets back.

use std::fmt::Display;

use report::Offer;
use report::page::{Files, Page, Render};
use report::studies::Answer;
use report::style::{STRONG, WARNING, paint};
use serde::Serialize;

use crate::error::{Result, labelled};

/// How a command that simulates is to run and to answer.
pub struct Request<'a> {
    /// `None` runs as many as are quick.
    pub seeds: Option<u32>,
    pub format: Format,
    /// Where the shell will put `report.html`. With `None`, no files are rendered.
    pub page: Option<Destination>,
    /// The command line that repeats this request.
    pub command: String,
    pub progress: &'a dyn study::Progress,
}

/// The path of `report.html`. It brings the code that draws the plots, which the playground has no room for.
pub struct Destination {
    path: String,
    pub(crate) render: Render,
}

impl Destination {
    pub fn new(path: impl Into<String>) -> Self {
        Self { path: path.into(), render: |page: &Page, subtitle| page.files(subtitle) }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    /// For people, with a terminal's styles.
    Styled,
    Markdown,
    Json,
    /// `report.html` alone, from the commands that play runs to compare or to show.
    Page,
}

pub struct Reply<T> {
    pub result: T,
    /// The answer, for standard output.
    pub text: String,
    /// Notes and warnings with a terminal's styles, for standard error.
    pub remarks: String,
    pub files: Files,
    /// The changes that the answer advises, the best first.
    pub offers: Vec<Offer>,
    /// An error if the work was done but an expectation or a goal was missed, or a setting refused.
    pub status: Result,
}

impl<T> Reply<T> {
    pub(crate) fn new(result: T, text: String) -> Self {
        Self { result, text, remarks: String::new(), files: Files::new(), offers: Vec::new(), status: Ok(()) }
    }

    pub(crate) fn with<U>(self, result: U) -> Reply<U> {
        Reply {
            result,
            text: self.text,
            remarks: self.remarks,
            files: self.files,
            offers: self.offers,
            status: self.status,
        }
    }
}

impl Request<'_> {
    pub(crate) fn page_path(&self) -> Option<&str> {
        self.page.as_ref().map(|page| page.path.as_str())
    }

    /// A study's answer in the format that was asked for.
    pub(crate) fn text(&self, answer: &Answer, data: &impl Serialize) -> String {
        match self.format {
            Format::Styled | Format::Page => answer.text(self.page_path()),
            Format::Markdown => answer.markdown(&self.command),
            Format::Json => json(data),
        }
    }
}

/// Indented JSON with a final newline.
pub fn json(value: &impl Serialize) -> String {
    serde_json::to_string_pretty(value).expect("results are plain data") + "\n"
}

pub fn warning(message: impl Display) -> String {
    labelled(&paint(WARNING, "warning:"), message)
}

pub fn note(message: impl Display) -> String {
    labelled(&paint(STRONG, "note:"), message)
}
