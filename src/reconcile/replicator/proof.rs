//! Plans a source from live reads, which the collector needs before any copy goes.

use k8s_openapi::jiff::Timestamp;
use serde_json::value::RawValue;

use super::{
    Replicator,
    choice::{Chooser, Skip},
    echo,
    feeds::Feeds,
    planner,
    rule::Rule,
    view::{Live, View},
    wiring::Wiring,
};
use crate::{
    api::{
        condition::{Fault, Reason},
        id::{Kind, ObjectName, ObjectRef},
    },
    cluster::{ApiError, Cluster, client::Detail},
    delivery::{LiveNamespace, SourceWrite, StatusWrite},
    plan::{
        Known, Owner, Plan,
        marks::Installation,
        references,
        source::{Envelope, Source},
    },
    reconcile::{gc::Prover, witness::Witness},
    runtime::{cache::Raw, watch::Selection},
    telemetry::change::Change,
};

impl Prover for Replicator {
    async fn prove(&self, source: &ObjectRef, change: &Change) -> Result<Option<Plan>, Fault> {
        let Some(wiring) = self
            .wiring()
            .filter(|it| self.steward.may_prove() && it.routes.members.share.has(&source.cluster))
        else {
            return Ok(None);
        };
        let (routes, feeds) = (&wiring.routes, wiring.feeds.get(&source.cluster));
        let followers = routes.all.iter().filter_map(|route| {
            let rule = route.rule_for(&source.cluster, &routes.members)?;
            rule.follows(&source.kind).map(|_| (route, rule))
        });
        let followers: Vec<_> = followers.collect();
        let live = match feeds {
            Some(feeds) => {
                read(feeds, source, !followers.is_empty(), &self.hub.installation).await?
            }
            None => Live::default(),
        };
        let is_gone = matches!(live.source, Some(Known::Absent));
        let draft = {
            let mut view = View::new(&wiring, &source.cluster);
            view.live = live;
            planner::plan(&wiring.routes, &view, source)
        };
        // A Mirror that is about to start may take the copy over.
        let Some(draft) = draft.filter(|draft| !draft.plan.pending) else { return Ok(None) };
        for (route, rule) in followers.into_iter().filter(|_| !is_gone) {
            let is_unnamed = |(owner, skip): &(Owner, Skip)| {
                *owner == route.owner && !matches!(skip, Skip::Deleting | Skip::Credentials)
            };
            if let Some(feeds) = feeds.filter(|_| draft.skips.iter().any(is_unnamed))
                && is_named(&wiring, feeds, rule, source).await?
            {
                return Ok(None);
            }
        }
        if !is_gone && draft.claims.is_empty() && draft.plan.held.is_empty() {
            self.retract(&wiring, source, change).await;
        }
        Ok(Some(draft.plan))
    }
}

impl Replicator {
    /// A source that no Mirror selects is in no watch, so this is the last chance to take back the
    /// status of its copies. It is tried once, and holds up no deletion.
    async fn retract(&self, wiring: &Wiring, object: &ObjectRef, change: &Change) -> Option<()> {
        let cluster = wiring.clusters.get(&object.cluster).filter(|it| it.warrant().is_valid())?;
        let witness = Witness::call(cluster).ok()?;
        let served =
            witness.client.discover(&object.kind, None).await.ok().filter(|it| it.has_status)?;
        let decode = |raw: Raw<Source>| Source::read(&raw, &self.hub.installation);
        let found =
            witness.read(&object.kind, Some(&served.gvk.version), &object.name, decode).await;
        let Ok(Known::Present(source)) = found else { return None };
        let status = echo::retraction(&object.kind, &source, Timestamp::now())?;
        let client = witness.client.under(&cluster.warrant());
        let write =
            StatusWrite::new((cluster.clone(), served), &source.version, &status, change.clone());
        write.send(&client, object, 0).await.ok().map(drop)
    }
}

