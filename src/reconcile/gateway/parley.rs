//! What the replicas of `--shard` settle between them about hostnames, since none sees the others' copies.
//!
//! - Only the leader creates claims. The others **petition** it with the claim as it is to be.
//! - Before a tenant's copies begin to use a name, every other replica is asked whether its copies do.
//! - All hear of a tenant's proof of someone else's name, and of the default certificates on the edges.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    sync::Arc,
    time::{Duration, Instant},
};

use futures::{StreamExt, stream};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tokio::{
    sync::Notify,
    time::{sleep, timeout},
};

use super::{
    Gateways,
    class::DEFAULT_SECRET,
    docket::{Docket, Elsewhere},
    kinds::Sort,
    reading,
    survey::place,
    wiring::Wiring,
};
use crate::{
    api::{
        condition::Fault,
        hostname::Hostname,
        id::{ClusterName, ObjectName, ObjectRef},
    },
    plan::{Owner, Wanted},
    reconcile::peers::Report,
};

const GATHER: Duration = Duration::from_millis(20);
/// A petition that still stands is tried again after this long.
const RETRY: Duration = Duration::from_secs(5);
const GRANTS_AT_ONCE: usize = 8;

/// A report's size is limited. Further petitions and questions follow as these are settled.
const MOST_PETITIONS: usize = 48;
const BYTES_OF_NAMES: usize = 16 << 10;

type ByTenant<T> = BTreeMap<ClusterName, T>;

/// The gateway reconciler's part of a replica's report.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Bulletin {
    /// By the claim's name.
    petitions: BTreeMap<String, Value>,
    /// From the leader: why it could not create those.
    refusals: BTreeMap<String, Fault>,
    questions: ByTenant<BTreeSet<Hostname>>,
    /// To the others' questions: whether another tenant's copies use the name.
    answers: ByTenant<BTreeMap<Hostname, bool>>,
    contests: BTreeSet<Hostname>,
    /// From the replica that has the hub: the classes whose default certificate some edge has.
    spares: Option<BTreeSet<Owner>>,
}

#[derive(Default)]
pub struct Parley {
    state: Mutex<State>,
    is_due: Notify,
}

#[derive(Default)]
struct State {
    petitions: ByTenant<BTreeMap<ObjectName, Arc<Wanted>>>,
    questions: ByTenant<BTreeSet<Hostname>>,
    refusals: BTreeMap<String, Fault>,
    /// As last heard.
    spares: Option<BTreeSet<Owner>>,
}

/// When the leader last tried each petition, and why that failed.
type Attempts = HashMap<String, (Instant, Option<Fault>)>;

impl Parley {
    pub fn wake(&self) {
        self.is_due.notify_one();
    }

    /// Takes `claim` in place of the last petition for it. Returns why the leader refuses it, if it does.
    pub fn petition(&self, source: &ObjectRef, claim: Option<&Arc<Wanted>>) -> Option<Fault> {
        let mut state = self.state.lock();
        let mut own = state.petitions.remove(&source.cluster).unwrap_or_default();
        if own.remove(&source.name).is_some() || claim.is_some() {
            self.wake();
        }
        own.extend(claim.map(|it| (source.name.clone(), it.clone())));
        state.petitions.extend((!own.is_empty()).then(|| (source.cluster.clone(), own)));
        claim.and(state.refusals.get(&*source.name.name)).cloned()
    }

    /// Takes `names` in place of the tenant's last questions.
    pub fn ask(&self, tenant: &ClusterName, names: &BTreeSet<Hostname>) {
        let mut state = self.state.lock();
        state.questions.remove(tenant);
        state.questions.extend((!names.is_empty()).then(|| (tenant.clone(), names.clone())));
        self.wake();
    }

    pub fn forget(&self, tenant: &ClusterName) {
        self.state.lock().petitions.remove(tenant);
        self.ask(tenant, &BTreeSet::new());
    }

    /// Whether some name of the tenant's is held back only for want of an answer.
    pub fn is_awaited(&self, tenant: &ClusterName, docket: &Docket) -> bool {
        let names = self.state.lock().questions.get(tenant).cloned().unwrap_or_default();
        names.iter().any(|it| docket.elsewhere(it, tenant) == Elsewhere::Unknown)
    }

