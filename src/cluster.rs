//! Connections to clusters: credentials, transport, discovery, health and the registry.

pub mod claims;
pub mod client;
pub mod discovery;
pub mod error;
pub mod events;
pub mod health;
pub mod kubeconfig;
mod mandate;
pub mod member;
pub mod pace;
pub mod registry;
mod share;
pub mod token;
mod transport;

pub use client::Client;
pub use error::ApiError;
pub use mandate::Mandate;
pub use member::{Cluster, Health, Pulse};
pub use registry::Registry;
pub use share::Share;
