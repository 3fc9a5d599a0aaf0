//! Prometheus metrics. They are read afresh for each scrape, so a cluster that leaves takes its
//! series with it.

use std::{collections::BTreeMap, fmt, sync::Arc};

use kube::ResourceExt;
use prometheus_client::{
    collector::Collector,
    encoding::{DescriptorEncoder, EncodeMetric, text},
    metrics::{TypedMetric, counter::ConstCounter, gauge::ConstGauge, histogram::Histogram},
    registry::Registry,
};

use crate::{
    api::{
        addon::AddOn,
        class::EdgeClass,
        mirror::Mirror,
        network::class::NetworkClass,
        owner::Owning,
        readiness::{Level, Overview},
    },
    cluster::{Cluster, member::Written},
    plan::Owner,
    reconcile::{
        addon::Timing,
        gateway::{Expiry, Glance, Ruling},
    },
    runtime::queue::{Gauged, LaneLoad},
};

#[derive(Default)]
pub struct Figures {
    pub clusters: Vec<Arc<Cluster>>,
    pub queues: Vec<Arc<dyn Gauged>>,
    pub propagation: Option<Histogram>,
    pub held: BTreeMap<Owner, u32>,
    pub mirrors: Vec<Arc<Mirror>>,
    pub classes: Vec<Arc<EdgeClass>>,
    pub network_classes: Vec<Arc<NetworkClass>>,
    pub addons: Vec<Arc<AddOn>>,
    pub steps: Vec<Timing>,
    pub gateways: Vec<Glance>,
    pub certificates: Vec<Expiry>,
    pub leads: bool,
}

