//! Files that were dropped on the page, as a scenario.

use import::{Error, Files, Options};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::Problems;

#[derive(Deserialize)]
pub(crate) struct Dropped {
    /// Each one's name and length.
    files: Vec<(String, usize)>,
    group: Option<String>,
    profile: Option<String>,
    workload: Option<String>,
    selector: Option<String>,
}

impl Dropped {
    /// Where the files leave a choice, the answer asks for it.
    pub fn import(self, mut bytes: &[u8]) -> Result<Value, Problems> {
        let Self { files: named, group, profile, workload, selector } = self;
        let selectors = selector.iter().map(|text| text.parse().map_err(Problems::of)).collect::<Result<_, _>>()?;
        let options = Options { group, profile, workload, selectors, ..Options::default() };
        let mut files = Files::new(&options);
        let read = named
            .iter()
            .try_for_each(|(name, length)| files.read(name, bytes.split_off(..*length).unwrap_or_default()));
        let ask = |key, known: &[String]| Ok(json!({ "choice": { "key": key, "known": known } }));
        match read.and_then(|()| files.import()) {
            Ok(imported) => {
                let remarks = anstream::adapter::strip_str(&library::import::remarks(&imported)).to_string();
                let assumed = &imported.scenario.assumed;
                Ok(
                    json!({ "text": imported.text, "name": imported.scenario.name, "remarks": remarks, "assumed": assumed }),
                )
            }
            Err(Error::Scenario(name, text)) if named.len() == 1 => {
                Ok(json!({ "text": text, "name": name.trim_end_matches(".toml"), "is_scenario": true }))
            }
            Err(Error::Groups { known, .. }) if !known.is_empty() => ask("group", &known),
            Err(Error::Profiles { known, .. }) => ask("profile", &[known, vec!["default".to_owned()]].concat()),
            Err(Error::Workloads { known, .. }) if !known.is_empty() => ask("workload", &known),
            Err(Error::Clusters { selector, .. }) => ask("selector", &[selector]),
            Err(error) => {
                Err(Problems::of(error.help().map_or_else(|| error.to_string(), |help| format!("{error}; {help}"))))
            }
        }
    }
}
