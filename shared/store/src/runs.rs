//! Runs' journals and the indexes over them.
