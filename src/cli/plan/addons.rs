//! What add-ons would do.

use std::fmt::Write;

use super::Listing;
use crate::{
    api::{
        addon::installation::{StepState, StepStatus},
        condition::{Fault, Reason},
    },
    delivery::Preview,
    plan::kinds,
    reconcile::{
        addon::rehearsal::{self, Forecast, Outlook, Proposal},
        rehearsal::{Effect, Stage},
    },
};

pub async fn list(stage: &Stage, proposal: &Proposal, listing: &mut Listing) -> anyhow::Result<()> {
    for Forecast {
        owner,
        hindrance,
        targets,
        held_deletions,
        idle_overrides,
        itemless_overrides,
    } in rehearsal::forecast(stage, proposal).await?
    {
        match hindrance {
            Some(it) if it.reason == Reason::Suspended => {
                let _ = writeln!(listing.notes, "{owner} is suspended, so it would do nothing.");
                continue;
            }
            Some(it) => {
                problem(listing, &owner.to_string(), &it);
                if it.reason != Reason::NoClusters {
                    continue;
                }
            }
            None => {}
        }
        for (target, Outlook { hindrance, steps, findings, undecided }) in targets {
            let subject = format!("{owner} for {target}");
            hindrance.inspect(|it| problem(listing, &subject, it));
            for (_, it) in &findings {
                listing.add(it);
                listing.is_broken |= matches!(&it.effect, Effect::Write(Preview::Refused(it)) if it.reason == Reason::Rejected);
            }
            // A kind may come with a CRD that this very plan makes.
            let makes_kind = findings.iter().any(|(_, it)| {
                kinds::is_definition(&it.place.kind)
                    && matches!(it.effect, Effect::Write(Preview::Create(_)))
            });
            let is_untold = |it: &&StepStatus| {
                it.state <= StepState::Waiting && findings.iter().all(|(id, _)| *id != it.id)
            };
            for step in steps.iter().filter(is_untold) {
                let message = format!("step {}: {}", step.id, step.message);
                let reason = step.reason();
                if reason == Reason::Progressing || reason == Reason::KindNotServed && makes_kind {
                    let _ = writeln!(listing.text, "? {subject}: {message}");
                } else {
                    problem(listing, &subject, &Fault::new(reason, message));
                }
            }
            for (step, place) in undecided {
                let _ = writeln!(
                    listing.text,
                    "? {place}: it goes unless step {step} comes to want it"
                );
            }
        }
        for index in idle_overrides {
            let _ =
                writeln!(listing.notes, "{owner}: overrides[{index}] is for none of its targets.");
        }
        for index in itemless_overrides {
            let _ = writeln!(listing.notes, "{owner}: overrides[{index}].items matches no item.");
        }
        listing.note_held(&owner, held_deletions);
    }
    Ok(())
}

fn problem(listing: &mut Listing, subject: &str, fault: &Fault) {
    listing.problems += 1;
    listing.is_partial |=
        matches!(fault.reason, Reason::ClusterNotReady | Reason::Forbidden | Reason::KindNotServed);
    listing.is_broken |= matches!(
        fault.reason,
        Reason::InvalidSpec | Reason::ExpressionFailed | Reason::OverrideFailed
    );
    let _ = writeln!(listing.text, "! {subject}: {fault}");
}
