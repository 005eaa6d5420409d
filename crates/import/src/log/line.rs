use crate::{Moment, Origin};

/// A log message that may concern a group, taken out of any JSON around it.
pub struct Line<'a> {
    pub text: &'a str,
    pub origin: &'a Origin,
    pub moment: Option<Moment>,
    /// What `docker compose logs` or `kubectl logs --prefix` put before it, which tells processes apart.
    pub source: &'a str,
}

impl Line<'_> {
    /// What tells a consumer apart: its process, a line break, and its client id, which other processes often share.
    pub fn identity(&self, client: &str) -> String {
        format!("{}{}\n{client}", self.origin.file, self.source)
    }
}
