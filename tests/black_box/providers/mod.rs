//! Providers of every kind, against scripted vendors.

mod cases;
mod dialects;
mod ollama;
mod operation;
mod traces;
pub mod vendor;
