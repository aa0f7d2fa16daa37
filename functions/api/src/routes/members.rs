//! Members and their tokens.

use async_trait::async_trait;
use oa_domain::TeamId;
use oa_domain::resource::MemberRequest;
use oa_domain::team::Role;
use oa_domain::tool::sha256_hex;
use oa_store::members::Member as Membership;

use crate::crud::{self, Shown, Viewer};
use crate::prelude::*;

pub fn routes() -> Vec<Route> {
    let (all, one, admin) =
        ("/teams/{team}/members", "/teams/{team}/members/{name}", Needs(Permission::TeamWrite));
    let [list, get] = crud::reads::<Membership>();
    vec![
        Route::post(all, admin, create)
            .named("create_member", "Add a member, and show its token this once")
            .example(json!({"name": "ci", "role": "runner"})),
        list,
        get,
        Route::put(one, admin, replace)
            .named("replace_member", "Change a member's role")
            .example(json!({"name": "ci", "role": "editor"})),
        Route::delete(one, admin, delete).named("delete_member", "Remove a member, which ends its token"),
        Route::post("/teams/{team}/members/{name}/rotate", admin, rotate)
            .named("rotate_member", "Give a member a new token and end the old one"),
    ]
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Member")]
pub struct MemberView {
    name: Name,
    role: Role,
    /// Only in the reply that creates or rotates it.
    #[serde(skip_serializing_if = "Option::is_none")]
    token: Option<String>,
    created_at: Timestamp,
    updated_at: Timestamp,
}

#[async_trait]
impl Shown for Membership {
    type View = MemberView;

    async fn viewer(_: &Api, _: TeamId) -> Result<Viewer<Self>> {
        Ok(Box::new(view))
    }
}

fn view(Named { name, created_at, updated_at, body, .. }: Named<Membership>) -> MemberView {
    MemberView { name, role: body.role, token: None, created_at, updated_at }
}

/// From the system's generator and not the host's ids, which a simulation can predict.
fn new_token() -> String {
    format!("oa_{}", hex::encode(rand::random::<[u8; 32]>()))
}

async fn create(
    State(api): State<Api>,
    caller: Caller,
    Json(request): Json<MemberRequest>,
) -> Result<Made<MemberView>> {
    if request.name.is(Principal::OPERATOR) {
        return Err(Problem::invalid("name: `operator` is reserved; choose another name").into());
    }
    let (team, token) = (caller.team.id, new_token());
    let member =
        api.named(None, request.name, Membership { role: request.role, token_sha256: sha256_hex(&token) });
    let attempt = || async {
        api.check_free::<Membership>(team, &member.name).await?;
        let mut write = Write::new();
        api.audit(&mut write, &caller, None, Some(&member))?;
        Ok(api.store.save_member(team, None, &member, write).await?)
    };
    let revision = api.retrying(attempt).await?;
    Ok(Tagged::new(MemberView { token: Some(token), ..view(member) }, revision).made())
}

async fn replace(
    State(api): State<Api>,
    caller: Caller,
    Path(name): Path<Name>,
    if_match: IfMatch,
    Json(request): Json<MemberRequest>,
) -> Result<Tagged<MemberView>> {
    same_name(&name, &request.name)?;
    update(&api, &caller, &name, &if_match, |member| member.role = request.role).await
}

async fn rotate(
    State(api): State<Api>,
    caller: Caller,
    Path(name): Path<Name>,
    if_match: IfMatch,
) -> Result<Tagged<MemberView>> {
    let token = new_token();
    let mut member =
        update(&api, &caller, &name, &if_match, |member| member.token_sha256 = sha256_hex(&token)).await?;
    member.view.token = Some(token);
    Ok(member)
}

async fn update(
    api: &Api,
    caller: &Caller,
    name: &Name,
    if_match: &IfMatch,
    change: impl Fn(&mut Membership),
) -> Result<Tagged<MemberView>> {
    let attempt = || async {
        let old = api.load_matching::<Membership>(caller.team.id, name, if_match).await?;
        let mut member = Named { updated_at: api.ports.clock.now(), ..old.value.clone() };
        change(&mut member.body);
        let mut write = Write::new();
        api.audit(&mut write, caller, Some(&old.value), Some(&member))?;
        let revision = api.store.save_member(caller.team.id, Some(&old), &member, write).await?;
        Ok(Tagged::new(view(member), revision))
    };
    api.retrying(attempt).await
}

async fn delete(
    State(api): State<Api>,
    caller: Caller,
    Path(name): Path<Name>,
    if_match: IfMatch,
) -> Result<NoContent> {
    let attempt = || async {
        let (member, mut write) =
            (api.load_matching::<Membership>(caller.team.id, &name, &if_match).await?, Write::new());
        api.audit(&mut write, &caller, Some(&member.value), None)?;
        Ok(api.store.delete_member(&member, write).await?)
    };
    api.retrying(attempt).await?;
    Ok(NoContent)
}
