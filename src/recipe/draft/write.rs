//! The actions `apply`, `contribute` and `absent`.

use std::sync::Arc;

use serde::Deserialize;
use serde_json::{Value, json};

use super::{
    Run, Task, Turn, Wish,
    object::{check_scope, encode_strings, located, plain},
    removal::Held,
};
use crate::{
    api::{
        addon::{
            definition::IfMissing,
            installation::{Contribution, StepState},
        },
        condition::{Fault, Reason},
        digest,
        id::{Gvk, ObjectRef},
        policy::Immutable,
    },
    placement::overrides::Fit,
    plan::{
        Handling, Tenancy, Wanted,
        errand::{Contributor, Deed, Errand},
        health, marks,
        source::Envelope,
    },
    recipe::{
        Flaw,
        template::{Stop, Template},
    },
};

pub const NOT_ITS_TURN: &str = "waits for its stage of the rollout";

impl<'a> Run<'a> {
    pub(super) fn apply(
        &mut self,
        task: &mut Task,
        gvk: &Gvk,
        object: &Template,
        immutable: Immutable,
    ) -> Result<Value, Stop> {
        let (place, mut body) = self.object(task, gvk, object)?;
        let is_workload = gvk.kind.group() == "apps"
            && matches!(gvk.kind.name(), "Deployment" | "StatefulSet" | "DaemonSet");
        self.restart(task, &mut body, marks::RESTART, is_workload)?;
        fit(&self.commission.for_objects, task, (gvk, &place), &mut body)?;
        let mut value = body.clone();
        if gvk.kind.is_secret() {
            encode_strings(&mut body);
        }
        let is_bare = body
            == json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": place.name.name}});
        let tenancy = if is_bare { Tenancy::Implied } else { Tenancy::Shared };
        let handling = Handling { tenancy, immutable, ..Handling::default() };
        if let Some(held) = self.keep(task, (gvk, &place, &object.path), (body, handling), false)? {
            held.fill(&mut value);
        }
        Ok(value)
    }

