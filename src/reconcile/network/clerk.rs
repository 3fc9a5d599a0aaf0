//! Carries out a review's tasks in the upstream. It writes no copy.

use std::{sync::Arc, time::SystemTime};

use bytes::Bytes;
use opentelemetry::context::FutureExt;
use serde::Deserialize;
use serde_json::{Value, json, value::RawValue};

use super::{
    Networks,
    kinds::{Key, Sort},
    live::Live,
    object::{Identity, Meta, Object},
    pass::origin,
    scene::Scene,
    task::{Action, Ground},
    wiring::{Feeds, Wiring},
};
use crate::{
    api::{
        condition::{Fault, Reason},
        id::{ClusterName, ObjectName, ObjectRef},
    },
    cluster::{
        ApiError, Client, Cluster,
        client::{Detail, decode},
        member::Written,
    },
    delivery::record,
    plan::{marks, source::Envelope},
    telemetry::change::Change,
};

pub struct Clerk<'a> {
    pub networks: &'a Networks,
    pub wiring: &'a Wiring,
    pub scene: Scene<'a>,
    pub cluster: &'a Arc<Cluster>,
    pub feeds: &'a Feeds,
    pub client: Client,
}

/// `None` if the task was overtaken, and the news is on its way.
pub type Failure = Option<Fault>;

