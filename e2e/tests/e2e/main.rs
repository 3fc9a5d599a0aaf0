//! Weir's promises, shown on real control planes.
//!
//! No test sleeps. To show that something does not happen, a test makes a later change, waits
//! until that one has had its effect, and only then looks.

mod api_server;
mod bed;
mod commands;
mod credentials;
mod fields;
mod gc;
mod kinds;
mod mirror;
mod names;
mod namespaces;
mod ownership;
mod privileges;
mod promises;
mod registry;
mod status;
mod telemetry;
mod values;
mod workloads;
