//! The target-independent stages of lowr.
