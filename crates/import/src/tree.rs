//! YAML and JSON as one tree that knows its lines. Scalars stay text, so `no` and `010` are what the user wrote.

use std::collections::BTreeMap;
use std::rc::Rc;

use granit_parser::{Event, Parser, ScalarStyle};
use jsonc_parser::ast;
use jsonc_parser::common::Ranged;

/// The most values that a file may have, with its aliases written out.
const MOST_NODES: usize = 2_000_000;
const DEEPEST: usize = 100;

#[derive(Debug)]
pub(crate) struct Node {
    pub line: u64,
    pub content: Content,
    size: usize,
    depth: usize,
}

#[derive(Debug)]
pub(crate) enum Content {
    Null,
    Text(String),
    /// A `|` scalar, whose lines are the file's own.
    Lines(String),
    List(Vec<Rc<Node>>),
    /// Of two equal keys, the later counts.
    Map(Vec<(String, Rc<Node>)>),
}

/// The line, and what is wrong there. A parser's own message may quote the file, so it is never passed on.
#[derive(Debug)]
pub(crate) struct Malformed(pub u64, pub &'static str);

impl Node {
    fn new(line: u64, content: Content) -> Result<Rc<Self>, Malformed> {
        let measure = |(size, depth): (usize, usize), child: &Node| (size + child.size, depth.max(child.depth + 1));
        let (size, depth) = match &content {
            Content::List(items) => items.iter().map(|item| &**item).fold((1, 0), measure),
            Content::Map(pairs) => pairs.iter().map(|pair| &*pair.1).fold((1, 0), measure),
            Content::Text(text) | Content::Lines(text) => (1 + text.len() / 32, 0),
            Content::Null => (1, 0),
        };
        if size > MOST_NODES || depth > DEEPEST {
            return Err(Malformed(line, "the file has more than 2,000,000 values or 100 levels"));
        }
        Ok(Rc::new(Self { line, content, size, depth }))
    }

    /// The value at a dotted path, unless it is null.
    pub fn get(&self, path: &str) -> Option<&Self> {
        path.split('.').try_fold(self, Self::child)
    }

    pub fn child(&self, key: &str) -> Option<&Self> {
        let (_, node) = self.pairs().rfind(|pair| pair.0 == key)?;
        (!matches!(node.content, Content::Null)).then_some(node)
    }

    pub fn text(&self) -> Option<&str> {
        match &self.content {
            Content::Text(text) | Content::Lines(text) => Some(text),
            _ => None,
        }
    }

    pub fn text_at(&self, path: &str) -> Option<&str> {
        self.get(path)?.text().map(str::trim)
    }

    pub fn items(&self, path: &str) -> impl Iterator<Item = &Self> + use<'_> {
        self.shared_items(path).iter().map(|item| &**item)
    }

    pub fn shared_items(&self, path: &str) -> &[Rc<Self>] {
        match self.get(path).map(|node| &node.content) {
            Some(Content::List(items)) => items,
            _ => &[],
        }
    }

    pub fn pairs(&self) -> impl DoubleEndedIterator<Item = (&str, &Self)> {
        self.shared_pairs().iter().map(|(key, node)| (key.as_str(), &**node))
    }

    pub fn shared_pairs(&self) -> &[(String, Rc<Self>)] {
        if let Content::Map(pairs) = &self.content { pairs } else { &[] }
    }
}

/// A list or a map that has not ended yet.
struct Open {
    line: u64,
    anchor: usize,
    children: Vec<Rc<Node>>,
}

