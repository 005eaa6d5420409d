//! What is wrong with a scenario, and where.
//!
//! People paste whole client configurations into scenarios. So an error quotes only the key or value at fault, and
//! never the lines or values around it, which may be passwords.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use miette::{Diagnostic, LabeledSpan, MietteError, MietteSpanContents, SourceCode, SourceSpan, SpanContents};

/// The most problems in one error. Few people read more, and locating each costs a pass over the file.
pub(crate) const MOST_PROBLEMS: usize = 20;
/// The most characters of a user's text that a message repeats.
const QUOTED: usize = 80;

/// Where a key or a value came from.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Origin {
    /// The scenario as a whole.
    Whole,
    Span(Range<usize>),
    /// A place in the file that cannot be quoted safely.
    Offset(usize),
    /// A change from outside the file, such as `--set duration`.
    Outside(Arc<str>),
}

/// A [`Problem`] whose line has not been looked up yet.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Fault {
    pub at: Origin,
    pub message: String,
    pub help: Option<String>,
    pub stray: Option<Box<Stray>>,
}

/// An unknown key, under the names by which another table may know it.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Stray {
    pub property: Option<String>,
    pub key: Option<String>,
}

pub(crate) type Checked<T> = Result<T, Fault>;

impl Origin {
    pub fn fault(&self, message: impl Into<String>) -> Fault {
        Fault { at: self.clone(), message: message.into(), help: None, stray: None }
    }

    /// The error for a name that is not among the `known` ones, with a suggestion.
    pub fn unknown<'a>(&self, kind: &str, found: &str, known: impl IntoIterator<Item = &'a str>) -> Fault {
        let known: Vec<&str> = known.into_iter().collect();
        let help = match suggest(found, known.iter().copied()) {
            Some(near) => format!("did you mean {}?", quote(near)),
            None => {
                let some: Vec<String> = known.iter().take(40).map(|name| quote(name)).collect();
                format!("choose from {}{}", some.join(", "), if known.len() > some.len() { ", …" } else { "" })
            }
        };
        self.fault(format!("unknown {kind} {}", quote(found))).help(help)
    }
}

impl Fault {
    pub fn help(self, help: impl Into<String>) -> Self {
        Self { help: Some(help.into()), stray: None, ..self }
    }

    pub fn stray(self, property: Option<String>, key: Option<String>) -> Self {
        Self { stray: Some(Box::new(Stray { property, key })), ..self }
    }
}

/// The known name that `found` is most likely a slip for.
pub fn suggest<'a>(found: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let plain = |name: &str| name.chars().take(QUOTED).collect::<String>().to_lowercase().replace(['_', '-'], ".");
    let found = plain(found);
    let near = known.into_iter().filter_map(|name| {
        let candidate = plain(name);
        let distance = strsim::damerau_levenshtein(&found, &candidate);
        let typo = distance <= (found.len() / 3).max(1);
        (typo || found.len() > 2 && candidate.contains(&found)).then_some((!typo, distance, name))
    });
    near.min_by_key(|&(far, distance, _)| (far, distance)).map(|(.., name)| name)
}

/// A user's text in a message: short, and with nothing that a terminal would obey.
pub(crate) fn quote(text: &str) -> String {
    format!("`{}`", clip(text))
}

fn clip(text: &str) -> String {
    let mut kept = printable(&text.chars().take(QUOTED).collect::<String>());
    if text.chars().nth(QUOTED).is_some() {
        kept.push('…');
    }
    kept
}

pub(crate) fn printable(text: &str) -> String {
    text.replace(char::is_control, " ")
}

/// A file's name and text.
#[derive(Debug)]
pub(crate) struct Source {
    pub name: String,
    pub text: String,
}

impl Source {
    pub fn error(&self, faults: impl IntoIterator<Item = Fault>) -> Error {
        let mut distinct = Vec::new();
        for fault in faults {
            if distinct.len() < MOST_PROBLEMS && !distinct.contains(&fault) {
                distinct.push(fault);
            }
        }
        Error(distinct.into_iter().map(|fault| self.locate(fault)).collect())
    }

