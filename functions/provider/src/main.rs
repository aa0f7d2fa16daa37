//! The provider, on the model queue and for direct calls.

// The AWS SDK nests its futures deeper than the compiler expects.
#![recursion_limit = "256"]

use std::sync::Arc;
use std::time::Duration;

use oa_aws::{Error, Stack, invoke, sqs};
use oa_ports::Ports;
use oa_provider::Providers;

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Error> {
    oa_aws::log::init();
    let (stack, net) = (Stack::connect().await?, oa_aws::net()?);
    net.warm()?;
    let (store, queues) = (stack.store()?, stack.queues()?);
    let ports = Ports {
        queue: queues.clone(),
        transfers: stack.transfers(),
        keys: stack.keys()?,
        invoker: stack.invoker(Duration::from_secs(60))?,
        feed: stack.feed(&store),
        ..stack.ports()
    };
    let role = stack.config.credentials_provider().ok_or("the function has no role")?;
    let providers = Providers::new(store, ports, Arc::new(net)).with_role(role);
    oa_aws::serve(async |event| match sqs::batch(event) {
        Some(batch) => queues.receive(batch, &providers).await,
        None => invoke::answer(event, async |call| providers.answer(call).await).await,
    })
    .await
}
