//! Deletes one copy. A namespace goes only if nothing would be lost with it.

use std::time::Duration;

use serde::Deserialize;

use super::{
    Delivery,
    book::{Job, JobKey, Setback},
    worker::{Attempt, Target},
};
use crate::{
    api::id::{Kind, ObjectName, ObjectRef},
    cluster::{
        ApiError,
        client::{Detail, decode},
        discovery::Served,
        member::Written,
    },
    plan::{
        kinds,
        source::{Envelope, Metadata},
    },
};

/// A namespace that has just lost its last copy waits this long: for the children of those
/// copies to go, and for a source that is being replaced to come back.
const LINGER: Duration = Duration::from_secs(3);

const PAGE: usize = 100;

#[derive(Deserialize)]
struct Page {
    metadata: PageMeta,
    items: Option<Vec<Envelope>>,
}

#[derive(Deserialize)]
struct PageMeta {
    #[serde(default, rename = "continue")]
    more: String,
}

/// What keeps a namespace.
enum Occupant {
    /// A copy that is on its way out.
    Leaving,
    Staying(Kind),
}

impl Delivery {
    pub(super) async fn remove(
        &self,
        target: &Target<'_>,
        key: &JobKey,
        uid: &str,
        job: &Job,
    ) -> Attempt {
        if key.place.kind.is_namespace() {
            if job.attempts == 0 {
                return Attempt::Postponed(LINGER);
            }
            match self.occupant(target, job.setback.as_ref()).await {
                Ok(None) => {}
                Ok(Some(Occupant::Leaving)) => return Attempt::Postponed(LINGER),
                Ok(Some(Occupant::Staying(kind))) => {
                    return Attempt::Setback(Setback::Occupied(kind));
                }
                Err(error) => return target.failure(error),
            }
        }
        // A plan may have come to want the copy again while the namespace was searched.
        let still_unwanted = self.book.lock().is_unwanted(&key.origin, &key.place);
        let copy = target.outlet.copies.get(&key.place.name);
        let Some(copy) = copy.filter(|copy| still_unwanted && *copy.uid == *uid) else {
            return Attempt::Unneeded;
        };
        match target.client.delete(&target.path(), uid, &copy.version).await {
            Ok(()) => {
                copy.note_deleted();
                Attempt::Wrote(Written::Deleted)
            }
            Err(error) if error.is_absent(&key.place.name.name) => {
                copy.note_deleted();
                Attempt::Unneeded
            }
            Err(error) if error.is_conflict() => match self.look(target).await {
                Ok(_) => Attempt::Stale,
                Err(error) => target.failure(error),
            },
            Err(error) => target.failure(error),
        }
    }

    /// Searches every kind, live. Any kind that cannot be listed makes it an error.
    async fn occupant(
        &self,
        target: &Target<'_>,
        last: Option<&Setback>,
    ) -> Result<Option<Occupant>, ApiError> {
        let all = target.client.discover_contents().await?;
        let (first, rest): (Vec<_>, Vec<_>) =
            all.iter().partition(|it| last == Some(&Setback::Occupied(it.gvk.kind.clone())));
        let namespace = &target.place.name.name;
        for served in first.into_iter().chain(rest).filter(|it| !is_event(&it.gvk.kind)) {
            let mut more = String::new();
            loop {
                let from: String = form_urlencoded::byte_serialize(more.as_bytes()).collect();
                let path = format!("{}?limit={PAGE}&continue={from}", served.collection(namespace));
                let page: Page = decode(&target.client.list(&path, Detail::Metadata).await?)?;
                let mut items = page.items.iter().flatten();
                if let Some(found) =
                    items.find_map(|it| self.weigh(target, served, &it.metadata, &all))
                {
                    return Ok(Some(found));
                }
                more = page.metadata.more;
                if more.is_empty() {
                    break;
                }
            }
        }
        Ok(None)
    }

    /// `None` if the object is no loss.
    fn weigh(
        &self,
        target: &Target<'_>,
        served: &Served,
        object: &Metadata,
        namespaced: &[Served],
    ) -> Option<Occupant> {
        let kind = &served.gvk.kind;
        let name = ObjectName::new(&target.place.name.name, &object.name);
        // The owner of such a child is in the namespace too, and is weighed itself, or has gone.
        let is_child = !object.owner_references.is_empty()
            && object.owner_references.iter().all(|owner| {
                owner.kind().is_some_and(|owner| namespaced.iter().any(|it| it.gvk.kind == owner))
            });
        if is_child
            || object.deletion_timestamp.is_some()
            || kinds::of(kind).local_names.contains(&&*name.name)
        {
            return None;
        }
        let marks = self.installation.recognise(kind, &name, &object.labels, &object.annotations);
        let place = ObjectRef::new(&target.place.cluster, kind, &name);
        let leaving =
            marks.is_some_and(|it| self.book.lock().is_unwanted(&it.from.origin(), &place));
        Some(if leaving { Occupant::Leaving } else { Occupant::Staying(kind.clone()) })
    }
}

fn is_event(kind: &Kind) -> bool {
    kind.is("", "Event") || kind.is("events.k8s.io", "Event")
}
