//! Short, direct calls from one function to another.

use async_trait::async_trait;
use bytes::Bytes;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::{PortError, message};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Function {
    Provider,
    Sandbox,
    Workspace,
}

#[async_trait]
pub trait Invoker: Send + Sync {
    /// JSON in and out. Never repeats a call: it may be paid for.
    async fn invoke(&self, function: Function, payload: Bytes) -> Result<Bytes, PortError>;

    /// Calls a function of the operator's that is a tool, at most once.
    async fn invoke_tool(&self, _arn: &str, _event: Bytes) -> ToolInvocation {
        ToolInvocation::NotRun("only a stack on AWS calls Lambda functions".into())
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum ToolInvocation {
    Returned(Bytes),
    /// The function's own report of its error.
    Threw(Bytes),
    NotRun(String),
    /// It may have run.
    Lost(String),
}

/// One thing that a function can be asked, with the type of its answer.
pub trait Call: Sized + Send {
    const FUNCTION: Function;
    /// Everything that the function can be asked.
    type Any: From<Self> + Serialize;
    type Answer: DeserializeOwned;
}

impl dyn Invoker {
    pub async fn call<C: Call>(&self, call: C) -> Result<C::Answer, PortError> {
        let payload = message::encode(&C::Any::from(call))?;
        let answer = self.invoke(C::FUNCTION, payload).await?;
        message::decode(&answer).map_err(|error| PortError::new("reading a function's answer", &error))
    }
}

/// Makes each variant of a function's enum of calls a [`Call`], with the type of its answer.
macro_rules! answers {
    ($function:ident, $any:ident: $($call:ident => $answer:ty),+) => {$(
        impl From<$call> for $any {
            fn from(call: $call) -> Self {
                Self::$call(call)
            }
        }

        impl crate::Call for $call {
            const FUNCTION: crate::Function = crate::Function::$function;
            type Any = $any;
            type Answer = $answer;
        }
    )+};
}
pub(crate) use answers;
