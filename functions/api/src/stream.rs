//! The routes that stream, behind a REST API that passes each piece on as it comes.

// The AWS SDK nests its futures deeper than the compiler expects.
#![recursion_limit = "256"]

use std::sync::Arc;

use async_trait::async_trait;
use axum::body::{Body, HttpBody};
use lambda_http::tower::ServiceExt;
use lambda_http::{Request, service_fn};
use oa_api::lambda::as_sent;
use oa_api::{Api, Config, Front};
use oa_aws::{Error, Stack};
use oa_domain::ResourceId;
use oa_domain::tool::{Scope, Session};
use oa_mcp::{Discovery, Servers};
use oa_ports::Ports;
use oa_source::{Server, ToolCall, ToolError, ToolReply, ToolSource};

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Error> {
    oa_aws::log::init();
    let (stack, net) = (Stack::connect().await?, oa_aws::net()?);
    let store = stack.store()?;
    let api = Api::new(Config {
        ports: Ports {
            queue: stack.queues()?,
            keys: stack.keys()?,
            feed: stack.feed(&store),
            ..stack.ports()
        },
        store,
        operator: Arc::new(stack.operator_token()?),
        tools: Arc::new(NoServers),
        nearby: net.clone(),
        net,
        public_url: oa_aws::public_url()?,
        tool_functions: Default::default(),
        front: Front::Streaming { consoles: vec![oa_aws::public_url()?, oa_aws::api_url()?] },
        supplied: Vec::new(),
    });
    let router = api.streaming_router();
    let serve = |request: Request| {
        let router = router.clone();
        async move {
            let response = router.oneshot(as_sent(request)?).await?;
            // A streamed reply with no body at all is reported to hang.
            Ok::<_, Error>(response.map(|body| if body.is_end_stream() { Body::from("\n") } else { body }))
        }
    };
    lambda_http::run_with_streaming_response(service_fn(serve)).await
}

/// None of these routes meets a tool's server, so no MCP client is linked.
struct NoServers;

fn refusal() -> ToolError {
    ToolError::Refused("this function reaches no server".into())
}

#[async_trait]
impl ToolSource for NoServers {
    async fn call(&self, _: ToolCall<'_>) -> ToolReply {
        ToolReply { progress: Err(refusal()), state_was_lost: false }
    }
}

#[async_trait]
impl Servers for NoServers {
    async fn discover(&self, _: &Server) -> Result<Discovery, ToolError> {
        Err(refusal())
    }

    async fn release(&self, _: &Server, _: Scope, _: &Session) {}

    fn close(&self, _: ResourceId) {}
}
