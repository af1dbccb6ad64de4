//! Resource limits for policies.

use serde::{Deserialize, Serialize};

const MIB: u64 = 1 << 20;

/// One policy's resource limits. All but `component_bytes` apply per decision.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Limits {
    /// The size of its component. 32 MiB by default.
    pub component_bytes: u64,
    /// The size of its memory. 16 MiB by default, and at most 4 GiB.
    pub memory_bytes: u64,
    /// Fuel, of which an instruction uses about one. 20 million by default.
    pub fuel: u64,
    /// Extra fuel per item, process, field, record or value in the question. 100,000 by default.
    pub fuel_per_item: u64,
    /// The size of a question. 8 MiB by default.
    pub input_bytes: u64,
    /// The size of an answer, or of each hundred answers in a list. 1 MiB by default.
    pub answer_bytes: u64,
    /// The wall-clock backstop, in milliseconds. 5,000 by default.
    pub deadline_ms: u64,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            component_bytes: 32 * MIB,
            memory_bytes: 16 * MIB,
            fuel: 20_000_000,
            fuel_per_item: 100_000,
            input_bytes: 8 * MIB,
            answer_bytes: MIB,
            deadline_ms: 5_000,
        }
    }
}

impl Limits {
    /// The fuel for a question with this many `items`.
    pub fn fuel_for(&self, items: u64) -> u64 {
        self.fuel.saturating_add(self.fuel_per_item.saturating_mul(items))
    }

    /// The size allowed for this many `answers`.
    pub fn answer_bytes_for(&self, answers: u64) -> u64 {
        self.answer_bytes.saturating_mul(answers.div_ceil(100).max(1))
    }

    /// The address space per instance, rounded up to keep the number of distinct pools small.
    pub fn reservation(&self) -> u64 {
        self.memory_bytes.clamp(16 * MIB, 4096 * MIB).next_power_of_two()
    }
}
