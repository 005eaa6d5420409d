//! The settings that reach a container: its variables, its arguments and the files mounted in it.

use std::collections::BTreeMap;

use super::object::{Manifests, Object};
use crate::config::document::{self, Document, Entry, LONGEST_VALUE, Location};
use crate::config::{Settings, is_secret};
use crate::evidence::{Evidence, name};
use crate::tree::{self, Content, Node};
use crate::{Error, Origin, pattern};

pub(super) fn settings(
    container: &Node,
    object: &Object,
    all: &Manifests,
    evidence: &mut Evidence,
) -> Result<Settings, Error> {
    let mut environment = vec![Entry::new("HOSTNAME", "{member}", Origin::default())];
    for source in container.items("envFrom") {
        let Some(map) = source.text_at("configMapRef.name").and_then(name) else { continue };
        match all.config_map(map, object) {
            Some(map) => environment.extend(variables(map, source.text_at("prefix").unwrap_or(""), evidence)),
            None => object
                .not_modelled(source, &format!("variables come from {}, and may replace any setting", absent(map))),
        }
        object.take_all(source, &["configMapRef.name", "configMapRef.optional", "prefix"]);
    }
    let mut values: BTreeMap<String, _> = environment.iter().map(|one| (one.key.clone(), one.value.clone())).collect();
    for variable in container.items("env") {
        let Some(key) = variable.text_at("name") else { continue };
        let (value, origin) = value_of(variable, object, all, &values, evidence);
        ["name", "value"].iter().filter_map(|key| variable.get(key)).for_each(|node| object.hand_over(node));
        for (_, source) in variable.get("valueFrom").into_iter().flat_map(Node::pairs) {
            let known = ["name", "key", "optional", "fieldPath", "apiVersion", "resource", "divisor", "containerName"];
            known.iter().filter_map(|key| source.get(key)).for_each(|node| object.hand_over(node));
        }
        values.insert(key.to_owned(), value.clone());
        environment.push(Entry { key: key.to_owned(), value, origin });
    }

    let commands = ["command", "args"].iter().filter_map(|key| container.get(key));
    add_options(&mut environment, commands, object, |word| expand(word, &values));

    let mut documents = Vec::new();
    for volume in object.node.items("spec.template.spec.volumes") {
        if container.items("volumeMounts").any(|mount| mount.text_at("name") == volume.text_at("name")) {
            let maps =
                volume.items("projected.sources").chain([volume]).filter_map(|one| one.text_at("configMap.name"));
            for map in maps.filter_map(name) {
                match all.config_map(map, object) {
                    Some(map) => documents.extend(files(map, evidence)?),
                    None => {
                        let how = format!("files come from {}, and may replace any setting", absent(map));
                        evidence
                            .account
                            .not_modelled(&(&object.origin_of(volume), "spec.template.spec.volumes.configMap"), how);
                    }
                }
            }
        }
    }
    Ok(Settings { documents, environment, ..Settings::default() })
}

/// Adds the settings in the variables that hold options, and in the command. As in Spring, arguments beat system
/// properties, which beat variables.
pub(super) fn add_options<'a>(
    environment: &mut Vec<Entry>,
    commands: impl Iterator<Item = &'a Node>,
    object: &Object,
    expand: impl Fn(&str) -> String,
) {
    let mut extra = Vec::new();
    for Entry { key, value, origin } in &*environment {
        let Ok(value) = value else { continue };
        if key == "SPRING_APPLICATION_JSON" {
            let location = Location { first: origin.clone(), has_lines: false };
            extra.extend(
                tree::json(value).iter().flatten().flat_map(|tree| Document::from_tree("", tree, &location).entries),
            );
        } else if key.ends_with("_OPTS") || key.ends_with("_OPTIONS") || key.ends_with("_ARGS") {
            extra.extend(options(value.split_whitespace().map(|word| (word.to_owned(), origin.clone()))));
        }
    }
    let mut words = Vec::new();
    for command in commands {
        let items = if let Content::List(items) = &command.content { &items[..] } else { &[] };
        for part in items.iter().map(|item| &**item).chain([command]) {
            words.extend(
                part.text().unwrap_or("").split_whitespace().map(|word| (expand(word), object.origin_of(part))),
            );
        }
        let may_wait = words
            .iter()
            .any(|(word, _)| pattern!(r"^(?:sleep|until|while)$|wait-for|^-[A-Za-z]$").is_match(word) && word != "-c");
        match may_wait || words.windows(2).any(|pair| is_positional(&pair[0].0, &pair[1].0)) {
            true => object.not_modelled(
                command,
                "only its `--key=value` and `-Dkey=value` are read; the rest may set more, or delay the start",
            ),
            false => object.take(command),
        }
    }
    extra.extend(options(words.into_iter()));
    environment.append(&mut extra);
}

/// Whether a word of a command is neither an option, nor an option's value, nor the program.
fn is_positional(before: &str, word: &str) -> bool {
    let is_value = before.starts_with("--") && !before.contains('=');
    let known = pattern!(r"^-|=|^(?:exec|java|python3?|node|dotnet|\\)$|^\.?/|\.(?:jar|py|js|dll|sh)$");
    !is_value && !known.is_match(word)
}

