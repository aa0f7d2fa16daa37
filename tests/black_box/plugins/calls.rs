use super::*;

const SETTINGS: &str = "settings: [
    {key: 'apiKey', title: 'Key', type: 'secret', required: true},
    {key: 'tier', title: 'Tier', type: 'enum', options: ['free', 'paid'], default: 'free'},
    {key: 'retries', title: 'Retries', type: 'number'},
    {key: 'beta', title: 'Beta', type: 'boolean', default: false},
]";
const BASE_URL: &str = "egress: [{setting: 'url'}], settings: [{key: 'url', title: 'URL', type: 'string'}]";
const FETCHES_ITS_URL: &str =
    "modelProvider.complete = async () => say((await host.fetch({url: host.settings.get('url')})).body)";
const SAYS_ITS_REQUEST: &str = "modelProvider.complete = (request) => say(request)";

#[tokio::test]
async fn settings_are_checked_against_the_manifest_and_each_provider_sees_only_its_own() {
    let oa = Oa::start().await;
    let body = "let calls = 0;
        modelProvider.complete = () => say([
            ++calls, host.settings.getSecret('apiKey').length, ...['tier', 'retries', 'beta'].map(host.settings.get)])";
    let team = with_plugin(&oa, &plugin(SETTINGS, body), json!({"settings": {"apiKey": "short"}})).await;
    let second =
        |settings: Value| team.post("providers", json!({"name": "q", "kind": "acme", "settings": settings}));
    second(json!({})).await.refused(422, "`apiKey`");
    second(json!({"apiKey": "k", "tier": "gold"})).await.refused(422, "free, paid");
    let made = second(json!({"apiKey": "much-longer", "tier": "paid", "retries": 2, "beta": true}))
        .await
        .expect(201);
    assert_eq!(made["secrets_set"], json!(["apiKey"]));
    team.add_agent(json!({"name": "b", "model": "q/m"})).await;

    for _ in 0..2 {
        assert_eq!(said(&team.run("a", "go").await), json!([1, 5, "free", null, false]));
        assert_eq!(said(&team.run("b", "go").await), json!([1, 11, "paid", 2, true]));
    }
}

#[tokio::test]
async fn complete_gets_the_conversation_with_its_thinking_and_no_credential() {
    let (oa, mcp) = (Oa::start().await, Mcp::builder().echo().start().await);
    let body = r#"modelProvider.complete = async (request) => {
        if (request.messages.length > 2) return say(request);
        const calls = ['x', 'y'].map((id) => ({id, name: 'tools__echo', argumentsJson: `{"text":"${id}"}`}));
        const assistant = {text: null, toolCalls: calls, thinking: {text: 'hm', replayJson: '{ "sig": 1.0 }'}};
        return {...say(), assistant, stopReason: 'tool_calls'};
    }"#;
    let team = with_plugin(&oa, &plugin(SETTINGS, body), json!({"settings": {"apiKey": "sk-hush"}})).await;
    team.add_server("tools", &mcp).await;
    let model = json!({"name": "p/big/one", "temperature": 0.5, "thinking": "low"});
    team.add_agent(
        json!({"name": "b", "instructions": "Be brief.", "model": model, "mcp_servers": [{"name": "tools"}]}),
    )
    .await;

    let request = said(&team.run("b", "go").await);
    assert!(!request.to_string().contains("sk-hush"));
    assert_eq!((&request["schemaVersion"], &request["model"]), (&json!(1), &json!("big/one")));
    let params =
        json!({"temperature": 0.5, "maxTokens": 8192, "topP": null, "stop": null, "thinking": "low"});
    assert_eq!(request["params"], params);
    assert_eq!(request["tools"][0]["name"], "tools__echo");
    assert_contains(text(&request["tools"][0]["parametersJsonSchema"]), "\"object\"");
    let messages = request["messages"].as_array().unwrap();
    assert_eq!(each(messages, "role"), ["system", "user", "assistant", "tool", "tool"]);
    assert_eq!(each(messages, "content")[1..], [json!("go"), json!(null), json!("x"), json!("y")]);
    assert!(text(&messages[0]["content"]).starts_with("Be brief."));
    assert_eq!(messages[2]["thinking"], json!({"text": "hm", "replayJson": "{ \"sig\": 1.0 }"}));
    assert_eq!(messages[4]["toolCallId"], messages[2]["toolCalls"][1]["id"]);
}

