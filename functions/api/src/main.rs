//! The API behind API Gateway.

// The AWS SDK nests its futures deeper than the compiler expects.
#![recursion_limit = "256"]

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use lambda_http::tower::ServiceExt;
use lambda_http::{Request, RequestExt, service_fn};
use oa_api::{Api, Config, Host, OperatorToken};
use oa_aws::{Error, RotatingSecret, Stack};
use oa_ports::{PortError, Ports};
use secrecy::SecretString;

struct StackToken(RotatingSecret);

#[async_trait]
impl OperatorToken for StackToken {
    async fn accepted(&self) -> Result<Vec<SecretString>, PortError> {
        Ok(vec![self.0.current().await?])
    }
}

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
        operator: Arc::new(StackToken(stack.operator_token()?)),
        tools: Arc::new(oa_mcp::Client::new(net.clone())),
        nearby: net.clone(),
        net,
        public_url: oa_aws::public_url()?,
        tool_functions: oa_api::ToolFunctions {
            allowed: oa_aws::tool_functions(),
            own: oa_aws::own_functions()?,
        },
        host: Host::Aws,
        supplied: Vec::new(),
    });
    let router = api.router();
    let serve = |request: Request| {
        let router = router.clone();
        async move { Ok::<_, Error>(router.oneshot(as_sent(request)?).await?) }
    };
    lambda_http::run(service_fn(serve)).await
}

fn as_sent(mut request: Request) -> Result<Request, http::Error> {
    let path = oa_api::gateway::encoded_path(request.method(), request.raw_http_path());
    let query = request.query_string_parameters().to_query_string();
    let target = if query.is_empty() { path } else { format!("{path}?{query}") };
    let mut uri = request.uri().clone().into_parts();
    uri.path_and_query = Some(target.try_into()?);
    *request.uri_mut() = uri.try_into()?;
    Ok(request)
}
