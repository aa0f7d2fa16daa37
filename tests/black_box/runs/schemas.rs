//! Structured output.

use super::*;

fn schema() -> Value {
    json!({"type": "object", "properties": {"n": {"type": "integer"}}, "required": ["n"]})
}

#[tokio::test]
async fn an_answer_that_misses_goes_back_with_its_errors() {
    let (oa, mcp) = (Oa::start().await, echo_server().await);
    let model =
        Model::replying(["seven", "{\"n\": \"7\"}", "```json\n{\"n\": 7}\n```"].map(Reply::text)).await;
    let run = team_of(&oa, &model, &mcp, json!({"output_schema": schema()})).await.run("a", "go").await;
    assert_eq!((&run["output"], &run["output_json"]), (&json!("{\"n\": 7}"), &json!({"n": 7})));
    assert_contains(&model.last().said_by("user")[2], "at /n");
}

#[tokio::test]
async fn a_repeated_key_cannot_hide_a_value_that_misses() {
    let (oa, mcp) = (Oa::start().await, echo_server().await);
    let model = Model::replying(["{\"n\": \"x\", \"n\": 7}", "{\"n\": 7}"].map(Reply::text)).await;
    let run = team_of(&oa, &model, &mcp, json!({"output_schema": schema()})).await.run("a", "go").await;
    assert_eq!(run["output"], "{\"n\": 7}");
    assert_contains(&model.last().said_by("user")[1], "`n` is given twice");
}

#[tokio::test]
async fn no_pattern_succeeds_with_an_answer_that_misses() {
    let (oa, model) = (Oa::start().await, Model::replying([Reply::text("{\"n\": null}")]).await);
    let team = oa.team_with(&model).await;
    for pattern in each(&team.list("loops").await, "name") {
        for (parser, max_steps) in [(false, 25), (true, 25), (false, 2)] {
            let name = format!("{}-{parser}-{max_steps}", text(&pattern));
            let agent = json!({
                "name": name, "pattern": pattern, "output_schema": schema(), "parser": parser, "max_steps": max_steps,
            });
            team.add_agent(agent).await;
            let run = team.run(&name, "go").await;
            assert_failed(&run, "output_schema", "at /n");
            assert_eq!((&run["output"], &run["output_json"]), (&json!("{\"n\": null}"), &Value::Null));
        }
    }
}

#[tokio::test]
async fn a_parser_fits_prose_on_its_own_model_and_spends_tokens_but_no_step() {
    let (oa, mcp) = (Oa::start().await, echo_server().await);
    let model = Model::scripted(|turn| match text(&turn.body["model"]) {
        "small" => Reply::text(["{}", "{\"n\": 7}"][turn.step()]),
        _ => Reply::text("It is seven."),
    });
    let model = model.await;
    let agent =
        json!({"output_schema": schema(), "parser": true, "parser_model": "test/small", "max_steps": 1});
    let run = team_of(&oa, &model, &mcp, agent).await.run("a", "go").await;
    assert_eq!((&run["output_json"], &run["steps"]), (&json!({"n": 7}), &json!(1)));
    assert_eq!(run["usage"]["input_tokens"], 30);
    assert_eq!((model.last().input(), model.last().tools().len()), ("It is seven.".into(), 0));
}
