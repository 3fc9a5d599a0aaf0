//! Approves the kubelets' certificate requests that a definition asks for.

use std::{collections::HashMap, time::Duration};

use ipnet::IpNet;
use k8s_openapi::api::{certificates::v1::CertificateSigningRequest, core::v1::Node};
use kube::ResourceExt;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{pass::Pass, sooner};
use crate::{
    api::{
        addon::installation::StepStatus,
        id::{ClusterName, Gvk, ObjectName, ObjectRef},
    },
    cluster::{ApiError, Client, discovery::Served, member::Written},
    delivery::record,
    recipe::{
        kubelet::{Claim, is_open},
        world::{Found, Query},
    },
    runtime::{
        queue::Next,
        watch::{Selection, Unready},
    },
    telemetry::change::Change,
};

/// It stands among the steps in the status. No step can have this id.
pub const STEP: &str = "approve.kubeletServing";

/// A kubelet may ask before its Node has its addresses.
const AGAIN: Duration = Duration::from_secs(10);

#[derive(Default)]
pub struct Approver {
    /// Why each open request was last left alone, by its UID.
    declined: HashMap<String, String>,
}

enum Ruling {
    Approved,
    Declined(String),
    /// A change to its Node could still make it proper.
    Postponed(String),
}

/// What the approver reads.
pub fn query(target: &ClusterName) -> Query {
    let selection = Selection::all(Gvk::of::<CertificateSigningRequest>());
    Query { cluster: target.clone(), selection }
}

impl Pass<'_> {
    pub(super) async fn approve(
        &mut self,
        (requests, subnets): (Result<Found, Unready>, &[IpNet]),
        step: &mut StepStatus,
        change: &Change,
    ) {
        let objects = match requests {
            Ok(found) => found.objects,
            Err(Unready::Failed(fault)) => return step.fail(&fault),
            Err(Unready::Pending) => return,
        };
        let (target, approver) = (&self.post.target, &mut self.tools.approver);
        let cluster = self.wiring.clusters.get(target);
        let writer = cluster.and_then(|it| Some((it, it.writer(&self.addons.mandate())?)));
        let Some((cluster, client)) = writer.filter(|_| self.addons.mandate().is_valid()) else {
            return;
        };
        let before = std::mem::take(&mut approver.declined);
        for object in objects {
            let Some(request) =
                CertificateSigningRequest::deserialize(&object).ok().filter(is_open)
            else {
                continue;
            };
            let (name, uid) =
                (ObjectName::global(&request.name_any()), request.uid().unwrap_or_default());
            let place = ObjectRef::new(target, &Gvk::of::<CertificateSigningRequest>().kind, &name);
            let cause = match rule(&client, (&request, object), subnets).await {
                Ok(Ruling::Approved) => {
                    change.step("approve", &place).end(Ok(Written::Changed.word()));
                    record(cluster, change, &place, Ok(Written::Changed), true);
                    continue;
                }
                Ok(Ruling::Declined(cause)) => cause,
                Ok(Ruling::Postponed(cause)) => {
                    self.next = sooner(self.next, Next::After(AGAIN));
                    cause
                }
                Err(error) => {
                    if !error.is_conflict() && !error.is_absent(&name.name) {
                        step.fail(&error.fault());
                    }
                    self.next = Next::Retry;
                    continue;
                }
            };
            if before.get(&uid) != Some(&cause) {
                tracing::warn!(cluster = %target, %name, cause, "a certificate request is left alone");
            }
            approver.declined.insert(uid, cause);
        }
    }
}

/// `object` is the request with every field that it has. Its version is the precondition.
async fn rule(
    client: &Client,
    (request, mut object): (&CertificateSigningRequest, Value),
    subnets: &[IpNet],
) -> Result<Ruling, ApiError> {
    let claim = match Claim::of(request, subnets) {
        Ok(claim) => claim,
        Err(cause) => return Ok(Ruling::Declined(cause)),
    };
    let Some(node) =
        client.find::<Node>(&Served::of::<Node>(), &ObjectName::global(&claim.node)).await?
    else {
        return Ok(Ruling::Postponed(format!("there is no Node {:?}", claim.node)));
    };
    if let Err(cause) = claim.check(&node.status.and_then(|it| it.addresses).unwrap_or_default()) {
        return Ok(Ruling::Postponed(cause));
    }
    let message = "Weir has checked the names against the Node";
    object["status"]["conditions"] = json!([{"type": "Approved", "status": "True", "reason": "WeirApproved", "message": message}]);
    let path =
        Served::of::<CertificateSigningRequest>().object(&ObjectName::global(&request.name_any()));
    client.update(&format!("{path}/approval"), &object, false).await.map(|_| Ruling::Approved)
}
