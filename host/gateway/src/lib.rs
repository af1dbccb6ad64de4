//! A gateway between an AI assistant and an application, as a library.
