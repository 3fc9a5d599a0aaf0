//! From a draft and delivery's report to an installation's status. Pure.

use std::collections::{BTreeMap, BTreeSet};

use ipnet::IpNet;
use k8s_openapi::{apimachinery::pkg::apis::meta::v1::Condition, jiff::Timestamp};

use super::{desk::Verdict, plans::claims, roster::Post, view::Sketch};
use crate::{
    api::{
        addon::installation::{APPLIED, InstallationStatus, Stake, StepState, StepStatus},
        condition::{self, Fault, READY, Reason},
        owner::Problem,
    },
    delivery::{Outcome, Report},
    placement::rollout::Progress,
    recipe::{
        Flaw,
        draft::{Fate, Turn},
    },
    reconcile::owner::{Tallies, Tally},
};

/// Those of the kubelets whose requests are approved, if any are. Until its stage begins, a target
/// goes by what it last had.
pub fn subnets(old: &InstallationStatus, sketch: &Sketch) -> Option<Vec<IpNet>> {
    if sketch.turn != Turn::Later {
        return sketch.draft.approval.clone();
    }
    old.kubelet_subnets.as_ref()?.iter().map(|it| it.parse().ok()).collect()
}

/// Each step's state, and that of each former one that has left something.
pub struct Steps(pub Vec<StepStatus>);

impl Steps {
    pub fn of(Sketch { draft, holdings, stakes, .. }: &Sketch, report: &Report) -> Self {
        let mut steps = Self(draft.steps.iter().map(|it| it.status.clone()).collect());
        let wishes =
            draft.steps.iter().flat_map(|step| step.copies.iter().map(|it| (&step.status.id, it)));
        for ((id, wish), (outcome, _)) in wishes.zip(&report.wanted) {
            if let Outcome::Failed(Fault { reason, message })
            | Outcome::Blocked(Fault { reason, message }) = outcome
            {
                steps.named(id).fail(&Fault::new(
                    *reason,
                    format!("{}: {message}", wish.wanted.on(&wish.cluster)),
                ));
            }
        }
        for leaver in draft.leavers.iter().filter(|it| it.fate != Fate::Stays) {
            let (place, copy) =
                (&leaver.place, leaver.contribution.is_none().then_some(&leaver.place));
            let unwanted = report.unwanted.iter().find(|it| Some(&it.place) == copy);
            let progress = |what| Fault::new(Reason::Progressing, what);
            let Fault { reason, message } = match (&leaver.fate, unwanted) {
                _ if leaver.is_container() && unwanted.is_none() => continue,
                (_, Some(it)) if let Some(fault) = it.blocked.as_ref().or(it.fault.as_ref()) => {
                    fault.clone()
                }
                (_, Some(it)) if it.inferred => progress("it waits for the breaker"),
                (Fate::Waits(fault), _) => fault.clone(),
                _ if copy.is_none() => progress("the fields are yet to be withdrawn"),
                _ if holdings.copies[place].is_deleting => progress("it is being deleted"),
                _ => progress("it is yet to be removed"),
            };
            steps
                .named(&leaver.step)
                .note(StepState::Removing, &Fault::new(reason, format!("{place}: {message}")));
        }
        let unseen = stakes.iter().filter_map(|(stake, it)| Some((stake, it.as_ref().err()?)));
        // A step that writes there has said so already.
        for (Stake { cluster, kind }, Fault { reason, message }) in unseen {
            if steps.0.iter().all(|it| it.reason() != *reason) {
                let fault =
                    Fault::new(*reason, format!("cannot look for {kind} in {cluster}: {message}"));
                steps.named("status.footprint").fail(&fault);
            }
        }
        steps
    }

    pub fn named(&mut self, id: &str) -> &mut StepStatus {
        let at = self.0.iter().position(|it| it.id == id).unwrap_or_else(|| {
            self.0.push(StepStatus::new(id, StepState::Ready, None));
            self.0.len() - 1
        });
        &mut self.0[at]
    }

    /// The state of the worst, and its cause, unless all is well.
    pub fn worst(&self) -> Option<(StepState, Fault)> {
        let worst = StepStatus::worst(&self.0)?;
        Some((
            worst.state,
            Fault::new(worst.reason(), format!("step {}: {}", worst.id, worst.message)),
        ))
    }
}

