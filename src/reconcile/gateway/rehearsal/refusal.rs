//! Why no class takes an object. The planner passes over most such objects without a word. Pure.

use super::Pass;
use crate::reconcile::{
    gateway::{
        class::Class,
        kinds::Sort,
        object::{Body, Object},
    },
    rehearsal::why_idle,
};

pub(super) fn of(pass: &Pass, object: &Object) -> String {
    let (classes, tenant) = (&pass.view.wiring.classes, pass.tenant());
    let idle = |class: &Class| {
        let is_held = pass.view.held.contains(&class.owner);
        let held = || is_held.then(|| "its default certificate cannot be read".into());
        Some(format!("{}: {}", class.owner, why_idle(class, tenant).or_else(held)?))
    };
    let orphan = pass.draft.orphans.iter().find(|(it, ..)| it.key() == object.key());
    let firewall = pass.draft.protections.iter().find(|it| it.object.key() == object.key());
    let missed = || firewall?.aims.iter().find_map(|it| it.standing.as_ref()?.as_ref().err());
    let flaw = orphan.map(|(_, _, flaw)| flaw).or_else(missed);
    let cause = flaw.map(|it| format!("{:?}: {}", it.why, it.message));
    if let Body::Gateway { class: name, .. } | Body::Proxy { class: Some(name), .. } = &object.body
    {
        return classes.named(name).map_or_else(
            || format!("there is no EdgeClass {name}"),
            |class| {
                idle(class).or(cause).unwrap_or_else(|| {
                    format!("the GatewayClass {name} in {tenant} is another controller's, or another Weir's")
                })
            },
        );
    }
    match classes.all.iter().map(idle).collect::<Option<Vec<_>>>() {
        Some(none) if none.is_empty() => "there are no EdgeClasses".into(),
        Some(all) => all.join("; "),
        None => cause.unwrap_or_else(|| {
            match object.sort {
                Sort::Proxy => "its class is held, or is another Weir's",
                sort if sort.carries_traffic() => "spec.parentRefs names no Gateway that one takes",
                _ => "it applies to nothing that one takes",
            }
            .into()
        }),
    }
}
