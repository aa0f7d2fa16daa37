//! Tells whether an API's document is the one that the team has.

use serde_json::Value;

use super::Existing;
use crate::client::Api;
use crate::error::{About, Result};
use crate::folder::{Resource, openapi};
use crate::kind::Kind;

pub fn digest(definition: &Value) -> Option<&str> {
    definition["openapi"]["sha256"].as_str()
}

/// The text of the document that was uploaded for an API.
pub async fn download(team: &Api, api: &Existing) -> Result<String> {
    let bytes = api.route(team).at("document").download().await?;
    openapi::unpack(&bytes).about(format!("the document of API {}", api.name))
}

/// Gives each document that the team already has the team's digest for it. Another client, or another
/// version of this one, packs the same text into other bytes.
pub async fn recognise(team: &Api, resources: &mut [Resource], existing: &[Existing]) -> Result {
    for api in existing.iter().filter(|it| it.kind == Kind::Api && digest(&it.definition).is_some()) {
        let Some(file) = resources.iter_mut().find(|it| it.is(Kind::Api, &api.name)) else { continue };
        let Some(document) = &file.document else { continue };
        if digest(&file.definition) != digest(&api.definition)
            && download(team, api).await? == openapi::unpack(&document.packed)?
        {
            file.definition["openapi"] = api.definition["openapi"].clone();
        }
    }
    Ok(())
}
