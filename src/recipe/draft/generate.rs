//! The action `generate`.

use std::collections::BTreeMap;

use base64::{Engine, engine::general_purpose::STANDARD};
use serde_json::{Map, Value, json};

use super::{Run, Task, object::render};
use crate::{
    api::{
        condition::{Fault, Reason},
        digest,
        id::{Kind, ObjectRef},
    },
    plan::{Handling, Premise},
    recipe::{
        credentials::{Data, Kept, Request, Resolved, pki},
        expression::drop_nulls,
        template::{Stop, Template},
    },
    runtime::watch::Unready,
};

/// What has been made for each Secret, and is not in it yet. Without this, each plan would make other keys.
#[derive(Clone, Default)]
pub struct Mints(BTreeMap<ObjectRef, Mint>);

#[derive(Clone)]
struct Mint {
    premise: Premise,
    data: Data,
    /// Something in it is new for another reason than its age.
    is_changed: bool,
}

impl Run<'_> {
    pub(super) fn generate(
        &mut self,
        task: &mut Task,
        template: &Template,
    ) -> Result<Option<Value>, Stop> {
        let (gvk, path) = (&Kind::new("", "Secret").at("v1"), &*template.path);
        let mut rendered = render(template, task.scope)?;
        drop_nulls(&mut rendered);
        let request = Request::parse(&rendered)?;
        let place = self.place(
            task,
            gvk,
            (request.namespace.as_deref(), Some(&request.secret_name)),
            path,
        )?;
        let (data, premise, is_renewal) = if self.brief.world.is_offline() {
            (
                request.keys().map(|it| (it.to_owned(), format!("(generated {it})"))).collect(),
                Premise::Any,
                false,
            )
        } else {
            let Some(live) = self.look(task, gvk, &place, path)? else { return Ok(None) };
            let Some(minted) = self.mint(task, &request, &place, &live) else { return Ok(None) };
            minted
        };
        let encoded: Map<_, _> =
            data.iter().map(|(key, it)| (key.clone(), STANDARD.encode(it).into())).collect();
        let public = |text: &String| {
            if self.brief.world.is_offline() { text.clone() } else { pki::certificates_in(text) }
        };
        let certificates: BTreeMap<_, _> =
            request.public_keys().map(|it| (it, data.get(it).map(public))).collect();
        let revision = digest::hash(json!(encoded).to_string().as_bytes(), 8);
        let value = json!({"secretName": request.secret_name, "certificates": certificates, "revision": revision});
        let kind = request.secret_type.as_deref().unwrap_or("Opaque");
        let body = json!({"metadata": {"labels": request.labels}, "type": kind, "data": encoded});
        self.keep(
            task,
            (gvk, &place, path),
            (body, Handling { premise, ..Handling::default() }),
            is_renewal,
        )?;
        Ok(Some(value))
    }

    /// The Secret's data, what it was made from, and whether it differs from that by renewals alone.
    fn mint(
        &mut self,
        task: &mut Task,
        request: &Request,
        place: &ObjectRef,
        live: &Value,
    ) -> Option<(Data, Premise, bool)> {
        let mut resolved = Resolved::new();
        for hostname in request.hostnames() {
            match self.brief.world.addresses(&hostname) {
                Some(addresses) => _ = resolved.insert(hostname, addresses),
                None => self.lacks_way(Unready::Pending, task.out),
            }
        }
        let premise = live["metadata"]["resourceVersion"]
            .as_str()
            .map_or(Premise::Absent, |it| Premise::Version(it.into()));
        let earlier = self.brief.mints.0.get(place).filter(|it| it.premise == premise);
        let kept = stored(request, live).and_then(|stored| {
            let keep = |have: &Data| request.keep(have, &resolved, self.brief.now);
            let kept = keep(&stored)?;
            // What was made for a wish that has passed must not replace what is still good.
            let Some(earlier) = earlier.filter(|_| kept.data != stored) else {
                return Ok((kept, stored));
            };
            Ok((keep(&stored.clone().into_iter().chain(earlier.data.clone()).collect())?, stored))
        });
        let (Kept { data, is_changed, due, .. }, stored) = kept
            .inspect_err(|cause| {
                let message =
                    format!("{place}: {cause}; delete the Secret to have all of it made anew");
                task.out.status.fail(&Fault::new(Reason::Rejected, message));
            })
            .ok()?;
        self.draft.wake = self.draft.wake.into_iter().chain(due).min();
        let (is_new, is_changed) =
            (data != stored, is_changed || earlier.is_some_and(|it| it.is_changed));
        // While a lookup is on its way, the names are not the final ones.
        if is_new && !self.draft.is_pending {
            self.draft.mints.0.insert(
                place.clone(),
                Mint { premise: premise.clone(), data: data.clone(), is_changed },
            );
        }
        Some((data, premise, is_new && !is_changed))
    }
}

/// The values that `request` has keys for. One that cannot be read is never taken for missing.
fn stored(request: &Request, live: &Value) -> Result<Data, String> {
    let present = request.keys().filter_map(|key| Some((key, live["data"][key].as_str()?)));
    let decoded = present.filter(|(_, it)| !it.is_empty()).map(|(key, encoded)| {
        let text = STANDARD.decode(encoded).ok().and_then(|it| String::from_utf8(it).ok());
        Ok((key.to_owned(), text.ok_or_else(|| format!("its {key} is not text"))?))
    });
    decoded.collect()
}
