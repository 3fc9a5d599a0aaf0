//! What is told of one object, from its tenant's plan and statuses. Pure.

use std::collections::BTreeSet;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use serde::Deserialize;

use super::Pass;
use crate::{
    api::{
        class::CONTROLLER,
        hostname::Hostname,
        id::{ClusterName, ObjectRef},
        readiness::Level,
    },
    plan::Owner,
    reconcile::{
        gateway::{
            Ruling,
            kinds::Sort,
            object::Object,
            planner::{front, listener},
            spec::ParentRef,
            status::Statement,
            survey::{Entry, Status},
            uses::Use,
        },
        rehearsal::{Finding, Revision},
    },
};

pub struct Account {
    /// `None` if it does not exist, or is itself a copy.
    pub revision: Option<Revision>,
    /// Why no class takes it.
    pub why_not: Option<String>,
    /// The one that it is, or those that it is for.
    pub fronts: Vec<Front>,
    /// Its copies and what they need, edge by edge, and then those on the hub.
    pub findings: Vec<Finding>,
}

/// A Gateway or a proxy.
pub struct Front {
    pub object: ObjectRef,
    pub class: Owner,
    pub canonical: Option<Hostname>,
    /// Those of its own that are served.
    pub hostnames: BTreeSet<Hostname>,
    pub dns: Dns,
    pub conditions: Vec<Condition>,
    pub listeners: Vec<Listener>,
    /// Where a route or a policy is asked about, only that one, and the firewalls that decide for the route.
    pub attached: Vec<Attachment>,
}

pub struct Dns {
    /// The edges in the record, or why there is none.
    pub recorded: Result<BTreeSet<ClusterName>, &'static str>,
    /// Those that serve the name now.
    pub serving: BTreeSet<ClusterName>,
}

pub struct Listener {
    pub name: String,
    pub protocol: String,
    pub port: u16,
    pub hostname: Option<Hostname>,
    pub routes: u32,
    pub ruling: Ruling,
}

/// A route or a policy, as it fares with one front.
pub struct Attachment {
    pub object: ObjectRef,
    /// The listener that a route names, or the section of a firewall's target.
    pub section: Option<String>,
    pub ruling: Ruling,
}

pub(super) fn fronts(pass: &Pass, statements: &[Statement], subject: &ObjectRef) -> Vec<Front> {
    let status = |object: &Object| {
        let found = statements.iter().find(|it| it.object.key() == object.key());
        found.and_then(|it| Status::deserialize(&it.status).ok()).unwrap_or_default()
    };
    let describe = |(index, front): (usize, &front::Front)| {
        let is_subject = pass.is(&front.object, subject);
        let attached = pass
            .attached(index)
            .filter(|it| is_subject || pass.is(it, subject) || pass.decides(it, index, subject));
        let attached: Vec<_> =
            attached.flat_map(|it| attachments(pass, index, it, &status(it))).collect();
        if !is_subject && attached.is_empty() {
            return None;
        }
        let status = status(&front.object);
        let hostnames = front.served().filter_map(|it| it.hostname.clone());
        Some(Front {
            object: front.object.in_cluster(pass.tenant()),
            class: front.class.clone(),
            canonical: front.canonical.clone(),
            hostnames: hostnames.filter(|it| Some(it) != front.canonical.as_ref()).collect(),
            dns: dns(pass, front.canonical.as_ref()),
            listeners: front.listeners.iter().map(|it| listener(front, it, &status)).collect(),
            conditions: status.conditions,
            attached,
        })
    };
    pass.draft.fronts.iter().enumerate().filter_map(describe).collect()
}

fn dns(pass: &Pass, name: Option<&Hostname>) -> Dns {
    let record = name.and_then(|name| pass.survey.copies.get(pass.record(name)?));
    let edge = |it: &Use| if let Use::Edge(edge) = it { Some(edge.clone()) } else { None };
    let serving = name.and_then(|name| pass.records.names.get(name));
    Dns {
        recorded: match record {
            Some(record) => Ok(record.uses.iter().filter_map(edge).collect()),
            None if pass.survey.has_dns => Err("none"),
            None => Err("none, since the hub lacks the CRD of DNSEndpoint"),
        },
        serving: serving.map(|it| it.serving.keys().cloned().collect()).unwrap_or_default(),
    }
}

fn listener(front: &front::Front, listener: &listener::Listener, status: &Status) -> Listener {
    let spec = &listener.spec;
    // A proxy's status has no listeners, and speaks for all that are served.
    let conditions: Vec<_> = match status.listeners.iter().find(|it| it.name == spec.name) {
        Some(own) => own.conditions.clone(),
        None => status.conditions.iter().filter(|it| it.type_ == "Programmed").cloned().collect(),
    };
    let withheld = front.refusal.as_ref().or_else(|| listener.withheld());
    let is_proxy = front.object.sort == Sort::Proxy;
    Listener {
        name: spec.name.clone(),
        protocol: spec.protocol.clone(),
        port: spec.port,
        hostname: listener.hostname.clone(),
        routes: if is_proxy { withheld.is_none().into() } else { listener.attached },
        ruling: withheld.map_or_else(|| ruling(&conditions), Ruling::from),
    }
}

/// One for each time that `object` names the front with this index.
fn attachments(pass: &Pass, index: usize, object: &Object, status: &Status) -> Vec<Attachment> {
    let front = &pass.draft.fronts[index].object;
    let attachment =
        |section, ruling| Attachment { object: object.in_cluster(pass.tenant()), section, ruling };
    if let Some(firewall) = pass.draft.protections.iter().find(|it| it.object.key() == object.key())
    {
        let is_here = |entry: &&Entry| {
            let ParentRef { kind, name, section_name, .. } = &entry.parent_ref;
            let mut targets =
                firewall.aims.iter().filter(|it| it.fronts.contains(&index)).map(|it| &it.target);
            targets.any(|it| {
                (Sort::from(it.kind).name(), &it.name, &it.section_name)
                    == (kind, name, section_name)
            })
        };
        let entries = status.parents.iter().filter(is_here);
        return entries
            .map(|it| attachment(it.parent_ref.section_name.clone(), ruling(&it.conditions)))
            .collect();
    }
    let entries = status.parents.iter().filter(|it| {
        let parent = &it.parent_ref;
        let namespace = parent.namespace.as_deref().unwrap_or(&object.name.namespace);
        it.controller_name == CONTROLLER
            && parent.sort() == Some(front.sort)
            && (namespace, &*parent.name) == (&*front.name.namespace, &*front.name.name)
    });
    let mut all: Vec<_> = entries
        .map(|it| attachment(it.parent_ref.section_name.clone(), ruling(&it.conditions)))
        .collect();
    if all.is_empty() {
        // Some kinds have no entry for each ancestor, and a filter has no status at all.
        let policy = pass.draft.policies.get(&object.key());
        let ruling = match policy.and_then(|it| it.ancestors.get(&index)) {
            Some(Err(flaw)) => flaw.into(),
            Some(Ok(_)) if object.sort == Sort::RouteFilter => Ruling {
                level: Level::Ready,
                reason: "Accepted".into(),
                message: "it goes with the routes that name it".into(),
            },
            _ => ruling(&status.conditions),
        };
        all.push(attachment(None, ruling));
    }
    all
}

fn ruling(conditions: &[Condition]) -> Ruling {
    Ruling::of(conditions).unwrap_or_else(|| Ruling {
        level: Level::Working,
        reason: "Pending".into(),
        message: "its status says nothing of this".into(),
    })
}
