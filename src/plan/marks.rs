//! The labels and annotations that make an object a copy. They are a stored format: every later
//! release must recognise them.

use std::{collections::BTreeSet, fmt, sync::Arc};

use serde_json::Value;

use super::{Origin, Owner, OwnerKind, Tenancy};
use crate::api::{
    digest,
    id::{ClusterId, ClusterName, Kind, ObjectName, ObjectRef},
    selector::Labels,
};

/// Every key of Weir's starts with this.
pub const PREFIX: &str = "weir.dev/";

/// Of [`Installation::hold`].
pub const HOLD_PREFIX: &str = "weir.dev/held-";

pub const MANAGED_BY: &str = "weir.dev/managed-by";
const SOURCE_CLUSTER: &str = "weir.dev/source-cluster";

const SOURCE: &str = "weir.dev/source";
const SOURCE_CLUSTER_ID: &str = "weir.dev/source-cluster-id";
const HUB_ID: &str = "weir.dev/hub-id";
const OWNER: &str = "weir.dev/owner";
const COPY: &str = "weir.dev/copy";
pub const DIGEST: &str = "weir.dev/digest";
/// On a copy that visits a namespace, and is no reason for that to stay.
const GUEST: &str = "weir.dev/guest";
/// Our items of a list that the edge adds to, as JSON.
const OWN_ITEMS: &str = "weir.dev/own-items";
/// What a copy relies on, and what therefore has to outlast it: words with commas between.
pub const USES: &str = "weir.dev/uses";
/// The decision that placed a copy: its epoch, its basis and its edges.
pub const PLACEMENT: &str = "weir.dev/placement";
/// The replicas that a copy was given of those that are divided.
pub const SHARE: &str = "weir.dev/share";
/// A hash of what a copy holds, without its placement and its share of the replicas.
pub const REVISION: &str = "weir.dev/revision";
/// A [`StepMark`].
pub const STEP: &str = "weir.dev/step";
/// In a pod template: a hash of all that an add-on restarts it for.
pub const RESTART: &str = "weir.dev/restart";

/// The step of an add-on that made a copy, and how that is to go once the step may be no more.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct StepMark {
    pub id: Arc<str>,
    pub keeps: bool,
    /// It has a `deleteWhen`.
    pub is_guarded: bool,
}

impl StepMark {
    pub fn parse(text: &str) -> Self {
        let has = |flag| text.split(',').skip(1).any(|it| it == flag);
        let id = text.split(',').next().unwrap_or_default().into();
        Self { id, keeps: has("keep"), is_guarded: has("guarded") }
    }
}

impl fmt::Display for StepMark {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let flag = |is_set, word| if is_set { word } else { "" };
        write!(f, "{}{}{}", self.id, flag(self.keeps, ",keep"), flag(self.is_guarded, ",guarded"))
    }
}

/// One Weir. Two on the same edge leave each other's copies alone.
#[derive(Clone, Debug)]
pub struct Installation {
    pub name: Arc<str>,
    pub hub: ClusterId,
    hold: Arc<str>,
}

/// Where a copy comes from, and for whom.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Provenance {
    pub owner: Owner,
    pub source: ObjectRef,
    pub source_id: ClusterId,
}

impl Provenance {
    pub fn origin(&self) -> Origin {
        Origin { by: self.owner.kind, source: self.source.clone() }
    }

