//! A few fields of a YAML file, nested under their parents.

use std::collections::BTreeMap;

#[derive(Default)]
pub(super) struct Yaml {
    lines: Vec<String>,
    maps: BTreeMap<String, Yaml>,
}

impl Yaml {
    /// Puts a line under a dotted path. A part that starts with `- ` opens an item of a list.
    pub fn add(&mut self, path: &str, line: String) {
        let map = path.split_terminator('.').fold(self, |map, key| map.maps.entry(key.to_owned()).or_default());
        if !map.lines.contains(&line) {
            map.lines.push(line);
        }
    }

    pub fn lines(&self) -> Vec<String> {
        let mut lines = self.lines.clone();
        for (key, map) in &self.maps {
            lines.push(if key.starts_with("- ") { key.clone() } else { format!("{key}:") });
            lines.extend(map.lines().iter().map(|line| format!("  {line}")));
        }
        lines
    }
}
