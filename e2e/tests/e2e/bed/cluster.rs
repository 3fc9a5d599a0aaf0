//! A control plane, as one test sees it.

use anyhow::{Result, ensure};
use futures::future::try_join_all;
use http::Method;
use ring::digest::{SHA256, digest};
use serde_json::{Value, json};
use testbed::{Client, Payload, Plane, User, Write, eventually, hub, text_at};

use super::{
    Space,
    objects::{CLUSTER_ROLE, CLUSTER_ROLE_BINDING, Kind, POOL, SERVICE_ACCOUNT, definition},
    unique,
};

#[derive(Clone)]
pub struct Cluster {
    pub name: &'static str,
    pub plane: &'static Plane,
    /// The test's own, as the administrator.
    pub client: Client,
    /// Who Weir is here.
    pub user: User,
}

/// A `ServiceAccount` with a `ClusterRole` of the same name.
pub struct Account {
    pub name: String,
    pub kubeconfig: String,
    /// When the token ends.
    pub expires_at: Value,
}

impl Cluster {
    pub fn new(plane: &'static Plane, user: User) -> Self {
        Self { name: plane.name(), plane, client: plane.client(), user }
    }

    pub fn kubeconfig(&self) -> String {
        self.plane.kubeconfig(self.user)
    }

    /// The cluster-scoped objects.
    pub fn root(&self) -> Space {
        self.space("")
    }

    pub fn space(&self, namespace: &str) -> Space {
        Space { cluster: self.name, client: self.client.clone(), name: namespace.to_owned() }
    }

    pub async fn create_space(&self, namespace: &str) -> Result<Space> {
        self.client.ensure_namespace(namespace).await?;
        Ok(self.space(namespace))
    }

    /// The namespace here that the mode `Isolated` gives to `source`, whose name must be short.
    pub fn isolated(&self, source: &Space) -> Space {
        let Space { cluster, name, .. } = source;
        let hash = digest(&SHA256, format!("{cluster}/{name}").as_bytes());
        let hash = hash.as_ref()[..6].iter().fold(0, |all, byte| all << 8 | u64::from(*byte));
        self.space(&format!("{cluster}-{name}-{hash:012x}"))
    }

    /// Removes every object of every kind that a CRD defines.
    pub async fn purge_custom(&self) -> Result<()> {
        let purge = async |(api_version, kind): (String, String)| {
            self.root().purge(Kind::new(api_version.leak(), kind.leak())).await
        };
        try_join_all(self.client.custom_kinds().await?.into_iter().map(purge)).await.map(drop)
    }

    /// All that Weir, and then its commands, have asked to change here, refusals and dry runs included.
    pub fn writes(&self) -> Result<Vec<Write>> {
        Ok([self.plane.writes(self.user)?, self.plane.writes(self.user.operator())?].concat())
    }

    /// How many of [`Self::writes`] were for objects of this name.
    pub fn writes_to(&self, name: &str) -> Result<usize> {
        Ok(self.writes()?.iter().filter(|write| write.name == name).count())
    }

    /// Waits until the audit log, which trails the watches, has exactly this many.
    pub async fn has_writes_to(&self, name: &str, wanted: usize) -> Result<()> {
        let what = format!("{} logs the writes to {name}", self.name);
        let count = eventually(&what, || async {
            let count = self.writes_to(name)?;
            ensure!(count >= wanted, "it has {count} of {wanted}");
            Ok(count)
        });
        ensure!(count.await? == wanted, "{} saw {:#?}", self.name, self.writes()?);
        Ok(())
    }

    /// Serves a custom kind, whose `spec.size` may be at most `largest`.
    pub async fn define(&self, kind: Kind, largest: u32) -> Result<()> {
        hub::install_crds(&self.client, &definition(kind, largest).to_string()).await
    }

    pub async fn define_pools(&self) -> Result<()> {
        let mut crd = definition(POOL, 1000);
        let version = &mut crd["spec"]["versions"][0];
        version["subresources"]["scale"] =
            json!({"specReplicasPath": ".spec.size", "statusReplicasPath": ".status.members"});
        version["schema"]["openAPIV3Schema"]["properties"]["spec"]["properties"]["template"] =
            json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true});
        hub::install_crds(&self.client, &crd.to_string()).await
    }

    /// Makes an identity that has only these rights.
    pub async fn account(&self, rules: Value) -> Result<Account> {
        let name = unique("account");
        self.space("default").put(SERVICE_ACCOUNT, &name, json!({})).await?;
        self.root().put(CLUSTER_ROLE, &name, json!({"rules": rules})).await?;
        let binding = json!({
            "roleRef": {"kind": "ClusterRole", "name": name},
            "subjects": [{"kind": "ServiceAccount", "namespace": "default", "name": name}],
        });
        self.root().put(CLUSTER_ROLE_BINDING, &name, binding).await?;
        self.log_in("default", name).await
    }

    /// Gets a token for a service account that exists.
    pub async fn log_in(&self, namespace: &str, name: String) -> Result<Account> {
        let path = format!("/api/v1/namespaces/{namespace}/serviceaccounts/{name}/token");
        let request = json!({"spec": {"expirationSeconds": 7200}});
        let reply = self.client.request(Method::POST, &path, Some(Payload::Json(&request))).await?;
        let reply = reply.success()?;
        let token = text_at(&reply, "/status/token")?;
        Ok(Account {
            name,
            kubeconfig: self.kubeconfig().replace(&self.plane.token(self.user), token),
            expires_at: reply["status"]["expirationTimestamp"].clone(),
        })
    }
}
