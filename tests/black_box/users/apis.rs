//! An OpenAPI document's operations as tools, judged by what the API was sent.

use std::io::Write;

use axum::Json;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Redirect};

use super::authority::{Authority, CLIENT, CLIENT_SECRET};
use super::*;

/// Has the operations `order` (GET) and `refund` (POST).
pub fn document(url: &str) -> Value {
    let id = json!({"name": "id", "in": "path", "required": true, "schema": {"type": "string"}});
    let amount = json!({"name": "amount", "in": "query", "required": true, "schema": {"type": "number"}});
    let locale = json!({"name": "locale", "in": "header", "schema": {"type": "string"}});
    let operation = |name: &str, parameters: Value| json!({"operationId": name, "summary": name, "parameters": parameters, "responses": {"200": {"description": "ok"}}});
    json!({
        "openapi": "3.1.0",
        "info": {"title": "Shop", "version": "1"},
        "servers": [{"url": format!("{url}/v1")}],
        "paths": {
            "/orders/{id}": {"get": operation("order", json!([id, locale]))},
            "/orders/{id}/refund": {"post": operation("refund", json!([id, amount]))},
        },
    })
}

async fn shop() -> Site {
    Site::start(|hit| match hit.uri.path() {
        "/v1/orders/missing" => (StatusCode::NOT_FOUND, "no such order").into_response(),
        _ => Json(json!({"state": "shipped"})).into_response(),
    })
    .await
}

/// A team with the API `shop`, and an agent `a` that has it by `grant`.
async fn setup(oa: &Oa, shop: &Site, api: Value, grant: Value) -> (Model, Team) {
    let model = Model::scripted(obey).await;
    let team = oa.team_with(&model).await;
    team.post("apis", with(json!({"name": "shop", "openapi": document(&shop.url)}), api)).await.expect(201);
    team.add_agent(json!({"name": "a", "apis": [with(json!({"name": "shop", "allow": ["*"]}), grant)]}))
        .await;
    (model, team)
}

fn order(id: &str) -> String {
    calling("shop__order", json!({"id": id}))
}

fn refund(amount: u32) -> String {
    calling("shop__refund", json!({"id": "7", "amount": amount}))
}

fn requests(shop: &Site) -> Vec<String> {
    shop.hits().iter().map(|hit| format!("{} {}", hit.method, hit.uri)).collect()
}

#[tokio::test]
async fn an_operation_is_called_with_the_token_the_user_and_a_key_of_its_own() {
    let (oa, shop) = (Oa::start().await, shop().await);
    let (_model, team) =
        setup(&oa, &shop, json!({"token": "stored", "user_header": "X-Customer"}), json!({})).await;
    let run = team.finished(&begin(&team, &refund(5), json!({"user": "one"})).await).await;
    assert_contains(text(&run["output"]), "shipped");
    let (hit, made) = (shop.hits().remove(0), team.events_of(&run, "tool_call").await);
    assert_eq!([hit.header("authorization"), hit.header("x-customer")], ["Bearer stored", "one"]);
    assert_eq!(hit.header("idempotency-key"), format!("{}:{}", text(&run["id"]), text(&made[0]["call"])));

    let missing = output(&team, &order("missing"), json!({})).await;
    assert!(["Error", "404", "no such order"].iter().all(|words| missing.contains(words)), "{missing}");
    assert_eq!(requests(&shop), ["POST /v1/orders/7/refund?amount=5", "GET /v1/orders/missing"]);
    assert_eq!(each(&team.list("graph/search?q=refund&kind=tool").await, "name"), ["shop__refund"]);
}

#[tokio::test]
async fn a_grant_says_which_operations_and_no_other_is_offered_or_called() {
    let (oa, shop) = (Oa::start().await, shop().await);
    let (model, team) = setup(&oa, &shop, json!({}), json!({"allow": ["order"]})).await;
    for grant in [json!({"name": "shop"}), json!({"name": "shop", "allow": null})] {
        team.post("agents", json!({"name": "b", "model": MODEL, "apis": [grant]}))
            .await
            .refused(422, "allow");
    }
    let as_a_server = json!({"name": "b", "model": MODEL, "mcp_servers": [{"name": "shop"}]});
    team.post("agents", as_a_server).await.refused(422, "shop");
    let mcp = Mcp::builder().echo().start().await;
    team.post("mcp-servers", json!({"name": "shop", "url": mcp.url})).await.expect(409);
    team.get("mcp-servers/shop").await.expect(404);
    assert!(team.list("mcp-servers").await.is_empty());
    team.delete("apis/shop").await.expect(409);

    assert_contains(output(&team, &refund(5), json!({})).await, "Error");
    assert_eq!(model.last().tools(), ["shop__order", "read_result"]);
    assert!(shop.hits().is_empty());
}

