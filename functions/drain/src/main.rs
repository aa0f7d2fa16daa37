//! The drain, on its schedule.

// The AWS SDK nests its futures deeper than the compiler expects.
#![recursion_limit = "256"]

use std::time::Duration;

use oa_aws::{Error, Stack};
use oa_drain::Drain;
use oa_ports::Ports;

/// The next drain starts a minute after this one.
const BUDGET: Duration = Duration::from_secs(50);

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Error> {
    oa_aws::log::init();
    let stack = Stack::connect().await?;
    let drain = Drain::new(
        stack.store()?,
        Ports { invoker: stack.invoker(Duration::from_secs(10))?, ..stack.ports() },
    );
    oa_aws::serve(async |_| {
        let report = drain.run(BUDGET).await?;
        match report.teams_failed {
            0 => Ok(report),
            teams => Err(format!("{teams} teams were not drained").into()),
        }
    })
    .await
}
