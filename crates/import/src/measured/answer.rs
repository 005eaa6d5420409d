//! An answer of Prometheus' `/api/v1/query` or `/api/v1/query_range`. It may be a gigabyte on one line, so it is streamed.

use std::cell::Cell;
use std::fmt;
use std::io::{self, BufRead, Read};
use std::sync::LazyLock;

use serde::de::{self, DeserializeSeed, Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde_json::error::Category;
use trace::Time;

use super::date::epoch;
use super::intake::Intake;
use super::series::Labels;
use super::store::Id;
use crate::lookahead::Lookahead;
use crate::{Error, Origin};

/// How much may come between two samples. It bounds what the parser holds.
const LONGEST_STRETCH: u64 = 16 << 20;
const LONGEST_QUOTE: usize = 300;

/// What an answer had besides its samples.
#[derive(Default)]
pub(super) struct Answer {
    /// The server's own words, which may repeat a secret.
    pub error: Option<String>,
    pub warnings: Vec<String>,
    pub has_result: bool,
    pub series: usize,
    nameless: usize,
    known: usize,
    /// The line on which it ends.
    last_line: u64,
}

/// Whether an answer starts on the next line. If so, what `jq -s` or `cat` may put before it is consumed.
pub(crate) fn is_next(input: &mut Lookahead<impl Read>) -> io::Result<bool> {
    static START: LazyLock<regex::bytes::Regex> = LazyLock::new(|| {
        let start = r#"(?x-u) ^\{ \s* (?: "\w+" \s*:\s* (?: "(?:[^"\\]|\\.)*" | \w+ | \[[^\]]*\] ) \s*,\s* )* (?:
            "data" \s*:\s* \{ \s* (?: "resultType" \s*: | "result" \s*:\s* \[ \s* (?: \] \s*,\s* "resultType" | \{ \s* "(?:metric|values?)" ) )
            | "errorType" \s*:\s* "(?:bad_data|timeout|canceled|execution|internal|unavailable|not_\w+|too_\w+|server_error|\d+)" )"#;
        regex::bytes::Regex::new(start).expect("the pattern is valid")
    });
    let head = input.peek(4_096)?;
    let head = &head[..head.len().min(4_096)];
    let skipped = head.iter().take_while(|byte| " \t[,\u{feff}".as_bytes().contains(byte)).count();
    let is_next = head.get(skipped) == Some(&b'{') && START.is_match(&head[skipped..]);
    input.consume(if is_next { skipped } else { 0 });
    Ok(is_next)
}

/// Reads one saved answer, and moves `origin` to its last line.
pub(crate) fn read_saved(intake: &mut Intake, input: &mut impl BufRead, origin: &mut Origin) -> Result<(), Error> {
    let answer = read(intake, input, origin)?;
    if let Some(error) = &answer.error {
        return Err(intake.with_queries(format!("{origin}: this answer is an error: {}", quote(error))));
    }
    for warning in &answer.warnings {
        intake.remarks.warn(origin, format!("the server warned: {}", quote(warning)));
    }
    match answer {
        Answer { series: 0, .. } => intake.is_useless(origin, "this answer is empty"),
        Answer { nameless: 1.., .. } => intake.is_useless(
            origin,
            "this answer has series with no `__name__`, which a function such as rate() or sum() drops",
        ),
        Answer { known: 0, .. } => intake.is_useless(origin, "this answer has no metric that is read"),
        _ => {}
    }
    origin.line = answer.last_line;
    Ok(())
}

/// One short line of a server's words.
pub(super) fn quote(text: &str) -> String {
    let text = text.split(|c: char| c.is_whitespace() || c.is_control()).filter(|word| !word.is_empty());
    let text = Vec::from_iter(text).join(" ");
    let end = text.floor_char_boundary(LONGEST_QUOTE);
    format!("{}{}", &text[..end], if end < text.len() { "..." } else { "" })
}

pub(super) fn read(intake: &mut Intake, input: &mut impl BufRead, origin: &Origin) -> Result<Answer, Error> {
    intake.first_file.get_or_insert_with(|| origin.file.clone());
    let place = Place { line: Cell::new(origin.line), stretch: Cell::new(0) };
    let mut reader = Reader { intake, place: &place, origin, answer: Answer::default(), failure: None };
    let mut json = serde_json::Deserializer::from_reader(Bytes { input, place: &place });
    let outcome = json.deserialize_map(Seed(&mut reader, Part::Answer));
    let at = origin.at(place.line.get());
    // The parser's own messages quote the input.
    match outcome {
        Ok(()) => Ok(Answer { last_line: at.line, ..reader.answer }),
        Err(error) => Err(reader.failure.unwrap_or_else(|| match error.classify() {
            Category::Io => Error::Io(at.file, error.into()),
            Category::Eof => Error::Malformed(at, "the answer breaks off before its end"),
            Category::Syntax => Error::Malformed(at, "the answer is not valid JSON"),
            Category::Data => Error::Malformed(at, "the answer does not have the form that Prometheus gives it"),
        })),
    }
}

struct Place {
    line: Cell<u64>,
    /// Bytes since the last sample.
    stretch: Cell<u64>,
}

/// Gives a byte at a time, as the parser takes them, so that nothing after the answer is consumed.
struct Bytes<'a, R> {
    input: &'a mut R,
    place: &'a Place,
}

impl<R: BufRead> Read for Bytes<'_, R> {
    #[inline(always)]
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        let (Some(&byte), Some(out)) = (self.input.fill_buf()?.first(), out.first_mut()) else { return Ok(0) };
        self.input.consume(1);
        *out = byte;
        if byte == b'\n' {
            self.place.line.update(|line| line.saturating_add(1));
        }
        match self.place.stretch.replace(self.place.stretch.get() + 1) {
            LONGEST_STRETCH.. => Err(io::Error::other("the answer goes on for 16 MiB with no sample")),
            _ => Ok(1),
        }
    }
}

