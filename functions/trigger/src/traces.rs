//! Sends one OpenTelemetry trace for each tree of runs, when its root has finished.
//!
//! Spans are worked out from the runs' events, so no step pays for tracing and a crash loses no span.
//! Their ids are derived too: a notice that is delivered twice sends the same trace twice.

mod spans;

use std::collections::VecDeque;
use std::time::Duration;

use oa_domain::model::ModelName;
use oa_domain::provider::Provider;
use oa_domain::team::Team;
use oa_domain::{Problem, RunId, RunRef};
use oa_net::{NetError, Request};
use oa_plugin::kinds::BuiltIn;
use oa_ports::message::{Notice, NoticeKind};
use percent_encoding::percent_decode_str;
use serde_json::{Value, json};
use url::Url;

use self::spans::Subject;
use crate::{TriggerError, Triggers};

const ENDPOINT: &str = "OTEL_EXPORTER_OTLP_ENDPOINT";
const TRACES_ENDPOINT: &str = "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT";
const HEADERS: &str = "OTEL_EXPORTER_OTLP_HEADERS";
const SERVICE_NAME: &str = "OTEL_SERVICE_NAME";

/// Keeps a request well within the 4 MiB that collectors take by default.
const SPANS_OF_A_REQUEST: usize = 1_000;
const TIMEOUT: Duration = Duration::from_secs(5);
const RETRY_DELAYS: [Duration; 2] = [Duration::from_secs(1), Duration::from_secs(3)];

/// Where traces go, over OTLP/HTTP in JSON.
#[derive(Clone)]
pub struct Collector {
    net: oa_net::Client,
    /// With the operator's headers, and no body yet.
    request: Request,
    service: String,
}

impl Collector {
    /// Reads OpenTelemetry's standard variables. None when they name no endpoint.
    ///
    /// The endpoint is the operator's own, so `net` should allow local addresses.
    pub fn from_env(
        variable: impl Fn(&str) -> Option<String>,
        net: oa_net::Client,
    ) -> Result<Option<Self>, Problem> {
        let variable = |name| variable(name).filter(|value| !value.trim().is_empty());
        let (name, url) = match (variable(TRACES_ENDPOINT), variable(ENDPOINT)) {
            (Some(url), _) => (TRACES_ENDPOINT, url),
            (None, Some(base)) => (ENDPOINT, format!("{}/v1/traces", base.trim().trim_end_matches('/'))),
            (None, None) => return Ok(None),
        };
        let url = Url::parse(&url).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let url = url.ok_or_else(|| {
            Problem::invalid(format!("{name} must be a URL, such as http://localhost:4318"))
        })?;
        let mut request = Request::post(url).timeout(TIMEOUT).without_redirects();
        for pair in
            variable(HEADERS).iter().flat_map(|all| all.split(',')).filter(|pair| !pair.trim().is_empty())
        {
            let malformed =
                || Problem::invalid(format!("{HEADERS} must be NAME=VALUE pairs, separated by commas"));
            let (name, value) = pair.split_once('=').ok_or_else(malformed)?;
            request = request.header(name.trim(), percent_decode_str(value).decode_utf8_lossy());
        }
        Ok(Some(Self { net, request, service: variable(SERVICE_NAME).unwrap_or_else(|| "oa".into()) }))
    }
}

