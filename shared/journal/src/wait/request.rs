//! What each kind of wait takes as its answer.

use oa_domain::Problem;
use oa_domain::limits::{INPUT_BYTES, KIB};
use oa_domain::wait::WaitRequest;
use oa_schema::Schema;
use serde_json::Value;

use super::{Question, Resolution, Subject};

impl Subject {
    /// A sign-in's `code` is not checked here, and `credentials` are no part of an answer.
    pub fn resolution(&self, mut request: WaitRequest) -> Result<Resolution, Problem> {
        request.credentials = Default::default();
        let (resolution, usage) = match self {
            Self::Approval { arguments, .. } => {
                (verdict(arguments, &mut request)?, "`approve`, and perhaps `reason` and `arguments`")
            }
            Self::Question(question) => (answer(question, &mut request)?, "`answer`, or `decline: true`"),
            Self::ClientTool { .. } => (result(&mut request)?, "`result`, and perhaps `is_error`"),
            Self::SignIn { .. } => (consent(&mut request), "`code`, or `decline: true`"),
            Self::Sleep | Self::Task => (Some(Resolution::Woken), "an empty object"),
            Self::Budget => {
                (None, "no answer; raise the team's `monthly_budget_usd`, or wait for the next month")
            }
        };
        // Each has taken the fields that it knows.
        let is_all_read = request == WaitRequest::default();
        let misfit = || Problem::invalid(format!("a wait of the kind `{}` takes {usage}", self.kind()));
        resolution.filter(|_| is_all_read).ok_or_else(misfit)
    }
}

fn verdict(asked: &Value, request: &mut WaitRequest) -> Result<Option<Resolution>, Problem> {
    let (reason, arguments) = (request.reason.take(), request.arguments.take());
    Problem::check_size("`reason`", reason.as_ref().map_or(0, String::len), 16 * KIB)?;
    match request.approve.take() {
        Some(true) => {
            Ok(Some(Resolution::Approved { arguments: arguments.filter(|it| it != asked), reason }))
        }
        _ if arguments.is_some() => {
            Err(Problem::invalid("arguments: they can be replaced only with `approve: true`"))
        }
        Some(false) => Ok(Some(Resolution::Denied { reason })),
        None => Ok(None),
    }
}

fn answer(question: &Question, request: &mut WaitRequest) -> Result<Option<Resolution>, Problem> {
    if request.decline.take() == Some(true) {
        return Ok(Some(Resolution::Declined));
    }
    let Some(answer) = request.answer.take() else { return Ok(None) };
    Problem::check_size("`answer`", size(&answer), INPUT_BYTES)?;
    let fault = match (&question.schema, &answer) {
        (None, Value::String(text)) => text.trim().is_empty().then(|| "it is empty".to_owned()),
        (None, _) => Some("give text".to_owned()),
        // A schema that does not compile is left to its server to enforce.
        (Some(schema), Value::Object(_)) => Schema::compile(schema)
            .ok()
            .and_then(|schema| schema.check(&answer).err())
            .map(|misfit| format!("it does not fit the question's schema:\n{misfit}")),
        (Some(_), _) => Some("give an object that fits the question's schema".to_owned()),
    };
    match fault {
        Some(fault) => Err(Problem::invalid(format!("answer: {fault}"))),
        None => Ok(Some(Resolution::Answered(answer))),
    }
}

fn consent(request: &mut WaitRequest) -> Option<Resolution> {
    match request.decline.take() {
        Some(true) => Some(Resolution::Declined),
        _ => request.code.take().map(|_| Resolution::SignedIn),
    }
}

fn result(request: &mut WaitRequest) -> Result<Option<Resolution>, Problem> {
    let Some(result) = request.result.take() else { return Ok(None) };
    Problem::check_size("`result`", size(&result), INPUT_BYTES)?;
    Ok(Some(Resolution::Returned { result, is_error: request.is_error.take().unwrap_or(false) }))
}

fn size(value: &Value) -> usize {
    value.as_str().map_or_else(|| value.to_string().len(), str::len)
}
