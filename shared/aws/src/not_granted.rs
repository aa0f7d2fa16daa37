//! Stands for the ports that a function's role has no access to.

use std::ops::Range;
use std::time::Duration;

use async_trait::async_trait;
use bytes::Bytes;
use oa_domain::event::Delta;
use oa_domain::{Purpose, RunRef, Sealed, TeamId};
use oa_ports::Interest;
use oa_ports::message::Notice;
use oa_ports::{
    BlobKey, Bus, Channel, Envelope, Feed, Function, Invoker, Keys, Link, PortError, Queue, Transfers, Watch,
};
use secrecy::SecretString;

pub(crate) struct NotGranted;

fn refuse<T>(operation: &'static str) -> Result<T, PortError> {
    Err(PortError { operation, cause: "this function is not set up for it".into() })
}

#[async_trait]
impl Queue for NotGranted {
    async fn send(&self, _: Envelope) -> Result<(), PortError> {
        refuse("sending a message")
    }
}

#[async_trait]
impl Keys for NotGranted {
    async fn seal(&self, _: TeamId, _: Purpose, _: &SecretString) -> Result<Sealed, PortError> {
        refuse("sealing a secret")
    }

    async fn open(&self, _: TeamId, _: Purpose, _: &Sealed) -> Result<SecretString, PortError> {
        refuse("opening a secret")
    }
}

#[async_trait]
impl Invoker for NotGranted {
    async fn invoke(&self, _: Function, _: Bytes) -> Result<Bytes, PortError> {
        refuse("calling a function")
    }
}

#[async_trait]
impl Transfers for NotGranted {
    async fn link_to_read(&self, _: &BlobKey, _: Duration) -> Result<Link, PortError> {
        refuse("signing a URL")
    }

    async fn link_to_write(&self, _: &BlobKey, _: Option<u64>, _: Duration) -> Result<Link, PortError> {
        refuse("signing a URL")
    }

    async fn copy_range(&self, _: &BlobKey, _: Range<u64>, _: &BlobKey) -> Result<(), PortError> {
        refuse("copying a blob")
    }
}

#[async_trait]
impl Bus for NotGranted {
    async fn publish(&self, _: &Notice, _: &str) -> Result<(), PortError> {
        refuse("publishing an event")
    }
}

#[async_trait]
impl Feed for NotGranted {
    fn touch(&self, _: RunRef, _: Interest) {}

    fn watch(&self, _: RunRef, _: Interest) -> Box<dyn Watch> {
        Box::new(Self)
    }

    async fn write(&self, _: RunRef, _: Channel, _: Delta) {}

    async fn read(&self, _: RunRef, _: Channel, _: u32, _: usize) -> Vec<Delta> {
        Vec::new()
    }
}

#[async_trait]
impl Watch for NotGranted {
    async fn changed(&mut self) {
        std::future::pending().await
    }
}
