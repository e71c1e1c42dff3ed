//! Fits a YAML tree to the schema of a type.
//!
//! serde stops at the first mistake and forgets positions. So the tree is checked against the
//! type's JSON Schema, which is also what editors get, and only what fits is handed to serde.

use std::{borrow::Cow, collections::HashSet, ops::Deref};

use anyhow::Result;
use schemars::{JsonSchema, Schema, SchemaGenerator, generate::SchemaSettings, json_schema};
use serde::{Deserialize, Deserializer, de::DeserializeOwned};
use serde_json::{Map, Value, json};

use super::{
    problems::{Problems, Span},
    yaml::{Shape, YamlNode},
};
use crate::{
    base::{mistake::choices, text::key_name},
    model::axis::Axis,
};

/// A scalar as it was typed.
#[derive(Clone, Debug, Deserialize)]
pub struct Text {
    pub text: String,
    pub at: Span,
}

/// A list, or one item without brackets.
#[derive(Debug)]
pub struct List<T> {
    items: Vec<T>,
    pub has_brackets: bool,
}

/// A map whose keys are the user's own.
#[derive(Debug, Deserialize)]
pub struct Entries<T> {
    pub entries: Vec<(Text, T)>,
    pub at: Span,
}

/// Shell commands, or keys that say more.
#[derive(Debug, Deserialize)]
#[serde(untagged)]
pub enum CommandsOr<T> {
    Commands(List<Text>),
    Keys(T),
}

pub(crate) fn schema<T: JsonSchema>() -> Value {
    let settings = SchemaSettings::draft07().with(|settings| settings.inline_subschemas = true);
    settings.into_generator().into_root_schema_for::<T>().to_value()
}

/// Whatever does not fit is reported and left out.
pub(crate) fn read<T: JsonSchema + DeserializeOwned>(
    node: &YamlNode,
    problems: &mut Problems,
) -> Option<T> {
    let fitted = fit(node, &schema::<T>(), "the file", problems)?;
    Some(T::deserialize(fitted).expect("what fits the schema fits the type"))
}

fn allows(schema: &Value, kind: &str) -> bool {
    let kinds = &schema["type"];
    kinds == kind || kinds.as_array().is_some_and(|kinds| kinds.iter().any(|other| other == kind))
}

fn suits(schema: &Value, shape: &Shape) -> bool {
    match (schema["anyOf"].as_array(), shape) {
        (Some(forms), _) => forms.iter().any(|form| suits(form, shape)),
        (None, Shape::List(_)) => allows(schema, "array"),
        (None, Shape::Map(_)) => allows(schema, "object"),
        (None, _) => allows(schema, "string"),
    }
}

fn fit(node: &YamlNode, schema: &Value, name: &str, problems: &mut Problems) -> Option<Value> {
    if let Some(forms) = schema["anyOf"].as_array() {
        let form = forms.iter().find(|form| suits(form, &node.shape));
        let form = form.or(forms.iter().find(|form| !allows(form, "array")));
        return fit(node, form.unwrap_or(&forms[0]), name, problems);
    }
    let text = match &node.shape {
        Shape::List(items) if allows(schema, "array") => {
            let items = items.iter().filter_map(|item| fit(item, &schema["items"], name, problems));
            return Some(items.collect());
        }
        Shape::Map(entries) if allows(schema, "object") => {
            return Some(fit_map(node.at, entries, schema, name, problems));
        }
        Shape::Null if allows(schema, "string") => "",
        Shape::Text(text) if allows(schema, "boolean") => text,
        _ => {
            let (wanted, help) = if allows(schema, "object") {
                ("keys with values", "write `key: value`, with a space after the colon")
            } else {
                ("a plain value", "if this is text that holds `: ` or brackets, put it in quotes")
            };
            problems.add(node.at, format!("{name} takes {wanted} here"), help);
            return None;
        }
    };
    let lower = text.trim().to_lowercase();
    if !allows(schema, "string") {
        let truth = ["true", "yes", "on"].contains(&lower.as_str());
        if !truth && !["false", "no", "off"].contains(&lower.as_str()) {
            problems.add(node.at, format!("{name} cannot be `{text}`"), "write true or false");
            return None;
        }
        return Some(truth.into());
    }
    let Some(words) = schema["enum"].as_array() else {
        return Some(json!({"text": text, "at": node.at}));
    };
    let words: Vec<_> = words.iter().filter_map(Value::as_str).collect();
    if !words.contains(&lower.as_str()) {
        problems.add(node.at, format!("{name} cannot be `{text}`"), choices(&lower, &words));
        return None;
    }
    Some(json!({"text": lower, "at": node.at}))
}

