//! Plans a source from live reads, which the collector needs before any copy goes.

use std::sync::Arc;

use super::{
    Replicator,
    feeds::Feeds,
    planner::{self, Inputs, SourceTest},
    routes::Standing,
};
use crate::{
    api::{
        condition::Fault,
        id::{Kind, ObjectName, ObjectRef},
    },
    cluster::ApiError,
    delivery::LiveNamespace,
    plan::{Known, Plan, source::Source},
    reconcile::gc::{Prover, Witness},
    runtime::{cache::Raw, watch::Selection},
};

/// What live reads showed, over the caches for whatever was not read.
struct Live<'a> {
    cached: &'a dyn Inputs,
    read: Read,
}

#[derive(Default)]
struct Read {
    source: Option<Known<Arc<Source>>>,
    namespace: Option<Known<Arc<LiveNamespace>>>,
}

impl Inputs for Live<'_> {
    fn source(&self, selection: &Selection, name: &ObjectName) -> Known<Arc<Source>> {
        self.read.source.clone().unwrap_or_else(|| self.cached.source(selection, name))
    }

    fn any_source(&self, selection: &Selection, namespace: &str, test: SourceTest) -> Known<()> {
        self.cached.any_source(selection, namespace, test)
    }

    fn namespace(&self, name: &str) -> Known<Arc<LiveNamespace>> {
        self.read.namespace.clone().unwrap_or_else(|| self.cached.namespace(name))
    }
}

impl Prover for Replicator {
    async fn prove(&self, source: &ObjectRef) -> Result<Option<Plan>, Fault> {
        let Some(wiring) = self.wiring() else { return Ok(None) };
        // A Mirror that is about to start may take the copy over.
        let starting = wiring.routes.all.iter().any(|route| route.standing == Standing::Recording);
        let is_current =
            self.hub.mirrors.watch.readiness().and(self.hub.members.watch.readiness()).is_ok();
        if starting || !is_current {
            return Ok(None);
        }
        let read = match wiring.feeds.get(&source.cluster) {
            Some(feeds) => self.read(feeds, source).await?,
            None => Read::default(),
        };
        let live = Live { cached: wiring.inputs(&source.cluster), read };
        let draft = planner::plan(&wiring.routes, &live, source);
        Ok(draft.filter(|draft| !draft.pending).map(|draft| draft.plan))
    }
}

impl Replicator {
    /// Reads what any Mirror's choice of `source` can depend on. Selection goes by metadata, so
    /// any version of the kind serves.
    async fn read(&self, feeds: &Feeds, source: &ObjectRef) -> Result<Read, Fault> {
        let mut read = Read::default();
        let selection = feeds
            .sources
            .keys()
            .find(|it| it.kind == source.kind && it.covers(&source.name.namespace));
        let Some(Selection { kind, version, .. }) = selection else { return Ok(read) };
        let installation = &self.hub.installation;
        let witness = Witness::call(&feeds.cluster)?;
        let decode =
            |raw: Raw<Source>| Source::decode(raw.json, &source.kind, raw.name, installation);
        read.source = match witness.read(kind, version.as_deref(), &source.name, decode).await {
            // The Mirrors that select the kind are held by their watches. It is nothing to the others.
            Err(ApiError::NotServed(_)) => None,
            found => Some(found.map_err(|error| witness.fault(&error))?),
        };
        if let (Some(home), Some(_)) = (source.home(), &feeds.namespaces) {
            let decode =
                |raw: Raw<LiveNamespace>| LiveNamespace::decode(&raw, installation).map(Some);
            let found = witness
                .read(&Kind::namespace(), Some("v1"), &ObjectName::global(home), decode)
                .await;
            read.namespace = Some(found.map_err(|error| witness.fault(&error))?);
        }
        witness.identify().await?;
        Ok(read)
    }
}
