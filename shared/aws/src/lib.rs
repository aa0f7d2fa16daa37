//! SQS, S3, KMS, Lambda and EventBridge behind the ports, and what each function's `main` needs.
//!
//! template.yaml names the stack's resources in environment variables, which are read here alone.

mod bus;
pub mod invoke;
mod kms;
pub mod log;
mod not_granted;
mod s3;
mod secret;
pub mod sqs;
mod transfers;

use std::sync::Arc;
use std::time::Duration;

use aws_config::timeout::TimeoutConfig;
use aws_config::{BehaviorVersion, SdkConfig};
use lambda_runtime::{LambdaEvent, service_fn};
use oa_net::{Guard, IpNet};
use oa_ports::{Bus, Feed, Invoker, Keys, Ports, SystemClock, SystemIds, Transfers};
use oa_store::Store;
use oa_store::feed::PolledFeed;
use serde::Serialize;
use serde_json::value::RawValue;
use tracing::Instrument;

pub use lambda_runtime::Error;
pub use secret::RotatingSecret;
pub use transfers::SignedUrls;

use not_granted::NotGranted;
use s3::Bucket;

/// The stack that a function runs in. Make its clients during init, when Lambda gives more CPU.
pub struct Stack {
    pub config: SdkConfig,
    bucket: Bucket,
}

impl Stack {
    pub async fn connect() -> Result<Self, Error> {
        // A connection that died while the function was frozen must not hold a step for minutes.
        let timeouts = TimeoutConfig::builder().read_timeout(Duration::from_secs(10)).build();
        let config = aws_config::defaults(BehaviorVersion::latest()).timeout_config(timeouts).load().await;
        let bucket = Bucket::new(&config, setting("OA_BUCKET")?);
        Ok(Self { config, bucket })
    }

    pub fn store(&self) -> Result<Store, Error> {
        let client = aws_sdk_dynamodb::Client::new(&self.config);
        Ok(Store::new(client, &setting("OA_TABLE")?, Arc::new(SystemClock), Arc::new(SystemIds)))
    }

    /// The clock, ids and blobs. A function adds the other ports that it uses, and links only those.
    pub fn ports(&self) -> Ports {
        Ports {
            clock: Arc::new(SystemClock),
            ids: Arc::new(SystemIds),
            blobs: Arc::new(self.bucket.clone()),
            transfers: Arc::new(NotGranted),
            queue: Arc::new(NotGranted),
            keys: Arc::new(NotGranted),
            invoker: Arc::new(NotGranted),
            feed: Arc::new(NotGranted),
            bus: Arc::new(NotGranted),
            shredder: Arc::new(oa_ports::NothingToShred),
        }
    }

    pub fn queues(&self) -> Result<Arc<sqs::Queues>, Error> {
        Ok(Arc::new(sqs::Queues::new(&self.config, self.bucket.clone())?))
    }

    pub fn transfers(&self) -> Arc<dyn Transfers> {
        Arc::new(self.bucket.clone())
    }

    pub fn keys(&self) -> Result<Arc<dyn Keys>, Error> {
        Ok(Arc::new(kms::Kms::new(&self.config, setting("OA_KEY")?)))
    }

    /// A call that is throttled is made again for as long as `patience`.
    pub fn invoker(&self, patience: Duration) -> Result<Arc<dyn Invoker>, Error> {
        Ok(Arc::new(invoke::Lambdas::new(&self.config, self.bucket.clone(), patience)?))
    }

    pub fn feed(&self, store: &Store) -> Arc<dyn Feed> {
        Arc::new(PolledFeed(store.clone()))
    }

    pub fn bus(&self) -> Result<Arc<dyn Bus>, Error> {
        Ok(Arc::new(bus::EventBus::new(&self.config, setting("OA_BUS")?)))
    }

    pub fn operator_token(&self) -> Result<RotatingSecret, Error> {
        Ok(RotatingSecret::new(&self.config, setting("OA_OPERATOR_TOKEN_SECRET")?))
    }
}

/// The guarded HTTP client, with the operator's allowed ranges and extra certificate authorities.
pub fn net() -> Result<oa_net::Client, Error> {
    let mut client = oa_net::Client::new(Guard::new(allowed_ranges()?));
    if let Some(pem) = ca_bundle()? {
        client = client.with_ca_bundle(pem.as_bytes())?;
    }
    Ok(client)
}

pub fn public_url() -> Result<url::Url, Error> {
    Ok(oa_domain::web_url("PublicUrl", &setting("OA_PUBLIC_URL")?)?)
}

pub fn api_url() -> Result<url::Url, Error> {
    Ok(oa_domain::web_url("ApiUrl", &setting("OA_API_URL")?)?)
}

pub fn stream_url() -> Result<Option<url::Url>, Error> {
    Ok(setting("OA_STREAM_URL").ok().map(|url| oa_domain::web_url("StreamUrl", &url)).transpose()?)
}

/// The names of the stack's own functions.
pub fn own_functions() -> Result<Vec<String>, Error> {
    let stack = setting("OA_STACK")?;
    Ok(["api", "drain", "housekeeping", "provider", "sandbox", "stream", "trigger", "worker", "workspace"]
        .map(|it| format!("{stack}-{it}"))
        .into())
}

/// The ARNs, with `*` for any text, of the functions that may be tools.
pub fn tool_functions() -> Vec<String> {
    let listed = setting("OA_TOOL_FUNCTIONS").unwrap_or_default();
    listed.split(',').map(str::trim).filter(|arn| !arn.is_empty()).map(Into::into).collect()
}

pub fn allowed_ranges() -> Result<Vec<IpNet>, Error> {
    Ok(ranges(&setting("OA_ALLOW_NET").unwrap_or_default())?)
}

pub fn ca_bundle() -> Result<Option<String>, Error> {
    let Ok(path) = setting("OA_CA_BUNDLE") else { return Ok(None) };
    let pem = std::fs::read_to_string(&path);
    Ok(Some(pem.map_err(|error| format!("CaBundleLayer must supply {path}: {error}"))?))
}

/// Gives `handler` each of the function's events, and logs the failures that it reports to Lambda.
pub async fn serve<T: Serialize>(handler: impl AsyncFn(&RawValue) -> Result<T, Error>) -> Result<(), Error> {
    let handler = &handler;
    lambda_runtime::run(service_fn(|event: LambdaEvent<Box<RawValue>>| async move {
        let span = tracing::info_span!("invocation", request_id = event.context.request_id);
        let outcome = handler(&event.payload).instrument(span.clone()).await;
        outcome.inspect_err(|error| tracing::error!(parent: &span, %error, "the invocation failed"))
    }))
    .await
}

fn ranges(list: &str) -> Result<Vec<IpNet>, String> {
    let ranges = list.split(',').map(str::trim).filter(|range| !range.is_empty());
    ranges.map(|r| r.parse().map_err(|_| format!("AllowNet: `{r}` is not a range like 10.0.0.0/8"))).collect()
}

fn setting(name: &str) -> Result<String, String> {
    let value = std::env::var(name).ok().filter(|value| !value.is_empty());
    value.ok_or_else(|| format!("{name} is not set; deploy this function with template.yaml"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn allowed_ranges_may_be_spaced_or_absent_and_a_bad_one_is_named() {
        assert_eq!(ranges(""), Ok(vec![]));
        assert_eq!(ranges("10.0.0.0/8, fd00::/8,").unwrap().len(), 2);
        assert!(ranges("10.0.0.0/8,10.1").unwrap_err().contains("`10.1`"));
    }
}
