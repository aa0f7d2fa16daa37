//! Large images on their way to a vendor.

use base64::prelude::{BASE64_STANDARD, Engine as _};

use super::*;

#[tokio::test]
async fn attachments_that_are_streamed_arrive_whole_in_order_and_with_their_length() {
    let (oa, model) = (Oa::start().await, Model::replying([Reply::text("seen")]).await);
    let team = plain_team(&oa, &model, json!({})).await;
    let files = [(1, 2_000_000), (2, 10), (3, 1_500_001), (4, 1_100_002)]
        .map(|(byte, length)| png(vec![byte; length]));
    let mut attachments = Vec::new();
    for file in &files {
        attachments.push(json!({"sha256": team.upload(file).await, "content_type": "image/png"}));
    }
    let run = team
        .post("runs", json!({"agent": "a", "input": "look", "attachments": attachments}))
        .await
        .expect(202);
    assert_eq!(team.finished(&run).await["output"], "seen");
    let turn = model.last();
    let sent = turn.messages()[1]["content"].as_array().unwrap()[1..].iter().map(|part| {
        BASE64_STANDARD
            .decode(text(&part["image_url"]["url"]).strip_prefix("data:image/png;base64,").unwrap())
            .unwrap()
    });
    assert!(sent.eq(files));
    assert_eq!(turn.hit.header("content-length"), turn.hit.body.len().to_string());
}
