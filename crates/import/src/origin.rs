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
        write!(f, "{}:{}", self.file, self.line)
    }
}

impl Origin {
    pub(crate) fn at(&self, line: u64) -> Self {
        Self { file: self.file.clone(), line }
    }
}
