//! One table of cases, each run against the five built-in kinds and a plugin.

use futures::future::join_all;
use oa_domain::model::Stop;

use super::vendor::{Fault, KEY, Kind, SIGNATURE, Said, Scene, THOUGHT, Vendor};
use crate::support::*;

/// Plays the scenes to an agent on each kind at once.
async fn on_every_kind(oa: &Oa, scenes: &[Scene], check: impl AsyncFn(&Vendor, Kind)) {
    join_all(Kind::ALL.map(async |kind| check(&Vendor::start(oa, kind, scenes).await, kind).await)).await;
}

fn done() -> Scene {
    Said::text("Voilà: 完了").into()
}

async fn run_with_echo(vendor: &Vendor, mcp: &Mcp, model: Value) -> Value {
    vendor.team.add_server("tools", mcp).await;
    vendor.run(json!({"model": model, "mcp_servers": [{"name": "tools"}]})).await
}

#[track_caller]
fn assert_in_order(kind: Kind, sent: &[Value], needles: &[&str]) {
    let sent = json!(sent).to_string();
    needles.iter().fold(sent.as_str(), |rest, needle| {
        rest.split_once(needle).unwrap_or_else(|| panic!("{kind:?}: {needle} is out of place in {sent}")).1
    });
}

#[tokio::test]
async fn text_arrives_whole_and_only_options_that_were_set_are_sent() {
    on_every_kind(&Oa::start().await, &[done()], async |vendor, kind| {
        let run = vendor.run(json!({})).await;
        assert_eq!(run["output"], "Voilà: 完了", "{kind:?}: {run}");
        let hit = &vendor.hits()[0];
        let (path, header, signed) = match kind {
            Kind::Anthropic => ("/v1/messages", "x-api-key", KEY),
            Kind::OpenAi => ("/v1/responses", "authorization", KEY),
            Kind::Compatible => ("/v1/chat/completions", "authorization", KEY),
            Kind::Bedrock => (
                "/model/us.anthropic.claude-sonnet-4-6-v1%3A0/converse-stream",
                "authorization",
                "AKIDEXAMPLE",
            ),
            Kind::Gemini => {
                ("/v1beta/models/gemini-3-flash:streamGenerateContent?alt=sse", "x-goog-api-key", KEY)
            }
            Kind::Plugin => ("/", "authorization", KEY),
        };
        assert_eq!(hit.uri.to_string(), path);
        assert_contains(hit.header(header), signed);
        let body = hit.json().to_string();
        assert!(body.contains("Be brief.") && body.contains("Go on.") && !body.contains(KEY), "{body}");
        let unset = ["\"temperature\"", "\"thinking", "effort\""];
        assert!(kind == Kind::Plugin || !unset.iter().any(|option| body.contains(option)), "{body}");
    })
    .await;
}

#[tokio::test]
async fn parallel_calls_all_run_and_their_results_return_in_order() {
    let mcp = Mcp::builder().echo().start().await;
    on_every_kind(
        &Oa::start().await,
        &[Said::echoing(&["alpha", "beta"]).into(), done()],
        async |vendor, kind| {
            let run =
                run_with_echo(vendor, &mcp, json!({"temperature": 0.5, "top_p": 0.9, "stop": ["END"]})).await;
            assert_eq!(run["status"], "succeeded", "{kind:?}: {run}");
            let calls = each(&vendor.team.events_of(&run, "tool_call").await, "arguments");
            assert_eq!(calls, [json!({"text": "alpha"}), json!({"text": "beta"})], "{kind:?}");
            assert_in_order(
                kind,
                &vendor.sent(1),
                &["Go on.", "One moment.", "alpha", "beta", "alpha", "beta"],
            );
            assert_contains(vendor.hits()[0].json().to_string(), "\"temperature\":0.5");
        },
    )
    .await;
}