    /// Wants `body` at `place`. With `is_urgent`, it does not wait for its stage. Returns the copy that is there.
    pub(super) fn keep(
        &mut self,
        task: &mut Task,
        (gvk, place, path): (&Gvk, &ObjectRef, &str),
        (mut body, handling): (Value, Handling),
        is_urgent: bool,
    ) -> Result<Option<&'a Held>, Flaw> {
        let (brief, cluster) = (self.brief, &place.cluster);
        self.claim(place, path)?;
        let held = brief.holdings.copies.get(place);
        match brief.world.open(cluster, gvk) {
            Ok(is_namespaced) => check_scope(task, place, is_namespaced, path)?,
            Err(unready) => {
                task.out.blocked += 1;
                self.lacks_way(located(cluster, unready), task.out);
                return Ok(held);
            }
        }
        body["metadata"]["annotations"][marks::STEP] = task.linked.step.mark().to_string().into();
        let handling = Handling { existing: self.commission.order.spec.existing, ..handling };
        let wanted = Wanted::seal(
            body,
            gvk.clone(),
            place.name.clone(),
            brief.from.clone(),
            handling,
            brief.weir,
        );
        let is_written = match held {
            _ if brief.world.is_offline() => true,
            Some(held) => held.digest == wanted.marks.digest && !held.is_deleting,
            None => wanted.is_implied() && brief.world.has_namespace(cluster, &place.name.name),
        };
        let waits = !is_written && self.must_wait(task, is_urgent);
        let namespace = &place.name.namespace;
        let lacks_namespace =
            !is_written && !namespace.is_empty() && !brief.world.has_namespace(cluster, namespace);
        if !is_written {
            task.out.is_written = false;
            task.out.wait(if lacks_namespace {
                format!("waits for the namespace {namespace} in {cluster}")
            } else {
                format!("{place} is yet to be written")
            });
        } else if let Some(held) = held.filter(|it| !it.is_healthy) {
            let status = held.status.as_ref().and_then(|it| serde_json::from_str(it.get()).ok());
            let lack = status.and_then(|it| health::shortfall(&place.kind, &it));
            let lack = lack.map(|it| format!(": {it}")).unwrap_or_default();
            task.out.status.note(
                StepState::Unhealthy,
                &Fault::new(Reason::Progressing, format!("{place} is not healthy{lack}")),
            );
        }
        task.out.copies.push(Wish {
            cluster: cluster.clone(),
            wanted: Arc::new(wanted),
            is_new: !is_written,
            waits,
            lacks_namespace,
        });
        Ok(held)
    }

    pub(super) fn contribute(
        &mut self,
        task: &mut Task,
        gvk: &Gvk,
        object: &Template,
        (if_missing, force): (IfMissing, bool),
    ) -> Result<Option<Value>, Stop> {
        let (id, brief) = (&task.linked.step.id, self.brief);
        let by = Contributor::new(brief.weir, &brief.from.source, id);
        let (place, mut fields) = self.object(task, gvk, object)?;
        self.restart(task, &mut fields, &by.restart_key(), false)?;
        fit(&self.commission.for_contributions, task, (gvk, &place), &mut fields)?;
        if gvk.kind.is_secret() {
            encode_strings(&mut fields);
        }
        by.seal(&mut fields);
        let Some(live) = self.look(task, gvk, &place, &object.path)? else { return Ok(None) };
        if live.is_null() {
            if if_missing == IfMissing::Wait {
                task.out.wait(format!("waits for {place}"));
            }
            return Ok((if_missing == IfMissing::Skip).then_some(live));
        }
        let contribution = Contribution::of(id, &place, gvk);
        if task.out.contributions.contains(&contribution) {
            return Err(
                Flaw::invalid(&object.path, format!("two items contribute to {place}")).into()
            );
        }
        task.out.contributions.push(contribution);
        let value = plain(gvk, live.clone());
        let is_written = by.digest_in(&live) == by.digest_in(&fields) || brief.world.is_offline();
        let errand =
            Errand { place, gvk: gvk.clone(), live, deed: Deed::Contribute { by, fields, force } };
        self.send(task, errand, (!is_written).then_some("is yet to get the fields"));
        Ok(Some(value))
    }

    pub(super) fn absent(
        &mut self,
        task: &mut Task,
        gvk: &Gvk,
        namespace: Option<&Template>,
        name: &Template,
    ) -> Result<Option<Value>, Stop> {
        let (namespace, name) =
            (namespace.map(|it| it.text(task.scope)).transpose()?, name.text(task.scope)?);
        let place = self.place(task, gvk, (namespace.as_deref(), Some(&name)), "absent")?;
        self.claim(&place, "absent")?;
        let Some(live) = self.look(task, gvk, &place, "absent")? else { return Ok(None) };
        let Ok(Envelope { metadata }) = Envelope::deserialize(&live) else {
            return Ok(Some(true.into()));
        };
        if self.brief.holdings.copies.contains_key(&place) {
            // It is no longer wanted, and goes as any such copy does.
            task.out.wait(format!("{place} is yet to be deleted"));
        } else if marks::is_any_copy(
            &gvk.kind,
            &place.name,
            &metadata.labels,
            &metadata.annotations,
        ) {
            task.out
                .status
                .fail(&Fault::new(Reason::Conflict, format!("{place} is a copy of Weir's")));
        } else if metadata.deletion_timestamp.is_some() {
            task.out.wait(format!("{place} is being deleted"));
        } else {
            let errand = Errand { place, gvk: gvk.clone(), live, deed: Deed::Delete };
            self.send(
                task,
                errand,
                (!self.brief.world.is_offline()).then_some("is yet to be deleted"),
            );
        }
        Ok(Some(true.into()))
    }

    /// `lack` says what is still to happen to the object, unless the errand only repairs.
    fn send(&self, task: &mut Task, errand: Errand, lack: Option<&str>) {
        if let Some(lack) = lack {
            let waits = self.must_wait(task, false);
            task.out.is_written = false;
            task.out.wait(format!("{} {lack}", errand.place));
            if waits {
                return task.out.postponed.push(errand);
            }
        }
        task.out.errands.push(errand);
    }

    fn must_wait(&self, task: &mut Task, is_urgent: bool) -> bool {
        let is_staged = self.brief.turn == Turn::Later && !is_urgent;
        if is_staged {
            task.out.wait(NOT_ITS_TURN);
        }
        is_staged || task.is_early
    }

    fn claim(&mut self, place: &ObjectRef, path: &str) -> Result<(), Flaw> {
        if self.places.insert(place.clone()) {
            return Ok(());
        }
        Err(Flaw::invalid(path, format!("another step or item has {place} too")))
    }

    /// Sets the annotation `key` in the pod template, if there is anything to restart for.
    fn restart(
        &self,
        task: &Task,
        body: &mut Value,
        key: &str,
        is_workload: bool,
    ) -> Result<(), Stop> {
        let (template, token) =
            (&task.linked.step.restart_on, &self.commission.order.spec.restart_token);
        let values = template.as_ref().map(|it| it.render(task.scope)).transpose()?;
        if values.is_none() && (token.is_empty() || !is_workload) {
            return Ok(());
        }
        let mut part = body;
        for field in ["spec", "template", "metadata", "annotations", key] {
            if !part.is_null() && !part.is_object() {
                return Err(Flaw::invalid(
                    "restartOn",
                    "the object has no pod template in spec.template",
                )
                .into());
            }
            part = &mut part[field];
        }
        *part = digest::hash(json!([token, values]).to_string().as_bytes(), 8).into();
        Ok(())
    }
}

fn fit(
    overrides: &Fit,
    task: &Task,
    (gvk, place): (&Gvk, &ObjectRef),
    body: &mut Value,
) -> Result<(), Flaw> {
    Ok(overrides.apply_some(|it| task.overrides.contains(&it), place, (gvk, &place.name), body)?)
}
