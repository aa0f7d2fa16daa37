//! The URLs that hear of a team's runs, approvals and alerts.

use std::collections::BTreeMap;

use oa_domain::trigger::{Attempt, EventType, NOTIFICATIONS_OF_A_TEAM, Notification};
use oa_domain::web_url;
use oa_domain::{Purpose, TeamId};
use oa_firing::signature;
use oa_store::triggers;
use secrecy::SecretString;

use crate::prelude::*;

pub fn routes() -> Vec<Route> {
    let (all, one) = ("/teams/{team}/notifications", "/teams/{team}/notifications/{name}");
    let editor = Needs(Permission::TriggerWrite);
    let example = json!({
        "name": "on-call", "url": "https://example.com/hooks/oa", "secret": "shared-with-the-receiver",
        "events": ["oa.approval.requested"],
    });
    vec![
        Route::post(all, editor, create)
            .named("create_notification", "Add a URL to notify")
            .example(example.clone()),
        Route::get(all, Member, list).named("list_notifications", "List the notifications"),
        Route::get(one, Member, get).named("get_notification", "Get a notification and its last attempt"),
        Route::put(one, editor, replace)
            .named("replace_notification", "Replace a notification")
            .example(example),
        Route::delete(one, editor, delete).named("delete_notification", "Delete a notification"),
    ]
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct NotificationRequest {
    name: Name,
    url: String,
    /// Write-only. A replace that keeps the URL may leave it out.
    #[serde(default)]
    #[schemars(with = "Option<String>")]
    secret: Patch<SecretString>,
    /// All of them when left out.
    events: Option<Vec<EventType>>,
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Notification")]
struct NotificationView {
    name: Name,
    url: String,
    events: Vec<EventType>,
    secrets_set: Vec<&'static str>,
    last_attempt: Option<Attempt>,
    created_at: Timestamp,
    updated_at: Timestamp,
}

/// Reads the team's last attempts once, for any number of views.
async fn viewer(api: &Api, team: TeamId) -> Result<impl Fn(Named<Notification>) -> NotificationView + use<>> {
    let attempts = api.store.all::<Attempt>(triggers::attempts(team).query()).await?;
    let attempts = BTreeMap::from_iter(attempts.into_iter().map(|item| (item.key.sort, item.value)));
    Ok(move |Named { id, name, created_at, updated_at, body }: Named<Notification>| NotificationView {
        name,
        url: body.url.into(),
        events: body.events,
        secrets_set: vec!["secret"],
        last_attempt: attempts.get(&id.to_string()).cloned(),
        created_at,
        updated_at,
    })
}

async fn create(
    State(api): State<Api>,
    caller: Caller,
    Json(request): Json<NotificationRequest>,
) -> Result<Made<NotificationView>> {
    let team = caller.team.id;
    api.check_free::<Notification>(team, &request.name).await?;
    if api.store.notifications(team).await?.len() >= NOTIFICATIONS_OF_A_TEAM {
        let detail = format!("the team has {NOTIFICATIONS_OF_A_TEAM} notifications, which is the limit");
        return Err(Problem::invalid(detail).into());
    }
    let named = api.named(None, request.name.clone(), define(&api, team, &request, None).await?);
    let revision = api.insert(team, &named, Write::new()).await?;
    Ok(Tagged::new(viewer(&api, team).await?(named), revision).made())
}

async fn list(
    State(api): State<Api>,
    caller: Caller,
    Query(paging): Query<Paging>,
) -> Result<Json<List<NotificationView>>> {
    api.list(caller.team.id, &paging, viewer(&api, caller.team.id).await?).await
}

async fn get(
    State(api): State<Api>,
    caller: Caller,
    Path(name): Path<Name>,
) -> Result<Tagged<NotificationView>> {
    let item = api.load(caller.team.id, &name).await?;
    Ok(Tagged::new(viewer(&api, caller.team.id).await?(item.value), item.revision))
}

async fn replace(
    State(api): State<Api>,
    caller: Caller,
    Path(name): Path<Name>,
    if_match: IfMatch,
    Json(request): Json<NotificationRequest>,
) -> Result<Tagged<NotificationView>> {
    same_name(&name, &request.name)?;
    let team = caller.team.id;
    let attempt = || async {
        let old = api.load_matching::<Notification>(team, &name, &if_match).await?;
        let notification = define(&api, team, &request, Some(&old.value.body)).await?;
        let named = api.named(Some(&old.value), request.name.clone(), notification);
        let revision =
            api.store.commit(Write::new().put(old.key, &named, Expect::Revision(old.revision))?).await?;
        Ok((named, revision))
    };
    let (named, revision) = api.retrying(attempt).await?;
    Ok(Tagged::new(viewer(&api, team).await?(named), revision))
}

async fn delete(
    State(api): State<Api>,
    caller: Caller,
    Path(name): Path<Name>,
    if_match: IfMatch,
) -> Result<NoContent> {
    let attempt = || async {
        let old = api.load_matching::<Notification>(caller.team.id, &name, &if_match).await?;
        let mut write = Write::new();
        write.delete(old.key, Expect::Revision(old.revision));
        write.delete(triggers::attempts(caller.team.id).key(old.value.id), Expect::Anything);
        Ok(api.store.commit(&write).await?)
    };
    api.retrying(attempt).await?;
    Ok(NoContent)
}

async fn define(
    api: &Api,
    team: TeamId,
    request: &NotificationRequest,
    old: Option<&Notification>,
) -> Result<Notification> {
    let url = web_url("url", &request.url)?;
    api.net.check(&url).map_err(|error| Problem::invalid(format!("url: {error}")))?;
    let wanted = |kind: &EventType| request.events.as_ref().is_none_or(|events| events.contains(kind));
    let events = EventType::ALL.into_iter().filter(wanted).collect();
    let secret = match (&request.secret, old) {
        (Patch::Set(secret), _) => {
            signature::check_secret("secret", secret)?;
            api.seal(team, Purpose::Notification, "secret", secret).await?
        }
        (Patch::Keep, Some(old)) if old.url == url => old.secret.clone(),
        (Patch::Keep, Some(_)) => {
            return Err(Problem::invalid("secret: it was given for another address; give it again").into());
        }
        _ => return Err(Problem::invalid("secret: every notification is signed, so it needs one").into()),
    };
    Ok(Notification { url, secret, events })
}
