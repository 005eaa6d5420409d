//! A TOML table, declared as a list of keys. Reading, writing and the schema all follow that list, in its order.

use toml_edit::Item;

use crate::document::Node;
use crate::error::Checked;
use crate::keys::{Key, Shape, key};

/// Declares a [`Table`] for a type that exists already. A row is `name => field`, and then any of [`Field`]'s rules,
/// such as `required("3")`. The row's one-line doc comment is the key's description in the schema.
macro_rules! keys {
    (static $table:ident: Table<$($type:ty),+> {
        $(#[doc = $doc:literal] $name:ident => $field:expr $(, $rule:ident($($argument:expr)?))*;)*
    }) => {
        pub(crate) static $table: std::sync::LazyLock<$crate::table::Table<$($type),+>> = std::sync::LazyLock::new(|| {
            type Row = $crate::table::Field<$($type),+>;
            $crate::table::Table::new(vec![$(Row::named($field, stringify!($name), $doc)$(.$rule($($argument)?))*),*])
        });
    };
}

/// Declares a struct, its defaults and its [`Table`]. Besides the rows of [`keys!`], it takes rows of the form
/// `name: Type = default => format`, each of which is both a key and a public field of the struct.
macro_rules! table {
    (
        #[doc = $about:literal]
        pub struct $struct:ident { $($(#[$meta:meta])* $field:ident: $field_type:ty = $initial:expr,)* }
        static $table:ident: Table<$($type:ty),+> {
            $(#[doc = $doc:literal] $name:ident $(: $key_type:ty = $default:expr)? => $format:expr
                $(, $rule:ident($($argument:expr)?))*;)*
        }
    ) => {
        #[doc = $about]
        #[derive(Clone, Debug, PartialEq)]
        pub struct $struct {
            $($(#[$meta])* pub $field: $field_type,)*
            $($(#[doc = $doc] pub $name: $key_type,)?)*
        }

        impl Default for $struct {
            fn default() -> Self {
                Self { $($field: $initial,)* $($($name: $default,)?)* }
            }
        }

        $crate::table::keys!(static $table: Table<$($type),+> {
            $(#[doc = $doc] $name => $format$(.at(|value| -> &mut $key_type { &mut value.$name }))?
                $(, $rule($($argument)?))*;)*
        });
    };
}
pub(crate) use {keys, table};

/// The keys that fill a `T`. `C` is whatever else some of them need, such as the topics' names.
pub(crate) struct Table<T, C: ?Sized = ()> {
    pub keys: Vec<Key>,
    fields: Vec<Field<T, C>>,
}

/// One key, with the way from its value to a `T` and back.
pub(crate) struct Field<T, C: ?Sized = ()> {
    key: Key,
    read: Option<Box<Read<T, C>>>,
    write: Box<Write<T, C>>,
    early: bool,
    /// Why the key has no effect on a value, for which it is then neither read nor written.
    pub ignored: Box<Ignored<T>>,
}

type Read<T, C> = dyn Fn(&mut T, &Node, &C) -> Checked<()> + Send + Sync;
type Write<T, C> = dyn Fn(&mut T, &C) -> Item + Send + Sync;
type Ignored<T> = dyn Fn(&T) -> Option<String> + Send + Sync;

impl<T: Clone, C: ?Sized> Table<T, C> {
    pub fn new(fields: Vec<Field<T, C>>) -> Self {
        Self { keys: fields.iter().map(|field| field.key).collect(), fields }
    }

    /// Lays the keys of `table` over the defaults in `value`. The caller checks for unknown keys.
    pub fn read(&self, value: &mut T, table: &Node, context: &C) -> Checked<()> {
        self.read_some(value, table, context, false)
    }

    /// The same for a table that may have no other keys.
    pub fn read_whole(&self, mut value: T, table: &Node, context: &C) -> Checked<T> {
        table.only(&self.keys)?;
        self.read(&mut value, table, context).map(|()| value)
    }

    /// Reads only the keys that are marked [`Field::early`].
    pub fn read_early(&self, value: &mut T, table: &Node, context: &C) -> Checked<()> {
        self.read_some(value, table, context, true)
    }

    /// Reads one entry, if it is one of these keys.
    pub fn read_entry(&self, value: &mut T, entry: &Node, context: &C) -> Option<Checked<()>> {
        let field = self.fields.iter().find(|field| field.key.name == entry.key && (field.ignored)(value).is_none())?;
        Some(field.read.as_ref()?(value, entry, context))
    }

    fn read_some(&self, value: &mut T, table: &Node, context: &C, only_early: bool) -> Checked<()> {
        for field in self.fields.iter().filter(|field| field.early || !only_early) {
            let Some(read) = &field.read else { continue };
            let given = table.get(field.key.name).is_some();
            if (given || field.key.required.is_some()) && (field.ignored)(value).is_none() {
                read(value, table.value_of(&field.key)?, context)?;
            }
        }
        Ok(())
    }

    /// A note for each key of `table` that has no effect on `value`.
    pub fn ignored(&self, value: &T, table: &Node) -> Vec<String> {
        let given = self.fields.iter().filter(|field| table.get(field.key.name).is_some());
        given.filter_map(|field| Some(format!("`{}` {}", field.key.name, (field.ignored)(value)?))).collect()
    }

    pub fn write(&self, value: &T, context: &C) -> toml_edit::Table {
        // A field has one accessor for reading and writing, which borrows mutably.
        let mut copy = value.clone();
        let fields = self.fields.iter().filter(|field| (field.ignored)(value).is_none());
        let items = fields.map(|field| (field.key.name, (field.write)(&mut copy, context)));
        items.filter(|(_, item)| !item.is_none()).collect()
    }
}

/// A key with its own ways of reading and writing, because they depend on other keys.
pub(crate) fn custom<T: 'static, C: ?Sized + 'static, I: Into<Item> + 'static>(
    shape: Shape,
    read: fn(&mut T, &Node, &C) -> Checked<()>,
    write: fn(&T, &C) -> Option<I>,
) -> Field<T, C> {
    Field { read: Some(Box::new(read)), ..section(shape, write) }
}

/// A table within a table, which is read apart from the keys around it because it depends on other tables.
pub(crate) fn section<T: 'static, C: ?Sized + 'static, I: Into<Item> + 'static>(
    shape: Shape,
    write: fn(&T, &C) -> Option<I>,
) -> Field<T, C> {
    Field::new(shape, None, Box::new(move |value, context| write(value, context).map_or(Item::None, I::into)))
}

impl<T, C: ?Sized> Field<T, C> {
    pub fn new(shape: Shape, read: Option<Box<Read<T, C>>>, write: Box<Write<T, C>>) -> Self {
        Self { key: key("", shape, ""), read, write, early: false, ignored: Box::new(|_| None) }
    }

    pub fn named(self, name: &'static str, doc: &'static str) -> Self {
        Self { key: key(name, self.key.shape, doc.trim()), ..self }
    }

    /// `example` is the value to suggest when the key is missing.
    pub fn required(self, example: &'static str) -> Self {
        Self { key: Key { required: Some(example), ..self.key }, ..self }
    }

    /// Marks a key that is read before the tables and properties within its own table.
    pub fn early(self) -> Self {
        Self { early: true, ..self }
    }
}
