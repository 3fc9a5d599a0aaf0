//! Keeps the registry in step with the hub's `MemberCluster`s, and those with the labelled Secrets.
//!
//! One member is handled at a time, so that two cannot pin the same identity. Nothing here waits
//! for a member: its heartbeat reports to the registry, which brings its name back to the queue.

mod admission;
pub mod discover;
mod enrol;
mod entry;
mod rehearsal;
mod renewal;
pub mod secret;

use std::{collections::HashMap, sync::Arc, time::Duration};

use k8s_openapi::{api::core::v1::Secret, jiff::Timestamp};
use kube::ResourceExt;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use self::{admission::Admission, renewal::Renewal, secret::ClusterSecret};
use super::{Hub, records::setback};
use crate::{
    api::{
        self,
        condition::{Fault, Reason},
        id::{ClusterName, Gvk, ObjectName, ObjectRef},
        member::{MemberCluster, REGISTER_LABEL},
    },
    cluster::{
        ApiError, Client, Cluster, Health,
        client::Detail,
        kubeconfig::{Credentials, Leeway},
    },
    runtime::{
        cache::{Event, Freshness},
        queue::{Gauged, Next, Queue, Urgency},
        watch::{Selection, Watch, Watches},
    },
};

const WHILE_LEAVING: Duration = Duration::from_millis(500);

/// A reconciler that may have things in a member, or from it.
pub trait Resident: Send + Sync {
    /// Whether a member that is being removed is still needed.
    fn stay(&self, member: &MemberCluster) -> Stay;
}

/// A member stays for as long as any of them needs it.
impl<const N: usize> Resident for [Arc<dyn Resident>; N] {
    fn stay(&self, member: &MemberCluster) -> Stay {
        let mut stays = self.iter().map(|resident| resident.stay(member));
        stays.find(|stay| !matches!(stay, Stay::Over)).unwrap_or(Stay::Over)
    }
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub enum Stay {
    Over,
    /// It is too early to tell.
    Undecided,
    For(String),
}

pub struct Membership {
    hub: Arc<Hub>,
    secrets: Watches<ClusterSecret>,
    /// The Secrets in Weir's namespace that register a cluster.
    pub labelled: Arc<Watch<ClusterSecret>>,
    links: Mutex<HashMap<ClusterName, Link>>,
    queue: Arc<Queue<ObjectRef>>,
    renewal: Arc<Renewal>,
}

/// What ties an entry of the registry to the hub.
struct Link {
    /// A `MemberCluster` that is made again under its name is another member.
    uid: Option<String>,
    secret: ObjectName,
    /// On that one Secret, unless it is among the labelled ones.
    watch: Option<Arc<Watch<ClusterSecret>>>,
}

impl Membership {
    pub fn new(hub: &Arc<Hub>) -> Self {
        let secrets = Watches::new(Detail::Whole, |raw| ClusterSecret::decode(raw.json).map(Some));
        let labelled = Selection {
            namespace: hub.namespace.to_string(),
            labels: REGISTER_LABEL.into(),
            ..Selection::all(Gvk::of::<Secret>())
        };
        let labelled = secrets.start(hub.registry.hub(), labelled);
        Self {
            hub: hub.clone(),
            renewal: Renewal::start(hub, &labelled),
            labelled,
            secrets,
            links: Mutex::default(),
            queue: Queue::new("membership", 1),
        }
    }

    pub fn start(hub: &Arc<Hub>, resident: Arc<dyn Resident>) -> Arc<Self> {
        let membership = Arc::new(Self::new(hub));
        let this = membership.clone();
        membership.secrets.subscribe(move |event| this.on_secret(event));
        let this = membership.clone();
        hub.members.subscribe(move |event| match event {
            Event::Object { object, new: Some(_), .. } => this.enqueue(&object.name.name),
            // A member that goes may free its identity for a duplicate.
            _ => this.enqueue_all(),
        });
        let this = membership.clone();
        hub.registry.subscribe(move |name| this.enqueue(name.as_str()));
        let this = membership.clone();
        hub.mandate().on_grant(move || this.enqueue_all());
        let this = membership.clone();
        membership.queue.serve(&hub.tasks, move |key, ()| this.clone().work(key, resident.clone()));
        membership.enqueue_all();
        membership
    }