    /// `None` until the replica that has the hub has said.
    pub fn spares(&self) -> Option<BTreeSet<Owner>> {
        self.state.lock().spares.clone()
    }
}

impl Gateways {
    pub(super) fn start_parley(self: &Arc<Self>) {
        let (this, tasks) = (self.clone(), &self.hub.tasks);
        self.watchers.docket.hear_answers(HashMap::new());
        self.hub.peers.subscribe(move || this.parley.wake());
        let this = self.clone();
        tasks.running.spawn(tasks.stop.clone().run_until_cancelled_owned(async move {
            let mut attempts = Attempts::new();
            loop {
                let _ = timeout(RETRY, this.parley.is_due.notified()).await;
                sleep(GATHER).await;
                if let Some(wiring) = this.wiring() {
                    this.confer(&wiring, &mut attempts).await;
                }
            }
        }));
    }

    async fn confer(&self, wiring: &Wiring, attempts: &mut Attempts) {
        let (peers, members) = (&self.hub.peers, &wiring.classes.members);
        let others = peers.reports();
        let mut own = self.bulletin(wiring, &others);
        let theirs = || others.iter().map(|it| &it.gateways);
        let petitions = theirs().flat_map(|it| &it.petitions).chain(&own.petitions).collect();
        self.grant(wiring, petitions, attempts).await;
        own.refusals =
            attempts.iter().filter_map(|(name, it)| Some((name.clone(), it.1.clone()?))).collect();

        self.hear_refusals(
            theirs().flat_map(|it| it.refusals.clone()).chain(own.refusals.clone()).collect(),
        );
        self.hear_answers(&own.questions, peers.rest(&members.share, members.keys()).as_deref());
        let contests = theirs().flat_map(|it| &it.contests).cloned().collect();
        for name in self.watchers.docket.hear_contests(contests) {
            self.reconsider_holders(&name);
        }
        if let Some(spares) =
            own.spares.clone().or_else(|| theirs().find_map(|it| it.spares.clone()))
            && self.parley.spares().as_ref() != Some(&spares)
        {
            self.parley.state.lock().spares = Some(spares);
            let tenants: Vec<_> = self.desks.read().keys().cloned().collect();
            self.reconsider(
                &tenants,
                &place(&ClusterName::hub(), &(Sort::Secret, ObjectName::global(DEFAULT_SECRET))),
            );
        }
        peers.post(&members.share, |report| report.gateways = own);
    }

    fn bulletin(&self, wiring: &Wiring, others: &[Arc<Report>]) -> Bulletin {
        let (docket, mut bulletin) = (&self.watchers.docket, Bulletin::default());
        let (petitions, questions) = {
            let state = self.parley.state.lock();
            let may_write =
                |(tenant, _): &(&ClusterName, _)| self.hub.share().mandate(tenant).is_valid();
            let petitions =
                state.petitions.iter().filter(may_write).map(|(_, it)| it.values().cloned());
            let asked = state
                .questions
                .iter()
                .map(|(tenant, it)| it.iter().map(|it| (tenant.clone(), it.clone())));
            (
                in_turn(petitions, MOST_PETITIONS, |_| 1),
                in_turn(asked, BYTES_OF_NAMES, |it| it.1.as_str().len() + 10),
            )
        };
        bulletin.petitions = petitions
            .iter()
            .filter_map(|it| Some((it.name.name.to_string(), it.body().ok()?)))
            .collect();
        for (tenant, name) in questions {
            bulletin.questions.entry(tenant).or_default().insert(name);
        }
        let contests = docket.contests().into_iter().map(BTreeSet::into_iter);
        bulletin.contests =
            in_turn(contests, BYTES_OF_NAMES, |it| it.as_str().len() + 3).into_iter().collect();
        if wiring.is_listing() {
            return bulletin;
        }
        for (tenant, names) in others.iter().flat_map(|it| &it.gateways.questions) {
            let answers = names.iter().map(|it| (it.clone(), docket.is_used_by_others(it, tenant)));
            bulletin.answers.entry(tenant.clone()).or_default().extend(answers);
        }
        if wiring.classes.members.share.has(&ClusterName::hub()) {
            let may_have =
                self.parley.spares().unwrap_or_else(|| wiring.defaults.keys().cloned().collect());
            let unseen = may_have.into_iter().filter(|_| wiring.has_unseen_edges());
            bulletin.spares = Some(reading::spares(wiring).into_iter().chain(unseen).collect());
        }
        bulletin
    }

