//! A value in Secrets Manager that may be replaced while the function is warm.

use std::time::Duration;

use aws_config::SdkConfig;
use oa_ports::{Cache, Clock, PortError, SystemClock};
use secrecy::SecretString;

const REMEMBER: Duration = Duration::from_secs(30);

pub struct RotatingSecret {
    client: aws_sdk_secretsmanager::Client,
    id: String,
    current: Cache<(), SecretString>,
}

impl RotatingSecret {
    pub(crate) fn new(config: &SdkConfig, id: String) -> Self {
        Self { client: aws_sdk_secretsmanager::Client::new(config), id, current: Cache::new(1, REMEMBER) }
    }

    pub async fn current(&self) -> Result<SecretString, PortError> {
        self.current.get_or_load((), SystemClock.now(), self.fetch()).await
    }

    async fn fetch(&self) -> Result<SecretString, PortError> {
        let operation = "reading the operator's token";
        let output = self.client.get_secret_value().secret_id(&self.id).send().await;
        // A value set from a file or a pipe ends in a newline.
        match output.map_err(|error| PortError::new(operation, &error))?.secret_string().map(str::trim) {
            None | Some("") => Err(PortError { operation, cause: "the secret holds no text".into() }),
            Some(text) => Ok(text.into()),
        }
    }
}
