//! The value of an expression that is made of literals, constants and environment variables.

use std::rc::Rc;

use super::Program;
use crate::config::document::{Entry, LONGEST_VALUE};
use crate::config::{RANDOM, Scope, is_secret};
use crate::pattern;
use crate::source::code::{COMPUTED, MOST_STEPS, split};

pub(super) struct Evaluator<'a, 's> {
    pub programs: &'a [Rc<Program>],
    pub variables: &'a mut Scope<'s>,
}

/// The value, or else a phrase for where it would come from.
type Outcome = Result<String, String>;

impl Evaluator<'_, '_> {
    /// A list has commas between its items, a Go duration is in nanoseconds, and `None` is empty.
    pub fn value(&mut self, program: &Program, expression: &str) -> Outcome {
        self.step(program, expression, &mut { MOST_STEPS })
    }

    fn step(&mut self, program: &Program, text: &str, steps: &mut u32) -> Outcome {
        *steps = steps.checked_sub(1).filter(|_| text.len() < LONGEST_VALUE).ok_or(COMPUTED)?;
        let text = text.trim();
        if let Some(value) = literal(text) {
            return Ok(value);
        }
        if pattern!(r"\buuid(?:\.|[14]\()").is_match(text) {
            return Err(RANDOM.into());
        }
        let mut each = |text, separator| -> Result<Vec<String>, String> {
            split(text, separator).into_iter().map(|(_, part)| self.step(program, part, steps)).collect()
        };
        if split(text, '+').len() > 1 {
            let (has_text, terms) = (split(text, '+').iter().any(|(_, term)| term.starts_with('"')), each(text, '+')?);
            let sum: Result<f64, _> = terms.iter().map(|term| term.parse::<f64>()).sum();
            return Ok(sum.ok().filter(|_| !has_text).map_or_else(|| terms.concat(), |sum| sum.to_string()));
        }
        if split(text, '*').len() > 1 && !text.contains("**") {
            let product: Result<f64, _> = each(text, '*')?.iter().map(|factor| factor.parse::<f64>()).product();
            return Ok(product.map_err(|_| COMPUTED)?.to_string());
        }
        let list = pattern!(r"(?s)^(?:\[\][\w.]+\{|[\[({]|(?:u?int\d*|str|list|tuple|time\.Duration)\()");
        if let Some(items) = enclosed(text, list) {
            return Ok(each(items, ',')?.join(","));
        }
        let unpacked =
            pattern!(r#"(?s)^\*([^*].*)$|^(.*)\.\.\.$|^strings\.Split\((.*),\s*","\)$|^(.*)\.split\(","\)$"#);
        if let Some(inner) = unpacked.captures(text).and_then(|found| found.iter().skip(1).flatten().next()) {
            return self.step(program, inner.as_str(), steps);
        }
        if let Some(arguments) = enclosed(text, pattern!(r"^(?:os\.)?(?:[Gg]etenv\(|environ\.get\(|environ\[)")) {
            let arguments = each(arguments, ',')?;
            return self.variable(program, &arguments);
        }
        let path =
            pattern!(r"^(?:(\w+)\.)?(\w+)$").captures(text).filter(|path| !is_secret(&path[2])).ok_or(COMPUTED)?;
        let owner = path.get(1).map(|owner| owner.as_str());
        let (program, offset) = program.constant(owner, &path[2], self.programs).ok_or(COMPUTED)?;
        self.step(program, program.statement(offset), steps)
    }

    fn variable(&mut self, program: &Program, arguments: &[String]) -> Outcome {
        let (name, default) = match arguments {
            [name] => (name, None),
            [name, default] => (name, Some(default)),
            _ => return Err(COMPUTED.into()),
        };
        match default {
            _ if !pattern!(r"^\w+$").is_match(name) => Err(COMPUTED.into()),
            Some(default) if !is_secret(name) && self.variables.get(name).is_none() => Ok(default.clone()),
            _ => self.variables.resolve(&Entry::new("", &format!("${{{name}}}"), program.code.file().at(0))),
        }
    }
}

/// What is between the bracket that ends `start` and its partner, if that ends the text.
pub(super) fn enclosed<'a>(text: &'a str, start: &regex::Regex) -> Option<&'a str> {
    let rest = &text[start.find(text)?.end()..];
    let end = split(rest, ',').last().map_or(0, |(offset, last)| offset + last.len());
    pattern!(r"^[\s,]*[)\]}]$").is_match(&rest[end..]).then(|| &rest[..end])
}

/// Also a constant of Go's or of a client's, in Kafka's word for it.
fn literal(text: &str) -> Option<String> {
    if let Some(found) = pattern!(r#"^"((?:[^"\\]|\\.)*)"$"#).captures(text) {
        return Some(found[1].to_owned());
    }
    if pattern!(r"^-?\d[\d_]*(?:\.\d+)?(?:e\d+)?$").is_match(text) {
        return Some(text.replace('_', "").parse::<f64>().ok()?.to_string());
    }
    if let Some(found) = pattern!(r"^(\d{1,6})\s*<<\s*([123]?\d)$").captures(text) {
        return Some((found[1].parse::<u64>().ok()? << found[2].parse::<u32>().ok()?).to_string());
    }
    let assignor = pattern!(
        r"(?x) ^&? (?:\w+\.)* (?: (?:New)?BalanceStrategy (Range|RoundRobin|Sticky|CooperativeSticky)
        | (Range|RoundRobin|Sticky|CooperativeSticky) (?:(?:Group)?Balancer|(?:Partition)?Assignor) ) (?:\(\)|\{\})? $"
    );
    if let Some(found) = assignor.captures(text) {
        return Some(found.get(1).or(found.get(2))?.as_str().replace("eS", "e-S").to_lowercase());
    }
    let word =
        match text {
            "true" | "True" => "true",
            "false" | "False" => "false",
            "None" => "",
            "time.Millisecond" => "1000000",
            "time.Second" => "1000000000",
            "time.Minute" => "60000000000",
            "time.Hour" => "3600000000000",
            _ => match text.split_once('.')?.1 {
                "FirstOffset" | "OffsetOldest" => "earliest",
                "LastOffset" | "OffsetNewest" => "latest",
                "ReadCommitted" | "ReadCommitted()" => "read_committed",
                "ReadUncommitted" | "ReadUncommitted()" => "read_uncommitted",
                start if pattern!(r"^NewOffset\(\)\.At(?:Start|End)\(\)$").is_match(start) => {
                    if start.contains("Start") { "earliest" } else { "latest" }
                }
                _ => return None,
            },
        };
    Some(word.to_owned())
}
