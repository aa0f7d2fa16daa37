//! The time that a plugin adds to a model call, once its process is warm.
//!
//! The example Ollama plugin calls a loopback server that answers at once. Each call is timed from
//! the platform's request to its checked reply, and takes turns with a direct POST of the same body.

use std::collections::BTreeMap;
use std::error::Error;
use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::Router;
use bytes::Bytes;
use oa_domain::Problem;
use oa_domain::model::{Message, Request};
use oa_net::{Client, Guard, IpNet};
use oa_plugin::completion;
use oa_ports::message;
use oa_ports::sandbox::{Compiled, Configured, HandlerOutcome, PluginHandler, Publish, SandboxCall};
use oa_sandbox::Pool;
use parking_lot::Mutex;
use serde_json::json;

type Result<T> = std::result::Result<T, Box<dyn Error>>;

const WARM_UP: usize = 20;
const CALLS: usize = 500;

fn main() -> Result<()> {
    if std::env::args().nth(1).as_deref() == Some(oa_sandbox::SUBCOMMAND) {
        return Ok(oa_sandbox::serve()?);
    }
    tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(measure())
}

async fn measure() -> Result<()> {
    let last_body = Arc::new(Mutex::new(Bytes::new()));
    let seen = last_body.clone();
    let vendor = Router::new().fallback(async move |body: Bytes| {
        *seen.lock() = body;
        axum::Json(json!({
            "message": {"content": "Done."}, "done_reason": "stop", "prompt_eval_count": 9, "eval_count": 2,
        }))
    });
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await?;
    let url = format!("http://{}", listener.local_addr()?);
    tokio::spawn(async { axum::serve(listener, vendor).await });

    let loopback: IpNet = "127.0.0.0/8".parse()?;
    let (pool, net) = (
        Pool::new(oa_child::Launcher::new(std::env::current_exe()?), vec![loopback]),
        Client::new(Guard::new([loopback])),
    );
    let source = include_str!("../../../docs/examples/plugins/ollama.ts").into();
    let published = pool.answer(message::encode(&SandboxCall::from(Publish { source }))?).await?;
    let Compiled { manifest, code, .. } = message::decode::<std::result::Result<_, Problem>>(&published)??;
    let plugin = Configured {
        code: code.into(),
        manifest: &manifest,
        settings: &BTreeMap::from([("baseUrl".into(), json!(url))]),
        secrets: &BTreeMap::new(),
        timeouts: Default::default(),
        models: Arc::new([]),
    };

    println!("messages of 1 KiB   direct, median   added, median   added, 95th percentile");
    for messages in [1, 10, 100] {
        let request = Request {
            model: "bench/model".parse()?,
            params: Default::default(),
            system: "Be brief.".into(),
            tools: Arc::new([]),
            messages: std::iter::repeat_n(Arc::new(Message::user("word ".repeat(205))), messages).collect(),
            output_schema: None,
        };
        let (mut direct, mut through) = (Vec::new(), Vec::new());
        for _ in 0..WARM_UP + CALLS {
            let start = Instant::now();
            let call = SandboxCall::from(plugin.call(PluginHandler::Complete, completion::request(&request)));
            let outcome: HandlerOutcome = message::decode(&pool.answer(message::encode(&call)?).await?)?;
            completion::reply(&outcome.reply?)?;
            through.push(start.elapsed());

            let (start, body) = (Instant::now(), last_body.lock().clone());
            net.send(oa_net::Request::post(url.parse()?).body(body)).await?.bytes().await?;
            direct.push(start.elapsed());
        }
        let direct = percentile(&mut direct[WARM_UP..], 50);
        let [median, slow] =
            [50, 95].map(|rank| percentile(&mut through[WARM_UP..], rank).saturating_sub(direct));
        println!("{messages:>17}   {direct:>14.2?}   {median:>13.2?}   {slow:>22.2?}");
    }
    Ok(())
}

fn percentile(times: &mut [Duration], rank: usize) -> Duration {
    times.sort();
    times[times.len() * rank / 100]
}
