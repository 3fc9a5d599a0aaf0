//! Plans a post from live reads, which must agree before anything is removed.

use std::{cell::RefCell, collections::HashMap, sync::Arc};

use futures::{StreamExt, stream};
use http::StatusCode;
use kube::{Resource, ResourceExt};
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::{
    AddOns, Wiring, plans,
    roster::{Duty, Post},
    view::{View, typed},
};
use crate::{
    api::{
        addon::{AddOn, definition::AddOnDefinition},
        condition::{Fault, Reason},
        hostname::Hostname,
        id::{ClusterName, Gvk, ObjectName, ObjectRef},
        member::MemberCluster,
    },
    cluster::{ApiError, Cluster, client::Detail, discovery::Served},
    plan::Plan,
    recipe::{
        Draft, Usage, World,
        world::{Families, Found, Query},
    },
    reconcile::{gc::Prover, witness::Witness},
    runtime::watch::{Selection, Unready},
    telemetry::change::Change,
};

const READS_AT_ONCE: usize = 8;

type Answers = HashMap<Query, Result<Found, Unready>>;

/// The planner runs again and again, until it asks for nothing that has not been read.
struct Live<'a> {
    view: &'a View<'a>,
    answers: &'a Answers,
    asked: RefCell<Vec<Query>>,
}

impl Prover for AddOns {
    async fn prove(&self, source: &ObjectRef, _: &Change) -> Result<Option<Plan>, Fault> {
        let Some((wiring, post)) = self.wiring().zip(Post::named(&source.name.name)) else {
            return Ok(None);
        };
        let draft = self.confirm(&wiring, &post).await?;
        Ok(draft.and_then(|it| plans::plan(&wiring.roster, &post, &it)))
    }
}

impl AddOns {
    /// `None` if it is too early to tell.
    pub(super) async fn confirm(
        &self,
        wiring: &Wiring,
        post: &Post,
    ) -> Result<Option<Draft>, Fault> {
        let duty = wiring.roster.posts.get(post).map(|it| &it.duty);
        let Some(duty @ (Duty::Keep(_) | Duty::Remove)) = duty else { return Ok(None) };
        if self.steward.is_taking_over() || !Box::pin(self.is_current(wiring, post)).await? {
            return Ok(None);
        }
        let Some(memory) = self.desks.lock().get(post).map(|it| it.memory.clone()) else {
            return Ok(None);
        };
        let record = self.hub.addon_installations.get(&post.name());
        let (recorded, mut answers) =
            (record.and_then(|it| it.status.clone()).unwrap_or_default(), Answers::new());
        loop {
            let (draft, asked) = {
                let view = self.eyes.view(wiring, post, &memory);
                let live = Live { view: &view, answers: &answers, asked: RefCell::default() };
                (view.sketch(&live, duty, &recorded).draft, live.asked.into_inner())
            };
            if asked.is_empty() {
                return match &draft.flaw {
                    Some(flaw) => Err(flaw.fault()),
                    None => Ok((!draft.is_pending).then_some(draft)),
                };
            }
            let reads = stream::iter(asked).map(|query: Query| async move {
                let answer = match wiring.clusters.get(&query.cluster) {
                    Some(cluster) => read(cluster, &query.selection).await,
                    None => Err(Fault::new(Reason::ClusterNotReady, "it has not answered")),
                };
                (query, answer.map_err(Unready::Failed))
            });
            answers.extend(reads.buffer_unordered(READS_AT_ONCE).collect::<Vec<_>>().await);
        }
    }

    /// Whether the hub has the add-on, its definition and the target as the roster has them.
    async fn is_current(&self, wiring: &Wiring, post: &Post) -> Result<bool, Fault> {
        let Some(entry) = wiring.roster.entries.get(&post.addon) else { return Ok(false) };
        let (witness, addon) = (Witness::call(self.hub.registry.hub())?, &*entry.charter.record);
        let (live, definition, member) = tokio::try_join!(
            find::<AddOn>(&witness, &post.addon),
            find::<AddOnDefinition>(&witness, &addon.spec.definition),
            find::<MemberCluster>(&witness, post.target.as_str()),
        )?;
        witness.identify().await?;
        let (name, members) = ([post.target.clone()].into(), &wiring.roster.members);
        let known = members.records(&name).next().map(|it| it.1);
        Ok(is_same(live.as_ref(), Some(addon))
            && is_same(definition.as_ref(), entry.edition.as_ref().map(|it| &*it.record))
            && is_same(member.as_ref(), known)
            && member.as_ref().map(ResourceExt::labels) == known.map(ResourceExt::labels))
    }
}

fn is_same<K: Resource>(a: Option<&K>, b: Option<&K>) -> bool {
    let [a, b] = [a, b].map(|it| it.map(|it| (&it.meta().uid, it.meta().generation)));
    a == b
}

async fn find<K>(witness: &Witness<'_>, name: &str) -> Result<Option<K>, Fault>
where
    K: Resource<DynamicType = ()> + DeserializeOwned,
{
    let found = witness.client.find(&Served::of::<K>(), &ObjectName::global(name)).await;
    found.map_err(|error| witness.fault(&error))
}

async fn read(cluster: &Cluster, selection: &Selection) -> Result<Found, Fault> {
    let (witness, Selection { kind, version, namespace, name, labels }) =
        (Witness::call(cluster)?, selection);
    let client = &witness.client;
    let found = async {
        let served = client.discover(kind, version.as_deref()).await?;
        let field = if name.is_empty() { String::new() } else { format!("metadata.name={name}") };
        let query = [("labelSelector", labels.as_str()), ("fieldSelector", &field)];
        let all =
            match client.all::<Value>(&served.collection(namespace), &query, Detail::Whole).await {
                Err(error) if error.code() == Some(StatusCode::NOT_FOUND) => {
                    return Err(ApiError::NotServed(format!("{kind} is not served")));
                }
                all => all?,
            };
        client.ensure_staying(&served).await?;
        let mut objects: Vec<_> = all.into_iter().map(|it| typed(&served.gvk, it)).collect();
        objects.sort_by_cached_key(|it| {
            ["namespace", "name"].map(|field| it["metadata"][field].as_str().map(String::from))
        });
        Ok(Found { is_namespaced: Some(served.namespaced), objects })
    };
    let found = found.await;
    witness.identify().await?;
    found.map_err(|error| witness.fault(&error))
}

impl World for Live<'_> {
    fn read(&self, query: &Query, _: &Arc<Usage>) -> Result<Found, Unready> {
        self.answers.get(query).cloned().unwrap_or_else(|| {
            let mut asked = self.asked.borrow_mut();
            if !asked.contains(query) {
                asked.push(query.clone());
            }
            Err(Unready::Pending)
        })
    }

    fn open(&self, cluster: &ClusterName, gvk: &Gvk) -> Result<Option<bool>, Unready> {
        self.view.open(cluster, gvk)
    }

    fn has_namespace(&self, cluster: &ClusterName, name: &str) -> bool {
        self.view.has_namespace(cluster, name)
    }

    fn addresses(&self, name: &Hostname) -> Option<Families> {
        self.view.addresses(name)
    }
}
