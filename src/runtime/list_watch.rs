//! The reader of one watch: lists in pages, then follows the stream, and mends whatever breaks.

use std::{sync::Arc, time::Duration};

use backon::{BackoffBuilder, ExponentialBackoff, ExponentialBuilder};
use http::StatusCode;
use serde::Deserialize;
use serde_json::value::RawValue;
use tokio::time::{Instant, sleep};

use super::{
    cache::{Cache, Freshness, Header, Narrowing, Objects, Via},
    watch::Selection,
};
use crate::cluster::{
    ApiError, Client, Cluster,
    client::Detail,
    discovery::Served,
    events::{GRACE, LIFETIME, Verb},
};

const PAGE: &str = "250";
/// For a kind whose pages have been too large.
const SMALL_PAGE: &str = "16";

/// A list now and then mends whatever a watch has missed without a sign.
const RELIST: Duration = Duration::from_hours(1);

/// It also sets how soon a new CRD is noticed: within 6 s.
const BACKOFF: ExponentialBuilder = ExponentialBuilder::new()
    .with_min_delay(Duration::from_millis(200))
    .with_max_delay(Duration::from_secs(3))
    .with_jitter()
    .without_max_times();

pub(super) struct ListWatch<T> {
    cluster: Arc<Cluster>,
    selection: Selection,
    narrowing: Narrowing,
    detail: Detail,
    cache: Arc<Cache<T>>,
    /// The resourceVersion to resume from. `None` calls for a list.
    resume: Option<String>,
    listed_at: Instant,
    page: &'static str,
    backoff: ExponentialBackoff,
}

#[derive(Deserialize)]
struct Page<'a> {
    metadata: PageMeta,
    #[serde(borrow)]
    items: Option<Vec<&'a RawValue>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct PageMeta {
    resource_version: String,
    #[serde(default, rename = "continue")]
    more: String,
}

impl<T> ListWatch<T> {
    pub fn new(
        cluster: Arc<Cluster>,
        selection: Selection,
        detail: Detail,
        cache: Arc<Cache<T>>,
    ) -> Self {
        Self {
            cluster,
            selection,
            narrowing: cache.narrowing(),
            detail,
            cache,
            resume: None,
            listed_at: Instant::now(),
            page: PAGE,
            backoff: BACKOFF.build(),
        }
    }

    pub async fn run(mut self) {
        let cluster = self.cluster.clone();
        loop {
            let client = cluster.up().await;
            self.narrowing = self.cache.narrowing();
            let replaced = self.narrowing.replaced.clone();
            tokio::select! {
                () = replaced.cancelled() => {}
                () = cluster.lost(&client) => {}
                () = self.follow(&client) => {}
            }
            self.resume = None;
            self.cache.set_freshness(Freshness::Pending, &self.narrowing);
        }
    }

    async fn follow(&mut self, client: &Client) {
        loop {
            let began = Instant::now();
            let ended = self.list_and_watch(client).await;
            if began.elapsed() > GRACE {
                self.backoff = BACKOFF.build();
            }
            match ended {
                Err(ApiError::TooLarge(_)) if self.page == PAGE => self.page = SMALL_PAGE,
                Err(error) => self.fail(client, &error),
                // A server ends a watch early when its CRD has changed, and its last events may
                // have been pruned by the old schema. The kind may have other subresources now.
                Ok(())
                    if began.elapsed() + GRACE < LIFETIME || self.listed_at.elapsed() > RELIST =>
                {
                    client.forget(&self.selection.kind);
                    self.resume = None;
                    self.cache.set_freshness(Freshness::Pending, &self.narrowing);
                }
                Ok(()) => {}
            }
            sleep(self.backoff.next().unwrap_or(GRACE)).await;
        }
    }

