//! How an add-on stands for each of its targets.

use std::fmt::Write;

use super::copies::cells;
use crate::{
    cli::text::table,
    reconcile::{
        addon::rehearsal::{Forecast, Outlook},
        rehearsal::Effect,
    },
};

pub fn describe(Forecast { owner, hindrance, targets, held_deletions, .. }: &Forecast) -> String {
    let mut text = hindrance.as_ref().map(|it| format!("{owner}: {it}\n\n")).unwrap_or_default();
    for (target, Outlook { hindrance, steps, findings, .. }) in targets {
        if let Some(fault) = hindrance {
            let _ =
                writeln!(text, "{owner} for {target}: nothing is written or removed: {fault}\n");
            continue;
        }
        let steps = steps.iter().map(|it| {
            vec![it.id.clone(), format!("{:?}", it.state), it.reason.clone(), it.message.clone()]
        });
        let objects = findings.iter().map(|(id, it)| {
            let first = [id.clone(), it.place.cluster.to_string(), it.place.kind.name().into()];
            let [name, state, detail] = cells(it);
            // A contribution and a namespace that someone else has made are no copies.
            let detail = if it.copy.is_none() && state == "in sync" {
                "it is someone else's".into()
            } else if matches!(it.effect, Effect::Delete) {
                it.wait.clone().unwrap_or_else(|| "it is yet to be deleted".into())
            } else {
                detail.trim_start_matches("; ").into()
            };
            first.into_iter().chain([name, state, detail]).collect()
        });
        let steps =
            table(&["STEP", "STATE", "REASON", "MESSAGE"], steps, "No step has anything to do.");
        let objects = table(
            &["STEP", "CLUSTER", "KIND", "OBJECT", "STATE", "DETAIL"],
            objects,
            "It has no objects.",
        );
        let _ = writeln!(text, "{owner} for {target}\n\n{steps}\n{objects}");
    }
    if *held_deletions > 0 {
        let _ = writeln!(
            text,
            "The breaker holds {held_deletions} deletions, until `weir approve addon/{}`.",
            owner.name
        );
    }
    if text.is_empty() {
        format!("{owner} has no such target.\n")
    } else {
        text.trim_end().to_owned() + "\n"
    }
}
