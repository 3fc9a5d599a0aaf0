//! Where a cluster serves a kind. One group is read at a time, so a broken one hurts no other.

use std::{collections::HashMap, fmt::Write, sync::Arc};

use http::StatusCode;
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{
    APIGroup, APIGroupList, APIResource, APIResourceList,
};
use kube::core::PartialObjectMeta;
use parking_lot::Mutex;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use super::{ApiError, Client};
use crate::api::id::{Gvk, Kind, ObjectName};

const PATH_SEGMENT: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_');

/// A kind as one cluster serves it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Served {
    pub gvk: Gvk,
    pub namespaced: bool,
    pub has_status: bool,
    /// Present for a custom kind that has the scale subresource.
    pub scale: Option<Arc<Scale>>,
    plural: String,
}

/// Where a kind has its replicas, as JSON pointers.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Scale {
    pub spec: String,
    pub status: String,
}

impl Default for Scale {
    fn default() -> Self {
        Self { spec: "/spec/replicas".into(), status: "/status/replicas".into() }
    }
}

impl Served {
    /// One of the kinds that Weir needs for itself, whose place is known.
    pub fn of<K: kube::Resource<DynamicType = ()>>() -> Self {
        Self::known(Gvk::of::<K>(), K::plural(&()).into_owned())
    }

    /// The same, for a kind that has no type.
    pub fn known(gvk: Gvk, plural: String) -> Self {
        Self { gvk, namespaced: true, has_status: true, scale: None, plural }
    }

    /// The path of the collection. An empty `namespace` means all of them.
    pub fn collection(&self, namespace: &str) -> String {
        let mut path = root(&self.gvk);
        if self.namespaced && !namespace.is_empty() {
            let _ = write!(path, "/namespaces/{}", utf8_percent_encode(namespace, PATH_SEGMENT));
        }
        let _ = write!(path, "/{}", utf8_percent_encode(&self.plural, PATH_SEGMENT));
        path
    }

    pub fn object(&self, name: &ObjectName) -> String {
        let collection = self.collection(&name.namespace);
        format!("{collection}/{}", utf8_percent_encode(&name.name, PATH_SEGMENT))
    }

    fn listed(gvk: Gvk, resource: &APIResource, all: &[APIResource]) -> Self {
        let status = format!("{}/status", resource.name);
        Self {
            gvk,
            namespaced: resource.namespaced,
            has_status: all.iter().any(|other| other.name == status),
            scale: None,
            plural: resource.name.clone(),
        }
    }

    /// The path of its CRD, if it may have one.
    fn definition(&self) -> Option<String> {
        let group = Some(self.gvk.kind.group()).filter(|it| it.contains('.'))?;
        let name = ObjectName::global(&format!("{}.{group}", self.plural));
        Some(Self::of::<CustomResourceDefinition>().object(&name))
    }
}

fn root(gvk: &Gvk) -> String {
    let prefix = if gvk.kind.group().is_empty() { "api" } else { "apis" };
    format!("/{prefix}/{}", gvk.api_version())
}

/// The kinds that a client has found. A kind that is missing is asked for again each time.
#[derive(Default)]
pub(super) struct Discovered(Mutex<HashMap<Gvk, Arc<Served>>>);

impl Client {
    /// Finds `kind` in `version`, or else in the first version of its group that has it.
    pub async fn discover(
        &self,
        kind: &Kind,
        version: Option<&str>,
    ) -> Result<Arc<Served>, ApiError> {
        if let Some(version) = version {
            return self.discover_exactly(&kind.at(version)).await;
        }
        for version in self.versions(kind).await? {
            match self.discover_exactly(&kind.at(&version)).await {
                Err(ApiError::NotServed(_)) => {}
                found => return found,
            }
        }
        Err(ApiError::NotServed(format!("{kind} is not served")))
    }

    /// Call it when the kind's path answers 404: its CRD may have gone, or come back changed.
    pub fn forget(&self, kind: &Kind) {
        self.discovered().0.lock().retain(|gvk, _| gvk.kind != *kind);
    }

