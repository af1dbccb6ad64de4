//! A small shop's back office, and a tour of Countersign in front of it.
