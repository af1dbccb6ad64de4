//! Countersign's vocabulary and the rules that never bend. Internal.
