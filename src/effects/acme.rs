//! One conversation with an ACME server (RFC 8555), for orders of one name each.
//!
//! It keeps nothing. Each step reads the order from the server, so it can be repeated after a crash.

mod transport;

use std::{ops::Range, time::Duration};

use instant_acme::{
    Account, AuthorizationStatus, CertificateIdentifier, ChallengeStatus, ChallengeType, Error,
    ExternalAccountKey, Identifier, NewAccount, NewOrder, Order, OrderStatus, Problem,
};
use k8s_openapi::jiff::Timestamp;
use rcgen::{CertificateParams, DistinguishedName, KeyPair};
use rustls::pki_types::Der;
use serde::{Deserialize, Serialize};

use self::transport::Transport;
use crate::{api::hostname::Hostname, plan::certificate::Certificate};

/// The library gives up after three bad nonces in a row, which a server may send at any time.
const NONCE_ROUNDS: usize = 20;
const LONGEST_DETAIL: usize = 400;
const URN: &str = "urn:ietf:params:acme:error:";

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Server {
    pub directory: String,
    /// As PEM.
    pub roots: Option<String>,
    pub email: String,
}

/// What opens an account again.
pub struct Login {
    pub url: String,
    /// As PKCS#8.
    pub key: Vec<u8>,
}

pub struct Session {
    account: Account,
    transport: Transport,
}

/// What the CA asks for at `/.well-known/acme-challenge/`, and has to get. Neither is secret.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Answer {
    token: String,
    body: String,
}

/// How an order stands.
pub enum Progress {
    /// The CA is to be told once this is served.
    Challenged(Answer),
    Working,
    Issued(String),
}

/// Its words go to the tenant.
#[derive(Debug)]
pub struct Failure {
    pub kind: Setback,
    pub message: String,
    pub retry_after: Option<Duration>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Setback {
    /// The server is down or busy. An open order is still good.
    Passing,
    Refused,
    /// The server does not know the account.
    NoAccount,
}

impl Answer {
    /// `None` unless both are base64url, so that they are only text in a path and in a body.
    pub fn new(token: &str, body: &str) -> Option<Self> {
        let is_plain = |text: &str| {
            (1..=256).contains(&text.len())
                && text.bytes().all(|it| it.is_ascii_alphanumeric() || b"-_".contains(&it))
        };
        let thumbprint = body.strip_prefix(token)?.strip_prefix('.')?;
        (is_plain(token) && is_plain(thumbprint))
            .then(|| Self { token: token.into(), body: body.into() })
    }

    pub fn path(&self) -> String {
        format!("/.well-known/acme-challenge/{}", self.token)
    }

    pub fn body(&self) -> &str {
        &self.body
    }
}

/// A new P-256 key, as PEM.
pub fn new_key() -> Result<String, Failure> {
    KeyPair::generate().map(|it| it.serialize_pem()).map_err(|it| Failure::passing(&it))
}

impl Session {
    /// Opens an account, and accepts the CA's terms. `binding` is a key's identifier and its bytes.
    pub async fn register(
        server: &Server,
        binding: Option<(&str, &[u8])>,
    ) -> Result<Login, Failure> {
        let transport = Transport::new(server.roots.as_deref()).await?;
        let binding = binding.map(|(id, key)| ExternalAccountKey::new(id.into(), key));
        let contact = server.contact();
        let contact: Vec<_> = contact.iter().map(String::as_str).collect();
        let wish = NewAccount {
            contact: &contact,
            terms_of_service_agreed: true,
            only_return_existing: false,
        };
        let create = || {
            Account::builder_with_http(Box::new(transport.clone())).create(
                &wish,
                server.directory.clone(),
                binding.as_ref(),
            )
        };
        let (account, credentials) = with_nonces(&transport, create).await?;
        Ok(Login {
            url: account.id().into(),
            key: credentials.private_key().secret_pkcs8_der().into(),
        })
    }

