//! An application's settings: files, variables and arguments, in whatever framework's spelling.

pub(crate) mod document;
mod keys;
mod layouts;
mod placeholder;
mod profile;
pub(crate) mod property;
mod sections;
mod spring;
mod warnings;

use std::collections::BTreeMap;

use document::{Document, Entry, normalize};
use placeholder::Scope;
pub(crate) use placeholder::{is_secret, secret_from};

use crate::Error;
use crate::evidence::{Evidence, Trust};
use crate::unmodelled::streams_setting;

/// All the settings that reach one process.
#[derive(Clone, Default)]
pub(crate) struct Settings {
    pub documents: Vec<Document>,
    /// A container's variables and arguments, in rising order of precedence.
    pub environment: Vec<Entry>,
}

impl Settings {
    pub fn extend(&mut self, other: Self) {
        self.documents.extend(other.documents);
        self.environment.extend(other.environment);
    }

    /// The evidence, in rising order of precedence. Each item names a group, or else holds for any.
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
            unused.retain(|entry| !scope.used.contains(&normalize(&entry.key)));
        }
        let mut by_file: BTreeMap<_, Vec<&Entry>> = BTreeMap::new();
        for entry in &unused {
            by_file.entry(self.environment.is_empty().then_some(&entry.origin.file)).or_default().push(entry);
        }
        for entries in by_file.into_values() {
            let mut scope = Scope::new(&environment);
            found.extend(sections::read(&entries, false, &mut scope, Trust::Deployed, Evidence::default()));
        }
        Ok(found)
    }
}

/// Whether the document could hold a consumer's settings, or values for their placeholders.
pub(crate) fn is_settings(document: &Document) -> bool {
    let is_telling = |entry: &Entry| {
        entry.key.starts_with("spring.") || keys::mentions_kafka(entry) || streams_setting(entry).is_some()
    };
    document.is_variables() || document.entries.iter().any(is_telling)
}
