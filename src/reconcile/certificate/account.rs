//! The ACME account of each CA, which is opened once and kept in the vault.

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};

use super::{Certificates, Settings};
use crate::{
    api::{digest, issuance::Binding},
    cluster::{ApiError, Client},
    effects::acme::{Failure, Login, Session},
    reconcile::vault::{Contents, Stored},
};

const URL: &str = "url";
const KEY: &str = "key";
const EMAIL: &str = "email";

impl Certificates {
    pub(super) async fn session(
        &self,
        client: &Client,
        settings: &Settings,
    ) -> Result<Session, Failure> {
        let (name, server) = (self.account_name(settings), &settings.server);
        // A CA that is down holds the lock for long, so only those without an account wait for it.
        if let Some(login) = self.vault.get(&name).and_then(|it| login(&it)) {
            return Session::open(server, login).await;
        }
        let stored = {
            let _alone = self.registering.lock().await;
            match self.vault.get(&name) {
                Some(stored) if login(&stored).is_some() => stored,
                old => {
                    let key = self.binding_key(client, settings.binding.as_ref()).await?;
                    let binding = settings.binding.as_ref().map(|it| (&*it.key_id, &*key));
                    let Login { url, key } = Session::register(server, binding).await?;
                    let entries =
                        [(URL, url.as_bytes()), (KEY, &key), (EMAIL, server.email.as_bytes())];
                    let entries = entries.map(|(name, value)| (name, Some(value)));
                    self.vault
                        .write(client, (&name, None), old.as_deref(), &entries)
                        .await
                        .map_err(|it| hubs(&it))?
                }
            }
        };
        let login =
            login(&stored).ok_or_else(|| Failure::passing(&"the hub has lost the account"))?;
        Session::open(server, login).await
    }

    /// Tells the CA of a new address, and of none while nothing has changed.
    pub(super) async fn update_contact(
        &self,
        client: &Client,
        settings: &Settings,
        session: &Session,
    ) -> Result<(), Failure> {
        let (name, email) = (self.account_name(settings), &settings.server.email);
        let Some(stored) =
            self.vault.get(&name).filter(|it| it.text(EMAIL).unwrap_or_default() != email)
        else {
            return Ok(());
        };
        session.set_contact(&settings.server).await?;
        // Another order may have noted it first.
        _ = self
            .vault
            .write(client, (&name, None), Some(&stored), &[(EMAIL, Some(email.as_bytes()))])
            .await;
        Ok(())
    }

    /// The next session opens a new one, unless that has been done since `session` began.
    pub(super) async fn forget_account(
        &self,
        client: &Client,
        settings: &Settings,
        session: &Session,
    ) {
        let name = self.account_name(settings);
        if let Some(stored) =
            self.vault.get(&name).filter(|it| it.text(URL) == Some(session.account_url()))
        {
            tracing::warn!(
                secret = name,
                "the CA does not know the account, so a new one is opened"
            );
            // If this fails, the next refusal leads here again.
            _ = self.vault.write(client, (&name, None), Some(&stored), &[(URL, None)]).await;
        }
    }

    async fn binding_key(
        &self,
        client: &Client,
        binding: Option<&Binding>,
    ) -> Result<Vec<u8>, Failure> {
        let Some(Binding { key_secret_ref: at, .. }) = binding else { return Ok(Vec::new()) };
        let secret = self.vault.read(client, &at.name).await.map_err(|it| hubs(&it))?;
        let text = secret.as_ref().and_then(|it| it.text(&at.key)).unwrap_or_default();
        let text = text.trim().trim_end_matches('=').replace('+', "-").replace('/', "_");
        let key = BASE64_URL_SAFE_NO_PAD.decode(text).ok().filter(|it| !it.is_empty());
        key.ok_or_else(|| {
            Failure::passing(
                &"the class's externalAccountBinding.keySecretRef names no key in base64url",
            )
        })
    }

    fn account_name(&self, Settings { server, binding, .. }: &Settings) -> String {
        let identity =
            format!("{} {}", server.directory, binding.as_ref().map_or("", |it| &it.key_id));
        format!("{}-acme-{}", self.hub.installation.name, digest::hash(identity.as_bytes(), 6))
    }
}

fn login(stored: &Stored) -> Option<Login> {
    Some(Login { url: stored.text(URL)?.into(), key: stored.entries.get(KEY)?.clone() })
}

fn hubs(error: &ApiError) -> Failure {
    tracing::warn!(%error, "cannot keep the ACME account");
    Failure::passing(&"the hub cannot keep its account at the CA")
}
