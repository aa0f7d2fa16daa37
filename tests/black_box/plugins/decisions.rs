use axum::Json;
use axum::http::StatusCode;
use axum::response::IntoResponse;

use super::*;

const TYPESAFE: &str = include_str!("../../../docs/examples/plugins/typesafe.ts");

/// Answers each question from its instructions, which are a probability, and in reverse order.
async fn system_one() -> Site {
    Site::start(|hit| {
        if hit.header("authorization") != "Bearer right-key" {
            return (StatusCode::UNAUTHORIZED, format!("{} is wrong", hit.header("authorization"))).into_response();
        }
        let mut answers = json!({});
        for (name, question) in hit.json()["questions"].as_object().unwrap().iter().rev() {
            let p: f64 = text(&question["instructions"]).parse().unwrap_or(0.5);
            answers[name] = match text(&question["type"]) {
                "noul" => json!({"type": "noul", "noul": p}),
                "choice" => json!({"type": "choice", "choice": "a", "confidence": p, "probabilities": {"a": p, "b": 1.0 - p}}),
                _ => json!({"type": "score", "score": p, "confidence": p, "legend": {}, "probabilities": {"1": p, "0": 1.0 - p}}),
            };
        }
        Json(json!({"model": "jev", "answers": answers, "usage": {"input_tokens": 100, "output_tokens": 7}})).into_response()
    })
    .await
}

async fn deciding_team(oa: &Oa, vendor: &Site) -> Team {
    let team =
        with_plugin(oa, TYPESAFE, json!({"settings": {"apiKey": "right-key", "baseUrl": vendor.url}})).await;
    let model = json!({"id": "jev-latest", "type": "decision", "prices": {"input": 10}});
    team.post("providers/p/models", model).await.expect(201);
    team.patch("settings", json!({"decision_model": "p/jev-latest"})).await.expect(200);
    team
}

fn mixed_questions() -> Value {
    json!({"state": {"text": "hello"}, "questions": [
        {"type": "score", "instructions": "0.25", "levels": ["low", "high"]},
        {"type": "noul", "instructions": "0.125", "trueMeans": "yes"},
        {"type": "choose", "instructions": "0.75", "options": [{"key": "a", "description": "first"}, {"key": "b"}]},
        {"type": "noul", "instructions": "0.875"},
    ]})
}

fn their_answers() -> Value {
    json!([
        {"type": "score", "score": 0.25, "probabilities": [0.75, 0.25]},
        {"type": "noul", "probability": 0.125},
        {"type": "choose", "choice": "a", "probabilities": {"a": 0.75, "b": 0.25}},
        {"type": "noul", "probability": 0.875},
    ])
}

#[tokio::test]
async fn a_decision_model_is_accepted_only_after_one_trial_noul_passes() {
    let (oa, vendor) = (Oa::start().await, system_one().await);
    let team =
        with_plugin(&oa, TYPESAFE, json!({"settings": {"apiKey": "wrong-key", "baseUrl": vendor.url}})).await;
    let refused = team.post("providers/p/models", json!({"id": "jev-latest", "type": "decision"})).await;
    assert!(refused.status >= 400 && refused.text.contains("[secret] is wrong"), "{refused:?}");
    assert!(team.list("providers/p/models").await.is_empty());

    deciding_team(&oa, &vendor).await;
    let hits = vendor.hits();
    assert_eq!((hits.len(), &hits[1].json()["questions"]["q0"]["type"]), (2, &json!("noul")));
}

#[tokio::test]
async fn decide_makes_one_call_for_each_type_and_answers_in_the_order_asked() {
    let (oa, vendor) = (Oa::start().await, system_one().await);
    let team = deciding_team(&oa, &vendor).await;
    let decision = team.post("decide", mixed_questions()).await.expect(200);
    assert_eq!(decision["answers"], their_answers());
    assert_eq!(
        (&decision["usage"]["input_tokens"], &decision["usage"]["cost_usd"]),
        (&json!(300), &json!(0.003))
    );

    let mut sent: Vec<_> = vendor.hits()[1..].iter().map(Hit::json).collect();
    sent.sort_by_key(|body| body["questions"]["q0"]["type"].to_string());
    let expected = [
        json!({"q0": {"type": "choice", "instructions": "0.75", "criteria": {"a": "first", "b": null}}}),
        json!({
            "q0": {"type": "noul", "instructions": "0.125", "criteria": {"true": "yes"}},
            "q1": {"type": "noul", "instructions": "0.875"},
        }),
        json!({"q0": {"type": "score", "instructions": "0.25", "criteria": ["low", "high"]}}),
    ];
    assert_eq!(
        sent,
        expected.map(|q| json!({"model": "jev-latest", "state": {"text": "hello"}, "questions": q}))
    );
    assert_eq!(vendor.hits()[1].uri, "/v1/systemone");
}

#[tokio::test]
async fn the_decide_tool_gives_the_model_the_answers_and_charges_the_run() {
    let (oa, vendor) = (Oa::start().await, system_one().await);
    let unsound = json!({"state": "s", "questions": [{"type": "noul", "instructions": "7"}]});
    let calls = Reply::call("decide", mixed_questions()).and_call("decide", unsound);
    let model = Model::replying([calls, Reply::text("done")]).await;
    let team = deciding_team(&oa, &vendor).await;
    team.add_provider("test", &model).await;
    team.add_agent(json!({"name": "judge", "decide": true})).await;

    let run = team.run("judge", "go").await;
    let results = model.last().results();
    assert_eq!(serde_json::from_str::<Value>(&results[0]).unwrap()["answers"], their_answers());
    assert_contains(&results[1], "from 0 to 1");
    assert_eq!((&run["usage"]["input_tokens"], &run["usage"]["cost_usd"]), (&json!(320), &json!(0.003)));
}

