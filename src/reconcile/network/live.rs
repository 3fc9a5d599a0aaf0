//! Live reads of one namespace, for what must not be decided from a cache.

use std::sync::Arc;

use serde_json::value::RawValue;

use super::{
    kinds::{Key, Sort},
    object::Object,
    scene::Scene,
    space::Space,
};
use crate::{
    api::{condition::Fault, id::ObjectName},
    cluster::{ApiError, Cluster, client::Detail},
    plan::Known,
    reconcile::witness::Witness,
    runtime::cache::Raw,
};

/// What has been read. It proves something only after [`Live::finish`].
pub struct Live<'a> {
    scene: Scene<'a>,
    witness: Witness<'a>,
    space: Space,
}

impl<'a> Live<'a> {
    pub fn begin(scene: Scene<'a>, cluster: &'a Cluster) -> Result<Self, Fault> {
        Ok(Self { scene, witness: Witness::call(cluster)?, space: Space::default() })
    }

    /// An object that goes with its whole kind is neither absent nor being deleted, but an error.
    pub async fn get(&mut self, key @ (sort, name): &Key) -> Result<Option<Arc<Object>>, Fault> {
        let (name, installation) =
            (ObjectName::new(self.scene.namespace, name), &self.scene.classes.installation);
        let decode = |raw: Raw<Object>| Object::decode(raw.json, *sort, installation);
        let found =
            self.witness.read(sort.kind(), Some(&sort.served().gvk.version), &name, decode).await;
        let Known::Present(object) = found.map_err(|it| self.witness.fault(&it))? else {
            return Ok(None);
        };
        if object.meta().is_deleting() {
            self.check_kind(*sort).await?;
        }
        self.space.set(key, Some(&object));
        Ok(Some(object))
    }

    pub async fn list(&mut self, sort: Sort) -> Result<(), Fault> {
        let path = sort.served().collection(self.scene.namespace);
        let items = self.witness.client.all::<Box<RawValue>>(&path, &[], Detail::Whole).await;
        for item in items.map_err(|it| self.witness.fault(&it))? {
            let object = Object::decode(item.get(), sort, &self.scene.classes.installation);
            let object =
                object.map_err(|it| self.witness.fault(&ApiError::malformed("an object", &it)))?;
            if let Some(object) = object.map(Arc::new) {
                self.space.set(&object.meta().key, Some(&object));
            }
        }
        self.check_kind(sort).await
    }

    async fn check_kind(&self, sort: Sort) -> Result<(), Fault> {
        self.witness
            .client
            .ensure_staying(sort.served())
            .await
            .map_err(|it| self.witness.fault(&it))
    }

    pub async fn finish(self) -> Result<Space, Fault> {
        self.witness.identify().await?;
        Ok(self.space)
    }
}
