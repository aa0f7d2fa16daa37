//! The triggers tests.
