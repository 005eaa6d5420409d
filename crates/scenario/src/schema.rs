use serde_json::{Map, Value, json};
use trace::{Figure, Verdict};

use crate::expectation::BOUNDS;
use crate::keys::{Key, Shape};
use crate::parameters::PARAMETERS;
use crate::scenario::TOP;
use crate::{Client, Definition, INCIDENTS, PropertyKind, broker_properties};

/// A JSON Schema (draft 7) by which editors complete and check scenarios.
pub fn json_schema() -> Value {
    let mut schema = table(&TOP.keys);
    schema["$schema"] = json!("http://json-schema.org/draft-07/schema#");
    schema["title"] = json!("rebalance-sim scenario");
    let clients = [Client::Librdkafka, Client::Java].into_iter().flat_map(Client::properties);
    let bounds = json!({ "anyOf": [{ "type": ["number", "string"] }, table(&BOUNDS.keys)] });
    let mut results: Map<_, _> = Figure::KEYS.iter().map(|&key| (key.to_owned(), reference("bounds"))).collect();
    results.insert(
        "verdict".to_owned(),
        json!({ "anyOf": [{ "enum": Verdict::ALL }, { "type": "array", "items": { "enum": Verdict::ALL } }] }),
    );
    let incidents = INCIDENTS.map(|name| (name.to_owned(), reference("expectations")));
    let limits: Map<_, _> = results.clone().into_iter().chain(incidents).collect();
    let drill = &mut schema["properties"]["drill"];
    *drill = json!({ "description": drill["description"], "properties": limits, "additionalProperties": false });
    for key in ["rate", "partitions"] {
        let by_topic = &mut schema["properties"]["import"]["properties"][key];
        *by_topic = json!({ "description": by_topic["description"], "type": ["number", "string", "array", "object"] });
    }
    // Under [import], the user's files give what a scenario otherwise requires.
    schema["if"] = json!({ "not": { "required": ["import"] } });
    schema["then"] = take_requirements(&mut schema);
    schema["definitions"] = json!({
        "time": { "anyOf": [{ "type": "string", "pattern": "^\\s*([0-9].*|none|never|forever)$" }, { "const": 0 }] },
        "length": { "anyOf": [reference("time"), table(&PARAMETERS.keys)] },
        "bounds": bounds,
        "expectations": { "type": "object", "properties": results, "additionalProperties": false },
        // Other keys stay open: a bare dotted name is nested tables, and many real properties have no effect here.
        "config": { "type": "object", "properties": clients.map(property).collect::<Map<_, _>>() },
    });
    schema
}

/// Moves `required` out of the top level, the topics and the pools, into a schema of its own.
fn take_requirements(schema: &mut Value) -> Value {
    let take = |table: &mut Value| json!({ "required": std::mem::replace(&mut table["required"], json!([])) });
    let mut rules = take(schema);
    for section in ["topics", "consumers"] {
        let each = take(&mut schema["properties"][section]["additionalProperties"]);
        rules["properties"][section] = json!({ "additionalProperties": each });
    }
    rules
}

fn reference(name: &str) -> Value {
    json!({ "allOf": [{ "$ref": format!("#/definitions/{name}") }] })
}

fn properties(keys: &[Key]) -> Map<String, Value> {
    let described = keys.iter().map(|key| {
        let mut schema = shape(key.shape);
        schema["description"] = json!(key.doc);
        (key.name.to_owned(), schema)
    });
    described.collect()
}

fn table(keys: &[Key]) -> Value {
    let required: Vec<_> = keys.iter().filter(|key| key.required.is_some()).map(|key| key.name).collect();
    json!({ "type": "object", "properties": properties(keys), "required": required, "additionalProperties": false })
}

fn shape(shape: Shape) -> Value {
    let list = |items: Value| json!({ "type": "array", "items": items });
    let by_partition = |types: &[&str], each: &str| {
        let (each, names) = (json!({ "type": each, "minimum": 0 }), json!({ "pattern": "^[0-9]+$" }));
        json!({ "type": types, "minimum": 0, "items": each, "additionalProperties": each, "propertyNames": names })
    };
    match shape {
        Shape::Text => json!({ "type": "string" }),
        Shape::Flag => json!({ "type": "boolean" }),
        Shape::Whole => json!({ "type": "integer", "minimum": 0 }),
        Shape::Number => json!({ "type": "number", "minimum": 0 }),
        Shape::Time => reference("time"),
        Shape::Distribution => reference("length"),
        Shape::Size => json!({ "type": ["string", "number"] }),
        Shape::Amount => json!({ "type": ["string", "integer"], "pattern": "^[0-9]+%?$" }),
        Shape::Count => json!({ "type": ["integer", "string"], "minimum": 1 }),
        Shape::Backlog => by_partition(&["integer", "array", "object"], "integer"),
        Shape::Names => json!({ "type": ["string", "array"], "items": { "type": "string" } }),
        Shape::Numbers => by_partition(&["array", "object"], "number"),
        Shape::Rate(file) => {
            let pair = json!([reference("time"), { "type": "number" }]);
            let step = json!({ "type": "array", "items": pair, "minItems": 2, "maxItems": 2 });
            json!({ "anyOf": [{ "type": "number", "minimum": 0 }, list(step), table(file)] })
        }
        Shape::Holds => json!({ "type": "object", "additionalProperties": list(json!({ "type": "integer" })) }),
        Shape::Choice(words) => json!({ "enum": words }),
        Shape::Table(keys) => table(keys),
        Shape::Named(keys) => json!({ "type": "object", "additionalProperties": table(keys) }),
        Shape::List(keys) => list(table(keys)),
        Shape::ConsumerProperties => reference("config"),
        Shape::Broker(own) => {
            let all: Map<_, _> = properties(own).into_iter().chain(broker_properties().iter().map(property)).collect();
            json!({ "type": "object", "properties": all })
        }
        Shape::Expectations => reference("expectations"),
    }
}

fn property(definition: &Definition) -> (String, Value) {
    let examples = |words: &[&str]| json!({ "type": ["string", "array"], "examples": words });
    let mut schema = match definition.kind {
        PropertyKind::Whole(min, _) => json!({ "type": ["integer", "string"], "minimum": min }),
        PropertyKind::Flag => json!({ "type": ["boolean", "string"] }),
        PropertyKind::Text => examples(&["{member}"]),
        PropertyKind::Word(words) | PropertyKind::Words(words) => {
            examples(&words.iter().map(|word| word.0).collect::<Vec<_>>())
        }
        PropertyKind::OffsetReset => examples(&["earliest", "latest", "none", "by_duration:PT1H"]),
        PropertyKind::Assignors { .. } => examples(&["range", "roundrobin", "sticky", "cooperative-sticky"]),
        PropertyKind::RemoteAssignor | PropertyKind::RemoteAssignors => examples(&["uniform", "range"]),
    };
    schema["description"] =
        json!(definition.default.map_or("Unset by default.".to_owned(), |value| format!("Default {value}.")));
    (definition.name.to_owned(), schema)
}
