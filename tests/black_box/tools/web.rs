use std::convert::Infallible;

use axum::Json;
use axum::body::{Body, Bytes};
use axum::http::StatusCode;
use axum::response::{Html, IntoResponse, Redirect};

use super::*;

async fn bench(oa: Oa) -> Bench {
    let bench = Bench::on(oa).await;
    bench.team.add_agent(json!({"name": "a", "web": true})).await;
    bench
}

async fn site() -> Site {
    Site::start(|hit| match hit.uri.path() {
        "/old" => Redirect::permanent("/docs/menu").into_response(),
        "/docs/menu" => {
            let page =
                b"<title>Caf\xe9</title><script>track()</script><p>See <a href=prices>the <b>prices</b></a>.";
            ([("content-type", "text/html; charset=windows-1252")], page.as_slice()).into_response()
        }
        "/loop" => Redirect::temporary("/loop").into_response(),
        "/endless" => {
            let chunk = Ok::<_, Infallible>(Bytes::from(vec![b'x'; 1 << 16]));
            Body::from_stream(futures::stream::repeat(chunk)).into_response()
        }
        "/report" => ([("content-type", "application/pdf")], "%PDF-1.4").into_response(),
        _ => (StatusCode::NOT_FOUND, Html("<p>Try the index.</p>")).into_response(),
    })
    .await
}

#[tokio::test]
async fn a_page_comes_as_markdown_through_redirects_and_charsets() {
    let (bench, site) = (bench(Oa::start().await).await, site().await);
    let page = bench.call("web_fetch", json!({"url": format!("{}/old", site.url)})).await;
    assert_eq!(page, format!("# Café\n\nSee [the **prices**]({}/docs/prices).", site.url));
}

#[tokio::test]
async fn a_page_that_cannot_be_had_is_a_tool_error_that_says_why() {
    let (bench, site) = (bench(Oa::start().await).await, site().await);
    for (url, words) in [
        (format!("{}/loop", site.url), "redirected more than 10 times"),
        (format!("{}/endless", site.url), "limit of 8 MiB"),
        (format!("{}/report", site.url), "damaged"),
        (format!("{}/gone", site.url), "HTTP 404 Not Found\n\nTry the index."),
        ("data:text/plain,hi".into(), "must start with http"),
        ("the menu".into(), "not a URL"),
    ] {
        assert_contains(bench.call("web_fetch", json!({"url": url})).await, words);
    }
    bench.oa.assert_memory_stayed_bounded();
}

#[tokio::test]
async fn oa_dev_lets_a_model_be_local_but_not_what_it_fetches() {
    let (bench, site) = (bench(Oa::dev().await).await, site().await);
    for url in [site.url.clone(), site.url.replace("127.0.0.1", "localhost")] {
        assert_contains(bench.call("web_fetch", json!({"url": url})).await, "not a public address");
    }
    assert!(site.hits().is_empty());
}

#[tokio::test]
async fn a_proxy_in_the_environment_is_not_used() {
    let (proxy, site) = (site().await, site().await);
    let env = ["HTTP_PROXY", "http_proxy", "ALL_PROXY"].map(|name| (name, proxy.url.as_str()));
    let bench = bench(Oa::dev_with(&["--allow-net", "127.0.0.1/32"], &env).await).await;
    bench.call("web_fetch", json!({"url": site.url})).await;
    assert_eq!((site.hits().len(), proxy.hits().len()), (1, 0));
}

#[tokio::test]
async fn searching_without_an_engine_says_how_to_set_one_up() {
    let result = bench(Oa::start().await).await.call("web_search", json!({"query": "tides"})).await;
    assert_contains(result, "kind: searxng, url: URL");
}

