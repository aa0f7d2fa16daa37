//! A server's tools, gathered page by page. One that cannot be used is kept, with the reason.

use std::collections::BTreeSet;

use oa_domain::limits::{DEFINITION_BYTES, KIB, MIB, NESTING, TOOLS_OF_A_SERVER};
use oa_domain::text::clip;
use oa_domain::tool::Tool;
use oa_schema::Schema;
use serde_json::{Value, json};

use crate::ToolError;

const NAME_BYTES: usize = 256;
const DESCRIPTION_BYTES: usize = 32 * KIB;
const LIST_BYTES: usize = 16 * MIB;

#[derive(Default)]
pub struct Listing {
    tools: Vec<Tool>,
    names: BTreeSet<String>,
    cursors: BTreeSet<String>,
    bytes: usize,
}

impl Listing {
    /// Takes in a page, and gives the cursor of the next unless the list has ended or is going round.
    pub fn add(&mut self, mut page: Value) -> Result<Option<String>, ToolError> {
        self.bytes += page.to_string().len();
        if self.bytes > LIST_BYTES {
            return Err(past_limit(format!("a list of tools larger than {} MiB", LIST_BYTES / MIB)));
        }
        let Some(Value::Array(entries)) = page.get_mut("tools").map(Value::take) else {
            return Err(ToolError::Unavailable(
                "the server's answer to tools/list has no list of tools".into(),
            ));
        };
        for entry in &entries {
            let tool = read(entry, self.tools.len() + 1);
            if self.names.insert(tool.name.clone()) {
                self.tools.push(tool);
            }
            if self.tools.len() > TOOLS_OF_A_SERVER {
                return Err(past_limit(format!("more than {TOOLS_OF_A_SERVER} tools")));
            }
        }
        if self.cursors.len() > TOOLS_OF_A_SERVER {
            return Err(past_limit(format!("more than {TOOLS_OF_A_SERVER} pages of tools")));
        }
        let cursor = page["nextCursor"].as_str().map(str::to_owned);
        Ok(cursor.filter(|cursor| self.cursors.insert(cursor.clone())))
    }

    pub fn finish(self) -> Vec<Tool> {
        self.tools
    }
}

fn past_limit(what: String) -> ToolError {
    ToolError::Refused(format!("the server has {what}, which is the limit; split it or have it list fewer"))
}

fn read(entry: &Value, position: usize) -> Tool {
    let name = entry["name"].as_str().filter(|name| !name.is_empty());
    let usable = match name {
        None => Err("it has no name".into()),
        Some(name) if name.len() > NAME_BYTES => Err(format!("its name is longer than {NAME_BYTES} bytes")),
        Some(_) => input_schema(&entry["inputSchema"]),
    };
    let description = entry["description"].as_str().or(entry["title"].as_str()).unwrap_or_default();
    let hints = &entry["annotations"];
    Tool {
        name: name.map_or_else(|| format!("(tool {position})"), |name| clip(name, NAME_BYTES).into()),
        description: clip(description, DESCRIPTION_BYTES).into(),
        repeatable: hints["readOnlyHint"] == true || hints["idempotentHint"] == true,
        set_aside: usable.as_ref().err().cloned(),
        input_schema: usable.unwrap_or_else(|_| json!({"type": "object"})),
    }
}

/// A tool without arguments often leaves out its schema, or the schema's type, which vendors insist on.
fn input_schema(schema: &Value) -> Result<Value, String> {
    if !schema.is_null() && !schema.is_object() {
        return Err("its input schema is not a JSON object".into());
    }
    if schema.to_string().len() > DEFINITION_BYTES {
        return Err(format!("its input schema is larger than {} KiB", DEFINITION_BYTES / KIB));
    }
    if depth(schema) > NESTING {
        return Err(format!("its input schema nests more than {NESTING} deep"));
    }
    let mut schema = oa_schema::modernise(schema.clone());
    let kind = &schema["type"];
    if !kind.is_null()
        && kind != "object"
        && !kind.as_array().is_some_and(|all| all.contains(&"object".into()))
    {
        return Err("its input schema does not describe an object".into());
    }
    schema["type"] = "object".into();
    Schema::compile(&schema).map_err(|error| format!("its input schema is {error}"))?;
    Ok(schema)
}

fn depth(value: &Value) -> usize {
    match value {
        Value::Array(items) => 1 + items.iter().map(depth).max().unwrap_or(0),
        Value::Object(fields) => 1 + fields.values().map(depth).max().unwrap_or(0),
        _ => 0,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn page(names: impl IntoIterator<Item = impl Into<String>>, cursor: Option<&str>) -> Value {
        let tools: Vec<_> = names.into_iter().map(|name| json!({"name": name.into()})).collect();
        json!({"tools": tools, "nextCursor": cursor})
    }

    #[test]
    fn an_empty_cursor_is_followed_and_a_repeated_one_is_not() {
        let mut listing = Listing::default();
        assert_eq!(listing.add(page(["a"], Some(""))), Ok(Some(String::new())));
        assert_eq!(listing.add(page(["b"], Some("x"))), Ok(Some("x".into())));
        assert_eq!(listing.add(page(["a", "c"], Some(""))), Ok(None));
        assert_eq!(Vec::from_iter(listing.finish().into_iter().map(|tool| tool.name)), ["a", "b", "c"]);
    }

    #[test]
    fn a_server_may_have_as_many_tools_as_the_limit_and_no_more() {
        let mut listing = Listing::default();
        assert_eq!(listing.add(page((0..TOOLS_OF_A_SERVER).map(|n| format!("t{n}")), None)), Ok(None));
        assert!(listing.add(page(["more"], None)).unwrap_err().to_string().contains("2000 tools"));
    }

    #[test]
    fn empty_pages_that_never_end_are_stopped() {
        let mut listing = Listing::default();
        let mut pages = (0..3_000).map(|n| listing.add(page([""; 0], Some(&n.to_string()))));
        assert!(pages.any(|added| added.is_err()));
    }

    #[test]
    fn a_tool_that_cannot_be_used_is_set_aside_with_the_reason() {
        let deep = (0..70).fold(json!({}), |inner, _| json!({"not": inner}));
        for (entry, reason) in [
            (json!(7), "no name"),
            (json!({"name": "x".repeat(300)}), "longer than"),
            (json!({"name": "a", "inputSchema": "text"}), "not a JSON object"),
            (json!({"name": "a", "inputSchema": {"type": "array"}}), "does not describe an object"),
            (json!({"name": "a", "inputSchema": {"$ref": "#"}}), "not a valid"),
            (json!({"name": "a", "inputSchema": deep}), "nests"),
        ] {
            assert!(read(&entry, 1).set_aside.is_some_and(|why| why.contains(reason)), "{reason}");
        }
    }

    #[test]
    fn a_tool_without_a_schema_takes_an_object() {
        let tool = read(&json!({"name": "now", "annotations": {"readOnlyHint": true}}), 1);
        assert_eq!(
            (tool.input_schema, tool.set_aside, tool.repeatable),
            (json!({"type": "object"}), None, true)
        );
    }
}
