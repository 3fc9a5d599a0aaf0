//! Who has each hostname: by the hub's `HostnameClaim`s, and by the copies on the edges.

mod by_host;

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    sync::Arc,
};

use k8s_openapi::jiff::Timestamp;
use kube::ResourceExt;
use parking_lot::RwLock;

use self::by_host::ByHost;
use super::{kinds::Sort, uses::Name};
use crate::{
    api::{
        claim::{HostnameClaim, HostnameClaimSpec},
        hostname::Hostname,
        id::{ClusterId, ClusterName, ObjectName, ObjectRef},
    },
    plan::{Lineage, Owner, marks::Installation, names},
};

#[derive(Clone, Debug)]
pub struct Claim {
    pub name: String,
    pub hostname: Hostname,
    pub spec: HostnameClaimSpec,
    /// The class that it was written for. `None` if this Weir did not write it.
    pub class: Option<Owner>,
    created: Option<Timestamp>,
}

impl Claim {
    /// `None` if it names no host.
    pub fn decode(json: &str, installation: &Installation) -> serde_json::Result<Option<Self>> {
        let claim: HostnameClaim = serde_json::from_str(json)?;
        let (name, kind) = (claim.name_any(), Sort::Claim.kind());
        let place = ObjectName::global(&name);
        let marks = installation.recognise(kind, &place, claim.labels(), claim.annotations());
        Ok(Hostname::parse(&claim.spec.hostname).map(|hostname| Self {
            name,
            hostname,
            class: marks.map(|it| it.from.owner),
            created: claim.creation_timestamp().map(|it| it.0),
            spec: claim.spec,
        }))
    }

    /// The name of the one that Weir writes. Two upstreams cannot both create it. A wildcard's has
    /// no dot, and so is no hostname's.
    pub fn name_for(hostname: &Hostname) -> String {
        if hostname.is_wildcard() {
            names::child("wildcard", hostname.base(), hostname.as_str())
        } else {
            hostname.to_string()
        }
    }

    /// That of the object on the hub.
    pub fn object_for(hostname: &Hostname) -> ObjectName {
        ObjectName::global(&Self::name_for(hostname))
    }

    pub fn is_for(&self, cluster: &ClusterName, lineage: &Lineage) -> bool {
        self.spec.cluster == cluster.as_str()
            && self.spec.cluster_id.as_ref().is_none_or(|id| lineage.includes(id))
    }

    /// Of two that overlap, the lesser counts. They can both exist only if they were made at once,
    /// or if an administrator made one, which then goes first.
    pub fn rank(&self) -> impl Ord {
        (self.class.is_some(), self.created, &self.name)
    }
}

/// What a claim says that its canonical name is for.
pub fn title((sort, name): &Name) -> String {
    format!("{sort}/{}", name.name)
}

/// The Gateway or proxy whose canonical name is claimed.
pub fn front_of(spec: &HostnameClaimSpec) -> Option<Name> {
    let (kind, name) = spec.canonical_for.as_ref()?.split_once('/')?;
    let sort = Sort::FRONTS.into_iter().find(|it| it.name() == kind)?;
    Some((sort, ObjectName::new(&spec.namespace, name)))
}

#[derive(Default)]
pub struct Docket {
    claims: RwLock<Index>,
    usage: RwLock<Usage>,
    /// The names that each tenant has proved, and that are someone else's.
    contests: RwLock<HashMap<ClusterName, BTreeSet<Hostname>>>,
    /// Those of other replicas' tenants.
    contests_elsewhere: RwLock<BTreeSet<Hostname>>,
    /// `None` without `--shard`.
    answers: RwLock<Option<Answers>>,
}

/// For a tenant and a name, whether some other replica's copies use it.
pub type Answers = HashMap<(ClusterName, Hostname), bool>;

/// What the other replicas say of a name.
#[derive(Clone, Copy, PartialEq)]
pub enum Elsewhere {
    /// There are none, or the tenant's own copies use it already.
    Moot,
    Unknown,
    Vacant,
    Used,
}

#[derive(Default)]
struct Index {
    by_host: ByHost<Arc<Claim>>,
    by_name: HashMap<String, Arc<Claim>>,
    /// By cluster and front.
    canonical: HashMap<(String, Name), Vec<Arc<Claim>>>,
    /// Of those that Weir wrote, by cluster.
    counts: HashMap<String, HashMap<(Option<ClusterId>, Quota), usize>>,
}

/// A class, and whether it is about canonical names.
pub type Quota = (Owner, bool);

#[derive(Default)]
struct Usage {
    by_host: ByHost<ClusterName>,
    by_source: HashMap<ObjectRef, BTreeSet<Hostname>>,
}

