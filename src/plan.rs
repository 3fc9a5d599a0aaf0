//! What planners say, and the pure code that they share. Nothing here does I/O.
//!
//! A [`Plan`] is all the copies that should exist for one [`Origin`]. Each is a [`Wanted`]: a
//! finished object that carries Weir's marks.

pub mod certificate;
pub mod errand;
pub mod fields;
pub mod health;
pub mod hollow;
pub mod kinds;
pub mod marks;
pub mod names;
pub mod outline;
pub mod references;
pub mod render;
pub mod shape;
pub mod source;
pub mod status;
mod wanted;

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt,
    sync::Arc,
    time::Duration,
};

use self::marks::Provenance;
pub use self::wanted::{Blank, Wanted};
use crate::{
    api::{
        condition::Fault,
        id::{ClusterId, ClusterName, ObjectRef, shared},
        policy::{Drift, Existing, Immutable},
        word::serde_as_word,
    },
    runtime::watch::Unready,
};

/// The kinds of object that own copies. Each has a reconciler.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum OwnerKind {
    Mirror,
    EdgeClass,
    NetworkClass,
    AddOn,
}

/// The object on the hub that a copy exists for.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Owner {
    pub kind: OwnerKind,
    pub name: Arc<str>,
}

impl Owner {
    pub fn mirror(name: &str) -> Self {
        Self { kind: OwnerKind::Mirror, name: shared(name) }
    }

    pub fn class(name: &str) -> Self {
        Self { kind: OwnerKind::EdgeClass, name: shared(name) }
    }

    pub fn network_class(name: &str) -> Self {
        Self { kind: OwnerKind::NetworkClass, name: shared(name) }
    }

    pub fn addon(name: &str) -> Self {
        Self { kind: OwnerKind::AddOn, name: shared(name) }
    }

    pub fn parse(text: &str) -> Option<Self> {
        match text.split_once('/')? {
            ("Mirror", name) => Some(Self::mirror(name)),
            ("EdgeClass", name) => Some(Self::class(name)),
            ("NetworkClass", name) => Some(Self::network_class(name)),
            ("AddOn", name) => Some(Self::addon(name)),
            _ => None,
        }
    }
}

serde_as_word!(Owner, Owner::parse);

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
    /// That of the source's cluster. Copies from any other are not this plan's.
    pub lineage: Lineage,
    pub wanted: Vec<(ClusterName, Arc<Wanted>)>,
    /// Owners whose wishes are unknown. Their copies stay exactly as they are.
    pub held: BTreeSet<Owner>,
    /// Edges for which the wishes of some owner are unknown.
    pub blind: BTreeSet<ClusterName>,
    /// What is unknown will be known in a moment.
    pub pending: bool,
    /// The owners that exist. A copy of any other is never deleted.
    pub owners: Arc<BTreeMap<Owner, Terms>>,
    /// The owners that a watch saw lose the source, so that the loss of their copies is not inferred.
    pub witnessed: BTreeSet<Owner>,
    /// The places whose copies were seen to lose their reason, so that their loss is not inferred either.
    pub dropped: BTreeSet<ObjectRef>,
    /// The places whose copies stay as they are, though the plan does not want them.
    pub kept: BTreeSet<ObjectRef>,
    /// The places whose write, or removal, waits for something that has to come first.
    pub later: BTreeSet<ObjectRef>,
    /// The places whose unwanted copies only lose their marks, whatever their owner's terms.
    pub released: BTreeSet<ObjectRef>,
    /// The clusters whose removal, with all copies on them and from them, has been approved.
    pub approved: Arc<BTreeSet<ClusterName>>,
}

impl Plan {
    /// One that wants nothing, and knows all.
    pub fn empty(
        lineage: &Lineage,
        owners: &Arc<BTreeMap<Owner, Terms>>,
        approved: &Arc<BTreeSet<ClusterName>>,
    ) -> Self {
        Self {
            lineage: lineage.clone(),
            wanted: Vec::new(),
            held: BTreeSet::new(),
            blind: BTreeSet::new(),
            pending: false,
            owners: owners.clone(),
            witnessed: BTreeSet::new(),
            dropped: BTreeSet::new(),
            kept: BTreeSet::new(),
            later: BTreeSet::new(),
            released: BTreeSet::new(),
            approved: approved.clone(),
        }
    }

    pub fn wants(&self, place: &ObjectRef) -> bool {
        self.wanted.iter().any(|(cluster, wanted)| {
            *cluster == place.cluster && wanted.name == place.name && wanted.gvk.kind == place.kind
        })
    }

    /// How the owner's copy at `place` goes, if the plan does not want it.
    pub fn exit(&self, place: &ObjectRef, owner: &Owner) -> Exit {
        match self.owners.get(owner).is_some_and(|terms| terms.keep) {
            _ if self.released.contains(place) => Exit::Release,
            true if place.kind.is_namespace() => Exit::Stay,
            true => Exit::Release,
            false => Exit::Delete,
        }
    }

    /// The terms on which the plan may remove a copy with these marks, if it does not want it.
    pub fn terms_for(&self, place: &ObjectRef, from: &Provenance) -> Option<&Terms> {
        let is_known = !self.held.contains(&from.owner)
            && !self.blind.contains(&place.cluster)
            && !self.kept.contains(place);
        self.owners.get(&from.owner).filter(|_| is_known && self.lineage.includes(&from.source_id))
    }
}

/// A cluster's identity, and the one that it succeeds.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Lineage {
    pub id: ClusterId,
    pub former: Option<ClusterId>,
}

impl Lineage {
    pub fn includes(&self, id: &ClusterId) -> bool {
        self.id == *id || self.former.as_ref() == Some(id)
    }
}

/// How an owner's unwanted copies go.
#[derive(Clone, Copy, Debug, Default)]
pub struct Terms {
    /// They lose their marks, and stay.
    pub keep: bool,
    pub delay: Duration,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    Delete,
    /// It loses its marks, and stays.
    Release,
    /// A namespace that keeps its marks, so that it can take its upstream's copies again.
    Stay,
}

/// How delivery treats one wanted copy.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Handling {
    pub tenancy: Tenancy,
    pub creation: Creation,
    pub existing: Existing,
    pub drift: Drift,
    pub immutable: Immutable,
    /// Copies from the cluster with this identity are taken over.
    pub former: Option<ClusterId>,
    /// So is another reconciler's copy of the same source. Reconcilers share namespaces.
    pub inherits: bool,
    pub premise: Premise,
}

/// What must be in a copy's place for it to be written. It is for one that was made from what was there.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Premise {
    #[default]
    Any,
    Absent,
    /// The object at this resourceVersion.
    Version(Arc<str>),
}

impl Premise {
    pub fn admits(&self, version: &str) -> bool {
        match self {
            Self::Any => true,
            Self::Absent => false,
            Self::Version(ours) => **ours == *version,
        }
    }
}

/// What to do where the copy is absent.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Creation {
    #[default]
    Now,
    /// Something that is under way comes first.
    Later,
    /// It has done its work, so it is not made again.
    Done,
    Barred(Fault),
}

/// How a copy gets on with namespaces that Weir did not make for it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Tenancy {
    /// It may live in one that Weir did not make.
    #[default]
    Shared,
    /// It lives only in one that Weir made for its upstream.
    Isolated,
    /// It may live in any.
    Guest,
    /// It is a namespace that only has to be there, so any of its name will do.
    Implied,
}
