//! When credentials end, as far as they say. Nothing here verifies them.

use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD};
use k8s_openapi::jiff::Timestamp;
use rustls::pki_types::{CertificateDer, pem::PemObject};
use x509_cert::{Certificate, der::Decode};

pub fn of_token(token: &str) -> Option<Timestamp> {
    #[derive(serde::Deserialize)]
    struct Claims {
        exp: i64,
    }
    let claims = URL_SAFE_NO_PAD.decode(token.split('.').nth(1)?).ok()?;
    Timestamp::from_second(serde_json::from_slice::<Claims>(&claims).ok()?.exp).ok()
}

pub fn of_certificate(pem: &[u8]) -> Option<Timestamp> {
    let certificate = Certificate::from_der(&CertificateDer::from_pem_slice(pem).ok()?).ok()?;
    certificate.tbs_certificate.validity.not_after.to_system_time().try_into().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_jwt_with_an_end_has_one() {
        let jwt = |claims: &str| format!("e30.{}.sig", URL_SAFE_NO_PAD.encode(claims));
        assert_eq!(of_token(&jwt(r#"{"exp":86400}"#)), Timestamp::from_second(86400).ok());
        assert_eq!(of_token(&jwt("{}")), None);
        assert_eq!(of_token("opaque"), None);
    }
}