impl Index {
    fn insert(&mut self, claim: Arc<Claim>) {
        self.by_host.insert(&claim.hostname, claim.name.clone(), claim.clone());
        if let Some(front) = front_of(&claim.spec) {
            let claims = self.canonical.entry((claim.spec.cluster.clone(), front)).or_default();
            claims.push(claim.clone());
            claims.sort_by(|a, b| a.name.cmp(&b.name));
        }
        self.count(&claim, 1);
        self.by_name.insert(claim.name.clone(), claim);
    }

    fn remove(&mut self, name: &str) {
        let Some(claim) = self.by_name.remove(name) else { return };
        self.by_host.remove(&claim.hostname, claim.name.clone());
        if let Some(key) = front_of(&claim.spec).map(|it| (claim.spec.cluster.clone(), it)) {
            let mut claims = self.canonical.remove(&key).unwrap_or_default();
            claims.retain(|it| it.name != name);
            self.canonical.extend((!claims.is_empty()).then_some((key, claims)));
        }
        self.count(&claim, -1);
    }

    fn count(&mut self, Claim { class, spec, .. }: &Claim, step: isize) {
        let Some(class) = class.clone() else { return };
        let counts = self.counts.entry(spec.cluster.clone()).or_default();
        let count = counts
            .entry((spec.cluster_id.clone(), (class, spec.canonical_for.is_some())))
            .or_default();
        *count = count.saturating_add_signed(step);
        counts.retain(|_, count| *count > 0);
    }
}

impl Docket {
    pub fn replace(&self, old: Option<&Claim>, new: Option<&Claim>) {
        let mut index = self.claims.write();
        old.into_iter().chain(new).for_each(|it| index.remove(&it.name));
        new.inspect(|it| index.insert(Arc::new(Claim::clone(it))));
    }

    pub fn named(&self, name: &str) -> Option<Arc<Claim>> {
        self.claims.read().by_name.get(name).cloned()
    }

    /// Those of a front's canonical names, whichever identity its cluster had.
    pub fn canonical(&self, cluster: &ClusterName, front: &Name) -> Vec<Arc<Claim>> {
        self.claims
            .read()
            .canonical
            .get(&(cluster.to_string(), front.clone()))
            .cloned()
            .unwrap_or_default()
    }

    /// How many Weir has written for a tenant.
    pub fn counts(&self, cluster: &ClusterName, lineage: &Lineage) -> BTreeMap<Quota, usize> {
        let (index, mut sums) = (self.claims.read(), BTreeMap::new());
        for ((id, quota), count) in index.counts.get(cluster.as_str()).into_iter().flatten() {
            if id.as_ref().is_none_or(|id| lineage.includes(id)) {
                *sums.entry(quota.clone()).or_default() += count;
            }
        }
        sums
    }

    /// Those that share a name with `hostname`.
    pub fn overlapping(&self, hostname: &Hostname) -> Vec<Arc<Claim>> {
        let index = self.claims.read();
        index.by_host.overlapping(hostname).into_iter().map(|(_, it)| it.clone()).collect()
    }

    /// Notes the names that the copies of `source` use now. Returns whether they have let go of one.
    pub fn note_usage(
        &self,
        source: &ObjectRef,
        read: impl FnOnce() -> BTreeSet<Hostname>,
    ) -> bool {
        // They are read under the lock, so that the last to note them has the newest.
        let Usage { by_host, by_source } = &mut *self.usage.write();
        let (old, new) = (by_source.remove(source).unwrap_or_default(), read());
        let id = |name: &Hostname| format!("{name} {source}");
        old.difference(&new).for_each(|name| by_host.remove(name, id(name)));
        new.difference(&old)
            .for_each(|name| by_host.insert(name, id(name), source.cluster.clone()));
        let has_let_go = !old.is_subset(&new);
        by_source.extend((!new.is_empty()).then(|| (source.clone(), new)));
        has_let_go
    }

    /// Takes `names` in place of the tenant's last ones. Returns those that are new, or gone.
    pub fn note_contests(
        &self,
        tenant: &ClusterName,
        names: &BTreeSet<Hostname>,
    ) -> BTreeSet<Hostname> {
        let mut all = self.contests.write();
        let old = all.remove(tenant).unwrap_or_default();
        all.extend((!names.is_empty()).then(|| (tenant.clone(), names.clone())));
        &old ^ names
    }

    /// Each tenant's.
    pub fn contests(&self) -> Vec<BTreeSet<Hostname>> {
        let all: BTreeMap<_, _> = self.contests.read().clone().into_iter().collect();
        all.into_values().collect()
    }