    pub fn queues(&self) -> [Arc<dyn Gauged>; 2] {
        [self.queue.clone(), self.renewal.queue()]
    }

    fn enqueue(&self, name: &str) {
        self.queue.add(self.hub.members.key(name), (), Urgency::Fresh);
    }

    fn enqueue_all(&self) {
        for it in [self.hub.members.watch.names(None), self.labelled.names(None)].concat() {
            self.enqueue(&it.name);
        }
        self.hub.registry.all().iter().for_each(|it| self.enqueue(it.name.as_str()));
    }

    fn on_secret(&self, event: &Event<ClusterSecret>) {
        let Event::Object { object, .. } = event else { return self.enqueue_all() };
        if object.name.namespace == self.hub.namespace {
            self.enqueue(&object.name.name);
        }
        for (name, link) in self.links.lock().iter() {
            if link.secret == object.name {
                self.enqueue(name.as_str());
            }
        }
    }

    async fn work(self: Arc<Self>, key: ObjectRef, resident: Arc<dyn Resident>) -> Next {
        // A watch that comes back brings every name to the queue.
        let Ok(client) = self.hub.members.watch.readiness() else { return Next::Done };
        let leads = self.hub.mandate().is_valid();
        let enrolled = if leads {
            enrol::enrol(&self.hub, &client, &self.labelled, &key.name.name).await
        } else {
            Ok(())
        };
        let tended = match ClusterName::new(&key.name.name) {
            Some(name) => {
                self.renewal.consider(&name);
                self.tend(&client, &name, &*resident).await
            }
            None => Ok(Next::Done),
        };
        enrolled.and(tended).unwrap_or_else(|error| setback(&key, &error))
    }

    async fn tend(
        &self,
        client: &Client,
        name: &ClusterName,
        resident: &dyn Resident,
    ) -> Result<Next, ApiError> {
        let members = &self.hub.members;
        let member =
            members.get(name.as_str()).filter(|it| !api::is_deleting(&**it) || api::is_held(&**it));
        let Some(member) = member else {
            self.unlink(name);
            self.hub.peers.post(&self.hub.share().tenants(), |it| it.stays.remove(name));
            return Ok(Next::Done);
        };
        let leads = self.hub.mandate().is_valid();
        let is_leaving = api::is_deleting(&*member) && (leads || self.hub.peers.is_sharded());
        let stay = is_leaving.then(|| self.stay(name, &member, resident));
        if !leads {
            self.connect(name, &member, false);
            return Ok(if is_leaving { Next::After(WHILE_LEAVING) } else { Next::Done });
        }
        if matches!(stay, Some(Stay::Over)) {
            self.unlink(name);
            return members.hold(client, &member, false).await.map(|()| Next::Done);
        }
        if !name.is_hub() && !api::is_held(&*member) {
            return members.hold(client, &member, true).await.map(|()| Next::Done);
        }

        let (cluster, admission) = self.connect(name, &member, false);
        let next = if stay.is_some() { Next::After(WHILE_LEAVING) } else { Next::Done };
        // Before the health, so that a new expiry never stands beside an old verdict.
        let expiry = cluster.credentials_expire_at();
        let verdict = match (stay, &admission, cluster.health()) {
            (Some(Stay::For(what)), ..) => Err(Fault::new(Reason::Deleting, what)),
            (Some(_), ..) => return Ok(next),
            _ if member.spec.suspend => Err(Fault::new(Reason::Suspended, "spec.suspend is true")),
            (_, Admission::Barred(fault), _) => Err(fault.clone()),
            (_, Admission::Pin(_), _) | (.., Health::Up(_)) => Ok(()),
            (.., Health::Down(fault)) => Err(fault),
            (.., Health::Connecting) => return Ok(next),
        };
        let seen = admission::Seen { found: cluster.found(), expiry, verdict };
        let status = admission::status(&member, &admission, seen, Timestamp::now());
        if member.status.as_ref() == Some(&status) {
            return Ok(next);
        }
        members.write_status(client, &member, &status).await?;
        if let Some(ready) = api::condition::find_ready(&status.conditions) {
            let (reason, cause) = (&ready.reason, &ready.message);
            tracing::info!(cluster = %name, reason, cause, "a cluster's state changed");
        }
        Ok(next)
    }