#[tokio::test]
async fn media_that_the_manifest_does_not_list_is_stripped() {
    let oa = Oa::start().await;
    let image =
        json!([{"type": "image", "url": "data:image/png;base64,iVBORw0KGgo=", "contentType": "image/png"}]);
    for (support, expected) in
        [("undefined", Value::Null), ("['image']", image.clone()), ("{image: true, audio: false}", image)]
    {
        let body = format!("manifest.modelProvider.mediaSupport = {support}; {SAYS_ITS_REQUEST}");
        let team = with_plugin(&oa, &plugin("", &body), json!({})).await;
        let attachments = json!([
            {"sha256": team.upload(b"\x89PNG\r\n\x1a\n").await, "content_type": "image/png"},
            {"sha256": team.upload(b"RIFF\0\0\0\0WAVE").await, "content_type": "audio/wav"},
        ]);
        let run = team.post("runs", json!({"agent": "a", "input": "see", "attachments": attachments})).await;
        assert_eq!(said(&team.settled(&run.expect(202)).await)["messages"][1]["media"], expected);
    }
}

#[tokio::test]
async fn the_platform_prices_the_tokens_and_lists_the_teams_models() {
    let oa = Oa::start().await;
    let body = "modelProvider.complete = async () => ({...say(await host.models.list()),
        usage: {inputTokens: 1000, outputTokens: 100, cachedTokens: 600, cacheWriteTokens: 100}})";
    let team = with_plugin(&oa, &plugin("", body), json!({})).await;
    let prices = json!({"input": 3, "output": 15, "cache_read": 0.25, "cache_write": 4});
    team.post("providers/p/models", json!({"id": "m", "prices": prices})).await.expect(201);

    let run = team.run("a", "go").await;
    assert_eq!(said(&run), json!([{"name": "p/m", "provider": "p", "id": "m", "type": "chat"}]));
    let usage =
        json!({"input_tokens": 1000, "output_tokens": 100, "cached_tokens": 600, "cost_usd": 0.00295});
    assert_eq!(run["usage"], usage);
}

#[tokio::test]
async fn cached_tokens_that_a_plugin_left_out_of_the_input_still_count() {
    let oa = Oa::start().await;
    let body = "modelProvider.complete = () => ({...say(1),
        usage: {inputTokens: 1, outputTokens: 1, cachedTokens: 600, cacheWriteTokens: 100}})";
    let team = with_plugin(&oa, &plugin("", body), json!({})).await;
    assert_eq!(team.run("a", "go").await["usage"]["input_tokens"], 700);
}

#[tokio::test]
async fn a_null_field_of_a_setting_is_absent_and_a_blank_default_leaves_it_required() {
    let oa = Oa::start().await;
    let settings = "settings: [
        {key: 'apiKey', title: 'Key', type: 'secret', required: true, default: ''},
        {key: 'note', title: 'Note', type: 'string', options: null, default: null, required: null},
    ]";
    let team =
        with_plugin(&oa, &plugin(settings, SAYS_ITS_REQUEST), json!({"settings": {"apiKey": "k"}})).await;
    team.post("providers", json!({"name": "q", "kind": "acme"})).await.refused(422, "`apiKey`");
}

#[tokio::test]
async fn inline_type_imports_and_the_rest_of_console_do_not_stop_a_plugin() {
    let oa = Oa::start().await;
    let body = "import {type Reply} from './types';
        modelProvider.complete = (): Reply => {
            console.time('t'); console.table([1]); console.assert(false, 'no'); console.timeEnd('t');
            return say('fine');
        }";
    let team = with_plugin(&oa, &plugin("", body), json!({})).await;
    assert_eq!(said(&team.run("a", "go").await), "fine");
}

#[tokio::test]
async fn a_hard_failure_raises_an_alert_until_a_call_succeeds() {
    let oa = Oa::start().await;
    let body = "modelProvider.complete = ({model}, tools) => {
        if (model == 'throw') throw new Error('broken');
        if (model == 'error') return {...say(1), stopReason: 'error'};
        if (model == 'misshapen') return {assistant: {text: 'no usage'}};
        return model == 'm' ? say('fine') : tools.fail(model, 'the vendor said no');
    }";
    let team = with_plugin(&oa, &plugin("", body), json!({})).await;
    let alert = async || team.get("providers/p").await.expect(200)["alert"].take();
    for kind in ["keyRejected", "noCredit", "rateLimited", "unavailable", "throw", "error"] {
        let expected = if matches!(kind, "throw" | "error") { "unavailable" } else { kind };
        try_out(&team, kind).await;
        assert_eq!(alert().await["kind"], expected);
        try_out(&team, "m").await;
        assert_eq!(alert().await, Value::Null);
    }
    for (model, words) in [("requestRejected", "the vendor said no"), ("misshapen", "`usage`")] {
        team.add_agent(json!({"name": model, "model": format!("p/{model}")})).await;
        let run = team.run(model, "go").await;
        assert_eq!(run["error"]["code"], "request_rejected");
        assert_contains(text(&run["error"]["message"]), words);
        assert_eq!(alert().await, Value::Null);
    }
}