    /// As [`Self::note_contests`], for all of the other replicas' tenants.
    pub fn hear_contests(&self, names: BTreeSet<Hostname>) -> BTreeSet<Hostname> {
        let mut known = self.contests_elsewhere.write();
        &std::mem::replace(&mut *known, names) ^ &*known
    }

    /// Takes `answers` in place of the last ones. Returns the questions whose answer is new.
    pub fn hear_answers(&self, answers: Answers) -> Vec<(ClusterName, Hostname)> {
        let mut known = self.answers.write();
        let is_new = |(question, answer): &(_, &bool)| {
            known.as_ref().and_then(|it| it.get(*question)) != Some(*answer)
        };
        let news = answers.iter().filter(is_new).map(|(question, _)| question.clone()).collect();
        *known = Some(answers);
        news
    }

    pub fn elsewhere(&self, hostname: &Hostname, tenant: &ClusterName) -> Elsewhere {
        let answer = self
            .answers
            .read()
            .as_ref()
            .map(|it| it.get(&(tenant.clone(), hostname.clone())).copied());
        match answer.filter(|_| !self.is_used_by(hostname, tenant)) {
            None => Elsewhere::Moot,
            Some(None) => Elsewhere::Unknown,
            Some(Some(false)) => Elsewhere::Vacant,
            Some(Some(true)) => Elsewhere::Used,
        }
    }

    /// Whether another tenant has proved the name, or a part of it.
    pub fn is_contested(&self, hostname: &Hostname, tenant: &ClusterName) -> bool {
        let all = self.contests.read();
        all.iter()
            .filter(|(it, _)| *it != tenant)
            .flat_map(|(_, names)| names)
            .chain(&*self.contests_elsewhere.read())
            .any(|it| it.overlaps(hostname))
    }

    pub fn is_used_by(&self, hostname: &Hostname, tenant: &ClusterName) -> bool {
        let usage = self.usage.read();
        usage
            .by_host
            .overlapping(hostname)
            .iter()
            .any(|(name, it)| it == tenant && name.covers(hostname))
    }

    /// Whether some copy of the tenant's uses the very name of this claim.
    pub fn is_relied_on(&self, claim: &str, tenant: &ClusterName) -> bool {
        let Some(claim) = self.named(claim) else { return false };
        let usage = self.usage.read();
        usage
            .by_host
            .overlapping(&claim.hostname)
            .iter()
            .any(|(name, it)| it == tenant && *name == claim.hostname)
    }

    /// The sources whose copies use some name.
    pub fn users(&self) -> Vec<ObjectRef> {
        self.usage.read().by_source.keys().cloned().collect()
    }

    /// Whether `tenant` has to wait for another's copies to go, whoever has the claim. Their tenant
    /// may be down, so that they stay when their claim is taken away.
    pub fn is_occupied(&self, hostname: &Hostname, tenant: &ClusterName) -> bool {
        (self.is_used_by_others(hostname, tenant) && !self.is_used_by(hostname, tenant))
            || self.elsewhere(hostname, tenant) == Elsewhere::Used
    }

    /// As far as this process sees.
    pub fn is_used_by_others(&self, hostname: &Hostname, tenant: &ClusterName) -> bool {
        self.usage.read().by_host.overlapping(hostname).iter().any(|(_, it)| it != tenant)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn claim(text: &str) -> Claim {
        let (hostname, spec) = (Hostname::parse(text).unwrap(), HostnameClaimSpec::default());
        Claim { name: Claim::name_for(&hostname), hostname, spec, class: None, created: None }
    }

    proptest! {
        #[test]
        fn the_index_finds_what_a_search_of_all_claims_finds(
            all in prop::collection::btree_set(r"(\*\.)?((a|b|a-b)\.){1,3}c", 0..20),
            asked in r"(\*\.)?((a|b|a-b)\.){1,3}c",
        ) {
            let (docket, asked) = (Docket::default(), claim(&asked).hostname);
            let (gone, all) = (claim("*.c"), all.iter().map(|it| claim(it)).collect::<Vec<_>>());
            all.iter().chain([&gone]).for_each(|it| docket.replace(None, Some(it)));
            docket.replace(Some(&gone), None);

            let mut found: Vec<_> =
                docket.overlapping(&asked).iter().map(|it| it.hostname.clone()).collect();
            found.sort();
            let searched = all.into_iter().map(|it| it.hostname).filter(|it| it.overlaps(&asked));
            prop_assert_eq!(found, searched.collect::<Vec<_>>());
        }
    }
}
