//! A policy that never answers. The demo loads it to show the sandbox stopping it.

use countersign_sdk::{Call, CallCheck, Policy, Refusal, Rule, Subject};

#[derive(Default)]
struct Runaway;

impl Policy for Runaway {
    const NAME: &str = "runaway";
    const VERSION: &str = env!("CARGO_PKG_VERSION");
    const RULES: &[Rule] = &[];
}

impl CallCheck for Runaway {
    fn check(&self, _: &Subject, _: &Call) -> Result<(), Refusal> {
        loop {
            std::hint::spin_loop();
        }
    }
}

countersign_sdk::export!(Runaway: CallCheck);
