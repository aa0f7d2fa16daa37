//! Stands for Python in a build that has none.

use std::sync::Arc;

use async_trait::async_trait;
use bashkit::{Builtin, BuiltinContext, ExecResult};
use parking_lot::Mutex;

use super::disk::Disk;

const NOT_FOUND: i32 = 127;

pub struct Python;

impl Python {
    pub fn new(_: Arc<Mutex<Disk>>) -> Self {
        Self
    }
}

pub fn install(_: &mut Disk) {}

#[async_trait]
impl Builtin for Python {
    async fn execute(&self, _: BuiltinContext<'_>) -> bashkit::Result<ExecResult> {
        let advice = "python3: this oa was built without Python. Use a release of oa, or build it with `--features python`.\n";
        Ok(ExecResult::err(advice, NOT_FOUND))
    }
}