#[derive(Debug, thiserror::Error)]
enum ExportError {
    #[error(transparent)]
    Reading(#[from] TriggerError),
    #[error(transparent)]
    Sending(#[from] NetError),
    #[error("the collector answered HTTP {0}")]
    Refused(u16),
}

impl Triggers {
    /// Never fails: repeating the notice for the sake of a trace would repeat its notifications.
    pub(crate) async fn export_trace(&self, team: &Team, notice: &Notice) {
        if let Some(collector) = &self.collector
            && notice.kind == NoticeKind::RunFinished
            && let Some(root) = notice.data["run"].as_str().and_then(|id| id.parse().ok())
            && let Err(error) = self.export_tree(collector, team, root).await
        {
            tracing::warn!(team = %team.id, run = %root, %error, "a trace was not exported");
        }
    }

    async fn export_tree(&self, collector: &Collector, team: &Team, root: RunId) -> Result<(), ExportError> {
        let (mut unread, mut spans) = (VecDeque::from([(root, None)]), Vec::new());
        while let Some((id, parent_span)) = unread.pop_front() {
            let run = RunRef { team: team.id, id };
            let (view, events) = (
                self.runs.get(run).await.map_err(TriggerError::from)?,
                self.runs.reader().all_events(run).await.map_err(TriggerError::from)?,
            );
            let provider = match spans::model(&events) {
                Some(model) => Some(self.provider_name(team, model).await?),
                None => None,
            };
            let subject =
                Subject { team: &team.name, run: &view, provider, parent_span, now: self.ports.clock.now() };
            spans.extend(subject.spans(&events));
            unread.extend(spans::children(id, &events).map(|(child, span)| (child, Some(span))));
            while spans.len() >= SPANS_OF_A_REQUEST {
                self.send_spans(collector, spans.drain(..SPANS_OF_A_REQUEST).collect()).await?;
            }
        }
        if spans.is_empty() { Ok(()) } else { self.send_spans(collector, spans).await }
    }

    /// The conventions' name for the vendor where they have one, or else the provider's kind.
    async fn provider_name(&self, team: &Team, model: &ModelName) -> Result<String, TriggerError> {
        let provider = self.store.find::<Provider>(team.id, &model.provider).await?;
        let kind = provider.map_or_else(|| model.provider.clone(), |item| item.value.body.kind);
        Ok(match BuiltIn::of(&kind) {
            Some(BuiltIn::Bedrock) => "aws.bedrock".into(),
            Some(BuiltIn::Gemini) => "gcp.gemini".into(),
            _ => kind.to_string(),
        })
    }

    async fn send_spans(&self, collector: &Collector, spans: Vec<Value>) -> Result<(), ExportError> {
        let resource = json!({"attributes": spans::attributes(json!({"service.name": collector.service}))});
        let scope = json!({"name": "oa", "version": env!("CARGO_PKG_VERSION")});
        let body = json!({"resourceSpans": [{"resource": resource, "scopeSpans": [{"scope": scope, "spans": spans}]}]});
        let request = collector.request.clone().json(&body);
        let mut delays = RETRY_DELAYS.into_iter();
        loop {
            let (error, may_pass) =
                match collector.net.send(request.clone()).await.map(|reply| reply.status()) {
                    Ok(status) if status.is_success() => return Ok(()),
                    Ok(status) => {
                        (ExportError::Refused(status.as_u16()), matches!(status.as_u16(), 429 | 502..=504))
                    }
                    Err(error) => (error.clone().into(), error.is_transient()),
                };
            match delays.next().filter(|_| may_pass) {
                Some(delay) => self.ports.clock.sleep(delay).await,
                None => return Err(error),
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn collector(variables: &[(&str, &str)]) -> Result<Option<Collector>, Problem> {
        let variable =
            |name: &str| variables.iter().find(|(set, _)| *set == name).map(|(_, value)| (*value).into());
        Collector::from_env(variable, oa_net::Client::new(oa_net::Guard::default()))
    }

    #[test]
    fn an_empty_endpoint_is_off_and_a_bad_variable_is_named_but_not_quoted() {
        assert!(collector(&[(ENDPOINT, "")]).unwrap().is_none());
        assert!(collector(&[(ENDPOINT, "localhost:4318")]).err().unwrap().detail.starts_with(ENDPOINT));
        let refusal = collector(&[(ENDPOINT, "http://localhost"), (HEADERS, "hush")]).err().unwrap().detail;
        assert!(refusal.starts_with(HEADERS) && !refusal.contains("hush"));
    }
}
