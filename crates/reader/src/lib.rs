//! Readers of LLVM text and bitcode.
