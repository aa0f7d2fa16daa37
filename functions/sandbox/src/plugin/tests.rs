use std::collections::BTreeMap;
use std::sync::Arc;

use axum::Router;
use axum::extract::Path;
use axum::http::{HeaderMap, Method, StatusCode};
use axum::response::{AppendHeaders, Redirect};
use axum::routing::any;
use oa_net::{Client, Guard};
use oa_ports::sandbox::{Compiled, Configured, ListedModel};

use super::*;
use crate::publish::publish;

/// A call of `complete` with this body, which starts at line 3.
fn call(body: &str) -> RunHandler {
    let source = format!(
        "globalThis.manifest = {{modelProvider: {{kindId: 'acme', displayName: 'Acme'}}}};
        modelProvider.complete = async function (request: any, tools: ModelProviderTools) {{\n{body}\n}}"
    );
    RunHandler {
        team: None,
        code: publish(&source).unwrap().code.into(),
        handler: PluginHandler::Complete,
        request: json!({"model": "m"}),
        settings: BTreeMap::from([("n".into(), 3.into())]),
        secrets: BTreeMap::from([("apiKey".into(), "sk-hush".into())]),
        egress: Vec::new(),
        models: Arc::new([]),
        timeout: Duration::from_secs(60),
        fetch_timeout: Duration::from_secs(60),
    }
}

async fn outcome(call: RunHandler) -> HandlerOutcome {
    let net = Client::new(Guard::new(["127.0.0.0/8".parse().unwrap()]));
    tokio::task::spawn_blocking(move || run(&net, &call)).await.unwrap()
}

async fn reply(call: RunHandler) -> Value {
    outcome(call).await.reply.unwrap()
}

async fn assert_fails(call: RunHandler, kind: FailureKind, words: &str) {
    let failure = outcome(call).await.reply.unwrap_err();
    assert!(failure.kind == kind && failure.message.contains(words), "expected {words:?} in {failure:?}");
}

/// Gives its host and port.
async fn vendor() -> String {
    let echo = async |method: Method, headers: HeaderMap, body: String| {
        let key = headers.get("x-key").map(|key| key.to_str().unwrap().to_owned()).unwrap_or_default();
        (
            StatusCode::IM_A_TEAPOT,
            AppendHeaders([("X-Twice", "a"), ("X-Twice", "b")]),
            format!("{method} {key} {body}"),
        )
    };
    let router = Router::new()
        .route("/echo", any(echo))
        .route(
            "/to/{host}",
            any(async |Path(host): Path<String>| Redirect::to(&format!("http://{host}/echo"))),
        )
        .route("/ok", any(async || "ok"))
        .route("/never", any(std::future::pending::<()>));
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let host = listener.local_addr().unwrap().to_string();
    tokio::spawn(async { axum::serve(listener, router).await.unwrap() });
    host
}

fn fetching(url: &str, egress: &[&str]) -> RunHandler {
    let body = format!("return (await host.fetch({{url: 'http://{url}', headers: {{'x-key': 'k'}}}})).body");
    RunHandler { egress: egress.iter().map(|&host| host.into()).collect(), ..call(&body) }
}

#[tokio::test]
async fn settings_secrets_and_models_need_no_await() {
    let body = "const {get, getSecret} = host.settings;
        return [request, get('n'), getSecret('apiKey'), typeof get('apiKey'), typeof get('toString'), host.models.list()]";
    let model = json!({"name": "p/m", "provider": "p", "id": "m", "type": "chat"});
    let models = Arc::new([ListedModel::deserialize(&model).unwrap()]);
    let expected = json!([{"model": "m"}, 3, "sk-hush", "undefined", "undefined", [model]]);
    assert_eq!(reply(RunHandler { models, ..call(body) }).await, expected);
}

#[tokio::test]
async fn headers_may_be_an_object_or_pairs() {
    let host = vendor().await;
    for headers in ["{'x-key': 'k'}", "[['x-key', 'k']]", "new Map([['x-key', 'k']])"] {
        let body =
            format!("return (await host.fetch({{url: 'http://{host}/echo', headers: {headers}}})).body");
        assert_eq!(
            reply(RunHandler { egress: vec![host.clone()], ..call(&body) }).await,
            "GET k ",
            "{headers}"
        );
    }
}