struct Reader<'a, 'o> {
    intake: &'a mut Intake<'o>,
    place: &'a Place,
    origin: &'a Origin,
    answer: Answer,
    /// An error of our own, which cannot pass through the parser.
    failure: Option<Error>,
}

#[derive(Clone, Copy)]
enum Part {
    Answer,
    Data,
    Result,
    Series,
    Samples(Option<Id>),
}

struct Seed<'r, 'a, 'o>(&'r mut Reader<'a, 'o>, Part);

impl<'de> DeserializeSeed<'de> for Seed<'_, '_, '_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, json: D) -> Result<(), D::Error> {
        json.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Seed<'_, '_, '_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a part of an answer")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<(), A::Error> {
        let Self(reader, part) = self;
        if let Part::Series = part {
            return reader.series(map);
        }
        while let Some(key) = map.next_key::<String>()? {
            match (part, key.as_str()) {
                (Part::Answer, "data") => map.next_value_seed(Seed(reader, Part::Data))?,
                (Part::Answer, "error") => {
                    reader.answer.error = map.next_value::<Option<String>>()?.filter(|text| !text.is_empty());
                }
                (Part::Answer, "warnings") => {
                    reader.answer.warnings.extend(map.next_value::<Option<Vec<String>>>()?.unwrap_or_default());
                }
                // VictoriaMetrics says so when one of its nodes is away.
                (Part::Answer, "isPartial") => {
                    let is_partial = map.next_value::<Option<bool>>()? == Some(true);
                    reader.answer.warnings.extend(is_partial.then(|| "the answer is partial".to_owned()));
                }
                (Part::Data, "result") => {
                    reader.answer.has_result = true;
                    map.next_value_seed(Seed(reader, Part::Result))?;
                }
                _ => drop(map.next_value::<IgnoredAny>()?),
            }
        }
        Ok(())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<(), A::Error> {
        match self {
            Self(reader, Part::Result) => while items.next_element_seed(Seed(reader, Part::Series))?.is_some() {},
            Self(reader, Part::Samples(id)) => {
                while let Some(sample) = items.next_element()? {
                    reader.sample(id, sample)?;
                }
            }
            _ => return Err(de::Error::custom("a list")),
        }
        Ok(())
    }

    fn visit_unit<E>(self) -> Result<(), E> {
        Ok(())
    }

    /// The result of a scalar query is a time and a value, with no series around them.
    fn visit_str<E>(self, _: &str) -> Result<(), E> {
        (self.0.answer.series, self.0.answer.nameless) = (1, 1);
        Ok(())
    }

    fn visit_f64<E>(self, _: f64) -> Result<(), E> {
        Ok(())
    }

    fn visit_u64<E>(self, _: u64) -> Result<(), E> {
        Ok(())
    }
}

