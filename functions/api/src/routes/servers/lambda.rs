//! Lambda functions as APIs. A worker calls one as the stack's own role, so only the operator can add it.

use oa_domain::resource::ApiRequest;
use oa_domain::tool::{ApiSource, DeclaredTool, Endpoint, ToolServer};
use oa_domain::{ResourceId, limits};
use oa_source::Listing;

use super::{Listed, auth};
use crate::prelude::*;

/// The functions that may be tools.
#[derive(Debug, Clone, Default)]
pub struct ToolFunctions {
    /// ARNs, in which `*` is any text.
    pub allowed: Vec<String>,
    /// The names of the stack's own, which no wildcard allows.
    pub own: Vec<String>,
}

impl ToolFunctions {
    fn allows(&self, arn: &str) -> bool {
        let is_plain = arn.bytes().all(|byte| byte.is_ascii_alphanumeric() || b":-_.$".contains(&byte));
        let ["arn", _, "lambda", _, _, "function", name, ..] = Vec::from_iter(arn.split(':'))[..] else {
            return false;
        };
        is_plain
            && self.own.iter().all(|own| own != name)
            && self.allowed.iter().any(|pattern| matches(pattern, arn))
    }
}

fn matches(pattern: &str, text: &str) -> bool {
    let Some((first, rest)) = pattern.split_once('*') else { return pattern == text };
    let (middle, last) = rest.rsplit_once('*').unwrap_or(("", rest));
    let between = text.strip_prefix(first).and_then(|text| text.strip_suffix(last));
    between
        .and_then(|text| middle.split('*').try_fold(text, |text, part| Some(text.split_once(part)?.1)))
        .is_some()
}

pub async fn define(
    api: &Api,
    caller: &Caller,
    id: ResourceId,
    arn: &str,
    request: &ApiRequest,
) -> Result<Listed> {
    let refuse = |detail: &str| Err(Problem::invalid(detail).into());
    if !caller.is_operator() {
        return Err(ProblemCode::Forbidden
            .because("lambda: a function is called as the stack's own role, so it needs the operator's token")
            .into());
    }
    if api.host != Host::Aws {
        return refuse(
            "lambda: only a stack on AWS calls functions; here, serve it over HTTP and give `openapi`",
        );
    }
    if !api.tool_functions.allows(arn) {
        return refuse(
            "lambda: give the whole ARN of a function that the stack's ToolFunctionArns allows, and that is not one of the stack's own",
        );
    }
    let is_for_http = request.base_url.is_some()
        || !request.plain.is_empty()
        || matches!(request.token, Patch::Set(_))
        || matches!(request.headers, Patch::Set(_));
    if is_for_http {
        return refuse("`base_url`, `token`, `headers` and `plain` are only for an API with `openapi`");
    }
    Problem::check_size("`tools`", json!(request.tools).to_string().len(), limits::DEFINITION_BYTES)?;

    // Held to the same rules as a server's.
    let listed = request.tools.iter().map(|DeclaredTool { name, description, parameters, repeatable }| {
        json!({"name": name, "description": description, "inputSchema": parameters, "annotations": {"idempotentHint": repeatable}})
    });
    let mut listing = Listing::default();
    listing
        .add(json!({"tools": Vec::from_iter(listed)}))
        .map_err(|error| Problem::invalid(format!("tools: {error}")))?;
    let tools = listing.finish();
    if let Some((name, fault)) = tools.iter().find_map(|tool| Some((&tool.name, tool.set_aside.as_ref()?))) {
        return refuse(&format!("tools: `{name}` cannot be offered: {fault}"));
    }
    if tools.is_empty() || tools.len() < request.tools.len() {
        return refuse("tools: declare each of the function's tools, once");
    }
    let (team, endpoint) = (caller.team.id, Endpoint::Lambda { arn: arn.into() });
    auth::of(request.auth(), api, team, &endpoint, None).await?;
    let server =
        ToolServer { api: Some(ApiSource::Declared(request.tools.clone())), ..ToolServer::at(endpoint) };
    Ok(Listed { body: api.with_tools(team, id, server, &tools).await?, warnings: Vec::new() })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_wildcard_allows_neither_another_account_nor_the_stacks_own_functions() {
        let functions = ToolFunctions {
            allowed: vec!["arn:aws:lambda:*:1:function:*".into()],
            own: vec!["oa-provider".into()],
        };
        assert!(functions.allows("arn:aws:lambda:eu-west-1:1:function:refund:live"));
        for refused in [
            "arn:aws:lambda:eu-west-1:2:function:refund",
            "arn:aws:lambda:eu-west-1:1:function:oa-provider:1",
            "arn:aws:lambda:eu-west-1:1:function:*",
            "refund",
        ] {
            assert!(!functions.allows(refused), "{refused}");
        }
    }
}
