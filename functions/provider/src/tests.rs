//! What every call goes through, on the real store and a clock that the test moves.

use std::collections::BTreeMap;
use std::time::Duration;

use async_trait::async_trait;
use aws_credential_types::Credentials;
use bytes::Bytes;
use futures::{StreamExt, stream};
use oa_domain::TeamId;
use oa_domain::limits::CACHE_AGE;
use oa_domain::model::Assistant;
use oa_domain::model::Unsent;
use oa_domain::model::{FailureKind, Message, Params};
use oa_domain::model::{Reply, Request, Tokens};
use oa_domain::provider::{Alert, Model, Provider};
use oa_domain::team::{Settings, Team};
use oa_domain::{Purpose, ResourceId, RunId, RunRef};
use oa_embedded::Rig;
use oa_net::Payload;
use oa_plugin::kinds::BuiltIn;
use oa_ports::QueueName;
use oa_ports::message::Notice;
use oa_ports::message::{self, Cause, ModelCall, Step};
use oa_ports::provider::{Embed, Embeddings, ProviderCall, Terms, Trial};
use oa_ports::{Delivery, Handler};
use oa_store::runs;
use oa_store::{Expect, Named, Resource, Write};
use parking_lot::Mutex;
use serde_json::{Value, json};

use super::*;

const RUN: RunRef = RunRef { team: TeamId(1), id: RunId(1) };
const ID: ResourceId = ResourceId(7);

/// Answers a byte at a time, so that every event and character is split.
#[derive(Default)]
struct Scripted {
    reply: Mutex<(u16, String)>,
    sent: Mutex<Vec<http::Request<Bytes>>>,
}

#[async_trait]
impl Transport for Scripted {
    async fn send(&self, request: http::Request<Payload>) -> Result<http::Response<Body>, Failure> {
        let chunks: Vec<_> = request.body().chunks().map(Result::unwrap).collect().await;
        self.sent.lock().push(request.map(|_| chunks.concat().into()));
        let (status, body) = self.reply.lock().clone();
        let body = stream::iter(body.into_bytes()).map(|byte| Ok(Bytes::from(vec![byte]))).boxed();
        Ok(http::Response::builder().status(status).body(body).unwrap())
    }
}

struct Bench {
    rig: Rig,
    vendor: Arc<Scripted>,
    providers: Providers,
    attempt: u32,
}

impl Bench {
    async fn new() -> Self {
        let (rig, vendor) = (Rig::new().unwrap(), Arc::new(Scripted::default()));
        let role = Credentials::new("ROLE-ID", "role-secret", Some("role-token".into()), None, "test");
        let providers = Providers::new(rig.store.clone(), rig.ports.clone(), vendor.clone())
            .with_role(SharedCredentialsProvider::new(role));
        let bench = Self { rig, vendor, providers, attempt: 1 };
        bench.set_team(Settings::default()).await;
        bench.set_key("first-key").await;
        bench.says(&[json!({"content": "Hi"})]);
        bench
    }

    async fn set_team(&self, settings: Settings) {
        let team =
            Team { id: RUN.team, name: "t".parse().unwrap(), created_at: Default::default(), settings };
        self.put(oa_store::teams::key(RUN.team), &team).await;
    }

    async fn set_key(&self, key: &str) {
        let settings = json!({"baseUrl": "http://vendor.test/v1", "apiKey": key});
        self.set_provider(BuiltIn::OpenAiCompatible, settings).await;
    }

    async fn set_provider(&self, kind: BuiltIn, settings: Value) {
        let checked =
            kind.manifest().check_settings(serde_json::from_value(settings).unwrap(), None).unwrap();
        let mut secrets = BTreeMap::new();
        for (key, secret) in checked.new_secrets {
            secrets
                .insert(key, self.rig.ports.keys.seal(RUN.team, Purpose::Provider, &secret).await.unwrap());
        }
        let blind = json!({"id": "blind", "media": ["audio"], "prices": {"input": 1e6, "output": 2e6}});
        let body = Provider {
            kind: kind.manifest().kind_id.clone(),
            plugin: None,
            settings: checked.settings,
            secrets,
            secrets_reach: checked.secrets_reach,
            timeouts: Default::default(),
            models: vec![Model::new(serde_json::from_value(blind).unwrap(), oa_domain::Nonce(0))],
            supplied: false,
        };
        let now = self.rig.ports.clock.now();
        let named = Named { id: ID, name: "p".parse().unwrap(), created_at: now, updated_at: now, body };
        self.put(Provider::key(RUN.team, &named.name), &named).await;
    }

