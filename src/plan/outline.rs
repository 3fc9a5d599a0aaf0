//! What placement and rollout read of a source. It is worked out once for each version.

use std::collections::BTreeSet;

use serde_json::Value;

use super::{
    references::{self, Reference},
    render::render,
    source::Source,
};
use crate::api::{digest, id::ObjectRef, mirror::NamespaceMode};

#[derive(Debug, Default)]
pub struct Outline {
    /// Present if it has the scale subresource.
    pub replicas: Option<u32>,
    pub references: BTreeSet<Reference>,
    /// A hash of its copy without those replicas.
    content: Box<str>,
}

impl Outline {
    /// One that cannot be rendered names nothing.
    pub(super) fn of(source: &Source, object: &ObjectRef) -> Self {
        let Ok(mut body) = render(source, object, NamespaceMode::Same).map(|it| it.body) else {
            return Self::default();
        };
        let replicas = source.replicas_path(&object.kind).and_then(|it| body.pointer_mut(it));
        let replicas = replicas.map(Value::take).and_then(|it| it.as_u64()?.try_into().ok());
        Self {
            replicas,
            references: references::of(&object.kind, &object.name.namespace, &body),
            content: digest::hash(body.to_string().as_bytes(), 8).into(),
        }
    }

    /// Changes with each edit that a rollout stages. Scaling what is divided is none.
    pub fn fingerprint(&self, is_divided: bool) -> String {
        let replicas = self.replicas.filter(|_| !is_divided);
        format!("{}{}", self.content, replicas.map(|it| format!("x{it}")).unwrap_or_default())
    }
}
