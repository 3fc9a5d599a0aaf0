//! What a tenant may be told of a fault. Pure.

use crate::{api::condition::Reason, cluster::error::is_from_admission};

/// The message, unless it can tell of other tenants, or of how the fleet is run.
pub fn for_a_tenant(reason: Reason, message: &str) -> &str {
    match reason {
        _ if is_from_admission(message) => {
            "a policy of the edge refuses the copy; its administrator can see why"
        }
        Reason::Rejected
        | Reason::Immutable
        | Reason::Drifted
        | Reason::Contested
        | Reason::KindNotServed
        | Reason::OverLimit => message,
        Reason::Forbidden
            if message.contains("violates PodSecurity") || message.starts_with("only the hub") =>
        {
            message
        }
        Reason::Forbidden => "the copy is not allowed there",
        Reason::Conflict => "the copy's name or namespace is taken",
        Reason::Overlap => "more than one Mirror selects this object",
        Reason::OverrideFailed => {
            "an override cannot be applied; the fleet's administrator can see why"
        }
        Reason::Deleting => "its copies are still being deleted",
        Reason::ClusterNotReady => "the cluster is not ready",
        _ => "the copy is held up; the fleet's administrator can see why",
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_an_outage_is_called_one_and_no_word_of_an_override_is_passed_on() {
        assert!(for_a_tenant(Reason::ClusterNotReady, "10.0.0.1").ends_with("not ready"));
        let told = for_a_tenant(Reason::OverrideFailed, "spec.overrides[0]: registry.internal");
        assert!(told.contains("override") && !told.contains("registry"), "{told}");
    }
}
