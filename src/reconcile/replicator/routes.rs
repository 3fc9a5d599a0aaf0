//! Every Mirror resolved against the members: from which clusters to which, and whether it may
//! act. Pure.

use std::{
    collections::{BTreeMap, BTreeSet},
    ops::Deref,
    sync::Arc,
};

use kube::ResourceExt;

use super::{
    planner::Namespaces,
    rule::{self, Rule},
};
use crate::{
    api::{
        self, digest,
        id::{ClusterName, Kind, ObjectRef},
        member::MemberCluster,
        mirror::Mirror,
        policy::DeletionPolicy,
        selector::Selector,
    },
    placement::{overrides::Fit, policy::Profile},
    plan::{Owner, Terms, kinds, marks::Installation, source::Source},
    reconcile::owner::{Charter, Members, Scope, Standing},
};

pub struct Routes {
    pub installation: Installation,
    pub own_namespace: Arc<str>,
    /// The older first.
    pub all: Vec<Route>,
    pub owners: Arc<BTreeMap<Owner, Terms>>,
    pub members: Members,
}

pub struct Route {
    charter: Charter<Mirror>,
    /// `None` for a Mirror that is invalid or being deleted.
    pub rule: Option<Rule>,
    /// One for each pinned edge, unless they all get the same at once.
    pub targets: BTreeMap<ClusterName, Target>,
    /// Whether a source's plan depends on the rest of its [cohort](super::cohort).
    pub has_cohorts: bool,
}

/// What a Mirror makes of one edge.
#[derive(Hash)]
pub struct Target {
    pub profile: Profile,
    pub fit: Fit,
    /// The index of its stage in the rollout.
    pub stage: Option<usize>,
    /// Since when its record has said that it is not ready, in seconds since 1970.
    pub down_since: Option<i64>,
}

impl Target {
    fn of(rule: &Rule, edge: &ClusterName, record: &MemberCluster) -> Self {
        let outage = record.ready().filter(|it| it.status != "True");
        Self {
            profile: rule.policy.profile(edge, record.labels(), &record.spec.taints),
            fit: rule.overrides.fit(edge, record.labels()),
            stage: rule.stages.as_ref().and_then(|it| it.index_of(edge, record.labels())),
            down_since: outage.map(|it| it.last_transition_time.0.as_second()),
        }
    }

    /// The mark of a copy here that has this version of `source`.
    pub fn revision(&self, source: &ObjectRef, fingerprint: &str) -> String {
        digest::hash(format!("{fingerprint}/{}", self.fit.digest(source)).as_bytes(), 8)
    }
}

impl Deref for Route {
    type Target = Charter<Mirror>;

    fn deref(&self) -> &Charter<Mirror> {
        &self.charter
    }
}

impl Routes {
    pub fn resolve(
        installation: &Installation,
        own_namespace: &str,
        mut mirrors: Vec<Arc<Mirror>>,
        members: &[Arc<MemberCluster>],
    ) -> Self {
        let members = Members::of(members);
        mirrors.sort_by_cached_key(|mirror| api::seniority(&**mirror));
        let all: Vec<_> = mirrors.into_iter().map(|it| Route::resolve(it, &members)).collect();
        let terms = |route: &Route| {
            (route.owner.clone(), rule::terms(&route.record.spec.deletion).unwrap_or_default())
        };
        Self {
            installation: installation.clone(),
            own_namespace: own_namespace.into(),
            owners: Arc::new(all.iter().map(terms).collect()),
            all,
            members,
        }
    }

    /// The Mirrors whose `resources` match `source`.
    pub fn picking(&self, object: &ObjectRef, source: &Source) -> Vec<Owner> {
        let picks = |rule: &Rule| {
            rule.picks_of(&object.kind).any(|pick| pick.selects(&object.name, source))
        };
        let routes = self.all.iter().filter(|route| route.rule.as_ref().is_some_and(picks));
        routes.map(|route| route.owner.clone()).collect()
    }

    pub fn of(&self, owner: &Owner) -> Option<&Route> {
        self.all.iter().find(|route| route.owner == *owner)
    }

    /// Those of an edge's namespaces that get copies under the mode `Selected`.
    pub fn hosts(&self, rule: &Rule, all: Namespaces) -> Vec<Arc<str>> {
        let selector = rule.spec.to.namespaces.selector.clone().unwrap_or_default();
        let selected = all.into_iter().filter(|(it, namespace)| {
            !namespace.terminating
                && self.allows_namespace(&selector, &it.name)
                && selector.matches(&it.name, &namespace.labels)
        });
        selected.map(|(it, _)| it.name).collect()
    }

    /// Whether `selector` may select `namespace`, as far as its name tells.
    pub fn allows_namespace(&self, selector: &Selector, namespace: &str) -> bool {
        let is_system = *namespace == *self.own_namespace || kinds::is_system_namespace(namespace);
        selector.allows_name(namespace) && (!is_system || selector.names.is_some())
    }
}

impl Route {
    fn resolve(mirror: Arc<Mirror>, members: &Members) -> Self {
        let rule = match rule::terms(&mirror.spec.deletion) {
            Ok(_) => (!api::is_deleting(&*mirror)).then(|| Rule::of(&mirror.spec)),
            Err(fault) => Some(Err(fault)),
        };
        let scope = |rule: &Rule| {
            let kinds = rule.picks.iter().map(|pick| &pick.gvk).chain(&rule.follows);
            let kinds = kinds.map(|gvk| gvk.kind.clone());
            Scope {
                kinds: kinds.chain([Kind::namespace()]).collect::<BTreeSet<_>>(),
                writes_upstream: rule.spec.deletion.policy == DeletionPolicy::Foreground,
            }
        };
        let scope = rule.as_ref().map(|rule| rule.as_ref().map(scope).map_err(Clone::clone));
        let charter = Charter::resolve(Owner::mirror(&mirror.name_any()), mirror, scope, members);
        let (rule, mut targets, mut has_cohorts) =
            (rule.and_then(Result::ok), BTreeMap::new(), false);
        if let Some(rule) = &rule {
            let edges = members.records(&charter.edges.pinned);
            has_cohorts = rule.policy.is_sticky()
                || rule.orders_writes()
                || edges.clone().any(|(_, it)| rule.policy.objection(&it.spec.taints).is_some());
            if has_cohorts || !rule.overrides.is_empty() {
                targets.extend(edges.map(|(edge, it)| (edge.clone(), Target::of(rule, edge, it))));
            }
        }
        Self { charter, rule, targets, has_cohorts }
    }

    /// Its rule, if it copies from `upstream` now.
    pub fn rule_for(&self, upstream: &ClusterName, members: &Members) -> Option<&Rule> {
        let acts = self.standing == Standing::Active
            && self.upstreams.pinned.contains(upstream)
            && members.get(upstream).is_some_and(|it| !it.is_suspended);
        self.rule.as_ref().filter(|_| acts)
    }

    /// Whether its sources of `kind` wait for their copies to go. A Namespace never does: it would
    /// wait for an edge's namespace, which may have to stay.
    pub fn holds(&self, kind: &Kind) -> bool {
        let is_abandoning = self.is_held() && api::is_deleting(&*self.record);
        self.record.spec.deletion.policy == DeletionPolicy::Foreground
            && !kind.is_namespace()
            && !is_abandoning
    }
}
