//! Black-box tests, the simulation and benchmarks.
