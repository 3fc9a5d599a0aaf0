//! The hub's records, read live by the commands that change who is a member.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use anyhow::{Context, anyhow};
use http::StatusCode;
use k8s_openapi::api::core::v1::Secret;
use kube::{Resource, ResourceExt, core::PartialObjectMeta};
use serde::de::DeserializeOwned;
use tokio::time::{Instant, sleep};

use super::hub::HubArgs;
use crate::{
    api::{
        INSTALL_CRDS,
        id::{ClusterId, ClusterName, ObjectName},
        member::{JOINED_ID, MemberCluster, MemberClusterSpec, REGISTER_LABEL},
    },
    cluster::{ApiError, Client, client::Detail, discovery::Served, health, kubeconfig::Leeway},
    plan::source::Envelope,
    reconcile::membership::secret::ClusterSecret,
};

/// How often a command looks at what it waits for.
pub const POLL: Duration = Duration::from_millis(200);

/// How often a patch may lose a race with another writer.
const ATTEMPTS: u32 = 10;

pub struct Identities(BTreeMap<String, ClusterId>);

impl Identities {
    pub fn of(&self, name: &str) -> Option<&ClusterId> {
        self.0.get(name)
    }

    /// A name for the cluster `id`, other than `name`.
    pub fn alias(&self, id: &ClusterId, name: &str) -> Option<&str> {
        self.0.iter().find(|(other, it)| *it == id && *other != name).map(|(other, _)| &**other)
    }
}

pub struct Office {
    pub client: Client,
    pub id: ClusterId,
}

impl Office {
    pub async fn open(hub: &HubArgs) -> anyhow::Result<Self> {
        let client = health::dial(Arc::new(hub.config().await?)).await?;
        let id = identify(&client, "the hub").await?;
        Ok(Self { client, id })
    }

    pub async fn all<K>(&self) -> anyhow::Result<Vec<K>>
    where
        K: Resource<DynamicType = ()> + DeserializeOwned,
    {
        list(&self.client).await?.ok_or_else(no_crds)
    }

    pub async fn member(&self, name: &ClusterName) -> anyhow::Result<Option<MemberCluster>> {
        let (served, place) = (Served::of::<MemberCluster>(), ObjectName::global(name.as_str()));
        let found = self.client.find(&served, &place).await;
        found.with_context(|| format!("cannot get the MemberCluster {name}"))
    }

    /// Which cluster each name stands for: as pinned or, before that, as `weir join` found it.
    pub async fn identities(
        &self,
        namespace: &str,
        members: &[MemberCluster],
    ) -> anyhow::Result<Identities> {
        let (path, query) =
            (Served::of::<Secret>().collection(namespace), [("labelSelector", REGISTER_LABEL)]);
        let secrets = self.client.all::<PartialObjectMeta>(&path, &query, Detail::Metadata).await;
        let secrets = secrets.with_context(|| format!("cannot list the Secrets in {namespace}"))?;
        let joined = secrets.iter().filter_map(|it| {
            Some((it.name_any(), ClusterId::new(it.annotations().get(JOINED_ID)?)))
        });
        let pinned = members.iter().filter_map(|it| Some((it.name_any(), it.pinned_id()?.clone())));
        Ok(Identities(joined.chain(pinned).collect()))
    }

    /// By a list, which is all that the controller's own role allows.
    pub async fn secret(&self, place: &ObjectName) -> anyhow::Result<Option<ClusterSecret>> {
        let path = Served::of::<Secret>().collection(&place.namespace);
        let query = [("fieldSelector", &*format!("metadata.name={}", place.name))];
        let found = self.client.all::<Secret>(&path, &query, Detail::Whole).await;
        Ok(found.with_context(|| format!("cannot read the Secret {place}"))?.pop().map(Into::into))
    }
}

/// The hub's records of one kind. `None` if its CRD is not there.
pub async fn list<K>(hub: &Client) -> anyhow::Result<Option<Vec<K>>>
where
    K: Resource<DynamicType = ()> + DeserializeOwned,
{
    match hub.all(&Served::of::<K>().collection(""), &[], Detail::Whole).await {
        Err(error) if error.code() == Some(StatusCode::NOT_FOUND) => Ok(None),
        all => all.map(Some).with_context(|| format!("cannot list {}s on the hub", K::kind(&()))),
    }
}

pub fn no_crds() -> anyhow::Error {
    anyhow!("this cluster lacks Weir's CRDs: check that it is the hub, or {INSTALL_CRDS}")
}

/// Who answers, with words for each way in which an administrator's kubeconfig can fail.
pub async fn identify(client: &Client, what: &str) -> anyhow::Result<ClusterId> {
    health::identity(client).await.map_err(|error| match error.code() {
        Some(StatusCode::UNAUTHORIZED) => {
            anyhow!("{what} does not accept the kubeconfig's credentials")
        }
        Some(StatusCode::FORBIDDEN) => anyhow!("this needs an administrator of {what}: {error}"),
        _ => anyhow!("cannot reach {what}: {error}"),
    })
}

/// Repeats `check` until it succeeds, for as long as a cluster's own controllers take to react.
pub async fn soon<T>(check: impl AsyncFn() -> anyhow::Result<T>) -> anyhow::Result<T> {
    let deadline = Instant::now() + Duration::from_secs(15);
    loop {
        match check().await {
            Err(_) if Instant::now() < deadline => sleep(POLL).await,
            outcome => return outcome,
        }
    }
}

/// Connects to a member as the controller does. Also gives the identity of whoever answers.
pub async fn reach(
    secret: &ClusterSecret,
    member: &MemberClusterSpec,
    leeway: &Leeway,
) -> anyhow::Result<(Client, ClusterId)> {
    let client = health::dial(Arc::new(secret.credentials(member, leeway)?.config())).await?;
    let id = health::identity(&client).await?;
    Ok((client, id))
}

/// Takes `mark` off an object's finalizers and labels, and leaves all others.
pub async fn unmark(
    client: &Client,
    served: &Served,
    name: &ObjectName,
    mark: &str,
) -> Result<(), ApiError> {
    let attempt = async || {
        let Some(Envelope { metadata }) = client.find(served, name).await? else { return Ok(()) };
        let changes = crate::plan::marks::holding(mark, &metadata.finalizers, false);
        client.amend(&served.object(name), &metadata.resource_version, changes).await.map(drop)
    };
    let mut attempts = 1;
    loop {
        match attempt().await {
            Err(error) if error.is_absent(&name.name) => return Ok(()),
            Err(error) if error.is_conflict() && attempts < ATTEMPTS => attempts += 1,
            outcome => return outcome.map_err(|error| error.redacted_for(&served.gvk.kind)),
        }
    }
}