impl Reader<'_, '_> {
    fn series<'de, A: MapAccess<'de>>(&mut self, mut map: A) -> Result<(), A::Error> {
        self.answer.series += 1;
        let (mut id, mut has_labels, mut early) = (None, false, Vec::new());
        while let Some(key) = map.next_key::<String>()? {
            match key.as_str() {
                "metric" => (id, has_labels) = (self.open(map.next_value()?)?, true),
                "values" if has_labels => map.next_value_seed(Seed(self, Part::Samples(id)))?,
                "values" => early = map.next_value()?,
                "value" => early.push(map.next_value()?),
                _ => drop(map.next_value::<IgnoredAny>()?),
            }
        }
        early.into_iter().try_for_each(|sample| self.sample(id, sample))
    }

    fn open<E: de::Error>(&mut self, mut labels: Labels) -> Result<Option<Id>, E> {
        let origin = self.origin.at(self.place.line.get());
        let Some(name) = labels.remove("__name__") else {
            self.answer.nameless += 1;
            return Ok(None);
        };
        if !Intake::is_known(&name) {
            self.intake.saw_unknown(&name, &origin);
            return Ok(None);
        }
        self.answer.known += 1;
        let id = self.intake.open(&name, labels, &origin).map_err(|error| self.fail(error))?;
        Ok(id.inspect(|&id| self.intake.store.get_mut(id).may_repeat = true))
    }

    #[inline]
    fn sample<E: de::Error>(&mut self, id: Option<Id>, (Number(at), Number(value)): (Number, Number)) -> Result<(), E> {
        self.place.stretch.set(0);
        let Some(id) = id else { return Ok(()) };
        let at: Time = epoch(at).ok_or_else(|| {
            self.fail(Error::Malformed(self.origin.at(self.place.line.get()), "a sample's time is no Unix time"))
        })?;
        self.intake.push(id, at, value);
        Ok(())
    }

    fn fail<E: de::Error>(&mut self, error: Error) -> E {
        self.failure = Some(error);
        E::custom("refused")
    }
}

/// Prometheus writes values as strings, so that they can be `NaN`.
struct Number(f64);

impl<'de> de::Deserialize<'de> for Number {
    #[inline]
    fn deserialize<D: Deserializer<'de>>(json: D) -> Result<Self, D::Error> {
        json.deserialize_any(Self(f64::NAN))
    }
}

impl Visitor<'_> for Number {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a number")
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Self, E> {
        text.parse().map(Self).map_err(E::custom)
    }

    fn visit_f64<E>(self, number: f64) -> Result<Self, E> {
        Ok(Self(number))
    }

    fn visit_u64<E>(self, number: u64) -> Result<Self, E> {
        Ok(Self(number as f64))
    }

    fn visit_i64<E>(self, number: i64) -> Result<Self, E> {
        Ok(Self(number as f64))
    }

    fn visit_unit<E>(self) -> Result<Self, E> {
        Ok(self)
    }
}
