//! The build-time compiler of lowr's rules and instruction tables.
