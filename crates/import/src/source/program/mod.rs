//! Go and Python files, where a client is set up in code. Every setting is taken or reported.

mod arguments;
mod expression;
mod settings;

use std::collections::BTreeMap;
use std::rc::Rc;

use scenario::Client;

pub(crate) use self::settings::read;
use super::code::{Code, split};
use crate::{Origin, pattern};

pub(crate) struct Program {
    /// With blanks for its comments, and all its strings in double quotes.
    code: Code,
    language: Language,
    /// The libraries that it imports, and where.
    clients: Vec<(Client, Origin)>,
    /// Where the expressions start that each name is given. `None` is a change by other means.
    definitions: BTreeMap<String, Vec<Option<usize>>>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Language {
    Go,
    Python,
}

/// The client of a Go import path or module.
pub(super) fn go_client(path: &str) -> Option<Client> {
    let modules = [
        ("segmentio/kafka-go", Client::KafkaGo),
        ("IBM/sarama", Client::Sarama),
        ("Shopify/sarama", Client::Sarama),
        ("twmb/franz-go", Client::FranzGo),
        ("confluentinc/confluent-kafka-go", Client::Librdkafka),
    ];
    let path = format!("{}/", path.strip_prefix("github.com/")?);
    modules.into_iter().find(|(module, _)| path.starts_with(&format!("{module}/"))).map(|(_, client)| client)
}

fn python_client(module: &str) -> Option<Client> {
    match module {
        "aiokafka" => Some(Client::Aiokafka),
        "kafka" => Some(Client::KafkaPython),
        "confluent_kafka" => Some(Client::Librdkafka),
        _ => None,
    }
}

impl Language {
    fn of(name: &str, text: &str) -> Option<Self> {
        let name = name.to_lowercase();
        if name.ends_with(".go") || pattern!(r#"(?ms)^package \w+\s*$.*^import\b.*"github\.com/"#).is_match(text) {
            return Some(Self::Go);
        }
        let imports =
            pattern!(r"(?m)^from (?:aio|confluent_)?kafka[\w.]* import |^import (?:aio|confluent_)?kafka\s*$");
        (name.ends_with(".py") || imports.is_match(text)).then_some(Self::Python)
    }

