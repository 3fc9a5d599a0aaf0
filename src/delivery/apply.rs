//! Writes one copy, in one request, under a precondition that spares whatever is not ours.

use serde_json::Value;

use super::{
    Delivery, LiveCopy,
    book::Setback,
    copy::{Likeness, field_sets},
    worker::{Attempt, Target},
};
use crate::{
    api::condition::{Fault, Reason},
    cluster::{
        ApiError,
        client::{ONLY_IF_ABSENT, decode},
        member::Written,
    },
    plan::{Wanted, hollow, kinds, source::Envelope},
    runtime::cache::Raw,
};

impl Delivery {
    pub(super) async fn apply(
        &self,
        target: &Target<'_>,
        wanted: &Wanted,
        last: Option<&Setback>,
    ) -> Attempt {
        if matches!(last, Some(Setback::Taken(_))) {
            match self.look(target).await {
                Ok(None) => {}
                Ok(Some(attempt)) => return attempt,
                Err(error) => return target.failure(error),
            }
        }
        let written = match self.write(target, wanted).await {
            Err(error) if error.is_conflict() => {
                self.look(target).await.map(|found| found.unwrap_or(Attempt::Stale))
            }
            written => written,
        };
        written.unwrap_or_else(|error| target.failure(error))
    }

    async fn write(&self, target: &Target<'_>, wanted: &Wanted) -> Result<Attempt, ApiError> {
        let copies = &target.outlet.copies;
        let copy = copies.get(&wanted.name);
        let likeness = match &copy {
            // The cache has moved since the plan was compared. The next one will judge.
            Some(copy)
                if copy.is_deleting() || !copy.marks.from.same_source(&wanted.marks.from) =>
            {
                return Ok(Attempt::Unneeded);
            }
            Some(copy) => copy.compare(wanted),
            None => Likeness::Differs,
        };
        if likeness == Likeness::InSync {
            return Ok(Attempt::Unneeded);
        }
        let (path, mut body) = (target.path(), request_body(wanted, copy.as_deref())?);
        if let Some(copy) = copy.as_ref().filter(|_| likeness == Likeness::InDoubt) {
            let reply = target.client.apply(&path, &body, true).await?;
            if self.read(target, &reply)?.is_some_and(|applied| copy.settle(applied.shape)) {
                return Ok(Attempt::Unneeded);
            }
        }
        // Every custom kind has a dot in its group.
        if copy.is_some() && wanted.gvk.kind.group().contains('.') && hollow::any_in(&body) {
            hollow_out(target, &mut body).await?;
        }
        let reply = target.client.apply(&path, &body, false).await?;
        let Some(applied) = self.read(target, &reply)?.filter(|it| it.marks == wanted.marks) else {
            return Err(ApiError::Malformed("the edge changed or removed Weir's marks".into()));
        };
        copies.put(&reply);
        if let Some(cached) = copies.get(&wanted.name).filter(|it| it.marks == wanted.marks) {
            cached.settle(applied.shape);
        }
        Ok(Attempt::Wrote(if copy.is_some() { Written::Changed } else { Written::Created }))
    }

    /// Reads the place, since the watch shows only our own copies. `None` if it is free.
    pub(super) async fn look(&self, target: &Target<'_>) -> Result<Option<Attempt>, ApiError> {
        let reply = match target.client.get(&target.path()).await {
            Err(error) if error.is_absent(&target.place.name.name) => return Ok(None),
            reply => reply?,
        };
        target.outlet.copies.put(&reply);
        Ok(Some(match self.read(target, &reply)? {
            Some(_) => Attempt::Stale,
            None => Attempt::Setback(Setback::Taken(Fault::new(
                Reason::Conflict,
                "an object that Weir did not make has this name",
            ))),
        }))
    }

    fn read(&self, target: &Target<'_>, reply: &[u8]) -> Result<Option<LiveCopy>, ApiError> {
        let json = &String::from_utf8_lossy(reply);
        let raw = Raw { served: &target.served, name: &target.place.name, json, previous: None };
        LiveCopy::decode(&raw, &self.installation)
            .map_err(|it| ApiError::malformed("the reply", &it))
    }
}

/// Empties what applying `body` would turn into `null`, and moves its precondition on.
async fn hollow_out(target: &Target<'_>, body: &mut Value) -> Result<(), ApiError> {
    let path = target.path();
    let live: Value = target.client.get_json(&path).await?;
    let (ours, others) = field_sets(&live);
    let emptied = hollow::emptied(body, &live, ours, &others);
    if emptied.is_empty() {
        return Ok(());
    }
    let values: Vec<_> =
        emptied.iter().map(|(pointer, empty)| (pointer.as_str(), *empty)).collect();
    let version = body["metadata"]["resourceVersion"].as_str().unwrap_or_default();
    let Envelope { metadata } = decode(&target.client.set(&path, version, &values).await?)?;
    body["metadata"]["resourceVersion"] = Value::from(&*metadata.resource_version);
    Ok(())
}

fn request_body(wanted: &Wanted, over: Option<&LiveCopy>) -> Result<Value, ApiError> {
    let mut body = wanted.body().map_err(|error| ApiError::malformed("the copy", &error))?;
    let Some(copy) = over else {
        body["metadata"]["resourceVersion"] = ONLY_IF_ABSENT.into();
        return Ok(body);
    };
    body["metadata"]["uid"] = Value::from(&*copy.uid);
    body["metadata"]["resourceVersion"] = Value::from(&*copy.version);
    if let Some(field) = kinds::of(&wanted.gvk.kind).shared_list {
        let added = copy.added_items().filter(|item| !wanted.own_items.contains(item));
        let items: Vec<_> = wanted.own_items.iter().chain(added).cloned().collect();
        // Weir takes the list only once it has items of its own there, and then keeps the edge's.
        if !items.is_empty() {
            body[field] = items.into();
        }
    }
    Ok(body)
}
