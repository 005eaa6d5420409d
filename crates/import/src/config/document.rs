//! Settings files of every syntax, as flat lists of keys and values.

use std::rc::Rc;

use java_properties::{LineContent, PropertiesIter};

use crate::account::Named;
use crate::tree::{self, Content, Malformed, Node};
use crate::{Error, Origin, pattern};

/// No Kafka setting has a longer key or value.
const LONGEST_KEY: usize = 200;
pub(crate) const LONGEST_VALUE: usize = 10_000;

/// The entries may hold secrets.
#[derive(Clone)]
pub(crate) struct Document {
    /// The file's name without its folder, or a ConfigMap's key.
    pub name: String,
    /// A Java properties file, which a client may load just as it is.
    pub verbatim: bool,
    pub entries: Vec<Entry>,
}

#[derive(Clone)]
pub(crate) struct Entry {
    pub key: String,
    /// The value, or else a phrase for where it would come from.
    pub value: Result<String, String>,
    pub origin: Origin,
}

pub(crate) enum Parsed {
    Properties(Vec<Document>),
    Trees(Vec<Rc<Node>>),
}

/// Where a text's lines are in the user's file. A ConfigMap's quoted string is all on one.
#[derive(Clone)]
pub(crate) struct Location {
    pub first: Origin,
    pub has_lines: bool,
}

impl Location {
    fn line(&self, line: u64) -> Origin {
        self.first.at(self.first.line + if self.has_lines { line.saturating_sub(1) } else { 0 })
    }
}

