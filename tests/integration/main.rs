//! The one integration-test binary.

// Clippy counts only `#[test]` functions as tests, and not the helpers that they share.
#![allow(clippy::expect_used, clippy::panic, clippy::unwrap_used)]

mod audit;
mod check;
mod cli;
mod configuration;
mod demo;
mod desk;
mod guests;
mod harness;
mod hook;
mod import;
mod manual;
mod operating;
mod pages;
mod pipeline;
mod policies;
mod qqq;
mod reads;
mod rest;
mod review;
mod rig;
mod sandbox;
mod server;
mod shipping;
mod state;
mod upstream;
