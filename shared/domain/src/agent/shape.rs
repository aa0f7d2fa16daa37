//! What a schema says of the value at one place.
//!
//! A keyword that this cannot follow counts as allowing anything, so a shape never rules out a value
//! that the schema takes.

use serde_json::Value;

static ANYTHING: Value = Value::Bool(true);
/// Bounds the subschemas that are looked at for one place, through unions and references.
const SUBSCHEMAS: usize = 256;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Type {
    Null,
    Boolean,
    Number,
    String,
    Array,
    Object,
}

impl Type {
    pub fn of(value: &Value) -> Self {
        match value {
            Value::Null => Self::Null,
            Value::Bool(_) => Self::Boolean,
            Value::Number(_) => Self::Number,
            Value::String(_) => Self::String,
            Value::Array(_) => Self::Array,
            Value::Object(_) => Self::Object,
        }
    }

    /// As a message to a user calls a value of it.
    pub fn noun(self) -> &'static str {
        match self {
            Self::Null => "null",
            Self::Boolean => "true or false",
            Self::Number => "a number",
            Self::String => "text",
            Self::Array => "a list",
            Self::Object => "a mapping",
        }
    }

    fn is_named(self, name: &Value) -> bool {
        let names: &[&str] = match self {
            Self::Null => &["null"],
            Self::Boolean => &["boolean"],
            Self::Number => &["number", "integer"],
            Self::String => &["string"],
            Self::Array => &["array"],
            Self::Object => &["object"],
        };
        name.as_str().is_some_and(|name| names.contains(&name))
    }

    fn is_allowed_by(self, schema: &Value) -> bool {
        let by_type = match &schema["type"] {
            Value::Null => true,
            Value::Array(names) => names.iter().any(|name| self.is_named(name)),
            name => self.is_named(name),
        };
        by_type && choices(schema).is_none_or(|choices| choices.iter().any(|it| Self::of(it) == self))
    }
}

#[derive(Debug, Clone)]
pub(crate) struct Shape<'a> {
    root: &'a Value,
    /// The value fits at least one of these. With none, there can be no value here.
    alternatives: Vec<&'a Value>,
    /// What the tool takes the value to be when it is left out.
    pub default: Option<&'a Value>,
}

impl<'a> Shape<'a> {
    pub fn of(root: &'a Value) -> Self {
        Self::union(root, vec![root])
    }

    fn union(root: &'a Value, mut unseen: Vec<&'a Value>) -> Self {
        let mut alternatives = Vec::new();
        for _ in 0..SUBSCHEMAS {
            let Some(schema) = unseen.pop() else { return Self { root, alternatives, default: None } };
            let branches = schema["anyOf"].as_array().or(schema["oneOf"].as_array());
            if *schema == false {
                continue;
            } else if ["type", "properties", "enum", "const"].iter().any(|key| schema.get(key).is_some()) {
                alternatives.push(schema);
            } else if let Some(target) = stands_for(root, schema) {
                unseen.push(target);
            } else if let Some(branches) = branches {
                unseen.extend(branches);
            } else {
                alternatives.push(&ANYTHING);
            }
        }
        Self { root, alternatives: vec![&ANYTHING], default: None }
    }

    /// The subschemas under which the value can be of this type.
    pub fn allowing(&self, wanted: Type) -> impl Iterator<Item = &'a Value> {
        self.alternatives.iter().copied().filter(move |schema| wanted.is_allowed_by(schema))
    }

    pub fn allows(&self, wanted: Type) -> bool {
        self.allowing(wanted).next().is_some()
    }

    pub fn is_impossible(&self) -> bool {
        self.alternatives.is_empty()
    }

    /// Every value of this type that is allowed, where the schema lists them.
    pub fn choices(&self, wanted: Type) -> Option<Vec<&'a Value>> {
        let lists: Vec<_> = self.allowing(wanted).map(choices).collect::<Option<_>>()?;
        Some(lists.into_iter().flatten().filter(|choice| Type::of(choice) == wanted).collect())
    }

    pub fn declared(&self) -> impl Iterator<Item = &'a str> {
        let properties = self.allowing(Type::Object).filter_map(|schema| schema["properties"].as_object());
        properties.flat_map(|properties| properties.keys().map(String::as_str))
    }

    pub fn declares(&self, name: &str) -> bool {
        self.allowing(Type::Object).any(|schema| schema["properties"].get(name).is_some())
    }

    pub fn property(&self, name: &str) -> Self {
        let of = |schema: &'a Value| match schema["properties"].get(name) {
            Some(property) => property,
            None if schema.get("patternProperties").is_some() => &ANYTHING,
            None => schema.get("additionalProperties").unwrap_or(&ANYTHING),
        };
        let schemas: Vec<_> = self.allowing(Type::Object).map(of).collect();
        let mut defaults = schemas.iter().map(|schema| default_of(self.root, schema));
        let default = defaults.next().flatten().filter(|first| defaults.all(|other| other == Some(first)));
        Self { default, ..Self::union(self.root, schemas) }
    }

    pub fn items(&self) -> Self {
        let of = |schema: &'a Value| match schema.get("items") {
            Some(items) if !items.is_array() && schema.get("prefixItems").is_none() => items,
            _ => &ANYTHING,
        };
        Self::union(self.root, self.allowing(Type::Array).map(of).collect())
    }

    /// A value of either shape.
    pub fn or(mut self, other: Self) -> Self {
        self.alternatives.extend(other.alternatives);
        Self::union(self.root, self.alternatives)
    }
}

fn choices(schema: &Value) -> Option<&[Value]> {
    schema.get("const").map(std::slice::from_ref).or(schema["enum"].as_array().map(Vec::as_slice))
}

/// The schema that this one only points to. Older generators wrap a `$ref` in an `allOf`.
fn stands_for<'a>(root: &'a Value, schema: &'a Value) -> Option<&'a Value> {
    match (schema["$ref"].as_str(), schema["allOf"].as_array().map(Vec::as_slice)) {
        (Some(reference), _) => root.pointer(reference.strip_prefix('#')?),
        (None, Some([only])) => Some(only),
        (None, _) => None,
    }
}

fn default_of<'a>(root: &'a Value, schema: &'a Value) -> Option<&'a Value> {
    let chain = std::iter::successors(Some(schema), |schema| stands_for(root, schema));
    chain.take(SUBSCHEMAS).find_map(|schema| schema.get("default"))
}