pub(crate) fn parse(name: &str, text: &str, location: &Location) -> Result<Parsed, Error> {
    let extension = name.rsplit_once('.').map_or(String::new(), |(_, extension)| extension.to_lowercase());
    let count = |pattern: &regex::Regex| pattern.find_iter(text).count();
    let is_json = extension == "json" || pattern!(r#"^(?:\s|//.*)*(?:\{\s*["/}]|\[\s*\{)"#).is_match(text);
    let is_yaml = match extension.as_str() {
        "yaml" | "yml" => true,
        "properties" | "ini" | "env" => false,
        _ => count(pattern!(r#"(?m)^[\w".-]+:(?:\s|$)"#)) > count(pattern!(r"(?m)^(?:export )?[\w.\[\]-]+ *=")),
    };
    if !is_json && !is_yaml {
        return Ok(Parsed::Properties(properties(name, text, location)));
    }
    // Maven fills in `@project.version@` when it builds, and until then it is not YAML.
    let filtered = pattern!(r": +@([\w.-]+)@").replace_all(text, ": $${$1}");
    let trees = if is_json { tree::json(text) } else { tree::yaml(&filtered) };
    // What a cluster gives back is rendered, whatever its ConfigMaps hold.
    let template = pattern!(r#"(?m)^[^#\n]*\{\{[^}\n]*(?:\.Values|\.Release|\.Chart|include ")"#).find(text);
    if let Some(found) =
        template.filter(|_| is_yaml && text.contains("apiVersion") && !text.contains("resourceVersion"))
    {
        return Err(Error::Template(location.line(text[..found.end()].lines().count() as u64)));
    }
    trees.map(Parsed::Trees).map_err(|Malformed(line, problem)| Error::Malformed(location.line(line), problem))
}

impl Parsed {
    pub fn into_documents(self, name: &str, location: &Location) -> Vec<Document> {
        match self {
            Self::Properties(documents) => documents,
            Self::Trees(trees) => trees.iter().map(|tree| Document::from_tree(name, tree, location)).collect(),
        }
    }
}

impl Document {
    pub fn from_tree(name: &str, tree: &Node, location: &Location) -> Self {
        let mut document = Self { name: name.to_owned(), verbatim: false, entries: Vec::new() };
        document.flatten("", tree, location);
        document
    }

    pub fn is_variables(&self) -> bool {
        let is_variable = |entry: &Entry| pattern!(r"^[A-Z][A-Z0-9]*_\w+$").is_match(&entry.key);
        self.entries.iter().any(is_variable) && self.entries.iter().all(|entry| !entry.key.contains('.'))
    }

    pub fn folder(&self) -> &str {
        self.file().trim_end_matches(self.name.as_str())
    }

    pub fn file(&self) -> &str {
        self.entries.first().map_or("", |entry| &entry.origin.file)
    }

    fn flatten(&mut self, key: &str, node: &Node, location: &Location) {
        if key.len() > LONGEST_KEY {
            return;
        }
        let value = match &node.content {
            Content::Null => String::new(),
            Content::Text(text) | Content::Lines(text) => text.clone(),
            Content::List(items) if items.iter().all(|item| item.text().is_some()) => {
                items.iter().filter_map(|item| item.text()).collect::<Vec<_>>().join(",")
            }
            Content::List(items) => {
                return items
                    .iter()
                    .zip(0..)
                    .for_each(|(item, index)| self.flatten(&format!("{key}.{index}"), item, location));
            }
            Content::Map(_) => {
                let dot = if key.is_empty() { "" } else { "." };
                return node
                    .pairs()
                    .for_each(|(name, value)| self.flatten(&format!("{key}{dot}{name}"), value, location));
            }
        };
        self.push(key.to_owned(), &value, location.line(node.line));
    }

    fn push(&mut self, key: String, value: &str, origin: Origin) {
        if key.len() <= LONGEST_KEY {
            self.entries.push(Entry::new(&key, value, origin));
        }
    }
}

impl Named for Entry {
    fn place(&self) -> (Origin, String) {
        (self.origin.clone(), self.key.clone())
    }
}

impl Entry {
    /// Spring's `a[b.c]` is `a.b.c` here.
    pub fn new(key: &str, value: &str, origin: Origin) -> Self {
        let key = key.trim().replace(".[", ".").replace('[', ".").replace(']', "");
        Self { key, value: Ok(value.trim().to_owned()), origin }
    }
}

/// Java properties, and their cousins: INI sections and HOCON's blocks become prefixes, and Spring's `#---` starts a new
/// document.
fn properties(name: &str, text: &str, location: &Location) -> Vec<Document> {
    let has_sections = pattern!(r"(?m)^\s*\[[\w .:-]+\]\s*$").is_match(text);
    let has_blocks = !name.ends_with(".properties") && pattern!(r#"(?m)^[\w ."-]+[=:]? *\{ *$"#).is_match(text);
    let verbatim = !has_sections && !has_blocks;
    let fresh = || Document { name: name.to_owned(), verbatim, entries: Vec::new() };
    let mut block_starts = Vec::new();
    let (mut documents, mut document, mut section) = (Vec::new(), fresh(), String::new());
    // The one error is a bad `\u`, as in a Windows path. Such a line holds none of our settings.
    for line in PropertiesIter::new_with_encoding(text.as_bytes(), encoding_rs::UTF_8).flatten() {
        let origin = location.line(line.line_number() as u64);
        match line.consume_content() {
            LineContent::Comment(comment) if comment == "---" => {
                documents.push(std::mem::replace(&mut document, fresh()))
            }
            LineContent::Comment(_) => {}
            LineContent::KVPair(key, _) if key.starts_with(';') => {}
            LineContent::KVPair(key, rest) if has_blocks && rest.trim_end().ends_with('{') => {
                block_starts.push(section.len());
                if section.len() <= LONGEST_KEY {
                    section += &format!("{}.", key.trim_matches('"'));
                }
            }
            LineContent::KVPair(key, _) if has_blocks && key.starts_with('}') => {
                section.truncate(section.floor_char_boundary(block_starts.pop().unwrap_or(0)));
            }
            LineContent::KVPair(key, _) if key.starts_with("//") => {}
            LineContent::KVPair(key, rest) if key.starts_with('[') && has_sections => {
                section = format!("{key} {rest}").trim_matches(['[', ']', ' ']).to_lowercase() + ".";
                if matches!(section.as_str(), "default." | "global." | "common.") {
                    section.clear();
                }
            }
            LineContent::KVPair(key, value) => {
                let (key, value) = value.split_once('=').filter(|_| key == "export").unwrap_or((&key, &value));
                let is_shell = !key.contains(['.', '-']);
                let value = if !verbatim || is_shell { unquoted(value) } else { value };
                document.push(format!("{section}{}", key.trim_matches(['"', '\''])), value, origin);
            }
        }
    }
    documents.push(document);
    documents
}

/// Unlike Java properties, INI, HOCON and `.env` files have quotes, and comments at the end of a line.
fn unquoted(value: &str) -> &str {
    let found = pattern!(r#"^\s*(?:"([^"]*)"|'([^']*)'|(.*?)),?\s*(?:\s(?:[#;]|//).*)?$"#).captures(value);
    found.and_then(|found| found.iter().skip(1).flatten().next()).map_or(value, |inner| inner.as_str())
}

/// A key's letters and digits alone, in lower case, so that all its spellings are equal.
pub fn normalize(key: &str) -> String {
    key.chars().filter(char::is_ascii_alphanumeric).map(|letter| letter.to_ascii_lowercase()).collect()
}
