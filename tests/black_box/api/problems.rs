//! Every failure is a problem with a documented code.

use super::*;

#[tokio::test]
async fn a_request_that_reaches_no_handler_is_still_a_problem() {
    let oa = Oa::start().await;
    let team = oa.team().await;
    let post = |body: &'static str| team.request("POST", "agents").body(body);
    for (request, status, code) in [
        (team.request("GET", "nothing"), 404, "not_found"),
        (team.request("GET", "agents/a__b"), 404, "not_found"),
        (team.request("GET", "runs/7"), 404, "not_found"),
        (team.request("PATCH", "agents"), 405, "method_not_allowed"),
        (team.request("GET", "agents?limit=many"), 422, "invalid"),
        (team.request("GET", &format!("agents?cursor={}", "x".repeat(2000))), 422, "invalid"),
        (team.request("GET", "runs?status=done"), 422, "invalid"),
        (team.request("GET", "usage?since=yesterday"), 422, "invalid"),
        (post(r#"{"name": "a","#), 400, "malformed"),
        (post(r#"["a", "", "", "p/m"]"#), 422, "invalid"),
        (post(r#"{"name": "a", "model": "p/m", "name": "b"}"#), 422, "invalid"),
    ] {
        let answer = Answer::of(request).await;
        assert_eq!(answer.headers["content-type"], "application/problem+json", "{answer:?}");
        let problem = answer.expect(status);
        assert_eq!((&problem["code"], &problem["status"]), (&json!(code), &json!(status)));
    }
}

#[tokio::test]
async fn the_manual_has_a_row_for_every_error_code() {
    let document = Oa::start().await.get("/openapi.json").await.expect(200);
    for kind in ["ProblemCode", "ErrorCode"] {
        let codes = document["components"]["schemas"][kind]["enum"].as_array().unwrap();
        assert!(codes.len() >= 15, "{kind}: {codes:?}");
        for code in codes.iter().map(text) {
            assert_contains(include_str!("../../../docs/errors.md"), &format!("| `{code}` |"));
        }
    }
}

#[tokio::test]
async fn every_route_refuses_a_query_parameter_that_it_does_not_take() {
    let oa = Oa::start().await;
    let team = oa.team().await;
    team.get("runs?threadd=chat-1").await.refused(422, "unknown parameter `threadd`; did you mean `thread`?");
    let document = oa.get("/openapi.json").await.expect(200);
    for (template, item) in document["paths"].as_object().unwrap() {
        let path = format!("{}?dry_run=true", template.replace("{team}", &team.name).replace(['{', '}'], ""));
        for method in item.as_object().unwrap().keys() {
            Answer::of(oa.request(&method.to_uppercase(), &path))
                .await
                .refused(422, "unknown parameter `dry_run`");
        }
    }
    assert_eq!(oa.get("/?from=a-link").await.status, 200);
}