#[tokio::test]
async fn the_host_has_nothing_else() {
    let body = "return [Object.keys(host), ['fetch', 'require', 'process', 'std', 'os'].filter((n) => n in globalThis)]";
    assert_eq!(reply(call(body)).await, json!([["settings", "models", "fetch"], []]));
}

#[tokio::test]
async fn nothing_is_kept_from_one_call_to_the_next() {
    let counting = call("return globalThis.count = (globalThis.count ?? 0) + 1");
    assert_eq!([reply(counting.clone()).await, reply(counting).await], [1, 1]);
}

#[tokio::test]
async fn a_handler_is_called_as_a_method_and_may_wait_on_timers() {
    let body = "const order = [this === modelProvider];
        clearTimeout(setTimeout(() => order.push('cleared')));
        setTimeout(() => {}, 1e9);
        await new Promise((done) => setTimeout(done, 2));
        return order";
    assert_eq!(reply(call(body)).await, json!([true]));
}

#[tokio::test]
async fn a_returned_failure_keeps_its_kind_and_message() {
    for kind in ["keyRejected", "noCredit", "rateLimited", "unavailable", "requestRejected"] {
        let failure = outcome(call(&format!("return tools.fail('{kind}', 'why')"))).await.reply.unwrap_err();
        assert_eq!(json!(failure), json!({"kind": kind, "message": "why"}));
    }
    let detailed =
        call("return tools.fail('requestRejected', 'long', {retryAfterMs: 1.5e3, contextOverflow: true})");
    let failure = outcome(detailed).await.reply.unwrap_err();
    assert_eq!((failure.retry_after_ms, failure.context_overflow), (Some(1500), true));
    assert_fails(call("return tools.fail('broken', 'why')"), FailureKind::RequestRejected, "`keyRejected`")
        .await;
}

#[tokio::test]
async fn a_throw_is_unavailable_and_has_the_authors_line() {
    let thrown = call("type A = {\n};\nthrow new RangeError('no')");
    assert_fails(thrown, FailureKind::Unavailable, "line 5: RangeError: no").await;
    let in_timer = call("await new Promise(() => setTimeout(() => { throw new Error('late') }))");
    assert_fails(in_timer, FailureKind::Unavailable, "line 3: Error: late").await;
}

#[tokio::test]
async fn the_wall_clock_stops_code_that_computes_or_waits() {
    for body in [
        "for (;;) try { for (;;); } catch {}",
        "for (;;) await null",
        "/(a+)+$/.test('a'.repeat(80) + 'b')",
        "await new Promise((done) => setTimeout(done, 1e9))",
    ] {
        let hurried = RunHandler { timeout: Duration::from_millis(200), ..call(body) };
        assert_fails(hurried, FailureKind::Unavailable, "limit of 200ms").await;
    }
}

#[tokio::test]
async fn memory_is_64_mib_and_a_reply_4() {
    assert_eq!(reply(call("return new Uint8Array(60 << 20).length >> 20")).await, 60);
    assert_fails(call("new Uint8Array(64 << 20)"), FailureKind::Unavailable, "64 MiB").await;
    assert_fails(call("return 'x'.repeat(4 << 20)"), FailureKind::RequestRejected, "4 MiB").await;
}

#[tokio::test]
async fn a_secret_is_blanked_in_failures_and_in_what_is_printed() {
    for end in ["throw new Error(key)", "return tools.fail('keyRejected', 'x'.repeat(1996) + key)"] {
        let HandlerOutcome { reply, printed } = outcome(call(&format!(
            "const key = host.settings.getSecret('apiKey'); console.log({{key}}); {end}"
        )))
        .await;
        assert_eq!(printed, "{\"key\":\"[secret]\"}\n");
        assert!(!reply.unwrap_err().message.contains("sk-"));
    }
}

