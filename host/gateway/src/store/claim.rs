use countersign_core::card::Step;

/// One step of a confirmed card, whose intent is on disk.
#[derive(Debug)]
pub struct Approved {
    process: String,
    step: Step,
}

impl Approved {
    /// The name of the process.
    pub fn process(&self) -> &str {
        &self.process
    }

    /// The step, exactly as it was planned for the card.
    pub fn step(&self) -> &Step {
        &self.step
    }
}
