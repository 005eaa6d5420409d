//! An application's settings: files, variables and arguments, in whatever framework's spelling.

pub(crate) mod broker;
pub(crate) mod cloud_stream;
mod connect;
pub(crate) mod document;
mod keys;
mod layouts;
pub(crate) mod leftover;
mod placeholder;
mod profile;
pub(crate) mod property;
mod quarkus;
pub(crate) mod reader;
mod sections;
pub(crate) mod spring;
mod warnings;

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use document::{Document, Entry};
pub(crate) use placeholder::{RANDOM, Scope, is_secret, secret_from};
use reader::Reader;
use sections::Own;

use crate::evidence::{Evidence, Key, Trust};
use crate::source::{self, Code, Program};
use crate::unmodelled::streams_setting;
use crate::{Error, Fate};

/// All the settings that reach one process.
#[derive(Clone, Default)]
pub(crate) struct Settings {
    pub documents: Vec<Document>,
    /// A container's variables and arguments, in rising order of precedence.
    pub environment: Vec<Entry>,
    pub sources: Vec<Rc<Code>>,
    pub programs: Vec<Rc<Program>>,
}

/// Who reads an application's files, and so by whose rules they are read here.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Framework {
    Spring,
    Quarkus,
    Connect,
    Broker,
}

impl Framework {
    fn of(entries: &[Entry], verbatim: bool) -> Option<Self> {
        let signs = [
            (Self::Quarkus, quarkus::is_in(entries)),
            (Self::Spring, spring::is_in(entries)),
            (Self::Connect, connect::is_in(entries)),
            (Self::Broker, verbatim && entries.iter().any(keys::is_brokers)),
        ];
        signs.into_iter().find(|sign| sign.1).map(|sign| sign.0)
    }
}

/// Files that are laid over each other.
#[derive(Default)]
struct Layers<'a> {
    documents: Vec<&'a Document>,
    framework: Option<Framework>,
    sources: &'a [Rc<Code>],
}

impl Settings {
    pub fn extend(&mut self, other: Self) {
        self.documents.extend(other.documents);
        self.environment.extend(other.environment);
        self.sources.extend(other.sources);
        self.programs.extend(other.programs);
    }

    pub fn has_profiles(&self) -> bool {
        self.documents.iter().any(profile::is_for_a_profile)
    }

    /// A value with these settings in its placeholders.
    pub fn resolve(&self, entry: &Entry) -> Option<String> {
        Scope::new(self.documents.iter().flat_map(|one| &one.entries)).resolve(entry).ok()
    }

    /// How many of the variables are meant for these settings, or for a framework.
    pub fn affinity(&self, variables: &[Entry]) -> usize {
        let values = self.documents.iter().flat_map(|one| &one.entries).filter_map(|entry| entry.value.as_ref().ok());
        let names = values.flat_map(|value| crate::pattern!(r"\$\{([\w.-]+)").captures_iter(value));
        let names: BTreeSet<String> = names.map(|name| document::normalize(&name[1])).collect();
        let is_frameworks =
            |key| crate::pattern!(r"(?i)^(?:spring|quarkus|micronaut|aspnetcore|dotnet)[._]").is_match(key);
        let is_meant = |entry: &&Entry| entry.origin.line > 0 && names.contains(&document::normalize(&entry.key));
        variables.iter().filter(|entry| is_meant(entry) || is_frameworks(&entry.key)).count()
    }

    /// The evidence, in rising order of precedence. Each item names a group, or else holds for any.
    pub fn read(&self, profile: Option<&str>) -> Result<Vec<Evidence>, Error> {
        let (variables, files): (Vec<&Document>, Vec<_>) = self.documents.iter().partition(|one| one.is_variables());
        let environment: Vec<Entry> =
            variables.iter().flat_map(|one| &one.entries).chain(&self.environment).cloned().collect();
        let (mut found, mut rest, mut own) = (Vec::new(), Evidence::default(), Own::ALL);
        source::enter(&self.sources, &mut rest);
        let in_force = profile::for_dotnet(files.clone(), profile)?;
        enter_inactive(&files, &in_force, &mut rest);
        for layers in self.layers(&in_force, &environment) {
            found.extend(layers.read(&environment, profile, &mut own, &mut rest)?);
        }
        let (mut scope, trust) = (Scope::new(&environment), trust_with(&environment));
        let in_code = source::read_programs(&self.programs, &mut scope, trust, &mut rest);
        rest.account.merge(scope.used);

        // What a placeholder has read means what its key says, whatever the variable is called.
        let mut by_file: BTreeMap<_, Vec<&Entry>> = BTreeMap::new();
        for entry in environment.iter().filter(|entry| !rest.account.is_taken(*entry)) {
            by_file.entry(self.environment.is_empty().then_some(&entry.origin.file)).or_default().push(entry);
        }
        for entries in by_file.into_values() {
            let mut scope = Scope::new(&environment);
            found.extend(sections::read(&entries, false, own, &mut scope, Trust::Deployed, Evidence::default()));
            rest.account.merge(scope.used);
        }
        leftover::enter(&environment.iter().collect::<Vec<_>>(), &[], false, &mut rest.account);
        found.extend(in_code);
        found.push(rest);
        Ok(found)
    }

