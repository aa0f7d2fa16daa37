//! `rmcp` passes over a message that it cannot parse, and its call would wait until its time ran out.

use std::borrow::Cow;
use std::io;
#[cfg(unix)]
use std::os::fd::OwnedFd as PipeEnd;
#[cfg(windows)]
use std::os::windows::io::OwnedHandle as PipeEnd;

use rmcp::model::{ErrorData, JsonRpcVersion2_0, RequestId, ServerJsonRpcMessage};
use rmcp::transport::child_process::process_wrap::tokio::{CommandWrap, CommandWrapper};
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Value;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::process::{Child, ChildStdin, ChildStdout, Command};

use crate::http::MESSAGE_BYTES;

/// The message in strict JSON, or an error in place of an answer that still cannot be read.
pub fn mend(message: &[u8]) -> Cow<'_, str> {
    #[derive(Deserialize)]
    struct Address {
        id: RequestId,
        method: Option<IgnoredAny>,
    }
    #[derive(Deserialize)]
    struct Answer {
        #[serde(rename = "jsonrpc")]
        _version: JsonRpcVersion2_0,
        result: Option<Value>,
        error: Option<ErrorData>,
    }
    let text = oa_domain::json::mend(message);
    let cause = match serde_json::from_str(&text) {
        Ok(Answer { result: None, error: None, .. }) => "it has no result".into(),
        Ok(_) => return text,
        Err(error) => error.to_string(),
    };
    let Ok(Address { id, method: None }) = serde_json::from_str(&text) else { return text };
    let fault = format!("the server handled the request, but its answer cannot be read: {cause}");
    let error = ServerJsonRpcMessage::error(ErrorData::internal_error(fault, None), Some(id));
    serde_json::to_string(&error).map_or(text, Into::into)
}

/// Puts [`mend`] between a child's output and `rmcp`.
#[derive(Debug)]
pub struct MendedOutput;

impl CommandWrapper for MendedOutput {
    fn post_spawn(&mut self, _: &mut Command, child: &mut Child, _: &CommandWrap) -> io::Result<()> {
        let (reader, writer) = io::pipe()?;
        let writer = ChildStdin::from_std(PipeEnd::from(writer).into())?;
        if let Some(output) = child.stdout.replace(ChildStdout::from_std(PipeEnd::from(reader).into())?) {
            tokio::spawn(relay(output, writer));
        }
        Ok(())
    }
}

async fn relay(output: ChildStdout, mut writer: ChildStdin) -> io::Result<()> {
    let (mut output, mut is_past_the_limit) = (BufReader::new(output), false);
    loop {
        let mut line = Vec::new();
        if (&mut output).take(MESSAGE_BYTES as u64).read_until(b'\n', &mut line).await? == 0 {
            return Ok(());
        }
        // `rmcp` answers for a line that is too long.
        let was_past_the_limit = std::mem::replace(&mut is_past_the_limit, !line.ends_with(b"\n"));
        if is_past_the_limit || was_past_the_limit {
            writer.write_all(&line).await?;
        } else {
            // Progress that was printed without a line's end stands before the message.
            let start = line
                .windows(2)
                .position(|pair| pair == b"{\"")
                .filter(|_| !line.starts_with(b"{") && !line.starts_with(b"[{"));
            writer
                .write_all(format!("{}\n", mend(line[start.unwrap_or(0)..].trim_ascii_end())).as_bytes())
                .await?;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_answer_that_cannot_be_read_becomes_an_error_for_its_request() {
        let deep = format!(r#"{{"jsonrpc":"2.0","id":7,"result":{}{}}}"#, "[".repeat(200), "]".repeat(200));
        for answer in [&deep, r#"{"id":7,"result":{}}"#, r#"{"jsonrpc":"2.0","id":7,"error":"no"}"#] {
            let mended: Value = serde_json::from_str(&mend(answer.as_bytes())).unwrap();
            assert_eq!((&mended["id"], &mended["error"]["code"]), (&7.into(), &(-32603).into()), "{answer}");
        }
        for other in ["Server started", r#"{"jsonrpc":"2.0","id":7,"method":"ping"}"#] {
            assert_eq!(mend(other.as_bytes()), other);
        }
    }
}