fn absent(map: &str) -> String {
    format!("ConfigMap {map}, which is not among the files")
}

type Values = BTreeMap<String, Result<String, String>>;

fn value_of(
    variable: &Node,
    object: &Object,
    all: &Manifests,
    values: &Values,
    evidence: &mut Evidence,
) -> (Result<String, String>, Origin) {
    let here = object.origin_of(variable.get("value").unwrap_or(variable));
    let Some(from) = variable.get("valueFrom") else {
        return (Ok(expand(variable.text_at("value").unwrap_or(""), values)), here);
    };
    let value = if let Some(map) = from.text_at("configMapKeyRef.name").and_then(name) {
        let Some(map) = all.config_map(map, object) else { return (Err(absent(map)), here) };
        evidence.account.take(map);
        let key = from.text_at("configMapKeyRef.key").filter(|key| !is_secret(key));
        match key.and_then(|key| map.node.get("data")?.child(key)) {
            Some(value) => return (Ok(value.text().unwrap_or("").trim().to_owned()), map.origin_of(value)),
            None => Err(format!("a key that cannot be read from ConfigMap {}", map.name)),
        }
    } else if let Some(field) = from.text_at("fieldRef.fieldPath") {
        let is_name = field == "metadata.name" || field.contains("pod-name") || field.contains("pod-index");
        if is_name { Ok("{member}".to_owned()) } else { Err("a field of the running pod".to_owned()) }
    } else {
        Err("a Secret, which is never read".to_owned())
    };
    (value, here)
}

/// `$(NAME)` is an earlier variable.
fn expand(text: &str, values: &Values) -> String {
    let (mut expanded, mut done) = (String::new(), 0);
    for reference in pattern!(r"\$\(([\w.-]+)\)").captures_iter(text) {
        let (key, span) = (&reference[1], reference.get_match());
        expanded += &text[done..span.start()];
        done = span.end();
        match values.get(key) {
            Some(Ok(value)) if !is_secret(key) && expanded.len() < LONGEST_VALUE => expanded += value,
            // It may be one word of many, as in JAVA_OPTS. As a placeholder it spoils only its own setting.
            _ => expanded += &format!("${{{key}}}"),
        }
    }
    expanded + &text[done..]
}

/// `-Dkey=value`, `--key=value`, `--key value`, and the `key=value` after a flag such as `--consumer-property`.
fn options(words: impl Iterator<Item = (String, Origin)>) -> Vec<Entry> {
    let (mut entries, mut flag) = (Vec::new(), None::<String>);
    for (word, origin) in words {
        let word = word.replace(['"', '\''], "");
        let bare = word.strip_prefix("-D").or(word.strip_prefix("--"));
        match (bare.unwrap_or(&word).split_once('='), flag.take()) {
            (Some((key, value)), _) => entries.push(Entry::new(key, value, origin)),
            (None, Some(key)) if !word.starts_with('-') => entries.push(Entry::new(&key, &word, origin)),
            (None, _) => flag = bare.map(str::to_owned),
        }
    }
    entries
}

pub(super) fn data(map: &Object) -> impl Iterator<Item = (&str, &Node, &str)> {
    map.node.get("data").into_iter().flat_map(Node::pairs).filter_map(|(key, node)| Some((key, node, node.text()?)))
}

fn is_file(key: &str) -> bool {
    pattern!(r"(?i)\.(?:properties|ya?ml|json|ini|conf|config|cfg|env|toml)$").is_match(key)
}

pub(super) fn variables(map: &Object, prefix: &str, evidence: &mut Evidence) -> Vec<Entry> {
    evidence.account.take(map);
    let variables = data(map).filter(|(key, ..)| !is_file(key));
    variables.map(|(key, node, text)| Entry::new(&format!("{prefix}{key}"), text, map.origin_of(node))).collect()
}

pub(super) fn files(map: &Object, evidence: &mut Evidence) -> Result<Vec<Document>, Error> {
    evidence.account.take(map);
    let mut documents = Vec::new();
    // Other programs' files, such as dashboards, need not even parse.
    let may_matter = |text: &str| pattern!(r"(?i)kafka|group.?id|max.?poll|session.?timeout|spring").is_match(text);
    for (key, node, text) in data(map).filter(|&(key, _, text)| is_file(key) || text.trim().contains('\n')) {
        let place = (&map.origin_of(node), key);
        if !may_matter(text) && !key.starts_with("app") {
            evidence.account.no_effect(&place, "this file says nothing of Kafka");
            continue;
        }
        let location = Location { first: map.origin_of(node), has_lines: matches!(node.content, Content::Lines(_)) };
        match document::parse(key, text, &location) {
            Ok(parsed) => documents.extend(parsed.into_documents(key, &location)),
            Err(error) if key.starts_with("app") => return Err(error),
            Err(_) => evidence.account.not_modelled(&place, "this file cannot be parsed, and may hold any setting"),
        }
    }
    Ok(documents)
}
