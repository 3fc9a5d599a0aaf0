//! A Secret that holds a member's kubeconfig.

use std::collections::BTreeMap;

use k8s_openapi::{ByteString, api::core::v1::Secret};

use crate::{
    api::{
        condition::{Fault, Reason},
        member::MemberClusterSpec,
        selector::Labels,
    },
    cluster::kubeconfig::{Credentials, Leeway, Reading},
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

    pub fn credentials(
        &self,
        member: &MemberClusterSpec,
        leeway: &Leeway,
    ) -> Result<Credentials, Fault> {
        let asked = member.secret_ref.as_ref().and_then(|it| it.key.as_deref());
        let [asked, context, server] = [asked, member.context.as_deref(), member.server.as_deref()]
            .map(|field| field.filter(|text| !text.is_empty()));
        let reading = Reading { leeway, context, server };
        let value = |key: &str| self.data.get(key).map(|ByteString(bytes)| bytes.as_slice());
        let keys = asked.map_or(KEYS.to_vec(), |key| vec![key]);
        let found = keys.iter().find_map(|key| Some((*key, value(key)?)));
        match (found, value("server"), value("token")) {
            (Some(("config", config)), Some(server), _) if !is_kubeconfig(config) => {
                Credentials::of_argo(server, config, reading)
            }
            (Some((_, kubeconfig)), ..) => Credentials::read(kubeconfig, reading),
            (None, _, Some(token)) if asked.is_none() => {
                Credentials::of_karmada(token, value("caBundle"), reading)
            }
            (None, ..) => {
                let present: Vec<_> = self.data.keys().collect();
                let message = format!(
                    "the Secret has no key {}; its keys are {present:?}",
                    keys.join(" or ")
                );
                Err(Fault::new(Reason::InvalidKubeconfig, message))
            }
        }
    }
}

/// Argo CD and vcluster both use the key `config`.
fn is_kubeconfig(text: &[u8]) -> bool {
    String::from_utf8_lossy(text).contains("contexts")
}
