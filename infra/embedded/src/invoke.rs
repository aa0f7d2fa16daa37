//! Invokes, as function calls.

use std::sync::Arc;

use async_trait::async_trait;
use bytes::Bytes;
use futures::FutureExt;
use futures::future::BoxFuture;
use oa_ports::{Function, Invoker, PortError};
use parking_lot::Mutex;

type Callee = Arc<dyn Fn(Bytes) -> BoxFuture<'static, Result<Bytes, PortError>> + Send + Sync>;

/// Functions are added after it is made, since each is built from ports that already hold it.
#[derive(Default)]
pub struct LocalInvoker(Mutex<Vec<(Function, Callee)>>);

impl LocalInvoker {
    /// Takes the place of whatever served `function` before.
    pub fn serve<F>(&self, function: Function, answer: impl Fn(Bytes) -> F + Send + Sync + 'static)
    where
        F: Future<Output = Result<Bytes, PortError>> + Send + 'static,
    {
        let mut callees = self.0.lock();
        callees.retain(|(served, _)| *served != function);
        callees.push((function, Arc::new(move |payload| answer(payload).boxed())));
    }

    /// Drops the functions, which would otherwise keep themselves alive through their ports.
    pub fn close(&self) {
        let callees = std::mem::take(&mut *self.0.lock());
        drop(callees);
    }
}

#[async_trait]
impl Invoker for LocalInvoker {
    async fn invoke(&self, function: Function, payload: Bytes) -> Result<Bytes, PortError> {
        let callee = self.0.lock().iter().find(|(served, _)| *served == function).map(|(_, f)| Arc::clone(f));
        let absent =
            || PortError { operation: "calling a function", cause: format!("{function:?} is not running") };
        callee.ok_or_else(absent)?(payload).await
    }
}
