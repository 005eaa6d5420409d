use trace::{Figure, Unit, Verdict};

use crate::document::Node;
use crate::error::Checked;
use crate::units::parse_number;
use crate::{Expectation, Wanted, keys};

pub(super) fn read(table: &Node) -> Checked<Vec<Expectation>> {
    table.entries()?.iter().map(expectation).collect()
}

fn expectation(entry: &Node) -> Checked<Expectation> {
    let known = ["verdict"].iter().chain(Figure::KEYS).copied();
    let figure = Figure::from_key(&entry.key).ok_or_else(|| entry.key_at.unknown("result", &entry.key, known))?;
    let bound = |node: &Node| match parse_number(node.text()?) {
        None if figure.is_time() => Ok(node.micros()? / 1e3),
        None if figure.unit() == Unit::Bytes => node.size(),
        _ => node.number(-1e19..=1e19),
    };
    let wanted = if figure == Figure::Verdict {
        let verdicts = Verdict::ALL.map(|verdict| (verdict.key(), verdict));
        let words = entry.items()?.iter().map(|word| word.choice(&verdicts)).collect::<Checked<Vec<_>>>()?;
        if words.is_empty() {
            return Err(entry.fault("is empty").help("name a verdict, such as \"healthy\""));
        }
        Wanted::OneOf(words)
    } else if entry.is_table() {
        entry.only(keys::BOUNDS)?;
        match (entry.optional("min", bound)?, entry.optional("max", bound)?) {
            (None, None) => return Err(entry.fault("has no bounds").help("give `min`, `max` or both")),
            (Some(min), Some(max)) if min > max => return Err(entry.min_above_max()),
            (min, max) => Wanted::Between { min, max },
        }
    } else if entry.says(keys::NEVER) {
        Wanted::Never
    } else {
        let exact = Some(bound(entry)?);
        Wanted::Between { min: exact, max: exact }
    };
    Ok(Expectation { figure, wanted })
}