    /// Spring and Quarkus layer all the `application*` files, and .NET its `appsettings*`. Any other file stands alone.
    fn layers<'a>(&'a self, files: &[&'a Document], environment: &[Entry]) -> Vec<Layers<'a>> {
        let mut all: Vec<Layers> = Vec::new();
        let mut places = BTreeMap::new();
        for (&document, number) in files.iter().zip(0..) {
            let framework = Framework::of(&document.entries, document.verbatim);
            let place = match &*document.name {
                _ if framework == Some(Framework::Connect) => Some((document.file(), number)),
                name if name.starts_with("application") || name.starts_with("bootstrap.") => None,
                name if name.starts_with("appsettings.") => Some((document.folder(), -1)),
                _ => Some((document.file(), -1)),
            };
            let index = *places.entry(place).or_insert(all.len());
            all.resize_with(all.len().max(index + 1), Layers::default);
            all[index].documents.push(document);
            all[index].framework = all[index].framework.or(framework);
        }
        let in_code = self.sources.iter().any(|code| code.is_springs()).then_some(Framework::Spring);
        if let Some(framework) = in_code.or(Framework::of(environment, false)) {
            let unclaimed = places.get(&None).copied().filter(|&index| all[index].framework.is_none());
            let index = all.iter().position(|one| one.framework == Some(framework)).or(unclaimed).unwrap_or(all.len());
            all.resize_with(all.len().max(index + 1), Layers::default);
            (all[index].framework, all[index].sources) = (Some(framework), &self.sources);
        }
        all
    }
}

impl Layers<'_> {
    /// Narrows `variables` to what the environment may still tell. `rest` gets what holds whichever group is chosen.
    fn read(
        &self,
        environment: &[Entry],
        profile: Option<&str>,
        variables: &mut Own,
        rest: &mut Evidence,
    ) -> Result<Vec<Evidence>, Error> {
        let entries_of = |documents: &[&Document]| documents.iter().flat_map(|one| one.entries.clone()).collect();
        let entries: Vec<Entry> = match self.framework {
            Some(Framework::Quarkus) => quarkus::in_force(&self.documents, environment, profile, &mut rest.account),
            Some(Framework::Spring) => {
                let in_force = profile::in_force(&self.documents, environment, profile, rest)?;
                enter_inactive(&self.documents, &in_force, rest);
                entries_of(&in_force)
            }
            _ => entries_of(&self.documents),
        };
        let all: Vec<&Entry> = entries.iter().chain(environment).collect();
        let (entries, mut scope) = (&all[..entries.len()], Scope::new(all.iter().copied()));
        let mut reader = Reader { scope: &mut scope, trust: trust_with(environment), evidence: Evidence::default() };
        let mut found = match self.framework {
            Some(Framework::Spring) => spring::read(&all, self.sources, &mut reader),
            Some(Framework::Quarkus) => quarkus::read(&all, &mut reader),
            Some(Framework::Connect) => connect::read(entries, &mut reader).map(|()| Vec::new())?,
            Some(Framework::Broker) => vec![broker::read(entries)],
            None => Vec::new(),
        };
        let base = reader.evidence;
        let verbatim = self.framework.is_none() && self.documents.iter().all(|one| one.verbatim);
        if matches!(self.framework, Some(Framework::Connect | Framework::Broker)) {
            found.push(base);
        } else {
            let listeners = || found.iter().filter(|one| !one.listeners.is_empty());
            let topics = listeners().next().is_none();
            let groups = topics || listeners().any(|one| one.group.is_none());
            let own = Own { properties: topics && base.fact(Key::Client).is_none(), groups, topics };
            variables.properties &= own.properties;
            variables.groups &= groups && base.group.is_none();
            variables.topics &= topics;
            found.splice(..0, sections::read(entries, verbatim, own, &mut scope, Trust::File, base));
        }
        let is_layered = self.documents.first().is_some_and(|one| one.name.starts_with("application"));
        let is_all_kafkas =
            verbatim && !is_layered || matches!(self.framework, Some(Framework::Connect | Framework::Broker));
        let is_read_with_variables = matches!(self.framework, Some(Framework::Spring | Framework::Quarkus));
        leftover::enter(if is_read_with_variables { &all } else { entries }, &found, is_all_kafkas, &mut rest.account);
        rest.account.merge(scope.used);
        Ok(found)
    }
}

/// Of files that are read together with this environment.
fn trust_with(environment: &[Entry]) -> Trust {
    if environment.is_empty() { Trust::File } else { Trust::Deployed }
}

fn enter_inactive(all: &[&Document], in_force: &[&Document], rest: &mut Evidence) {
    for document in all.iter().filter(|one| !in_force.iter().any(|other| std::ptr::eq(**one, *other))) {
        document.entries.iter().for_each(|entry| rest.account.enter(entry, Fate::NoEffect(profile::INACTIVE.into())));
    }
}

/// Whether the document could hold a consumer's settings, or values for their placeholders.
pub(crate) fn is_settings(document: &Document) -> bool {
    let is_telling = |entry: &Entry| {
        entry.key.starts_with("spring.") || keys::mentions_kafka(entry) || streams_setting(entry).is_some()
    };
    // A profile's file may have nothing but the application's own keys, which placeholders read.
    let is_layer =
        crate::pattern!(r"^app(?:lication|settings)[.-]").is_match(&document.name) && !document.name.ends_with(".log");
    document.is_variables() || is_layer || connect::is_in(&document.entries) || document.entries.iter().any(is_telling)
}
