//! A Secret that holds a member's kubeconfig.

use std::collections::BTreeMap;

use k8s_openapi::{ByteString, api::core::v1::Secret};

use crate::{
    api::{
        condition::{Fault, Reason},
        member::MemberClusterSpec,
        selector::Labels,
    },
    cluster::kubeconfig::{Credentials, Overrides},
};

/// Weir's own key, then those of Cluster API and Fleet, vcluster, `ClusterProfile` and Kamaji.
const KEYS: [&str; 5] = ["kubeconfig", "value", "config", "Config", "admin.conf"];

/// It has no `Debug`, so that it cannot be logged.
pub struct ClusterSecret {
    pub uid: String,
    pub labels: Labels,
    data: BTreeMap<String, ByteString>,
}

impl ClusterSecret {
    pub fn decode(json: &str) -> serde_json::Result<Self> {
        let Secret { metadata, data, .. } = serde_json::from_str(json)?;
        Ok(Self {
            uid: metadata.uid.unwrap_or_default(),
            labels: metadata.labels.unwrap_or_default(),
            data: data.unwrap_or_default(),
        })
    }

    pub fn credentials(&self, member: &MemberClusterSpec) -> Result<Credentials, Fault> {
        let asked = member.secret_ref.as_ref().and_then(|it| it.key.as_deref());
        let keys = asked.filter(|key| !key.is_empty()).map_or(KEYS.to_vec(), |key| vec![key]);
        let Some(ByteString(text)) = keys.iter().find_map(|key| self.data.get(*key)) else {
            let present: Vec<_> = self.data.keys().collect();
            return Err(Fault::new(
                Reason::InvalidKubeconfig,
                format!("the Secret has no key {}; its keys are {present:?}", keys.join(" or ")),
            ));
        };
        let (context, server) = (member.context.as_deref(), member.server.as_deref());
        Credentials::read(text, Overrides { context, server })
    }
}