#[tokio::test]
async fn reasoning_is_replayed_in_its_place_and_never_changes() {
    let mcp = Mcp::builder().echo().start().await;
    let thinking = |text| Said { thinks: true, ..Said::echoing(&[text]) }.into();
    on_every_kind(
        &Oa::start().await,
        &[thinking("alpha"), thinking("beta"), done()],
        async |vendor, kind| {
            let run = run_with_echo(vendor, &mcp, json!({"thinking": "medium"})).await;
            assert_eq!(
                vendor.team.events_of(&run, "model_reply").await[0]["thinking"],
                THOUGHT,
                "{kind:?}: {run}"
            );
            let order: &[&str] = match kind {
                Kind::Anthropic => &[THOUGHT, SIGNATURE, "redacted_thinking", "One moment.", "alpha"],
                Kind::OpenAi => &[SIGNATURE, "One moment.", "alpha"],
                Kind::Bedrock => &[THOUGHT, SIGNATURE, "One moment.", "alpha"],
                Kind::Gemini => &["One moment.", "alpha", SIGNATURE],
                Kind::Compatible => &[THOUGHT],
                Kind::Plugin => &[SIGNATURE],
            };
            let (second, third) = (vendor.sent(1), vendor.sent(2));
            assert_in_order(kind, &second, order);
            // Only the last message may differ, by the cache point that it carried.
            let settled = second.len() - usize::from(kind == Kind::Bedrock);
            assert_eq!(second[..settled], third[..settled], "{kind:?}");
        },
    )
    .await;
}

#[tokio::test]
async fn cached_tokens_are_part_of_the_input_and_have_their_own_price() {
    on_every_kind(&Oa::start().await, &[done()], async |vendor, kind| {
        let prices = json!({"input": 1000, "output": 2000, "cache_read": 100, "cache_write": 1500});
        let model = json!({"id": kind.model(), "prices": prices});
        vendor.team.post("providers/vendor/models", model).await.expect(201);
        let run = vendor.run(json!({})).await;
        // Gemini reports no cache writes, so those 100 tokens are plain input.
        let cost = if kind == Kind::Gemini { 0.56 } else { 0.61 };
        let usage =
            json!({"input_tokens": 1000, "output_tokens": 50, "cached_tokens": 600, "cost_usd": cost});
        assert_eq!(run["usage"], usage, "{kind:?}");
        let asks = [(Kind::Anthropic, "cache_control"), (Kind::Bedrock, "cachePoint")];
        for (_, marker) in asks.iter().filter(|(asking, _)| *asking == kind) {
            assert_eq!(vendor.hits()[0].json().to_string().matches(marker).count(), 2, "{kind:?}");
        }
    })
    .await;
}

#[tokio::test]
async fn a_lasting_failure_ends_the_run_at_once_and_shows_no_key() {
    let oa = Oa::start().await;
    for (fault, code, alert) in [
        (Fault::Key, "key_rejected", json!("keyRejected")),
        (Fault::Credit, "no_credit", json!("noCredit")),
        (Fault::Request, "request_rejected", Value::Null),
    ] {
        on_every_kind(&oa, &[Scene::Fails(fault)], async |vendor, kind| {
            let run = vendor.run(json!({})).await;
            assert_eq!(run["error"]["code"], code, "{kind:?}: {run}");
            assert_eq!((vendor.hits().len(), &vendor.alert().await["kind"]), (1, &alert), "{kind:?}");
            assert_contains(text(&run["error"]["message"]), "(key [");
            let shown = json!([run, vendor.team.events(&run).await, vendor.team.list("providers").await]);
            assert!(!shown.to_string().contains(KEY), "{shown}");
        })
        .await;
    }
    assert!(!oa.log().contains(KEY));
}

#[tokio::test]
async fn a_passing_failure_is_retried_with_the_same_request() {
    let oa = Oa::start().await;
    let cases = [
        (Scene::Fails(Fault::Rate), "rate_limited"),
        (Scene::Fails(Fault::Down), "unavailable"),
        (Scene::Cut, "unavailable"),
        (Scene::BreaksOff, "unavailable"),
    ];
    let retried = cases.map(async |(scene, code)| {
        on_every_kind(&oa, &[scene, done()], async |vendor, kind| {
            let run = vendor.run(json!({})).await;
            assert_eq!(run["output"], "Voilà: 完了", "{kind:?}: {run}");
            assert_eq!(each(&vendor.team.events_of(&run, "retrying").await, "code"), [code], "{kind:?}");
            assert_eq!(vendor.hits()[0].body, vendor.hits()[1].body, "{kind:?}");
            assert_eq!(vendor.alert().await, Value::Null, "{kind:?}");
        })
        .await;
    });
    join_all(retried).await;
}