#[tokio::test]
async fn a_call_over_the_limit_waits_for_approval() {
    let (oa, shop) = (Oa::start().await, shop().await);
    let ask = json!({"ask": [{"tool": "refund", "when": {"amount": {"gt": 100}}}]});
    let (_model, team) = setup(&oa, &shop, json!({}), ask).await;
    output(&team, &refund(100), json!({})).await;
    for decision in
        [json!({"approve": false}), json!({"approve": true, "arguments": {"id": "7", "amount": 150}})]
    {
        let run = team.start("a", &refund(500)).await;
        team.resolve(&team.waiting_for(&run, "approval").await, decision).await.expect(200);
        team.finished(&run).await;
    }
    assert_eq!(
        requests(&shop),
        ["POST /v1/orders/7/refund?amount=100", "POST /v1/orders/7/refund?amount=150"]
    );
}

#[tokio::test]
async fn after_a_crash_a_get_is_made_again_and_a_post_is_not() {
    let (mut oa, gate) = (Oa::dev().await, Gate::new());
    let held = gate.clone();
    let shop = Site::start_async(move |_| {
        let held = held.clone();
        async move {
            held.pass().await;
            "shipped"
        }
    });
    let shop = shop.await;
    let (_model, team) = setup(&oa, &shop, json!({}), json!({})).await;
    let (read, write) = (team.start("a", &order("7")).await, team.start("a", &refund(5)).await);
    gate.reached(2).await;
    oa.restart().await;
    gate.open();
    assert_contains(text(&team.finished(&read).await["output"]), "shipped");
    assert_contains(text(&team.finished(&write).await["output"]), "outcome of this call is unknown");
    let (posts, gets): (Vec<_>, Vec<_>) = shop.hits().into_iter().partition(|hit| hit.method == "POST");
    assert_eq!((posts.len(), gets.len()), (1, 2));
    assert_eq!(gets[0].header("idempotency-key"), gets[1].header("idempotency-key"));
}

#[tokio::test]
async fn a_redirect_is_followed_only_within_the_apis_origin() {
    let (oa, elsewhere) = (Oa::start().await, shop().await);
    let away = format!("{}/v1/orders/7", elsewhere.url);
    let shop = Site::start(move |hit| match hit.uri.path() {
        "/v1/orders/near" => Redirect::temporary("/v1/orders/7").into_response(),
        "/v1/orders/7" => "shipped".into_response(),
        _ => Redirect::temporary(&away).into_response(),
    });
    let shop = shop.await;
    let (_model, team) = setup(&oa, &shop, json!({}), json!({})).await;
    assert_contains(output(&team, &order("near"), json!({})).await, "shipped");
    for input in [order("far"), refund(5)] {
        assert_contains(output(&team, &input, json!({})).await, "Error");
    }
    assert!(elsewhere.hits().is_empty());
}

#[tokio::test]
async fn an_argument_stays_in_its_path_segment_or_header() {
    let (oa, shop, elsewhere) = (Oa::start().await, shop().await, shop().await);
    let (_model, team) = setup(&oa, &shop, json!({}), json!({})).await;
    for id in
        ["../admin", "..", ".", "", "7/refund", "7?amount=1", "7#", "%2e%2e", "..\\admin", &elsewhere.url]
    {
        output(&team, &order(id), json!({})).await;
    }
    output(&team, &calling("shop__order", json!({"id": "7", "locale": "en\r\nX-Admin: 1"})), json!({})).await;
    assert!(shop.hits().len() >= 2 && elsewhere.hits().is_empty());
    for hit in shop.hits() {
        let segment = hit.uri.path().strip_prefix("/v1/orders/").unwrap_or_default();
        assert!(!["", ".", "..", "%2e%2e"].contains(&segment) && !segment.contains('/'), "{}", hit.uri);
        assert_eq!((hit.uri.query(), hit.header("x-admin")), (None, ""));
    }
}

