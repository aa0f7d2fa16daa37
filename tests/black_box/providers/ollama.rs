//! Ollama, which cuts whatever it is allowed to. `tests/peers/run` has the real one.

use axum::Json;
use axum::http::StatusCode;
use axum::response::IntoResponse;

use crate::support::*;

/// A token is a byte, its model holds 32,768, and it answers with how many it read.
async fn ollama(version: &'static str) -> Site {
    Site::start(move |hit| {
        let (body, tokens) = (hit.json(), hit.body.len() as u64);
        match hit.uri.path() {
            "/api/version" => Json(json!({"version": version})).into_response(),
            "/api/show" => {
                let facts = json!({"general.architecture": "llama", "llama.context_length": 32_768});
                Json(json!({"model_info": facts, "capabilities": ["completion"]})).into_response()
            }
            "/api/chat" if body["truncate"] == false && tokens > body["options"]["num_ctx"].as_u64().unwrap() => {
                let error = json!({"error": "the input length exceeds the context length"});
                (StatusCode::BAD_REQUEST, Json(error)).into_response()
            }
            "/api/chat" => {
                let first = json!({"message": {"thinking": "Hm.", "content": "all"}, "done": false});
                let last = json!({"done": true, "done_reason": "stop", "prompt_eval_count": tokens, "eval_count": 2});
                ([("content-type", "application/x-ndjson")], format!("{first}\n{last}\n")).into_response()
            }
            _ => {
                let choice = json!({"message": {"content": "the last 4,096"}, "finish_reason": "stop"});
                Json(json!({"system_fingerprint": "fp_ollama", "choices": [choice]})).into_response()
            }
        }
    })
    .await
}

async fn team(oa: &Oa, kind: &str, url: String) -> Team {
    let team = oa.team().await;
    team.post("providers", json!({"name": "p", "kind": kind, "settings": {"baseUrl": url}}))
        .await
        .expect(201);
    team.add_agent(json!({"name": "a", "model": "p/m"})).await;
    team
}

#[tokio::test]
async fn a_long_prompt_is_read_whole_or_refused_through_either_kind() {
    let (oa, server) = (Oa::start().await, ollama("0.24.0").await);
    for (kind, path) in [("ollama", ""), ("openai-compatible", "/v1")] {
        let team = team(&oa, kind, format!("{}{path}", server.url)).await;
        let run = team.run("a", &"x".repeat(20_000)).await;
        assert_eq!(run["output"], "all", "{run}");
        assert!(run["usage"]["input_tokens"].as_u64() > Some(20_000));
        assert_eq!(team.run("a", &"x".repeat(40_000)).await["error"]["code"], "context_overflow");
    }
}

#[tokio::test]
async fn an_ollama_that_would_cut_it_anyway_is_refused() {
    let (oa, server) = (Oa::start().await, ollama("0.11.4").await);
    let run = team(&oa, "ollama", server.url.clone()).await.run("a", "go").await;
    assert_contains(text(&run["error"]["message"]), "upgrade it to 0.12.6");
    assert!(server.hits().iter().all(|hit| hit.uri.path() != "/api/chat"));
}
