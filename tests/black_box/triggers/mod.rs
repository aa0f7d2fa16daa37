//! Triggers and notifications.

mod definitions;
mod notifications;
mod webhooks;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use hmac::{Hmac, KeyInit, Mac};

use crate::support::*;

const KEY: &str = "shared with the other side";

/// [`KEY`] as Standard Webhooks writes a secret.
fn secret() -> String {
    format!("whsec_{}", BASE64_STANDARD.encode(KEY))
}

fn hmac(key: &str, message: &str) -> Vec<u8> {
    Hmac::<sha2::Sha256>::new_from_slice(key.as_bytes())
        .unwrap()
        .chain_update(message)
        .finalize()
        .into_bytes()
        .to_vec()
}

fn standard_signature(key: &str, id: &str, seconds: &str, body: &str) -> String {
    format!("v1,{}", BASE64_STANDARD.encode(hmac(key, &format!("{id}.{seconds}.{body}"))))
}

/// A team with the agent `triage`, which answers at once.
async fn setup(oa: Oa) -> (Oa, Model, Team) {
    let model = Model::replying([Reply::text("private answer")]).await;
    let team = oa.team_with(&model).await;
    team.add_agent(json!({"name": "triage"})).await;
    (oa, model, team)
}

/// The trigger `t` for `triage`, with `fields` on top.
fn trigger(fields: Value) -> Value {
    let mut trigger = json!({"name": "t", "agent": "triage", "input": "{{event}}"});
    trigger.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
    trigger
}

#[tokio::test]
async fn a_cron_starts_a_run_for_its_time_in_its_zone() {
    let (_oa, _model, team) = setup(Oa::start().await).await;
    let cron = json!({"input": "{{event.time}}", "cron": "* * * * *", "time_zone": "Asia/Kolkata"});
    team.post("triggers", trigger(cron)).await.expect(201);
    let delivery =
        eventually("the cron fires", async || team.list("triggers/t/deliveries").await.pop()).await;
    let run = team.finished(&json!({"id": delivery["run"]})).await;
    team.delete("triggers/t").await.expect(204);
    assert_eq!([&delivery["source"], &run["trigger"], &run["status"]], ["cron", "t", "succeeded"]);
    assert!(text(&run["input"]).ends_with(":00+05:30"), "{run}");
    assert_eq!(text(&run["input"]).parse::<oa_domain::Timestamp>(), text(&delivery["id"]).parse());
}
