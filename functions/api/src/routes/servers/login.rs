//! The team's own sign-in to a server or an API.

use std::time::Duration;

use oa_domain::audit::Action;
use oa_domain::web_url;
use oa_oauth::{Link, Target};
use oa_store::sign_ins::{self, Awaited};

use super::{Listed, ServerKind, load, save};
use crate::prelude::*;

const LINK_LIFETIME: Duration = Duration::from_secs(15 * 60);

pub fn routes<K: ServerKind>(id: &str, one: &str) -> [Route; 3] {
    let (noun, editor, path) = (K::KIND.noun(), Needs(Permission::ToolWrite), format!("{one}/login"));
    [
        Route::post(&path, editor, begin::<K>)
            .named(&format!("begin_{id}_login"), &format!("Get a link that signs the team in to an {noun}"))
            .body_is_optional()
            .example(json!({})),
        Route::post(&format!("{path}/complete"), editor, complete::<K>)
            .named(
                &format!("complete_{id}_login"),
                "Complete your own login with the code that the browser came back with",
            )
            .example(json!({"code": "CODE"})),
        Route::delete(&path, editor, end::<K>)
            .named(&format!("delete_{id}_login"), &format!("Sign the team out of an {noun}")),
    ]
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct LoginRequest {
    /// A URL on your own machine, to which the browser brings `code`. The console when left out.
    return_url: Option<String>,
}

#[derive(Serialize, JsonSchema)]
struct LoginLink {
    url: String,
    expires_at: Timestamp,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct LoginCode {
    code: String,
}

async fn begin<K: ServerKind>(
    State(api): State<Api>,
    caller: Caller,
    Path(name): Path<Name>,
    Json(LoginRequest { return_url }): Json<LoginRequest>,
) -> Result<Json<LoginLink>> {
    let server = load::<K>(&api, &caller, &name).await?.value;
    if !server.body.auth.kind.needs_a_sign_in() {
        return Err(Problem::invalid(format!(
            "`{name}` has `auth: {}`; only oauth and oauth_user sign in",
            server.body.auth.kind
        ))
        .into());
    }
    // Anywhere else, a member could have somebody else's consent sent to them.
    if let Some(url) = &return_url
        && !oa_domain::is_loopback(&web_url("return_url", url)?)
    {
        return Err(Problem::invalid(
            "return_url: must be a loopback address, such as http://127.0.0.1:8123/",
        )
        .into());
    }
    let (expires_at, awaited) =
        (api.ports.clock.now() + LINK_LIFETIME, Awaited::Login { by: caller.principal, return_url });
    let target = Target { team: caller.team.id, user: None, bound: &server.bound(), server: &server.body };
    Ok(Json(LoginLink {
        url: api.oauth.begin(target, &api.home, Link { awaited, expires_at, challenge: None }).await?,
        expires_at,
    }))
}

async fn complete<K: ServerKind>(
    State(api): State<Api>,
    caller: Caller,
    Path(name): Path<Name>,
    Json(LoginCode { code }): Json<LoginCode>,
) -> Result<Tagged<K::View>> {
    let (team, bound) = (caller.team.id, load::<K>(&api, &caller, &name).await?.value.bound());
    crate::routes::oauth::complete(&api, &caller, &bound, None, &code, audited::<K>(&api, &caller, &name)?)
        .await?;
    let attempt = || async {
        let old = load::<K>(&api, &caller, &name).await?;
        let listed = match K::discover(&api, team, &bound, &old.value.body).await {
            Err(ApiError::Refused(problem)) => {
                Listed { body: old.value.body.clone(), warnings: vec![format!("signed in, but {problem}")] }
            }
            listed => listed?,
        };
        save::<K>(&api, &caller, &old, listed).await
    };
    api.retrying(attempt).await
}

async fn end<K: ServerKind>(
    State(api): State<Api>,
    caller: Caller,
    Path(name): Path<Name>,
) -> Result<NoContent> {
    let key = sign_ins::key(caller.team.id, None, load::<K>(&api, &caller, &name).await?.value.id);
    api.store.commit(audited::<K>(&api, &caller, &name)?.delete(key, Expect::Anything)).await?;
    Ok(NoContent)
}

fn audited<K: ServerKind>(api: &Api, caller: &Caller, name: &Name) -> Result<Write> {
    let mut write = Write::new();
    api.record(&mut write, caller, Action::Update, K::KIND.into(), name, vec!["sign_in".into()])
        .map(|()| write)
}