    /// Blanks the comments, and puts double quotes round the strings. No line moves.
    fn plain(self, text: &str) -> String {
        let tokens = match self {
            Self::Go => {
                pattern!(r#"(?s)"(?:[^"\\\n]|\\.)*"|`([^`"\\\n]*)`|(`[^`]*`|'(?:[^'\\\n]|\\.)'|//[^\n]*|/\*.*?\*/)"#)
            }
            Self::Python => pattern!(
                r#"(?s)(?<blank>""".*?"""|'''.*?'''|#[^\n]*)|"(?:[^"\\\n]|\\.)*"|'(?<string>(?:[^'\\\n]|\\.)*)'"#
            ),
        };
        let (string, blank) = if self == Self::Go { (1, 2) } else { (2, 1) };
        let rewrite = |found: &regex::Captures| match (found.get(string), found.get(blank)) {
            (Some(string), _) => format!("\"{}\"", string.as_str().replace(['"', '\\'], " ")),
            (_, Some(comment)) => comment.as_str().replace(|letter| letter != '\n', " "),
            _ => found[0].to_owned(),
        };
        tokens.replace_all(text, rewrite).into_owned()
    }

    /// Each captures a name: one that is given what follows, and one that changes by other means.
    fn definitions(self) -> [&'static regex::Regex; 2] {
        match self {
            Self::Go => [
                pattern!(r"(?m)^[ \t]*(?:const |var )?(\w+)(?:[ \t]+[\w.\[\]]+)?[ \t]*:?=[ \t]*"),
                pattern!(r"(?m)&(\w+)\s*[,)]|^[ \t]*(\w+)(?:, \w+ :?=| [-+*/]=)"),
            ],
            // An indented `name=` with no spaces is an argument.
            Self::Python => [
                pattern!(r"(?m)^(\w+)[ \t]*(?::[^=\n]+)?=[ \t]*|^[ \t]+(\w+)(?::[^=\n]+)? = "),
                pattern!(r"(?m)^[ \t]*(\w+)(?:\[[^\]\n]*\][ \t]*=|\.(?:update|append|extend|setdefault)\(| [-+*|]=)"),
            ],
        }
    }
}

impl Program {
    /// `None` if the text is in neither language.
    pub fn new(name: &str, text: &str, file: &Origin) -> Option<Self> {
        let language = Language::of(name, text)?;
        let code = Code::of_plain(language.plain(text), file);
        let (imports, client_of): (_, fn(&str) -> _) = match language {
            Language::Go => (pattern!(r#"(?m)^\s*(?:import\s*\(?\s*)?(?:[\w.]+ )?"(github\.com/[^"]+)""#), go_client),
            Language::Python => (pattern!(r"(?m)^\s*(?:from|import) (\w+)"), python_client),
        };
        let imported = imports.captures_iter(&code.text).filter_map(|found| found.get(1));
        let clients =
            imported.filter_map(|path| Some((client_of(path.as_str())?, code.origin(path.start())))).collect();
        let mut definitions: BTreeMap<String, Vec<_>> = BTreeMap::new();
        for (pattern, is_given) in language.definitions().into_iter().zip([true, false]) {
            for found in pattern.captures_iter(&code.text) {
                let Some(name) = found.iter().skip(1).flatten().next() else { continue };
                definitions
                    .entry(name.as_str().to_owned())
                    .or_default()
                    .push(is_given.then(|| found.get_match().end()));
            }
        }
        Some(Self { code, language, clients, definitions })
    }

    fn import_of(&self, client: Client) -> Option<&Origin> {
        self.clients.iter().find(|(one, _)| *one == client).map(|(_, origin)| origin)
    }

    /// The expression that starts at this offset.
    fn statement(&self, offset: usize) -> &str {
        split(&self.code.text[offset..], '\n').first().map_or("", |(_, text)| text.trim_end_matches(';'))
    }

    /// The file and the offset of a name's expression, if it is given just one. `owner` is a module or a package.
    fn constant<'a>(&'a self, owner: Option<&str>, name: &str, all: &'a [Rc<Self>]) -> Option<(&'a Self, usize)> {
        let defines = |one: &&Self| {
            one.language == self.language
                && one.definitions.contains_key(name)
                && owner.is_none_or(|owner| one.module() == Some(owner))
        };
        let others: Vec<&Self> = all.iter().map(|one| &**one).filter(defines).collect();
        let program = Some(self).filter(defines).or(others.first().copied().filter(|_| others.len() == 1))?;
        let [Some(offset)] = program.definitions[name][..] else { return None };
        // What another file defines inside a function is not seen from here.
        let is_seen = std::ptr::eq(program, self) || !program.is_local(offset);
        is_seen.then_some((program, offset))
    }

    fn is_local(&self, offset: usize) -> bool {
        match self.language {
            Language::Go => self.code.text[..offset].rfind("\nfunc ") > self.code.text[..offset].rfind("\n}"),
            Language::Python => self.indent(offset) > 0,
        }
    }

    /// Of the line that has this offset.
    fn indent(&self, offset: usize) -> usize {
        let line = self.code.text[..offset].rsplit('\n').next().unwrap_or_default();
        line.len() - line.trim_start().len()
    }

    fn module(&self) -> Option<&str> {
        let found = match self.language {
            Language::Go => pattern!(r"(?m)^package (\w+)").captures(&self.code.text),
            Language::Python => pattern!(r"(\w+)\.py$").captures(&self.code.file().file),
        };
        Some(found?.get(1)?.as_str())
    }
}
