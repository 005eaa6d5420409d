//! The scenarios that are built into the binary.

use std::io;

use include_dir::{Dir, include_dir};
use library::Error;
use scenario::Draft;

static SCENARIOS: Dir = include_dir!("$CARGO_MANIFEST_DIR/scenarios");

/// One file of `scenarios/`.
#[derive(Clone, Copy, Debug)]
pub struct Example {
    /// The stem of the file's name.
    pub name: &'static str,
    pub text: &'static str,
}

impl Example {
    /// The scenario, ready to be changed or [checked](Draft::check).
    pub fn draft(&self) -> Result<Draft, scenario::Error> {
        let beside = |name: &str| {
            let text = SCENARIOS.get_file(name).and_then(|file| file.contents_utf8());
            text.map(str::to_owned).ok_or(io::ErrorKind::NotFound.into())
        };
        Draft::parse_with(&format!("{}.toml", self.name), self.text, beside)
    }
}

/// All bundled scenarios, in order of name.
pub fn all() -> Vec<Example> {
    let examples = SCENARIOS.files().filter_map(|file| {
        Some(Example { name: file.path().to_str()?.strip_suffix(".toml")?, text: file.contents_utf8()? })
    });
    let mut examples: Vec<Example> = examples.collect();
    examples.sort_by_key(|example| example.name);
    examples
}

/// The bundled scenario with this name. A name that ends in `.toml` means a file, and finds nothing.
pub fn find(name: &str) -> Option<Example> {
    all().into_iter().find(|example| example.name.eq_ignore_ascii_case(name))
}

pub(crate) fn unknown(name: &str, kind: &str) -> Error {
    let error = Error::bad_input(format_args!("there is no {kind} named `{name}`"));
    let stem = std::path::Path::new(name).file_stem().unwrap_or_default().to_string_lossy();
    match scenario::suggest(&stem, all().into_iter().map(|example| example.name)) {
        Some(near) => {
            error.help(format_args!("did you mean the bundled `{near}`? `rebalance-sim examples` lists them all"))
        }
        None => error.help("`rebalance-sim examples` lists the bundled scenarios"),
    }
}
