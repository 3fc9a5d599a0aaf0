//! Client keys, and the check of the server's certificate.

use anyhow::{Context, Result};
use rcgen::{KeyPair, PKCS_ED25519};
use serde_json::{Value, json};

use super::{
    encoded,
    front::{Admits, Front, Manner},
    kubeconfig, refused, server_of, token_of, verdict,
};
use crate::bed::Bed;

// Throwaways from OpenSSL, since `rcgen` makes no RSA or P-521 key, no SEC1 and no X.509 v1.
const RSA: [&str; 2] = [include_str!("keys/rsa.pkcs8.pem"), include_str!("keys/rsa.pkcs1.pem")];
const P256: [&str; 2] = [include_str!("keys/p256.pkcs8.pem"), include_str!("keys/p256.sec1.pem")];
const P384: [&str; 2] = [include_str!("keys/p384.pkcs8.pem"), include_str!("keys/p384.sec1.pem")];
const P521: &str = include_str!("keys/p521.sec1.pem");
const P521_CERTIFICATE: &str = include_str!("keys/p521.crt");
const P256_V1_CERTIFICATE: &str = include_str!("keys/p256.v1.crt");

fn identity(certificate: &str, key: &str) -> Value {
    json!({"client-certificate-data": encoded(certificate), "client-key-data": encoded(key)})
}

async fn demanding_front(bed: &Bed) -> Result<Front> {
    Front::start(&bed.edges[0], Manner { admits: Admits::Certificates, ..Manner::default() }).await
}

#[tokio::test]
async fn client_keys_of_every_usual_type_and_encoding_connect() -> Result<()> {
    let bed = Bed::unregistered().await?;
    let front = demanding_front(&bed).await?;
    let ed25519 = KeyPair::generate_for(&PKCS_ED25519)?.serialize_pem();

    for (name, encodings) in
        [("RSA", &RSA[..]), ("P-256", &P256), ("P-384", &P384), ("Ed25519", &[&*ed25519])]
    {
        let certificate = front.certify(&KeyPair::from_pem(encodings[0])?)?;
        for (number, key) in encodings.iter().enumerate() {
            // A file's last newline is often lost on the way into a Secret.
            let file = front.kubeconfig(&identity(certificate.trim_end(), key.trim_end()));
            let connected = verdict(&bed, &file, "Connected").await;
            connected.with_context(|| format!("{name} in encoding {number}"))?;
        }
    }
    Ok(())
}

#[tokio::test]
async fn a_client_key_that_cannot_work_gets_its_true_cause() -> Result<()> {
    let bed = Bed::unregistered().await?;
    let front = demanding_front(&bed).await?;
    let of_another_key = front.certify(&KeyPair::generate()?)?;

    for (user, cause) in [
        (identity(P521_CERTIFICATE, P521), "P-521"),
        (identity(P256_V1_CERTIFICATE, P256[0]), "X.509 v1"),
        (identity(&of_another_key, P256[0]), "not the key of"),
    ] {
        refused(&bed, &front.kubeconfig(&user), "InvalidKubeconfig", cause).await?;
    }
    Ok(())
}

#[tokio::test]
async fn the_servers_certificate_is_always_checked_and_may_be_for_another_name() -> Result<()> {
    let bed = Bed::unregistered().await?;
    let [edge, other] = &bed.edges;

    let mut server = server_of(edge);
    for authority in [json!(encoded(other.plane.ca_pem())), Value::Null] {
        server["certificate-authority-data"] = authority;
        refused(&bed, &kubeconfig(&server, &token_of(edge)), "Unreachable", "certificate").await?;
    }

    let front = Front::start(edge, Manner { name: Some("edge.test"), ..Manner::default() }).await?;
    let mut file = front.kubeconfig(&token_of(edge));
    refused(&bed, &file, "Unreachable", "not valid for name").await?;
    file["clusters"][0]["cluster"]["tls-server-name"] = "wrong.test".into();
    refused(&bed, &file, "Unreachable", "wrong.test").await?;
    file["clusters"][0]["cluster"]["tls-server-name"] = "edge.test".into();
    verdict(&bed, &file, "Connected").await.map(drop)
}