/// Reads what any Mirror's choice of `source` can depend on. Selection goes by metadata, so any
/// version of the kind serves.
async fn read(
    feeds: &Feeds,
    source: &ObjectRef,
    may_be_named: bool,
    installation: &Installation,
) -> Result<Live, Fault> {
    let wants_labels = feeds.namespaces.is_some();
    if may_be_named {
        return read_live(&feeds.cluster, Some("v1"), source, wants_labels, installation).await;
    }
    let covers = |it: &&Selection| it.kind == source.kind && it.covers(&source.name.namespace);
    let watches = feeds.sources.iter().filter(|(selection, _)| covers(selection));
    // A version that is misspelt in one Mirror does not hold up another's deletions.
    let Some((selection, watch)) = watches.max_by_key(|(_, watch)| watch.has_listed()) else {
        return Ok(Live::default());
    };
    match read_live(
        &feeds.cluster,
        selection.version.as_deref(),
        source,
        wants_labels,
        installation,
    )
    .await
    {
        // The Mirrors that select the kind are held by their watches. It is nothing to the others.
        Err(fault) if fault.reason == Reason::KindNotServed && !watch.has_listed() => {
            Ok(Live::default())
        }
        live => live,
    }
}

/// Whether a live list shows a source that names `object`, though the watches have shown none.
async fn is_named(
    wiring: &Wiring,
    feeds: &Feeds,
    rule: &Rule,
    object: &ObjectRef,
) -> Result<bool, Fault> {
    let (witness, namespace) = (Witness::call(&feeds.cluster)?, &*object.name.namespace);
    let selections = rule.picks.iter().flat_map(|it| &it.selections);
    for selection in selections.filter(|it| it.covers(namespace) && references::may_name(&it.kind))
    {
        let served = feeds.sources.get(selection).and_then(|it| it.served());
        let Some(served) = served.filter(|it| it.namespaced) else { continue };
        let (path, query) = (served.collection(namespace), [("labelSelector", &*selection.labels)]);
        let all = witness.client.all::<Box<RawValue>>(&path, &query, Detail::Whole).await;
        let names_it = |json: &RawValue| {
            let Envelope { metadata } = serde_json::from_str(json.get()).ok()?;
            let user = ObjectRef::new(
                &object.cluster,
                &selection.kind,
                &ObjectName::new(namespace, &metadata.name),
            );
            let source =
                Source::decode(json.get(), &user.kind, &user.name, &wiring.routes.installation)
                    .ok()??;
            rule.dependencies(&source, &user).find(|it| it.beside(&user) == *object)?;
            let mut view = View::new(wiring, &object.cluster);
            view.live.source = Some(Known::Present(source.into()));
            Some(!matches!(
                Chooser::new(&wiring.routes, &view, rule, &user).source(),
                Known::Absent
            ))
        };
        if all.map_err(|it| witness.fault(&it))?.iter().any(|it| names_it(it) == Some(true)) {
            return Ok(true);
        }
    }
    witness.identify().await.map(|()| false)
}

/// The object, and if asked its namespace, from the pinned cluster.
pub(super) async fn read_live(
    cluster: &Cluster,
    version: Option<&str>,
    source: &ObjectRef,
    wants_labels: bool,
    installation: &Installation,
) -> Result<Live, Fault> {
    let witness = Witness::call(cluster)?;
    let failed = |error: ApiError| witness.fault(&error);
    let decode = |raw: Raw<Source>| Source::read(&raw, installation);
    let found = witness.read(&source.kind, version, &source.name, decode).await.map_err(failed)?;
    let mut live = Live { source: Some(found), namespace: None };
    if let Some(home) = source.home().filter(|_| wants_labels) {
        let decode = |raw: Raw<LiveNamespace>| LiveNamespace::decode(&raw, installation).map(Some);
        let found =
            witness.read(&Kind::namespace(), Some("v1"), &ObjectName::global(home), decode).await;
        live.namespace = Some(found.map_err(failed)?);
    }
    witness.identify().await?;
    Ok(live)
}