    pub async fn open(server: &Server, Login { url, key }: Login) -> Result<Self, Failure> {
        let transport = Transport::new(server.roots.as_deref()).await?;
        let builder = Account::builder_with_http(Box::new(transport.clone()));
        let account = builder.from_parts(url, key.into(), server.directory.clone()).await;
        Ok(Self { account: account.map_err(|it| Failure::of(&it, &transport))?, transport })
    }

    pub async fn set_contact(&self, server: &Server) -> Result<(), Failure> {
        let contact = server.contact();
        let contact: Vec<_> = contact.iter().map(String::as_str).collect();
        with_nonces(&self.transport, || self.account.update_contacts(&contact)).await
    }

    /// Returns the order's URL. A CA with renewal information exempts one that `replaces` from its limits.
    pub async fn order(
        &self,
        name: &Hostname,
        replaces: Option<&Certificate>,
    ) -> Result<String, Failure> {
        let names = [Identifier::Dns(name.to_string())];
        let wish = replaces
            .and_then(identifier)
            .into_iter()
            .fold(NewOrder::new(&names), NewOrder::replaces);
        Ok(with_nonces(&self.transport, || self.account.new_order(&wish)).await?.url().into())
    }

    /// Takes the order one step on. With `is_served`, the CA is asked to fetch the answer.
    pub async fn advance(
        &self,
        url: &str,
        name: &Hostname,
        key: &str,
        is_served: bool,
    ) -> Result<Progress, Failure> {
        let request = signing_request(name, key).map_err(|it| Failure::refused(&it))?;
        let step = || async {
            let mut order = self.account.order(url.into()).await?;
            match order.state().status {
                OrderStatus::Pending | OrderStatus::Invalid => {
                    return authorize(&mut order, is_served).await;
                }
                OrderStatus::Ready => order.finalize_csr(&request).await?,
                OrderStatus::Processing | OrderStatus::Valid => {}
            }
            Ok(Ok(order.certificate().await?.map_or(Progress::Working, Progress::Issued)))
        };
        with_nonces(&self.transport, step).await?
    }

    pub fn account_url(&self) -> &str {
        self.account.id()
    }

    /// How long the server last asked to be left alone.
    pub fn retry_after(&self) -> Option<Duration> {
        self.transport.retry_after()
    }

    /// When the CA would like it renewed (RFC 9773), if it says.
    pub async fn window(&self, certificate: &Certificate) -> Option<Range<Timestamp>> {
        let (info, _) = self.account.renewal_info(&identifier(certificate)?).await.ok()?;
        let [start, end] = [info.suggested_window.start, info.suggested_window.end]
            .map(|it| Timestamp::from_second(it.unix_timestamp()).ok());
        Some(start?..end?).filter(|it| !it.is_empty())
    }
}

impl Server {
    fn contact(&self) -> Option<String> {
        (!self.email.is_empty()).then(|| format!("mailto:{}", self.email))
    }
}

/// The inner error is the end of the order.
async fn authorize(order: &mut Order, is_served: bool) -> Result<Result<Progress, Failure>, Error> {
    let (status, error) = (order.state().status, order.state().error.clone());
    let mut authorizations = order.authorizations();
    let Some(mut authorization) = authorizations.next().await.transpose()? else {
        return Ok(Err(Failure::refused(&"the CA's order has no authorization")));
    };
    if status == OrderStatus::Invalid {
        let cause =
            authorization.challenges.iter().find_map(|it| it.error.as_ref()).or(error.as_ref());
        let cause = cause.map_or_else(|| "the order has expired".into(), words);
        return Ok(Err(Failure::refused(&cause)));
    }
    if authorization.status != AuthorizationStatus::Pending {
        return Ok(Ok(Progress::Working));
    }
    let Some(mut challenge) = authorization.challenge(ChallengeType::Http01) else {
        return Ok(Err(Failure::refused(&"the CA offers no HTTP-01 challenge for this name")));
    };
    if challenge.status != ChallengeStatus::Pending {
        return Ok(Ok(Progress::Working));
    }
    if is_served {
        return challenge.set_ready().await.map(|()| Ok(Progress::Working));
    }
    let answer = Answer::new(&challenge.token, challenge.key_authorization().as_str());
    Ok(answer
        .map(Progress::Challenged)
        .ok_or_else(|| Failure::refused(&"the CA's token is not base64url")))
}

fn signing_request(name: &Hostname, key: &str) -> Result<Vec<u8>, rcgen::Error> {
    let mut request = CertificateParams::new([name.to_string()])?;
    request.distinguished_name = DistinguishedName::new();
    Ok(request.serialize_request(&KeyPair::from_pem(key)?)?.der().to_vec())
}

fn identifier(certificate: &Certificate) -> Option<CertificateIdentifier<'static>> {
    let (issuer, serial) = certificate.identifier.as_ref()?;
    Some(CertificateIdentifier::new(Der::from_slice(issuer), Der::from_slice(serial)).into_owned())
}

