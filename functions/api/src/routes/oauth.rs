//! Where authorization servers send browsers back to.

use axum::response::Redirect;
use http::header::REFERRER_POLICY;
use oa_domain::tool::ToolServer;
use oa_domain::{AccountId, Bound, RunRef};
use oa_journal::Subject;
use oa_oauth::{Arrived, Callback, Target};
use oa_store::sign_ins::Awaited;
use url::Url;

use crate::prelude::*;

pub fn routes() -> Vec<Route> {
    vec![
        Route::get("/oauth/callback", Public, callback).for_browsers(),
        Route::get("/oauth/client.json", Public, client).for_browsers(),
    ]
}

async fn client(State(api): State<Api>) -> Json<Value> {
    Json(api.home.client_metadata())
}

async fn callback(State(api): State<Api>, Query(callback): Query<Callback>) -> Result<Response> {
    let over = || {
        ProblemCode::NotFound.because("this sign-in link is no longer in use; start again where you got it")
    };
    let Arrived { team, server, awaited, code } = api.oauth.arrive(&callback).await?.ok_or_else(over)?;
    let team = api.store.team(team).await?.ok_or_else(over)?.value;
    // Only a code of the standard's, since the page that gets it may show it.
    let error = callback
        .error
        .clone()
        .filter(|it| it.len() <= 64 && it.bytes().all(|byte| byte.is_ascii_lowercase() || byte == b'_'));
    let mut query = vec![
        code.map_or_else(|| ("error", error.unwrap_or("invalid_request".into())), |code| ("code", code)),
    ];
    let (return_url, for_the_console) = match awaited {
        Awaited::Login { return_url, .. } => {
            let kind =
                api.store.find_bound::<ToolServer>(team.id, &server).await?.ok_or_else(over)?.body.kind();
            (return_url, vec![("kind", kind.plural().into()), ("name", server.name.to_string())])
        }
        Awaited::Run(id) => {
            let state = api.runs.load(RunRef { team: team.id, id }).await?.ok_or_else(over)?;
            let is_its = |subject: &Subject| matches!(subject, Subject::SignIn { url, .. } if url.ends_with(&callback.state));
            query.push((
                "wait",
                state
                    .waits
                    .pending_in(id)
                    .find(|wait| is_its(&wait.subject))
                    .ok_or_else(over)?
                    .id
                    .to_string(),
            ));
            let user = state.origin.user.as_ref().map(|user| ("user", user.id.to_string()));
            (team.settings.end_users.and_then(|it| it.return_url), Vec::from_iter(user))
        }
    };
    let location = match return_url.and_then(|url| url.parse::<Url>().ok()) {
        Some(mut url) => url.query_pairs_mut().extend_pairs(query).finish().to_string(),
        None => {
            let mut pairs = url::form_urlencoded::Serializer::new(String::new());
            api.home.at(&format!(
                "/#/sign-in?{}",
                pairs
                    .append_pair("team", team.name.as_str())
                    .extend_pairs(query)
                    .extend_pairs(for_the_console)
                    .finish()
            ))
        }
    };
    Ok(([(REFERRER_POLICY, "no-referrer")], Redirect::to(&location)).into_response())
}

/// Redeems a code for the user's sign-in, or without one for the team's.
pub async fn complete(
    api: &Api,
    caller: &Caller,
    bound: &Bound,
    user: Option<AccountId>,
    code: &str,
    also: Write,
) -> Result<()> {
    let team = caller.team.id;
    let server = api
        .store
        .find_bound::<ToolServer>(team, bound)
        .await?
        .ok_or_else(|| Problem::not_found("server", &bound.name))?;
    match api
        .oauth
        .complete(Target { team, user, bound, server: &server.body }, &caller.principal, code, also)
        .await
    {
        Ok(true) => Ok(()),
        Ok(false) => Err(Problem::invalid(
            "code: it is not for this sign-in, has been used, or is over 10 minutes old; open the link again",
        )
        .into()),
        Err(oa_oauth::OAuthError::Failed(cause)) if caller.viewer.user().is_some() => {
            tracing::warn!(%team, server = %bound.name, cause, "a user's sign-in failed");
            Err(ProblemCode::Upstream.because("the sign-in failed; open the link again").into())
        }
        Err(error) => Err(error.into()),
    }
}
