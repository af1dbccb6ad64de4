//! Loads, limits and composes Countersign's WebAssembly policies. Internal.