    async fn put(&self, key: oa_store::Key, value: &impl oa_store::Format) {
        self.rig.store.commit(Write::new().put(key, value, Expect::Anything).unwrap()).await.unwrap();
    }

    fn says(&self, deltas: &[Value]) {
        let event = |delta| format!("data: {}\r\n\r\n", json!({"choices": [{"delta": delta}]}));
        let stop = json!({"choices": [{"finish_reason": "stop"}]});
        self.answers(
            200,
            &format!(
                ": keep-alive\n\n{}data: {stop}\n\ndata: [DONE]",
                deltas.iter().map(event).collect::<String>()
            ),
        );
    }

    fn answers(&self, status: u16, body: &str) {
        *self.vendor.reply.lock() = (status, body.into());
    }

    fn call(&self, model: &str, messages: Vec<Message>) -> ModelCall {
        let body = Request {
            model: model.parse().unwrap(),
            params: Params::default(),
            system: "".into(),
            tools: Arc::new([]),
            messages: messages.into_iter().map(Arc::new).collect(),
            output_schema: None,
        };
        let (at, attempt) = (self.rig.ports.clock.now(), self.attempt);
        ModelCall {
            run: RUN,
            request: 3,
            agent: None,
            at,
            attempt,
            was_lost: false,
            was_held: false,
            needs_price: false,
            is_for_a_trial: false,
            stream: true,
            body,
        }
    }

    /// Gives what the run hears.
    async fn deliver(&self, call: &ModelCall, receive_count: u32) -> Vec<Cause> {
        let body = message::encode(call).unwrap();
        self.providers.handle(Delivery { queue: QueueName::Models, body, receive_count }).await.unwrap();
        self.rig.queue.take::<Step>().into_iter().map(|step| step.cause).collect()
    }

    async fn ask(&self, model: &str, messages: Vec<Message>) -> Result<Reply, Failure> {
        match self.deliver(&self.call(model, messages), 1).await.as_slice() {
            [Cause::Model { request: 3, outcome, .. }] => outcome.clone().map(|reply| *reply),
            other => panic!("expected one outcome, found {other:?}"),
        }
    }

    async fn hello(&self) -> Result<Reply, Failure> {
        self.ask("p/m", vec![Message::user("Hello")]).await
    }

    async fn invoke<C: oa_ports::Call<Any = ProviderCall>>(&self, call: C) -> C::Answer
    where
        ProviderCall: From<C>,
    {
        let payload = message::encode(&ProviderCall::from(call)).unwrap();
        message::decode(&self.providers.answer(payload).await.unwrap()).unwrap()
    }

    fn sent_header(&self, name: &str) -> String {
        self.vendor.sent.lock().last().unwrap().headers()[name].to_str().unwrap().into()
    }

    fn sent_messages(&self) -> Value {
        serde_json::from_slice::<Value>(self.vendor.sent.lock().last().unwrap().body()).unwrap()["messages"]
            .take()
    }

    async fn alert(&self) -> Option<FailureKind> {
        self.rig.store.alert(RUN.team, ID).await.unwrap().map(|alert| alert.kind)
    }
}

#[tokio::test]
async fn a_new_secret_reaches_runs_within_five_seconds_and_a_trial_at_once() {
    assert!(CACHE_AGE < Duration::from_secs(5));
    let bench = Bench::new().await;
    bench.hello().await.unwrap();
    bench.set_key("second-key").await;
    bench.hello().await.unwrap();
    assert_eq!(bench.sent_header("authorization"), "Bearer first-key");
    bench.rig.clock.advance(CACHE_AGE);
    bench.hello().await.unwrap();
    assert_eq!(bench.sent_header("authorization"), "Bearer second-key");

    bench.set_key("third-key").await;
    bench
        .invoke(Trial { team: RUN.team, model: "p/m".parse().unwrap(), kind: ModelType::Chat, prices: None })
        .await
        .unwrap();
    assert_eq!(bench.sent_header("authorization"), "Bearer third-key");
}