pub(crate) fn yaml(text: &str) -> Result<Vec<Rc<Node>>, Malformed> {
    let mut documents = Vec::new();
    let mut open: Vec<Open> = Vec::new();
    let mut anchors = BTreeMap::new();
    let mut size = 0;
    for event in Parser::new_from_str(text) {
        let (event, span) = event.map_err(|error| invalid_yaml(text, error.marker().line()))?;
        let line = span.start.line() as u64;
        let (node, anchor) = match event {
            Event::SequenceStart { anchor_id, .. } | Event::MappingStart { anchor_id, .. } => {
                open.push(Open { line, anchor: anchor_id, children: Vec::new() });
                continue;
            }
            Event::SequenceEnd { .. } | Event::MappingEnd { .. } => {
                let Open { line, anchor, children } = open.pop().expect("the parser pairs starts and ends");
                let is_list = matches!(event, Event::SequenceEnd { .. });
                (Node::new(line, if is_list { Content::List(children) } else { mapping(&children) })?, anchor)
            }
            Event::Scalar { value, style, anchor_id, .. } => {
                let content = match style {
                    ScalarStyle::Plain { .. } if matches!(&*value, "" | "~" | "null") => Content::Null,
                    ScalarStyle::Literal { .. } => Content::Lines(value.into_owned()),
                    _ => Content::Text(value.into_owned()),
                };
                (Node::new(line, content)?, anchor_id)
            }
            Event::Alias { anchor_id, .. } => {
                (Rc::clone(anchors.get(&anchor_id).ok_or(Malformed(line, "this alias is inside its own anchor"))?), 0)
            }
            _ => continue,
        };
        // Counted as they come, since aliases can fill memory long before their document ends.
        size += if anchor == 0 && Rc::strong_count(&node) > 1 { node.size } else { 1 };
        if size > MOST_NODES {
            return Err(Malformed(line, "the file has more than 2,000,000 values"));
        }
        if anchor != 0 {
            anchors.insert(anchor, Rc::clone(&node));
        }
        open.last_mut().map_or(&mut documents, |parent| &mut parent.children).push(node);
    }
    Ok(documents)
}

fn invalid_yaml(text: &str, line: usize) -> Malformed {
    let has_tab =
        text.lines().nth(line.saturating_sub(1)).is_some_and(|line| line.trim_start_matches(' ').starts_with('\t'));
    let problem = match () {
        () if has_tab => "this is not valid YAML: indent with spaces, not tabs",
        () if text.starts_with("```") => "this is not valid YAML: take out the Markdown fence",
        () if text.contains('\u{a0}') => "this is not valid YAML: the file has no-break spaces, here or above",
        () => "this is not valid YAML",
    };
    Malformed(line as u64, problem)
}

/// `children` are keys and values in turn. What `<<` merges in comes first, so that the map's own keys win.
fn mapping(children: &[Rc<Node>]) -> Content {
    let (mut pairs, mut own) = (Vec::new(), Vec::new());
    for [key, value] in children.as_chunks().0 {
        match (key.text(), &value.content) {
            (Some("<<"), Content::Map(merged)) => pairs.extend_from_slice(merged),
            (Some("<<"), Content::List(maps)) => {
                for map in maps.iter().rev() {
                    if let Content::Map(merged) = &map.content {
                        pairs.extend_from_slice(merged);
                    }
                }
            }
            (Some(key), _) => own.push((key.to_owned(), Rc::clone(value))),
            // Spring's `[a.b]: 1`, without the quotes that it should have.
            (None, _) => {
                if let Content::List(items) = &key.content {
                    own.extend(items.first().and_then(|item| item.text()).map(|key| (key.into(), Rc::clone(value))));
                }
            }
        }
    }
    pairs.append(&mut own);
    Content::Map(pairs)
}

/// JSON as .NET reads it, with comments and trailing commas.
pub(crate) fn json(text: &str) -> Result<Vec<Rc<Node>>, Malformed> {
    let parsed = jsonc_parser::parse_to_ast(text, &Default::default(), &Default::default())
        .map_err(|error| Malformed(error.line_display() as u64, "this is not valid JSON"))?;
    let line_ends: Vec<usize> = text.match_indices('\n').map(|(offset, _)| offset).collect();
    parsed.value.iter().map(|value| from_json(value, &line_ends)).collect()
}

fn from_json(value: &ast::Value, line_ends: &[usize]) -> Result<Rc<Node>, Malformed> {
    let content = match value {
        ast::Value::NullKeyword(_) => Content::Null,
        ast::Value::StringLit(string) => Content::Text(string.value.to_string()),
        ast::Value::NumberLit(number) => Content::Text(number.value.to_owned()),
        ast::Value::BooleanLit(boolean) => Content::Text(boolean.value.to_string()),
        ast::Value::Array(array) => {
            Content::List(array.elements.iter().map(|item| from_json(item, line_ends)).collect::<Result<_, _>>()?)
        }
        ast::Value::Object(object) => {
            let pair = |pair: &ast::ObjectProp| Ok((pair.name.as_str().to_owned(), from_json(&pair.value, line_ends)?));
            Content::Map(object.properties.iter().map(pair).collect::<Result<_, _>>()?)
        }
    };
    Node::new(1 + line_ends.partition_point(|&end| end < value.start()) as u64, content)
}
