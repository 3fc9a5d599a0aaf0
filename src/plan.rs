//! What planners say, and the pure code that they share. Nothing here does I/O.
//!
//! A [`Plan`] is all the copies that should exist for one [`Origin`]. Each is a [`Wanted`]: a
//! finished object that carries Weir's marks.

pub mod hollow;
pub mod kinds;
pub mod marks;
pub mod names;
pub mod render;
pub mod shape;
pub mod source;
pub mod status;

use std::{collections::BTreeSet, fmt, sync::Arc};

use serde_json::Value;

use self::{
    marks::{Installation, Marks, Provenance},
    shape::Shape,
};
use crate::{
    api::id::{ClusterId, ClusterName, Gvk, ObjectName, ObjectRef},
    runtime::watch::Unready,
};

/// The kinds of object that own copies. Each has a reconciler.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum OwnerKind {
    Mirror,
}

/// The object on the hub that a copy exists for.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Owner {
    pub kind: OwnerKind,
    pub name: Arc<str>,
}

impl Owner {
    pub fn mirror(name: &str) -> Self {
        Self { kind: OwnerKind::Mirror, name: name.into() }
    }

    pub fn parse(text: &str) -> Option<Self> {
        text.strip_prefix("Mirror/").map(Self::mirror)
    }
}

impl fmt::Display for Owner {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}/{}", self.kind, self.name)
    }
}

/// The key of a plan: one source, as one reconciler sees it. It leaves out the owner's name, so
/// that a copy can pass from one owner to another without being deleted.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Origin {
    pub by: OwnerKind,
    pub source: ObjectRef,
}

/// What an input says about one object.
#[derive(Clone, Debug)]
pub enum Known<T> {
    Present(T),
    Absent,
    /// An answer is on its way.
    Pending,
    /// No answer is to be had for now.
    Unavailable,
}

impl<T> Known<T> {
    pub fn and_then<U>(self, next: impl FnOnce(T) -> Known<U>) -> Known<U> {
        match self {
            Self::Present(found) => next(found),
            Self::Absent => Known::Absent,
            Self::Pending => Known::Pending,
            Self::Unavailable => Known::Unavailable,
        }
    }

    /// The first that is present. It is absent only if all of them are.
    pub fn first(all: impl Iterator<Item = Self>) -> Self {
        let mut none = Self::Absent;
        for known in all {
            match (&known, &none) {
                (Self::Present(_), _) => return known,
                (Self::Absent, _) | (_, Self::Pending) => {}
                _ => none = known,
            }
        }
        none
    }
}

impl<T> From<Option<T>> for Known<T> {
    fn from(found: Option<T>) -> Self {
        found.map_or(Self::Absent, Self::Present)
    }
}

impl<T> From<&Unready> for Known<T> {
    fn from(unready: &Unready) -> Self {
        match unready {
            Unready::Pending => Self::Pending,
            Unready::Failed(_) => Self::Unavailable,
        }
    }
}

#[derive(Debug)]
pub struct Plan {
    /// The identity of the source's cluster. Copies from any other are not this plan's.
    pub source_id: ClusterId,
    pub wanted: Vec<(ClusterName, Arc<Wanted>)>,
    /// Owners whose wishes are unknown. Their copies stay exactly as they are.
    pub held: BTreeSet<Owner>,
    /// The owners that exist. A copy of any other is never deleted.
    pub owners: Arc<BTreeSet<Owner>>,
}

impl Plan {
    pub fn wants(&self, place: &ObjectRef) -> bool {
        self.wanted.iter().any(|(cluster, wanted)| {
            *cluster == place.cluster && wanted.name == place.name && wanted.gvk.kind == place.kind
        })
    }

    /// Whether the plan may remove a copy with these marks, if it does not want it.
    pub fn answers_for(&self, from: &Provenance) -> bool {
        from.source_id == self.source_id
            && self.owners.contains(&from.owner)
            && !self.held.contains(&from.owner)
    }
}

/// How a copy gets on with namespaces that Weir did not make.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tenancy {
    /// It may live in one.
    Shared,
    /// It lives only in one that Weir made for its upstream.
    Isolated,
    /// It is a namespace that only has to be there, so any of its name will do.
    Implied,
}

/// A copy as it should be. It is the same on every edge that wants it.
#[derive(Debug)]
pub struct Wanted {
    pub gvk: Gvk,
    pub name: ObjectName,
    pub marks: Marks,
    pub tenancy: Tenancy,
    pub shape: Shape,
    /// Our items of the kind's shared list.
    pub own_items: Vec<Value>,
    /// As text, which takes a tenth of the memory while it waits.
    json: Box<str>,
}

impl Wanted {
    /// Names and marks `body`.
    pub fn seal(
        mut body: Value,
        gvk: Gvk,
        name: ObjectName,
        from: Provenance,
        tenancy: Tenancy,
        installation: &Installation,
    ) -> Self {
        let shared = kinds::of(&gvk.kind).shared_list;
        let own_items =
            shared.and_then(|field| body[field].as_array().cloned()).unwrap_or_default();
        body["apiVersion"] = gvk.api_version().into();
        body["kind"] = gvk.kind.name().into();
        body["metadata"]["name"] = Value::from(&*name.name);
        if name.is_namespaced() {
            body["metadata"]["namespace"] = Value::from(&*name.namespace);
        }
        let marks = installation.mark(&mut body, &gvk.kind, &name, from, &own_items);
        let shape = Shape::wanted(&body, shared);
        Self { gvk, name, marks, tenancy, shape, own_items, json: body.to_string().into() }
    }

    pub fn body(&self) -> serde_json::Result<Value> {
        serde_json::from_str(&self.json)
    }

    pub fn on(&self, cluster: &ClusterName) -> ObjectRef {
        ObjectRef::new(cluster, &self.gvk.kind, &self.name)
    }
}
