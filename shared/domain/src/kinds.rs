//! The manifests of the built-in provider kinds.