    fn fail(&mut self, client: &Client, error: &ApiError) {
        self.cluster.notice(error);
        let freshness = match (error, error.code()) {
            // The heartbeat decides whether this is the cluster's fault.
            (ApiError::Transport(_), _) | (_, Some(StatusCode::UNAUTHORIZED))
                if self.cache.is_synced() =>
            {
                Freshness::Pending
            }
            (_, Some(StatusCode::GONE)) => Freshness::Pending,
            (_, Some(StatusCode::NOT_FOUND)) => {
                let Selection { kind, version, .. } = &self.selection;
                client.forget(kind);
                let what = version.as_ref().map_or(kind.to_string(), |it| kind.at(it).to_string());
                Freshness::Failed(ApiError::NotServed(format!("{what} is not served")).fault())
            }
            _ => Freshness::Failed(error.fault()),
        };
        // After a broken connection the server may be one that was restored from a backup, where
        // the old position would wait for ever, or mean another history.
        if error.code() != Some(StatusCode::TOO_MANY_REQUESTS) {
            self.resume = None;
        }
        self.cache.set_freshness(freshness, &self.narrowing);
    }

    async fn list_and_watch(&mut self, client: &Client) -> Result<(), ApiError> {
        let served =
            client.discover(&self.selection.kind, self.selection.version.as_deref()).await?;
        let from = if let Some(version) = self.resume.clone() {
            version
        } else {
            self.listed_at = Instant::now();
            self.list(client, &served).await?
        };
        let path =
            self.path(&served, &[("allowWatchBookmarks", "true"), ("resourceVersion", &from)]);
        self.resume = Some(from);
        let mut events = client.watch(&path, self.detail).await?;
        self.cache.set_freshness(Freshness::Synced, &self.narrowing);
        while let Some((verb, json)) = events.next().await? {
            self.take(verb, json)?;
            tokio::task::coop::consume_budget().await;
        }
        Ok(())
    }

    /// The cache changes only once every page is in, and is known to be from the pinned cluster.
    async fn list(&self, client: &Client, served: &Arc<Served>) -> Result<String, ApiError> {
        let (mut listed, mut more) = (Objects::default(), String::new());
        loop {
            let path = self.path(served, &[("limit", self.page), ("continue", &more)]);
            let reply = client.list(&path, self.detail).await?;
            let Page { metadata, items } = serde_json::from_slice(&reply)
                .map_err(|error| ApiError::malformed("a list", &error))?;
            for item in items.into_iter().flatten() {
                self.cache.collect(&mut listed, served, item.get());
                tokio::task::coop::consume_budget().await;
            }
            if metadata.more.is_empty() {
                self.cluster.confirm(client).await?;
                self.cache.replace(listed, served.clone(), &metadata.resource_version);
                return Ok(metadata.resource_version);
            }
            more = metadata.more;
        }
    }

    fn take(&mut self, verb: Verb, json: &str) -> Result<(), ApiError> {
        let header: Header = serde_json::from_str(json)
            .map_err(|error| ApiError::malformed("a watch event", &error))?;
        if verb != Verb::Bookmark {
            self.cache.update(&header, (verb != Verb::Deleted).then_some(json), Via::Watch);
        }
        self.resume = Some(header.metadata.resource_version);
        Ok(())
    }

    fn path(&self, served: &Served, query: &[(&str, &str)]) -> String {
        let Selection { namespace, name, labels, .. } = &self.selection;
        let escaped = name.replace('\\', r"\\").replace(',', r"\,").replace('=', r"\=");
        let fields = if name.is_empty() { escaped } else { format!("metadata.name={escaped}") };
        let labels: Vec<_> =
            [labels, &*self.narrowing.labels].into_iter().filter(|it| !it.is_empty()).collect();
        let labels = labels.join(",");
        let selectors = [("labelSelector", labels.as_str()), ("fieldSelector", &fields)];
        let pairs = query.iter().chain(&selectors).filter(|(_, value)| !value.is_empty());
        let query = form_urlencoded::Serializer::new(String::new()).extend_pairs(pairs).finish();
        format!("{}?{query}", served.collection(namespace))
    }
}