#[tokio::test]
async fn a_hard_failure_is_announced_once_and_stands_until_a_call_succeeds() {
    let mut bench = Bench::new().await;
    for (status, attempt) in [(503, 4), (400, 5)] {
        bench.answers(status, "no");
        bench.attempt = attempt;
        bench.hello().await.unwrap_err();
        assert_eq!(bench.alert().await, None);
    }

    for (status, kind, notices) in [
        (503, FailureKind::Unavailable, 1),
        (503, FailureKind::Unavailable, 0),
        (401, FailureKind::KeyRejected, 1),
    ] {
        bench.answers(status, "no");
        bench.hello().await.unwrap_err();
        assert_eq!((bench.alert().await, bench.rig.queue.take::<Notice>().len()), (Some(kind), notices));
    }
    bench.answers(400, "no");
    bench.hello().await.unwrap_err();
    assert_eq!(bench.alert().await, Some(FailureKind::KeyRejected));

    bench.says(&[json!({"content": "Hi"})]);
    bench.hello().await.unwrap();
    assert_eq!(bench.alert().await, None);
}

#[tokio::test]
async fn a_retry_that_succeeds_clears_an_alert_that_another_process_raised() {
    let mut bench = Bench::new().await;
    bench.hello().await.unwrap();
    let alert = Alert { kind: FailureKind::RateLimited, message: "no".into(), since: Default::default() };
    bench.rig.store.raise_alert(RUN.team, ID, &alert).await.unwrap();
    bench.attempt = 2;
    bench.hello().await.unwrap();
    assert_eq!(bench.alert().await, None);
}

#[tokio::test]
async fn a_key_that_the_vendor_quotes_is_scrubbed_even_where_the_message_is_cut() {
    let bench = Bench::new().await;
    for padding in 980..1000 {
        bench.answers(401, &format!("{} first-key", "x".repeat(padding)));
        assert!(!bench.hello().await.unwrap_err().message.contains(" fir"));
    }
}

#[tokio::test]
async fn a_reply_without_usage_is_estimated_and_priced() {
    let bench = Bench::new().await;
    bench.says(&[json!({"content": "y".repeat(40)})]);
    let reply = bench.ask("p/blind", vec![Message::user("x".repeat(400))]).await.unwrap();
    assert_eq!(reply.tokens, Tokens { input: 100, output: 10, estimated: true, ..Tokens::default() });
    assert_eq!(reply.cost_usd, Some(120.0));
    assert_eq!(bench.hello().await.unwrap().cost_usd, None);
}

#[tokio::test]
async fn live_text_is_gathered_into_few_writes_where_each_is_paid_for() {
    let mut bench = Bench::new().await;
    let feed = Arc::new(oa_store::feed::PolledFeed(bench.rig.store.clone()));
    bench.providers.ports.feed = feed.clone();
    bench.says(&vec![json!({"content": "é"}); 100]);
    let reply = bench.hello().await.unwrap();
    let deltas = oa_ports::Feed::read(&*feed, RUN, oa_ports::Channel::Answer, 3, 0).await;
    let written: Vec<_> = deltas.iter().map(|delta| (delta.offset, delta.text.as_str())).collect();
    assert_eq!(written, [(0, "é"), (2, &"é".repeat(99))]);
    assert_eq!(reply.assistant.text, "é".repeat(100));
}

#[tokio::test]
async fn reasoning_goes_only_to_the_model_that_wrote_it() {
    let bench = Bench::new().await;
    bench.says(&[json!({"reasoning_content": "Hm."}), json!({"content": "Hi"})]);
    let earlier: Assistant = bench.hello().await.unwrap().assistant;
    let history = vec![Message::user("a"), Message::Assistant(earlier), Message::user("b")];
    for (model, replayed) in [("P/m", json!("Hm.")), ("p/other", Value::Null)] {
        bench.ask(model, history.clone()).await.unwrap();
        assert_eq!(bench.sent_messages()[1]["reasoning_content"], replayed);
    }
}

#[tokio::test]
async fn the_stacks_role_signs_only_for_a_team_that_the_operator_allows() {
    let bench = Bench::new().await;
    bench.set_provider(BuiltIn::Bedrock, json!({"useStackRole": true, "region": "eu-west-1"})).await;
    assert!(bench.hello().await.unwrap_err().message.contains("has not allowed"));
    assert!(bench.vendor.sent.lock().is_empty());

    bench.set_team(Settings { bedrock_role: true, ..Settings::default() }).await;
    bench.answers(403, "The canonical request had x-amz-security-token:role-token");
    assert!(bench.hello().await.unwrap_err().message.ends_with("x-amz-security-token:[secret]"));
    assert!(bench.sent_header("authorization").contains("ROLE-ID/20270101/eu-west-1/bedrock/aws4_request"));
    let url = bench.vendor.sent.lock()[0].uri().to_string();
    assert_eq!(url, "https://bedrock-runtime.eu-west-1.amazonaws.com/model/m/converse-stream");
}

