//! Divides the members among the replicas of `--shard`. Each has a **seat**: a Lease that lists its own.
//!
//! A replica first writes a name into its seat, then reads all seats live, and holds the name only if no
//! other lists it. Of two that do so at once, at least one sees the other.

mod table;

use std::{collections::BTreeSet, sync::Arc, time::Duration};

use k8s_openapi::{api::coordination::v1::Lease, jiff::Timestamp};
use kube::ResourceExt;
use parking_lot::Mutex;
use tokio::{
    sync::Notify,
    time::{Instant, timeout, timeout_at},
};

use self::table::{SEAT, Table};
use super::{
    cache::Event,
    election::lease,
    leases::{self, RENEW, RETRY, ROUND},
    watch::{Selection, Watch, Watches},
};
use crate::{
    api::{
        digest,
        id::{ClusterName, Gvk, ObjectName, Tenants},
    },
    cluster::{ApiError, Client, Cluster, client::Detail, discovery::Served},
};

/// Each change of its share has a replica list its copies anew, so members that join in a row share one.
const GATHER: Duration = Duration::from_millis(100);

pub struct Seating {
    hub: Arc<Cluster>,
    pub place: ObjectName,
    identity: String,
    installation: String,
    pub watches: Watches<Lease>,
    /// On all Leases in Weir's namespace.
    pub leases: Arc<Watch<Lease>>,
    news: Arc<Notify>,
    /// What the last round found.
    standing: Mutex<Option<Result<Seated, ApiError>>>,
    on_news: Mutex<Vec<Box<dyn Fn() + Send>>>,
}

#[derive(Clone, PartialEq)]
pub struct Seated {
    /// That of its own seat.
    pub uid: String,
    /// The other seats that are renewed.
    pub others: BTreeSet<String>,
}

impl Seating {
    pub fn new(hub: &Arc<Cluster>, namespace: &str, identity: &str, installation: &str) -> Self {
        let place = ObjectName::new(
            namespace,
            &format!("{}-{}", lease::NAME, digest::hash(identity.as_bytes(), 6)),
        );
        let (watches, news) = (Watches::<Lease>::typed(), Arc::new(Notify::new()));
        // The watch only says when to look: every decision rests on a live read.
        let (notify, own) = (news.clone(), place.clone());
        watches.subscribe(move |event| {
            let Event::Object { object, old, new, .. } = event else { return };
            if old.and_then(table::gist) != new.and_then(table::gist)
                && (object.name != own || new.is_none())
            {
                notify.notify_one();
            }
        });
        let all = Selection { namespace: namespace.into(), ..Selection::all(Gvk::of::<Lease>()) };
        Self {
            hub: hub.clone(),
            place,
            identity: identity.into(),
            installation: installation.into(),
            leases: watches.start(hub, all),
            watches,
            news,
            standing: Mutex::default(),
            on_news: Mutex::default(),
        }
    }

    /// `None` before the first round.
    pub fn standing(&self) -> Option<Result<Seated, ApiError>> {
        self.standing.lock().clone()
    }

    /// `listener` hears whenever the standing changes. It must only take note.
    pub fn subscribe(&self, listener: impl Fn() + Send + 'static) {
        self.on_news.lock().push(Box::new(listener));
    }

    /// The members have changed.
    pub fn wake(&self) {
        self.news.notify_one();
    }

    /// Never ends. `members` gives `None` until they are known.
    pub async fn run(&self, members: impl Fn() -> Option<BTreeSet<ClusterName>>) {
        let (mut table, mut seat) = (Table::default(), None);
        loop {
            let late = |_| Err(ApiError::Transport("the hub does not answer in time".into()));
            let round = timeout(ROUND, self.round(&mut table, &mut seat, members())).await;
            let next = round.unwrap_or_else(late).unwrap_or_else(|error| {
                if !error.is_conflict() && !error.is_absent(&self.place.name) {
                    self.hub.notice(&error);
                    self.stand(Err(error));
                }
                Instant::now() + RETRY
            });
            if timeout_at(next, self.news.notified()).await.is_ok() {
                tokio::time::sleep(GATHER.min(next.saturating_duration_since(Instant::now())))
                    .await;
            }
        }
    }

