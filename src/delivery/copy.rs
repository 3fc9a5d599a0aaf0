//! What is cached of an edge: of a copy, only what comparison and status need.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use serde::Deserialize;
use serde_json::{Value, value::RawValue};

use crate::{
    api::selector::Labels,
    cluster::client::MANAGER,
    plan::{
        Wanted, kinds,
        marks::{self, Installation, Marks},
        shape::Shape,
        source::{Envelope, Metadata},
    },
    runtime::cache::Raw,
};

#[derive(Debug)]
pub struct LiveCopy {
    pub marks: Marks,
    pub generation: Option<i64>,
    pub status: Option<Box<RawValue>>,
    pub(super) uid: Box<str>,
    pub(super) version: Box<str>,
    pub(super) shape: Shape,
    /// The shape is what applying this digest gives on this edge, wanted one or not.
    settled: AtomicBool,
    /// The shape was seen to change under the same digest, so no dry run is needed to tell.
    edited: bool,
    deleting: AtomicBool,
    shared: Option<Box<SharedList>>,
}

#[derive(Debug)]
struct SharedList {
    items: Vec<Value>,
    /// Those that Weir put there.
    own: Vec<Value>,
}

/// How a copy compares with the wanted one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Likeness {
    InSync,
    /// The digest is right, but the fields are not those expected. A dry run can tell why.
    InDoubt,
    Differs,
}

impl LiveCopy {
    /// `None` for an object that is not our copy.
    pub(super) fn decode(raw: &Raw<Self>, ours: &Installation) -> serde_json::Result<Option<Self>> {
        #[derive(Deserialize)]
        struct Object {
            metadata: Metadata,
            status: Option<Box<RawValue>>,
        }
        let Object { metadata, status } = serde_json::from_str(raw.json)?;
        let kind = &raw.served.gvk.kind;
        let Some(marks) = ours.recognise(kind, raw.name, &metadata.labels, &metadata.annotations)
        else {
            return Ok(None);
        };
        // One that is too deep to parse has no shape, which leaves it to a dry run.
        let live: Value = serde_json::from_str(raw.json).unwrap_or_default();
        let shared_list = kinds::of(kind).shared_list;
        let (our_set, other_sets) = field_sets(&live);
        let shape = Shape::managed(&live, our_set, &other_sets, shared_list);
        let shared = shared_list.map(|field| SharedList {
            items: live[field].as_array().cloned().unwrap_or_default(),
            own: marks::own_items(&metadata.annotations),
        });
        let same_object = raw.previous.filter(|previous| previous.uid == metadata.uid);
        let same_write = same_object.filter(|previous| previous.marks.digest == marks.digest);
        Ok(Some(Self {
            settled: same_write
                .is_some_and(|it| it.shape == shape && it.settled.load(Relaxed))
                .into(),
            edited: same_write.is_some_and(|it| it.shape != shape || it.edited),
            deleting: (metadata.deletion_timestamp.is_some()).into(),
            marks,
            generation: metadata.generation,
            status,
            uid: metadata.uid,
            version: metadata.resource_version,
            shape,
            shared: shared.map(Box::new),
        }))
    }

    pub(super) fn compare(&self, wanted: &Wanted) -> Likeness {
        let items = self.shared.as_ref().map_or(&[][..], |list| &list.items);
        if self.marks.digest != wanted.marks.digest
            || !wanted.own_items.iter().all(|item| items.contains(item))
        {
            Likeness::Differs
        } else if self.shape == wanted.shape || self.settled.load(Relaxed) {
            Likeness::InSync
        } else if self.edited {
            Likeness::Differs
        } else {
            Likeness::InDoubt
        }
    }

    /// The items that the edge has added to the kind's shared list.
    pub(super) fn added_items(&self) -> impl Iterator<Item = &Value> {
        self.shared
            .iter()
            .flat_map(|list| list.items.iter().filter(|item| !list.own.contains(item)))
    }

    /// Notes that applying the wanted object gives `shape`. Returns whether this copy has it.
    pub(super) fn settle(&self, shape: Shape) -> bool {
        self.settled.fetch_or(self.shape == shape, Relaxed);
        self.shape == shape
    }

    pub(super) fn is_deleting(&self) -> bool {
        self.deleting.load(Relaxed)
    }

    pub(super) fn note_deleted(&self) {
        self.deleting.store(true, Relaxed);
    }
}

/// The `fieldsV1` of Weir's applies, and those of all other entries of `managedFields`.
pub(super) fn field_sets(live: &Value) -> (&Value, Vec<&Value>) {
    let (mut ours, mut others) = (&Value::Null, Vec::new());
    for entry in live["metadata"]["managedFields"].as_array().into_iter().flatten() {
        if entry["manager"] == MANAGER
            && entry["operation"] == "Apply"
            && entry["subresource"].is_null()
        {
            ours = &entry["fieldsV1"];
        } else {
            others.push(&entry["fieldsV1"]);
        }
    }
    (ours, others)
}

/// Any namespace, ours or not.
#[derive(Debug, PartialEq)]
pub struct LiveNamespace {
    pub labels: Labels,
    pub(super) terminating: bool,
    /// Present if Weir made it.
    pub(super) marks: Option<Marks>,
}

impl LiveNamespace {
    pub fn decode(raw: &Raw<Self>, ours: &Installation) -> serde_json::Result<Self> {
        let Envelope { metadata } = serde_json::from_str(raw.json)?;
        let Metadata { labels, annotations, deletion_timestamp, .. } = metadata;
        let marks = ours.recognise(&raw.served.gvk.kind, raw.name, &labels, &annotations);
        Ok(Self { labels, terminating: deletion_timestamp.is_some(), marks })
    }
}
