//! The trigger function: on its schedule, on users' EventBridge rules, and on notices.

// The AWS SDK nests its futures deeper than the compiler expects.
#![recursion_limit = "256"]

use oa_aws::{Error, Stack, sqs};
use oa_ports::Ports;
use oa_trigger::{Collector, Triggers};
use serde_json::value::to_raw_value;
use serde_json::{Value, json};

/// The collector is the operator's own, and is often inside the VPC.
fn collector() -> Result<Option<Collector>, Error> {
    let mut net = oa_net::Client::new(oa_net::Guard::new(oa_aws::allowed_ranges()?).allowing_local());
    if let Some(pem) = oa_aws::ca_bundle()? {
        net = net.with_ca_bundle(pem.as_bytes())?;
    }
    Ok(Collector::from_env(|name| std::env::var(name).ok(), net)?)
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Error> {
    oa_aws::log::init();
    let stack = Stack::connect().await?;
    let (store, queues) = (stack.store()?, stack.queues()?);
    let ports = Ports { queue: queues.clone(), keys: stack.keys()?, bus: stack.bus()?, ..stack.ports() };
    let triggers = Triggers::new(store, ports, oa_aws::net()?).with_traces(collector()?);
    oa_aws::serve(async |event| {
        if let Some(batch) = sqs::batch(event) {
            return queues.receive(batch, &triggers).await;
        }
        let event: Value = serde_json::from_str(event.get())?;
        if event == json!({"tick": "minute"}) {
            Ok(to_raw_value(&triggers.fire_crons().await?)?)
        } else {
            Ok(to_raw_value(&triggers.event(event).await?)?)
        }
    })
    .await
}