    /// Whether the kind's CRD is being deleted, which deletes all its objects.
    pub async fn is_going(&self, served: &Served) -> Result<bool, ApiError> {
        let Some(path) = served.definition() else { return Ok(false) };
        if let Ok(crd) = self.get_json::<PartialObjectMeta>(&path).await {
            return Ok(crd.metadata.deletion_timestamp.is_some());
        }
        // Discovery needs no rights. It drops `create` from such a kind, a moment later.
        let list: Option<APIResourceList> =
            unless_missing(self.get_json(&root(&served.gvk)).await)?;
        let mut all = list.into_iter().flat_map(|list| list.resources);
        Ok(!all.any(|it| it.name == served.plural && can(&it, &["create"])))
    }

    /// Fails while [`Self::is_going`], since an absent object then says nothing of anyone's wishes.
    pub async fn ensure_staying(&self, served: &Served) -> Result<(), ApiError> {
        if self.is_going(served).await? {
            let kind = &served.gvk.kind;
            return Err(ApiError::NotServed(format!("the CRD of {kind} is being deleted")));
        }
        Ok(())
    }

    /// The kind that kubectl would take `word` for: `deploy`, `Deployment.apps` or `deployments.v1.apps`.
    pub async fn resolve(&self, word: &str) -> Result<Option<Served>, ApiError> {
        let (name, group) =
            word.split_once('.').map_or((word, None), |(name, group)| (name, Some(group)));
        for any in self.group_versions().await? {
            let spellings =
                [any.kind.group().to_owned(), format!("{}.{}", any.version, any.kind.group())];
            if group.is_some_and(|group| spellings.iter().all(|it| it != group)) {
                continue;
            }
            // A group that is broken does not hide the others.
            let Ok(APIResourceList { resources, .. }) = self.get_json(&root(&any)).await else {
                continue;
            };
            let is_named = |it: &&APIResource| {
                let mut names =
                    [&it.name, &it.kind].into_iter().chain(it.short_names.iter().flatten());
                !it.name.contains('/') && names.any(|known| known.eq_ignore_ascii_case(name))
            };
            if let Some(resource) = resources.iter().find(is_named) {
                let gvk = Kind::new(any.kind.group(), &resource.kind).at(&any.version);
                return Ok(Some(Served::listed(gvk, resource, &resources)));
            }
        }
        Ok(None)
    }

    /// Each version of each group, in the server's order of preference, with a stand-in for the kind.
    async fn group_versions(&self) -> Result<Vec<Gvk>, ApiError> {
        let groups: APIGroupList = self.get_json("/apis").await?;
        let versions = groups.groups.into_iter().flat_map(|group| group.versions);
        let all = ["v1".into()].into_iter().chain(versions.map(|it| it.group_version));
        Ok(all.filter_map(|api_version| Gvk::parse(&api_version, "Any")).collect())
    }

    /// Every namespaced kind whose objects would be lost with their namespace. It fails if any
    /// group does not answer.
    pub async fn discover_contents(&self) -> Result<Vec<Served>, ApiError> {
        let is_content = |it: &APIResource| it.namespaced && can(it, &["list", "delete"]);
        self.discover_all(is_content, |_| false).await
    }

    /// Every kind whose objects can have a finalizer, but for those of groups that are broken.
    pub async fn discover_patchable(&self) -> Result<Vec<Served>, ApiError> {
        self.discover_all(|it| can(it, &["list", "patch"]), |error| error.code().is_some()).await
    }

    async fn discover_all(
        &self,
        is_wanted: fn(&APIResource) -> bool,
        may_skip: fn(&ApiError) -> bool,
    ) -> Result<Vec<Served>, ApiError> {
        let mut all: Vec<Served> = Vec::new();
        for any in self.group_versions().await? {
            let list: APIResourceList = match self.get_json(&root(&any)).await {
                Err(error) if may_skip(&error) => continue,
                list => list?,
            };
            for resource in list.resources.iter().filter(|it| is_wanted(it)) {
                let gvk = Kind::new(any.kind.group(), &resource.kind).at(&any.version);
                if !all.iter().any(|known| known.gvk.kind == gvk.kind) {
                    all.push(Served::listed(gvk, resource, &list.resources));
                }
            }
        }
        Ok(all)
    }