async fn with_nonces<T, F>(transport: &Transport, request: impl Fn() -> F) -> Result<T, Failure>
where
    F: Future<Output = Result<T, Error>>,
{
    let mut rounds = 1..NONCE_ROUNDS;
    loop {
        match request().await {
            Err(Error::Api(problem))
                if kind_of(&problem) == "badNonce" && rounds.next().is_some() => {}
            outcome => return outcome.map_err(|it| Failure::of(&it, transport)),
        }
    }
}

fn kind_of(problem: &Problem) -> &str {
    problem.r#type.as_deref().and_then(|it| it.strip_prefix(URN)).unwrap_or("error")
}

fn words(problem: &Problem) -> String {
    let details =
        problem.detail.iter().chain(problem.subproblems.iter().filter_map(|it| it.detail.as_ref()));
    let details: Vec<_> = details.map(String::as_str).collect();
    let text = format!("{}: {}", kind_of(problem), details.join("; "));
    let text: String = text.chars().filter(|it| !it.is_control()).take(LONGEST_DETAIL).collect();
    format!("the CA says {text}")
}

impl Failure {
    pub fn passing(cause: &dyn std::fmt::Display) -> Self {
        Self { kind: Setback::Passing, message: cause.to_string(), retry_after: None }
    }

    pub fn refused(cause: &dyn std::fmt::Display) -> Self {
        Self { kind: Setback::Refused, ..Self::passing(cause) }
    }

    fn of(error: &Error, transport: &Transport) -> Self {
        let (kind, message) = match error {
            Error::Api(problem) => match kind_of(problem) {
                "accountDoesNotExist" => (Setback::NoAccount, words(problem)),
                "badNonce" | "rateLimited" | "serverInternal" => (Setback::Passing, words(problem)),
                _ if problem.status.is_some_and(|it| it >= 500) => {
                    (Setback::Passing, words(problem))
                }
                _ => (Setback::Refused, words(problem)),
            },
            // Its text could quote the reply.
            Error::Json(_) => (Setback::Passing, "the CA's reply is not ACME".into()),
            // The library has no variant for it. After a refusal the next order replaces nothing.
            Error::Other(error) if error.to_string().starts_with("replaces field mismatch") => {
                (Setback::Refused, "the CA ignores which certificate an order replaces".into())
            }
            Error::Other(error) => {
                let causes =
                    std::iter::successors(Some(&**error as &dyn std::error::Error), |it| {
                        it.source()
                    });
                (
                    Setback::Passing,
                    format!("the CA cannot be reached: {}", causes.last().unwrap_or(&**error)),
                )
            }
            other => (Setback::Refused, other.to_string()),
        };
        Self { kind, message, retry_after: transport.retry_after() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_answer_is_only_text() {
        assert_eq!(
            Answer::new("a-b_c", "a-b_c.d").unwrap().path(),
            "/.well-known/acme-challenge/a-b_c"
        );
        for (token, body) in
            [("../a", "../a.b"), ("a`", "a`.b"), ("a", "a.%REQ%"), ("a", "b.c"), ("", ".b")]
        {
            assert_eq!(Answer::new(token, body), None, "{token} {body}");
        }
    }
}
