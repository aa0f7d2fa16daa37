//! The plugins tests.
