//! The simulation: the real handlers, on a clock, a scheduler and faults that one seed decides.

#[cfg(test)]
mod simulation;
