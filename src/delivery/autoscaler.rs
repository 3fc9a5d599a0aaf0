//! What is cached of an edge's `HorizontalPodAutoscaler`s: what each one scales.

use serde::Deserialize;

use crate::{
    api::id::{Gvk, Kind},
    runtime::{cache::Raw, watch::Selection},
};

#[derive(Debug, PartialEq, Eq)]
pub struct Autoscaler {
    pub(super) kind: Kind,
    pub(super) name: String,
}

impl Autoscaler {
    pub(super) fn all() -> Selection {
        Selection::all(Kind::new("autoscaling", "HorizontalPodAutoscaler").at("v2"))
    }

    pub(super) fn decode(raw: &Raw<Self>) -> serde_json::Result<Option<Self>> {
        #[derive(Deserialize)]
        struct Object {
            spec: Spec,
        }
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Spec {
            scale_target_ref: Target,
        }
        #[derive(Default, Deserialize)]
        #[serde(default, rename_all = "camelCase")]
        struct Target {
            api_version: String,
            kind: String,
            name: String,
        }
        let Target { api_version, kind, name } =
            serde_json::from_str::<Object>(raw.json)?.spec.scale_target_ref;
        Ok(Gvk::parse(&api_version, &kind).map(|gvk| Self { kind: gvk.kind, name }))
    }
}
