//! A child's end.

use std::io::{self, Read, Write};
use std::sync::mpsc;

use parking_lot::Mutex;

use crate::{Confinement, Terms, confine, header};

pub struct Parent {
    pub confinement: Confinement,
    frames: Mutex<mpsc::Receiver<Vec<u8>>>,
}

impl Parent {
    /// Confines this process, which must have started no thread. It ends when its input closes.
    pub fn attach() -> io::Result<Self> {
        let terms: Terms = serde_json::from_slice(&read_frame()?)?;
        if let Err(error) = confine::this_process(terms)
            && terms.is_required
        {
            return write_frame(error.to_string().as_bytes()).and(Err(error));
        }
        write_frame(&[])?;
        // Input is read during a call too, so that a child never outlives a parent that was killed.
        let (sender, frames) = mpsc::channel();
        std::thread::Builder::new().spawn(move || {
            while read_frame().is_ok_and(|frame| sender.send(frame).is_ok()) {}
            std::process::exit(0);
        })?;
        Ok(Self { confinement: terms.confinement, frames: Mutex::new(frames) })
    }

    pub fn receive(&self) -> io::Result<Vec<u8>> {
        self.frames.lock().recv().map_err(io::Error::other)
    }

    pub fn send(&self, payload: &[u8]) -> io::Result<()> {
        write_frame(payload)
    }
}

fn read_frame() -> io::Result<Vec<u8>> {
    let mut length = [0; 4];
    io::stdin().read_exact(&mut length)?;
    let mut payload = vec![0; u32::from_be_bytes(length) as usize];
    io::stdin().read_exact(&mut payload)?;
    Ok(payload)
}

fn write_frame(payload: &[u8]) -> io::Result<()> {
    let mut output = io::stdout().lock();
    output.write_all(&header(payload)?)?;
    output.write_all(payload)?;
    output.flush()
}
