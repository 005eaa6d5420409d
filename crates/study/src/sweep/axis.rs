use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::MAX_CELLS;

/// One `--vary`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Axis {
    pub key: String,
    /// As the user wrote them: `10000`, `2ms`, `range`.
    pub values: Vec<String>,
}

/// `KEY=a,b,c`. A value may be a TOML list or table, and `10s..60s:10s` stands for six values.
impl FromStr for Axis {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (key, list) = text.split_once('=').ok_or("expected KEY=a,b,c, such as session.timeout.ms=10000,45000")?;
        let mut values = Vec::new();
        for item in Self::items(list) {
            if item.is_empty() {
                return Err("a value is empty".into());
            }
            values.extend(range(item)?.unwrap_or_else(|| vec![item.to_owned()]));
        }
        let mut sorted: Vec<_> = values.iter().collect();
        sorted.sort();
        match sorted.windows(2).find(|pair| pair[0] == pair[1]) {
            Some(pair) => Err(format!("the value {} is there twice", pair[0])),
            None => Ok(Self { key: key.trim().to_owned(), values }),
        }
    }
}

impl Axis {
    /// The key that changes the assignor and, where that needs it, the protocol.
    pub const ASSIGNOR: &str = "assignor";

    /// Splits at the commas that are outside brackets and quotes.
    pub fn items(list: &str) -> impl Iterator<Item = &str> {
        let (mut depth, mut quoted) = (0, false);
        let separates = move |character| {
            match character {
                '"' => quoted = !quoted,
                '[' | '{' if !quoted => depth += 1,
                ']' | '}' if !quoted => depth -= 1,
                _ => {}
            }
            character == ',' && depth == 0 && !quoted
        };
        list.split(separates).map(str::trim)
    }
}

/// The values of `FROM..TO` or `FROM..TO:STEP`, both ends included. `None` if the item is no range.
fn range(item: &str) -> Result<Option<Vec<String>>, String> {
    let Some((from, rest)) = item.split_once("..").filter(|_| item.starts_with(|first: char| first.is_ascii_digit()))
    else {
        return Ok(None);
    };
    let (to, step) = rest.split_once(':').map_or((rest, None), |(to, step)| (to, Some(step)));
    let unit = from.trim_start_matches(|character: char| character.is_ascii_digit() || character == '_').trim();
    let number = |text: &str| {
        let digits = text.trim().strip_suffix(unit).map(|digits| digits.trim().replace('_', ""));
        digits.and_then(|digits| digits.parse::<u64>().ok()).ok_or_else(|| {
            format!("the range {item} needs whole numbers in one unit, as in 2..12, 100..500:50 or 10s..60s:10s")
        })
    };
    let (from, to, step) = (number(from)?, number(to)?, step.map_or(Ok(1), number)?);
    if from > to || step == 0 {
        return Err(format!("the range {item} must rise, by a step above zero"));
    }
    if (to - from) / step >= MAX_CELLS {
        return Err(format!("the range {item} has more values than a sweep has cells, {MAX_CELLS}"));
    }
    Ok(Some((0..=(to - from) / step).map(|index| format!("{}{unit}", from + index * step)).collect()))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn values(text: &str) -> Vec<String> {
        text.parse::<Axis>().unwrap().values
    }

    #[test]
    fn commas_inside_a_value_do_not_split_it() {
        assert_eq!(values(r#"k = 1ms, { p50 = "1ms", p99 = "9ms" }"#), ["1ms", r#"{ p50 = "1ms", p99 = "9ms" }"#]);
        assert_eq!(values(r#"k=["a","b"],"c,d""#), [r#"["a","b"]"#, r#""c,d""#]);
    }

    #[test]
    fn a_range_includes_both_ends() {
        assert_eq!(values("k=2..4,10"), ["2", "3", "4", "10"]);
        assert_eq!(values("k=10s..35s:10s"), ["10s", "20s", "30s"]);
    }

    #[test]
    fn what_cannot_be_meant_is_refused() {
        for text in ["k", "k=", "k=1,,2", "k=1,1", "k=5..1", "k=1..5:0", "k=1s..2m", "k=0.5..2", "k=0..99999999999"] {
            assert!(text.parse::<Axis>().is_err(), "{text}");
        }
    }
}
