//! Where each team's drained graph is.
