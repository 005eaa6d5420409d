//! The kinds of value that keys share.

use std::fmt::Display;
use std::ops::RangeInclusive;

use toml_edit::Item;
use trace::Time;

use crate::document::Node;
use crate::error::Checked;
use crate::keys::{Shape, Words};
use crate::table::{Field, Table};
use crate::write;

/// How one kind of value is read, written and described in the schema. [`Item::None`] leaves its key out.
pub(crate) struct Format<V> {
    shape: Shape,
    read: Box<Read<V>>,
    write: Box<dyn Fn(&V) -> Item + Send + Sync>,
}

type Read<V> = dyn Fn(&Node) -> Checked<V> + Send + Sync;

impl<V: 'static> Format<V> {
    pub fn new<I: Into<Item>>(
        shape: Shape,
        read: impl Fn(&Node) -> Checked<V> + Send + Sync + 'static,
        write: impl Fn(&V) -> I + Send + Sync + 'static,
    ) -> Self {
        Self { shape, read: Box::new(read), write: Box::new(move |value| write(value).into()) }
    }

    /// A key whose value is stored in `place`.
    pub fn at<T: 'static, C: ?Sized>(self, place: fn(&mut T) -> &mut V) -> Field<T, C> {
        let Self { shape, read, write } = self;
        let read = move |value: &mut T, node: &Node, _: &C| read(node).map(|read| *place(value) = read);
        Field::new(shape, Some(Box::new(read)), Box::new(move |value, _| write(place(value))))
    }

    /// The same format with another reader, such as a stricter one.
    pub fn read_by(self, read: fn(&Node) -> Checked<V>) -> Self {
        Self { read: Box::new(read), ..self }
    }

    /// Adds a check on a value that has been read, such as one across the keys of a table.
    pub fn checked(self, check: fn(&V, &Node) -> Checked<()>) -> Self {
        let read = self.read;
        Self { read: Box::new(move |node| read(node).and_then(|value| check(&value, node).map(|()| value))), ..self }
    }

    /// For a key with no default.
    pub fn optional(self) -> Format<Option<V>> {
        let Self { shape, read, write } = self;
        Format::new(shape, move |node| read(node).map(Some), move |value| value.as_ref().map_or(Item::None, &write))
    }
}

pub(crate) fn text() -> Format<String> {
    Format::new(Shape::Text, |node| node.text().map(str::to_owned), String::clone)
}

pub(crate) fn flag() -> Format<bool> {
    Format::new(Shape::Flag, Node::flag, |&flag| flag)
}

pub(crate) fn whole<V>(range: RangeInclusive<V>) -> Format<V>
where
    V: TryFrom<i128> + Into<i128> + PartialOrd + Display + Copy + Send + Sync + 'static,
{
    Format::new(Shape::Whole, move |node| node.whole(range.clone()), |&whole| write::whole(whole))
}

pub(crate) fn number(range: RangeInclusive<f64>) -> Format<f64> {
    Format::new(Shape::Number, move |node| node.number(range.clone()), |&number| write::number(number))
}

/// From 0 to 1, or a percentage.
pub(crate) fn share() -> Format<f64> {
    Format::new(Shape::Size, Node::share, |&share| write::number(share))
}

pub(crate) fn time() -> Format<Time> {
    Format::new(Shape::Time, Node::time, |&time| write::time(time))
}

/// A time of at least 1 ms.
pub(crate) fn interval() -> Format<Time> {
    time().read_by(Node::interval)
}

/// A time of at least 1 ms, or `"none"`.
pub(crate) fn limit() -> Format<Option<Time>> {
    time().optional().read_by(Node::limit)
}

/// Of several words with one meaning, the first is written.
pub(crate) fn choice<V: Copy + PartialEq + Sync>(words: Words<'static, V>) -> Format<V> {
    let shape = Shape::Choice(Vec::from_iter(words.iter().map(|&(word, _)| word)).leak());
    let word = |value: &V| words.iter().find(|(_, meaning)| meaning == value).map_or("", |(word, _)| word);
    Format::new(shape, |node| node.choice(words), word)
}

/// A table within a table. Keys that it leaves out keep their values from `default`.
pub(crate) fn nested<V: Clone + Send + Sync>(table: &'static Table<V>, default: V) -> Format<V> {
    let read = move |node: &Node| table.read_whole(default.clone(), node, &());
    Format::new(Shape::Table(&table.keys), read, |value| table.write(value, &()))
}