/// Nothing is done, and the other steps stay as they were last reported.
pub fn flawed(old: &InstallationStatus, flaw: &Flaw, now: Timestamp) -> InstallationStatus {
    let mut steps = Steps(old.steps.clone());
    let is_flaw = |it: &StepStatus| {
        matches!(
            it.reason(),
            Reason::InvalidSpec | Reason::ExpressionFailed | Reason::OverrideFailed
        )
    };
    steps.0.retain(|it| !is_flaw(it) || Some(&it.id) == flaw.step.as_ref());
    if let Some(id) = &flaw.step {
        *steps.named(id) = StepStatus::new(id, StepState::Failed, Some(&flaw.detail()));
    }
    let conditions = conditions(old, Some(&(StepState::Failed, flaw.fault())), now);
    InstallationStatus { steps: steps.0, conditions, ..old.clone() }
}

/// Without the footprint.
pub fn status(
    old: &InstallationStatus,
    sketch @ Sketch { draft, turn, .. }: &Sketch,
    steps: Steps,
    now: Timestamp,
) -> InstallationStatus {
    let mut worst = steps.worst();
    let mut outputs = old.outputs.clone();
    if *turn == Turn::Removal {
        let (state, fault) = worst.unwrap_or((
            StepState::Removing,
            Fault::new(Reason::Progressing, "it is being removed"),
        ));
        let reason =
            if fault.reason == Reason::Progressing { Reason::Deleting } else { fault.reason };
        worst = Some((state, Fault { reason, ..fault }));
    } else {
        let latest = draft.outputs.iter().filter_map(|(name, it)| {
            Some((name.clone(), it.as_ref().or(old.outputs.get(name))?.clone()))
        });
        outputs = latest.filter(|(_, it)| !it.is_null()).collect::<BTreeMap<_, _>>();
    }
    let conditions = conditions(old, worst.as_ref(), now);
    InstallationStatus {
        steps: steps.0,
        outputs,
        conditions,
        contributions: claims(draft).1,
        kubelet_subnets: subnets(old, sketch).map(|it| it.iter().map(IpNet::to_string).collect()),
        footprint: BTreeSet::new(),
    }
}

fn conditions(
    old: &InstallationStatus,
    worst: Option<&(StepState, Fault)>,
    now: Timestamp,
) -> Vec<Condition> {
    let stamp = |kind, fault: Option<&Fault>| {
        let words = fault.map_or((Reason::Synced.to_string(), String::new()), |it| {
            (it.reason.to_string(), it.message.to_string())
        });
        condition::stamp(&old.conditions, (kind, Some(fault.is_none())), words, None, now)
    };
    vec![
        stamp(APPLIED, worst.filter(|it| it.0 != StepState::Unhealthy).map(|it| &it.1)),
        stamp(READY, worst.map(|it| &it.1)),
    ]
}

/// What the add-on's status and rollout make of a post's. `tally` has the counts of its copies.
pub fn summary(post: &Post, status: &InstallationStatus, mut tally: Tally) -> (Verdict, Tallies) {
    let ready = condition::find_ready(&status.conditions).filter(|it| it.status != "True");
    let fault = ready
        .map(|it| Fault::new(Reason::parse(&it.reason).unwrap_or(Reason::Rejected), &it.message));
    let (source, worst) = (post.origin().source, StepStatus::worst(&status.steps));
    let mut verdict = Verdict { progress: Progress::Done, outages: Vec::new(), remark: None };
    (tally.sources, tally.problems) = (1, BTreeSet::new());
    if let Some(fault) = fault {
        tally.pending += 1;
        let what = worst.map_or("the add-on".into(), |it| format!("step {}", it.id));
        verdict.progress = match (fault.reason, worst.map(|it| it.state)) {
            (Reason::ClusterNotReady, _) => Progress::Unreachable,
            (Reason::Progressing, Some(StepState::Unhealthy)) => Progress::Unhealthy(what),
            (Reason::Progressing, Some(StepState::Removing)) => Progress::Cluttered,
            _ => Progress::Hindered(fault.message.to_string()),
        };
        match fault.reason {
            Reason::Progressing | Reason::Deleting | Reason::Suspended => {
                verdict.remark = Some(fault.message.to_string());
            }
            Reason::ClusterNotReady => {
                verdict.outages.push(Problem::of_cluster(&post.target, &fault));
            }
            Reason::InvalidSpec => tally.note(Problem::of_cluster(&post.target, &fault)),
            _ => tally.note(Problem {
                cluster: post.target.to_string(),
                ..Problem::of_source(&source, &source, &fault)
            }),
        }
    }
    (verdict, [(post.owner(), tally)].into())
}
