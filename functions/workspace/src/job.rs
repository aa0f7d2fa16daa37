//! A child's one job, and what it says to its supervisor.

use std::io;
use std::sync::Arc;

use oa_child::Parent;
use oa_ports::workspace::{Bounds, Command};
use serde::{Deserialize, Serialize};

use crate::{image, limits, pdf, shell};

/// The argument on which the launcher's program must call [`serve`].
pub const SUBCOMMAND: &str = "workspace";

/// A file to convert follows in a frame of its own.
#[derive(Serialize, Deserialize)]
pub(crate) enum Job {
    Command(Command),
    Pdf,
    Image(Bounds),
}

#[derive(Serialize, Deserialize)]
pub(crate) enum Said<T> {
    /// Asks for the file that the command found at this path. The answer is a byte that is 1 if the file is still
    /// stored, and then a frame with its bytes.
    Read(String),
    /// What it has written follows, in a frame of its own.
    Done(T),
}

/// It blocks, and must be called before any thread is started.
pub fn serve() -> io::Result<()> {
    let parent = Arc::new(Parent::attach()?);
    let work =
        std::thread::Builder::new().stack_size(limits::STACK).spawn(move || match serde_json::from_slice(
            &parent.receive()?,
        )? {
            Job::Command(command) => {
                let (outcome, pack) = shell::run(command, parent.clone())?;
                finish(&parent, outcome, &pack)
            }
            Job::Pdf => finish(&parent, pdf::read(parent.receive()?), &[]),
            Job::Image(bounds) => match image::scale(&parent.receive()?, bounds) {
                Ok(scaled) => finish(&parent, Ok::<_, String>(()), &scaled),
                Err(why) => finish(&parent, Err::<(), _>(why), &[]),
            },
        })?;
    work.join().map_err(|_| io::Error::other("the job panicked"))?
}

/// None for a file that is no longer stored.
pub(crate) fn read(parent: &Parent, path: &str) -> io::Result<Option<Vec<u8>>> {
    parent.send(&serde_json::to_vec(&Said::<()>::Read(path.into()))?)?;
    (parent.receive()? == [1]).then(|| parent.receive()).transpose()
}

fn finish(parent: &Parent, answer: impl Serialize, written: &[u8]) -> io::Result<()> {
    parent.send(&serde_json::to_vec(&Said::Done(answer))?)?;
    parent.send(written)
}
