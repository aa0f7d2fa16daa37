//! Providers of every kind, against scripted vendors.

mod cases;
mod operation;
mod traces;
mod vendor;
