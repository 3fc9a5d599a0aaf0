//! Makes an object that has a copy's name into that copy, where the owner allows it.

use bytes::Bytes;
use serde::Deserialize;
use serde_json::Value;

use super::{apply::immutable, send::Base, worker::Target};
use crate::{
    api::{
        condition::{Fault, Reason},
        policy::Existing,
    },
    cluster::{ApiError, client::decode},
    plan::{Wanted, fields, kinds, marks, source::Envelope},
};

pub(super) enum Adoption {
    Refused(Fault),
    /// With what the object would become.
    Agreed(Base, Value),
}

impl Target<'_> {
    /// Decides on the foreign object `live`. It writes nothing.
    pub async fn consider(&self, wanted: &Wanted, live: &Value) -> Result<Adoption, ApiError> {
        let refuse = |why: &str| Ok(Adoption::Refused(Fault::new(Reason::Conflict, why)));
        let Envelope { metadata } =
            Envelope::deserialize(live).map_err(|it| ApiError::malformed("the reply", &it))?;
        let kind = &wanted.gvk.kind;
        if marks::is_any_copy(kind, &wanted.name, &metadata.labels, &metadata.annotations) {
            return refuse("the copy of another Weir has this name");
        }
        if wanted.handling.existing == Existing::Refuse || wanted.is_implied() {
            return refuse("an object that Weir did not make has this name");
        }
        if metadata.deletion_timestamp.is_some() {
            return refuse("an object that is being deleted has this name");
        }
        if metadata.owner_references.iter().any(|owner| owner.controller == Some(true)) {
            return refuse("an object that has a controller has this name, and is not adopted");
        }

        let items = kinds::of(kind).shared_list.and_then(|field| live[field].as_array());
        let base = Base {
            uid: metadata.uid,
            version: metadata.resource_version,
            added_items: items.cloned().unwrap_or_default(),
            replicas: live["spec"]["replicas"]
                .as_i64()
                .filter(|_| self.outlet.is_autoscaled(&wanted.name)),
            by_update: false,
        };
        let applied: Value = match self.send(wanted, Some(&base), true).await {
            Err(error) if self.is_immutable(wanted, &error).await => {
                return Ok(Adoption::Refused(immutable(wanted, error)));
            }
            reply => decode(&reply?)?,
        };
        if wanted.handling.existing == Existing::AdoptIfEqual
            && let Some(path) = difference(wanted, live, &applied)
        {
            return refuse(&format!(
                "an object that Weir did not make has this name, and differs at {path}"
            ));
        }
        Ok(Adoption::Agreed(base, applied))
    }

    /// Takes the fields from their former managers, and then writes. After a crash in between, the
    /// object is still foreign and unchanged, and is considered anew.
    pub async fn adopt(
        &self,
        wanted: &Wanted,
        mut base: Base,
        applied: &Value,
    ) -> Result<Bytes, ApiError> {
        let managers = fields::without_sharers(applied);
        let reply = self
            .client
            .set(&self.path(), &base.version, &[("/metadata/managedFields", &managers)])
            .await?;
        base.version = decode::<Envelope>(&reply)?.metadata.resource_version;
        self.send(wanted, Some(&base), false).await
    }
}

fn difference(wanted: &Wanted, live: &Value, applied: &Value) -> Option<String> {
    let plain = |object: &Value| fields::unmarked(fields::content(object.clone()));
    // A further key would stay through the write, but be lost with the copy.
    let body = wanted.body().unwrap_or_default();
    let further = |part: &str| {
        let key = live[part].as_object()?.keys().find(|key| body[part].get(key).is_none())?;
        Some(format!(".{part}.{key}"))
    };
    fields::first_difference(&plain(live), &plain(applied))
        .or_else(|| further("data"))
        .or_else(|| further("binaryData"))
}
