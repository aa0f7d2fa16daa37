//! Equivalent forms of the schemas, from which generators make better clients.

use schemars::Schema;
use schemars::transform::{RecursiveTransform, Transform};
use serde_json::{Map, Value, json};

/// Writes "any value" as `{}` and not as `true`, which some generators cannot read.
pub fn spelt_out(mut schema: Schema) -> Value {
    let spell_out = |part: &mut Schema| {
        if part.as_bool() == Some(true) {
            part.ensure_object();
        }
    };
    RecursiveTransform(spell_out).transform(&mut schema);
    schema.into()
}

pub fn simplify(definitions: Map<String, Value>) -> Map<String, Value> {
    let mut schemas = Map::new();
    for (name, schema) in definitions {
        let schema = Schema::try_from(schema).map(spelt_out).unwrap_or_default();
        let schema =
            one_enum(&schema).or_else(|| named_variants(&name, &schema, &mut schemas)).unwrap_or(schema);
        schemas.insert(name, schema);
    }
    schemas.sort_keys();
    schemas
}

/// Schemars splits an enum into a union wherever one of its values has a description.
fn one_enum(schema: &Value) -> Option<Value> {
    let mut values = Vec::new();
    for part in schema["oneOf"].as_array()? {
        match part.get("const") {
            Some(value) => values.push(value),
            None => values.extend(part["enum"].as_array()?),
        }
    }
    Some(json!({"type": "string", "enum": values}))
}

/// Gives each variant of a union that is tagged by `type` a schema of its own, such as
/// `EventToolCall`, with the fields that all of them share.
fn named_variants(name: &str, schema: &Value, schemas: &mut Map<String, Value>) -> Option<Value> {
    let variants = schema["oneOf"].as_array()?;
    let tags: Vec<_> = variants
        .iter()
        .map(|variant| variant["properties"]["type"]["const"].as_str())
        .collect::<Option<_>>()?;
    let (mut references, mut mapping) = (Vec::new(), json!({}));
    for (tag, mut variant) in tags.into_iter().zip(variants.clone()) {
        variant["properties"]
            .as_object_mut()?
            .extend(schema["properties"].as_object().cloned().unwrap_or_default());
        variant["required"]
            .as_array_mut()?
            .extend(schema["required"].as_array().cloned().unwrap_or_default());
        let words = tag.split('_').filter_map(|word| word.split_at_checked(1));
        let own = words.fold(name.to_owned(), |own, (first, rest)| own + &first.to_uppercase() + rest);
        mapping[tag] = format!("#/components/schemas/{own}").into();
        references.push(json!({"$ref": mapping[tag]}));
        schemas.insert(own, variant);
    }
    Some(json!({"oneOf": references, "discriminator": {"propertyName": "type", "mapping": mapping}}))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_value_is_spelt_out_at_every_depth_and_a_closed_object_stays_closed() {
        let schema = |any: Value| json!({"additionalProperties": false, "properties": {"when": {"additionalProperties": {"items": any}}}});
        assert_eq!(spelt_out(schema(true.into()).try_into().unwrap()), schema(json!({})));
    }
}
