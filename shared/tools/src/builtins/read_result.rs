//! The `read_result` tool.

use oa_domain::text::clip;

use super::prelude::*;

/// Reads on in a result that was too long to give whole.
#[derive(Deserialize, JsonSchema)]
pub struct ReadResult {
    /// The id at the end of that result.
    id: String,
    offset: Option<usize>,
}

impl Tool for ReadResult {
    const NAME: &'static str = "read_result";
    const REACH: Reach = Reach::Inside;
    const OFFER: Offer = Offer::WithResults;

    fn is_granted(_: &Definition, _: &Grants) -> bool {
        true
    }

    fn effect(self, _: &Scene<'_>) -> Result<Effect, String> {
        Ok(Effect::Reads)
    }

    async fn call(self, context: &Context<'_>) -> Result<Done, StoreError> {
        let Context { toolbox, state, .. } = context;
        let past = toolbox.runs.threads().past(state).await?;
        let mut known = state.conversation.results.iter().chain(&past.results);
        let output = match known.find(|result| result.blob.name == self.id) {
            Some(result) => toolbox.results.part(state.run, &result.blob, self.offset.unwrap_or(0)).await?,
            None => ToolOutput::error(format!("This run has no stored result `{}`.", clip(&self.id, 80))),
        };
        Ok(output.into())
    }
}
