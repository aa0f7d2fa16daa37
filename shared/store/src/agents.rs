//! Agents, their versions and what they are granted.
