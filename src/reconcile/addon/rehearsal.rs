//! Plans posts with no queue, for `weir plan` and `weir explain`. It can write nothing.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use anyhow::bail;
use k8s_openapi::jiff::Timestamp;
use kube::ResourceExt;

use super::{
    Wiring, plans,
    roster::{Duty, Papers, Post, Roster},
    shelf::Shelf,
    status,
    view::{Eyes, Grip, Memory, Sketch},
};
use crate::{
    api::{
        addon::{
            AddOn,
            definition::AddOnDefinition,
            installation::{StepState, StepStatus},
        },
        condition::{Fault, Reason},
        id::{ClusterName, ObjectRef, Tenants},
    },
    delivery::{Courier, Preview},
    plan::{Owner, errand::Deed},
    recipe::{
        Draft,
        draft::{Fate, Turn},
    },
    reconcile::{
        owner::{Standing, summary},
        rehearsal::{Effect, Finding, Stage, is_read, propose, recorded},
    },
};

/// What would be applied to the hub.
#[derive(Default)]
pub struct Proposal {
    pub addons: Vec<AddOn>,
    pub definitions: Vec<AddOnDefinition>,
}

/// What one add-on would do.
pub struct Forecast {
    pub owner: Owner,
    /// Why it does nothing at all.
    pub hindrance: Option<Fault>,
    pub targets: BTreeMap<ClusterName, Outlook>,
    pub held_deletions: u32,
    /// The positions of the overrides that are for none of its targets.
    pub idle_overrides: Vec<usize>,
    /// The positions of the others whose `items` match nothing.
    pub itemless_overrides: Vec<usize>,
}

#[derive(Default)]
pub struct Outlook {
    /// Why nothing is done for it.
    pub hindrance: Option<Fault>,
    pub steps: Vec<StepStatus>,
    /// Each with its step.
    pub findings: Vec<(String, Finding)>,
    /// What no step wants so far, each with its step. It stays only while some step waits.
    pub undecided: Vec<(Arc<str>, ObjectRef)>,
}

impl Outlook {
    fn is_out_of_reach(&self) -> bool {
        let reasons = self.steps.iter().map(StepStatus::reason);
        reasons
            .chain(self.hindrance.as_ref().map(|it| it.reason))
            .any(|it| it == Reason::ClusterNotReady)
    }
}

/// The add-ons that `proposal` names, and those that use its definitions.
pub async fn forecast(stage: &Stage, proposal: &Proposal) -> anyhow::Result<Vec<Forecast>> {
    let is_touched = |it: &AddOn| {
        proposal.addons.iter().any(|other| other.name_any() == it.name_any())
            || proposal.definitions.iter().any(|other| other.name_any() == it.spec.definition)
    };
    rehearse(stage, proposal, is_touched, None).await
}

/// `None` unless `object` is an `AddOn` or an `AddOnInstallation`.
pub async fn explain(stage: &Stage, object: &ObjectRef) -> anyhow::Result<Option<Forecast>> {
    let name = &*object.name.name;
    let (addon, target) = match (object.kind.group(), object.kind.name(), Post::named(name)) {
        ("weir.dev", "AddOn", _) => (name.into(), None),
        ("weir.dev", "AddOnInstallation", Some(post)) => (post.addon, Some(post.target)),
        ("weir.dev", "AddOnInstallation", None) => {
            bail!("an AddOnInstallation is named ADDON.CLUSTER")
        }
        _ => return Ok(None),
    };
    let found =
        rehearse(stage, &Proposal::default(), |it| it.name_any() == *addon, target.as_ref())
            .await?;
    match found.into_iter().next() {
        None => bail!("there is no AddOn {addon}"),
        found => Ok(found),
    }
}