/// The values are Weir's own words and DNS names, which need no escaping.
type Labels = Vec<(&'static str, String)>;

impl Figures {
    pub(super) fn into_text(mut self) -> Result<String, fmt::Error> {
        self.clusters.sort_by(|a, b| a.name.cmp(&b.name));
        let (mut registry, mut page) = (Registry::default(), String::new());
        registry.register_collector(Box::new(self));
        text::encode(&mut page, &registry)?;
        Ok(page)
    }

    fn encode_queues(&self, out: &mut DescriptorEncoder) -> fmt::Result {
        let name = |queue: &dyn Gauged| ("queue", queue.name().to_owned());
        let mut lanes: Vec<(Labels, LaneLoad)> = Vec::new();
        for queue in &self.queues {
            // An idle queue has no lanes, but should still show.
            let idle = || LaneLoad { lane: "hub".into(), waiting: 0, running: 0 };
            let mut loads = queue.lanes();
            loads.extend(loads.iter().all(|load| load.lane != "hub").then(idle));
            let labels = |load: &LaneLoad| vec![name(&**queue), ("cluster", load.lane.clone())];
            lanes.extend(loads.into_iter().map(|load| (labels(&load), load)));
        }
        let depth = lanes.iter().map(|(labels, load)| (labels.clone(), gauge(load.waiting)));
        family(out, "weir_queue_depth", "Keys that wait, retries included.", depth)?;
        let running = lanes.iter().map(|(labels, load)| (labels.clone(), gauge(load.running)));
        family(out, "weir_queue_in_flight", "Keys that run.", running)?;

        let queues = || self.queues.iter().map(|queue| (vec![name(&**queue)], queue));
        let retries = queues().map(|(labels, queue)| (labels, ConstCounter::new(queue.retries())));
        family(out, "weir_queue_retries", "Runs that ended in a back-off.", retries)?;
        let waits = queues().map(|(labels, queue)| (labels, queue.waits().clone()));
        family(out, "weir_queue_wait_seconds", "From when a key is due until it runs.", waits)
    }

    fn encode_clusters(&self, out: &mut DescriptorEncoder) -> fmt::Result {
        let name = |cluster: &Cluster| ("cluster", cluster.name.to_string());
        let gauges = |read: fn(&Cluster) -> Option<i64>| {
            self.clusters
                .iter()
                .filter_map(move |it| Some((vec![name(it)], ConstGauge::new(read(it)?))))
        };
        let ready = gauges(|cluster| Some(cluster.client().is_some().into()));
        family(out, "weir_cluster_ready", "1 while Weir can work with the cluster.", ready)?;
        let contact = gauges(|cluster| Some(cluster.last_contact()).filter(|at| *at > 0));
        family(out, "weir_cluster_last_contact_timestamp_seconds", "The last heartbeat.", contact)?;
        let expiry = gauges(|cluster| Some(cluster.credentials_expire_at()?.as_second()));
        let help = "When the credentials end, if they say.";
        family(out, "weir_cluster_credentials_expiry_timestamp_seconds", help, expiry)?;

        let writes = self.clusters.iter().flat_map(|cluster| {
            Written::ALL.map(|outcome| {
                let labels = vec![name(cluster), ("outcome", outcome.word().into())];
                (labels, ConstCounter::new(cluster.writes(outcome)))
            })
        });
        family(out, "weir_writes", "Writes of copies and of sources' statuses.", writes)
    }

    fn encode_certificates(&self, out: &mut DescriptorEncoder) -> fmt::Result {
        let series = |pick: fn(&Expiry) -> i64| {
            self.certificates.iter().map(move |it| {
                let labels = [
                    ("class", &*it.class),
                    ("cluster", it.tenant.as_str()),
                    ("hostname", it.hostname.as_str()),
                ];
                (
                    labels.map(|(key, value)| (key, value.to_owned())).into(),
                    ConstGauge::new(pick(it)),
                )
            })
        };
        let (starts, ends) =
            (series(|it| it.span.start.as_second()), series(|it| it.span.end.as_second()));
        family(
            out,
            "weir_certificate_start_timestamp_seconds",
            "When an issued certificate begins.",
            starts,
        )?;
        family(
            out,
            "weir_certificate_expiry_timestamp_seconds",
            "When an issued certificate ends.",
            ends,
        )
    }

    /// Each class has every state, and so does the empty class once something has none.
    fn encode_gateways(&self, out: &mut DescriptorEncoder) -> fmt::Result {
        let names: Vec<_> = self.classes.iter().map(|it| it.name_any()).collect();
        let mut classes: BTreeMap<&str, Vec<_>> =
            names.iter().map(|it| (&**it, Vec::new())).collect();
        for Glance { class, ruling, .. } in &self.gateways {
            classes.entry(class.as_deref().unwrap_or_default()).or_default().push(ruling.level);
        }
        let counts = classes.iter().flat_map(|(class, levels)| {
            Ruling::LEVELS.map(|level| {
                let labels = vec![("class", (*class).into()), ("state", level.word().into())];
                (labels, gauge(levels.iter().filter(|it| **it == level).count()))
            })
        });
        family(out, "weir_class_gateways", "Gateways and HTTPProxies, by how they stand.", counts)
    }
}

/// `word` is their label, and is in the names of their metrics.
fn encode_owners(
    out: &mut DescriptorEncoder,
    word: &'static str,
    all: &[Arc<impl Owning>],
) -> fmt::Result {
    let reports = || all.iter().filter_map(|it| Some(((word, it.name_any()), it.status()?)));
    let ready = all.iter().map(|it| {
        let is_ready = Overview::of(&**it).readiness.level == Level::Ready;
        (vec![(word, it.name_any())], ConstGauge::new(i64::from(is_ready)))
    });
    family(out, &format!("weir_{word}_ready"), "1 while every copy is as it should be.", ready)?;
    let suspended = all
        .iter()
        .map(|it| (vec![(word, it.name_any())], ConstGauge::new(i64::from(it.is_suspended()))));
    family(out, &format!("weir_{word}_suspended"), "1 while spec.suspend is true.", suspended)?;
    let copies = reports().flat_map(|(name, it)| {
        [("wanted", it.copies), ("synced", it.synced), ("failed", it.failed)].map(
            |(state, count)| {
                (vec![name.clone(), ("state", state.into())], ConstGauge::new(i64::from(count)))
            },
        )
    });
    family(out, &format!("weir_{word}_copies"), "The counts in its status.", copies)
}

fn gauge(count: usize) -> ConstGauge {
    ConstGauge::new(i64::try_from(count).unwrap_or(i64::MAX))
}

impl Collector for Figures {
    fn encode(&self, mut out: DescriptorEncoder) -> fmt::Result {
        let (leads, help) =
            (ConstGauge::new(i64::from(self.leads)), "1 in the replica that leads.");
        leads.encode(out.encode_descriptor("weir_leader", help, None, leads.metric_type())?)?;
        let share = gauge(self.clusters.iter().filter(|it| it.warrant().is_valid()).count());
        let help = "The members that this replica may write for.";
        share.encode(out.encode_descriptor(
            "weir_share_clusters",
            help,
            None,
            share.metric_type(),
        )?)?;
        encode_owners(&mut out, "mirror", &self.mirrors)?;
        encode_owners(&mut out, "class", &self.classes)?;
        encode_owners(&mut out, "network_class", &self.network_classes)?;
        encode_owners(&mut out, "addon", &self.addons)?;
        let steps = self.steps.iter().map(|it| {
            (
                vec![("definition", it.definition.clone()), ("step", it.step.clone())],
                it.seconds.clone(),
            )
        });
        family(
            &mut out,
            "weir_addon_step_seconds",
            "The planning of one step for one target.",
            steps,
        )?;
        self.encode_gateways(&mut out)?;
        self.encode_certificates(&mut out)?;
        self.encode_queues(&mut out)?;
        self.encode_clusters(&mut out)?;
        let deletions = self.held.iter().map(|(owner, count)| {
            (vec![("owner", owner.to_string())], ConstGauge::new(i64::from(*count)))
        });
        family(&mut out, "weir_held_deletions", "Deletions that the breaker holds.", deletions)?;
        let Some(propagation) = &self.propagation else { return Ok(()) };
        let help = "From a source's watch event to an edge's reply.";
        propagation.encode(out.encode_descriptor(
            "weir_propagation_seconds",
            help,
            None,
            Histogram::TYPE,
        )?)
    }
}

impl fmt::Debug for Figures {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Figures").finish_non_exhaustive()
    }
}

fn family<M: EncodeMetric + TypedMetric>(
    out: &mut DescriptorEncoder,
    name: &str,
    help: &str,
    mut series: impl Iterator<Item = (Labels, M)>,
) -> fmt::Result {
    let mut family = out.encode_descriptor(name, help, None, M::TYPE)?;
    series.try_for_each(|(labels, metric)| metric.encode(family.encode_family(&labels)?))
}
