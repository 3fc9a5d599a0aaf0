//! Generated names. They are a stored format: a release must make the same ones as the last.

use crate::api::digest::hash;
use crate::api::id::{ClusterId, ClusterName};

const HASH_BYTES: usize = 6;
const READABLE: usize = 63 - 1 - 2 * HASH_BYTES;

/// The namespace on an edge for one upstream namespace. The hash keeps `a` with `b-c` apart
/// from `a-b` with `c`, and long names that are cut alike.
pub fn isolated_namespace(cluster: &ClusterName, namespace: &str) -> String {
    hashed(&format!("{cluster}-{namespace}"), &format!("{cluster}/{namespace}"))
}

/// The name of a discovered cluster whose `title` is taken, or is no DNS label.
pub fn discovered(title: &str, source: &str) -> String {
    label(title, "cluster", source)
}

/// The name of an object that Weir makes for a Gateway. It starts with a letter, as a Service's must.
pub fn child(prefix: &'static str, title: &str, identity: &str) -> String {
    label(&format!("{prefix}-{title}"), prefix, identity)
}

/// The name of a `MirrorRollout` in Weir's own namespace.
pub fn rollout(mirror: &str, upstream: &ClusterName, namespace: &str) -> String {
    let identity = format!("{mirror}/{upstream}/{namespace}");
    label(&identity, "rollout", &identity)
}

/// The first label of a canonical name. `object` is `Gateway/web` or `HTTPProxy/web`.
pub fn canonical(upstream: &ClusterId, namespace: &str, object: &str) -> String {
    hash(format!("{upstream}/{namespace}/{object}").as_bytes(), 10)
}

fn label(title: &str, fallback: &str, source: &str) -> String {
    let words: Vec<_> =
        title.split(|c: char| !c.is_ascii_alphanumeric()).filter(|it| !it.is_empty()).collect();
    let readable = if words.is_empty() { fallback.into() } else { words.join("-") };
    hashed(&readable.to_ascii_lowercase(), source)
}

fn hashed(readable: &str, identity: &str) -> String {
    let readable = readable[..readable.floor_char_boundary(READABLE)].trim_end_matches('-');
    format!("{readable}-{}", hash(identity.as_bytes(), HASH_BYTES))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::api::id::is_dns_label;

    fn name(cluster: &str, namespace: &str) -> String {
        isolated_namespace(&ClusterName::new(cluster).unwrap(), namespace)
    }

    #[test]
    fn the_stored_format_does_not_change() {
        assert_eq!(name("acme", "shop"), "acme-shop-d21b2cdf12b7");
        assert_eq!(child("svc", "web.v2", "global/shop"), "svc-web-v2-375ce2094ef3");
        assert_eq!(
            canonical(&ClusterId::new("uid"), "shop", "Gateway/web"),
            "dee94616f24e2be74109"
        );
    }

    #[test]
    fn names_that_join_alike_stay_apart() {
        assert_ne!(name("a", "b-c"), name("a-b", "c"));
    }

    proptest! {
        #[test]
        fn every_name_is_a_dns_label(
            cluster in "[a-z0-9]([a-z-]{0,61}[a-z0-9])?",
            namespace in "[a-z0-9]([a-z-]{0,61}[a-z0-9])?",
            title in ".{0,99}",
        ) {
            prop_assert!(is_dns_label(&name(&cluster, &namespace)));
            prop_assert!(is_dns_label(&discovered(&title, "any")));
        }
    }
}
