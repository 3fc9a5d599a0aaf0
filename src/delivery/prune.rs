//! Deletes one copy, or takes its marks off.

use std::time::Duration;

use serde_json::{Map, Value, json};

use super::{
    Delivery, LiveCopy,
    apply::Occupant,
    contents::Content,
    job::{Job, JobKey, Removal, Setback},
    worker::{Attempt, Target},
};
use crate::{
    cluster::{ApiError, client::MANAGER, member::Written},
    plan::{Exit, kinds, marks::PREFIX},
};

/// A namespace that has just lost its last copy waits this long: for the children of those
/// copies to go, and for a source that is being replaced to come back.
const LINGER: Duration = Duration::from_secs(3);

impl Delivery {
    pub(super) async fn remove(
        &self,
        target: &Target<'_>,
        key: &JobKey,
        removal: &Removal,
        job: &Job,
    ) -> Attempt {
        self.try_remove(target, key, removal, job)
            .await
            .unwrap_or_else(|error| target.failure(error))
    }

    async fn try_remove(
        &self,
        target: &Target<'_>,
        key: &JobKey,
        removal: &Removal,
        job: &Job,
    ) -> Result<Attempt, ApiError> {
        let kind = &key.place.kind;
        let content = match removal.exit {
            Exit::Stay => Some(Content::Staying(kind.clone())),
            Exit::Delete if kind.is_namespace() && job.attempts == 0 => Some(Content::Leaving),
            Exit::Delete if kind.is_namespace() => {
                self.search_namespace(target, job.setback.as_ref()).await?
            }
            Exit::Delete if kinds::is_definition(kind) => self.search_definition(target).await?,
            _ => None,
        };
        match content {
            None => {}
            Some(Content::Leaving) => return Ok(Attempt::Postponed(LINGER)),
            Some(Content::Staying(kind)) => return Ok(Attempt::Setback(Setback::Occupied(kind))),
        }
        // A plan may have come to want the copy again during the search.
        let is_doomed = self.book.lock().is_doomed(&key.origin, &key.place);
        match target
            .outlet
            .copies
            .get(&key.place.name)
            .filter(|copy| is_doomed && copy.uid == removal.uid)
            .filter(|copy| removal.version.as_ref().is_none_or(|it| *it == copy.version))
        {
            None => Ok(Attempt::Unneeded),
            Some(copy) if removal.exit == Exit::Release => self.release(target, &copy).await,
            Some(copy) => self.delete(target, &copy).await,
        }
    }

    pub(super) async fn delete(
        &self,
        target: &Target<'_>,
        copy: &LiveCopy,
    ) -> Result<Attempt, ApiError> {
        match target.client.delete(&target.path(), &copy.uid, &copy.version).await {
            Ok(()) => {
                copy.note_deleted();
                Ok(Attempt::Wrote(Written::Deleted))
            }
            Err(error) if error.is_overtaken(&target.place.name.name) => {
                self.look(target).await.map(|_| Attempt::Stale)
            }
            Err(error) => Err(error),
        }
    }

    /// Leaves the object with no trace of Weir, not even as a manager.
    async fn release(&self, target: &Target<'_>, copy: &LiveCopy) -> Result<Attempt, ApiError> {
        let live = match self.look(target).await? {
            Occupant::Copy(now, live) if now.uid == copy.uid && now.marks == copy.marks => live,
            _ => return Ok(Attempt::Stale),
        };
        let metadata = &live["metadata"];
        let marks = |part: &str| -> Map<String, Value> {
            let keys = metadata[part].as_object().into_iter().flat_map(Map::keys);
            keys.filter(|key| key.starts_with(PREFIX))
                .map(|key| (key.clone(), Value::Null))
                .collect()
        };
        let mut managers = metadata["managedFields"].as_array().cloned().unwrap_or_default();
        managers.retain(|entry| entry["manager"] != MANAGER);
        // The server takes an empty list for no change, and one empty entry for none.
        managers.resize(managers.len().max(1), json!({}));
        let changes = json!({"labels": marks("labels"), "annotations": marks("annotations"), "managedFields": managers});
        let version = metadata["resourceVersion"].as_str().unwrap_or_default();
        match target.client.amend(&target.path(), version, changes).await {
            Err(error) if error.is_conflict() => Ok(Attempt::Stale),
            reply => {
                target.outlet.copies.put(&reply?);
                Ok(Attempt::Wrote(Written::Released))
            }
        }
    }
}
