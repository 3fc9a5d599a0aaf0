//! The controller's Lease, as the commands read and take it.

use std::time::Duration;

use anyhow::{Context, bail};
use k8s_openapi::{
    api::{coordination::v1::Lease, core::v1::Namespace, rbac::v1::Role},
    jiff::{SignedDuration, Timestamp},
};
use kube::{Resource, ResourceExt};
use tokio::time::sleep;

use super::text::print;
use crate::{
    api::{self, id::ObjectName},
    cluster::{Client, client::Detail, discovery::Served},
    reconcile::Setup,
    runtime::{election::lease, leases},
};

/// It is compared with another machine's clock, and so is generous.
const STALE: SignedDuration = SignedDuration::from_mins(1);

/// Why no status may be current. `None` too if the Lease cannot be read.
pub async fn absence(client: &Client, namespace: &str) -> Option<String> {
    let place = ObjectName::new(namespace, lease::NAME);
    let Some(found) = leases::read(client, &place).await.ok()? else {
        return Some(format!(
            "there is no Lease {place}, so no controller runs, unless with --no-leases or another --namespace"
        ));
    };
    let renewed = found.spec.as_ref().and_then(|it| it.renew_time.as_ref()).map(|it| it.0);
    match (lease::holder(&found), renewed) {
        (Some(lease::UNINSTALLED), _) => Some(format!(
            "`weir uninstall` has stopped the controller; delete the Lease {place} to start it again"
        )),
        (Some(_), Some(at)) if Timestamp::now().duration_since(at) < STALE => None,
        _ => Some("no controller leads, so this may be out of date".into()),
    }
}

/// Takes the Lease for good, and waits until its holder can no longer be writing.
pub async fn stop(client: &Client, setup: &Setup) -> anyhow::Result<()> {
    check(client, setup).await?;
    let (namespace, place) =
        (ObjectName::global(&setup.namespace), ObjectName::new(&setup.namespace, lease::NAME));
    let home: Option<Namespace> = client.find(&Served::of::<Namespace>(), &namespace).await?;
    if home.is_none_or(|it| api::is_deleting(&it)) {
        return print(&format!(
            "hub: the namespace {namespace} is gone, so there is no Lease to take\n"
        ));
    }
    // The Lease then goes with the installation, and does not stop the next one.
    let role: Option<Role> = client.find(&Served::of::<Role>(), &place).await.ok().flatten();
    let owner = role.and_then(|role| role.owner_ref(&()));
    let wait: Duration = loop {
        let found = leases::read(client, &place).await;
        let found = found.with_context(|| format!("cannot get the Lease {place}"))?;
        let wait = lease::term_left(found.as_ref(), Timestamp::now());
        let mut taken = lease::claimed(found, lease::UNINSTALLED, Timestamp::now());
        taken.metadata.owner_references = owner.clone().map(|it| vec![it]);
        match leases::write(client, &place, &taken).await {
            Err(error) if error.is_conflict() => {}
            taken => {
                break taken
                    .map(|_| wait)
                    .with_context(|| format!("cannot take the Lease {place}"))?;
            }
        }
    };
    print(&format!("hub: Lease {place} taken; no controller leads until it is deleted\n"))?;
    if !wait.is_zero() {
        print(&format!("hub: waiting {} s for the last leader's term to end\n", wait.as_secs()))?;
        sleep(wait).await;
    }
    Ok(())
}

/// Fails if a controller's Lease shows that the flags are about another Weir.
pub async fn check(client: &Client, setup: &Setup) -> anyhow::Result<()> {
    let (path, name) =
        (Served::of::<Lease>().collection(""), format!("metadata.name={}", lease::NAME));
    // The controller's own role cannot look so far, and its pod has the right flags.
    let all: Vec<Lease> =
        client.all(&path, &[("fieldSelector", &name)], Detail::Whole).await.unwrap_or_default();
    let known: Vec<_> = all
        .iter()
        .filter_map(|it| Some((it.namespace()?, it.annotations().get(lease::INSTALLATION)?)))
        .collect();
    match known.iter().find(|(namespace, _)| *namespace == setup.namespace).or(known.first()) {
        Some((namespace, installation))
            if (namespace, *installation) != (&setup.namespace, &setup.installation) =>
        {
            bail!(
                "this hub's Weir runs with --namespace {namespace} --installation {installation}: give those"
            )
        }
        _ => Ok(()),
    }
}
