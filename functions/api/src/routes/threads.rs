//! Threads and their messages.

use oa_domain::thread::{Thread, ThreadMessage};
use oa_domain::{ThreadId, ThreadRef};
use oa_runs::ThreadFilter;

use crate::prelude::*;

pub fn routes() -> Vec<Route> {
    let one = "/teams/{team}/threads/{id}";
    vec![
        Route::get("/teams/{team}/threads", Member, list)
            .named("list_threads", "List the threads, by last use"),
        Route::get(one, Member, get).named("get_thread", "Get a thread"),
        Route::get("/teams/{team}/threads/{id}/messages", Member, messages)
            .named("list_thread_messages", "List what people and the agent have said, oldest first"),
        Route::delete(one, Needs(Permission::TeamWrite), delete)
            .named("delete_thread", "Delete a thread and its runs, cancelling any that are live"),
    ]
}

#[derive(Deserialize, JsonSchema)]
struct Filter {
    agent: Option<Name>,
    name: Option<String>,
}

impl Caller {
    fn thread(&self, id: ThreadId) -> ThreadRef {
        ThreadRef { team: self.team.id, id }
    }
}

async fn list(
    State(api): State<Api>,
    caller: Caller,
    Query(Filter { agent, name }): Query<Filter>,
    Query(paging): Query<Paging>,
) -> Result<Json<List<Thread>>> {
    let filter = ThreadFilter { agent, name };
    Ok(Json(
        api.runs
            .threads()
            .list(&caller.team, &filter, paging.cursor.as_deref(), paging.limit())
            .await?
            .into(),
    ))
}

async fn get(State(api): State<Api>, caller: Caller, Path(id): Path<ThreadId>) -> Result<Tagged<Thread>> {
    let (thread, revision) = api.runs.threads().get(caller.thread(id)).await?;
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
            .messages(caller.thread(id), paging.cursor.as_deref(), paging.limit())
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
    api.runs.threads().delete(caller.thread(id), |revision| if_match.check("thread", revision)).await?;
    Ok(NoContent)
}
