//! Every Mirror resolved against the members: from which clusters to which, and whether it may
//! act. Pure.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use kube::ResourceExt;

use super::rule::Rule;
use crate::{
    api::{
        self,
        condition::Fault,
        id::{ClusterId, ClusterName, Kind, ObjectName},
        member::{MemberCluster, Role},
        mirror::{Footprint, Mirror},
        selector::Selector,
    },
    plan::{Owner, marks::Installation},
};

pub struct Routes {
    pub installation: Installation,
    pub own_namespace: Arc<str>,
    /// The older first.
    pub all: Vec<Route>,
    pub owners: Arc<BTreeSet<Owner>>,
    /// Each member, with its identity if that is pinned.
    pub members: BTreeMap<ClusterName, Option<ClusterId>>,
    /// The Secrets on the hub that open a member.
    pub credentials: BTreeSet<ObjectName>,
}

pub struct Route {
    pub owner: Owner,
    pub mirror: Arc<Mirror>,
    pub standing: Standing,
    /// `None` for a Mirror that is invalid or being deleted.
    pub rule: Option<Rule>,
    pub upstreams: Matched,
    pub edges: Matched,
    /// Where the spec calls for copies.
    pub needed: Reach,
    /// Where the status says that there may be some.
    pub recorded: Reach,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Standing {
    Active,
    /// Its finalizer and footprint must be written before any copy is.
    Recording,
    Suspended,
    Invalid(Fault),
    Deleting,
}

/// The members that a selector matches.
#[derive(Debug, Default, Hash)]
pub struct Matched {
    pub pinned: BTreeSet<ClusterName>,
    /// Those that have never answered, each with the cause.
    pub unmet: BTreeMap<ClusterName, String>,
    /// Some member's first contact is under way.
    pub joining: bool,
}

/// A [`Footprint`], typed.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Reach {
    pub kinds: BTreeSet<Kind>,
    pub clusters: BTreeSet<ClusterName>,
}

impl Routes {
    pub fn resolve(
        installation: &Installation,
        own_namespace: &str,
        mut mirrors: Vec<Arc<Mirror>>,
        members: &[Arc<MemberCluster>],
    ) -> Self {
        let credentials = members.iter().filter_map(|member| member.secret()).collect();
        let members: Vec<_> = members
            .iter()
            .filter(|member| !api::is_deleting(&***member))
            .filter_map(|member| Some((ClusterName::new(&member.name_any())?, &**member)))
            .collect();
        mirrors.sort_by_cached_key(|mirror| api::seniority(&**mirror));
        let all: Vec<_> =
            mirrors.into_iter().map(|mirror| Route::resolve(mirror, &members)).collect();
        Self {
            installation: installation.clone(),
            own_namespace: own_namespace.into(),
            owners: Arc::new(all.iter().map(|route| route.owner.clone()).collect()),
            all,
            members: members
                .into_iter()
                .map(|(name, it)| (name, it.pinned_id().cloned()))
                .collect(),
            credentials,
        }
    }

    pub fn id(&self, cluster: &ClusterName) -> Option<&ClusterId> {
        self.members.get(cluster)?.as_ref()
    }

    pub fn of(&self, owner: &Owner) -> Option<&Route> {
        self.all.iter().find(|route| route.owner == *owner)
    }
}

impl Route {
    fn resolve(mirror: Arc<Mirror>, members: &[(ClusterName, &MemberCluster)]) -> Self {
        let rule = (!api::is_deleting(&*mirror)).then(|| Rule::of(&mirror.spec));
        let recorded =
            mirror.status.as_ref().map(|it| Reach::from(&it.footprint)).unwrap_or_default();
        let (mut upstreams, mut edges, mut needed) = <(Matched, Matched, Reach)>::default();
        if let Some(Ok(rule)) = &rule {
            upstreams = Matched::among(members, Role::Upstream, &rule.upstreams);
            edges = Matched::among(members, Role::Downstream, &rule.edges);
            let kinds = rule.picks.iter().map(|pick| pick.gvk.kind.clone());
            needed.kinds = kinds.chain([Kind::namespace()]).collect();
            needed.clusters.clone_from(&edges.pinned);
        }
        let standing = match &rule {
            _ if mirror.spec.suspend => Standing::Suspended,
            None => Standing::Deleting,
            Some(Err(fault)) => Standing::Invalid(fault.clone()),
            Some(Ok(_)) if api::is_held(&*mirror) && recorded.and(&needed) == recorded => {
                Standing::Active
            }
            Some(Ok(_)) => Standing::Recording,
        };
        let (owner, rule) = (Owner::mirror(&mirror.name_any()), rule.and_then(Result::ok));
        Self { owner, mirror, standing, rule, upstreams, edges, needed, recorded }
    }

    /// Whether its copies stay as they are, whatever their sources do.
    pub fn is_held(&self) -> bool {
        !matches!(self.standing, Standing::Active | Standing::Deleting)
    }

    /// Whether it was resolved from a Mirror that differs from `mirror` at most in its report.
    pub fn is_for(&self, mirror: &Mirror) -> bool {
        routes_alike(&self.mirror, mirror)
    }
}

/// Whether both give the same route.
pub fn routes_alike(a: &Mirror, b: &Mirror) -> bool {
    let [a, b] = [a, b].map(|it| {
        let footprint = it.status.as_ref().map(|status| &status.footprint);
        (
            &it.metadata.uid,
            it.metadata.generation,
            api::is_deleting(it),
            api::is_held(it),
            footprint,
        )
    });
    a == b
}

impl Matched {
    fn among(members: &[(ClusterName, &MemberCluster)], role: Role, selector: &Selector) -> Self {
        let mut matched = Self::default();
        for (name, member) in members {
            if !member.has_role(role) || !selector.matches(name.as_str(), member.labels()) {
                continue;
            }
            match (member.pinned_id(), member.ready()) {
                (Some(_), _) => _ = matched.pinned.insert(name.clone()),
                (None, Some(ready)) => {
                    matched
                        .unmet
                        .insert(name.clone(), format!("{}: {}", ready.reason, ready.message));
                }
                (None, None) => matched.joining = true,
            }
        }
        matched
    }

    pub fn is_empty(&self) -> bool {
        self.pinned.is_empty() && self.unmet.is_empty()
    }
}

impl Reach {
    #[must_use]
    pub fn and(&self, other: &Self) -> Self {
        Self { kinds: &self.kinds | &other.kinds, clusters: &self.clusters | &other.clusters }
    }

    pub fn footprint(&self) -> Footprint {
        Footprint {
            kinds: self.kinds.iter().map(Kind::to_string).collect(),
            clusters: self.clusters.iter().map(ClusterName::to_string).collect(),
        }
    }
}

impl From<&Footprint> for Reach {
    fn from(footprint: &Footprint) -> Self {
        Self {
            kinds: footprint.kinds.iter().map(|kind| Kind::parse(kind)).collect(),
            clusters: footprint.clusters.iter().filter_map(|name| ClusterName::new(name)).collect(),
        }
    }
}
