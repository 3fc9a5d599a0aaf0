//! Every `AddOn`, resolved against its definition and the members, and the duty of each post. Pure.

use std::{
    collections::{BTreeMap, BTreeSet},
    hash::{DefaultHasher, Hash, Hasher},
    sync::Arc,
};

use kube::ResourceExt;

use super::shelf::{Edition, Shelf};
use crate::{
    api::{
        self,
        addon::{AddOn, definition::AddOnDefinition, installation::AddOnInstallation},
        condition::{Fault, Reason},
        id::{ClusterName, Gvk, ObjectName, ObjectRef, Tenants},
        member::{MemberCluster, OnRemoval},
        rollout::RolloutStatus,
    },
    plan::{Origin, Owner, OwnerKind, Terms},
    recipe::{Commission, Flaw, Order, Recipe, Site, draft::Turn},
    reconcile::owner::{Charter, Matched, Members, Scope, Standing},
    runtime::queue::Key,
};

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Post {
    pub addon: Arc<str>,
    pub target: ClusterName,
}

/// What the hub holds.
pub struct Papers {
    pub addons: Vec<Arc<AddOn>>,
    pub definitions: Vec<Arc<AddOnDefinition>>,
    pub installations: Vec<Arc<AddOnInstallation>>,
    pub members: Vec<Arc<MemberCluster>>,
    /// By add-on.
    pub rollouts: BTreeMap<String, RolloutStatus>,
}

pub struct Roster {
    pub entries: BTreeMap<Arc<str>, Entry>,
    /// Those that an add-on selects, and those that have a record.
    pub posts: BTreeMap<Post, Assignment>,
    pub members: Members,
    pub owners: Arc<BTreeMap<Owner, Terms>>,
    /// This process answers for the hub.
    pub is_ours: bool,
    sites: BTreeMap<ClusterName, Site>,
}

pub struct Entry {
    pub charter: Charter<AddOn>,
    pub edition: Option<Arc<Edition>>,
    pub order: Option<Arc<Order>>,
}

pub struct Assignment {
    pub duty: Duty,
    pub is_recorded: bool,
    /// Changes with all in the roster that its plan depends on.
    pub stamp: u64,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Duty {
    /// Never with [`Turn::Removal`].
    Keep(Turn),
    Remove,
    /// Everything stays as it is.
    Hold(Flaw),
    /// Everything stays as it is, and the record goes.
    Forget,
    /// It will be known in a moment.
    Wait,
}

impl Post {
    pub fn named(name: &str) -> Option<Self> {
        let (addon, target) = name.rsplit_once('.')?;
        Some(Self { addon: addon.into(), target: ClusterName::new(target)? })
    }

    /// That of its record. It is a stored format.
    pub fn name(&self) -> String {
        format!("{}.{}", self.addon, self.target)
    }

    pub fn origin(&self) -> Origin {
        let (kind, name) = (Gvk::of::<AddOnInstallation>().kind, ObjectName::global(&self.name()));
        Origin { by: OwnerKind::AddOn, source: ObjectRef::new(&ClusterName::hub(), &kind, &name) }
    }

    pub fn owner(&self) -> Owner {
        Owner::addon(&self.addon)
    }
}

impl Key for Post {
    type Lane = ClusterName;

    fn lane(&self) -> ClusterName {
        self.target.clone()
    }
}

impl Entry {
    fn resolve(record: &Arc<AddOn>, shelf: &Shelf, members: &Members) -> Self {
        let (name, edition) = (&record.spec.definition, shelf.get(&record.spec.definition));
        let order = match edition.as_ref().map(|it| &it.recipe) {
            None => {
                Err(Fault::invalid("definition", format!("there is no AddOnDefinition {name}")))
            }
            Some(Err(flaw)) => Err(flaw.fault()),
            Some(Ok(recipe)) => Order::of(record, recipe).map(Arc::new),
        };
        let scope = |_| Scope { kinds: BTreeSet::new(), writes_upstream: false };
        let scope = (!api::is_deleting(&**record)).then(|| order.clone().map(scope));
        let mut charter =
            Charter::resolve(Owner::addon(&record.name_any()), record.clone(), scope, members);
        // Its sources are on the hub, whichever roles that has.
        charter.upstreams = Matched { pinned: [ClusterName::hub()].into(), ..Matched::default() };
        Self { charter, edition, order: order.ok() }
    }

