//! One request to an HTTP API, and its reply as a model should get it.

use bytes::Bytes;
use encoding_rs::{Encoding, UTF_8};
use http::StatusCode;
use mime::Mime;
use oa_domain::limits;
use oa_domain::tool::{Endpoint, ToolFile, ToolOutput};
use oa_net::{NetError, Request};
use oa_openapi::Operation;
use oa_source::{Challenge, ToolCall, ToolError};
use secrecy::ExposeSecret;

/// A model needs these to page, to find what it made, and to know when to try again.
const HEADERS_SHOWN: [&str; 3] = ["location", "link", "retry-after"];

pub async fn call(
    net: &oa_net::Client,
    operation: &Operation,
    call: &ToolCall<'_>,
) -> Result<ToolOutput, ToolError> {
    let (request, is_safe) = request(operation, call)?;
    let failed = |error: NetError| if is_safe { ToolError::from(error).harmless() } else { error.into() };
    let reply = net.send(request).await.map_err(failed)?;
    let (status, challenge) = (reply.status(), Challenge::of(&reply));
    let kind = reply.header("content-type").and_then(|kind| kind.parse().ok());
    let headers =
        HEADERS_SHOWN.into_iter().filter_map(|name| Some(format!("{name}: {}", reply.header(name)?)));
    let headers = Vec::from_iter(headers).join("\n");
    let mut output = match reply.bytes().await {
        Ok(body) => read(body, kind.as_ref()),
        Err(error) => ToolOutput::error(format!(
            "The API answered HTTP {status}, but its reply could not be read: {error}"
        )),
    };
    if let Some(challenge) = challenge {
        return Err(ToolError::Unauthorized {
            text: format!("the API answered HTTP {status}: {}", output.text),
            challenge,
        });
    }
    // Alone, a body stays data that a script can parse.
    if !status.is_success() || output.text.trim().is_empty() {
        output.text = [heading(status, is_safe), headers, output.text]
            .into_iter()
            .filter(|part| !part.is_empty())
            .collect::<Vec<_>>()
            .join("\n");
    } else if !headers.is_empty() {
        output.notice = Some(format!("The reply's headers:\n{headers}"));
    }
    let is_done = status.is_success() || (status == StatusCode::SEE_OTHER && !is_safe);
    Ok(ToolOutput { is_error: output.is_error || !is_done, ..output })
}

/// Also says whether its method changes nothing.
fn request(operation: &Operation, call: &ToolCall<'_>) -> Result<(Request, bool), ToolError> {
    let Endpoint::Http { url, token, headers } = &call.server.endpoint else {
        return Err(ToolError::Refused("the API has no URL".into()));
    };
    // The user's header is reserved even in a run with no user, or a model could name one.
    let reserved = Vec::from_iter(headers.keys().chain(&call.server.auth.user_header).map(String::as_str));
    let made = operation.request(url, &call.arguments, &reserved);
    let made = made.map_err(|error| ToolError::Refused(format!("The call was not made: {error}")))?;
    let is_safe = made.method.is_safe();
    let mut request =
        Request::new(made.method, made.url).within_its_origin().timeout(call.time.min(limits::TOOL_CALL));
    let secret = headers.iter().map(|(name, value)| (name.clone(), value.expose_secret().to_owned()));
    for (name, value) in made.headers.into_iter().chain(secret).chain(call.server.user_header(call.user)) {
        request = request.header(name, value);
    }
    request = request.header("idempotency-key", format!("{}:{}", call.run.id, call.id));
    if let Some(token) = token {
        request = request.bearer(token.expose_secret());
    }
    if let Some(body) = made.body {
        request = request.body(body);
    }
    Ok((request, is_safe))
}

fn heading(status: StatusCode, is_safe: bool) -> String {
    match status {
        StatusCode::SEE_OTHER if !is_safe => {
            format!("HTTP {status}. The API took the call, and its outcome is at the location.")
        }
        StatusCode::MOVED_PERMANENTLY | StatusCode::FOUND if !is_safe => format!(
            "HTTP {status}, which oa does not follow after a write. The call may or may not have taken effect."
        ),
        _ if status.is_redirection() => format!("HTTP {status}. oa follows no redirect away from the API."),
        _ if status.is_server_error() && !is_safe => {
            format!("HTTP {status}. The call may or may not have taken effect.")
        }
        _ => format!("HTTP {status}"),
    }
}

fn read(body: Bytes, kind: Option<&Mime>) -> ToolOutput {
    let content_type = oa_media::content_type(&body, kind.map(Mime::as_ref), None);
    if !oa_media::is_text(&content_type) {
        return ToolOutput::file(ToolFile { name: None, content_type, bytes: body });
    }
    let charset =
        kind.and_then(|kind| Encoding::for_label(kind.get_param(mime::CHARSET)?.as_str().as_bytes()));
    let (text, charset, is_damaged) = charset.unwrap_or(UTF_8).decode(&body);
    let notice = is_damaged
        .then(|| format!("Some of the reply is not valid {}, and shows as \u{fffd}.", charset.name()));
    ToolOutput { notice, ..ToolOutput::text(text) }
}
