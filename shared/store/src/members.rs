//! Members and their tokens.
