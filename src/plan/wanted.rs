//! A copy as it should be: named, marked, and small while it waits for its edges.

use std::{
    hash::{BuildHasher, BuildHasherDefault, DefaultHasher},
    sync::Arc,
};

use serde::de::Error;
use serde_json::Value;

use super::{
    Handling, Tenancy, kinds,
    marks::{DIGEST, Installation, Marks, Provenance},
    render::{Renames, Rendered, render},
    shape::Shape,
    source::Source,
};
use crate::api::{
    condition::Fault,
    digest,
    id::{ClusterName, Gvk, ObjectName, ObjectRef},
    mirror::NamespaceMode,
};

/// A copy as it should be. It is the same on every edge that wants it.
#[derive(Debug)]
pub struct Wanted {
    pub gvk: Gvk,
    pub name: ObjectName,
    pub marks: Marks,
    pub handling: Handling,
    pub shape: Shape,
    pub replicas: Option<i64>,
    /// Our items of the kind's shared list.
    pub own_items: Vec<Value>,
    body: Body,
}

#[derive(Debug)]
enum Body {
    /// It takes a tenth of the memory of a [`Value`].
    Text(Box<str>),
    /// It is made again for each write.
    Rendered(Arc<Source>, NamespaceMode, Installation),
}

impl Wanted {
    /// Names and marks `body`.
    pub fn seal(
        mut body: Value,
        gvk: Gvk,
        name: ObjectName,
        from: Provenance,
        handling: Handling,
        installation: &Installation,
    ) -> Self {
        let shared = kinds::of(&gvk.kind).shared_list;
        let own_items =
            shared.and_then(|field| body[field].as_array().cloned()).unwrap_or_default();
        label(&mut body, (&gvk, &name), &from, &own_items, handling.tenancy, installation);
        let (Seal { digest, shape, replicas }, json) = Seal::of(body, &gvk, Value::to_string);
        let (marks, body) = (Marks { from, digest }, Body::Text(json.into()));
        Self { gvk, name, marks, handling, shape, replicas, own_items, body }
    }

    /// Whether `have` is from this copy's cluster, by name and by identity.
    pub fn shares_upstream(&self, have: &Provenance) -> bool {
        let want = &self.marks.from;
        have.source.cluster == want.source.cluster
            && (have.source_id == want.source_id
                || Some(&have.source_id) == self.handling.former.as_ref())
    }

    /// Whether `have` is for the same source, and this reconciler's to write. The owners may differ.
    pub fn shares_source(&self, have: &Provenance) -> bool {
        let want = &self.marks.from;
        have.source == want.source
            && (have.owner.kind == want.owner.kind || self.handling.inherits)
            && self.shares_upstream(have)
    }

    pub fn is_implied(&self) -> bool {
        self.handling.tenancy == Tenancy::Implied
    }

    pub fn body(&self) -> serde_json::Result<Value> {
        let (source, mode, installation) = match &self.body {
            Body::Text(json) => return serde_json::from_str(json),
            Body::Rendered(source, mode, installation) => (source, *mode, installation),
        };
        let Marks { from, digest } = &self.marks;
        let mut body = render(source, &from.source, mode).map_err(Error::custom)?.body;
        label(&mut body, (&self.gvk, &self.name), from, &[], self.handling.tenancy, installation);
        body["metadata"]["annotations"][DIGEST] = Value::from(&**digest);
        Ok(body)
    }

    pub fn on(&self, cluster: &ClusterName) -> ObjectRef {
        ObjectRef::new(cluster, &self.gvk.kind, &self.name)
    }
}

/// A source's copy before it is marked.
pub struct Blank<'a> {
    pub name: ObjectName,
    pub renames: Renames,
    source: &'a Arc<Source>,
    object: &'a ObjectRef,
    mode: NamespaceMode,
    /// Present if it had to be rendered.
    body: Option<Value>,
}

/// What a source last came to. Each reply of an edge has it planned again, and then it is neither
/// parsed nor hashed.
#[derive(Debug)]
pub struct Memo {
    mode: NamespaceMode,
    name: ObjectName,
    renames: Renames,
    /// A hash of all else that went into `seal`.
    terms: u64,
    seal: Seal,
}

impl<'a> Blank<'a> {
    pub fn of(
        source: &'a Arc<Source>,
        object: &'a ObjectRef,
        mode: NamespaceMode,
    ) -> Result<Self, Fault> {
        if let Some(Memo { name, renames, .. }) =
            source.memo.lock().as_deref().filter(|it| it.mode == mode)
        {
            return Ok(Self {
                name: name.clone(),
                renames: renames.clone(),
                source,
                object,
                mode,
                body: None,
            });
        }
        let Rendered { name, body, renames } = render(source, object, mode)?;
        Ok(Self { name, renames, source, object, mode, body: Some(body) })
    }

    pub fn body(&self) -> Value {
        // It has been rendered before, and so cannot fail.
        let again =
            || render(self.source, self.object, self.mode).map(|it| it.body).unwrap_or_default();
        self.body.clone().unwrap_or_else(again)
    }

