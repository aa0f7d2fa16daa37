//! The `web_search` tool.

use oa_domain::Purpose;

use crate::web;
use super::prelude::*;



/// Searches the web.
#[derive(Deserialize, JsonSchema)]
pub struct WebSearch {
    /// What to search for.
    query: String,
    #[schemars(range(min = 1))]
    limit: Option<usize>,
}

impl Tool for WebSearch {
    const NAME: &'static str = "web_search";


    fn is_granted(agent: &Definition, _: &Grants) -> bool {
        agent.web
    }

    fn effect(self, _: &Scene<'_>) -> Result<Effect, String> {
        Ok(Effect::Reads)
    }

    async fn call(self, context: &Context<'_>) -> Result<Done, StoreError> {
        let (toolbox, team) = (context.toolbox, &context.access.team);
        let mut engine = None;
        if let Some(search) = &team.settings.search {
            let api_key = match &search.api_key { Some(sealed) => Some(toolbox.ports.keys.open(team.id, Purpose::Tool, sealed).await?), None => None };
            engine = Some(web::Engine { kind: search.kind, url: search.url.clone(), api_key });
        }
        Ok(web::search(&toolbox.net, engine.as_ref(), &self.query, self.limit).await.into())
    }
}
