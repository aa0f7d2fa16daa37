//! What runs wait for. `approvals` is a view of one kind of wait.

use oa_domain::user::{Credentials, UserView};
use oa_domain::wait::{Approval, Wait, WaitKind, WaitRequest, even_null};
use oa_domain::{RunRef, WaitId};
use oa_journal::{Resolution, Subject};

use crate::prelude::*;

pub fn routes() -> Vec<Route> {
    let (wait, approval) = ("/teams/{team}/waits/{id}", "/teams/{team}/approvals/{id}");
    vec![
        Route::get("/teams/{team}/waits", Member, list).named("list_waits", "List what runs are waiting for"),
        Route::get(wait, Member, get).named("get_wait", "Get a wait").for_users(),
        Route::post(wait, Needs(Permission::RunWrite), resolve)
            .named("resolve_wait", "Answer a question or a client's tool, complete a sign-in, end a sleep, or decide an approval").for_users()
            .holds("the answer", oa_domain::limits::INPUT_BYTES)
            .example(json!({"answer": "The blue one."})),
        Route::get("/teams/{team}/approvals", Member, approvals)
            .named("list_approvals", "List the pending approvals"),
        Route::get(approval, Member, get_approval).named("get_approval", "Get an approval"),
        Route::post(approval, Needs(Permission::ApprovalDecide), decide)
            .named("decide_approval", "Approve or deny a call")
            .example(json!({"approve": false, "reason": "It duplicates an open issue."})),
    ]
}

#[derive(Deserialize, JsonSchema)]
struct WaitFilter {
    kind: Option<WaitKind>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct ApprovalRequest {
    approve: bool,
    /// The model is told it.
    reason: Option<String>,
    /// With `approve: true`: the call's whole arguments, in place of the model's.
    #[serde(default, deserialize_with = "even_null")]
    #[schemars(with = "serde_json::Map<String, Value>", skip_serializing_if = "Option::is_none")]
    arguments: Option<Value>,
    #[serde(default)]
    credentials: Credentials,
}

async fn list(
    State(api): State<Api>,
    caller: Caller,
    Query(filter): Query<WaitFilter>,
    Query(paging): Query<Paging>,
) -> Result<Json<List<Wait>>> {
    Ok(Json(
        api.runs
            .waits()
            .list(&api.scope(&caller).await?, filter.kind, paging.cursor.as_deref(), paging.limit())
            .await?
            .into(),
    ))
}

async fn get(State(api): State<Api>, caller: Caller, Path(id): Path<WaitId>) -> Result<Json<Wait>> {
    let (wait, _) = api.runs.waits().find(&api.scope(&caller).await?, id).await?;
    show(&api, &caller, wait.view()).await
}

async fn show(api: &Api, caller: &Caller, wait: Wait) -> Result<Json<Wait>> {
    if caller.viewer.user().is_none() {
        return Ok(Json(wait));
    }
    let (id, root) = (wait.id, api.runs.origin(RunRef { team: caller.team.id, id: wait.root_run }).await?);
    Ok(Json(UserView(&root.definition).wait(wait).ok_or_else(|| Problem::not_found("wait", id))?))
}

impl Caller {
    /// What its answer does to a wait, if it may give one.
    pub(crate) fn resolution(&self, subject: &Subject, request: WaitRequest) -> Result<Resolution, Problem> {
        if subject.kind() == WaitKind::Approval {
            self.require(Permission::ApprovalDecide)?;
        }
        subject.resolution(request)
    }
}

async fn resolve(
    State(api): State<Api>,
    caller: Caller,
    Path(id): Path<WaitId>,
    Json(request): Json<WaitRequest>,
) -> Result<Json<Wait>> {
    let (wait, state) = api.runs.waits().find(&api.scope(&caller).await?, id).await?;
    if wait.subject == Subject::Budget {
        show(&api, &caller, wait.view()).await?;
    }
    let (code, credentials) = (request.code.clone().unwrap_or_default(), request.credentials.clone());
    let resolution = caller.resolution(&wait.subject, request)?;
    // The worker checks again when it makes the call, but by then the approver could not put it right.
    if let (Subject::Approval { tool, .. }, Resolution::Approved { arguments: Some(arguments), .. }) =
        (&wait.subject, &resolution)
        && wait.is_pending()
    {
        let access = api.grants.read(&state).await?.ok_or_else(|| Problem::not_found("approval", id))?;
        oa_engine::check_call(&state, &access.grants, api.ports.clock.now(), tool, arguments).map_err(
            |fault| Problem::invalid(format!("arguments: the run could not make that call. {fault}")),
        )?;
    }
    if wait.is_pending() {
        api.runs.give_credentials(state.run, &credentials).await?;
    }
    let (team, by) = (caller.team.id, caller.principal.to_string());
    let signed_in = match (&wait.subject, &resolution, state.origin.account()) {
        (Subject::SignIn { server, .. }, Resolution::SignedIn, Some(user)) if wait.is_pending() => {
            super::oauth::complete(&api, &caller, server, Some(user), &code, Write::new()).await?;
            Some((user, server.id))
        }
        _ => None,
    };
    let resolved = api.runs.waits().resolve(team, id, resolution, &by, None).await?;
    if let Some((user, server)) = signed_in
        && let Err(error) = api.runs.waits().signed_in(team, user, server, &by).await
    {
        tracing::warn!(%error, "a user's other waits for a sign-in are left to their own links");
    }
    show(&api, &caller, resolved.view()).await
}

async fn approvals(api: State<Api>, caller: Caller, paging: Query<Paging>) -> Result<Json<List<Approval>>> {
    let Json(List { items, next_cursor }) =
        list(api, caller, Query(WaitFilter { kind: Some(WaitKind::Approval) }), paging).await?;
    Ok(Json(List { items: items.into_iter().filter_map(Wait::into_approval).collect(), next_cursor }))
}

async fn get_approval(api: State<Api>, caller: Caller, Path(id): Path<WaitId>) -> Result<Json<Approval>> {
    as_approval(id, get(api, caller, Path(id))).await
}

async fn decide(
    api: State<Api>,
    caller: Caller,
    Path(id): Path<WaitId>,
    Json(ApprovalRequest { approve, reason, arguments, credentials }): Json<ApprovalRequest>,
) -> Result<Json<Approval>> {
    let request =
        WaitRequest { approve: Some(approve), reason, arguments, credentials, ..WaitRequest::default() };
    as_approval(id, resolve(api, caller, Path(id), Json(request))).await
}

async fn as_approval(id: WaitId, wait: impl Future<Output = Result<Json<Wait>>>) -> Result<Json<Approval>> {
    let approval = if id.is_approval { wait.await?.0.into_approval() } else { None };
    Ok(Json(approval.ok_or_else(|| Problem::not_found("approval", id))?))
}