#[tokio::test]
async fn vectors_come_in_the_inputs_order_and_a_wrong_count_is_refused() {
    let bench = Bench::new().await;
    let embed = |count| Embed {
        team: RUN.team,
        model: "p/blind".parse().unwrap(),
        inputs: vec!["a".into(); count],
        terms: Terms::default(),
    };
    let data = json!([{"index": 1, "embedding": [2.0]}, {"index": 0, "embedding": [1.0]}]);
    bench.answers(200, &json!({"data": data, "usage": {"prompt_tokens": 3}}).to_string());
    let Embeddings { vectors } = bench.invoke(embed(2)).await.unwrap();
    let usage = bench.rig.store.spend_since(RUN.team, "").await.unwrap()[0].usage;
    assert_eq!((vectors, usage.cost_usd), (vec![vec![1.0], vec![2.0]], Some(3.0)));
    assert!(bench.invoke(embed(3)).await.unwrap_err().message.contains("2 vectors for 3 inputs"));
}

#[tokio::test]
async fn a_missing_provider_or_type_of_model_is_refused_without_a_call() {
    let bench = Bench::new().await;
    assert!(
        bench.ask("q/m", vec![Message::user("a")]).await.unwrap_err().message.contains("no provider `q`")
    );
    let trial =
        Trial { team: RUN.team, model: "p/m".parse().unwrap(), kind: ModelType::Decision, prices: None };
    assert!(bench.invoke(trial).await.unwrap_err().message.contains("has no decision models"));
    assert!(bench.vendor.sent.lock().is_empty());
}

#[tokio::test]
async fn an_outage_may_be_lasting_until_the_provider_has_answered_on_its_present_settings() {
    let bench = Bench { attempt: 5, ..Bench::new().await };
    let may_be_lasting = async || {
        bench.answers(503, "down");
        bench.rig.clock.advance(CACHE_AGE);
        bench.hello().await.unwrap_err().may_be_lasting
    };
    assert!(may_be_lasting().await);
    bench.says(&[json!({"content": "Hi"})]);
    bench.hello().await.unwrap();
    assert!(!may_be_lasting().await);
    bench.set_provider(BuiltIn::OpenAiCompatible, json!({"baseUrl": "http://other.test/v1"})).await;
    assert!(may_be_lasting().await);
}

#[tokio::test]
async fn a_request_that_is_stale_or_whose_run_has_ended_never_reaches_the_vendor() {
    let bench = Bench::new().await;
    let call = bench.call("p/m", vec![Message::user("Hello")]);
    for (has_ended, age, heard) in [(true, 1, None), (false, 17 * 60, Some(Unsent::Stale))] {
        bench.put(runs::live_key(RUN), &runs::Live { run: RUN, due: call.at, has_ended }).await;
        bench.rig.clock.advance(Duration::from_secs(age));
        assert_eq!(
            bench.deliver(&call, 1).await,
            Vec::from_iter(heard.map(|why| Cause::Unsent { request: 3, why }))
        );
    }
    assert_eq!(bench.vendor.sent.lock().len(), 0);
}

#[tokio::test]
async fn a_cut_or_lost_attempt_is_charged_by_estimate_and_a_refused_one_is_free() {
    let bench = Bench::new().await;
    let call = bench.call("p/blind", vec![Message::user("x".repeat(400))]);
    let cut = format!("data: {}\n\n", json!({"choices": [{"delta": {"content": "y".repeat(40)}}]}));
    for (status, body, receive_count, spent) in
        [(503, "down", 1, 0.0), (200, &cut, 1, 120.0), (503, "down", 2, 220.0)]
    {
        bench.answers(status, body);
        bench.deliver(&call, receive_count).await;
        assert_eq!(bench.rig.store.month(RUN.team, call.at).await.unwrap().spent, spent);
    }
}

#[tokio::test]
async fn a_deleted_teams_call_is_not_made() {
    let bench = Bench::new().await;
    bench
        .rig
        .store
        .commit(Write::new().delete(oa_store::teams::key(RUN.team), Expect::Present))
        .await
        .unwrap();
    assert!(bench.hello().await.is_err() && bench.vendor.sent.lock().is_empty());
}
