//! Scenarios for plugins and services. Each module also models what its contract promises.

pub mod agent;
pub mod backend;
pub mod guard;
pub mod mcp;
pub mod service;
