//! Writes the kubeconfig that `weir join` registers.

use base64::{Engine, engine::general_purpose::STANDARD};
use serde_json::json;

/// A kubeconfig with `token`, and all that `config` says of the server but the proxy.
pub fn with_token(config: &kube::Config, token: &str) -> String {
    let mut cluster = json!({"server": config.cluster_url.to_string().trim_end_matches('/')});
    if let Some(authorities) = &config.root_cert {
        let pem: String = authorities.iter().map(|der| pem(der)).collect();
        cluster[super::AUTHORITY] = STANDARD.encode(pem).into();
    }
    if let Some(name) = &config.tls_server_name {
        cluster["tls-server-name"] = name.as_str().into();
    }
    if config.accept_invalid_certs {
        cluster["insecure-skip-tls-verify"] = true.into();
    }
    let file = json!({
        "apiVersion": "v1",
        "kind": "Config",
        "current-context": "weir",
        "contexts": [{"name": "weir", "context": {"cluster": "member", "user": "weir"}}],
        "clusters": [{"name": "member", "cluster": cluster}],
        "users": [{"name": "weir", "user": {"token": token}}],
    });
    format!("{file:#}\n")
}

fn pem(der: &[u8]) -> String {
    let config = pem::EncodeConfig::new().set_line_ending(pem::LineEnding::LF);
    pem::encode_config(&pem::Pem::new("CERTIFICATE", der), config)
}