async fn rehearse(
    stage: &Stage,
    proposal: &Proposal,
    is_asked: impl Fn(&AddOn) -> bool,
    target: Option<&ClusterName>,
) -> anyhow::Result<Vec<Forecast>> {
    let wiring = stage.until(|| wire(stage, proposal)).await?;
    let (eyes, mut forecasts, mut grips) =
        (Eyes::new(&stage.hub, &stage.delivery), Vec::new(), Vec::new());
    for entry in wiring.roster.entries.values().filter(|it| is_asked(&it.charter.record)) {
        let (charter, mut targets) = (&entry.charter, BTreeMap::new());
        let posts = wiring
            .roster
            .posts_of(&charter.owner.name)
            .filter(|it| target.is_none_or(|target| it.0.target == *target));
        // `None` once some target's items are not all known.
        let mut overridden = Some(BTreeSet::new()).filter(|_| target.is_none());
        for (post, assignment) in posts {
            let outlook = match &assignment.duty {
                Duty::Hold(flaw) => {
                    overridden = None;
                    Outlook { hindrance: Some(flaw.fault()), ..Outlook::default() }
                }
                Duty::Forget | Duty::Wait => continue,
                duty => {
                    let sketch = sketch(stage, (&eyes, &wiring), (post, duty), &mut grips).await?;
                    overridden = overridden
                        .filter(|_| sketch.draft.is_decided())
                        .map(|it| &it | &sketch.draft.overridden);
                    outlook(stage, &wiring, post, sketch).await
                }
            };
            targets.insert(post.target.clone(), outlook);
        }
        let is_partial = targets.values().any(Outlook::is_out_of_reach);
        let (owner, held_deletions) =
            (charter.owner.clone(), stage.held_deletions(charter, is_partial));
        let hindrance = match &charter.standing {
            Standing::Invalid(fault) => Some(fault.clone()),
            Standing::Suspended => {
                Some(Fault::new(Reason::Suspended, "it is suspended, so it does nothing"))
            }
            Standing::Deleting => None,
            _ => summary::no_clusters(charter).map(|it| Fault::new(Reason::NoClusters, it)),
        };
        let sites: Vec<_> =
            charter.edges.pinned.iter().filter_map(|it| wiring.roster.site(it)).collect();
        let idle = charter.record.spec.overrides.iter().enumerate().filter(|(_, it)| {
            !sites.iter().any(|site| it.patch.clusters.matches(site.name.as_str(), &site.labels))
        });
        let idle_overrides: Vec<_> = idle.map(|(index, _)| index).collect();
        let itemless = charter.record.spec.overrides.iter().enumerate().filter(|(index, it)| {
            it.items.is_some()
                && !idle_overrides.contains(index)
                && overridden.as_ref().is_some_and(|all| !all.contains(index))
        });
        let itemless_overrides = itemless.map(|(index, _)| index).collect();
        forecasts.push(Forecast {
            owner,
            hindrance,
            targets,
            held_deletions,
            idle_overrides,
            itemless_overrides,
        });
    }
    Ok(forecasts)
}

/// `None` while some record or member has not answered.
fn wire(stage: &Stage, proposal: &Proposal) -> anyhow::Result<Option<Wiring>> {
    let hub = &*stage.hub;
    let watches = hub.addons.watch.readiness().and(hub.definitions.watch.readiness());
    let is_read = is_read(watches.and(hub.addon_installations.watch.readiness()).err())?;
    let (true, Some(mut papers), Some(members)) = (is_read, Papers::of(hub), stage.members()?)
    else {
        return Ok(None);
    };
    papers.members = members;
    for given in &proposal.definitions {
        papers.definitions.retain(|it| it.name_any() != given.name_any());
        papers.definitions.push(Arc::new(given.clone()));
    }
    for given in &proposal.addons {
        let live = papers.addons.iter().position(|it| it.name_any() == given.name_any());
        let live = live.map(|at| papers.addons.remove(at));
        let mut stand_in = live.as_deref().unwrap_or(given).clone();
        propose(&mut stand_in.metadata, &mut stand_in.spec, &given.spec);
        papers.addons.push(Arc::new(stand_in));
    }
    let mut shelf = Shelf::default();
    let first = Roster::resolve(&papers, &mut shelf, Tenants::All);
    papers.addons =
        first.entries.values().map(|it| recorded(&it.charter, |it| &mut it.status)).collect();
    let roster = Roster::resolve(&papers, &mut shelf, Tenants::All);
    Ok(roster
        .members
        .entries(&hub.installation, &hub.registry)
        .map(|clusters| Wiring { roster, clusters }))
}

/// `grips` keep the watches open.
async fn sketch(
    stage: &Stage,
    (eyes, wiring): (&Eyes, &Wiring),
    (post, duty): (&Post, &Duty),
    grips: &mut Vec<Grip>,
) -> anyhow::Result<Sketch> {
    let record = stage.hub.addon_installations.get(&post.name());
    let recorded = record.and_then(|it| it.status.clone()).unwrap_or_default();
    let (mut memory, mut earlier) = (Memory::default(), Vec::new());
    let sketch = stage.until(|| {
        let view = eyes.view(wiring, post, &memory);
        let sketch = view.sketch(&view, duty, &recorded);
        let (grip, hostnames) = (view.grip.into_inner(), view.hostnames.into_inner());
        // Only the controller looks names up. A certificate then keeps the addresses that it has.
        memory
            .addresses
            .extend(hostnames.into_iter().map(|it| (it, ([None, None], Timestamp::MAX))));
        // A list that ended during the plan may have brought copies that it did not see.
        let is_final = !sketch.draft.is_pending
            && grip.is_current()
            && earlier.last().is_some_and(Grip::is_current);
        earlier.push(grip);
        Ok(is_final.then_some(sketch))
    });
    let sketch = sketch.await?;
    grips.extend(earlier.pop());
    Ok(sketch)
}