#[tokio::test]
async fn a_document_comes_by_url_or_as_an_upload_which_may_be_gzipped() {
    let (oa, shop) = (Oa::start().await, shop().await);
    let (team, served) = (oa.team().await, document(""));
    let mut gzip = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    gzip.write_all(document(&shop.url).to_string().as_bytes()).unwrap();
    let (packed, site) = (gzip.finish().unwrap(), Site::start(move |_| Json(served.clone())).await);
    for (name, openapi, server) in [
        ("linked", json!(format!("{}/openapi.json", site.url)), &site.url),
        ("uploaded", json!({"sha256": team.upload(&packed).await}), &shop.url),
    ] {
        let api = team.post("apis", json!({"name": name, "openapi": openapi})).await.expect(201);
        assert_eq!(json!([api["openapi"], api["tool_count"], api["base_url"]]), json!([openapi, 2, null]));
        assert!(text(&api["url"]).starts_with(&format!("{server}/v1")), "{api}");
        assert_eq!(each(&team.list(&format!("apis/{name}/tools")).await, "repeatable"), [true, false]);
    }
    let kept = team.request("GET", "apis/uploaded/document").send().await.unwrap().bytes().await.unwrap();
    assert_eq!(kept, packed);
    let cut = json!({"sha256": team.upload("{\"cut").await});
    for openapi in [json!({"swagger": "2.0", "paths": {}}), cut] {
        team.post("apis", json!({"name": "bad", "openapi": openapi})).await.expect(422);
    }
}

#[tokio::test]
async fn an_api_is_called_with_the_callers_token_or_not_at_all() {
    let (oa, shop) = (Oa::start().await, shop().await);
    let (_model, team) = setup(&oa, &shop, json!({"auth": "caller"}), json!({})).await;
    assert_contains(output(&team, &order("7"), json!({})).await, "Error");
    output(&team, &order("7"), json!({"credentials": {&shop.url: "the-callers"}})).await;
    assert_eq!(headers(&shop.hits(), "authorization"), ["Bearer the-callers"]);
}

#[tokio::test]
async fn an_api_that_publishes_no_metadata_takes_every_kind_of_sign_in() {
    let (oa, authority) = (Oa::start().await, std::sync::Arc::new(Authority::start().await));
    let checker = authority.clone();
    let shop = Site::start(move |hit| checker.books().account_of(hit).ok_or(StatusCode::UNAUTHORIZED)).await;
    let url = &authority.site.url;
    let client = json!({"client_id": CLIENT, "client_secret": CLIENT_SECRET, "scopes": ["read"]});
    let endpoints =
        json!({"authorization_url": format!("{url}/authorize"), "token_url": format!("{url}/token")});
    for (auth, account) in [
        (with(endpoints.clone(), json!({"auth": "oauth_user"})), "the-user"),
        (with(endpoints, json!({"auth": "oauth"})), "the-team"),
        (json!({"auth": "client_credentials", "issuer": url}), CLIENT),
    ] {
        let (_model, team) = setup(&oa, &shop, with(client.clone(), auth), json!({})).await;
        if account == "the-team" {
            authority.log_in(&team, "apis/shop", account).await;
        }
        let run = begin(&team, &order("7"), json!({"user": "one"})).await;
        if account == "the-user" {
            authority.sign_in(&team, &run, account).await;
        }
        assert_contains(text(&team.finished(&run).await["output"]), account);
        authority.expire_access_tokens();
        assert_contains(output(&team, &refund(5), json!({"user": "one"})).await, account);
    }
    authority.assert_no_faults();
}

#[tokio::test]
async fn a_write_is_not_turned_into_a_read_or_made_again_after_a_redirect() {
    let (oa, authority) = (Oa::start().await, Authority::start().await);
    let shop = Site::start(|hit| match hit.uri.query() {
        Some("amount=1") => Redirect::to("/v1/receipt").into_response(),
        Some("amount=2") => (StatusCode::MOVED_PERMANENTLY, [("location", "/v1/orders/")]).into_response(),
        _ => StatusCode::UNAUTHORIZED.into_response(),
    });
    let shop = shop.await;
    let client = json!({"auth": "client_credentials", "client_id": CLIENT, "client_secret": CLIENT_SECRET, "issuer": authority.site.url});
    let (_model, team) = setup(&oa, &shop, client, json!({})).await;
    let taken = output(&team, &refund(1), json!({})).await;
    assert!(taken.contains("/v1/receipt") && !taken.contains("Error"), "{taken}");
    assert_contains(output(&team, &refund(2), json!({})).await, "Error");
    assert_eq!(requests(&shop), ["POST /v1/orders/7/refund?amount=1", "POST /v1/orders/7/refund?amount=2"]);
    assert_eq!(headers(&shop.hits(), "content-length"), ["0", "0"]);
}

#[tokio::test]
async fn a_users_id_is_sent_in_utf_8() {
    let (oa, shop) = (Oa::start().await, shop().await);
    let (_model, team) = setup(&oa, &shop, json!({"user_header": "X-Customer"}), json!({})).await;
    output(&team, &order("7"), json!({"user": "山田"})).await;
    assert_eq!(shop.hits()[0].headers["x-customer"].as_bytes(), "山田".as_bytes());
}