    /// Returns when the next one is due. `seat` is the reply to the last write, if that succeeded.
    async fn round(
        &self,
        table: &mut Table,
        seat: &mut Option<Lease>,
        members: Option<BTreeSet<ClusterName>>,
    ) -> Result<Instant, ApiError> {
        let (client, served) = (leases::client(&self.hub)?, Served::of::<Lease>());
        let own = match seat.take() {
            None => leases::read(&client, &self.place).await?,
            known => known,
        };
        // Others count from when they see the write, which cannot be before it is sent.
        let began = Instant::now();
        let renewed = table.seat(
            lease::claimed(own, &self.identity, Timestamp::now()),
            &self.place.name,
            &self.installation,
        );
        let uid = seat
            .insert(leases::write(&client, &self.place, &renewed).await?)
            .uid()
            .unwrap_or_default();

        let (path, labels) =
            (served.collection(&self.place.namespace), format!("{SEAT}={}", self.installation));
        let (query, leaders) =
            ([("labelSelector", &*labels)], ObjectName::new(&self.place.namespace, lease::NAME));
        let (found, leaders) = tokio::try_join!(
            client.all(&path, &query, Detail::Whole),
            leases::read(&client, &leaders)
        )?;
        let verdict = table.judge(&self.place.name, &found, members.as_ref(), Instant::now());

        let (share, is_allowed) =
            (&self.hub.share, leaders.as_ref().is_some_and(lease::allows_shards));
        if !matches!(share.tenants(), Tenants::Only(old) if *old == verdict.held) {
            let clusters: Vec<_> = verdict.held.iter().take(20).map(ClusterName::as_str).collect();
            let (seat, count, replicas) =
                (&self.place, verdict.held.len(), verdict.others.len() + 1);
            tracing::info!(%seat, count, clusters = clusters.join(","), replicas, "the share changed");
        }
        share.hold(&verdict.held, is_allowed.then_some(began + lease::TERM));
        self.stand(Ok(Seated { uid, others: verdict.others }));
        if let Some(expired) = found.iter().find(|it| verdict.expired.contains(&it.name_any())) {
            self.vacate(&client, expired).await;
        } else if let Some(stale) = found.iter().find(|it| verdict.stale.contains(&it.name_any())) {
            Self::remove(&client, stale).await;
        }
        Ok(verdict.next.min(began + RENEW))
    }

    /// The write carries the version that was waited out, so it fails if the seat's replica is back.
    async fn vacate(&self, client: &Client, seat: &Lease) {
        let place = ObjectName::new(&self.place.namespace, &seat.name_any());
        match leases::write(client, &place, &table::vacated(seat.clone())).await {
            Ok(_) => tracing::info!(seat = %place, "freed a seat that had run out"),
            Err(error) => tracing::debug!(seat = %place, %error, "cannot free a seat"),
        }
    }

    /// It only tidies up: such a seat counts for nothing.
    async fn remove(client: &Client, seat: &Lease) {
        let place = ObjectName::new(&seat.namespace().unwrap_or_default(), &seat.name_any());
        let [uid, version] = [seat.uid(), seat.resource_version()].map(Option::unwrap_or_default);
        if let Err(error) =
            client.delete(&Served::of::<Lease>().object(&place), &uid, &version).await
        {
            tracing::debug!(seat = %place, %error, "cannot delete a seat");
        }
    }

    /// Stops all writes, and frees the seat. [`Self::run`] must have been dropped.
    pub async fn leave(&self) {
        self.hub.share.revoke();
        if leases::release(&self.hub, &self.place, |it| Some(table::vacated(it))).await {
            tracing::info!("gave up its share");
        }
    }

    fn stand(&self, standing: Result<Seated, ApiError>) {
        if self.standing.lock().replace(standing.clone()).as_ref() == Some(&standing) {
            return;
        }
        let (lease, identity) = (&self.place, &self.identity);
        match standing {
            Ok(Seated { others, .. }) => {
                tracing::info!(%lease, identity, others = others.len(), "seated");
            }
            Err(error) => tracing::warn!(%lease, %error, "cannot use the Lease"),
        }
        self.on_news.lock().iter().for_each(|listener| listener());
    }
}
