//! The rules that a definition must meet on its own, before the team is consulted.

use std::collections::BTreeSet;
use std::fmt::Display;
use std::ops::RangeInclusive;

use super::{AgentRequest, Ask, Definition, Delegation, Rule};
use crate::limits::{DEFINITION_BYTES, GRANTS_OF_A_KIND, LONGEST_WAIT, NESTING, STEPS};
use crate::model::ModelChoice;
use crate::schema::Schema;
use crate::text::clip;
use crate::{Name, Problem};

impl AgentRequest {
    /// The problem starts with the field at fault.
    pub fn check(&self) -> Result<(), Problem> {
        let bytes = serde_json::to_vec(self).map_or(0, |json| json.len());
        Problem::check_size("the definition", bytes, DEFINITION_BYTES)?;
        if self.name.is(Name::hub()) {
            return refuse("name", "`hub` is reserved for the built-in agent; choose another name");
        }
        check_model("model", &self.model)?;
        self.parser_model.iter().try_for_each(|model| check_model("parser_model", model))?;
        within("max_steps", Some(self.max_steps), 1..=STEPS)?;
        within("steer_continuations", Some(self.steer_continuations), 0..=STEPS)?;
        positive("token_budget", Some(self.token_budget))?;
        positive("tree_token_budget", self.tree_token_budget)?;
        if let Some(Err(error)) = self.output_schema.as_ref().map(Schema::compile) {
            return refuse("output_schema", error);
        }
        check_names("mcp_servers", self.mcp_servers.iter().map(|grant| &grant.name))?;
        check_names("skills", self.skills.iter())?;
        check_names("delegates", self.delegates.iter())?;
        within("wait_seconds", Some(self.wait_seconds.into()), 1..=LONGEST_WAIT.as_secs())?;
        check_rules("ask: ", &self.ask)?;
        self.mcp_servers.iter().try_for_each(|grant| {
            check_rules(&format!("mcp_servers: in `ask` of `{}`, ", grant.name), &grant.ask)
        })
    }
}

impl Definition {
    /// Settings that are allowed but have no effect as written.
    pub fn warnings(&self) -> Vec<String> {
        let is_listed = self.delegation == Delegation::Listed;
        let idle = [
            (
                !is_listed && !self.delegates.is_empty(),
                "`delegates` has no effect unless `delegation` is `listed`",
            ),
            (self.parser && self.output_schema.is_none(), "`parser` has no effect without `output_schema`"),
            (
                !self.parser && self.parser_model.is_some(),
                "`parser_model` has no effect unless `parser` is true",
            ),
        ];
        let mut warnings: Vec<_> =
            idle.iter().filter(|(is, _)| *is).map(|(_, text)| text.to_string()).collect();
        for grant in &self.mcp_servers {
            let ungranted = grant.ask.iter().filter_map(Rule::named_tool).filter(|tool| !grant.allows(tool));
            warnings.extend(ungranted.map(|tool| {
                format!("`{tool}` of `{}` is in `ask` but not in `allow`, so it cannot be called", grant.name)
            }));
        }
        warnings
    }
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
    use super::*;
    use crate::{ProblemCode, document};

    fn agent(fields: &str) -> AgentRequest {
        document::read(format!("name: a\nmodel: p/m\n{fields}").as_bytes()).unwrap()
    }

    #[test]
    fn a_refusal_starts_with_the_field_at_fault() {
        let skills = |count| format!("skills: {:?}", (0..count).map(|n| format!("s{n}")).collect::<Vec<_>>());
        assert_eq!(agent(&format!("max_steps: 1000\n{}", skills(30))).check(), Ok(()));
        for fields in [
            "max_steps: 0",
            "max_steps: 1001",
            "token_budget: 0",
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
            let detail = agent(fields).check().unwrap_err().detail;
            assert!(detail.starts_with(fields.split(':').next().unwrap()), "{detail}");
        }
    }

    #[test]
    fn hub_is_reserved_in_any_case() {
        assert!(AgentRequest { name: "HUB".parse().unwrap(), ..agent("") }.check().is_err());
    }

    #[test]
    fn a_definition_past_its_limit_is_too_large() {
        let large = AgentRequest { instructions: "x".repeat(DEFINITION_BYTES), ..agent("") };
        assert_eq!(large.check().unwrap_err().code, ProblemCode::TooLarge);
    }

    #[test]
    fn a_setting_without_effect_is_a_warning() {
        assert!(Definition::from(agent("delegation: listed\ndelegates: [b]")).warnings().is_empty());
        let idle = agent("delegates: [b]\nparser: true\nmcp_servers: [{name: s, allow: [], ask: [pay]}]");
        assert_eq!((idle.check(), Definition::from(idle).warnings().len()), (Ok(()), 3));
    }
}
