//! Plans a source from live reads, which the collector needs before any copy goes.

use std::{
    collections::{BTreeMap, HashSet},
    sync::Arc,
    time::{Duration, Instant},
};

use futures::{StreamExt, TryStreamExt, stream};
use serde_json::value::RawValue;

use super::{
    Gateways,
    desk::Desk,
    dns,
    docket::front_of,
    doubt,
    kinds::Sort,
    object::Object,
    output::Output,
    planner::{self, Draft, Extent},
    plans::Plans,
    reading::View,
    shelf::{self, Shelf},
    survey::name_of,
};
use crate::{
    api::{
        condition::{Fault, Reason},
        hostname::Hostname,
        id::{ClusterName, ObjectName, ObjectRef},
    },
    cluster::{ApiError, client::Detail},
    plan::{Known, Plan, Wanted, marks::Installation, source::Envelope},
    reconcile::{gc::Prover, witness::Witness},
    runtime::{
        cache::Raw,
        watch::{Selection, Unready},
    },
    telemetry::change::Change,
};

/// The deletions of one moment share a proof, unless a watch has seen a change since it began.
const SHARED_FOR: Duration = Duration::from_secs(1);
/// Whatever has changed, a proof is shared for this many times as long as it took. Otherwise a tenant
/// whose endpoints never hold still would be listed once for each deletion.
const REST: u32 = 2;
const LISTS_AT_ONCE: usize = 8;

type Wishes = BTreeMap<ObjectRef, Vec<(ClusterName, Arc<Wanted>)>>;

pub struct Proof {
    made: Instant,
    /// The count of the tenant's edits, and the terms, when it began.
    basis: (u64, u64),
    took: Duration,
    wishes: Result<Wishes, Fault>,
}

impl Proof {
    fn holds_for(&self, basis: (u64, u64)) -> bool {
        let (age, rest) = (self.made.elapsed(), self.took * REST);
        let is_fresh = self.basis == basis && age < SHARED_FOR && self.wishes.is_ok();
        is_fresh || (self.basis.1 == basis.1 && age < rest)
    }
}

/// `None` for an object that does not decode.
type Listed = Vec<(ObjectName, Option<Arc<Object>>)>;

impl Prover for Gateways {
    async fn prove(&self, source: &ObjectRef, _: &Change) -> Result<Option<Plan>, Fault> {
        let found =
            self.wiring().zip(self.desk(&source.cluster)).filter(|_| self.steward.may_prove());
        let Some((wiring, desk)) = found else { return Ok(None) };
        let Some(view) = View::of(self, &wiring, &source.cluster) else { return Ok(None) };
        let mut plans = Plans::new(&wiring.classes, view.lineage, view.held.clone());
        let survey = || {
            let sources = desk.inbox.lock().sources.clone();
            wiring.survey(&self.delivery, sources.iter())
        };
        if source.kind == *Sort::Dns.kind() {
            let name = Hostname::parse(&source.name.name);
            if name.is_some_and(|it| self.watchers.docket.is_used_by(&it, view.name)) {
                plans.want(
                    &dns::plan(&wiring.classes, view.tenant(), &survey()).output,
                    &<_>::default(),
                );
            }
        } else if view.is_served() {
            let claims = wiring.claims.iter().try_for_each(|it| it.readiness().map(drop));
            match view.readiness().and(claims) {
                Err(Unready::Pending) => return Ok(None),
                Err(Unready::Failed(fault)) => return Err(fault),
                Ok(()) => {}
            }
            if is_gone(&view, &desk, source).await? {
                plans.of(source);
                return Ok(plans.all.remove(source));
            }
            let mut proof = desk.proof.lock().await;
            let basis = (desk.inbox.lock().edits, wiring.terms(view.name));
            let proof = if let Some(shared) = proof.as_mut().filter(|it| it.holds_for(basis)) {
                shared
            } else {
                let began = Instant::now();
                let wishes = read_live(&view).await.and_then(|(draft, shelf)| {
                    let survey = survey();
                    let doubt = doubt::of_shelf(&wiring.classes, &shelf, &survey);
                    doubt
                        .or_else(|| doubt::of_claims(&draft, &survey))
                        .map_or(Ok(wishes(draft.output)), Err)
                });
                proof.insert(Proof { made: Instant::now(), basis, took: began.elapsed(), wishes })
            };
            let wishes = proof.wishes.as_ref().map_err(Fault::clone)?;
            plans.of(source).wanted = wishes.get(source).cloned().unwrap_or_default();
        }
        plans.of(source);
        Ok(plans.all.remove(source))
    }
}

