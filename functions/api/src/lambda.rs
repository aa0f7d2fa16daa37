//! What the two functions of this crate share.

use async_trait::async_trait;
use lambda_http::{Request, RequestExt};
use oa_aws::RotatingSecret;
use oa_ports::PortError;
use secrecy::SecretString;

use crate::{OperatorToken, gateway};

#[async_trait]
impl OperatorToken for RotatingSecret {
    async fn accepted(&self) -> Result<Vec<SecretString>, PortError> {
        Ok(vec![self.current().await?])
    }
}

/// With the path that its client sent, and no stage's name before it.
pub fn as_sent(mut request: Request) -> Result<Request, http::Error> {
    let path = gateway::encoded_path(request.method(), request.raw_http_path());
    let query = request.query_string_parameters().to_query_string();
    let target = if query.is_empty() { path } else { format!("{path}?{query}") };
    let mut uri = request.uri().clone().into_parts();
    uri.path_and_query = Some(target.try_into()?);
    *request.uri_mut() = uri.try_into()?;
    Ok(request)
}