    /// Whether Weir could have written this on an object of `kind` in `cluster`. A tenant can forge
    /// the marks of what a class publishes to them, so those count only for that tenant.
    pub fn is_credible(&self, cluster: &ClusterName, kind: &Kind) -> bool {
        let is_class = matches!(self.owner.kind, OwnerKind::EdgeClass | OwnerKind::NetworkClass);
        let source = match (kind.group(), kind.name()) {
            ("weir.dev", "Domain") => kind.name(),
            ("apiextensions.k8s.io", "CustomResourceDefinition") if is_class => kind.name(),
            ("gateway.networking.k8s.io", "GatewayClass") if is_class => "EdgeClass",
            _ => return true,
        };
        is_class && self.source.cluster == *cluster && self.source.kind.name() == source
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Marks {
    pub from: Provenance,
    /// Of all that Weir wrote, the other marks included.
    pub digest: Box<str>,
}

impl Installation {
    pub fn new(name: &str, hub: ClusterId) -> Self {
        let hold = format!("{HOLD_PREFIX}{}", digest::hash(format!("{name}/{hub}").as_bytes(), 4));
        Self { name: name.into(), hub, hold: hold.into() }
    }

    /// The finalizer on a source whose deletion waits for its copies, and the label by which
    /// such sources are found again.
    pub fn hold(&self) -> &str {
        &self.hold
    }

    /// Selects the objects that may be our copies.
    pub fn label_query(&self) -> String {
        format!("{MANAGED_BY}={}", self.name)
    }

    /// Selects the copies from these upstreams.
    pub fn upstream_query(upstreams: &BTreeSet<ClusterName>) -> String {
        let names: Vec<_> = upstreams.iter().map(ClusterName::as_str).collect();
        if names.is_empty() {
            format!("!{MANAGED_BY}")
        } else {
            format!("{SOURCE_CLUSTER} in ({})", names.join(","))
        }
    }

    /// Sets all marks but the digest.
    pub(super) fn mark(
        &self,
        body: &mut Value,
        kind: &Kind,
        name: &ObjectName,
        from: &Provenance,
        own_items: &[Value],
        tenancy: Tenancy,
    ) {
        let labels = &mut body["metadata"]["labels"];
        labels[MANAGED_BY] = Value::from(&*self.name);
        labels[SOURCE_CLUSTER] = from.source.cluster.as_str().into();
        let annotations = &mut body["metadata"]["annotations"];
        annotations[SOURCE] = address(&from.source.kind, &from.source.name).into();
        annotations[SOURCE_CLUSTER_ID] = from.source_id.to_string().into();
        annotations[HUB_ID] = self.hub.to_string().into();
        annotations[OWNER] = from.owner.to_string().into();
        annotations[COPY] = address(kind, name).into();
        if tenancy == Tenancy::Guest {
            annotations[GUEST] = "true".into();
        }
        if !own_items.is_empty() {
            annotations[OWN_ITEMS] = Value::from(own_items).to_string().into();
        }
    }

    /// The marks of an object, if it is our copy. One that was cloned from a copy, or inherited
    /// its labels or annotations, has another kind or name than they say, and is not.
    pub fn recognise(
        &self,
        kind: &Kind,
        name: &ObjectName,
        labels: &Labels,
        annotations: &Labels,
    ) -> Option<Marks> {
        if *labels.get(MANAGED_BY)? != *self.name
            || ClusterId::new(annotations.get(HUB_ID)?) != self.hub
            || *annotations.get(COPY)? != address(kind, name)
        {
            return None;
        }
        let (source_kind, source_name) = annotations.get(SOURCE)?.split_once('/')?;
        let (namespace, source_name) = source_name.split_once('/').unwrap_or(("", source_name));
        let source_kind = Some(Kind::parse(source_kind)).filter(|it| it != kind);
        let mut source_name = ObjectName::new(namespace, source_name);
        if source_name.name == name.name {
            source_name.name = name.name.clone();
        }
        let from = Provenance {
            owner: Owner::parse(annotations.get(OWNER)?)?,
            source: ObjectRef {
                cluster: ClusterName::new(labels.get(SOURCE_CLUSTER)?)?,
                kind: source_kind.unwrap_or_else(|| kind.clone()),
                name: source_name,
            },
            source_id: ClusterId::new(annotations.get(SOURCE_CLUSTER_ID)?),
        };
        // A copy whose digest was taken off is still ours, and out of date.
        Some(Marks { from, digest: annotations.get(DIGEST).map_or("", String::as_str).into() })
    }
}

pub fn is_guest(annotations: &Labels) -> bool {
    annotations.contains_key(GUEST)
}

/// Whether some Weir, this or another, has made this very object.
pub fn is_any_copy(kind: &Kind, name: &ObjectName, labels: &Labels, annotations: &Labels) -> bool {
    labels.contains_key(MANAGED_BY) && annotations.get(COPY) == Some(&address(kind, name))
}

/// The items of its shared list that Weir last wrote to a copy.
pub fn own_items(annotations: &Labels) -> Vec<Value> {
    annotations.get(OWN_ITEMS).and_then(|json| serde_json::from_str(json).ok()).unwrap_or_default()
}

/// `Kind.group/namespace/name`. No part can hold a slash.
fn address(kind: &Kind, name: &ObjectName) -> String {
    format!("{kind}/{name}")
}

/// The changes to a source's metadata that put the finalizer `mark` among its others, or take it off.
/// By the label that comes and goes with it the source is found again, whatever has become of the
/// labels that selected it.
pub fn holding(mark: &str, finalizers: &[String], held: bool) -> serde_json::Value {
    let others = finalizers.iter().map(String::as_str).filter(|it| *it != mark);
    let finalizers: Vec<_> = others.chain(held.then_some(mark)).collect();
    serde_json::json!({"finalizers": finalizers, "labels": {mark: held.then_some("")}})
}

#[cfg(test)]
pub mod tests {
    use serde_json::{from_value, json};

    use super::*;
    use crate::plan::{Handling, Wanted};

    pub fn installation() -> Installation {
        Installation::new("weir", ClusterId::new("hub-uid"))
    }

    fn sealed() -> Wanted {
        let kind = Kind::new("apps", "Deployment");
        let acme = ClusterName::new("acme").unwrap();
        let from = Provenance {
            owner: Owner::mirror("shop"),
            source: ObjectRef::new(&acme, &kind, &ObjectName::new("shop", "web")),
            source_id: ClusterId::new("acme-uid"),
        };
        let (body, name) = (json!({"spec": {"replicas": 2}}), ObjectName::new("edge-ns", "web"));
        Wanted::seal(body, kind.at("v1"), name, from, Handling::default(), &installation())
    }

    #[test]
    fn marks_in_a_tenant_speak_for_that_tenant_and_that_kind_alone() {
        let [acme, globex] = ["acme", "globex"].map(|it| ClusterName::new(it).unwrap());
        let (domain, class) =
            (Kind::new("weir.dev", "Domain"), Owner::parse("EdgeClass/a").unwrap());
        let is_credible = |owner: &Owner, cluster, kind: &Kind| {
            let source = ObjectRef::new(cluster, kind, &ObjectName::new("shop", "a"));
            Provenance { owner: owner.clone(), source, source_id: ClusterId::new("uid") }
                .is_credible(&acme, &domain)
        };
        assert!(is_credible(&class, &acme, &domain));
        assert!(!is_credible(&class, &globex, &domain));
        assert!(!is_credible(&class, &acme, &Kind::new("gateway.networking.k8s.io", "Gateway")));
        assert!(!is_credible(&Owner::mirror("a"), &acme, &domain));
    }

    #[test]
    fn the_stored_format_does_not_change() {
        assert_eq!(installation().hold(), "weir.dev/held-2803c979");
        assert_eq!(
            sealed().body().unwrap()["metadata"],
            json!({
                "name": "web",
                "namespace": "edge-ns",
                "labels": {"weir.dev/managed-by": "weir", "weir.dev/source-cluster": "acme"},
                "annotations": {
                    "weir.dev/source": "Deployment.apps/shop/web",
                    "weir.dev/source-cluster-id": "acme-uid",
                    "weir.dev/hub-id": "hub-uid",
                    "weir.dev/owner": "Mirror/shop",
                    "weir.dev/copy": "Deployment.apps/edge-ns/web",
                    "weir.dev/digest": "821847f00444425b623dbba166512e12",
                },
            })
        );
    }

    #[test]
    fn only_the_very_object_of_this_installation_is_a_copy() {
        let wanted = sealed();
        let metadata = &wanted.body().unwrap()["metadata"];
        let labels = from_value(metadata["labels"].clone()).unwrap();
        let annotations = from_value(metadata["annotations"].clone()).unwrap();
        let read = |by: Installation, kind, name| by.recognise(kind, name, &labels, &annotations);
        let (kind, name) = (&wanted.gvk.kind, &wanted.name);
        let (child, clone) = (Kind::new("apps", "ReplicaSet"), ObjectName::new("edge-ns", "web-2"));

        assert_eq!(read(installation(), kind, name).as_ref(), Some(&wanted.marks));
        assert_eq!(read(installation(), &child, name), None);
        assert_eq!(read(installation(), kind, &clone), None);
        assert_eq!(read(Installation { name: "other".into(), ..installation() }, kind, name), None);
        assert_eq!(
            read(Installation { hub: ClusterId::new("x"), ..installation() }, kind, name),
            None
        );
    }
}
