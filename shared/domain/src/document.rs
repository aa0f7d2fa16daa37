//! Reading the documents that users write.
