//! The rules that a definition must meet on its own, before the team is consulted.

use std::collections::BTreeSet;
use std::fmt::Display;
use std::ops::RangeInclusive;

use oa_domain::agent::{AgentRequest, Ask};
use oa_domain::limits::{DEFINITION_BYTES, GRANTS_OF_A_KIND, LONGEST_RETRY, LONGEST_WAIT, NESTING, STEPS};
use oa_domain::model::ModelChoice;
use oa_domain::text::clip;
use oa_domain::{Name, Problem};
use oa_schema::Schema;

/// The problem starts with the field at fault.
pub fn check(agent: &AgentRequest) -> Result<(), Problem> {
    let bytes = serde_json::to_vec(agent).map_or(0, |json| json.len());
    Problem::check_size("the definition", bytes, DEFINITION_BYTES)?;
    if agent.name.is(Name::hub()) {
        return refuse("name", "`hub` is reserved for the built-in agent; choose another name");
    }
    check_model("model", &agent.model)?;
    agent.parser_model.iter().try_for_each(|model| check_model("parser_model", model))?;
    within("max_steps", Some(agent.max_steps), 1..=STEPS)?;
    within("steer_continuations", Some(agent.steer_continuations), 0..=STEPS)?;
    positive("token_budget", Some(agent.token_budget))?;
    positive("tree_token_budget", agent.tree_token_budget)?;
    if agent.max_cost_usd.is_some_and(|cost| cost <= 0.0) {
        return refuse("max_cost_usd", "must be more than 0; leave it out for no limit");
    }
    within("retry_seconds", Some(agent.retry_seconds.into()), 0..=LONGEST_RETRY.as_secs())?;
    if let Some(Err(error)) = agent.output_schema.as_ref().map(Schema::compile) {
        return refuse("output_schema", error);
    }
    check_names("mcp_servers", agent.mcp_servers.iter().map(|grant| &grant.name))?;
    check_names("apis", agent.apis.iter().map(|grant| &grant.name))?;
    check_names("skills", agent.skills.iter())?;
    check_names("delegates", agent.delegates.iter())?;
    within("wait_seconds", Some(agent.wait_seconds.into()), 1..=LONGEST_WAIT.as_secs())?;
    check_rules("ask: ", &agent.ask)?;
    for grant in &agent.apis {
        check_rules(&format!("apis: in `ask` of `{}`, ", grant.name), &grant.ask)?;
    }
    agent.mcp_servers.iter().try_for_each(|grant| {
        check_rules(&format!("mcp_servers: in `ask` of `{}`, ", grant.name), &grant.ask)
    })
}

fn refuse(field: impl Display, reason: impl Display) -> Result<(), Problem> {
    Err(Problem::invalid(format!("{field}: {reason}")))
}

fn within<N: PartialOrd + Display>(
    field: &str,
    value: Option<N>,
    range: RangeInclusive<N>,
) -> Result<(), Problem> {
    match value.filter(|value| !range.contains(value)) {
        Some(value) => {
            refuse(field, format!("must be from {} to {}, not {value}", range.start(), range.end()))
        }
        None => Ok(()),
    }
}

fn positive(field: &str, value: Option<u64>) -> Result<(), Problem> {
    if value == Some(0) { refuse(field, "must be at least 1") } else { Ok(()) }
}

fn check_model(field: &str, ModelChoice { params, .. }: &ModelChoice) -> Result<(), Problem> {
    positive(&format!("{field}.max_tokens"), params.max_tokens.map(u64::from))?;
    within(&format!("{field}.temperature"), params.temperature, 0.0..=2.0)?;
    within(&format!("{field}.top_p"), params.top_p, 0.0..=1.0)?;
    if params.stop.iter().flatten().any(String::is_empty) {
        return refuse(format!("{field}.stop"), "a stop sequence cannot be empty");
    }
    Ok(())
}

fn check_names<'a>(field: &str, mut names: impl ExactSizeIterator<Item = &'a Name>) -> Result<(), Problem> {
    if names.len() > GRANTS_OF_A_KIND {
        return refuse(field, format!("has {} entries; the limit is {GRANTS_OF_A_KIND}", names.len()));
    }
    let mut seen = BTreeSet::new();
    match names.find(|name| !seen.insert(name.key())) {
        Some(name) => refuse(field, format!("`{name}` is listed twice; keep one entry")),
        None => Ok(()),
    }
}

fn check_rules(place: &str, rules: &[Ask]) -> Result<(), Problem> {
    for ask in rules {
        let Ask::When(rule) = ask else { continue };
        for (path, condition) in &rule.when {
            let is_path = !path.is_empty() && path.split('.').count() <= NESTING;
            let fault = if is_path {
                condition.fault()
            } else {
                Some("is not an argument or a dotted path into one")
            };
            if let Some(fault) = fault {
                return Err(Problem::invalid(format!("{place}`{}` {fault}", clip(path, 80))));
            }
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use oa_domain::ProblemCode;
    use oa_domain::agent::Definition;

    use super::*;

    fn agent(fields: &str) -> AgentRequest {
        crate::read(format!("name: a\nmodel: p/m\n{fields}").as_bytes()).unwrap()
    }

    #[test]
    fn a_refusal_starts_with_the_field_at_fault() {
        let skills = |count| format!("skills: {:?}", (0..count).map(|n| format!("s{n}")).collect::<Vec<_>>());
        assert_eq!(check(&agent(&format!("max_steps: 1000\n{}", skills(30)))), Ok(()));
        for fields in [
            "max_steps: 0",
            "max_steps: 1001",
            "token_budget: 0",
            "max_cost_usd: 0",
            "retry_seconds: 86401",
            "wait_seconds: 2592001",
            "ask: [{tool: web_fetch, when: {url: []}}]",
            "tree_token_budget: 0",
            "parser_model: {name: p/m, top_p: 1.5}",
            "output_schema: {type: text}",
            "output_schema: {$ref: other.json}",
            "delegates: [b, B]",
            "mcp_servers: [{name: s, ask: [{tool: pay, when: {to: []}}]}]",
            "mcp_servers: [{name: s, ask: [{tool: pay, when: {to: {not: []}}}]}]",
            "mcp_servers: [{name: s, ask: [{tool: pay, when: {to: [{id: 1}]}}]}]",
            &skills(31),
        ] {
            let detail = check(&agent(fields)).unwrap_err().detail;
            assert!(detail.starts_with(fields.split(':').next().unwrap()), "{detail}");
        }
    }

    #[test]
    fn hub_is_reserved_in_any_case() {
        assert!(check(&AgentRequest { name: "HUB".parse().unwrap(), ..agent("") }).is_err());
    }

    #[test]
    fn a_definition_past_its_limit_is_too_large() {
        let large = AgentRequest { instructions: "x".repeat(DEFINITION_BYTES), ..agent("") };
        assert_eq!(check(&large).unwrap_err().code, ProblemCode::TooLarge);
    }

    #[test]
    fn a_setting_without_effect_is_a_warning() {
        assert!(Definition::from(agent("delegation: listed\ndelegates: [b]")).warnings().is_empty());
        let idle = agent("delegates: [b]\nparser: true\nmcp_servers: [{name: s, allow: [], ask: [pay]}]");
        assert_eq!((check(&idle), Definition::from(idle).warnings().len()), (Ok(()), 3));
    }
}