#[tokio::test]
async fn a_throw_is_retried_on_the_same_model() {
    let oa = Oa::start().await;
    let vendor = Site::start(|hit| if hit.index == 0 { "not JSON" } else { "\"second\"" }).await;
    let body = FETCHES_ITS_URL.replace("say(", "say(JSON.parse(") + ")";
    let team = with_plugin(&oa, &plugin(BASE_URL, &body), json!({"settings": {"url": vendor.url}})).await;
    let run = team.run("a", "go").await;
    assert_eq!(said(&run), "second");
    assert_eq!(team.events_of(&run, "retrying").await.len(), 1);
}

#[tokio::test]
async fn a_url_setting_allows_only_its_own_host_and_port() {
    let (oa, vendor, other) =
        (Oa::start().await, Site::start(|_| "mine").await, Site::start(|_| "other").await);
    let body = "modelProvider.complete = async ({messages}) =>
        say(await host.fetch({url: messages.at(-1).content}).then((reply) => reply.body, String))";
    let team = with_plugin(&oa, &plugin(BASE_URL, body), json!({"settings": {"url": vendor.url}})).await;
    assert_eq!(said(&team.run("a", &format!("{}/any/path", vendor.url)).await), "mine");
    assert_contains(text(&said(&team.run("a", &other.url).await)), "`egress`");
    assert!(other.hits().is_empty());
}

#[tokio::test]
async fn oa_dev_does_not_let_a_plugin_reach_a_local_address() {
    let (oa, vendor) = (Oa::dev().await, Site::start(|_| "reached").await);
    let body = FETCHES_ITS_URL.replace("host.settings.get('url')", &format!("'{}'", vendor.url));
    let team = with_plugin(&oa, &plugin("egress: ['127.0.0.1']", &body), json!({})).await;
    assert_contains(try_out(&team, "m").await, "not a public address");
    assert!(vendor.hits().is_empty());
}

#[tokio::test]
async fn a_providers_timeouts_bound_its_handlers_and_fetches_up_to_five_minutes() {
    let (oa, silent) = (Oa::start().await, Site::start_async(|_| std::future::pending::<()>()).await);
    let provider = |timeouts| json!({"name": "p", "kind": "acme", "settings": {"url": silent.url}, "timeouts": timeouts});
    let team = with_plugin(&oa, &plugin(BASE_URL, FETCHES_ITS_URL), provider(json!({"fetch": 1}))).await;
    assert_contains(try_out(&team, "m").await, "within 1s");

    team.put("providers/p", provider(json!({"complete": 1, "fetch": 300}))).await.expect(200);
    assert_contains(try_out(&team, "m").await, "limit of 1s");
    team.put("providers/p", provider(json!({"complete": 301}))).await.refused(422, "300");
}

#[tokio::test]
async fn code_that_loops_or_allocates_without_end_costs_only_its_own_call() {
    let oa = Oa::start().await;
    // A promise's executor swallows the interpreter's interrupt, so only ending the process stops `stubborn`.
    let body = "modelProvider.complete = ({model}) => {
        if (model == 'loop') for (;;);
        if (model == 'stubborn') for (;;) new Promise(() => { for (;;); });
        if (model == 'hoard') for (const all = []; ; ) all.push(new Uint8Array(1 << 20));
        return say('fine');
    }";
    let team = with_plugin(&oa, &plugin("", body), json!({"timeouts": {"complete": 2}})).await;
    let call = |model| try_out(&team, model);
    let (looped, stubborn, hoarded, run) =
        tokio::join!(call("loop"), call("stubborn"), call("hoard"), team.run("a", "go"));
    assert_contains(looped, "limit of 2s");
    assert_contains(stubborn, "limit of 2s");
    assert_contains(hoarded, "64 MiB");
    assert_eq!(said(&run), "fine");
    assert_eq!(said(&team.run("a", "go").await), "fine");
}

#[tokio::test]
async fn a_key_that_the_vendor_quotes_escaped_reaches_no_viewer() {
    let quoted = r#"{"error": "bad key AbC\/dEf+GhI=", "url": "/v1?key=AbC%2FdEf%2BGhI%3D"}"#;
    let body =
        format!("modelProvider.complete = (_, tools) => tools.fail('keyRejected', {});", json!(quoted));
    let source = plugin("settings: [{key: 'key', title: 'Key', type: 'secret'}]", &body);
    let oa = Oa::start().await;
    let team = with_plugin(&oa, &source, json!({"settings": {"key": "AbC/dEf+GhI="}})).await;
    let run = team.run("a", "go").await;
    let alert = team.member("reader", "viewer").await.list("alerts").await.remove(0);
    for message in [&alert["message"], &run["error"]["message"]] {
        assert_contains(text(message), r#"{"error": "bad key [secret]", "url": "/v1?key=[secret]"}"#);
    }
}
