//! What would be lost with a namespace or a CRD.

use http::StatusCode;

use super::{Delivery, job::Setback, worker::Target};
use crate::{
    api::id::{Kind, ObjectName, ObjectRef},
    cluster::{
        ApiError,
        client::{Detail, decode},
        discovery::Served,
    },
    plan::{
        kinds, marks,
        source::{Envelope, Metadata},
    },
};

const PAGE: usize = 100;

pub(super) enum Content {
    /// A copy that is on its way out.
    Leaving,
    Staying(Kind),
}

impl Delivery {
    /// Searches every kind, live. A kind that cannot be listed is never taken for empty.
    pub(super) async fn search_namespace(
        &self,
        target: &Target<'_>,
        last: Option<&Setback>,
    ) -> Result<Option<Content>, ApiError> {
        let namespace = &target.place.name.name;
        if self.book.lock().is_emptying(&target.place.cluster, namespace) {
            return Ok(Some(Content::Leaving));
        }
        let all = target.client.discover_contents().await?;
        // The owner of such a child is in the namespace too, and is weighed itself, or has gone.
        let is_namespaced = |owner: Kind| all.iter().any(|it| it.gvk.kind == owner);
        let is_no_loss = |kind: &Kind, object: &Metadata| {
            let owners = &object.owner_references;
            (!owners.is_empty()
                && owners.iter().all(|owner| owner.kind().is_some_and(is_namespaced)))
                || marks::is_guest(&object.annotations)
                || kinds::of(kind).local_names.contains(&&*object.name)
        };
        let (first, rest): (Vec<_>, Vec<_>) =
            all.iter().partition(|it| last == Some(&Setback::Occupied(it.gvk.kind.clone())));
        for served in first.into_iter().chain(rest).filter(|it| !is_event(&it.gvk.kind)) {
            if let Some(found) = self.search(target, served, namespace, &is_no_loss).await? {
                return Ok(Some(found));
            }
        }
        Ok(None)
    }

    pub(super) async fn search_definition(
        &self,
        target: &Target<'_>,
    ) -> Result<Option<Content>, ApiError> {
        let Some(definition) = target.get().await? else { return Ok(None) };
        let spec = &decode::<serde_json::Value>(&definition)?["spec"];
        let [group, name] =
            [&spec["group"], &spec["names"]["kind"]].map(|it| it.as_str().unwrap_or_default());
        let kind = Kind::new(group, name);
        match target.client.discover(&kind, None).await {
            // It may have objects in a version that is not served.
            Err(ApiError::NotServed(_)) => Ok(Some(Content::Staying(kind))),
            served => self.search(target, &*served?, "", &|_, _| false).await,
        }
    }

    async fn search(
        &self,
        target: &Target<'_>,
        served: &Served,
        namespace: &str,
        is_no_loss: &(dyn Fn(&Kind, &Metadata) -> bool + Sync),
    ) -> Result<Option<Content>, ApiError> {
        let (kind, collection, mut more) =
            (&served.gvk.kind, served.collection(namespace), String::new());
        loop {
            let next = target.client.page((&collection, &[]), (PAGE, &mut more), Detail::Metadata);
            let page: Vec<Envelope> = match next.await {
                Err(error) if error.code() == Some(StatusCode::FORBIDDEN) => {
                    return Ok(Some(Content::Staying(kind.clone())));
                }
                page => page?,
            };
            let mut objects = page.iter().map(|it| &it.metadata);
            if let Some(object) =
                objects.find(|it| it.deletion_timestamp.is_none() && !is_no_loss(kind, it))
            {
                let name = ObjectName::new(&object.namespace, &object.name);
                let marks =
                    self.installation.recognise(kind, &name, &object.labels, &object.annotations);
                let place = ObjectRef::new(&target.place.cluster, kind, &name);
                let is_leaving =
                    marks.is_some_and(|it| self.book.lock().is_doomed(&it.from.origin(), &place));
                return Ok(Some(if is_leaving {
                    Content::Leaving
                } else {
                    Content::Staying(kind.clone())
                }));
            }
            if more.is_empty() {
                return Ok(None);
            }
        }
    }
}

fn is_event(kind: &Kind) -> bool {
    kind.is("", "Event") || kind.is("events.k8s.io", "Event")
}
