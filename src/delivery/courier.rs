//! Runs errands: contributes to objects that are not Weir's, withdraws from them, and deletes them.
//!
//! Every request names the object's UID, so none creates an object or reaches its successor.

use std::{
    collections::BTreeMap,
    time::{Duration, Instant, SystemTime},
};

use serde_json::{Value, json};

use super::{Preview, Verb, contest::Contest, record::record_attempt};
use crate::{
    api::{
        condition::{Fault, Reason},
        id::ObjectRef,
    },
    cluster::{ApiError, Client, Cluster, client::decode, member::Written},
    plan::{
        errand::{Contributor, Deed, Errand},
        fields,
        shape::Shape,
    },
    telemetry::change::Change,
};

/// What one installation's errands have come to.
#[derive(Default)]
pub struct Courier(BTreeMap<(ObjectRef, Option<Contributor>), Memory>);

#[derive(Default)]
struct Memory {
    /// The resourceVersion that was last written over, and with which digest. The watch has yet to
    /// show the result.
    outdone: Option<(String, String)>,
    /// The digest of the last write, and what the contributor managed after it.
    settled: Option<(String, Shape)>,
    contest: Option<Contest>,
    fault: Option<Fault>,
}

impl Courier {
    /// Does `errand`, unless it is done. A fault may come with the time until the next try.
    pub async fn run(
        &mut self,
        (cluster, client): (&Cluster, &Client),
        errand: &Errand,
        change: &Change,
    ) -> Result<(), (Fault, Option<Duration>)> {
        let (place, began) = (&errand.place, SystemTime::now());
        let memory = self.0.entry(key(errand)).or_default();
        let outcome = match memory.attempt(client, errand).await {
            Ok(outcome) => outcome.map_err(|(fault, pause)| (fault, Some(pause))),
            Err(error) => {
                cluster.notice(&error);
                Err((fault(place, error), None))
            }
        };
        let last =
            std::mem::replace(&mut memory.fault, outcome.as_ref().err().map(|it| it.0.clone()));
        let news = match &outcome {
            Ok(written) => written.map(Ok),
            Err((fault, _)) => (last.as_ref() != Some(fault)).then_some(Err(fault)),
        };
        if let Some(news) = news {
            let name = if matches!(errand.deed, Deed::Delete) { "delete" } else { "contribute" };
            change.step_since(name, place, began).end(news.map(Written::word));
        }
        record_attempt(cluster, change, place, news, matches!(outcome, Err((_, None))));
        outcome.map(drop)
    }

    /// Forgets all but `errands`, and the contests that are still on.
    pub fn narrow<'a>(&mut self, errands: impl Iterator<Item = &'a Errand>) {
        let (open, now): (Vec<_>, _) = (errands.map(key).collect(), Instant::now());
        self.0
            .retain(|key, it| open.contains(key) || it.contest.is_some_and(|it| !it.is_over(now)));
    }

    /// What a contribution or a withdrawal would change, by a dry run.
    pub async fn preview(client: &Client, errand: &Errand) -> Preview {
        match send(client, errand, true).await {
            Err(error) => Preview::Refused(fault(&errand.place, error)),
            Ok(applied) => match [errand.live.clone(), applied].map(fields::content) {
                [live, applied] if live == applied => Preview::Unchanged,
                [live, applied] => Preview::Change(Verb::Change, live, applied),
            },
        }
    }
}

