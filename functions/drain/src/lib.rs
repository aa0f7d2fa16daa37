//! Takes the outbox into each team's graph.
