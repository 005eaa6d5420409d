//! An application's settings: files, variables and arguments, in whatever framework's spelling.

pub(crate) mod document;
mod layouts;
mod placeholder;
mod profile;
pub(crate) mod property;
mod sections;
mod slips;
mod spring;

use std::collections::BTreeMap;

use document::{Document, Entry};
use placeholder::Scope;
pub(crate) use placeholder::is_secret;

use crate::evidence::{Evidence, Trust};
use crate::{Error, pattern};

/// All that reaches one process.
#[derive(Clone, Default)]
pub(crate) struct Settings {
    pub documents: Vec<Document>,
    /// A container's, in rising order of precedence.
    pub environment: Vec<Entry>,
}

impl Settings {
    pub fn extend(&mut self, other: Self) {
        self.documents.extend(other.documents);
        self.environment.extend(other.environment);
    }

    /// In rising order of precedence. Each names a group, or else holds for any.
    pub fn read(&self, profile: Option<&str>) -> Result<Vec<Evidence>, Error> {
        let (variables, files): (Vec<&Document>, Vec<_>) = self.documents.iter().partition(|one| one.is_variables());
        let files = profile::for_dotnet(files, profile)?;
        let environment: Vec<Entry> =
            variables.iter().flat_map(|one| &one.entries).chain(&self.environment).cloned().collect();

        // Spring layers all the `application*` files, and .NET its `appsettings*`. Any other file stands alone.
        let mut applications: BTreeMap<Option<&str>, Vec<&Document>> = BTreeMap::new();
        for document in &files {
            let layered = document.name.starts_with("application") || document.name.starts_with("bootstrap.");
            let alone = if document.name.starts_with("appsettings.") { document.folder() } else { document.file() };
            applications.entry(Some(alone).filter(|_| !layered)).or_default().push(document);
        }
        let mut applications: Vec<Vec<&Document>> = applications.into_values().collect();
        applications.sort_by_key(|documents| files.iter().position(|one| std::ptr::eq(*one, documents[0])));
        let has_spring = |documents: &[&Document]| documents.iter().any(|one| spring::is_in(&one.entries));
        if spring::is_in(&environment) && !applications.iter().any(|documents| has_spring(documents)) {
            applications.push(Vec::new());
        }

        let (mut found, mut unused) = (Vec::new(), environment.clone());
        for documents in applications {
            let mut base = Evidence::default();
            let is_spring = documents.is_empty() || has_spring(&documents);
            let documents =
                if is_spring { profile::in_force(&documents, &environment, profile, &mut base)? } else { documents };
            let entries: Vec<&Entry> = documents.iter().flat_map(|one| &one.entries).collect();
            let mut scope = Scope::new(entries.iter().copied().chain(&environment));
            let mut bindings = Vec::new();
            if is_spring {
                let trust = if environment.is_empty() { Trust::File } else { Trust::Deployed };
                let all = entries.iter().copied().chain(&environment);
                spring::read(all.clone(), &mut scope, trust, &mut base);
                bindings = spring::bindings(all, &mut scope, trust);
                // A binding's group replaces `spring.kafka.consumer.group-id`.
                base.group.take_if(|_| !bindings.is_empty());
            }
            let verbatim = !is_spring && documents.iter().all(|one| one.verbatim);
            found.extend(sections::read(&entries, verbatim, &mut scope, Trust::File, base));
            found.append(&mut bindings);
            // What a placeholder has read means what its key says, whatever the variable is called.
            unused.retain(|entry| !scope.used.contains(&squash(&entry.key)));
        }
        let mut by_file: BTreeMap<_, Vec<&Entry>> = BTreeMap::new();
        for entry in &unused {
            by_file.entry(self.environment.is_empty().then_some(&entry.origin.file)).or_default().push(entry);
        }
        for entries in by_file.into_values() {
            found.extend(sections::read(
                &entries,
                false,
                &mut Scope::new(&environment),
                Trust::Deployed,
                Evidence::default(),
            ));
        }
        Ok(found)
    }
}

impl Document {
    /// Whether it could hold a consumer's settings, or values for their placeholders.
    pub fn is_settings(&self) -> bool {
        let is_telling = |entry: &Entry| entry.key.starts_with("spring.") || sections::mentions_kafka(entry);
        self.is_variables() || self.entries.iter().any(is_telling)
    }

    fn is_variables(&self) -> bool {
        let is_variable = |entry: &Entry| pattern!(r"^[A-Z][A-Z0-9]*_\w+$").is_match(&entry.key);
        self.entries.iter().any(is_variable) && self.entries.iter().all(|entry| !entry.key.contains('.'))
    }

    fn folder(&self) -> &str {
        self.file().trim_end_matches(self.name.as_str())
    }

    fn file(&self) -> &str {
        self.entries.first().map_or("", |entry| &entry.origin.file)
    }
}

/// Lower-case letters and digits alone, so that all spellings of a key are one.
fn squash(key: &str) -> String {
    key.chars().filter(char::is_ascii_alphanumeric).map(|letter| letter.to_ascii_lowercase()).collect()
}
