//! Threads and their messages.

use oa_domain::thread::{Thread, ThreadMessage};
use oa_domain::user::UserId;
use oa_domain::{ThreadId, ThreadRef};
use oa_runs::ThreadFilter;

use crate::prelude::*;

pub fn routes() -> Vec<Route> {
    let one = "/teams/{team}/threads/{id}";
    vec![
        Route::get("/teams/{team}/threads", Member, list)
            .named("list_threads", "List the threads, by last use")
            .for_users(),
        Route::get(one, Member, get).named("get_thread", "Get a thread").for_users(),
        Route::get("/teams/{team}/threads/{id}/messages", Member, messages)
            .named("list_thread_messages", "List what people and the agent have said, oldest first")
            .for_users(),
        Route::delete(one, Needs(Permission::TeamWrite), delete)
            .named("delete_thread", "Delete a thread and its runs, cancelling any that are live")
            .for_users(),
    ]
}

#[derive(Deserialize, JsonSchema)]
struct Filter {
    agent: Option<Name>,
    name: Option<String>,
    user: Option<UserId>,
}

impl Api {
    async fn thread(&self, caller: &Caller, id: ThreadId) -> Result<ThreadRef> {
        Ok(self.runs.threads().find(&self.scope(caller).await?, id).await?)
    }
}

async fn list(
    State(api): State<Api>,
    caller: Caller,
    Query(Filter { agent, name, user }): Query<Filter>,
    Query(paging): Query<Paging>,
) -> Result<Json<List<Thread>>> {
    let filter = ThreadFilter { agent, name, user };
    Ok(Json(
        api.runs
            .threads()
            .list(&caller.team, &api.scope(&caller).await?, &filter, paging.cursor.as_deref(), paging.limit())
            .await?
            .into(),
    ))
}

async fn get(State(api): State<Api>, caller: Caller, Path(id): Path<ThreadId>) -> Result<Tagged<Thread>> {
    let (thread, revision) = api.runs.threads().get(api.thread(&caller, id).await?).await?;
    Ok(Tagged::new(thread, revision))
}

async fn messages(
    State(api): State<Api>,
    caller: Caller,
    Path(id): Path<ThreadId>,
    Query(paging): Query<Paging>,
) -> Result<Json<List<ThreadMessage>>> {
    Ok(Json(
        api.runs
            .threads()
            .messages(api.thread(&caller, id).await?, paging.cursor.as_deref(), paging.limit())
            .await?
            .into(),
    ))
}

async fn delete(
    State(api): State<Api>,
    caller: Caller,
    Path(id): Path<ThreadId>,
    if_match: IfMatch,
) -> Result<NoContent> {
    let thread = api.thread(&caller, id).await?;
    api.runs
        .eraser(thread.team)
        .thread(thread.id, &caller.principal, |revision| if_match.check("thread", revision))
        .await?;
    Ok(NoContent)
}
