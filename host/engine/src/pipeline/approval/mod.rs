//! Cards that need a second person: who may approve one, its wait, and what each side is shown.

pub(crate) mod approvers;
pub(crate) mod view;
pub(crate) mod wait;
