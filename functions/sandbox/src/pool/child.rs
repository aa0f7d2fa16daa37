//! The child's end of a [`super::Pool`].

use std::io::{self, Read, Write};
use std::sync::mpsc;

use oa_net::{Client, Guard};

use super::{Network, frame};
use crate::{Sandbox, limits};

/// Answers calls on the standard streams, and ends the process when its input closes.
///
/// It blocks, and must be called outside any Tokio runtime.
pub fn serve() -> io::Result<()> {
    // Its one worker keeps connections tended between calls, while this thread is blocked.
    let runtime = tokio::runtime::Builder::new_multi_thread()
        .worker_threads(1)
        .thread_stack_size(limits::THREAD_STACK)
        .enable_all()
        .build()?;
    let Network { allowed, ca_bundle } = serde_json::from_slice(&read_frame()?)?;
    let mut net = Client::new(Guard::new(allowed));
    if let Some(pem) = ca_bundle {
        net = net.with_ca_bundle(pem.as_bytes()).map_err(io::Error::other)?;
    }
    let sandbox = Sandbox::new(net);
    write_frame(&[])?;

    // Input is read during a call too, so that a child never outlives a parent that was killed.
    let (sender, calls) = mpsc::channel();
    std::thread::spawn(move || {
        while read_frame().is_ok_and(|call| sender.send(call).is_ok()) {}
        std::process::exit(0);
    });
    for call in calls {
        write_frame(&runtime.block_on(sandbox.answer(call.into())).map_err(io::Error::other)?)?;
    }
    Ok(())
}

fn read_frame() -> io::Result<Vec<u8>> {
    let mut length = [0; 4];
    io::stdin().read_exact(&mut length)?;
    let mut payload = vec![0; u32::from_be_bytes(length) as usize];
    io::stdin().read_exact(&mut payload)?;
    Ok(payload)
}

fn write_frame(payload: &[u8]) -> io::Result<()> {
    io::stdout().write_all(&frame(payload)?)?;
    io::stdout().flush()
}