    /// Like [`Wanted::seal`], but the copy keeps no text of its own.
    pub fn seal(
        &self,
        gvk: Gvk,
        name: ObjectName,
        from: Provenance,
        handling: Handling,
        installation: &Installation,
    ) -> Wanted {
        if kinds::of(&gvk.kind).shared_list.is_some() {
            return Wanted::seal(self.body(), gvk, name, from, handling, installation);
        }
        let terms = (
            self.mode as u8,
            &gvk,
            &name,
            &from.owner,
            &from.source_id,
            handling.tenancy as u8,
            installation.hold(),
        );
        let terms = BuildHasherDefault::<DefaultHasher>::new().hash_one(terms);
        let known = self
            .source
            .memo
            .lock()
            .as_ref()
            .filter(|it| it.terms == terms)
            .map(|it| it.seal.clone());
        let Seal { digest, shape, replicas } = known.unwrap_or_else(|| {
            let mut body = self.body();
            label(&mut body, (&gvk, &name), &from, &[], handling.tenancy, installation);
            let (seal, ()) = Seal::of(body, &gvk, |_| ());
            let (name, renames) = (self.name.clone(), self.renames.clone());
            *self.source.memo.lock() =
                Some(Box::new(Memo { mode: self.mode, name, renames, terms, seal: seal.clone() }));
            seal
        });
        let body = Body::Rendered(self.source.clone(), self.mode, installation.clone());
        Wanted {
            gvk,
            name,
            marks: Marks { from, digest },
            handling,
            shape,
            replicas,
            own_items: Vec::new(),
            body,
        }
    }
}

/// What a finished body is compared by.
#[derive(Clone, Debug)]
struct Seal {
    digest: Box<str>,
    shape: Shape,
    replicas: Option<i64>,
}

impl Seal {
    /// `keep` sees `body` once that has its digest.
    fn of<T>(mut body: Value, gvk: &Gvk, keep: impl FnOnce(&Value) -> T) -> (Self, T) {
        // Maps serialise with their keys sorted, so equal objects have equal digests.
        let digest = digest::hash(&serde_json::to_vec(&body).unwrap_or_default(), 16);
        body["metadata"]["annotations"][DIGEST] = digest.as_str().into();
        let (kept, replicas) = (keep(&body), kinds::take_replicas(&gvk.kind, &mut body));
        let shape = Shape::wanted(&body, kinds::of(&gvk.kind).shared_list);
        (Self { digest: digest.into(), shape, replicas }, kept)
    }
}

/// Gives `body` its name, and all marks but the digest.
fn label(
    body: &mut Value,
    (gvk, name): (&Gvk, &ObjectName),
    from: &Provenance,
    own_items: &[Value],
    tenancy: Tenancy,
    installation: &Installation,
) {
    body["apiVersion"] = gvk.api_version().into();
    body["kind"] = gvk.kind.name().into();
    body["metadata"]["name"] = Value::from(&*name.name);
    if name.is_namespaced() {
        body["metadata"]["namespace"] = Value::from(&*name.namespace);
    }
    installation.mark(body, &gvk.kind, name, from, own_items, tenancy);
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::{
        api::id::{ClusterId, Kind},
        plan::{Owner, marks::tests::installation},
    };

    #[test]
    fn a_copy_that_keeps_no_text_is_the_same_whatever_the_source_was_sealed_for_before() {
        let (kind, name) = (Kind::new("apps", "Deployment"), ObjectName::new("shop", "web"));
        let object = &ObjectRef::new(&ClusterName::new("acme").unwrap(), &kind, &name);
        let json =
            json!({"metadata": {"labels": {"a": "b"}}, "spec": {"replicas": 2, "paused": true}});
        let source = Arc::new(
            Source::decode(&json.to_string(), &kind, &name, &installation()).unwrap().unwrap(),
        );
        let (same, isolated) = (NamespaceMode::Same, NamespaceMode::Isolated);
        for (mode, owner, id) in [
            (same, "a", "1"),
            (same, "a", "1"),
            (same, "b", "1"),
            (same, "b", "2"),
            (isolated, "b", "2"),
        ] {
            let from = || Provenance {
                owner: Owner::mirror(owner),
                source: object.clone(),
                source_id: ClusterId::new(id),
            };
            let Rendered { name, body, renames } = render(&source, object, mode).unwrap();
            let whole = Wanted::seal(
                body,
                kind.at("v1"),
                name,
                from(),
                Handling::default(),
                &installation(),
            );
            let blank = Blank::of(&source, object, mode).unwrap();
            let slim = blank.seal(
                kind.at("v1"),
                blank.name.clone(),
                from(),
                Handling::default(),
                &installation(),
            );
            let facts = |it: &Wanted| (it.body().unwrap(), it.marks.clone(), it.shape, it.replicas);
            assert_eq!((facts(&slim), blank.renames), (facts(&whole), renames));
        }
    }
}
