//! As much of Java and Kotlin as it takes to read the arguments of a call, and the constants in them.

use std::collections::BTreeMap;
use std::rc::Rc;

use crate::config::document::{Entry, LONGEST_VALUE};
use crate::config::is_secret;
use crate::{Origin, pattern};

/// Constants can refer to each other in a circle.
pub(super) const MOST_STEPS: u32 = 200;
pub(super) const COMPUTED: &str = "code that is no literal, constant or placeholder";

pub(crate) struct Code {
    file: Origin,
    /// With blanks for its comments.
    pub(super) text: String,
    line_ends: Vec<usize>,
    /// The expressions that are given to each constant, or to a field with `@Value`.
    constants: BTreeMap<String, Vec<String>>,
}

/// A call of a constructor or a method, or an annotation.
pub(super) struct Call<'a> {
    pub name: &'a str,
    pub origin: Origin,
    pub arguments: Vec<(&'a str, Origin)>,
}

impl Code {
    pub fn new(text: &str, file: &Origin) -> Self {
        let token =
            pattern!(r#"(?s)""".*?"""|"(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)'|(//[^\n]*|/\*.*?\*/|\n\s*import [^\n]*)"#);
        let blank = |found: &regex::Captures| match found.get(1) {
            Some(comment) => comment.as_str().replace(|letter| letter != '\n', " "),
            None => found[0].to_owned(),
        };
        let is_micronaut = text.contains("io.micronaut.");
        let mut text = token.replace_all(text, blank).into_owned();
        if is_micronaut {
            // Its annotation has Spring's name and other rules, so it is only reported.
            text = text.replace("@KafkaListener(", "@KafkaListener ;(");
        }
        let declared = pattern!(r"\b(?:final\s+\w+|val|String)\s+(\w+)\s*(?::\s*\w+\s*)?=\s*([^;\n]+)");
        let injected = pattern!(r#"@Value\(\s*("[^"\n]*")\s*\)\s*(?:\w+\s+)*(\w+)\s*[;:,)=]"#);
        let mut constants: BTreeMap<String, Vec<String>> = BTreeMap::new();
        for found in declared.captures_iter(&text) {
            constants.entry(found[1].to_owned()).or_default().push(found[2].trim().to_owned());
        }
        for found in injected.captures_iter(&text) {
            constants.insert(found[2].to_owned(), vec![found[1].to_owned()]);
        }
        Self { constants, ..Self::of_plain(text, file) }
    }

    /// For a text of any language that has no comments left.
    pub(super) fn of_plain(text: String, file: &Origin) -> Self {
        let line_ends = text.match_indices('\n').map(|(offset, _)| offset).collect();
        Self { file: file.clone(), text, line_ends, constants: BTreeMap::new() }
    }

    pub fn file(&self) -> &Origin {
        &self.file
    }

    pub fn is_springs(&self) -> bool {
        pattern!(r"@KafkaListener\s*\(|DefaultErrorHandler|KafkaListenerContainerFactory").is_match(&self.text)
    }

    pub(super) fn origin(&self, offset: usize) -> Origin {
        self.file.at(1 + self.line_ends.partition_point(|&end| end < offset) as u64)
    }

    /// `start` matches a call up to its bracket, and captures its name.
    pub(super) fn calls<'a>(&'a self, start: &'a regex::Regex) -> impl Iterator<Item = Call<'a>> {
        start.captures_iter(&self.text).filter_map(|found| {
            let (name, open) = (found.get(1)?, found.get_match().end());
            let parts = split(&self.text[open..], ',').into_iter();
            let arguments = parts.map(|(offset, part)| (part, self.origin(open + offset))).collect();
            Some(Call { name: name.as_str(), origin: self.origin(name.start()), arguments })
        })
    }

    /// An expression as a setting, which may still have placeholders in it. A list has commas between its items.
    pub(super) fn entry(&self, key: &str, expression: &str, origin: &Origin, all: &[Rc<Self>]) -> Entry {
        let value = self.value(expression, all, &mut { MOST_STEPS }).ok_or_else(|| COMPUTED.to_owned());
        Entry { key: key.to_owned(), value, origin: origin.clone() }
    }

    fn value(&self, expression: &str, all: &[Rc<Self>], steps: &mut u32) -> Option<String> {
        *steps = steps.checked_sub(1).filter(|_| expression.len() < LONGEST_VALUE)?;
        let expression = expression.trim();
        let mut each = |text, separator| -> Option<Vec<String>> {
            split(text, separator).into_iter().map(|(_, part)| self.value(part, all, steps)).collect()
        };
        if let Some(items) = list(expression) {
            return Some(each(items, ',')?.join(","));
        }
        if split(expression, '+').len() > 1 {
            return each(expression, '+').filter(|_| expression.contains('"')).map(|parts| parts.concat());
        }
        if let Some(found) = pattern!(r#"^"((?:[^"\\]|\\.)*)"$"#).captures(expression) {
            // In Kotlin, a dollar with no backslash starts a template.
            let is_kotlin = self.file.file.ends_with(".kt");
            if is_kotlin && pattern!(r"(?:^|[^\\])\$").is_match(&found[1]) {
                return None;
            }
            let text = found[1].replace("\\$", "$");
            let spel = pattern!(r"^#\{\s*'([^']*)'(?:\.split\(' ?, ?'\))?\s*\}$").captures(&text);
            return spel.map_or((!text.contains("#{")).then(|| text.clone()), |found| Some(found[1].to_owned()));
        }
        if let Some(number) = pattern!(r"^(\d[\d_]*(?:\.\d+)?)[LlDdFf]?$").captures(expression) {
            return Some(number[1].replace('_', ""));
        }
        if matches!(expression, "true" | "false") {
            return Some(expression.to_owned());
        }
        if pattern!(r"(?:^|\.)(?:UNLIMITED_ATTEMPTS|MAX_VALUE)$").is_match(expression) {
            return Some("unlimited".into());
        }
        let path =
            pattern!(r"^(?:(?:\w+\.)*(\w+)\.)?(\w+)$").captures(expression).filter(|path| !is_secret(&path[2]))?;
        let owner = path.get(1).map(|owner| owner.as_str()).filter(|owner| *owner != "this");
        let declares = |code: &&Self| {
            let mut types = pattern!(r"\b(?:class|interface|object)\s+(\w+)").captures_iter(&code.text);
            code.constants.contains_key(&path[2]) && owner.is_none_or(|owner| types.any(|found| &found[1] == owner))
        };
        let others: Vec<&Self> = all.iter().map(|code| &**code).filter(declares).collect();
        let code = Some(self).filter(declares).or(others.first().copied().filter(|_| others.len() == 1))?;
        let [only] = &code.constants[&path[2]][..] else { return None };
        code.value(only, all, steps)
    }
}

/// What is between the brackets of a list.
pub(super) fn list(expression: &str) -> Option<&str> {
    Some(pattern!(r"(?s)^(?:\{|\[|arrayOf\()(.*)[}\])]$").captures(expression)?.get(1)?.as_str())
}

/// The parts between separators and their offsets, up to the end or to a bracket that closes nothing.
pub(super) fn split(text: &str, separator: char) -> Vec<(usize, &str)> {
    let text = &text[..text.floor_char_boundary(LONGEST_VALUE)];
    let (mut ends, mut depth, mut last) = (Vec::new(), 0, text.len());
    for token in pattern!(r#""(?:[^"\\]|\\.)*"|[(){}\[\],+*\n]"#).find_iter(text) {
        match token.as_str() {
            "(" | "{" | "[" => depth += 1,
            ")" | "}" | "]" if depth == 0 => {
                last = token.start();
                break;
            }
            ")" | "}" | "]" => depth -= 1,
            sign if depth == 0 && sign.starts_with(separator) => ends.push(token.start()),
            _ => {}
        }
    }
    let starts = [0].into_iter().chain(ends.iter().map(|end| end + 1));
    let parts = starts.zip(ends.iter().copied().chain([last])).map(|(start, end)| {
        let part = text[start..end].trim_start();
        (end - part.len(), part.trim_end())
    });
    parts.filter(|(_, part)| !part.is_empty()).collect()
}
