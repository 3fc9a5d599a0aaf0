//! Leader election on a Lease. The leader's [`Mandate`] lasts only while it renews.

pub mod lease;

use std::{
    env,
    hash::{BuildHasher, RandomState},
    sync::Arc,
};

use k8s_openapi::{api::coordination::v1::Lease, jiff::Timestamp};
use kube::ResourceExt;
use parking_lot::Mutex;
use tokio::{
    sync::Notify,
    time::{Instant, timeout, timeout_at},
};

use self::lease::{Verdict, Vigil};
use super::{
    cache::Event,
    leases::{RENEW, RETRY, ROUND, client, read, release, write},
    watch::{Selection, Watches},
};
use crate::{
    api::id::{Gvk, ObjectName},
    cluster::{ApiError, Client, Cluster, Mandate},
};

/// What the last round found.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Standing {
    Unknown,
    Leading,
    Following(String),
    Uninstalled,
    Failed(ApiError),
}

pub struct Election {
    hub: Arc<Cluster>,
    place: ObjectName,
    /// No two processes share one, even in one pod.
    identity: String,
    installation: String,
    is_sharded: bool,
    /// When it saw its claim end the terms of replicas that have `--shard`.
    unsharded_at: Mutex<Option<Instant>>,
    standing: Mutex<Standing>,
}

impl Election {
    pub fn new(hub: &Arc<Cluster>, namespace: &str, installation: &str, is_sharded: bool) -> Self {
        let host = env::var("HOSTNAME").unwrap_or_else(|_| "weir".into());
        Self {
            hub: hub.clone(),
            place: ObjectName::new(namespace, lease::NAME),
            identity: format!("{host}_{:012x}", RandomState::new().hash_one(&host) >> 16),
            installation: installation.into(),
            is_sharded,
            unsharded_at: Mutex::default(),
            standing: Mutex::new(Standing::Unknown),
        }
    }

    pub fn identity(&self) -> &str {
        &self.identity
    }

    pub fn place(&self) -> &ObjectName {
        &self.place
    }

    pub fn standing(&self) -> Standing {
        self.standing.lock().clone()
    }

    pub fn leader(&self) -> Option<String> {
        match self.standing() {
            Standing::Following(leader) => Some(leader),
            _ => self.mandate().is_valid().then(|| self.identity.clone()),
        }
    }

    fn mandate(&self) -> &Mandate {
        &self.hub.mandate
    }

    /// Never ends.
    pub async fn run(&self) {
        // The watch only says when to look: every decision rests on a live read.
        let (watches, news) = (Watches::<Lease>::typed(), Arc::new(Notify::new()));
        let (notify, identity) = (news.clone(), self.identity.clone());
        watches.subscribe(move |event| {
            if !matches!(event, Event::Object { new: Some(it), .. } if lease::holder(it) == Some(&identity))
            {
                notify.notify_one();
            }
        });
        let (namespace, name) = (self.place.namespace.to_string(), lease::NAME.into());
        let one = Selection { namespace, name, ..Selection::all(Gvk::of::<Lease>()) };
        let _watch = watches.start(&self.hub, one);

        let (mut vigil, mut held) = (Vigil::default(), None);
        loop {
            let late = |_| Err(ApiError::Transport("the hub does not answer in time".into()));
            let round = timeout(ROUND, self.round(&mut vigil, &mut held)).await;
            let next = round.unwrap_or_else(late).unwrap_or_else(|error| {
                // Another candidate was faster, or someone has edited the Lease.
                if !error.is_conflict() {
                    self.hub.notice(&error);
                    self.stand(Standing::Failed(error));
                }
                Instant::now() + RETRY
            });
            let _ = timeout_at(next, news.notified()).await;
        }
    }

    /// Returns when the next one is due. `held` is the reply to the last claim, if that succeeded.
    async fn round(
        &self,
        vigil: &mut Vigil,
        held: &mut Option<Lease>,
    ) -> Result<Instant, ApiError> {
        let client = client(&self.hub)?;
        if let Some(lease) = held.take() {
            match self.claim(&client, Some(lease), held).await {
                Err(error) if error.is_overtaken(lease::NAME) => {}
                renewed => return renewed,
            }
        }
        let found = read(&client, &self.place).await?;
        let now = Instant::now();
        let (standing, next) = match vigil.judge(found.as_ref(), &self.identity, now) {
            Verdict::Claim => return self.claim(&client, found, held).await,
            Verdict::Uninstalled => (Standing::Uninstalled, now + RENEW),
            Verdict::Wait(end) => {
                let leader = found.as_ref().and_then(lease::holder).map(str::to_owned);
                (leader.map_or(Standing::Unknown, Standing::Following), end.min(now + 2 * RENEW))
            }
        };
        self.mandate().revoke();
        self.stand(standing);
        Ok(next)
    }

    async fn claim(
        &self,
        client: &Client,
        found: Option<Lease>,
        held: &mut Option<Lease>,
    ) -> Result<Instant, ApiError> {
        // Others count from when they see the claim, which cannot be before it is sent.
        let sent = Instant::now();
        let mut claim = lease::claimed(found, &self.identity, Timestamp::now());
        claim.annotations_mut().insert(lease::INSTALLATION.into(), self.installation.clone());
        let sharding = self.sharding(&claim);
        claim.annotations_mut().remove(lease::SHARDED);
        claim.annotations_mut().extend(sharding.map(|it| (lease::SHARDED.into(), it.into())));
        *held = Some(write(client, &self.place, &claim).await?);
        if sharding == Some(lease::ENDING) {
            self.unsharded_at.lock().get_or_insert_with(|| {
                tracing::info!("waiting for the replicas that have --shard to stop writing");
                Instant::now()
            });
        } else {
            self.mandate().extend(sent + lease::TERM);
        }
        self.stand(Standing::Leading);
        Ok(sent + RENEW)
    }

    /// What the Lease is to say of `--shard`.
    fn sharding(&self, found: &Lease) -> Option<&'static str> {
        let mut since = self.unsharded_at.lock();
        since.take_if(|_| {
            lease::sharding(found) != Some(lease::ENDING) || self.standing() != Standing::Leading
        });
        if self.is_sharded {
            return Some(lease::IN_FORCE);
        }
        lease::sharding(found)
            .filter(|_| since.is_none_or(|it| it.elapsed() < lease::DURATION))
            .and(Some(lease::ENDING))
    }

    /// Stops all writes, and frees the Lease if it is ours. [`Self::run`] must have been dropped.
    pub async fn resign(&self) {
        self.mandate().revoke();
        let free = |it| (lease::holder(&it) == Some(&self.identity)).then(|| lease::released(it));
        if release(&self.hub, &self.place, free).await {
            tracing::info!("handed over");
        }
    }

    fn stand(&self, standing: Standing) {
        if std::mem::replace(&mut *self.standing.lock(), standing.clone()) == standing {
            return;
        }
        let (lease, identity) = (&self.place, &self.identity);
        match standing {
            Standing::Unknown => tracing::info!(%lease, "waiting out a Lease that was deleted"),
            Standing::Leading => tracing::info!(%lease, identity, "leading"),
            Standing::Following(leader) => tracing::info!(%lease, leader, "standing by"),
            Standing::Uninstalled => tracing::warn!(%lease, "stopped by `weir uninstall`"),
            Standing::Failed(error) => tracing::warn!(%lease, %error, "cannot use the Lease"),
        }
    }
}
