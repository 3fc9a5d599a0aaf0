//! From `apiVersion` and `kind` to a path.

use std::{collections::BTreeMap, time::Duration};

use anyhow::{Result, ensure};
use http::{Method, StatusCode};
use serde::Deserialize;
use tokio::time::{Instant, sleep};

use super::{Client, text_at};

/// How long a CRD that was just created may take to be served.
const PATIENCE: Duration = Duration::from_secs(15);

const CUSTOM_K8S_GROUPS: [&str; 2] = ["gateway.networking.k8s.io", "externaldns.k8s.io"];

#[derive(Clone, Debug, Deserialize)]
pub(super) struct Resource {
    /// The plural, followed by `/` and a subresource's name if it is one.
    name: String,
    kind: String,
    pub(super) namespaced: bool,
}

#[derive(Deserialize)]
struct ResourceList {
    resources: Vec<Resource>,
}

impl Client {
    /// The path of an object, or of its collection if `name` is empty.
    pub async fn path(
        &self,
        api_version: &str,
        kind: &str,
        namespace: &str,
        name: &str,
    ) -> Result<String> {
        let resource = self.resource(api_version, kind).await?;
        ensure!(resource.namespaced || namespace.is_empty(), "a {kind} has no namespace");
        let mut path = root(api_version);
        if !namespace.is_empty() {
            path.extend(["/namespaces/", namespace]);
        }
        path.extend(["/", &resource.name]);
        if !name.is_empty() {
            ensure!(
                !resource.namespaced || !namespace.is_empty(),
                "{kind} {name} needs a namespace"
            );
            // A form writes a space as `+`, which a path would take literally.
            let escaped: String = form_urlencoded::byte_serialize(name.as_bytes()).collect();
            path.extend(["/", &escaped.replace('+', "%20")]);
        }
        Ok(path)
    }

    /// Whether the server has this kind now.
    pub async fn serves(&self, api_version: &str, kind: &str) -> Result<bool> {
        Ok(self.discover(api_version).await?.iter().any(|resource| resource.kind == kind))
    }

    /// The `apiVersion` and the name of each kind that a CRD defines, in one of its versions.
    pub async fn custom_kinds(&self) -> Result<Vec<(String, String)>> {
        let all = self.request(Method::GET, "/apis", None).await?.success()?;
        let mut kinds = BTreeMap::new();
        for group in all["groups"].as_array().into_iter().flatten() {
            let name = text_at(group, "/name")?;
            let is_built_in = !name.contains('.') || name.ends_with(".k8s.io");
            if is_built_in && !CUSTOM_K8S_GROUPS.contains(&name) {
                continue;
            }
            for version in group["versions"].as_array().into_iter().flatten() {
                let version = text_at(version, "/groupVersion")?;
                let resources = self.discover(version).await?;
                for it in resources.iter().filter(|it| !it.name.contains('/')) {
                    kinds.entry((name, it.kind.clone())).or_insert(version);
                }
                self.0.served.lock().insert(version.to_owned(), resources);
            }
        }
        Ok(kinds.into_iter().map(|((_, kind), version)| (version.to_owned(), kind)).collect())
    }

    pub(super) async fn resource(&self, api_version: &str, kind: &str) -> Result<Resource> {
        let deadline = Instant::now() + PATIENCE;
        let find = |resources: &[Resource]| {
            let is_it = |each: &&Resource| each.kind == kind && !each.name.contains('/');
            resources.iter().find(is_it).cloned()
        };
        let known = self.0.served.lock().get(api_version).and_then(|r| find(r));
        if let Some(resource) = known {
            return Ok(resource);
        }
        loop {
            let resources = self.discover(api_version).await?;
            if let Some(resource) = find(&resources) {
                let mut served = self.0.served.lock();
                served.insert(api_version.to_owned(), resources);
                return Ok(resource);
            }
            ensure!(Instant::now() < deadline, "the server does not serve {kind} in {api_version}");
            sleep(Duration::from_millis(50)).await;
        }
    }

    async fn discover(&self, api_version: &str) -> Result<Vec<Resource>> {
        let reply = self.request(Method::GET, &root(api_version), None).await?;
        if reply.status == StatusCode::NOT_FOUND {
            return Ok(Vec::new());
        }
        Ok(serde_json::from_value::<ResourceList>(reply.success()?)?.resources)
    }
}

fn root(api_version: &str) -> String {
    if api_version.contains('/') {
        format!("/apis/{api_version}")
    } else {
        format!("/api/{api_version}")
    }
}
