//! The oa under test: the real `oa dev`, or a deployed stack.

use std::ffi::OsStr;
use std::io::Write;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

use parking_lot::Mutex;
use serde_json::json;
use tempfile::TempDir;
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::Child;

use super::{Api, Command, Model, Team, command, eventually};

const TOKEN: &str = "operator-token-of-the-black-box-tests";

/// Acts as the operator. Dropping it kills its `oa dev`, so keep it for as long as its teams.
pub struct Oa {
    api: Api,
    dev: Option<Dev>,
}

struct Dev {
    home: TempDir,
    args: Vec<String>,
    env: Vec<(String, String)>,
    child: Option<Child>,
    log: Arc<Mutex<String>>,
}

impl Oa {
    /// The stack that `OA_TEST_SERVER` and `OA_TEST_TOKEN` name, which must allow 127.0.0.0/8; or else
    /// an `oa dev` that allows the same.
    pub async fn start() -> Self {
        note_portable_test();
        match std::env::var("OA_TEST_SERVER") {
            Ok(server) => {
                let token = std::env::var("OA_TEST_TOKEN").expect("OA_TEST_SERVER needs OA_TEST_TOKEN");
                Self::at(&server, &token)
            }
            Err(_) => Self::dev_with(&["--allow-net", "127.0.0.0/8"], &[]).await,
        }
    }

    /// A server that the test keeps running itself.
    pub fn at(server: &str, token: &str) -> Self {
        Self { api: Api::new(server, token), dev: None }
    }

    /// Always an `oa dev`, with its default guard.
    pub async fn dev() -> Self {
        Self::dev_with(&[], &[]).await
    }

    pub async fn dev_with(args: &[&str], env: &[(&str, &str)]) -> Self {
        let dev = Dev {
            home: TempDir::new().unwrap(),
            args: args.iter().map(|&arg| arg.into()).collect(),
            env: env.iter().map(|&(name, value)| (name.into(), value.into())).collect(),
            child: None,
            log: Arc::default(),
        };
        let mut oa = Self { api: Api::new("", TOKEN), dev: Some(dev) };
        oa.restart().await;
        oa
    }

    /// `kill -9`.
    pub async fn kill(&mut self) {
        if let Some(mut child) = self.dev.as_mut().expect("only `oa dev` can be killed").child.take() {
            child.kill().await.unwrap();
        }
    }

    /// SIGTERM, and waits for its end.
    #[cfg(unix)]
    pub async fn terminate(&mut self) {
        let terminate = format!("kill -TERM {}", self.pid().unwrap());
        assert!(std::process::Command::new("sh").args(["-c", &terminate]).status().unwrap().success());
        self.dev.as_mut().unwrap().child.take().unwrap().wait().await.unwrap();
    }

    /// Kills it if it is running, and starts it on the same folder. Teams follow it to its new port.
    pub async fn restart(&mut self) {
        self.kill().await;
        let data = self.data();
        let dev = self.dev.as_mut().unwrap();
        let mut child = command::binary(dev.home.path())
            .args(["dev", "--listen", "127.0.0.1:0", "--data"])
            .arg(data)
            .args(&dev.args)
            .env("OA_ADMIN_TOKEN", TOKEN)
            .envs(dev.env.iter().cloned())
            .stdout(std::process::Stdio::null())
            .spawn()
            .unwrap();
        let (log, earlier) = (dev.log.clone(), dev.log.lock().len());
        let mut lines = BufReader::new(child.stderr.take().unwrap()).lines();
        let reader = tokio::spawn(async move {
            while let Ok(Some(line)) = lines.next_line().await {
                log.lock().extend([&line, "\n"]);
            }
        });
        let server = eventually("`oa dev` listens", async || {
            assert!(!reader.is_finished(), "`oa dev` exited");
            let log = dev.log.lock();
            Some(log[earlier..].split_once("listening on ")?.1.split_whitespace().next()?.to_owned())
        });
        self.api.move_to(server.await);
        dev.child = Some(child);
    }

    /// Kills and restarts an `oa dev`. A deployed stack has no one process.
    pub async fn restart_if_local(&mut self) {
        if self.dev.is_some() {
            self.restart().await;
        }
    }

    pub fn data(&self) -> PathBuf {
        self.dev.as_ref().expect("only `oa dev` has a folder").home.path().join("data")
    }

    pub fn pid(&self) -> Option<u32> {
        self.dev.as_ref()?.child.as_ref()?.id()
    }

    /// To half of what a function has. Only Linux reports a peak, and a deployed stack has no one process.
    pub fn assert_memory_stayed_bounded(&self) {
        let Some(pid) = self.pid().filter(|_| cfg!(target_os = "linux")) else { return };
        let status = std::fs::read_to_string(format!("/proc/{pid}/status")).unwrap();
        let peak = status.split_once("VmHWM:").unwrap().1.split_whitespace().next().unwrap();
        assert!(peak.parse::<usize>().unwrap() < 256 * 1024, "it peaked at {peak} KiB");
    }

    /// What `oa dev` has written to standard error; empty for a deployed stack.
    pub fn log(&self) -> String {
        self.dev.as_ref().map(|dev| dev.log.lock().clone()).unwrap_or_default()
    }

    /// A new team, under a name that no other test has.
    pub async fn team(&self) -> Team {
        static COUNT: AtomicU32 = AtomicU32::new(0);
        let now = std::time::UNIX_EPOCH.elapsed().unwrap().as_micros();
        let name = format!("t{now:x}-{}", COUNT.fetch_add(1, Ordering::Relaxed));
        self.post("/teams", json!({"name": name})).await.expect(201);
        Team::new(self.api.under(&name), name)
    }

    /// A team that exists already.
    pub fn existing_team(&self, name: &str) -> Team {
        Team::new(self.api.under(name), name.into())
    }

    /// A new team whose [`super::MODEL`] is `model`.
    pub async fn team_with(&self, model: &Model) -> Team {
        let team = self.team().await;
        team.add_provider("test", model).await;
        team
    }

    /// The `oa` command, pointed at this server as the operator.
    pub fn command(&self, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Command {
        Command::new(args).env("OA_SERVER", self.server()).env("OA_TOKEN", &self.token)
    }
}

/// Adds this test's name to the file `OA_TEST_PORTABLE`, so that a run against a stack can leave out the rest.
fn note_portable_test() {
    let Some(path) = std::env::var_os("OA_TEST_PORTABLE") else { return };
    let line = format!(
        "{}\n",
        std::thread::current().name().filter(|name| name.contains("::")).expect("a test's thread")
    );
    std::fs::File::options()
        .create(true)
        .append(true)
        .open(path)
        .unwrap()
        .write_all(line.as_bytes())
        .unwrap();
}

impl std::ops::Deref for Oa {
    type Target = Api;

    fn deref(&self) -> &Api {
        &self.api
    }
}

impl Drop for Oa {
    fn drop(&mut self) {
        if std::thread::panicking() {
            let log = self.log();
            eprintln!(
                "the end of the log of `oa dev`:\n{}",
                &log[log.floor_char_boundary(log.len().saturating_sub(4_000))..]
            );
        }
    }
}
