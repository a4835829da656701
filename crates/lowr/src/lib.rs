//! A fast code generator for LLVM IR that replaces llc.
