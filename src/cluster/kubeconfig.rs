//! Reads a member's kubeconfig by allow-list.
//!
//! A kubeconfig can run a program and read local files, and whoever wrote the Secret may not be
//! trusted with either. So only the fields of [`Credentials`] are taken, and a field that asks for
//! more is refused by name. No error quotes the input.

use base64::{Engine, engine::general_purpose::STANDARD};
use http::{HeaderValue, Uri};
use k8s_openapi::jiff::Timestamp;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject};
use serde::{Deserialize, de::IgnoredAny};

use super::expiry;
use crate::api::condition::{Fault, Reason};

const SIZE_LIMIT: usize = 1 << 20;

/// All that Weir takes from a kubeconfig. It has no `Debug`, so that it cannot be logged.
#[derive(Clone, PartialEq, Eq)]
pub struct Credentials {
    server: Uri,
    authorities: Option<Vec<Vec<u8>>>,
    tls_server_name: Option<String>,
    token: Option<String>,
    identity: Option<Identity>,
}

/// The client's certificate and key, as PEM.
type Identity = (Vec<u8>, Vec<u8>);

/// What a `MemberCluster` says in place of its kubeconfig.
#[derive(Clone, Copy, Default)]
pub struct Overrides<'a> {
    pub context: Option<&'a str>,
    pub server: Option<&'a str>,
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
struct File {
    clusters: Option<Vec<Entry>>,
    users: Option<Vec<Entry>>,
    contexts: Option<Vec<Entry>>,
    current_context: Option<String>,
}

#[derive(Deserialize)]
struct Entry {
    name: Option<String>,
    cluster: Option<ClusterEntry>,
    user: Option<UserEntry>,
    context: Option<ContextEntry>,
}

#[derive(Deserialize)]
struct ContextEntry {
    cluster: Option<String>,
    user: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
struct ClusterEntry {
    server: Option<String>,
    certificate_authority_data: Option<String>,
    tls_server_name: Option<String>,
    certificate_authority: Option<String>,
    insecure_skip_tls_verify: Option<bool>,
    proxy_url: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
struct UserEntry {
    token: Option<String>,
    client_certificate_data: Option<String>,
    client_key_data: Option<String>,
    exec: Option<IgnoredAny>,
    auth_provider: Option<IgnoredAny>,
    #[serde(rename = "tokenFile")]
    token_file: Option<String>,
    client_certificate: Option<String>,
    client_key: Option<String>,
    #[serde(rename = "as")]
    impersonate: Option<String>,
}

impl Credentials {
    pub fn read(text: &[u8], overrides: Overrides) -> Result<Self, Fault> {
        let file = parse(text)?;
        let (cluster, user) = file.choose(overrides.context.filter(|it| !it.is_empty()))?;
        refuse_unsafe(cluster, user)?;
        let server = overrides.server.filter(|it| !it.is_empty());
        let token = given(user.token.as_ref()).map(str::to_owned);
        if token.as_ref().is_some_and(|it| !it.is_ascii() || HeaderValue::from_str(it).is_err()) {
            return Err(invalid("the token has a character that no HTTP header may hold"));
        }
        let identity = read_identity(user)?;
        if token.is_none() && identity.is_none() {
            return Err(invalid("the user has neither a token nor client-certificate-data"));
        }
        let authorities = pem(cluster.certificate_authority_data.as_ref(), AUTHORITY)?;
        Ok(Self {
            server: read_server(server.or(given(cluster.server.as_ref())))?,
            authorities: authorities.map(|pem| certificates(&pem, AUTHORITY)).transpose()?,
            tls_server_name: given(cluster.tls_server_name.as_ref()).map(str::to_owned),
            token,
            identity,
        })
    }

