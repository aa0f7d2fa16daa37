//! CPython for WebAssembly, which was compiled during the build, and the packages that come with it.

use std::sync::Arc;

use async_trait::async_trait;
use bashkit::{Builtin, BuiltinContext, CPython, CPythonLimits, ExecResult};
use oa_domain::limits::{COMMAND, MIB};
use parking_lot::Mutex;

use super::disk::Disk;
use crate::limits::{PIPED, PYTHON_MEMORY};

const SITE_PACKAGES: &str = "/usr/local/lib/python3.14/site-packages";
const PACKAGES: &[(&str, &[u8])] = include!(concat!(env!("OUT_DIR"), "/packages.rs"));

pub struct Python {
    interpreter: CPython,
    disk: Arc<Mutex<Disk>>,
}

impl Python {
    pub fn new(disk: Arc<Mutex<Disk>>) -> Self {
        let limits =
            CPythonLimits::default().max_duration(COMMAND).max_memory(PYTHON_MEMORY).max_output(PIPED);
        Self { interpreter: CPython::with_limits(limits), disk }
    }
}

pub fn install(disk: &mut Disk) {
    PACKAGES.iter().for_each(|(path, bytes)| disk.embed(format!("{SITE_PACKAGES}/{path}"), bytes));
}

#[async_trait]
impl Builtin for Python {
    async fn execute(&self, context: BuiltinContext<'_>) -> bashkit::Result<ExecResult> {
        let start = ["-c", include_str!("start.py"), SITE_PACKAGES, &PIPED.to_string()].map(String::from);
        let arguments = [&start, context.args].concat();
        let mut context = context;
        context.args = &arguments;
        let result = self.interpreter.execute(context).await?;
        // Whatever it was piped to would take the start of its output for the whole.
        if result.stdout_truncated {
            self.disk
                .lock()
                .breach
                .get_or_insert(format!("python3 printed more than the limit of {} MiB", PIPED / MIB));
            return Err(bashkit::Error::Cancelled);
        }
        Ok(result)
    }
}
