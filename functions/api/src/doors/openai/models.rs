//! Agents, listed as models.

use oa_domain::agent::Agent;
use oa_domain::resource::Kind;
use oa_runs::Viewer;

use crate::prelude::*;

pub async fn list(State(api): State<Api>, caller: Caller) -> Result<Json<Value>> {
    let (mut names, unsure) = match &caller.viewer {
        Viewer::User { agents, .. } => (Vec::new(), agents.clone()),
        Viewer::Member => {
            let all = api
                .store
                .all::<Named<Agent>>(oa_store::resources(Kind::Agent, caller.team.id).query())
                .await?;
            (all.into_iter().map(|item| item.value.name).collect(), vec![Name::hub()])
        }
    };
    for name in unsure {
        names.extend(api.store.agent(&caller.team, &name).await?.map(|(_, agent)| agent.definition.name));
    }
    Ok(Json(json!({"object": "list", "data": Vec::from_iter(names.iter().map(|name| model(&caller, name)))})))
}

pub async fn get(State(api): State<Api>, caller: Caller, Path(name): Path<Name>) -> Result<Json<Value>> {
    caller.check_may_run(&name)?;
    let (_, agent) =
        api.store.agent(&caller.team, &name).await?.ok_or_else(|| Problem::not_found("agent", &name))?;
    Ok(Json(model(&caller, &agent.definition.name)))
}

/// `created` is required, and an agent's dates are part of its definition, which an end user never sees.
fn model(caller: &Caller, name: &Name) -> Value {
    json!({"id": name, "object": "model", "created": 0, "owned_by": caller.team.name})
}
