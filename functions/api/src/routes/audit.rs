//! The audit log.

use std::ops::ControlFlow;

use oa_domain::audit::{AuditEntry, AuditKind};

use crate::prelude::*;

pub fn routes() -> Vec<Route> {
    vec![
        Route::get("/teams/{team}/audit", Member, list)
            .named("list_audit", "List the changes and erasures, newest first"),
    ]
}

#[derive(Deserialize, JsonSchema)]
struct AuditFilter {
    since: Option<Timestamp>,
    kind: Option<AuditKind>,
    name: Option<String>,
    by: Option<String>,
}

async fn list(
    State(api): State<Api>,
    caller: Caller,
    Query(filter): Query<AuditFilter>,
    Query(paging): Query<Paging>,
) -> Result<Json<List<AuditEntry>>> {
    let is =
        |wanted: &Option<String>, text: &str| wanted.as_ref().is_none_or(|it| it.eq_ignore_ascii_case(text));
    let view = |entry: AuditEntry| {
        if filter.since.is_some_and(|since| entry.at < since) {
            return ControlFlow::Break(());
        }
        let is_wanted = filter.kind.is_none_or(|kind| kind == entry.kind)
            && is(&filter.name, &entry.name)
            && is(&filter.by, &entry.by);
        ControlFlow::Continue(is_wanted.then_some(entry))
    };
    api.search_query(oa_store::audit::log(caller.team.id).query().descending(), &paging, view).await
}
