//! The table's definition.
