//! `weir leave`
//!
//! The Secret goes last, since the controller needs it to clean up. So a run that is cut short can
//! be repeated.

mod access;
mod classes;

use std::time::Duration;

use anyhow::{Context, bail, ensure};
use k8s_openapi::api::core::v1::Secret;
use kube::ResourceExt;
use serde_json::json;
use tokio::time::{Instant, sleep};

use self::classes::Part;
use super::{
    holds::{Holders, Search},
    hub::HubArgs,
    join::account::Account,
    leader,
    office::{self, Office, POLL},
    setup::{NamespaceArgs, SetupArgs, member_name, timeout},
    text::print,
};
use crate::{
    api::{
        self, FINALIZER,
        class::EdgeClass,
        condition::Reason,
        id::{ClusterName, ObjectName},
        member::{
            APPROVE_ALL, DISCOVERED_FROM, LEAVING, MemberCluster, MemberClusterSpec, OnRemoval,
            REGISTER_LABEL, Role, SecretRef,
        },
        mirror::Mirror,
        policy::{APPROVAL, DeletionPolicy},
    },
    cluster::discovery::Served,
    reconcile::membership::secret::ClusterSecret,
};

/// How long a controller that runs takes to react, at most.
const REACTION: Duration = Duration::from_secs(5);

#[derive(clap::Args)]
pub struct Args {
    /// The cluster
    #[arg(value_parser = member_name)]
    name: ClusterName,
    /// Delete the copies on the cluster and those from it, however many. Otherwise they stay
    #[arg(long)]
    delete_copies: bool,
    /// The cluster is gone: do not wait for anything there
    #[arg(long)]
    abandon: bool,
    /// How long to wait for the controller
    #[arg(long, default_value = "5m", value_name = "DURATION", value_parser = timeout)]
    timeout: Duration,
    #[command(flatten)]
    namespace: NamespaceArgs,
    #[command(flatten)]
    hub: HubArgs,
    #[command(flatten)]
    setup: SetupArgs,
}

impl Args {
    fn on_removal(&self) -> OnRemoval {
        if self.delete_copies { OnRemoval::Delete } else { OnRemoval::Keep }
    }
}

pub async fn run(args: Args) -> anyhow::Result<()> {
    let (name, office) = (&args.name, Office::open(&args.hub).await?);
    let (members, mirrors) = (office.all::<MemberCluster>().await?, office.all().await?);
    let classes = office::list::<EdgeClass>(&office.client).await?.unwrap_or_default();
    let holders = Holders::of(&mirrors, &office::list(&office.client).await?.unwrap_or_default());
    let may_hold = holders.may_hold(name.as_str());
    let part = Part::of(name, &classes);
    let place = ObjectName::new(&args.namespace.namespace, name.as_str());
    let known = office.identities(&place.namespace, &members).await?;
    let secret = office.secret(&place).await?.filter(|it| it.labels.contains_key(REGISTER_LABEL));
    let found = members.iter().find(|it| it.name_any() == name.as_str());
    let member = if let Some(member) = found {
        check(&args, member, (&mirrors, may_hold), &part, secret.is_some().then_some(&place))?;
        member.clone()
    } else {
        left_over(&args, &place, secret.as_ref())?
    };

    let is_repeat = secret.as_ref().is_some_and(ClusterSecret::is_leaving);
    let must_search = !args.abandon && (may_hold || (is_repeat && member.has_role(Role::Upstream)));
    let setup = args.setup.clone().in_namespace(place.namespace.to_string());
    if must_search {
        leader::check(&office.client, &setup).await?;
    }

    let secrets = Served::of::<Secret>();
    if secret.is_some() {
        let leaving = json!({"annotations": {LEAVING: args.on_removal()}});
        let marked = office.client.amend(&secrets.object(&place), "", leaving).await;
        marked.with_context(|| format!("cannot annotate the Secret {place}"))?;
    }
    if found.is_some() {
        remove(&office, &args, &member).await?;
        print(&format!("hub: MemberCluster {name} deleted\n"))?;
    }
    // The controller lets go of a cluster that it loses meanwhile, finalizers or not.
    if must_search {
        release_sources(&Search::new(&office, &setup, &holders), &member).await?;
    }
    if let Some(secret) = &secret {
        access::revoke(&office, &args, secret, &member.spec, &known).await?;
        let deleted = office.client.delete(&secrets.object(&place), &secret.uid, "").await;
        deleted.with_context(|| format!("cannot delete the Secret {place}"))?;
        print(&format!("hub: Secret {place} deleted\n"))?;
        // A controller that was behind may have made it again from the Secret.
        if let Some(again) = office.member(name).await? {
            remove(&office, &args, &again).await?;
        }
    } else if let Some(other) = member.secret().filter(|it| *it != place) {
        print(&format!("hub: Secret {other} kept, since it is not Weir's\n"))?;
    } else {
        let account = Account::of(&office.id);
        print(&format!(
            "{name}: without its Secret, any ClusterRole {} is left; deleting it there takes Weir's access away\n",
            account.name()
        ))?;
    }
    let is_in_reach = member.ready().is_none_or(|it| it.status == "True");
    print(&part.aftermath(args.on_removal(), is_in_reach && !args.abandon))?;
    print(&format!("{name} has left. The copies on it and from it {}.\n", fate(&args, &mirrors)))
}

fn fate(args: &Args, mirrors: &[Mirror]) -> String {
    let keeping = mirrors.iter().filter(|it| it.spec.deletion.policy == DeletionPolicy::Keep);
    match keeping.map(ResourceExt::name_any).collect::<Vec<_>>().join(", ") {
        _ if !args.delete_copies => "stay as they are".into(),
        none if none.is_empty() => "are deleted".into(),
        names => format!("are deleted, but for any of {names}, whose deletion.policy is Keep"),
    }
}