#[tokio::test]
async fn a_context_that_overflows_is_told_from_another_rejection() {
    on_every_kind(&Oa::start().await, &[Scene::Fails(Fault::Overflow)], async |vendor, kind| {
        assert_eq!(vendor.run(json!({})).await["error"]["code"], "context_overflow", "{kind:?}");
    })
    .await;
}

#[tokio::test]
async fn a_refusal_and_a_turn_cut_at_its_limit_are_no_success_and_run_no_call() {
    let (oa, mcp) = (Oa::start().await, Mcp::builder().echo().start().await);
    for (stop, code) in [(Stop::ContentFilter, "content_filter"), (Stop::Length, "max_tokens")] {
        let said = Said { stop, thinks: true, ..Said::echoing(&["alpha"]) };
        on_every_kind(&oa, &[said.into()], async |vendor, kind| {
            assert_eq!(run_with_echo(vendor, &mcp, json!({})).await["error"]["code"], code, "{kind:?}");
        })
        .await;
    }
    assert!(mcp.calls().is_empty());
}

#[tokio::test]
async fn an_output_schema_goes_to_the_vendors_native_mode() {
    let properties = json!({"n": {"type": "integer", "minimum": 1}});
    let schema = json!({"type": "object", "properties": properties, "required": ["n"]});
    on_every_kind(&Oa::start().await, &[Said::text(r#"{"n": 2}"#).into()], async |vendor, kind| {
        let run = vendor.run(json!({"output_schema": schema})).await;
        assert_eq!(run["output_json"], json!({"n": 2}), "{kind:?}: {run}");
        let place = match kind {
            Kind::Anthropic => "/output_config/format/schema",
            Kind::OpenAi => "/text/format/schema",
            Kind::Compatible => "/response_format/json_schema/schema",
            Kind::Bedrock => "/outputConfig/textFormat/structure/jsonSchema/schema",
            Kind::Gemini => "/generationConfig/responseJsonSchema",
            // The plugin interface has no such mode, so the prompt must carry the schema.
            Kind::Plugin => "/messages",
        };
        let body = vendor.hits()[0].json();
        assert_contains(
            body.pointer(place).unwrap_or_else(|| panic!("{kind:?}: {body}")).to_string(),
            "minimum",
        );
    })
    .await;
}

#[tokio::test]
async fn attachments_reach_only_the_kinds_that_take_them() {
    on_every_kind(&Oa::start().await, &[done()], async |vendor, kind| {
        let team = &vendor.team;
        team.add_agent(json!({"name": "a", "model": vendor.model()})).await;
        let attachments = json!([
            {"sha256": team.upload(png("a picture")).await, "content_type": "image/png"},
            {"sha256": team.upload(b"RIFF\0\0\0\0WAVEsome sound").await, "content_type": "audio/wav"},
        ]);
        let run =
            team.post("runs", json!({"agent": "a", "input": "What?", "attachments": attachments})).await;
        assert_eq!(team.finished(&run.expect(202)).await["status"], "succeeded", "{kind:?}");
        let sent = json!(vendor.sent(0)).to_string();
        assert_contains(&sent, "YSBwaWN0dXJl");
        assert_eq!(
            sent.contains("c29tZSBzb3VuZA=="),
            matches!(kind, Kind::Compatible | Kind::Gemini),
            "{kind:?}"
        );
    })
    .await;
}

#[tokio::test]
async fn embedding_models_answer_where_the_vendor_has_them() {
    let oa = Oa::start().await;
    for (kind, id) in [
        (Kind::OpenAi, "text-embedding-3-small"),
        (Kind::Compatible, "nomic-embed-text"),
        (Kind::Bedrock, "amazon.titan-embed-text-v2:0"),
        (Kind::Bedrock, "cohere.embed-english-v3"),
        (Kind::Gemini, "gemini-embedding-001"),
    ] {
        let vendor = Vendor::start(&oa, kind, &[done()]).await;
        vendor.team.post("providers/vendor/models", json!({"id": id, "type": "embedding"})).await.expect(201);
        let tried = vendor.team.post("providers/vendor/test", json!({"model": id})).await.expect(200);
        assert_eq!(
            (&tried["ok"], &tried["usage"]["input_tokens"]),
            (&json!(true), &json!(2)),
            "{id}: {tried}"
        );
    }
}