    /// Tells the other replicas what a member that is being removed waits for here. Returns what it waits for in any.
    fn stay(&self, name: &ClusterName, member: &MemberCluster, resident: &dyn Resident) -> Stay {
        let (peers, tenants) = (&self.hub.peers, self.hub.share().tenants());
        let state = format!(
            "{}/{}",
            member.uid().unwrap_or_default(),
            member.metadata.generation.unwrap_or(0)
        );
        let own = resident.stay(member);
        peers.post(&tenants, |it| it.stays.insert(name.clone(), (state.clone(), own.clone())));
        let Some(rest) = self.hub.member_names().and_then(|all| peers.rest(&tenants, all.iter()))
        else {
            return Stay::Undecided;
        };
        let theirs = rest.iter().map(|it| {
            it.stays.get(name).filter(|it| it.0 == state).map_or(Stay::Undecided, |it| it.1.clone())
        });
        [own].into_iter().chain(theirs).find(|it| *it != Stay::Over).unwrap_or(Stay::Over)
    }

    /// Brings the member's entry in the registry up to date. It writes nothing. With
    /// `unrecorded`, an identity counts before its status holds it.
    fn connect(
        &self,
        name: &ClusterName,
        member: &MemberCluster,
        unrecorded: bool,
    ) -> (Arc<Cluster>, Admission) {
        let cluster = self.link(name, member);
        cluster.suspend(member.spec.suspend);
        let (hub, members) = (&self.hub.installation.hub, self.hub.members.all());
        let admission = admission::decide(member, cluster.found().as_ref(), hub, &members);
        // The hub stays open whatever its record says, or nothing could be reported.
        if !name.is_hub() {
            cluster.admit(admission.for_registry(unrecorded));
        }
        (cluster, admission)
    }

    /// The member's entry in the registry, on its current credentials.
    fn link(&self, name: &ClusterName, member: &MemberCluster) -> Arc<Cluster> {
        let registry = &self.hub.registry;
        let Some(secret) = member.secret().filter(|_| !name.is_hub()) else {
            return registry.hub().clone();
        };
        let is_labelled = secret.namespace == self.hub.namespace
            && (self.labelled.freshness() == Freshness::Pending
                || self.labelled.get(&secret).is_some());
        let watch = (!is_labelled).then(|| {
            let (namespace, name) = (secret.namespace.to_string(), secret.name.to_string());
            let one = Selection { namespace, name, ..Selection::all(Gvk::of::<Secret>()) };
            self.secrets.start(registry.hub(), one)
        });
        let link = Link { uid: member.uid(), secret: secret.clone(), watch };
        let watch = link.watch.clone().unwrap_or_else(|| self.labelled.clone());
        let old = self.links.lock().insert(name.clone(), link);
        let known = old.filter(|old| old.uid == member.uid()).and_then(|_| registry.get(name));
        let cluster = known.unwrap_or_else(|| registry.add(name));
        if let Some(credentials) = credentials(member, &secret, &watch, &self.hub.leeway) {
            cluster.connect(credentials);
        }
        cluster
    }

    fn unlink(&self, name: &ClusterName) {
        if self.links.lock().remove(name).is_some() {
            self.hub.registry.remove(name);
            tracing::info!(cluster = %name, "a cluster left");
        }
    }
}

/// `None` while the Secret is not known.
fn credentials(
    member: &MemberCluster,
    name: &ObjectName,
    watch: &Watch<ClusterSecret>,
    leeway: &Leeway,
) -> Option<Result<Credentials, Fault>> {
    let missing =
        |why| Some(Err(Fault::new(Reason::SecretMissing, format!("the Secret {name} {why}"))));
    match (watch.freshness(), watch.get(name)) {
        (_, Some(secret)) => Some(secret.credentials(&member.spec, leeway)),
        (Freshness::Synced, None) => missing("does not exist".into()),
        (Freshness::Failed(fault), None) => missing(format!("cannot be read: {}", fault.message)),
        (Freshness::Pending, None) => None,
    }
}
