//! A Lambda function's tools.

use std::pin::pin;

use futures::future::{Either, select};
use oa_domain::limits;
use oa_domain::tool::ToolOutput;
use oa_ports::{Ports, ToolInvocation};
use oa_source::{ToolCall, ToolError};
use serde_json::{Value, json};

pub async fn call(ports: &Ports, arn: &str, call: &ToolCall<'_>) -> Result<ToolOutput, ToolError> {
    let event = json!({
        "tool": call.tool, "arguments": call.arguments,
        "run": call.run.id, "call": call.id.to_string(), "user": call.user,
    });
    let invocation = pin!(ports.invoker.invoke_tool(arn, event.to_string().into()));
    let Either::Left((invocation, _)) =
        select(invocation, ports.clock.sleep(call.time.min(limits::TOOL_CALL))).await
    else {
        return Err(ToolError::OutcomeUnknown("the function did not answer in time".into()));
    };
    match invocation {
        ToolInvocation::Returned(json) => Ok(ToolOutput::text(
            serde_json::from_slice(&json).unwrap_or_else(|_| String::from_utf8_lossy(&json).into_owned()),
        )),
        // Its stack trace is for its author, in its own log.
        ToolInvocation::Threw(report) => {
            let report: Value = serde_json::from_slice(&report).unwrap_or_default();
            let message = report["errorMessage"].as_str().unwrap_or("it gave no reason");
            Ok(ToolOutput::error(format!("The function failed, perhaps partway through: {message}")))
        }
        ToolInvocation::NotRun(cause) => {
            Err(ToolError::Unavailable(format!("the function was not run: {cause}")))
        }
        ToolInvocation::Lost(cause) => Err(ToolError::OutcomeUnknown(cause)),
    }
}
