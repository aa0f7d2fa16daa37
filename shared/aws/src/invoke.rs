//! Both ends of a direct call between functions.
//!
//! Lambda carries 6 MB each way. More than that goes through S3 by presigned URL, so that the
//! function being called needs no permission of its own.

use std::time::Duration;

use async_trait::async_trait;
use aws_config::SdkConfig;
use aws_config::retry::RetryConfig;
use aws_config::timeout::TimeoutConfig;
use aws_sdk_lambda::error::ProvideErrorMetadata;
use aws_sdk_lambda::operation::invoke::InvokeError;
use aws_sdk_lambda::primitives::Blob;
use bytes::Bytes;
use futures::FutureExt;
use oa_domain::Backoff;
use oa_domain::limits::MIB;
use oa_ports::{Function, Ids, Invoker, PortError, SystemIds, ToolInvocation};
use serde::{Deserialize, Serialize};
use serde_json::value::{RawValue, to_raw_value};
use tokio::time::{Instant, sleep};

use crate::s3::{Bucket, transit_key};
use crate::{Error, setting};

const INLINE_BYTES: usize = 5 * MIB;
/// Longer than any function runs.
const LONGEST_CALL: Duration = Duration::from_secs(16 * 60);
const BACKOFF: Backoff = Backoff { first: Duration::from_millis(100), longest: Duration::from_secs(4) };
const CALLING: &str = "calling a function";

