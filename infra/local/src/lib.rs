//! Hosts every function in one process.
