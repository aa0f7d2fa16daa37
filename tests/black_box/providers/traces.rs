//! The trace of a tree of runs.

use crate::support::*;

fn attribute<'a>(span: &'a Value, key: &str) -> &'a Value {
    let found = span["attributes"].as_array().unwrap().iter().find(|attribute| attribute["key"] == key);
    found.map_or(&Value::Null, |attribute| attribute["value"].as_object().unwrap().values().next().unwrap())
}

fn nanos(span: &Value, end: &str) -> u64 {
    text(&span[format!("{end}TimeUnixNano")]).parse().unwrap()
}

/// The span and those under it, one to a line, each within the time of its parent.
fn outline(spans: &[Value], span: &Value, depth: usize) -> String {
    let error = attribute(span, "error.type").as_str().map(|error| format!(" ({error})")).unwrap_or_default();
    let mut lines = format!("{}{}{error}\n", "  ".repeat(depth), text(&span["name"]));
    for child in spans.iter().filter(|child| child["parentSpanId"] == span["spanId"]) {
        assert!(
            nanos(span, "start") <= nanos(child, "start") && nanos(child, "end") <= nanos(span, "end"),
            "{child}"
        );
        lines += &outline(spans, child, depth + 1);
    }
    lines
}

#[tokio::test]
async fn a_tree_is_one_trace_without_its_words_and_outlasts_a_busy_collector() {
    let model = Model::scripted(|turn| match (turn.hit.index, turn.input().as_str(), turn.step()) {
        (0, ..) => Reply::error(503, "overloaded", "private error"),
        (_, "private task", 0) => Reply::call("delegate", json!({"agent": "helper", "task": "private part"})),
        (_, "private part", 0) => Reply::call("absent", json!({"private": true})),
        _ => Reply::text("private answer"),
    });
    let collector = Site::start(|hit| match hit.index {
        0 => axum::http::StatusCode::SERVICE_UNAVAILABLE,
        _ => axum::http::StatusCode::OK,
    });
    let (model, collector) = (model.await, collector.await);
    let env =
        [("OTEL_EXPORTER_OTLP_ENDPOINT", &*collector.url), ("OTEL_EXPORTER_OTLP_HEADERS", "x-key=a%20b")];
    let oa = Oa::dev_with(&[], &env).await;
    let team = oa.team_with(&model).await;
    team.add_agent(json!({"name": "helper"})).await;
    team.add_agent(json!({"name": "lead", "delegation": "team"})).await;
    let run = team.run("lead", "private task").await;

    until("the trace is sent again", || collector.hits().len() == 2).await;
    let hit = &collector.hits()[1];
    assert_eq!((hit.uri.path(), hit.header("x-key")), ("/v1/traces", "a b"));
    let body = hit.json();
    assert!(!body.to_string().contains("private"), "{body}");
    let spans = body["resourceSpans"][0]["scopeSpans"][0]["spans"].as_array().unwrap();
    assert!(spans.iter().all(|span| format!("run_{}", text(&span["traceId"])) == run["id"]));
    let expected = "\
invoke_agent lead
  chat scripted (unavailable)
  chat scripted
  execute_tool delegate
    invoke_agent helper
      chat scripted
      execute_tool absent (tool_error)
      chat scripted
  chat scripted
";
    assert_eq!(outline(spans, &spans[0], 0), expected);
    assert_eq!(attribute(&spans[0], "gen_ai.usage.input_tokens"), "20");
    assert_eq!(attribute(&spans[2], "gen_ai.provider.name"), "openai-compatible");
}
