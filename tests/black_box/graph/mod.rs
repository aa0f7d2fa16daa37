//! The graph tests.
