//! Write a Countersign policy as plain Rust.
