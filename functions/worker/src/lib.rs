//! Advances a run by one step for each message, and runs its tools.
