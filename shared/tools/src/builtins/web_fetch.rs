//! The `web_fetch` tool.

use crate::web;
use super::prelude::*;

/// Reads a web page's main text as Markdown.
#[derive(Deserialize, JsonSchema)]
pub struct WebFetch {
    /// An http or https URL.
    url: String,
    /// Also give what is around the main text, such as menus.
    #[serde(default)]
    whole: bool,
}

impl Tool for WebFetch {
    const NAME: &'static str = "web_fetch";


    fn is_granted(agent: &Definition, _: &Grants) -> bool {
        agent.web
    }

    fn effect(self, _: &Scene<'_>) -> Result<Effect, String> {
        Ok(Effect::Reads)
    }

    async fn call(self, context: &Context<'_>) -> Result<Done, StoreError> {
        let extent = if self.whole { web::Extent::Whole } else { web::Extent::Main };
        Ok(web::fetch(&context.toolbox.net, &self.url, extent).await.into())
    }
}