/// Searches on an engine that gives `answer`, and gives what the model and the engine were told.
async fn search(oa: Oa, kind: &str, status: StatusCode, answer: Value) -> (String, Hit) {
    let (bench, engine) = (bench(oa).await, Site::start(move |_| (status, Json(answer.clone()))).await);
    let settings = json!({"search": {"kind": kind, "url": engine.url, "api_key": "key-52c1"}});
    bench.team.patch("settings", settings).await.expect(200);
    (bench.call("web_search", json!({"query": "a&b=c é", "limit": 1})).await, engine.hits().remove(0))
}

#[tokio::test]
async fn each_engine_is_asked_in_its_own_way_and_answers_alike() {
    let hits = |field: &str, text: &str| json!([{"title": "Tides", "url": "https://example.com/t", field: text}, {"url": "https://example.com/2"}]);
    let ask = async |kind, answer| {
        let (result, hit) = search(Oa::start().await, kind, StatusCode::OK, answer).await;
        assert_eq!(result, "1. Tides\nhttps://example.com/t\nSun & moon");
        hit
    };
    let hit =
        ask("brave", json!({"web": {"results": hits("description", "<strong>Sun</strong> &amp; moon")}}))
            .await;
    assert_eq!(hit.uri, "/res/v1/web/search?q=a%26b%3Dc+%C3%A9&count=1");
    assert_eq!(hit.header("x-subscription-token"), "key-52c1");

    let hit = ask("tavily", json!({"results": hits("content", "Sun &\nmoon")})).await;
    assert_eq!((hit.uri.path(), hit.json()), ("/search", json!({"query": "a&b=c é", "max_results": 1})));
    assert_eq!(hit.header("authorization"), "Bearer key-52c1");

    let hit = ask("searxng", json!({"results": hits("content", "Sun & moon")})).await;
    assert_eq!(hit.uri, "/search?q=a%26b%3Dc+%C3%A9&format=json");
}

#[tokio::test]
async fn a_refused_key_is_reported_without_the_key() {
    let refusal = json!({"error": "key-52c1 is not valid"});
    let (result, _) = search(Oa::start().await, "tavily", StatusCode::UNAUTHORIZED, refusal).await;
    assert_contains(&result, "check `search.api_key`");
    assert!(!result.contains("key-52c1"), "{result}");
}

#[tokio::test]
async fn a_compressed_page_is_decoded_or_refused_and_never_passed_on() {
    let bench = bench(Oa::start().await).await;
    for (coding, body, told) in [
        ("deflate", "789c2bc94c492d06000656021a", "tides"),
        ("br", "0b0280746964657303", "tides"),
        ("zstd", "28b52ffd20052900007469646573", "tides"),
        ("compress", "1f9d", "encoded as \"compress\""),
        (
            "gzip",
            "1f8b08000000000002032bc90400f177e43e020000001f8b08000000000002034b492d06008a05196103000000",
            "tides",
        ),
        ("X-GZIP", "1f8b08000000000002032bc94c492d060003d5061205000000", "tides"),
        ("br, deflate", "789ce3666a28c94c492d6606000c6902aa", "tides"),
        ("gzip", "1f8b08000000000002032bc94c492d060003d5", "cannot be decoded"),
    ] {
        let headers = [("content-type", "text/plain"), ("content-encoding", coding)];
        let site = Site::start(move |_| (headers, hex::decode(body).unwrap())).await;
        let result = bench.call("web_fetch", json!({"url": site.url})).await;
        assert!(result == told || (result.starts_with("Error") && result.contains(told)), "{result}");
    }
}

#[tokio::test]
async fn what_is_left_out_of_a_page_is_named_and_can_be_had() {
    let page = format!(
        "<nav>Opening hours</nav><article><p>{}</article>",
        "Tides rise, and tides fall. ".repeat(30)
    );
    let (bench, site) = (bench(Oa::start().await).await, Site::start(move |_| Html(page.clone())).await);
    let main = bench.call("web_fetch", json!({"url": site.url})).await;
    assert!(main.starts_with("[Left out: 12 characters") && !main.contains("Opening"), "{main}");
    assert_contains(bench.call("web_fetch", json!({"url": site.url, "whole": true})).await, "Opening hours");
}