/// The member that a Secret without a `MemberCluster` stands for.
fn left_over(
    args: &Args,
    place: &ObjectName,
    secret: Option<&ClusterSecret>,
) -> anyhow::Result<MemberCluster> {
    let name = &args.name;
    let secret = secret.with_context(|| format!("no cluster is named {name}"))?;
    let were_deleted =
        secret.annotations.get(LEAVING).is_some_and(|it| json!(OnRemoval::Delete) == **it);
    ensure!(
        were_deleted || !args.delete_copies,
        "{name} has no MemberCluster, so no controller would delete its copies: leave out --delete-copies, or join it again first"
    );
    ensure!(
        !were_deleted || args.delete_copies,
        "{name} began to leave with --delete-copies: repeat it so"
    );
    let spec = MemberClusterSpec {
        roles: secret.registration().map(|it| it.roles().to_vec()).unwrap_or_default(),
        secret_ref: Some(SecretRef {
            namespace: place.namespace.to_string(),
            name: name.to_string(),
            key: None,
        }),
        ..MemberClusterSpec::default()
    };
    Ok(MemberCluster::new(name.as_str(), spec))
}

async fn release_sources(search: &Search<'_>, member: &MemberCluster) -> anyhow::Result<()> {
    let (name, hold) = (member.name_any(), search.hold());
    let lines = search.release(member).await.with_context(|| {
        format!("cannot make sure that no source in {name} has the finalizer {hold}. Repeat this command, or give up with --abandon")
    })?;
    lines.iter().try_for_each(|line| print(&format!("{name}: {line}\n")))
}

/// `labelled` is the Secret that registers a cluster of this name, if there is one.
fn check(
    args: &Args,
    member: &MemberCluster,
    (mirrors, may_hold): (&[Mirror], bool),
    part: &Part,
    labelled: Option<&ObjectName>,
) -> anyhow::Result<()> {
    let name = &args.name;
    if let Some(place) = labelled.filter(|it| member.secret().as_ref() != Some(*it)) {
        bail!(
            "{name} does not use the Secret {place}, which would take its name: delete one of them"
        );
    }
    let mut edges =
        mirrors.iter().filter_map(|it| it.status.as_ref()).flat_map(|it| &it.footprint.clusters);
    let has_copies =
        member.has_role(Role::Downstream) || part.is_edge() || edges.any(|it| it == name.as_str());
    ensure!(
        !(args.abandon && args.delete_copies && has_copies),
        "{name} may have copies, which cannot be deleted without waiting for it: leave out --abandon or --delete-copies"
    );
    ensure!(
        !args.delete_copies || api::is_held(member),
        "no controller looks after {name}, so none would delete its copies"
    );
    if api::is_deleting(member) {
        return Ok(());
    }
    if let Some(source) = member.annotations().get(DISCOVERED_FROM) {
        bail!(
            "{name} would be discovered again from {source}: delete that, or label it out of --discover-selector. If discovery is off, remove the annotation {DISCOVERED_FROM}"
        );
    }
    let work = match (args.delete_copies && has_copies, may_hold) {
        (true, _) => "copies to delete",
        (_, true) => "finalizers to take off",
        _ => return Ok(()),
    };
    match member.ready().filter(|it| it.status != "True" && member.pinned_id().is_some()) {
        Some(ready) if !args.abandon => bail!(
            "{name} may have {work}, but is {}: {}. Mend that or, if it is gone for good, use --abandon alone",
            ready.reason,
            ready.message
        ),
        _ => Ok(()),
    }
}

/// Deletes the `MemberCluster`, and waits until the controller has let it go.
async fn remove(office: &Office, args: &Args, member: &MemberCluster) -> anyhow::Result<()> {
    let (name, served) = (&args.name, Served::of::<MemberCluster>());
    let (place, uid) = (ObjectName::global(name.as_str()), member.uid().unwrap_or_default());
    let terms = json!({
        "metadata": {"uid": uid, "annotations": {APPROVAL: args.delete_copies.then_some(APPROVE_ALL)}},
        "spec": {"onRemoval": args.on_removal()},
    });
    let deletion = async {
        office.client.merge(&served.object(&place), &terms).await?;
        office.client.delete(&served.object(&place), &uid, "").await
    };
    match deletion.await {
        Err(error) if error.is_absent(name.as_str()) => return Ok(()),
        deleted => deleted.with_context(|| format!("cannot delete the MemberCluster {name}"))?,
    }

    let (began, mut told) = (Instant::now(), String::new());
    while let Some(member) = office.member(name).await?.filter(|it| it.uid().as_ref() == Some(&uid))
    {
        let is_late = began.elapsed() > REACTION;
        let reported =
            member.ready().filter(|it| Reason::parse(&it.reason) == Some(Reason::Deleting));
        let cause = match reported {
            _ if !api::is_held(&member) => {
                format!("it has the finalizers {:?}", member.finalizers())
            }
            Some(ready) => ready.message.clone(),
            None => "no controller has answered".into(),
        };
        if is_late && args.abandon && !args.delete_copies && api::is_held(&member) {
            let released = office::unmark(&office.client, &served, &place, FINALIZER).await;
            released.with_context(|| format!("cannot take the finalizer off {name}"))?;
            continue;
        }
        ensure!(
            began.elapsed() < args.timeout,
            "{name} is still leaving: {cause}. Repeat this command to finish, or with --abandon alone to give up"
        );
        if cause != told && (is_late || reported.is_some()) {
            print(&format!("hub: waiting: {cause}\n"))?;
            told = cause;
        }
        sleep(POLL).await;
    }
    Ok(())
}
