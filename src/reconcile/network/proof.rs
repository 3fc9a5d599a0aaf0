//! Plans a source from live reads, which the collector needs before any copy goes.

use super::{
    Networks,
    class::Service,
    kinds::{DEFINITION, Key, Sort},
    live::Live,
    object::Object,
    publish,
    scene::Scene,
    space::Space,
};
use crate::{
    api::{condition::Fault, id::ObjectRef},
    plan::Plan,
    reconcile::gc::Prover,
    telemetry::change::Change,
};

impl Prover for Networks {
    async fn prove(&self, source: &ObjectRef, _: &Change) -> Result<Option<Plan>, Fault> {
        let Some(wiring) = self.wiring().filter(|_| self.steward.may_prove()) else {
            return Ok(None);
        };
        let scene = Scene::new(&wiring.classes, &source.cluster, source.home().map_or("", |it| it));
        let Some((lineage, cluster)) = scene.lineage().zip(wiring.clusters.get(&source.cluster))
        else {
            return Ok(None);
        };
        if source.kind == DEFINITION.kind {
            return Ok(Some(publish::plan(&wiring.classes, lineage, source)));
        }
        let key = Sort::of(&source.kind).map(|sort| (sort, source.name.name.clone()));
        let space = match scene.service {
            Service::By(_) => read(Live::begin(scene, cluster)?, key.as_ref()).await?,
            _ => Space::default(),
        };
        Ok(Some(match key {
            Some(key) => scene.plan(lineage, (&space.index, &space.stocks), &key),
            None => scene.plan_namespace(lineage, &space.index),
        }))
    }
}

/// All that the plan of an object depends on, or that of the namespace.
async fn read(mut live: Live<'_>, key: Option<&Key>) -> Result<Space, Fault> {
    let Some(key) = key else {
        live.list(Sort::Context).await?;
        return live.finish().await;
    };
    match live.get(key).await?.as_deref().filter(|it| !it.meta().is_deleting()) {
        Some(Object::Context(it)) => {
            _ = live.get(&Sort::Network.key(&it.spec.network.name)).await?;
        }
        Some(Object::Subnet(it)) => {
            _ = live.get(&Sort::Context.key(&it.spec.network_context.name)).await?;
        }
        Some(Object::Policy(_)) => {
            for sort in [Sort::Network, Sort::Context, Sort::Subnet] {
                live.list(sort).await?;
            }
        }
        _ => {}
    }
    live.finish().await
}
