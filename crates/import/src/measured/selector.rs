//! Labels as PromQL and the text format write them.

use std::fmt;
use std::str::FromStr;

use regex::Regex;

use super::series::Labels;
use crate::pattern;

/// Conditions on labels, such as `cluster="eu"` or `env=~"prod.*",job!="old"`.
#[derive(Clone, Debug)]
pub struct Selector(pub(super) Vec<Matcher>);

#[derive(Clone, Debug)]
pub(super) struct Matcher {
    pub label: String,
    is_negated: bool,
    value: String,
    regex: Option<Regex>,
}

impl FromStr for Selector {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let text = text.trim();
        let mut rest = text.strip_prefix('{').and_then(|text| text.strip_suffix('}')).unwrap_or(text);
        let mut matchers = Vec::new();
        while matchers.is_empty() || !rest.trim().is_empty() {
            let (label, sign, value, after) =
                pair(rest).ok_or("write a label and its value, such as 'cluster=\"eu\"'")?;
            let regex = sign.ends_with('~').then(|| Regex::new(&format!("^(?s:{value})$")));
            let regex = regex.transpose().or(Err("that is no regular expression"))?;
            matchers.push(Matcher { label: label.to_owned(), is_negated: sign.starts_with('!'), value, regex });
            rest = after;
        }
        Ok(Self(matchers))
    }
}

impl Matcher {
    /// As in PromQL, a missing label has the empty value.
    pub fn matches(&self, labels: &Labels) -> bool {
        let value = labels.get(&self.label).map_or("", String::as_str);
        self.regex.as_ref().map_or(value == self.value, |regex| regex.is_match(value)) != self.is_negated
    }

    /// In PromQL, so that a series without the label passes too.
    pub fn or_missing(&self) -> String {
        match &self.regex {
            _ if self.is_negated => self.to_string(),
            Some(_) => like(&self.label, &format!("{}|", self.value)),
            None => like(&self.label, &format!("{}|", regex::escape(&self.value))),
        }
    }
}

impl fmt::Display for Matcher {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let sign = match (self.is_negated, self.regex.is_some()) {
            (false, false) => "=",
            (false, true) => "=~",
            (true, false) => "!=",
            (true, true) => "!~",
        };
        write!(f, "{}{sign}{}", self.label, quoted(&self.value))
    }
}

pub(super) fn equal(label: &str, value: &str) -> String {
    format!("{label}={}", quoted(value))
}

pub(super) fn like(label: &str, regex: &str) -> String {
    format!("{label}=~{}", quoted(regex))
}

/// JSON's escapes are all PromQL's too.
fn quoted(value: &str) -> String {
    serde_json::Value::from(value).to_string()
}

/// The label, sign and value at the start of `text`, and what follows them and their comma. A shell may have taken
/// the quotes.
pub(super) fn pair(text: &str) -> Option<(&str, &str, String, &str)> {
    let found = pattern!(
        r#"^\s*([A-Za-z_][A-Za-z0-9_]*)\s*(=~|!~|!=|=)\s*(?:"((?:[^"\\]|\\.)*)"|'([^']*)'|([^\s"',{}=]+))\s*,?"#
    )
    .captures(text)?;
    let value = found.iter().skip(3).flatten().next()?.as_str();
    let unescape = |escape: &regex::Captures| escape[1].replace('n', "\n");
    let value = pattern!(r#"\\([\\"n])"#).replace_all(value, unescape).into_owned();
    Some((found.get(1)?.as_str(), found.get(2)?.as_str(), value, &text[found.get(0)?.end()..]))
}
