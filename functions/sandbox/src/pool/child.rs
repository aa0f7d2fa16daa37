//! The child's end of a [`super::Pool`].

use std::io;

use oa_child::{Confinement, Parent};
use oa_net::{Client, Guard};

use super::Network;
use crate::{Sandbox, limits};

/// Answers calls until its parent has gone. It blocks, and must be called before any thread is started.
pub fn serve() -> io::Result<()> {
    let parent = Parent::attach()?;
    // Its one worker keeps connections tended between calls, while this thread is blocked.
    let mut runtime = tokio::runtime::Builder::new_multi_thread();
    runtime.worker_threads(1).thread_stack_size(limits::THREAD_STACK).enable_time();
    if parent.confinement == Confinement::Networked {
        runtime.enable_io();
    }
    let runtime = runtime.build()?;
    let Network { allowed, ca_bundle } = serde_json::from_slice(&parent.receive()?)?;
    let mut net = Client::new(Guard::new(allowed));
    if let Some(pem) = ca_bundle {
        net = net.with_ca_bundle(pem.as_bytes()).map_err(io::Error::other)?;
    }
    let sandbox = Sandbox::new(net);
    loop {
        parent
            .send(&runtime.block_on(sandbox.answer(parent.receive()?.into())).map_err(io::Error::other)?)?;
    }
}