impl Clerk<'_> {
    pub async fn run(
        &self,
        object: &Object,
        action: &Action,
        change: &Change,
    ) -> Result<(), Failure> {
        let meta = object.meta();
        let (name, key) = match action {
            Action::Status(_) | Action::Excuse(_) | Action::Linger(_) => ("status", &meta.key),
            Action::Commit(..) => ("allocate", &meta.key),
            Action::Survey(_) => ("confirm", &meta.key),
            Action::Create { key, .. } => ("apply", key),
            Action::Hold | Action::Release(_) => ("finalizer", &meta.key),
            Action::Delete(_) => ("delete", &meta.key),
        };
        let place = &self.scene.source(key);
        let step = change.step_since(name, place, SystemTime::now());
        let outcome = self.attempt(meta, action).with_context(step.context()).await;
        let news = match &outcome {
            Ok(written) => written.map(Ok),
            Err(fault) => fault.as_ref().map(Err),
        };
        if let Some(news) = news {
            record(self.cluster, change, place, news, true);
        }
        let otherwise = if outcome.is_ok() { "current" } else { "stale" };
        step.end(news.map_or(Ok(otherwise), |it| it.map(Written::word)));
        outcome.map(drop)
    }

    async fn attempt(&self, meta: &Meta, action: &Action) -> Result<Option<Written>, Failure> {
        Ok(Some(match action {
            Action::Survey(_) => return self.survey(meta).await.map(|()| None),
            Action::Linger(_) | Action::Release(_) if self.is_kind_going(meta).await? => {
                let written = self.hold(meta, false).await?;
                // That says nothing of this object, so the loss of its copies is for the breaker.
                self.networks.delivery.doubt_source(&origin(&self.scene.source(&meta.key)));
                written
            }
            Action::Status(status)
            | Action::Excuse(status)
            | Action::Commit(status, _)
            | Action::Linger(status) => self.write_status(meta, status).await?,
            Action::Create { key, spec, maker } => self.create(key, spec, maker).await?,
            Action::Hold => self.hold(meta, true).await?,
            Action::Release(edges) => {
                for edge in edges.iter().filter_map(|it| ClusterName::new(it)) {
                    self.check_edge(&meta.key, &edge).await?;
                }
                self.hold(meta, false).await?
            }
            Action::Delete(ground) => {
                self.check_ground(meta, ground).await?.then_some(()).ok_or(None)?;
                let deleted =
                    self.client.delete(&self.path(&meta.key), &meta.uid, &meta.version).await;
                deleted.map_err(|it| self.failure(&meta.key, "delete it", &it))?;
                Written::Deleted
            }
        }))
    }

    fn path(&self, (sort, name): &Key) -> String {
        sort.served().object(&ObjectName::new(self.scene.namespace, name))
    }

    fn failure(&self, (_, name): &Key, what: &str, error: &ApiError) -> Failure {
        self.cluster.notice(error);
        (!error.is_overtaken(name)).then(|| error.fault().cannot(what))
    }

    /// Takes a reply into the cache, so that the next pass does not wait for the watch.
    fn keep(
        &self,
        key: &Key,
        what: &str,
        reply: Result<Bytes, ApiError>,
    ) -> Result<Bytes, Failure> {
        let reply = reply.map_err(|it| self.failure(key, what, &it))?;
        self.feeds.of(key.0).put(&reply);
        // The watch may have been there first, and not have told of it yet.
        self.networks
            .note(self.scene.tenant, self.scene.namespace, |it| _ = it.keys.insert(key.clone()));
        Ok(reply)
    }

    async fn write_status(&self, meta: &Meta, status: &Value) -> Result<Written, Failure> {
        #[derive(Deserialize)]
        struct Stored {
            status: Option<serde_json::Map<String, Value>>,
        }
        let name = ObjectName::new(self.scene.namespace, meta.name());
        let reply = self.client.set_status(meta.key.0.served(), &name, &meta.version, status).await;
        let reply = self.keep(&meta.key, "write its status", reply)?;
        let stored = decode(&reply).ok().and_then(|it: Stored| it.status).unwrap_or_default();
        match status
            .as_object()
            .into_iter()
            .flatten()
            .find(|(field, it)| stored.get(*field) != Some(it))
        {
            Some((field, _)) => {
                let message = format!(
                    "the server does not keep status.{field}: its CRD is not this version's"
                );
                Err(Some(Fault::new(Reason::Rejected, message)))
            }
            None => Ok(Written::Status),
        }
    }

    async fn create(
        &self,
        key @ (sort, name): &Key,
        spec: &Value,
        maker: &Identity,
    ) -> Result<Written, Failure> {
        let (gvk, by) = (&sort.served().gvk, &maker.key.0.served().gvk);
        let owner = json!({
            "apiVersion": by.api_version(),
            "kind": by.kind.name(),
            "name": maker.key.1,
            "uid": maker.uid,
            "controller": true,
        });
        let mut metadata = if sort.needs_hold() { self.holding(&[], true) } else { json!({}) };
        (metadata["name"], metadata["ownerReferences"]) = (json!(name), json!([owner]));
        let body = json!({"apiVersion": gvk.api_version(), "kind": gvk.kind.name(), "metadata": metadata, "spec": spec});
        let reply =
            self.client.create(&sort.served().collection(self.scene.namespace), &body, false).await;
        self.keep(key, &format!("create the {} {name}", gvk.kind.name()), reply)?;
        Ok(Written::Created)
    }

    fn holding(&self, others: &[String], held: bool) -> Value {
        marks::holding(self.scene.classes.installation.hold(), others, held)
    }

    async fn hold(&self, meta: &Meta, held: bool) -> Result<Written, Failure> {
        let changes = self.holding(&meta.finalizers, held);
        let reply = self.client.amend(&self.path(&meta.key), &meta.version, changes).await;
        if !held && meta.is_deleting() && meta.finalizers.is_empty() && reply.is_ok() {
            // The reply shows the object as it last was.
            let (watch, name) = (self.feeds.of(meta.key.0), self.scene.source(&meta.key).name);
            watch
                .get(&name)
                .filter(|it| it.meta().uid == meta.uid)
                .inspect(|it| watch.evict(&name, it));
        } else {
            self.keep(&meta.key, "write its finalizer", reply)?;
        }
        Ok(if held { Written::Changed } else { Written::Released })
    }

    async fn is_kind_going(&self, meta: &Meta) -> Result<bool, Failure> {
        if !meta.is_deleting() {
            return Ok(false);
        }
        let is_going = self.client.is_going(meta.key.0.served()).await;
        is_going.map_err(|it| self.failure(&meta.key, "read its CRD", &it))
    }

    /// Has the cache catch up with every Subnet that exists.
    async fn survey(&self, meta: &Meta) -> Result<(), Failure> {
        let failure = |error| self.failure(&meta.key, "list the Subnets", &error);
        let path = Sort::Subnet.served().collection(self.scene.namespace);
        for item in
            self.client.all::<Box<RawValue>>(&path, &[], Detail::Whole).await.map_err(failure)?
        {
            let Envelope { metadata } = decode(item.get().as_bytes()).map_err(failure)?;
            self.keep(
                &Sort::Subnet.key(&metadata.name),
                "",
                Ok(Box::<str>::from(item).into_boxed_bytes().into()),
            )?;
        }
        Ok(())
    }

    /// Fails unless the edge has no copy of the object, and none can be on its way there.
    async fn check_edge(&self, key: &Key, edge: &ClusterName) -> Result<(), Failure> {
        let outlet = key.0.copy().and_then(|gvk| Some((gvk, self.wiring.outlet(edge, &gvk.kind)?)));
        let Some((gvk, outlet)) = outlet else { return Ok(()) };
        let (source, name) = (self.scene.source(key), self.scene.copy_name(key));
        if self.networks.delivery.is_busy(&origin(&source), &ObjectRef::new(edge, &gvk.kind, &name))
        {
            return Err(None);
        }
        let client = outlet.cluster.client().ok_or(None)?;
        let found = match client.discover(&gvk.kind, Some(&gvk.version)).await {
            Err(ApiError::NotServed(_)) => Ok(None),
            Err(error) => Err(error),
            Ok(served) => client.find::<Envelope>(&served, &name).await,
        };
        let found =
            found.map_err(|it| self.failure(key, &format!("look for its copy on {edge}"), &it))?;
        let marks = found.and_then(|Envelope { metadata }| {
            self.scene.classes.installation.recognise(
                &gvk.kind,
                &name,
                &metadata.labels,
                &metadata.annotations,
            )
        });
        let is_ours = |id| self.scene.lineage().is_some_and(|it| it.includes(id));
        if marks
            .as_ref()
            .is_some_and(|it| it.from.origin() == origin(&source) && is_ours(&it.from.source_id))
        {
            return Err(None);
        }
        Ok(())
    }

    async fn check_ground(&self, meta: &Meta, ground: &Ground) -> Result<bool, Fault> {
        let mut live = Live::begin(self.scene, self.cluster)?;
        let holds = match ground {
            Ground::Outrun => return Ok(true),
            Ground::Gone(it) => {
                live.get(&it.key).await?.is_none_or(|found| found.meta().uid != it.uid)
            }
            Ground::Deleting(it) => {
                live.get(&it.key).await?.is_some_and(|found| found.meta().uid == it.uid)
            }
            Ground::Unbound => {
                live.get(&meta.key).await?;
                for sort in [Sort::Subnet, Sort::Claim, Sort::Binding] {
                    live.list(sort).await?;
                }
                let index = live.finish().await?.index;
                return Ok(index.context(meta.name()).is_some_and(|it| index.is_unbound(it)));
            }
        };
        live.finish().await.map(|_| holds)
    }
}
