//! What is wrong with a folder as a whole, found before the first write.

use std::path::Path;

use oa_domain::Name;
use oa_domain::model::ModelName;
use oa_domain::text::{meant, remedy};
use oa_plugin::kinds;
use oa_plugin::manifest::Manifest;
use oa_ports::sandbox::Publish;
use oa_sandbox::Pool;
use serde_json::Value;

use super::plan::references;
use super::{Change, Existing};
use crate::error::{About, Error, Result};
use crate::folder::Resource;
use crate::kind::Kind;
use crate::output::{elements, text};
use crate::plugin_tools;

/// `kept` is what the team has, and will keep, besides the folder's resources.
pub fn names(resources: &[Resource], kept: &[Existing]) -> Result {
    let names = resources.iter().map(|it| (it.kind, it.name.as_str()));
    let known: Vec<_> = names.chain(kept.iter().map(|it| (it.kind, it.name.as_str()))).collect();
    for resource in resources {
        for (kind, name) in references(resource) {
            let of_kind = known.iter().filter(|(of, _)| *of == kind).map(|(_, name)| *name);
            if !of_kind.clone().any(|known| known.eq_ignore_ascii_case(&name)) {
                let advice = match meant(&name, of_kind) {
                    Some(near) => format!("did you mean `{near}`?"),
                    None => format!("add it under {}/ in the team's folder", kind.plural()),
                };
                return Err(Error::invalid(format!("there is no {} `{name}`; {advice}", kind.noun()))
                    .about(resource.origin()));
            }
        }
    }
    Ok(())
}

/// MCP servers and APIs have their names in common. Even what is to be pruned counts, since it goes last.
pub fn tool_sources(resources: &[Resource], others: &[Existing]) -> Result {
    for resource in resources {
        let rival = match resource.kind {
            Kind::McpServer => Kind::Api,
            Kind::Api => Kind::McpServer,
            _ => continue,
        };
        let name = &resource.name;
        let advice = if resources.iter().any(|it| it.is(rival, name)) {
            "rename one".to_owned()
        } else if others.iter().any(|it| it.kind == rival && it.name.eq_ignore_ascii_case(name)) {
            format!("rename this, or first remove that with `oa {} delete`", rival.plural())
        } else {
            continue;
        };
        let fault = format!("there is an {} `{name}` too; {advice}", rival.noun());
        return Err(Error::Invalid(fault).about(resource.origin()));
    }
    Ok(())
}

/// An agent's model must not be one that the folder lists for deciding or embedding.
pub fn chat_models(resources: &[Resource]) -> Result {
    let listed_type = |model: &ModelName| {
        let provider = resources.iter().find(|it| it.is(Kind::Provider, model.provider.as_str()))?;
        elements(&provider.definition["models"]).iter().find(|it| it["id"] == *model.id)?["type"].as_str()
    };
    for agent in resources.iter().filter(|it| it.kind == Kind::Agent) {
        let model = &agent.definition["model"];
        let Ok(model) = text(model.get("name").unwrap_or(model)).parse() else { continue };
        if let Some(kind) = listed_type(&model) {
            let fault = format!("model: {model} has type `{kind}`; an agent needs a chat model");
            return Err(Error::Invalid(fault).about(agent.origin()));
        }
    }
    Ok(())
}

/// Compiles each plugin that is to be published, which also tells for certain whose next version it is.
/// Gives their manifests.
pub async fn plugins(changes: &mut [Change]) -> Result<Vec<Manifest>> {
    let mut manifests = Vec::new();
    for change in changes {
        let Change::Put(put) = change else { continue };
        if put.resource.kind != Kind::Plugin {
            continue;
        }
        let program = std::env::current_exe().map_err(Error::io(Path::new("the oa program")))?;
        let publish = Publish { source: put.resource.source() };
        let compiled = plugin_tools::ask(&Pool::new(oa_child::Launcher::new(program), Vec::new()), publish)
            .await?
            .about(put.resource.origin())?;
        put.before.take_if(|before| !compiled.manifest.kind_id.is(&before.name));
        manifests.push(compiled.manifest);
    }
    Ok(manifests)
}

/// Holds each new provider to its kind, which the team has in `known` or is about to have in `published`.
pub fn providers(changes: &[Change], known: &[Value], published: &[Manifest]) -> Result {
    for change in changes {
        let Change::Put(put) = change else { continue };
        if put.resource.kind != Kind::Provider {
            continue;
        }
        let kind: Name = oa_document::typed(put.body["kind"].clone())?;
        match published.iter().find(|it| it.kind_id.is(&kind)).or(kinds::find(&kind)) {
            // One that exists may keep secrets that the file leaves out.
            Some(manifest) if put.before.is_none() => {
                let settings: Option<_> = oa_document::typed(put.body["settings"].clone())?;
                manifest.check_settings(settings.unwrap_or_default(), None).about(put.resource.origin())?;
            }
            None if !known.iter().any(|it| kind.is(text(&it["kind_id"]))) => {
                let advice = remedy(kind.as_str(), known.iter().filter_map(|it| it["kind_id"].as_str()));
                let fault = format!("kind: there is no kind of provider `{kind}`; {advice}");
                return Err(Error::Invalid(fault).about(put.resource.origin()));
            }
            _ => {}
        }
    }
    Ok(())
}