fn wishes(output: Output) -> Wishes {
    let mut wishes = Wishes::new();
    for (place, placed) in output.0 {
        wishes
            .entry(placed.wanted.marks.from.source.clone())
            .or_default()
            .push((place.cluster, placed.wanted));
    }
    wishes
}

fn witness<'a>(view: &View<'a>) -> Result<Witness<'a>, Fault> {
    let gone = || Fault::new(Reason::ClusterNotReady, format!("{} has left", view.name));
    Witness::call(view.wiring.clusters.get(view.name).ok_or_else(gone)?)
}

/// Whether one live read shows that the front, route, policy or Service is gone which `source` is, or is the
/// canonical name of. Nothing else can want its copies.
async fn is_gone(view: &View<'_>, desk: &Desk, source: &ObjectRef) -> Result<bool, Fault> {
    let object = match name_of(source) {
        Some((Sort::Claim, name)) => {
            view.gateways.watchers.docket.named(&name.name).and_then(|it| front_of(&it.spec))
        }
        // The hub's responder has a Service as its source that does not exist.
        other => {
            other.filter(|it| it.0.is_planned() || (it.0 == Sort::Service && !view.name.is_hub()))
        }
    };
    let seems_gone = |(sort, name): &(Sort, _)| {
        let watch =
            shelf::selection(*sort, name).and_then(|it| desk.watches.lock().get(&it).cloned());
        watch.is_none_or(|it| it.get(name).is_none())
    };
    let Some((sort, name)) = object.filter(seems_gone) else { return Ok(false) };
    let witness = witness(view)?;
    let found =
        witness.read(sort.kind(), Some(&sort.gvk().version), &name, |_: Raw<()>| Ok(Some(())));
    let found = found.await.map_err(|it| witness.fault(&it))?;
    witness.identify().await?;
    Ok(matches!(found, Known::Absent))
}

async fn read_live(view: &View<'_>) -> Result<(Draft, Shelf), Fault> {
    let witness = &witness(view)?;
    let (mut shelf, installation) = (Shelf::default(), &view.wiring.classes.installation);
    loop {
        let draft = tokio::task::block_in_place(|| {
            view.plan(&shelf, |it| planner::plan(it, Extent::Whole))
        });
        let missing: HashSet<_> =
            shelf.take_asked().into_iter().filter(|it| !shelf.has(it)).collect();
        if missing.is_empty() {
            witness.identify().await?;
            return Ok((draft, shelf));
        }
        let lists = stream::iter(missing).map(|selection| list(witness, selection, installation));
        let lists: Vec<_> = lists
            .buffer_unordered(LISTS_AT_ONCE)
            .try_collect()
            .await
            .map_err(|it| witness.fault(&it))?;
        for (selection, listed) in lists {
            let Some(listed) = listed else {
                shelf.note_unserved(selection);
                continue;
            };
            let unread = listed.iter().filter(|(_, it)| it.is_none());
            shelf.unread.extend(unread.map(|(name, _)| (selection.kind.clone(), name.clone())));
            shelf.stock(
                selection,
                listed.into_iter().filter_map(|(name, it)| Some((name, it?))).collect(),
            );
        }
    }
}

/// No list for a kind that is not served, or whose CRD is being deleted with all its objects.
async fn list(
    witness: &Witness<'_>,
    selection: Selection,
    installation: &Installation,
) -> Result<(Selection, Option<Listed>), ApiError> {
    let client = &witness.client;
    let served = match client.discover(&selection.kind, selection.version.as_deref()).await {
        Err(ApiError::NotServed(_)) => return Ok((selection, None)),
        served => served?,
    };
    // The shelf asks only for DNS names, which a field selector takes as they are.
    let named = format!("metadata.name={}", selection.name);
    let query = Vec::from_iter((!selection.name.is_empty()).then_some(("fieldSelector", &*named)));
    let items: Vec<Box<RawValue>> =
        client.all(&served.collection(&selection.namespace), &query, Detail::Whole).await?;
    let (Some(sort), false) = (Sort::of(&selection.kind), client.is_going(&served).await?) else {
        return Ok((selection, None));
    };
    let mut listed = Listed::new();
    for item in items {
        let Envelope { metadata } =
            serde_json::from_str(item.get()).map_err(|it| ApiError::malformed("a list", &it))?;
        let name = ObjectName::new(&metadata.namespace, &metadata.name);
        let object = Object::decode(item.get(), sort, &name, installation).transpose();
        listed.extend(object.map(|it| (name, it.ok().map(Arc::new))));
    }
    Ok((selection, Some(listed)))
}
