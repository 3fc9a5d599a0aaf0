//! The Secrets that Weir keeps for itself in its namespace: the key of the domains' tokens, ACME
//! accounts, and certificates. Their names, labels and entries are a stored format.

pub mod record;

use std::{
    collections::BTreeMap,
    sync::{Arc, OnceLock},
};

use k8s_openapi::{ByteString, api::core::v1::Secret};
use serde_json::{Value, json};

use self::record::Record;
use super::Hub;
use crate::{
    api::id::{ClusterName, Gvk, ObjectName},
    cluster::{ApiError, Client, Mandate, client::Detail, discovery::Served},
    plan::{certificate::Certificate, marks::Installation},
    runtime::{
        cache::Event,
        watch::{Selection, Watch, Watches},
    },
};

/// Its value is the installation's name.
const VAULT: &str = "weir.dev/vault";
/// On a certificate: the upstream that it is for.
const TENANT: &str = "weir.dev/tenant";

pub const CHAIN: &str = "tls.crt";
pub const KEY: &str = "tls.key";
pub const RECORD: &str = "record.json";

pub struct Vault {
    hub: Arc<Hub>,
    watches: Watches<Stored>,
    /// A hub without classes has none.
    watch: OnceLock<Arc<Watch<Stored>>>,
}

#[derive(Default)]
pub struct Stored {
    uid: String,
    version: String,
    pub tenant: Option<ClusterName>,
    pub entries: BTreeMap<String, Vec<u8>>,
    pub certificate: Option<Certificate>,
    pub record: Record,
}

/// What planners read of the vault.
pub trait Contents {
    fn get(&self, name: &str) -> Option<Arc<Stored>>;
    fn of_tenant(&self, tenant: &ClusterName) -> Vec<Arc<Stored>>;
}

/// Those by which a Secret is in the vault. One with a tenant is a certificate.
pub fn labels(installation: &Installation, tenant: Option<&ClusterName>) -> Value {
    let mut labels = json!({VAULT: &*installation.name});
    if let Some(tenant) = tenant {
        labels[TENANT] = tenant.as_str().into();
    }
    labels
}

impl Stored {
    pub fn of(Secret { metadata, data, .. }: Secret) -> Self {
        let entries = data.into_iter().flatten().map(|(key, ByteString(value))| (key, value));
        let entries: BTreeMap<_, _> = entries.collect();
        let pair = entries.get(CHAIN).zip(entries.get(KEY));
        let record = entries.get(RECORD).and_then(|it| serde_json::from_slice(it).ok());
        Self {
            uid: metadata.uid.unwrap_or_default(),
            version: metadata.resource_version.unwrap_or_default(),
            tenant: metadata.labels.and_then(|it| ClusterName::new(it.get(TENANT)?)),
            certificate: pair.and_then(|(chain, key)| Certificate::read(chain, key).ok()),
            record: record.unwrap_or_default(),
            entries,
        }
    }

    pub fn text(&self, key: &str) -> Option<&str> {
        str::from_utf8(self.entries.get(key)?).ok()
    }
}

impl Vault {
    pub fn new(hub: &Arc<Hub>) -> Arc<Self> {
        let watches = Watches::new(Detail::Whole, |raw| {
            serde_json::from_str(raw.json).map(|it| Some(Stored::of(it)))
        });
        Arc::new(Self { hub: hub.clone(), watches, watch: OnceLock::new() })
    }

    pub fn open(&self) -> &Arc<Watch<Stored>> {
        self.watch.get_or_init(|| {
            let Hub { namespace, installation, registry, .. } = &*self.hub;
            let (namespace, labels) =
                (namespace.to_string(), format!("{VAULT}={}", installation.name));
            self.watches.start(
                registry.hub(),
                Selection { namespace, labels, ..Selection::all(Gvk::of::<Secret>()) },
            )
        })
    }

    pub fn subscribe(&self, listener: impl Fn(&Event<Stored>) + Send + Sync + 'static) {
        self.watches.subscribe(listener);
    }

    pub fn all(&self) -> Vec<(ObjectName, Arc<Stored>)> {
        self.watch.get().map(|it| it.all()).unwrap_or_default()
    }

    /// The hub's client, while `mandate` is valid and the vault is as the hub has it.
    pub fn writer(&self, mandate: &Mandate) -> Option<Client> {
        self.watch.get()?.readiness().ok().filter(|_| mandate.is_valid())?;
        self.hub.registry.hub().writer(mandate)
    }

    /// Sets `entries`, if the Secret is still as `old` has it, or is still absent. `None` removes one.
    pub async fn write(
        &self,
        client: &Client,
        (name, tenant): (&str, Option<&ClusterName>),
        old: Option<&Stored>,
        entries: &[(&str, Option<&[u8]>)],
    ) -> Result<Arc<Stored>, ApiError> {
        let (served, place) = (Served::of::<Secret>(), self.place(name));
        let entry = |(key, value): &(&str, Option<&[u8]>)| {
            ((*key).to_owned(), json!(value.map(|it| ByteString(it.into()))))
        };
        let mut data: serde_json::Map<_, _> = entries.iter().map(entry).collect();
        let labels = labels(&self.hub.installation, tenant);
        let reply = if let Some(old) = old {
            let changes = json!({"metadata": {"resourceVersion": old.version, "labels": labels}, "data": data});
            client.merge(&served.object(&place), &changes).await
        } else {
            data.retain(|_, value| !value.is_null());
            // With this type, cert-manager can take a certificate over.
            let kind = if tenant.is_some() { "kubernetes.io/tls" } else { "Opaque" };
            for key in [CHAIN, KEY].into_iter().filter(|_| tenant.is_some()) {
                data.entry(key).or_insert("".into());
            }
            let metadata = json!({"name": name, "labels": labels});
            let secret = json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "type": kind, "data": data});
            client.create(&served.collection(&place.namespace), &secret, false).await
        };
        let reply = reply.map_err(|it| it.redacted_for(&served.gvk.kind))?;
        self.open().put(&reply);
        crate::cluster::client::decode(&reply).map(|it| Arc::new(Stored::of(it)))
    }

    pub async fn delete(&self, client: &Client, name: &str, old: &Stored) -> Result<(), ApiError> {
        client
            .delete(&Served::of::<Secret>().object(&self.place(name)), &old.uid, &old.version)
            .await
    }

    /// Any Secret in Weir's namespace, read live.
    pub async fn read(&self, client: &Client, name: &str) -> Result<Option<Stored>, ApiError> {
        Ok(client.find(&Served::of::<Secret>(), &self.place(name)).await?.map(Stored::of))
    }

    fn place(&self, name: &str) -> ObjectName {
        ObjectName::new(&self.hub.namespace, name)
    }
}

impl Contents for Vault {
    fn get(&self, name: &str) -> Option<Arc<Stored>> {
        self.watch.get()?.get(&self.place(name))
    }

    fn of_tenant(&self, tenant: &ClusterName) -> Vec<Arc<Stored>> {
        self.all()
            .into_iter()
            .map(|(_, it)| it)
            .filter(|it| it.tenant.as_ref() == Some(tenant))
            .collect()
    }
}
