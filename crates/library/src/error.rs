//! Why a command stopped, and the exit status that says so.

use std::fmt::Display;
use std::io;
use std::path::Path;

use miette::{Diagnostic, GraphicalReportHandler, GraphicalTheme};
use report::escape;
use report::style::{BAD, STRONG, WIDTH, paint};

pub type Result<T = (), E = Error> = std::result::Result<T, E>;

/// A message for the user, with the file and line at fault where there is one.
#[derive(Debug)]
pub struct Error {
    status: Status,
    /// Ready for the terminal.
    text: String,
    /// Each problem in plain words, for a program.
    reasons: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Status {
    /// Whoever read our output has had enough.
    ClosedPipe = 0,
    Missed = 1,
    BadInput = 2,
    Failed = 3,
}

impl Error {
    /// Status 1: the work was done, and an expectation or a goal was missed.
    pub fn missed(message: impl Display) -> Self {
        Self::new(Status::Missed, "missed", message)
    }

    /// Status 2: the user has to change a file or an argument.
    pub fn bad_input(message: impl Display) -> Self {
        Self::new(Status::BadInput, "error", message)
    }

    /// Status 2, showing the line at fault.
    fn diagnostic(diagnostic: &dyn Diagnostic) -> Self {
        let mut theme = GraphicalTheme::unicode();
        theme.characters.error = "error:".into();
        let mut text = String::new();
        match GraphicalReportHandler::new_themed(theme)
            .with_width(WIDTH)
            .with_wrap_lines(false)
            .render_report(&mut text, diagnostic)
        {
            Ok(()) => Self { status: Status::BadInput, text: text.trim_start().to_owned(), reasons: Vec::new() },
            Err(_) => Self::bad_input(diagnostic),
        }
    }

    /// Status 3: anything else.
    pub fn failed(message: impl Display) -> Self {
        Self::new(Status::Failed, "error", message)
    }

    /// Status 2: a file that the user named cannot be read.
    pub fn reading(path: &Path, error: impl Display) -> Self {
        Self::bad_input(format_args!("cannot read {}: {error}", path.display()))
    }

    /// Status 3.
    pub fn writing(path: &Path, error: impl Display) -> Self {
        Self::failed(format_args!("cannot write to {}: {error}", path.display()))
    }

    /// A failed write to standard output. A closed pipe is no failure, and ends the command without a word.
    pub fn printing(error: io::Error) -> Self {
        match error.kind() {
            io::ErrorKind::BrokenPipe => Self { status: Status::ClosedPipe, text: String::new(), reasons: Vec::new() },
            _ => Self::failed(format_args!("cannot write to standard output: {error}")),
        }
    }

    /// Adds what to do next.
    pub fn help(mut self, help: impl Display) -> Self {
        self.text += &labelled(&paint(STRONG, " help:"), help);
        self
    }

    /// For a page that would otherwise stay empty, such as a CI job's summary.
    pub fn markdown(&self) -> String {
        let lines = self.reasons.iter().flat_map(|reason| reason.lines());
        let list: String = lines.map(|line| format!("- {}\n", escape::markdown(line))).collect();
        format!("Failed: nothing was played.\n\n{list}")
    }

    pub fn reasons(self) -> Vec<String> {
        self.reasons
    }

    /// With its colours and a final newline.
    pub fn styled(&self) -> &str {
        &self.text
    }

    /// The exit status: 1 an expectation missed, 2 bad input, 3 anything else.
    pub fn status(&self) -> u8 {
        self.status as u8
    }

    fn new(status: Status, label: &str, message: impl Display) -> Self {
        Self {
            status,
            reasons: vec![message.to_string()],
            text: labelled(&paint(BAD, format_args!("{label}:")), message),
        }
    }
}

impl From<scenario::Error> for Error {
    fn from(error: scenario::Error) -> Self {
        let texts: Vec<String> = error.problems().iter().map(|problem| Self::diagnostic(problem).text).collect();
        let reason = |problem: &scenario::Problem| {
            format!("{problem}{}", problem.help.as_ref().map_or(String::new(), |help| format!("; {help}")))
        };
        Self {
            status: Status::BadInput,
            text: texts.join("\n"),
            reasons: error.problems().iter().map(reason).collect(),
        }
    }
}

impl From<sim::Error> for Error {
    fn from(error: sim::Error) -> Self {
        Self::bad_input(error)
    }
}

impl From<import::Error> for Error {
    fn from(error: import::Error) -> Self {
        error.help().into_iter().fold(Self::bad_input(&error), Self::help)
    }
}

impl std::error::Error for Error {}

impl Display for Error {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        anstream::adapter::strip_str(self.text.trim_end()).fmt(f)
    }
}

pub(crate) fn labelled(label: &str, message: impl Display) -> String {
    let lines: Vec<String> = message.to_string().lines().map(escape::line).collect();
    format!("{label} {}\n", lines.join("\n       "))
}
