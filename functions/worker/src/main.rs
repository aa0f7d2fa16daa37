//! The worker on the steps queue.

// The AWS SDK nests its futures deeper than the compiler expects.
#![recursion_limit = "256"]

use std::sync::Arc;
use std::time::Duration;

use oa_aws::{Error, Stack, sqs};
use oa_ports::Ports;
use oa_worker::Worker;

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Error> {
    oa_aws::log::init();
    let (stack, net) = (Stack::connect().await?, oa_aws::net()?);
    let queues = stack.queues()?;
    let ports = Ports {
        queue: queues.clone(),
        transfers: stack.transfers(),
        keys: stack.keys()?,
        invoker: stack.invoker(Duration::from_secs(60))?,
        ..stack.ports()
    };
    let public_url = oa_aws::public_url()?;
    let reach = oa_worker::Reach {
        servers: Arc::new(oa_mcp::Client::new(net.clone())),
        nearby: net.clone(),
        net,
        public_url,
    };
    let worker = Worker::new(stack.store()?, ports, reach);
    oa_aws::serve(async |event| {
        queues.receive(sqs::batch(event).ok_or("the worker takes only SQS events")?, &worker).await
    })
    .await
}
