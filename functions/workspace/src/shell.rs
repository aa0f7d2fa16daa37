//! One command, in bashkit's shell, on files in memory.

mod changes;
mod disk;
mod faults;
mod jq;
mod mount;
#[cfg_attr(not(feature = "python"), path = "shell/no_python.rs")]
mod python;

use std::io;
use std::sync::Arc;

use bashkit::{Bash, ExecResult, ExecutionLimits, MemoryLimits, PosixFs, SessionLimits};
use oa_child::Parent;
use oa_domain::files::ROOT;
use oa_domain::limits::{COMMAND, MIB};
use oa_ports::workspace::{Command, CommandOutcome};
use parking_lot::Mutex;

use self::disk::Disk;
use self::mount::Mount;
use crate::{job, limits};

/// Ends an endless loop in seconds. Python is the place for longer ones.
const ITERATIONS: usize = 200_000;

/// Also gives the bytes of the files that it wrote.
pub fn run(
    Command { text, files, pack }: Command,
    parent: Arc<Parent>,
) -> io::Result<(CommandOutcome, Vec<u8>)> {
    if let Some(why) = faults::in_text(&text) {
        return Ok((CommandOutcome::Stopped { why }, Vec::new()));
    }
    let mut disk = Disk::new(files, Box::new(move |path| job::read(&parent, path)));
    python::install(&mut disk);
    let disk = Arc::new(Mutex::new(disk));
    let ran = tokio::runtime::Builder::new_current_thread()
        .enable_time()
        .build()?
        .block_on(execute(&text, disk.clone()));
    let mut disk = disk.lock();
    let stopped = |why: String| Ok((CommandOutcome::Stopped { why }, Vec::new()));
    match (disk.breach.take(), ran) {
        (Some(why), _) => stopped(why),
        (None, Err(error)) => stopped(error.to_string()),
        (None, Ok(result)) if result.stdout_truncated || result.stderr_truncated => stopped(format!(
            "it printed more than the limit of {} MiB; write to a file, or print less",
            limits::OUTPUT / MIB
        )),
        (None, Ok(result)) if let Some(line) = faults::in_errors(&result.stderr.text_lossy()) => {
            stopped(line)
        }
        (None, Ok(ExecResult { stdout, stderr, exit_code, .. })) => {
            match changes::collect(&mut disk, &pack) {
                Ok((changes, pack)) => {
                    let (stdout, stderr) = (stdout.text_lossy().into(), stderr.text_lossy().into());
                    Ok((CommandOutcome::Exited { status: exit_code, stdout, stderr, changes }, pack))
                }
                Err(error) => stopped(error.to_string()),
            }
        }
    }
}

async fn execute(text: &str, disk: Arc<Mutex<Disk>>) -> bashkit::Result<ExecResult> {
    let limits = ExecutionLimits {
        timeout: COMMAND,
        // The process's own limits on time and memory stand for these.
        max_work_units: u64::MAX,
        max_aggregate_input_bytes: u64::MAX,
        max_live_intermediate_bytes: (limits::MEMORY / 2) as u64,
        max_commands: ITERATIONS * 5,
        max_loop_iterations: ITERATIONS,
        max_total_loop_iterations: ITERATIONS,
        // A fork bomb doubles at each level, and a loop may start a job for each file.
        max_subshell_depth: 10,
        max_background_jobs: 1_000,
        max_stdout_bytes: limits::OUTPUT,
        max_stderr_bytes: limits::OUTPUT,
        ..ExecutionLimits::default()
    };
    let python = || Box::new(python::Python::new(disk.clone()));
    let mut bash = faults::guard(Bash::builder())
        .builtin("jq", Box::new(jq::Jq))
        .fs(Arc::new(PosixFs::new(Mount(disk.clone()))))
        .cwd(ROOT)
        .env("HOME", ROOT)
        .env("LANG", "C.UTF-8")
        .limits(limits)
        .session_limits(SessionLimits { max_total_commands: u64::MAX, ..SessionLimits::default() })
        .memory_limits(MemoryLimits { max_total_variable_bytes: limits::PIPED, ..MemoryLimits::default() })
        .builtin("python", python())
        .builtin("python3", python())
        .build();
    bash.exec(text).await
}