    async fn discover_exactly(&self, gvk: &Gvk) -> Result<Arc<Served>, ApiError> {
        if let Some(served) = self.discovered().0.lock().get(gvk) {
            return Ok(served.clone());
        }
        let list: Option<APIResourceList> = unless_missing(self.get_json(&root(gvk)).await)?;
        let all = list.map(|list| list.resources).unwrap_or_default();
        let mut kinds = all.iter().filter(|resource| !resource.name.contains('/'));
        let Some(resource) = kinds.clone().find(|resource| resource.kind == gvk.kind.name()) else {
            let asked = gvk.kind.name();
            let near = kinds.find(|it| {
                it.kind.eq_ignore_ascii_case(asked) || it.name.eq_ignore_ascii_case(asked)
            });
            let hint = near.map(|it| format!("; did you mean {}?", it.kind)).unwrap_or_default();
            return Err(ApiError::NotServed(format!("{gvk} is not served{hint}")));
        };
        if !can(resource, &["list", "watch"]) {
            return Err(ApiError::NotServed(format!("{gvk} cannot be watched")));
        }
        let mut served = Served::listed(gvk.clone(), resource, &all);
        if all.iter().any(|it| it.name == format!("{}/scale", resource.name)) {
            served.scale = self.scale_of(&served).await?.map(Arc::new);
        }
        let served = Arc::new(served);
        self.discovered().0.lock().insert(gvk.clone(), served.clone());
        Ok(served)
    }

    /// Where the CRD is not to be had, the paths are the usual ones.
    async fn scale_of(&self, served: &Served) -> Result<Option<Scale>, ApiError> {
        let Some(path) = served.definition() else { return Ok(None) };
        let versions = match self.get_json::<CustomResourceDefinition>(&path).await {
            Err(error)
                if matches!(error.code(), Some(StatusCode::FORBIDDEN | StatusCode::NOT_FOUND)) =>
            {
                Vec::new()
            }
            crd => crd?.spec.versions,
        };
        let version = versions.into_iter().find(|it| *it.name == *served.gvk.version);
        Ok(Some(version.and_then(|it| it.subresources?.scale).map_or_else(Scale::default, |it| {
            let [spec, status] =
                [it.spec_replicas_path, it.status_replicas_path].map(|it| it.replace('.', "/"));
            Scale { spec, status }
        })))
    }

    async fn versions(&self, kind: &Kind) -> Result<Vec<String>, ApiError> {
        if kind.group().is_empty() {
            return Ok(vec!["v1".into()]);
        }
        let path = format!("/apis/{}", utf8_percent_encode(kind.group(), PATH_SEGMENT));
        let group: Option<APIGroup> = unless_missing(self.get_json(&path).await)?;
        Ok(group.into_iter().flat_map(|it| it.versions).map(|it| it.version).collect())
    }
}

fn can(resource: &APIResource, verbs: &[&str]) -> bool {
    verbs.iter().all(|verb| resource.verbs.iter().any(|have| have == verb))
}

fn unless_missing<T>(reply: Result<T, ApiError>) -> Result<Option<T>, ApiError> {
    match reply {
        Err(error) if error.code() == Some(StatusCode::NOT_FOUND) => Ok(None),
        reply => reply.map(Some),
    }
}

#[cfg(test)]
mod tests {
    use k8s_openapi::api::rbac::v1::Role;

    use super::*;

    #[test]
    fn a_name_stays_one_segment_of_the_path() {
        assert_eq!(
            Served::of::<Role>().object(&ObjectName::new("shop", "team:a?b#c d")),
            "/apis/rbac.authorization.k8s.io/v1/namespaces/shop/roles/team%3Aa%3Fb%23c%20d"
        );
    }
}
