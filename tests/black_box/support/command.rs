//! Running the `oa` command, cut off from the keys and contexts of whoever runs the tests.

use std::ffi::OsStr;
use std::path::Path;
use std::process::Stdio;
use std::sync::Arc;

use parking_lot::Mutex;
use serde_json::Value;
use tempfile::TempDir;
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use super::wait::{PATIENCE, until};

/// OA_TEST_BINARY tries another build, such as a release.
pub fn program() -> std::path::PathBuf {
    std::env::var_os("OA_TEST_BINARY").unwrap_or(env!("CARGO_BIN_EXE_oa").into()).into()
}

pub(super) fn binary(home: &Path) -> tokio::process::Command {
    let mut command = tokio::process::Command::new(program());
    command.env_clear().env("HOME", home).env("AWS_EC2_METADATA_DISABLED", "true");
    command.envs(std::env::var_os("PATH").map(|path| ("PATH", path)));
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).kill_on_drop(true);
    command
}

#[must_use]
pub struct Command {
    inner: tokio::process::Command,
    stdin: Vec<u8>,
    _home: TempDir,
}

impl Command {
    /// With no server. [`super::Oa::command`] gives it one.
    pub fn new(args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        let home = TempDir::new().unwrap();
        let mut inner = binary(home.path());
        inner.args(args).current_dir(home.path());
        Self { inner, stdin: Vec::new(), _home: home }
    }

    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.inner.env(name, value);
        self
    }

    pub fn dir(mut self, dir: impl AsRef<Path>) -> Self {
        self.inner.current_dir(dir);
        self
    }

    pub fn stdin(self, bytes: impl Into<Vec<u8>>) -> Self {
        Self { stdin: bytes.into(), ..self }
    }

    pub async fn run(mut self) -> Output {
        let mut child = self.inner.spawn().unwrap();
        let mut stdin = child.stdin.take().unwrap();
        // The command may exit without reading it all.
        let feed = async move { drop(stdin.write_all(&self.stdin).await) };
        let exit = tokio::time::timeout(PATIENCE, async { tokio::join!(child.wait_with_output(), feed).0 });
        let output = exit.await.expect("the command did not end").unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Output { code: output.status.code(), stdout: text(output.stdout), stderr: text(output.stderr) }
    }
}

impl Command {
    /// Starts it, for a test that watches its progress.
    pub fn spawn(mut self) -> Running {
        let mut child = self.inner.spawn().unwrap();
        let (mut pipe, stderr) = (child.stderr.take().unwrap(), Arc::<Mutex<Vec<u8>>>::default());
        let written = stderr.clone();
        let reader = tokio::spawn(async move {
            let mut chunk = [0; 4096];
            while let Ok(length @ 1..) = pipe.read(&mut chunk).await {
                written.lock().extend(&chunk[..length]);
            }
        });
        Running { child, stderr, reader, _home: self._home }
    }
}

/// Dropping it kills the command.
pub struct Running {
    child: tokio::process::Child,
    stderr: Arc<Mutex<Vec<u8>>>,
    reader: tokio::task::JoinHandle<()>,
    _home: TempDir,
}

impl Running {
    /// Returns once `words` are on standard error.
    pub async fn says(&self, words: &str) {
        until(&format!("the command says {words:?}"), || {
            let has_ended = self.reader.is_finished();
            let said = String::from_utf8_lossy(&self.stderr.lock()).into_owned();
            assert!(!has_ended || said.contains(words), "it ended without saying {words:?}:\n{said}");
            said.contains(words)
        })
        .await;
    }

    pub async fn end(self) -> Output {
        let exit = tokio::time::timeout(PATIENCE, self.child.wait_with_output());
        let output = exit.await.expect("the command did not end").unwrap();
        self.reader.await.unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Output {
            code: output.status.code(),
            stdout: text(output.stdout),
            stderr: text(self.stderr.lock().clone()),
        }
    }
}

#[derive(Debug)]
pub struct Output {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Output {
    #[track_caller]
    pub fn ok(self) -> Self {
        assert_eq!(self.code, Some(0), "{}{}", self.stdout, self.stderr);
        self
    }

    /// Asserts a failure whose message holds `words`.
    #[track_caller]
    pub fn failed(self, words: &str) -> Self {
        assert!(self.code.is_some_and(|code| code != 0), "{self:?}");
        super::assert_contains(&self.stderr, words);
        self
    }

    #[track_caller]
    pub fn json(self) -> Value {
        serde_json::from_str(&self.ok().stdout).unwrap()
    }
}
