//! Credentials that other tools keep without a kubeconfig. They pass the same checks as one.

use base64::{Engine, engine::general_purpose::STANDARD};
use serde::{Deserialize, de::IgnoredAny};

use super::{ClusterEntry, Credentials, Reading, UserEntry, invalid, leeway::unsafe_field};
use crate::api::condition::Fault;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ArgoConfig {
    bearer_token: Option<String>,
    tls_client_config: Option<ArgoTls>,
    proxy_url: Option<String>,
    exec_provider_config: Option<IgnoredAny>,
    aws_auth_config: Option<IgnoredAny>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct ArgoTls {
    insecure: Option<bool>,
    server_name: Option<String>,
    ca_data: Option<String>,
    cert_data: Option<String>,
    key_data: Option<String>,
}

impl Credentials {
    /// From the keys `server` and `config` of an Argo CD cluster Secret.
    pub fn of_argo(server: &[u8], config: &[u8], reading: Reading) -> Result<Self, Fault> {
        let config: ArgoConfig = serde_json::from_slice(config).map_err(|error| {
            let (line, column) = (error.line(), error.column());
            invalid(format!(
                "the key config is not Argo CD's JSON, at line {line}, column {column}"
            ))
        })?;
        let plugins = [
            ("execProviderConfig", config.exec_provider_config),
            ("awsAuthConfig", config.aws_auth_config),
        ];
        if let Some((field, _)) = plugins.iter().find(|(_, plugin)| plugin.is_some()) {
            return Err(unsafe_field(
                field,
                "would run a program; use bearerToken or a client certificate",
            ));
        }
        let tls = config.tls_client_config.unwrap_or_default();
        let cluster = ClusterEntry {
            server: Some(text(server)),
            certificate_authority_data: tls.ca_data,
            tls_server_name: tls.server_name,
            insecure_skip_tls_verify: tls.insecure,
            proxy_url: config.proxy_url,
            ..ClusterEntry::default()
        };
        let user = UserEntry {
            token: config.bearer_token,
            client_certificate_data: tls.cert_data,
            client_key_data: tls.key_data,
            ..UserEntry::default()
        };
        Self::of(&cluster, Some(&user), reading)
    }

    /// From the keys `token` and `caBundle` of a Karmada cluster Secret.
    pub fn of_karmada(
        token: &[u8],
        authority: Option<&[u8]>,
        reading: Reading,
    ) -> Result<Self, Fault> {
        if reading.server.is_none() {
            return Err(invalid("the Secret has a token but no kubeconfig: set spec.server"));
        }
        let certificate_authority_data = authority.map(|pem| STANDARD.encode(pem));
        let cluster = ClusterEntry { certificate_authority_data, ..ClusterEntry::default() };
        Self::of(
            &cluster,
            Some(&UserEntry { token: Some(text(token)), ..UserEntry::default() }),
            reading,
        )
    }
}

fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into_owned()
}
