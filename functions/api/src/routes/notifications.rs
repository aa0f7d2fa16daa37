//! The URLs that hear of a team's runs, approvals and alerts.

use std::collections::BTreeMap;

use async_trait::async_trait;
use oa_domain::limits::MIB;
use oa_domain::resource::NotificationRequest;
use oa_domain::trigger::{Attempt, EventType, NOTIFICATIONS_OF_A_TEAM, Notification};
use oa_domain::{Purpose, TeamId, web_url};
use oa_firing::signature;
use oa_store::{Item, StoreError, triggers};

use crate::crud::{self, Crud, Shown, Viewer};
use crate::prelude::*;

pub fn routes() -> Vec<Route> {
    let example = json!({
        "name": "on-call", "url": "https://example.com/hooks/oa", "secret": "shared-with-the-receiver",
        "events": ["oa.approval.requested"],
    });
    crud::routes::<Notification>(example, MIB)
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Notification")]
pub struct NotificationView {
    name: Name,
    url: String,
    events: Vec<EventType>,
    secrets_set: Vec<&'static str>,
    last_attempt: Option<Attempt>,
    created_at: Timestamp,
    updated_at: Timestamp,
}

#[async_trait]
impl Shown for Notification {
    type View = NotificationView;

    async fn viewer(api: &Api, team: TeamId) -> Result<Viewer<Self>> {
        let attempts = api.store.all::<Attempt>(triggers::attempts(team).query()).await?;
        let attempts = BTreeMap::from_iter(attempts.into_iter().map(|item| (item.key.sort, item.value)));
        Ok(Box::new(move |Named { id, name, created_at, updated_at, body }| NotificationView {
            name,
            url: body.url.into(),
            events: body.events,
            secrets_set: vec!["secret"],
            last_attempt: attempts.get(&id.to_string()).cloned(),
            created_at,
            updated_at,
        }))
    }
}

#[async_trait]
impl Crud for Notification {
    type Request = NotificationRequest;

    const PERMISSION: Permission = Permission::TriggerWrite;
    const MOST: Option<usize> = Some(NOTIFICATIONS_OF_A_TEAM);

    fn name(request: &NotificationRequest) -> &Name {
        &request.name
    }

    async fn define(
        api: &Api,
        team: TeamId,
        request: &NotificationRequest,
        old: Option<&Self>,
    ) -> Result<Self> {
        if request.events().is_empty() {
            return Err(Problem::invalid(
                "events: with none it would never be sent; name one, or leave `events` out for all",
            )
            .into());
        }
        let url = web_url("url", &request.url)?;
        api.net.check(&url).map_err(|error| Problem::invalid(format!("url: {error}")))?;
        let secret = match (&request.secret, old) {
            (Patch::Set(secret), _) => {
                signature::check_secret("secret", secret)?;
                api.seal(team, Purpose::Notification, "secret", secret).await?
            }
            (Patch::Keep, Some(old)) if old.url == url => old.secret.clone(),
            (Patch::Keep, Some(_)) => {
                return Err(
                    Problem::invalid("secret: it was given for another address; give it again").into()
                );
            }
            _ => return Err(Problem::invalid("secret: every notification is signed, so it needs one").into()),
        };
        Ok(Self { url, secret, events: request.events() })
    }

    async fn remove(
        api: &Api,
        team: TeamId,
        item: Item<Named<Self>>,
        mut write: Write,
    ) -> Result<(), StoreError> {
        write.delete(item.key, Expect::Revision(item.revision));
        write.delete(triggers::attempts(team).key(item.value.id), Expect::Anything);
        api.store.commit(&write).await.map(drop)
    }
}