    pub fn recipe(&self) -> Option<&Recipe> {
        self.edition.as_ref()?.recipe.as_deref().ok()
    }
}

impl Roster {
    pub fn resolve(papers: &Papers, shelf: &mut Shelf, share: Tenants) -> Self {
        shelf.restock(papers);
        let mut members = Members::of(&papers.members);
        members.share = share;
        let entries = papers.addons.iter().map(|it| Entry::resolve(it, shelf, &members));
        let entries: BTreeMap<_, _> =
            entries.map(|it| (it.charter.owner.name.clone(), it)).collect();
        let sites = papers.members.iter().filter_map(|it| Site::of(it));
        let mut roster = Self {
            owners: Arc::new(
                entries.values().map(|it| (it.charter.owner.clone(), Terms::default())).collect(),
            ),
            is_ours: members.share.has(&ClusterName::hub()),
            sites: sites.map(|it| (it.name.clone(), it)).collect(),
            posts: BTreeMap::new(),
            entries,
            members,
        };
        let mut records: BTreeMap<_, _> = papers
            .installations
            .iter()
            .filter_map(|it| Some((Post::named(&it.name_any())?, Some(it))))
            .collect();
        for (addon, entry) in &roster.entries {
            for target in &entry.charter.edges.pinned {
                records.entry(Post { addon: addon.clone(), target: target.clone() }).or_default();
            }
        }
        let leaving: Vec<_> =
            roster.members.iter().filter(|(_, it)| it.leaving.is_some()).collect();
        let posts = records.into_iter().map(|(post, record)| {
            let (entry, mut stamp) = (roster.entries.get(&post.addon), DefaultHasher::new());
            let host =
                entry.and_then(|it| roster.host_of(it, &post.target).ok().flatten()).map(|it| it.0);
            let duty = entry
                .map_or(Duty::Forget, |it| roster.duty(it, &post.target, host.as_ref(), papers));
            for cluster in host.iter().chain([&post.target]) {
                (roster.sites.get(cluster), roster.members.get(cluster)).hash(&mut stamp);
            }
            let definition = entry.and_then(|it| it.edition.as_ref()).map(|it| &it.record.metadata);
            for it in entry.map(|it| &it.charter.record.metadata).into_iter().chain(definition) {
                (&it.uid, it.generation).hash(&mut stamp);
            }
            (&duty, &leaving).hash(&mut stamp);
            (post, Assignment { duty, is_recorded: record.is_some(), stamp: stamp.finish() })
        });
        roster.posts = posts.collect();
        roster
    }

    pub fn posts_of<'a>(
        &'a self,
        addon: &'a str,
    ) -> impl Iterator<Item = (&'a Post, &'a Assignment)> {
        self.posts.iter().filter(move |(post, _)| *post.addon == *addon)
    }

    pub fn site(&self, name: &ClusterName) -> Option<&Site> {
        self.sites.get(name)
    }

    /// Whether Weir no longer answers for what is in `cluster`.
    pub fn has_let_go(&self, cluster: &ClusterName) -> bool {
        !self.members.contains_key(cluster) || self.members.is_leaving(cluster, OnRemoval::Keep)
    }

    pub fn commission(&self, post: &Post) -> Result<Commission, Fault> {
        let entry = self.entries.get(&post.addon);
        let found = entry.and_then(|it| Some((it, it.order.as_ref()?, self.site(&post.target)?)));
        let (entry, order, target) =
            found.ok_or_else(|| Fault::invalid("definition", "it cannot be used"))?;
        let host = self.host_of(entry, &post.target)?.map(|(name, namespace)| {
            let may_host =
                !self.has_let_go(&name) && (name.is_hub() || self.members[&name].is_edge);
            let site = self.site(&name).filter(|_| may_host).cloned();
            let cause = format!("{name} is neither the hub nor a member with the role Downstream");
            Ok::<_, Fault>((site.ok_or_else(|| Fault::invalid("host.cluster", cause))?, namespace))
        });
        order.commission(target.clone(), host.transpose()?)
    }

    fn host_of(
        &self,
        entry: &Entry,
        target: &ClusterName,
    ) -> Result<Option<(ClusterName, String)>, Fault> {
        let found = entry.order.as_ref().zip(self.site(target));
        found.map_or(Ok(None), |(order, site)| order.host_of(site))
    }

    fn duty(
        &self,
        entry: &Entry,
        target: &ClusterName,
        host: Option<&ClusterName>,
        papers: &Papers,
    ) -> Duty {
        let hold = |reason, message: &str| Duty::Hold(Fault::new(reason, message).into());
        let charter = &entry.charter;
        let is_deleted = |it: &ClusterName| self.members.is_leaving(it, OnRemoval::Delete);
        match (&charter.standing, self.members.get(target)) {
            _ if self.has_let_go(target) => Duty::Forget,
            (Standing::Suspended, _) if api::is_deleting(&*charter.record) => Duty::Forget,
            (Standing::Suspended, _) => hold(Reason::Suspended, "the AddOn is suspended"),
            (_, Some(it)) if it.is_suspended => {
                hold(Reason::ClusterNotReady, "the target is suspended")
            }
            (_, Some(it)) if it.lineage.is_none() => {
                hold(Reason::ClusterNotReady, "the target has not answered")
            }
            // No breaker runs for an invalid one, so only an approval can let its deletions pass.
            (standing, _)
                if (is_deleted(target) || host.is_some_and(is_deleted))
                    && (!matches!(standing, Standing::Invalid(_))
                        || self.members.approved.contains(target)) =>
            {
                Duty::Remove
            }
            (Standing::Invalid(fault), _) => {
                let flaw = entry.edition.as_ref().and_then(|it| it.recipe.as_ref().err());
                Duty::Hold(flaw.cloned().unwrap_or_else(|| fault.clone().into()))
            }
            (Standing::Recording, _) => Duty::Wait,
            _ if charter.edges.pinned.contains(target) => {
                Duty::Keep(self.turn(entry, target, papers))
            }
            _ => Duty::Remove,
        }
    }

    /// A target is changed only on the word of a rollout that has been stored.
    fn turn(&self, entry: &Entry, target: &ClusterName, papers: &Papers) -> Turn {
        let Some((order, stages)) =
            entry.order.as_ref().and_then(|it| Some((it, it.stages.as_ref()?)))
        else {
            return Turn::Now;
        };
        let status = papers
            .rollouts
            .get(&*entry.charter.owner.name)
            .filter(|it| it.revision == order.revision);
        let index = self.site(target).and_then(|it| stages.index_of(target, &it.labels));
        let is_admitted =
            status.zip(index).is_some_and(|(status, index)| stages.admits(status, target, index));
        if is_admitted { Turn::Now } else { Turn::Later }
    }
}