impl Memory {
    async fn attempt(
        &mut self,
        client: &Client,
        errand: &Errand,
    ) -> Result<Result<Option<Written>, (Fault, Duration)>, ApiError> {
        let (live, now) = (&errand.live, Instant::now());
        let digest = match &errand.deed {
            Deed::Contribute { by, fields, .. } => by.digest_in(fields).unwrap_or_default(),
            Deed::Withdraw(_) | Deed::Delete => "",
        };
        let state = (text(&live["metadata"]["resourceVersion"]).to_owned(), digest.to_owned());
        if self.outdone.as_ref() == Some(&state) || self.holds(client, errand, digest).await? {
            return Ok(Ok(None));
        }
        let is_repair = self.settled.as_ref().is_some_and(|(last, _)| last == digest);
        let pause = self.contest.filter(|_| is_repair).map_or(Duration::ZERO, |it| it.wait(now));
        if !pause.is_zero() {
            let what = if digest.is_empty() { "brings it back" } else { "erases the fields" };
            return Ok(Err((
                Fault::new(Reason::Contested, format!("something {what}, again and again")),
                pause,
            )));
        }
        let applied = match send(client, errand, false).await {
            // The object has changed since it was judged, and its watch event is on its way.
            Err(error)
                if matches!(errand.deed, Deed::Delete)
                    && error.is_overtaken(&errand.place.name.name) =>
            {
                self.outdone = Some(state);
                return Ok(Ok(None));
            }
            applied => applied?,
        };
        let (shape, written) = match &errand.deed {
            Deed::Contribute { by, .. } => (shape(by, &applied), Written::Changed),
            Deed::Withdraw(_) => (Shape::default(), Written::Released),
            Deed::Delete => (Shape::default(), Written::Deleted),
        };
        (self.outdone, self.settled) = (Some(state), Some((digest.into(), shape)));
        if is_repair {
            self.contest = Some(Contest::after(self.contest, now));
        }
        Ok(Ok(Some(written)))
    }

    /// Whether the object has the contribution. Defaults can give it another shape than it was
    /// sent with, and then a dry run tells.
    async fn holds(
        &mut self,
        client: &Client,
        errand: &Errand,
        digest: &str,
    ) -> Result<bool, ApiError> {
        let Deed::Contribute { by, fields, .. } = &errand.deed else { return Ok(false) };
        if by.digest_in(&errand.live) != Some(digest) {
            return Ok(false);
        }
        let have = (digest.to_owned(), shape(by, &errand.live));
        let holds = have.1 == Shape::wanted(fields, None)
            || self.settled.as_ref() == Some(&have)
            || shape(by, &send(client, errand, true).await?) == have.1;
        if holds {
            self.settled = Some(have);
        }
        Ok(holds)
    }
}

/// Returns what the object has become.
async fn send(client: &Client, errand: &Errand, dry: bool) -> Result<Value, ApiError> {
    let Errand { place, gvk, live, deed } = errand;
    let path = client.discover(&gvk.kind, Some(&gvk.version)).await?.object(&place.name);
    let [uid, version] = ["uid", "resourceVersion"].map(|it| text(&live["metadata"][it]));
    let (by, mut body, force) = match deed {
        Deed::Contribute { by, fields, force } => (by, fields.clone(), *force),
        Deed::Withdraw(by) => {
            (by, json!({"apiVersion": gvk.api_version(), "kind": gvk.kind.name()}), false)
        }
        Deed::Delete if dry => return Ok(Value::Null),
        // The version shows that it has not become a copy since it was judged.
        Deed::Delete => return client.delete(&path, uid, version).await.map(|()| Value::Null),
    };
    (body["metadata"]["name"], body["metadata"]["uid"]) =
        (Value::from(&*place.name.name), uid.into());
    decode(&client.apply_as((&by.manager(), force), &path, &body, dry).await?)
}

fn shape(by: &Contributor, object: &Value) -> Shape {
    let Some(ours) = by.set_in(object) else { return Shape::default() };
    let entries = object["metadata"]["managedFields"].as_array().into_iter().flatten();
    let others: Vec<_> =
        entries.map(|it| &it["fieldsV1"]).filter(|it| !std::ptr::eq(*it, ours)).collect();
    Shape::managed(object, ours, &others, None)
}

fn fault(place: &ObjectRef, error: ApiError) -> Fault {
    let is_conflict = error.is_conflict();
    let fault = error.fault_for(&place.kind);
    if is_conflict { Fault { reason: Reason::Conflict, ..fault } } else { fault }
}

fn key(errand: &Errand) -> (ObjectRef, Option<Contributor>) {
    let by = match &errand.deed {
        Deed::Contribute { by, .. } | Deed::Withdraw(by) => Some(by.clone()),
        Deed::Delete => None,
    };
    (errand.place.clone(), by)
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}