#[tokio::test]
async fn a_question_that_cannot_be_answered_is_refused_before_the_vendor_is_asked() {
    let (oa, vendor) = (Oa::start().await, system_one().await);
    let team = deciding_team(&oa, &vendor).await;
    let asking = |question: Value| json!({"state": "s", "questions": [question]});
    let choosing =
        |options: Value| asking(json!({"type": "choose", "instructions": "i", "options": options}));
    for (request, words) in [
        (json!({"state": 1, "questions": [{"type": "noul", "instructions": "i"}]}), "state: must be"),
        (choosing(json!([])), "questions[0].options"),
        (choosing(json!([{"key": "a"}, {"key": "a"}])), "`a` is there twice"),
        (asking(json!({"type": "score", "instructions": "i", "levels": []})), "questions[0].levels"),
    ] {
        team.post("decide", request).await.refused(422, words);
    }

    let model = Model::replying([Reply::call("decide", choosing(json!([]))), Reply::text("done")]).await;
    team.add_provider("test", &model).await;
    team.add_agent(json!({"name": "judge", "decide": true})).await;
    team.run("judge", "go").await;
    assert_contains(&model.last().results()[0], "questions[0].options");
    // The one call is the trial.
    assert_eq!(vendor.hits().len(), 1);
}

#[tokio::test]
async fn a_kind_serves_only_the_types_of_model_that_it_has_handlers_for() {
    let oa = Oa::start().await;
    let team = with_plugin(&oa, &plugin("", "modelProvider.complete = () => say(1)"), json!({})).await;
    team.post("providers/p/models", json!({"id": "d", "type": "decision"})).await.refused(422, "decision");
    team.post("decide", mixed_questions()).await.refused(422, "decision_model");
}

#[tokio::test]
async fn a_plugin_can_serve_an_embedding_model() {
    let oa = Oa::start().await;
    let body = "modelProvider.embed = ({inputs}) => ({
        vectors: inputs.map((text) => [text.length, 1]), inputTokens: 42})";
    let team = with_plugin(&oa, &plugin("", body), json!({})).await;
    team.post("providers/p/models", json!({"id": "e", "type": "embedding"})).await.expect(201);
    let trial = team.post("providers/p/test", json!({"model": "e"})).await.expect(200);
    assert_eq!(trial["usage"]["input_tokens"], 42);
}

#[tokio::test]
async fn a_question_that_is_sent_again_under_its_key_is_paid_for_once() {
    let (oa, vendor) = (Oa::start().await, system_one().await);
    let team = deciding_team(&oa, &vendor).await;
    let ask = async |body| {
        Answer::of(team.request("POST", "decide").header("idempotency-key", "42").json(&body)).await
    };
    let first = ask(mixed_questions()).await.expect(200);
    let asked = vendor.hits().len();
    assert_eq!(
        (ask(mixed_questions()).await.expect(200), &first["answers"]),
        (first.clone(), &their_answers())
    );
    ask(json!({"state": "other", "questions": []})).await.refused(422, "for a different request");
    assert_eq!(vendor.hits().len(), asked);
}

#[tokio::test]
async fn an_agent_cannot_chat_on_a_decision_model() {
    let oa = Oa::start().await;
    let (vendor, both) = (system_one().await, format!("{TYPESAFE}\nmodelProvider.complete = () => ({{}});"));
    let team =
        with_plugin(&oa, &both, json!({"settings": {"apiKey": "right-key", "baseUrl": vendor.url}})).await;
    team.post("providers/p/models", json!({"id": "m", "type": "decision"})).await.expect(201);
    team.post("agents", json!({"name": "b", "model": PLUGIN_MODEL}))
        .await
        .refused(422, "model: p/m has type `decision`");
    team.post("runs", json!({"agent": "a", "input": "go"})).await.refused(422, "give the agent a chat model");

    let lead =
        Model::replying([Reply::call("delegate", json!({"agent": "a", "task": "go"})), Reply::text("done")])
            .await;
    team.add_provider("test", &lead).await;
    team.add_agent(json!({"name": "lead", "delegation": "team"})).await;
    team.run("lead", "go").await;
    assert_contains(&lead.last().results()[0], "an agent needs a chat model");
}

#[tokio::test]
async fn a_script_of_decisions_stops_at_max_cost() {
    let (oa, vendor) = (Oa::start().await, system_one().await);
    let team = deciding_team(&oa, &vendor).await;
    let code = "for (let n = 0; n < 30; n++) await tools.decide({state: 'a', questions: [{type: 'noul', instructions: '0.5'}]})";
    let model = Model::replying([Reply::call("run_code", json!({"code": code}))]).await;
    team.add_provider("test", &model).await;
    team.post("providers/test/models", json!({"id": "scripted", "prices": {"input": 0, "output": 0}}))
        .await
        .expect(201);
    team.add_agent(json!({"name": "b", "pattern": "code", "decide": true, "max_cost_usd": 0.0015})).await;
    let trials = vendor.hits().len();
    assert_eq!(team.run("b", "go").await["error"]["code"], "max_cost");
    assert_eq!(vendor.hits().len() - trials, 2);
}
