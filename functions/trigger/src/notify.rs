//! Notices: onto the bus, and to each of the team's URLs as a signed webhook, at least once.

use std::time::Duration;

use async_trait::async_trait;
use oa_domain::Purpose;
use oa_domain::team::Team;
use oa_domain::trigger::{Attempt, EventType, Notification};
use oa_firing::signature;
use oa_net::Request;
use oa_ports::message::{self, Leg, Notice, NoticeKind};
use oa_ports::{Delivery, Envelope, Handler, Retry};
use oa_store::{Expect, Named, Write, triggers};
use serde_json::json;

use crate::Triggers;

const TIMEOUT: Duration = Duration::from_secs(15);
const FIRST_DELAY: Duration = Duration::from_secs(2);
/// With delays that double up to the queue's 15 minutes, these span a day.
pub(crate) const ATTEMPTS: u32 = 105;

#[async_trait]
impl Handler for Triggers {
    async fn handle(&self, delivery: Delivery) -> Result<(), Retry> {
        let notice: Notice = message::decode(&delivery.body)?;
        let Some(team) = self.store.team(notice.team).await? else { return Ok(()) };
        let mut listeners = self.store.notifications(notice.team).await?;
        listeners.retain(|named| wants(&named.body, &notice));
        let body = body(&notice, &team.value);
        match notice.leg {
            // Each URL gets a message of its own, so that one that is down holds up no other.
            None => {
                for listener in &listeners {
                    let leg = Some(Leg { notification: listener.id, attempt: 1 });
                    self.ports.queue.post(&Notice { leg, ..notice.clone() }).await?;
                }
                self.ports.bus.publish(&notice, &body).await?;
                self.export_trace(&team.value, &notice).await;
                Ok(())
            }
            Some(leg) => match listeners.iter().find(|listener| listener.id == leg.notification) {
                Some(listener) => self.attempt(notice, leg, listener, body).await,
                None => Ok(()),
            },
        }
    }
}

/// An approval is also a wait. A notification that takes both events hears of it once.
pub(crate) fn wants(notification: &Notification, notice: &Notice) -> bool {
    let is_repeat = notice.kind == NoticeKind::WaitStarted
        && notice.data["kind"] == "approval"
        && notification.events.contains(&EventType::ApprovalRequested);
    !is_repeat && notification.events.iter().any(|kind| kind.to_string() == notice.kind.event_type())
}

impl Triggers {
    async fn attempt(
        &self,
        notice: Notice,
        leg: Leg,
        to: &Named<Notification>,
        body: String,
    ) -> Result<(), Retry> {
        let (team, at) = (notice.team, self.ports.clock.now());
        let secret = self.ports.keys.open(team, Purpose::Notification, &to.body.secret).await?;
        let signed = signature::sign(&secret, &notice.id, at, body.as_bytes());
        let signed = signed.map_err(|problem| Retry::Failed(problem.detail))?;
        let request =
            Request::post(to.body.url.clone()).header("content-type", "application/json").body(body);
        let request = signed.into_iter().fold(request, |request, (name, value)| request.header(name, value));
        let answer =
            self.net.send(request.timeout(TIMEOUT).without_redirects()).await.map(|reply| reply.status());

        let delivered = answer.as_ref().is_ok_and(|status| status.is_success());
        // 410 is how a Standard Webhooks receiver says that it wants no more.
        let again =
            !delivered && leg.attempt < ATTEMPTS && !answer.as_ref().is_ok_and(|status| *status == 410);
        let mut detail = answer.map_or_else(|error| error.to_string(), |status| format!("HTTP {status}"));
        if again {
            let delay = FIRST_DELAY.saturating_mul(2u32.saturating_pow(leg.attempt.saturating_sub(1)));
            let leg = Some(Leg { attempt: leg.attempt + 1, ..leg });
            self.ports.queue.post_after(&Notice { leg, ..notice }, delay.min(Envelope::MAX_DELAY)).await?;
        } else if !delivered {
            detail += &format!("; gave up on {} at attempt {}", notice.id, leg.attempt);
            tracing::warn!(%team, notification = %to.name, notice = notice.id, "gave up on a notification");
        }
        let mut write = Write::new();
        write.put(
            triggers::attempts(team).key(to.id),
            &Attempt { at, delivered, detail },
            Expect::Anything,
        )?;
        // Failing here would send it again for the sake of a status line.
        if let Err(error) = self.store.commit(&write).await {
            tracing::warn!(%team, notification = %to.name, %error, "a notification's attempt was not recorded");
        }
        Ok(())
    }
}

fn body(notice: &Notice, team: &Team) -> String {
    let kind = notice.kind.event_type();
    json!({"id": notice.id, "type": kind, "at": notice.at, "team": team.name, "data": notice.data})
        .to_string()
}
