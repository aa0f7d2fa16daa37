//! The API behind API Gateway.

// The AWS SDK nests its futures deeper than the compiler expects.
#![recursion_limit = "256"]

use std::sync::Arc;
use std::time::Duration;

use lambda_http::tower::ServiceExt;
use lambda_http::{Request, service_fn};
use oa_api::lambda::as_sent;
use oa_api::{Api, Config, Front};
use oa_aws::{Error, Stack};
use oa_ports::Ports;

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Error> {
    oa_aws::log::init();
    let (stack, net) = (Stack::connect().await?, oa_aws::net()?);
    let store = stack.store()?;
    let api = Api::new(Config {
        ports: Ports {
            queue: stack.queues()?,
            transfers: stack.transfers(),
            keys: stack.keys()?,
            invoker: stack.invoker(Duration::from_secs(4))?,
            feed: stack.feed(&store),
            ..stack.ports()
        },
        store,
        operator: Arc::new(stack.operator_token()?),
        tools: Arc::new(oa_mcp::Client::new(net.clone())),
        nearby: net.clone(),
        net,
        public_url: oa_aws::public_url()?,
        tool_functions: oa_api::ToolFunctions {
            allowed: oa_aws::tool_functions(),
            own: oa_aws::own_functions()?,
        },
        front: Front::Buffered { stream_url: oa_aws::stream_url()? },
        supplied: Vec::new(),
    });
    let router = api.router();
    let serve = |request: Request| {
        let router = router.clone();
        async move { Ok::<_, Error>(router.oneshot(as_sent(request)?).await?) }
    };
    lambda_http::run(service_fn(serve)).await
}