    fn locate(&self, Fault { at, message, help, .. }: Fault) -> Problem {
        let line_of = |offset: usize| self.text.bytes().take(offset).filter(|&byte| byte == b'\n').count() + 1;
        let (line, excerpt) = match &at {
            Origin::Span(span) => (Some(line_of(span.start)), self.excerpt(span, line_of(span.start))),
            Origin::Offset(offset) => (Some(line_of(*offset)), None),
            Origin::Whole | Origin::Outside(_) => (None, None),
        };
        let place = printable(if let Origin::Outside(change) = &at { change } else { &self.name });
        Problem { message, help, place, line, excerpt }
    }

    fn excerpt(&self, span: &Range<usize>, line: usize) -> Option<Excerpt> {
        let before = self.text.get(..span.start)?.rsplit('\n').next()?;
        let marked = self.text.get(span.clone())?.lines().next().unwrap_or("");
        let after = self.text[span.start + marked.len()..].lines().next().unwrap_or("");
        // On one line, a comma stands between this and any earlier value.
        let mut text = match before.rsplit_once(',') {
            Some((_, own)) => format!("…{}", clip(own)),
            None => clip(before),
        };
        // TOML's span of a bare dotted key is its last part alone.
        let in_key = |letter: char| letter.is_ascii_alphanumeric() || matches!(letter, '.' | '_' | '-');
        let start = if text.ends_with('.') { text.trim_end_matches(in_key).len() } else { text.len() };
        text += &clip(marked);
        let marked = start..text.len();
        text += &if after.contains(['=', '#', '"', '\'']) { " …".to_owned() } else { clip(after) };
        Some(Excerpt { name: printable(&self.name), line, column: before.chars().count(), text, marked })
    }
}

/// One or more reasons why a scenario cannot run.
#[derive(Clone, Debug)]
pub struct Error(Vec<Problem>);

/// One reason why a scenario cannot run.
#[derive(Clone, Debug)]
pub struct Problem {
    pub message: String,
    pub help: Option<String>,
    /// The file's name, or the change that brought the value in: `--set duration`.
    pub place: String,
    /// The line number, counted from 1.
    pub line: Option<usize>,
    excerpt: Option<Excerpt>,
}

/// The part of a line that an error may show without revealing a secret.
#[derive(Clone, Debug)]
struct Excerpt {
    name: String,
    line: usize,
    column: usize,
    text: String,
    marked: Range<usize>,
}

impl Error {
    /// The problems, of which there is at least one.
    pub fn problems(&self) -> &[Problem] {
        &self.0
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.line {
            Some(line) => write!(f, "{} ({}:{line})", self.message, self.place),
            None => write!(f, "{} ({})", self.message, self.place),
        }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0[0].fmt(f)
    }
}

impl std::error::Error for Problem {}
impl std::error::Error for Error {}

impl Diagnostic for Problem {
    fn help(&self) -> Option<Box<dyn fmt::Display + '_>> {
        Some(Box::new(self.help.as_ref()?))
    }

    fn source_code(&self) -> Option<&dyn SourceCode> {
        Some(self.excerpt.as_ref()?)
    }

    fn labels(&self) -> Option<Box<dyn Iterator<Item = LabeledSpan> + '_>> {
        Some(Box::new(std::iter::once(LabeledSpan::underline(self.excerpt.as_ref()?.marked.clone()))))
    }
}

impl Diagnostic for Error {
    fn help(&self) -> Option<Box<dyn fmt::Display + '_>> {
        self.0[0].help()
    }

    fn source_code(&self) -> Option<&dyn SourceCode> {
        self.0[0].source_code()
    }

    fn labels(&self) -> Option<Box<dyn Iterator<Item = LabeledSpan> + '_>> {
        self.0[0].labels()
    }

    fn related(&self) -> Option<Box<dyn Iterator<Item = &dyn Diagnostic> + '_>> {
        Some(Box::new(self.0[1..].iter().map(|problem| problem as &dyn Diagnostic)))
    }
}

impl SourceCode for Excerpt {
    fn read_span<'a>(
        &'a self,
        _: &SourceSpan,
        _: usize,
        _: usize,
    ) -> Result<Box<dyn SpanContents<'a> + 'a>, MietteError> {
        let (name, whole) = (self.name.clone(), (0..self.text.len()).into());
        Ok(Box::new(MietteSpanContents::new_named(name, self.text.as_bytes(), whole, self.line - 1, self.column, 1)))
    }
}
