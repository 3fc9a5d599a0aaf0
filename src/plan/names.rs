//! Generated names. They are a stored format: a release must make the same ones as the last.

use std::fmt::Write;

use ring::digest::{SHA256, digest};

use crate::api::id::ClusterName;

const HASH_BYTES: usize = 6;
const READABLE: usize = 63 - 1 - 2 * HASH_BYTES;

/// The namespace on an edge for one upstream namespace. The hash keeps `a` with `b-c` apart
/// from `a-b` with `c`, and long names that are cut alike.
pub fn isolated_namespace(cluster: &ClusterName, namespace: &str) -> String {
    let readable = format!("{cluster}-{namespace}");
    let readable = readable[..readable.floor_char_boundary(READABLE)].trim_end_matches('-');
    format!("{readable}-{}", hash(format!("{cluster}/{namespace}").as_bytes(), HASH_BYTES))
}

/// The first `bytes` of the SHA-256, in hex.
pub fn hash(data: &[u8], bytes: usize) -> String {
    digest(&SHA256, data).as_ref().iter().take(bytes).fold(String::new(), |mut hex, byte| {
        let _ = write!(hex, "{byte:02x}");
        hex
    })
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
        ) {
            prop_assert!(is_dns_label(&name(&cluster, &namespace)));
        }
    }
}
