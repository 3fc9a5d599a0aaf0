//! Who is in a cohort: the sources that its Mirror selects, and all that they name.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use super::{Cohort, Ground};
use crate::{
    api::{
        condition::{Fault, Reason},
        digest,
        id::ObjectRef,
    },
    plan::{Known, source::Source},
    reconcile::replicator::{choice::Chooser, routes::Routes, rule::Rule},
    runtime::watch::Unready,
};

/// Each has a watch of its own, and a tenant can name any number.
const MOST_DEPENDENCIES: usize = 500;
pub const MOST_IN_UPSTREAM: usize = 5000;

pub struct Enrolled {
    pub source: Arc<Source>,
    pub is_dependency: bool,
    /// Empty unless the Mirror orders its writes.
    pub fingerprint: String,
}

pub type Roll = BTreeMap<ObjectRef, Enrolled>;

pub fn call(
    routes: &Routes,
    rule: &Rule,
    cohort: &Cohort,
    (ground, room): (&dyn Ground, usize),
) -> Result<Roll, Unready> {
    let unread = |what: &str| {
        Unready::Failed(Fault::new(Reason::ClusterNotReady, format!("{what} cannot be read")))
    };
    let objects = match ground.objects(rule, &cohort.namespace) {
        Known::Present(objects) => objects,
        Known::Pending => return Err(Unready::Pending),
        Known::Absent | Known::Unavailable => return Err(unread("some of its sources")),
    };
    let enrolled = |object: &ObjectRef, source: Arc<Source>, is_dependency| {
        let fingerprint = rule.fingerprint(&source, object);
        Enrolled { source, is_dependency, fingerprint }
    };
    let mut roll = Roll::new();
    for object in objects {
        let chooser = Chooser::new(routes, ground, rule, &object);
        match chooser.source() {
            Known::Present((_, source)) if chooser.permit(&object.kind, &object.name).is_ok() => {
                roll.insert(object.clone(), enrolled(&object, source, false));
            }
            Known::Present(_) | Known::Absent => {}
            Known::Pending => return Err(Unready::Pending),
            Known::Unavailable => return Err(unread(&object.to_string())),
        }
    }

    let (mut asked, mut doubt) = (BTreeSet::new(), None);
    let mut users: Vec<_> =
        roll.iter().map(|(it, enrolled)| (it.clone(), enrolled.source.clone())).collect();
    while let Some((user, source)) = users.pop() {
        for object in rule.dependencies(&source, &user).map(|it| it.beside(&user)) {
            if roll.contains_key(&object) || !asked.insert(object.clone()) {
                continue;
            }
            if asked.len() > MOST_DEPENDENCIES.min(room) {
                let message = format!(
                    "a namespace may name {MOST_DEPENDENCIES} dependencies, and an upstream {MOST_IN_UPSTREAM}"
                );
                return Err(Unready::Failed(Fault::new(Reason::OverLimit, message)));
            }
            // All are asked for before any is waited for.
            match Chooser::new(routes, ground, rule, &object).dependency() {
                Known::Present((_, source)) => {
                    roll.insert(object.clone(), enrolled(&object, source.clone(), true));
                    users.push((object, source));
                }
                Known::Absent => {}
                Known::Pending => _ = doubt.get_or_insert(Unready::Pending),
                Known::Unavailable => {
                    let fault = ground.dependency_fault(&object);
                    doubt =
                        Some(fault.map_or_else(|| unread(&object.to_string()), Unready::Failed));
                }
            }
        }
    }
    doubt.map_or(Ok(roll), Err)
}

/// Names the contents of the whole cohort.
pub fn revision(roll: &Roll, rule: &Rule) -> String {
    let parts = roll.iter().map(|(object, Enrolled { source, fingerprint, .. })| {
        // Whoever may read the revision cannot then guess a Secret's value by it.
        let salt = if object.kind.is_secret() { &*source.uid } else { "" };
        format!("{}/{}={fingerprint}{salt}", object.kind, object.name)
    });
    let parts: Vec<_> = parts.chain([rule.overrides.digest.clone()]).collect();
    digest::hash(parts.join(",").as_bytes(), 5)
}
