//! Settings that are allowed but have no effect as written.

use super::{Definition, Delegation, Rule};

impl Definition {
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
        for grant in self.server_grants() {
            let ungranted = grant.ask.iter().filter_map(Rule::named_tool).filter(|tool| !grant.allows(tool));
            warnings.extend(ungranted.map(|tool| {
                format!("`{tool}` of `{}` is in `ask` but not in `allow`, so it cannot be called", grant.name)
            }));
        }
        warnings
    }
}