async fn outlook(
    stage: &Stage,
    wiring: &Wiring,
    post: &Post,
    Sketch { draft, turn, .. }: Sketch,
) -> Outlook {
    let plan = plans::plan(&wiring.roster, post, &draft);
    let (None, Some(plan)) = (&draft.flaw, plan) else {
        return Outlook { hindrance: draft.flaw.map(|it| it.fault()), ..Outlook::default() };
    };
    let mut findings = Vec::new();
    for mut finding in stage.follow(&post.origin(), &plan, &|_, _| true).await {
        let leaver =
            draft.leavers.iter().find(|it| it.place == finding.place && it.contribution.is_none());
        let step = draft
            .steps
            .iter()
            .find(|step| step.copies.iter().any(|it| it.wanted.on(&it.cluster) == finding.place));
        finding.wait = match (leaver.map(|it| &it.fate), step) {
            (Some(Fate::Waits(fault)), _) => Some(fault.message.to_string()),
            (_, Some(step)) if plan.later.contains(&finding.place) => {
                Some(step.status.message.clone())
            }
            _ => None,
        };
        if let Some(fault) = homeless(&draft, &finding.place) {
            (finding.effect, finding.wait) = (Effect::Write(Preview::Refused(fault)), None);
        }
        let id = step.map(|it| &*it.status.id).or(leaver.map(|it| &*it.step));
        findings.push((id.unwrap_or_default().to_owned(), finding));
    }
    let ours = draft.steps.iter().flat_map(|step| {
        let later = step.postponed.iter().map(|it| (it, Some(step.status.message.clone())));
        step.errands
            .iter()
            .map(|it| (it, None))
            .chain(later)
            .map(|(it, wait)| (&*step.status.id, it, wait))
    });
    let withdrawals = draft.leavers.iter().filter(|it| it.fate != Fate::Stays).filter_map(|it| {
        let wait =
            if let Fate::Waits(fault) = &it.fate { Some(fault.message.to_string()) } else { None };
        Some((&*it.step, it.contribution.as_ref()?.1.as_ref()?, wait))
    });
    for (id, errand, wait) in ours.chain(withdrawals) {
        let Some(client) = wiring.clusters.get(&errand.place.cluster).and_then(|it| it.client())
        else {
            continue;
        };
        let effect = match errand.deed {
            Deed::Delete => Effect::Delete,
            _ => Effect::Write(Courier::preview(&client, errand).await),
        };
        findings.push((
            id.to_owned(),
            Finding { wait, ..Finding::bare(&post.owner(), &errand.place, effect) },
        ));
    }
    let undecided = draft.leavers.iter().filter(|it| it.fate == Fate::Stays && !it.keeps);
    let undecided = undecided.filter(|it| it.contribution.is_none() && !draft.is_blind);
    let undecided = undecided.map(|it| (it.step.clone(), it.place.clone())).collect();
    let mut steps = status::Steps(draft.steps.into_iter().map(|it| it.status).collect());
    for (id, Finding { place, effect, .. }) in &findings {
        match effect {
            Effect::Write(Preview::Refused(it)) => {
                steps.named(id).fail(&Fault::new(it.reason, format!("{place}: {}", it.message)));
            }
            Effect::Delete | Effect::Release => steps.named(id).note(
                StepState::Removing,
                &Fault::new(Reason::Progressing, format!("{place} is to go")),
            ),
            _ => {}
        }
    }
    // No deletion is tried here, so only the controller knows why one fails.
    let record = stage.hub.addon_installations.get(&post.name());
    for last in record.iter().flat_map(|it| &it.status).flat_map(|it| &it.steps) {
        if let Some(step) = steps.0.iter_mut().find(|it| it.id == last.id)
            && [step.state, last.state] == [StepState::Removing; 2]
        {
            step.note(last.state, &Fault::new(last.reason(), &last.message));
        }
    }
    steps.0.retain(|it| turn != Turn::Removal || it.state != StepState::Skipped);
    Outlook { hindrance: None, steps: steps.0, findings, undecided }
}

/// Why the object that is wanted at `place` cannot be written, if nothing gives it a namespace.
fn homeless(draft: &Draft, place: &ObjectRef) -> Option<Fault> {
    let find = |place: &ObjectRef| draft.wishes().find(|it| it.wanted.on(&it.cluster) == *place);
    let namespace = &place.name.namespace;
    let is_homeless = find(place)?.lacks_namespace
        && find(&ObjectRef::namespace(&place.cluster, namespace)).is_none();
    is_homeless.then(|| {
        Fault::new(
            Reason::Rejected,
            format!("there is no namespace {namespace}, and no step makes it"),
        )
    })
}
