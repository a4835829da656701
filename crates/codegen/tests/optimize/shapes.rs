//! What the stages must make of small functions.
