//! The one way to start, append to, finish and wake a run.
