//! The runs tests.
