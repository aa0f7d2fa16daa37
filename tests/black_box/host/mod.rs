//! What the hosts themselves promise.

mod folder;
mod restart;
mod size;
