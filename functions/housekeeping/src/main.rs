//! The housekeeping function: on its schedule, and on dead letters.

// The AWS SDK nests its futures deeper than the compiler expects.
#![recursion_limit = "256"]

use oa_aws::{Error, Stack, sqs};
use oa_housekeeping::Housekeeping;
use oa_ports::Ports;
use serde_json::value::to_raw_value;

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Error> {
    oa_aws::log::init();
    let stack = Stack::connect().await?;
    let queues = stack.queues()?;
    let housekeeping = Housekeeping::new(stack.store()?, Ports { queue: queues.clone(), ..stack.ports() });
    oa_aws::serve(async |event| match sqs::batch(event) {
        Some(batch) => queues.receive(batch, &housekeeping).await,
        None => Ok(to_raw_value(&housekeeping.tick().await?)?),
    })
    .await
}