    async fn grant(
        &self,
        wiring: &Wiring,
        petitions: BTreeMap<&String, &Value>,
        attempts: &mut Attempts,
    ) {
        let outlet = wiring
            .outlet(&ClusterName::hub(), Sort::Claim)
            .filter(|_| self.hub.mandate().is_valid());
        attempts.retain(|name, _| outlet.is_some() && petitions.contains_key(name));
        let Some(outlet) = outlet.filter(|it| it.readiness().is_ok()) else { return };
        let is_due = |name: &String| attempts.get(name).is_none_or(|(at, _)| at.elapsed() >= RETRY);
        let due: Vec<_> = petitions
            .into_iter()
            .filter(|(name, _)| is_due(name))
            .map(|(name, it)| (name.clone(), it.clone()))
            .collect();
        let create = |(name, claim): (String, Value)| async move {
            let outcome = outlet.create(&ObjectName::global(&name), claim).await;
            (name, (Instant::now(), outcome.err()))
        };
        let tried: Vec<_> =
            stream::iter(due).map(create).buffer_unordered(GRANTS_AT_ONCE).collect().await;
        attempts.extend(tried);
    }

    fn hear_refusals(&self, refusals: BTreeMap<String, Fault>) {
        let mut news = Vec::new();
        {
            let mut state = self.parley.state.lock();
            for (tenant, names) in &state.petitions {
                let differs =
                    |it: &&ObjectName| state.refusals.get(&*it.name) != refusals.get(&*it.name);
                news.extend(
                    names
                        .keys()
                        .filter(differs)
                        .map(|it| place(tenant, &(Sort::Claim, it.clone()))),
                );
            }
            state.refusals = refusals;
        }
        for claim in news {
            self.note(&claim.cluster, |inbox| _ = inbox.fresh.insert(claim.clone()));
            self.reconsider(std::slice::from_ref(&claim.cluster), &claim);
        }
    }

    /// A name is in use if any says so, and vacant once all have said that it is not. Until then the last answer stands.
    fn hear_answers(&self, questions: &ByTenant<BTreeSet<Hostname>>, rest: Option<&[Arc<Report>]>) {
        let mut answers = HashMap::new();
        for (tenant, name) in
            questions.iter().flat_map(|(tenant, names)| names.iter().map(move |it| (tenant, it)))
        {
            let answer = |it: &Arc<Report>| it.gateways.answers.get(tenant)?.get(name).copied();
            let all: Vec<_> = rest.into_iter().flatten().map(answer).collect();
            let is_used = all.contains(&Some(true));
            let answer = match self.watchers.docket.elsewhere(name, tenant) {
                _ if is_used || (rest.is_some() && !all.contains(&None)) => is_used,
                last @ (Elsewhere::Vacant | Elsewhere::Used) => last == Elsewhere::Used,
                _ => continue,
            };
            answers.insert((tenant.clone(), name.clone()), answer);
        }
        for (tenant, name) in self.watchers.docket.hear_answers(answers) {
            let claim = place(&tenant, &(Sort::Claim, super::docket::Claim::object_for(&name)));
            self.reconsider(&[tenant], &claim);
        }
    }
}

/// One from each tenant in turn, for as long as there is `room`.
fn in_turn<T>(
    tenants: impl Iterator<Item = impl Iterator<Item = T>>,
    mut room: usize,
    size: impl Fn(&T) -> usize,
) -> Vec<T> {
    let (mut tenants, mut taken): (Vec<_>, _) = (tenants.collect(), Vec::new());
    while !tenants.is_empty() {
        tenants.retain_mut(|it| {
            let Some((left, next)) =
                it.next().and_then(|it| Some((room.checked_sub(size(&it))?, it)))
            else {
                return false;
            };
            room = left;
            taken.push(next);
            true
        });
    }
    taken
}