#[tokio::test]
async fn a_fetch_gives_the_status_the_headers_and_the_body_as_a_string() {
    let host = vendor().await;
    let body = format!(
        "const {{status, headers, body}} = await host.fetch({{
            method: 'put', url: new URL('http://{host}/echo'), headers: {{'X-Key': 7, skipped: undefined}}, body: 'é'}});
        return [status, headers['x-twice'], body]"
    );
    assert_eq!(
        reply(RunHandler { egress: vec![host], ..call(&body) }).await,
        json!([418, "a, b", "PUT 7 é"])
    );
}

#[tokio::test]
async fn only_the_hosts_in_egress_may_be_fetched() {
    let (host, other) = (vendor().await, vendor().await);
    let url = format!("{host}/echo");
    for egress in [&*host, "127.0.0.1"] {
        assert_eq!(reply(fetching(&url, &[egress])).await, "GET k ");
    }
    for egress in [&[][..], &[&*other], &["localhost"]] {
        assert_fails(fetching(&url, egress), FailureKind::Unavailable, "not in the manifest's `egress`")
            .await;
    }
}

#[tokio::test]
async fn a_redirect_is_checked_too_and_takes_no_header_to_another_origin() {
    let (host, other) = (vendor().await, vendor().await);
    assert_eq!(reply(fetching(&format!("{host}/to/{host}"), &[&host])).await, "GET k ");
    let away = format!("{host}/to/{other}");
    assert_fails(fetching(&away, &[&host]), FailureKind::Unavailable, &format!("{other} is not in")).await;
    assert_eq!(reply(fetching(&away, &[&host, &other])).await, "GET  ");
}

#[tokio::test]
async fn fetches_are_limited_in_time_and_number() {
    let host = vendor().await;
    let slow = RunHandler {
        fetch_timeout: Duration::from_millis(50),
        ..fetching(&format!("{host}/never"), &[&host])
    };
    assert_fails(slow, FailureKind::Unavailable, "within 50ms").await;
    let body = format!(
        "const all = await Promise.allSettled(Array.from({{length: 105}}, () => host.fetch({{url: 'http://{host}/echo'}})));
        return all.filter((each) => each.status == 'fulfilled').length"
    );
    assert_eq!(reply(RunHandler { egress: vec![host], ..call(&body) }).await, 100);
}

#[tokio::test]
async fn a_provider_that_sets_nothing_gets_the_default_settings_and_timeouts() {
    let source = "globalThis.manifest = {modelProvider: {kindId: 'acme', displayName: 'Acme'}, settings: [
            {key: 'n', title: 'N', type: 'number', default: 2}, {key: 'k', title: 'K', type: 'secret', default: 'demo'}]};
        modelProvider.complete = () => [host.settings.get('n'), host.settings.getSecret('k')]";
    let Compiled { manifest, code, .. } = publish(source).unwrap();
    let configured = Configured {
        code: code.into(),
        manifest: &manifest,
        settings: &BTreeMap::new(),
        secrets: &BTreeMap::new(),
        timeouts: Default::default(),
        models: Arc::new([]),
    };
    let calls = PluginHandler::ALL.map(|handler| configured.call(handler, json!({})));
    let seconds = calls.each_ref().map(|call| (call.timeout.as_secs(), call.fetch_timeout.as_secs()));
    assert_eq!(seconds, [(30, 10), (10, 10), (10, 10), (10, 10), (30, 10), (30, 10), (30, 10)]);
    assert_eq!(reply(calls[0].clone()).await, json!([2, "demo"]));
}

#[tokio::test]
async fn a_failure_is_charged_when_its_vendor_took_the_last_fetch() {
    let host = vendor().await;
    for (paths, is_charged) in [("'ok'", true), ("'ok', 'missing'", false), ("", false)] {
        for ending in ["throw new Error('cut')", "return tools.fail('unavailable', 'cut')"] {
            let body = format!(
                "for (const path of [{paths}]) await host.fetch({{url: `http://{host}/${{path}}`}}); {ending}"
            );
            let failure =
                outcome(RunHandler { egress: vec![host.clone()], ..call(&body) }).await.reply.unwrap_err();
            assert_eq!(failure.was_accepted, is_charged, "{body}");
        }
    }
}
