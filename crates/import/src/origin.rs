use std::fmt;
use std::sync::Arc;

/// A line of one of the user's files.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Origin {
    pub file: Arc<str>,
    pub line: u64,
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.line == Self::WHOLE { f.write_str(&self.file) } else { write!(f, "{}:{}", self.file, self.line) }
    }
}

impl Origin {
    /// The line of what has none, such as a server.
    pub const WHOLE: u64 = u64::MAX;

    pub(crate) fn at(&self, line: u64) -> Self {
        Self { file: self.file.clone(), line }
    }
}
