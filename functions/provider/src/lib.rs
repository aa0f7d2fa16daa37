//! Turns a normalised model request into a vendor's, and back. The only holder of vendor keys.
