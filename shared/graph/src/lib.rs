//! A team's graph: its index and ranking, with no input or output.