#[derive(Serialize, Deserialize)]
struct Call {
    payload: Payload,
    /// Where to put an answer that is too large to return.
    answer_url: String,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Payload {
    Inline(Box<RawValue>),
    At(String),
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Answer {
    Inline(Box<RawValue>),
    Stored,
}

pub(crate) struct Lambdas {
    client: aws_sdk_lambda::Client,
    bucket: Bucket,
    provider: String,
    sandbox: String,
    workspace: String,
    /// How long a call waits for Lambda to have room for it.
    patience: Duration,
}

impl Lambdas {
    pub(crate) fn new(config: &SdkConfig, bucket: Bucket, patience: Duration) -> Result<Self, Error> {
        let timeouts = TimeoutConfig::builder().read_timeout(LONGEST_CALL).build();
        let config = aws_sdk_lambda::config::Builder::from(config);
        let config = config.retry_config(RetryConfig::disabled()).timeout_config(timeouts).build();
        let (provider, sandbox) = (setting("OA_PROVIDER_FUNCTION")?, setting("OA_SANDBOX_FUNCTION")?);
        Ok(Self {
            client: aws_sdk_lambda::Client::from_conf(config),
            bucket,
            provider,
            sandbox,
            workspace: setting("OA_WORKSPACE_FUNCTION")?,
            patience,
        })
    }

    async fn call(&self, function: Function, payload: Payload) -> Result<Bytes, PortError> {
        let name = match function {
            Function::Provider => &self.provider,
            Function::Sandbox => &self.sandbox,
            Function::Workspace => &self.workspace,
        };
        let answer_key = transit_key("calls");
        let call = Call { payload, answer_url: self.bucket.url_to_write(&answer_key, LONGEST_CALL).await? };
        let call = Blob::new(serde_json::to_vec(&call).map_err(malformed)?);
        let invoke = || self.client.invoke().function_name(name).payload(call.clone()).send();
        let output =
            until_run(self.patience, invoke, |error| error.as_service_error().is_some_and(never_ran)).await;
        let output = output.map_err(|error| PortError::new(CALLING, &error))?;
        // A function that failed still gives a 200.
        if output.function_error.is_some() {
            return Err(PortError { operation: CALLING, cause: format!("{name} failed; its log says why") });
        }
        match serde_json::from_slice(output.payload.unwrap_or_default().as_ref()).map_err(malformed)? {
            Answer::Inline(json) => Ok(into_bytes(json)),
            Answer::Stored => {
                let answer = self.bucket.read(&answer_key).await?;
                self.bucket.discard(&answer_key).await;
                answer.ok_or(PortError { operation: CALLING, cause: "its answer is missing".into() })
            }
        }
    }
}

#[async_trait]
impl Invoker for Lambdas {
    async fn invoke(&self, function: Function, payload: Bytes) -> Result<Bytes, PortError> {
        if payload.len() <= INLINE_BYTES {
            let payload = Payload::Inline(serde_json::from_slice(&payload).map_err(malformed)?);
            return self.call(function, payload).await;
        }
        let key = transit_key("calls");
        self.bucket.write(&key, payload).await?;
        let answer =
            self.call(function, Payload::At(self.bucket.url_to_read(&key, LONGEST_CALL).await?)).await;
        self.bucket.discard(&key).await;
        answer
    }

    async fn invoke_tool(&self, arn: &str, event: Bytes) -> ToolInvocation {
        let invoke = || self.client.invoke().function_name(arn).payload(Blob::new(event.clone())).send();
        match until_run(self.patience, invoke, |error| error.as_service_error().is_some_and(never_ran)).await
        {
            Ok(output) => {
                let payload = output.payload.unwrap_or_default().into_inner().into();
                if output.function_error.is_some() {
                    ToolInvocation::Threw(payload)
                } else {
                    ToolInvocation::Returned(payload)
                }
            }
            Err(error) => {
                // Only the code: AWS's own words name the stack's role and account.
                let code = error.code().unwrap_or("no answer").to_owned();
                tracing::warn!(error = %PortError::new(CALLING, &error), "a tool's function was not called");
                let was_refused = error.raw_response().is_some_and(|reply| reply.status().is_client_error());
                if was_refused { ToolInvocation::NotRun(code) } else { ToolInvocation::Lost(code) }
            }
        }
    }
}

/// Any other failure may have come after the function's work, which can be paid for.
fn never_ran(error: &InvokeError) -> bool {
    error.is_too_many_requests_exception()
        || error.is_resource_not_ready_exception()
        || error.is_resource_conflict_exception()
        || error.is_ec2_throttled_exception()
}

async fn until_run<T, E, F: Future<Output = Result<T, E>>>(
    patience: Duration,
    invoke: impl Fn() -> F,
    never_ran: impl Fn(&E) -> bool,
) -> Result<T, E> {
    let (began, mut failures) = (Instant::now(), 0);
    loop {
        failures += 1;
        let pause = BACKOFF.after(failures, SystemIds.fresh());
        match invoke().await {
            Err(error) if never_ran(&error) && began.elapsed() + pause < patience => {}
            outcome => return outcome,
        }
        sleep(pause).await;
    }
}

/// Serves one call, given as the Lambda event that it arrived in.
pub async fn answer(
    event: &RawValue,
    function: impl AsyncFnOnce(Bytes) -> Result<Bytes, PortError>,
) -> Result<Box<RawValue>, Error> {
    let Call { payload, answer_url } = serde_json::from_str(event.get()).map_err(malformed)?;
    let payload = match payload {
        Payload::Inline(json) => into_bytes(json),
        Payload::At(url) => transfer(|client| client.get(url)).await?,
    };
    // Boxed, because the compiler cannot lay out a future nested as deeply as a whole function's.
    let answer = function(payload).boxed_local().await?;
    let answer = if answer.len() <= INLINE_BYTES {
        Answer::Inline(serde_json::from_slice(&answer).map_err(malformed)?)
    } else {
        transfer(|client| client.put(answer_url).body(answer)).await?;
        Answer::Stored
    };
    Ok(to_raw_value(&answer)?)
}

/// Unguarded, since the URL is the stack's own and may lead to a private S3 endpoint.
async fn transfer(
    request: impl FnOnce(reqwest::Client) -> reqwest::RequestBuilder,
) -> Result<Bytes, PortError> {
    let bytes = async {
        let client = reqwest::Client::builder().timeout(Duration::from_secs(60)).build()?;
        request(client).send().await?.error_for_status()?.bytes().await
    };
    bytes.await.map_err(|error| PortError::new("moving a large payload", &error.without_url()))
}

fn into_bytes(json: Box<RawValue>) -> Bytes {
    String::from(Box::<str>::from(json)).into()
}

/// Only the place: the parser's own words could quote a secret.
fn malformed(error: serde_json::Error) -> PortError {
    PortError { operation: CALLING, cause: format!("its JSON is malformed at column {}", error.column()) }
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use aws_sdk_lambda::types::error::{ServiceException, TooManyRequestsException};

    use super::*;

    /// Whether the function ran in the end, and how many invokes were made.
    async fn play(failures: u32, error: fn() -> InvokeError) -> (bool, u32) {
        let made = Cell::new(0);
        let invoke = || async { if made.replace(made.get() + 1) < failures { Err(error()) } else { Ok(()) } };
        (until_run(Duration::from_secs(60), invoke, never_ran).await.is_ok(), made.get())
    }

    #[tokio::test(start_paused = true)]
    async fn only_an_invoke_that_never_ran_is_made_again_and_not_for_ever() {
        let throttled = || InvokeError::TooManyRequestsException(TooManyRequestsException::builder().build());
        assert_eq!(play(8, throttled).await, (true, 9));
        assert!(!play(u32::MAX, throttled).await.0);
        assert_eq!(
            play(1, || InvokeError::ServiceException(ServiceException::builder().build())).await,
            (false, 1)
        );
    }
}