    pub fn config(&self) -> kube::Config {
        let mut config = kube::Config::new(self.server.clone());
        config.root_cert.clone_from(&self.authorities);
        config.tls_server_name.clone_from(&self.tls_server_name);
        config.auth_info.token = self.token.clone().map(Into::into);
        if let Some((certificate, key)) = &self.identity {
            config.auth_info.client_certificate_data = Some(STANDARD.encode(certificate));
            // kube joins the two as they are, so the key must end its last line.
            let key = STANDARD.encode([key.as_slice(), b"\n"].concat());
            config.auth_info.client_key_data = Some(key.into());
        }
        config
    }

    /// The earlier of the token's and the client certificate's ends.
    pub fn expire_at(&self) -> Option<Timestamp> {
        let token = self.token.as_deref().and_then(expiry::of_token);
        let certificate = self.identity.as_ref().and_then(|(pem, _)| expiry::of_certificate(pem));
        token.into_iter().chain(certificate).min()
    }
}

const AUTHORITY: &str = "certificate-authority-data";

fn parse(text: &[u8]) -> Result<File, Fault> {
    if text.len() > SIZE_LIMIT {
        return Err(invalid("the kubeconfig is larger than 1 MiB"));
    }
    if text.trim_ascii().is_empty() {
        return Err(invalid("the kubeconfig is empty"));
    }
    // The reader decodes UTF-8 and UTF-16 by their byte order mark, as kubectl does.
    serde_saphyr::from_reader(text).map_err(|error| {
        if decode_base64(text).is_some_and(|inner| serde_saphyr::from_slice::<File>(&inner).is_ok())
        {
            return invalid("the kubeconfig is base64-encoded twice: store it as plain text");
        }
        invalid(describe_yaml_error(&error))
    })
}

/// The kind of fault and its position. The parser's own words quote the input.
pub fn describe_yaml_error(error: &serde_saphyr::Error) -> String {
    use serde_saphyr::Error;
    let what = match error.without_snippet() {
        Error::DuplicateMappingKey { .. } => "has a key twice",
        Error::MultipleDocuments { .. } => "has more than one YAML document",
        Error::Unexpected { .. } | Error::InvalidScalar { .. } | Error::SerdeInvalidType { .. } => {
            "has a value of the wrong type"
        }
        Error::Budget { .. } => "is nested too deeply or has too many aliases",
        Error::IOError { .. } | Error::InvalidUtf8Input => "is not UTF-8 text",
        _ => "is not valid YAML",
    };
    let at = error.location().map(|at| format!(" at line {}, column {}", at.line(), at.column()));
    format!("the kubeconfig {what}{}", at.unwrap_or_default())
}

impl File {
    fn choose(&self, asked: Option<&str>) -> Result<(&ClusterEntry, &UserEntry), Fault> {
        let contexts = self.contexts.as_deref().unwrap_or_default();
        let context = match (asked.or(given(self.current_context.as_ref())), contexts) {
            (Some(name), _) => {
                named(Some(contexts), "context", Some(name), |it| it.context.as_ref())?
            }
            (None, [Entry { context: Some(only), .. }]) => only,
            (None, [] | [_]) => return Err(invalid("the kubeconfig has no context")),
            (None, _) => {
                return Err(invalid(
                    "the kubeconfig has several contexts and no current-context: set spec.context",
                ));
            }
        };
        let (cluster, user) = (given(context.cluster.as_ref()), given(context.user.as_ref()));
        Ok((
            named(self.clusters.as_deref(), "cluster", cluster, |it| it.cluster.as_ref())?,
            named(self.users.as_deref(), "user", user, |it| it.user.as_ref())?,
        ))
    }
}

fn named<'a, T>(
    entries: Option<&'a [Entry]>,
    what: &str,
    name: Option<&str>,
    body: impl Fn(&'a Entry) -> Option<&'a T>,
) -> Result<&'a T, Fault> {
    let name = name.ok_or_else(|| invalid(format!("the context names no {what}")))?;
    let entry = entries.into_iter().flatten().find(|it| given(it.name.as_ref()) == Some(name));
    entry.and_then(body).ok_or_else(|| invalid(format!("the {what} {name:?} is not defined")))
}

fn refuse_unsafe(cluster: &ClusterEntry, user: &UserEntry) -> Result<(), Fault> {
    const RUNS: &str = "would run a program; use a token or a client certificate";
    const READS: &str = "would read a file; embed it with `kubectl config view --flatten --raw`";
    let set = |field: &Option<String>| given(field.as_ref()).is_some();
    let fields = [
        (user.exec.is_some(), "exec", RUNS),
        (user.auth_provider.is_some(), "auth-provider", RUNS),
        (set(&user.token_file), "tokenFile", "would read a file; use token"),
        (set(&user.client_certificate), "client-certificate", READS),
        (set(&user.client_key), "client-key", READS),
        (set(&cluster.certificate_authority), "certificate-authority", READS),
        (set(&user.impersonate), "as", "would act as someone else; use that user's credentials"),
        (set(&cluster.proxy_url), "proxy-url", "would send requests through another host"),
        (
            cluster.insecure_skip_tls_verify == Some(true),
            "insecure-skip-tls-verify",
            "would trust any server; give certificate-authority-data",
        ),
    ];
    match fields.into_iter().find(|(present, ..)| *present) {
        Some((_, field, why)) => {
            Err(Fault::new(Reason::UnsafeKubeconfig, format!("the field {field} {why}")))
        }
        None => Ok(()),
    }
}

fn read_server(server: Option<&str>) -> Result<Uri, Fault> {
    let server = server.ok_or_else(|| invalid("the cluster has no server"))?;
    let server = if server.contains("://") { server.into() } else { format!("https://{server}") };
    let uri: Uri = server.parse().map_err(|_| invalid("the server is not a URL"))?;
    if uri.authority().is_some_and(|it| it.as_str().contains('@')) || uri.query().is_some() {
        return Err(invalid("the server's URL may not have a user, a password or a query"));
    }
    match uri.scheme_str() {
        Some("https") => Ok(uri),
        Some("http") => Err(Fault::new(
            Reason::UnsafeKubeconfig,
            "the field server would send credentials in plain HTTP; use https",
        )),
        _ => Err(invalid("the server is not an https URL")),
    }
}

fn read_identity(user: &UserEntry) -> Result<Option<Identity>, Fault> {
    let certificate = pem(user.client_certificate_data.as_ref(), "client-certificate-data")?;
    match (certificate, pem(user.client_key_data.as_ref(), "client-key-data")?) {
        (Some(certificate), Some(key)) => {
            certificates(&certificate, "client-certificate-data")?;
            PrivateKeyDer::from_pem_slice(&key)
                .map_err(|_| invalid("client-key-data holds no unencrypted PEM key"))?;
            Ok(Some((certificate, key)))
        }
        (None, None) => Ok(None),
        _ => Err(invalid("client-certificate-data and client-key-data must be given together")),
    }
}

fn pem(data: Option<&String>, field: &str) -> Result<Option<Vec<u8>>, Fault> {
    let decode = |text: &str| {
        decode_base64(text.as_bytes()).ok_or_else(|| invalid(format!("{field} is not base64")))
    };
    given(data).map(decode).transpose()
}

fn certificates(pem: &[u8], field: &str) -> Result<Vec<Vec<u8>>, Fault> {
    let all = CertificateDer::pem_slice_iter(pem).map(|der| der.map(|der| der.to_vec()));
    let all = all.collect::<Result<Vec<_>, _>>().ok().filter(|all| !all.is_empty());
    all.ok_or_else(|| invalid(format!("{field} holds no PEM certificate")))
}

fn decode_base64(text: &[u8]) -> Option<Vec<u8>> {
    let joined: Vec<u8> = text.iter().copied().filter(|it| !it.is_ascii_whitespace()).collect();
    STANDARD.decode(joined).ok()
}

fn given(field: Option<&String>) -> Option<&str> {
    field.map(|text| text.trim()).filter(|text| !text.is_empty())
}

fn invalid(message: impl std::fmt::Display) -> Fault {
    Fault::new(Reason::InvalidKubeconfig, message)
}

#[cfg(test)]
mod tests;
