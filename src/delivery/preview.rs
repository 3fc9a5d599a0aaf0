//! What a write would do, by reads and dry runs alone.

use serde_json::Value;

use super::{
    Delivery,
    adopt::Adoption,
    apply::{Occupant, immutable, may_recreate},
    worker::Target,
};
use crate::{
    api::{
        condition::{Fault, Reason},
        id::{ClusterName, ObjectName},
        policy::Drift,
    },
    cluster::{ApiError, client::decode},
    plan::{Wanted, fields, marks::DIGEST},
};

/// The objects are as [`fields::content`] leaves them.
pub enum Preview {
    Unchanged,
    Create(Value),
    Change(Verb, Value, Value),
    Refused(Fault),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verb {
    Change,
    Adopt,
    Recreate,
}

impl Delivery {
    /// For a copy that a report shows as pending.
    pub async fn preview(&self, edge: &ClusterName, wanted: &Wanted) -> Preview {
        let place = &wanted.on(edge);
        let outlet = self.book.lock().outlets.writing(place, &wanted.gvk.version);
        let Some(target) = outlet.as_deref().and_then(|outlet| Target::open(outlet, place)) else {
            return Preview::Refused(Fault::new(
                Reason::ClusterNotReady,
                "the edge did not answer",
            ));
        };
        let preview = self.try_out(&target, wanted).await;
        preview.unwrap_or_else(|error| Preview::Refused(error.fault_for(&place.kind)))
    }

    async fn try_out(&self, target: &Target<'_>, wanted: &Wanted) -> Result<Preview, ApiError> {
        let body = || wanted.body().map_err(|error| ApiError::malformed("the copy", &error));
        let (verb, live, applied) = match self.look(target).await? {
            Occupant::None => {
                let home =
                    target.outlet.namespaces.get(&ObjectName::global(&wanted.name.namespace));
                if !wanted.name.is_namespaced() || home.is_some_and(|home| !home.terminating) {
                    target.send(wanted, None, true).await?;
                }
                return Ok(Preview::Create(body()?));
            }
            Occupant::Foreign(live) => match target.consider(wanted, &live).await? {
                Adoption::Refused(fault) => return Ok(Preview::Refused(fault)),
                Adoption::Agreed(_, applied) => (Verb::Adopt, live, applied),
            },
            Occupant::Copy(copy, _) if copy.is_deleting() => return Ok(Preview::Create(body()?)),
            Occupant::Copy(copy, live) => {
                let base = copy.base(target.outlet.is_autoscaled(&wanted.name));
                match target.send(wanted, Some(&base), true).await {
                    Err(error) if target.is_immutable(wanted, &error).await => {
                        if !may_recreate(wanted) {
                            return Ok(Preview::Refused(immutable(wanted, error)));
                        }
                        let mut replaced = live.clone();
                        fields::overlay(&mut replaced, &body()?, &fields::Sets::of(&live).ours);
                        (Verb::Recreate, live, replaced)
                    }
                    reply => (Verb::Change, live, decode(&reply?)?),
                }
            }
        };
        let is_drift =
            live["metadata"]["annotations"][DIGEST] == *wanted.marks.digest && verb == Verb::Change;
        let (live, applied) = (fields::content(live), fields::content(applied));
        Ok(match fields::first_difference(&live, &applied) {
            None => Preview::Unchanged,
            Some(path) if is_drift && wanted.handling.drift == Drift::Report => Preview::Refused(
                Fault::new(Reason::Drifted, format!("{path} was changed on the edge")),
            ),
            Some(_) => Preview::Change(verb, live, applied),
        })
    }
}
