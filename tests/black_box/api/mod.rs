//! The api tests.