fn fit_map(
    at: Span,
    entries: &[(YamlNode, YamlNode)],
    schema: &Value,
    name: &str,
    problems: &mut Problems,
) -> Value {
    let mut seen = HashSet::new();
    let mut fields = Map::new();
    let mut free = Vec::new();
    let free_schema = Some(&schema["additionalProperties"]).filter(|schema| schema.is_object());
    for (key, value) in entries {
        let Shape::Text(typed) = &key.shape else {
            problems.add(key.at, "a key must be a word", "write `key: value`");
            continue;
        };
        let field = if free_schema.is_some() { typed.clone() } else { key_name(typed) };
        let quoted = format!("`{field}`");
        if !seen.insert(field.clone()) {
            problems.add(key.at, format!("duplicate key {quoted}"), "keep one of the two");
        } else if let Some(free_schema) = free_schema {
            let value = fit(value, free_schema, &quoted, problems);
            free.extend(value.map(|value| json!([{"text": typed, "at": key.at}, value])));
        } else if let Some(field_schema) = schema["properties"].get(&field) {
            if !matches!(value.shape, Shape::Null) {
                fields.extend(
                    fit(value, field_schema, &quoted, problems).map(|value| (field, value)),
                );
            }
        } else if !field.starts_with("x_") && !field.starts_with('.') {
            let known = schema["properties"].as_object().into_iter().flat_map(Map::keys);
            let help = match Axis::standard(&field) {
                Some(_) => format!("{quoted} is an axis: indent it under `matrix:`"),
                None => choices(&field, &known.map(String::as_str).collect::<Vec<_>>()),
            };
            problems.add(key.at, format!("unknown key `{typed}` in {name}"), help);
        }
    }
    if free_schema.is_some() {
        fields.insert("entries".to_owned(), free.into());
    }
    fields.insert("at".to_owned(), json!(at));
    fields.into()
}

impl JsonSchema for Text {
    fn schema_name() -> Cow<'static, str> {
        "Text".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({"type": ["string", "number", "boolean", "null"]})
    }
}

impl<T: JsonSchema> JsonSchema for List<T> {
    fn schema_name() -> Cow<'static, str> {
        format!("List_of_{}", T::schema_name()).into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        let item = generator.subschema_for::<T>();
        json_schema!({"anyOf": [{"type": "array", "items": item}, item]})
    }
}

impl<T: JsonSchema> JsonSchema for CommandsOr<T> {
    fn schema_name() -> Cow<'static, str> {
        format!("Commands_or_{}", T::schema_name()).into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        let forms = [generator.subschema_for::<List<Text>>(), generator.subschema_for::<T>()];
        json_schema!({"anyOf": forms})
    }
}

impl<T: JsonSchema> JsonSchema for Entries<T> {
    fn schema_name() -> Cow<'static, str> {
        format!("Entries_of_{}", T::schema_name()).into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        json_schema!({"type": "object", "additionalProperties": generator.subschema_for::<T>()})
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for List<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        #[derive(Deserialize)]
        #[serde(untagged)]
        enum Form<T> {
            Many(Vec<T>),
            One(T),
        }
        Ok(match Form::deserialize(deserializer)? {
            Form::Many(items) => Self { items, has_brackets: true },
            Form::One(item) => Self { items: vec![item], has_brackets: false },
        })
    }
}

impl<T> Deref for List<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        &self.items
    }
}

impl<T> Default for List<T> {
    fn default() -> Self {
        Self { items: Vec::new(), has_brackets: false }
    }
}

impl<T> Default for Entries<T> {
    fn default() -> Self {
        Self { entries: Vec::new(), at: Span::default() }
    }
}
