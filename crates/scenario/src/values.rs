//! Reads a node as a typed value.

use std::fmt::Display;
use std::ops::RangeInclusive;

use trace::Time;

use crate::document::{Node, Value};
use crate::error::{Checked, Fault, quote, suggest};
use crate::keys::{self, Key, Words};
use crate::limits;
use crate::units::{bare, parse_micros, parse_number, parse_size};

impl Node {
    /// An error that points at the value, and whose message starts with the key.
    pub fn fault(&self, complaint: impl Display) -> Fault {
        self.at.fault(format!("{} {complaint}", quote(&self.key)))
    }

    pub fn entries(&self) -> Checked<&[Node]> {
        match &self.value {
            Value::Table(entries) => Ok(entries),
            _ => Err(self.key_at.fault(format!("{} must be a table", quote(&self.key)))),
        }
    }

    /// Checks that this is a table with none but these keys.
    pub fn only(&self, keys: &[Key]) -> Checked<()> {
        let Some(stray) = self.entries()?.iter().find(|entry| keys.iter().all(|key| key.name != entry.key)) else {
            return Ok(());
        };
        let fault = stray.key_at.unknown("key", &stray.key, keys.iter().map(|key| key.name));
        let parts = std::iter::successors(Some(stray), |node| node.children().first().filter(|_| node.is_table()));
        let dotted = parts.map(|node| node.key.as_str()).collect::<Vec<_>>().join(".");
        // A likely typo is a better hint than a key of the same name in another table.
        let is_typo = suggest(&stray.key, keys.iter().map(|key| key.name)).is_some();
        Err(fault.stray(Some(dotted), (!is_typo).then(|| stray.key.clone())))
    }

    pub fn optional<'a, T>(&'a self, key: &str, read: impl FnOnce(&'a Node) -> Checked<T>) -> Checked<Option<T>> {
        self.get(key).map(read).transpose()
    }

    pub fn or<'a, T>(&'a self, key: &str, default: T, read: impl FnOnce(&'a Node) -> Checked<T>) -> Checked<T> {
        Ok(self.optional(key, read)?.unwrap_or(default))
    }

    /// `example` is a value to show when the key is missing.
    pub fn required(&self, key: &str, example: &str) -> Checked<&Node> {
        self.get(key).ok_or_else(|| self.at.fault(format!("`{key}` is missing")).help(format!("add {key} = {example}")))
    }

    /// The value of a key that is declared as required.
    pub fn value_of(&self, key: &Key) -> Checked<&Node> {
        self.required(key.name, key.required.unwrap_or_default())
    }

    pub fn text(&self) -> Checked<&str> {
        match &self.value {
            Value::Scalar(text) => Ok(text.trim()),
            _ => Err(self.fault("must be a single value")),
        }
    }

    /// The items of a list, or of one value with commas in it.
    pub fn items(&self) -> Checked<Vec<Node>> {
        match &self.value {
            Value::List(items) => Ok(items.clone()),
            Value::Scalar(text) => {
                let parts =
                    text.split(',').filter(|part| !part.trim().is_empty()).take(limits::PARTITIONS as usize + 1);
                Ok(parts.map(|part| Node::new(&self.key, &self.at, Value::Scalar(part.to_owned()))).collect())
            }
            Value::Table(_) => Err(self.fault("must be a list")),
        }
    }

    pub fn number(&self, range: RangeInclusive<f64>) -> Checked<f64> {
        let text = self.text()?;
        let number = parse_number(text).ok_or_else(|| {
            self.fault(format!("must be a number, not {}", quote(text))).help("write digits alone, as in 50_000 or 0.5")
        })?;
        if range.contains(&number) { Ok(number) } else { Err(self.outside(range)) }
    }

    pub fn whole<T>(&self, range: RangeInclusive<T>) -> Checked<T>
    where
        T: TryFrom<i128> + PartialOrd + Display,
    {
        let exact = self.text()?.replace('_', "").parse::<i128>();
        let whole = exact.or_else(|_| match self.number(f64::MIN..=f64::MAX)? {
            number if number.fract() == 0.0 => Ok(number as i128),
            number => Err(self.fault("must be a whole number").help(format!("did you mean {}?", number.round()))),
        })?;
        T::try_from(whole).ok().filter(|whole| range.contains(whole)).ok_or_else(|| self.outside(range))
    }

    fn outside<T: Display>(&self, range: RangeInclusive<T>) -> Fault {
        self.fault(format!("cannot be {}", quote(self.text().unwrap_or_default()))).help(format!(
            "give a number from {} to the limit of {}",
            range.start(),
            range.end()
        ))
    }

    pub fn flag(&self) -> Checked<bool> {
        self.choice(&[("true", true), ("false", false)])
    }

    pub fn choice<T: Copy>(&self, words: Words<'_, T>) -> Checked<T> {
        let (text, kind) = (self.text()?, format!("{} value", quote(&self.key)));
        let wanted = bare(text);
        let found = words.iter().find(|(word, _)| bare(word) == wanted);
        found.map(|&(_, value)| value).ok_or_else(|| self.at.unknown(&kind, text, words.iter().map(|&(word, _)| word)))
    }

    /// Whether the value is one of these words, whatever its letter case and dashes.
    pub fn says(&self, words: &[&str]) -> bool {
        self.text().is_ok_and(|text| words.contains(&bare(text).as_str()))
    }

    fn quantity(&self, kind: &str, parse: fn(&str) -> Result<f64, String>) -> Checked<f64> {
        let text = self.text()?;
        parse(text).map_err(|help| self.fault(format!("must be {kind}, not {}", quote(text))).help(help))
    }

    pub fn size(&self) -> Checked<f64> {
        self.quantity("a size", parse_size)
    }

    pub fn micros(&self) -> Checked<f64> {
        self.quantity("a time", parse_micros)
    }

    pub fn time(&self) -> Checked<Time> {
        self.micros().map(Time::from_micros_f64)
    }

    /// A time by which something repeats or expires, where zero would never let the clock move on.
    pub fn interval(&self) -> Checked<Time> {
        Some(self.time()?).filter(|&time| time >= Time::from_ms(1)).ok_or_else(|| self.too_short())
    }

    pub fn too_short(&self) -> Fault {
        self.fault("is too short").help("the least is \"1ms\"")
    }

    /// An interval, or `"none"`.
    pub fn limit(&self) -> Checked<Option<Time>> {
        if self.says(keys::NEVER) { Ok(None) } else { self.interval().map(Some) }
    }

    /// A rate or a weight. Both are divided by, so one that is as good as zero becomes zero.
    pub fn divisor(&self, most: f64) -> Checked<f64> {
        self.number(0.0..=most).map(snap_to_zero)
    }

    /// From 0 to 1, or a percentage.
    pub fn share(&self) -> Checked<f64> {
        let text = self.text()?;
        let share = match text.strip_suffix('%') {
            Some(percent) => parse_number(percent.trim()).map(|percent| percent / 100.0),
            None => parse_number(text),
        };
        let fault = || self.fault(format!("must be a share, not {}", quote(text)));
        let share = share.filter(|share| (0.0..=1.0).contains(share));
        share
            .map(|share| if share < 1.0 / limits::RECORDS { 0.0 } else { share })
            .ok_or_else(|| fault().help("give from 0 to 1, or a percentage such as \"5%\""))
    }

    pub fn min_above_max(&self) -> Fault {
        self.fault("has a `min` above its `max`").help("swap them, or raise `max`")
    }
}

pub(crate) fn snap_to_zero(number: f64) -> f64 {
    if number < 1e-8 { 0.0 } else { number }
}
