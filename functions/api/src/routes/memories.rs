//! The notes that agents remember.

use std::ops::ControlFlow;

use futures::future::try_join_all;
use oa_domain::agent::Agent;
use oa_domain::memory::Note;
use oa_domain::user::UserId;
use oa_domain::{NoteId, limits};
use oa_search::NewNote;
use oa_store::erasures::Erased;
use oa_store::notes::{self, Owner, StoredNote};
use oa_store::users;

use crate::prelude::*;

pub fn routes() -> Vec<Route> {
    let (all, one, runner) =
        ("/teams/{team}/memories", "/teams/{team}/memories/{id}", Needs(Permission::RunWrite));
    vec![
        Route::get(all, Member, list)
            .named("list_memories", "List notes, newest first, or search one owner's"),
        Route::post(all, runner, create)
            .named("create_memory", "Add a note; an agent's own needs `agent:write`")
            .example(json!({"user": "customer-1042", "text": "Prefers email to calls."})),
        Route::get(one, Member, get).named("get_memory", "Get a note"),
        Route::delete(one, runner, delete)
            .named("delete_memory", "Delete a note; an agent's own needs `agent:write`"),
    ]
}

#[derive(Deserialize, JsonSchema)]
struct NoteFilter {
    user: Option<UserId>,
    /// Its own notes, or with `user` those that it wrote of them.
    agent: Option<Name>,
    /// Gives the best matches, best first, in one page. It needs `user` or `agent`.
    q: Option<String>,
}

/// Give `user` or `agent`.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct NoteRequest {
    user: Option<UserId>,
    agent: Option<Name>,
    text: String,
    replaces: Option<NoteId>,
}

#[derive(Serialize, JsonSchema)]
struct NoteList {
    #[serde(flatten)]
    page: List<Note>,
    /// Why a search was on words alone, though the team has an embedding model.
    #[serde(skip_serializing_if = "Option::is_none")]
    warning: Option<String>,
}

async fn list(
    State(api): State<Api>,
    caller: Caller,
    Query(NoteFilter { user, agent, q }): Query<NoteFilter>,
    Query(paging): Query<Paging>,
) -> Result<Json<NoteList>> {
    let (team, unranked) = (caller.team.id, |page| Ok(Json(NoteList { page, warning: None })));
    let owner = match (&user, &agent) {
        (Some(user), _) => api.store.user(team, user).await?.map(|entry| Owner::User(entry.value.account)),
        (None, Some(agent)) => {
            api.store.find::<Agent>(team, agent).await?.map(|agent| Owner::Agent(agent.value.id))
        }
        (None, None) if q.is_none() => return unranked(everyones(&api, &caller, &paging).await?),
        (None, None) => {
            return Err(Problem::invalid(
                "in the query, q: searches one owner's notes, so give `user` or `agent`",
            )
            .into());
        }
    };
    let Some(owner) = owner else { return unranked(Vec::new().into()) };
    let is_wanted =
        |note: &Note| agent.as_ref().is_none_or(|wanted| note.agent.as_ref().is_some_and(|it| it.is(wanted)));
    let Some(text) = q else {
        let view = |stored: StoredNote| ControlFlow::Continue(Some(stored.note).filter(is_wanted));
        return unranked(
            api.search_query(notes::of(team, owner).query().descending(), &paging, view).await?.0,
        );
    };
    let most = if user.is_some() && agent.is_some() { limits::NOTES_OF_AN_OWNER } else { paging.limit() };
    let found = api.memories.recall(team, owner, &text, most).await?;
    let mut room = crate::paging::Room::new(paging.limit());
    let notes = Vec::from_iter(found.notes.into_iter().filter(is_wanted).take_while(|note| room.take(note)));
    Ok(Json(NoteList { page: notes.into(), warning: found.warning }))
}

async fn everyones(api: &Api, caller: &Caller, paging: &Paging) -> Result<List<Note>> {
    let (scope, query) = (api.scope(caller).await?, notes::owners(caller.team.id).query().descending());
    let page =
        api.store.page::<Owner>(query.after(paging.cursor.as_ref()).limit(paging.limit().min(100))).await?;
    let reads =
        page.items.iter().filter_map(|item| Some(read(api, &scope, item.value, item.key.sort.parse().ok()?)));
    Ok(List {
        items: try_join_all(Vec::from_iter(reads)).await?.into_iter().flatten().collect(),
        next_cursor: page.next,
    })
}

async fn read(api: &Api, scope: &oa_runs::Scope, owner: Owner, id: NoteId) -> Result<Option<Note>> {
    if matches!(owner, Owner::User(account) if scope.is_erasing(Erased::User(account))) {
        return Ok(None);
    }
    Ok(api.store.note(scope.team, owner, id).await?.map(|stored| stored.note))
}

async fn create(
    State(api): State<Api>,
    caller: Caller,
    Json(NoteRequest { user, agent, text, replaces }): Json<NoteRequest>,
) -> Result<Created<Note>> {
    let (team, mut conditions) = (caller.team.id, Write::new());
    let owner = match (&user, &agent) {
        (Some(user), None) => {
            let account = api.store.enrol(team, user).await?.account;
            conditions.check(users::account_key(team, account), Expect::Present);
            Owner::User(account)
        }
        (None, Some(name)) => {
            let unknown = || Problem::invalid(format!("agent: the team has no agent `{name}`"));
            Owner::Agent(api.store.find::<Agent>(team, name).await?.ok_or_else(unknown)?.value.id)
        }
        _ => return Err(Problem::invalid("give either `user` or `agent`, whose note it is").into()),
    };
    check_may_change(&caller, owner)?;
    let note = Note {
        id: api.ports.ids.fresh().into(),
        text: text.trim().into(),
        user,
        agent,
        run: None,
        at: api.ports.clock.now(),
    };
    api.memories
        .remember(team, owner, NewNote { note: note.clone(), source: None, replaces, conditions })
        .await??;
    Ok(Created(note))
}

async fn get(State(api): State<Api>, caller: Caller, Path(id): Path<NoteId>) -> Result<Json<Note>> {
    let note = read(&api, &api.scope(&caller).await?, owner_of(&api, &caller, id).await?, id).await?;
    Ok(Json(note.ok_or_else(|| Problem::not_found("note", id))?))
}

async fn delete(State(api): State<Api>, caller: Caller, Path(id): Path<NoteId>) -> Result<NoContent> {
    let owner = owner_of(&api, &caller, id).await?;
    check_may_change(&caller, owner)?;
    api.store.delete_note(caller.team.id, owner, id).await?;

    Ok(NoContent)
}

async fn owner_of(api: &Api, caller: &Caller, id: NoteId) -> Result<Owner> {
    Ok(api
        .store
        .get(&notes::owners(caller.team.id).key(id))
        .await?
        .ok_or_else(|| Problem::not_found("note", id))?
        .value)
}

/// An agent's own notes are in its prompt for every user, as its instructions are.
fn check_may_change(caller: &Caller, owner: Owner) -> Result<(), Problem> {
    match owner {
        Owner::User(_) => Ok(()),
        Owner::Agent(_) => caller.require(Permission::AgentWrite),
    }
}
