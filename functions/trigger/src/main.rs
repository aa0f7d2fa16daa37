//! The trigger function: on its schedule, on users' EventBridge rules, on notices and on dead letters.

// The AWS SDK nests its futures deeper than the compiler expects.
#![recursion_limit = "256"]

use async_trait::async_trait;
use oa_aws::{Error, Stack, sqs};
use oa_ports::{Delivery, Handler, Ports, QueueName, Retry};
use oa_runs::Runs;
use oa_trigger::{Collector, DeadLetters, Triggers};
use serde_json::value::to_raw_value;
use serde_json::{Value, json};

struct Queues(Triggers, DeadLetters);

#[async_trait]
impl Handler for Queues {
    async fn handle(&self, delivery: Delivery) -> Result<(), Retry> {
        match delivery.queue {
            QueueName::Notices => self.0.handle(delivery).await,
            QueueName::Steps | QueueName::Models => self.1.handle(delivery).await,
        }
    }
}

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
    let triggers = Triggers::new(store.clone(), ports.clone(), oa_aws::net()?).with_traces(collector()?);
    let handler = Queues(triggers.clone(), DeadLetters(Runs::new(store, ports)));
    oa_aws::serve(async |event| {
        if let Some(batch) = sqs::batch(event) {
            return queues.receive(batch, &handler).await;
        }
        let event: Value = serde_json::from_str(event.get())?;
        if event == json!({"tick": "minute"}) {
            Ok(to_raw_value(&triggers.tick().await?)?)
        } else {
            Ok(to_raw_value(&triggers.event(event).await?)?)
        }
    })
    .await
}
