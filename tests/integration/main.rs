//! The one integration-test binary.

// Clippy counts only `#[test]` functions as tests, and not the helpers that they share.
#![allow(clippy::expect_used, clippy::panic, clippy::unwrap_used)]

mod actions;
mod applications;
mod approvals;
mod audit;
mod budgets;
mod cards;
mod check;
mod cli;
mod configuration;
mod conversation;
mod demo;
mod desk;
mod faults;
mod fuzz;
mod guests;
mod harness;
mod hook;
mod import;
mod limits;
mod manual;
mod mcp;
mod notices;
mod operating;
mod pages;
mod passkeys;
mod pipeline;
mod policies;
mod postgres;
mod promises;
mod properties;
mod qqq;
mod reads;
mod rest;
mod review;
mod rig;
mod sandbox;
mod saved_files;
mod server;
mod shipping;
mod sign_in;
mod state;
mod storage;
mod upstream;
mod wire;
