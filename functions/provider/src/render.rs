//! A request's body as its vendor would be sent it, for a person to read.

use std::sync::{Arc, OnceLock};

use async_trait::async_trait;
use bytes::Bytes;
use oa_domain::model::Failure;
use oa_money::Pricing;
use oa_net::Payload;
use oa_ports::provider::{Render, Terms};
use serde_json::Value;

use crate::dialect::Rules;
use crate::direct::unavailable;
use crate::live::Live;
use crate::media::{Fitter, Owner, Refused};
use crate::size::Size;
use crate::vendor::Asked;
use crate::{Body, Providers, Transport, prepare};

/// Keeps the first body that it is given, and sends none.
struct Capture {
    body: Arc<OnceLock<Bytes>>,
    real: Arc<dyn Transport>,
}

#[async_trait]
impl Transport for Capture {
    async fn send(&self, request: http::Request<Payload>) -> Result<http::Response<Body>, Failure> {
        // Ollama's request depends on what it says of its model.
        if ["/api/version", "/api/show"].iter().any(|path| request.uri().path().ends_with(path)) {
            return self.real.send(request).await;
        }
        if let Payload::Whole(body) = request.into_body() {
            _ = self.body.set(body);
        }
        Err(Failure::of_setup("the request was only to be shown"))
    }
}

impl Providers {
    pub(crate) async fn render(&self, Render { run, mut request }: Render) -> Result<Value, Failure> {
        let account = &*self
            .accounts
            .get(run.team, &request.model.provider, u128::MAX)
            .await
            .map_err(unavailable)??;
        let learned = self.dialects.recall(account, &request.model.id).await.map_err(unavailable)?;
        let window = Pricing::of(&account.provider, &request.model.id).context_window;
        let (rules, size) = (&Rules::of(account, &request.model.id, window, &learned), Size::of(&request));
        let owner = Owner { run, terms: Terms::default() };
        let mut fitter = Fitter::new(self, account, rules, &owner, Refused::default());
        fitter.files.by_reference = true;
        fitter.fit(&mut request).await?;
        prepare::fit(&mut request, account, rules);
        let Some(kind) = account.built_in() else { return Ok(oa_plugin::completion::request(&request)) };

        let body = Arc::new(OnceLock::new());
        let vendors = self.built_in.through(|real| Arc::new(Capture { body: body.clone(), real }));
        let asked = Asked { account, request: &request, rules, files: &fitter.files, size };
        let failure = vendors.get(kind).complete(asked, &mut Live::new(&self.ports, None)).await.err();
        match body.get() {
            Some(body) => serde_json::from_slice(body).map_err(unavailable),
            None => {
                Err(account.publishable(failure.unwrap_or_else(|| unavailable("no request was written"))))
            }
        }
    }
}
