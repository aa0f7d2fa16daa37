//! The pure decisions that move a run forward.
