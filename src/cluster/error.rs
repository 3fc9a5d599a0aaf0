//! Why a request to an API server failed.

use http::StatusCode;
use kube::core::Status;

use crate::api::{
    condition::{Fault, Reason},
    id::Kind,
};

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ApiError {
    /// No answer came.
    #[error("{0}")]
    Transport(String),
    /// The server said no.
    #[error("{}", .0.message)]
    Refused(Refusal),
    /// The answer cannot be used. The text never quotes it.
    #[error("{0}")]
    Malformed(String),
    #[error("a reply is larger than {0} MiB")]
    TooLarge(usize),
    /// Discovery does not know the kind.
    #[error("{0}")]
    NotServed(String),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Refusal {
    pub code: StatusCode,
    message: String,
    /// The object that the server's `Status` names, if it names one.
    object: String,
    fields: Vec<String>,
}

impl ApiError {
    /// Reads an error reply. A body that is no `Status` comes from something else, and is dropped.
    pub fn refused(code: StatusCode, body: &[u8]) -> Self {
        let status = serde_json::from_slice::<Status>(body).ok();
        let (message, details) = match status {
            Some(status) if !status.message.is_empty() => (status.message, status.details),
            _ => (format!("the server answered {code}"), None),
        };
        let (object, causes) = details.map(|it| (it.name, it.causes)).unwrap_or_default();
        let fields = causes.into_iter().map(|it| it.field).filter(|it| !it.is_empty()).collect();
        Self::Refused(Refusal { code, message, object, fields })
    }

    pub fn malformed(what: &str, error: &serde_json::Error) -> Self {
        Self::Malformed(format!("{what} does not decode, at column {}", error.column()))
    }

    pub fn code(&self) -> Option<StatusCode> {
        match self {
            Self::Refused(refusal) => Some(refusal.code),
            _ => None,
        }
    }

    pub fn is_conflict(&self) -> bool {
        self.code() == Some(StatusCode::CONFLICT)
    }

    /// Whether the server says that this very object is absent. A 404 for its kind, or from a
    /// proxy, says nothing about it.
    pub fn is_absent(&self, name: &str) -> bool {
        matches!(self, Self::Refused(it) if it.code == StatusCode::NOT_FOUND && it.object == name)
    }

    /// Whether the object has changed or gone since it was read. Its watch event is then on its way.
    pub fn is_overtaken(&self, name: &str) -> bool {
        self.is_conflict() || self.is_absent(name)
    }

    /// Whether apply could not read the body, or the object, as a create or an update would.
    pub fn is_beyond_apply(&self) -> bool {
        let causes = ["failed to create typed", "decoding YAML"];
        matches!(self, Self::Refused(it) if causes.iter().any(|cause| it.message.contains(cause)))
    }

    /// Whether the kind's own validation refused the object, and no admission rule.
    pub fn is_invalid(&self) -> bool {
        matches!(self, Self::Refused(it) if it.code == StatusCode::UNPROCESSABLE_ENTITY && !is_from_admission(&it.message))
    }

    /// Admission errors can quote the object. For a Secret, only the code and the fields stay.
    #[must_use]
    pub fn redacted_for(mut self, kind: &Kind) -> Self {
        if let Self::Refused(refusal) = &mut self
            && kind.is_secret()
            && !is_from_authorizer(refusal)
        {
            let fields = match refusal.fields.join(", ") {
                none if none.is_empty() => none,
                fields => format!(" for {fields}"),
            };
            refusal.message = format!(
                "the server answered {}{fields}; its words are left out, as they may quote the Secret",
                refusal.code
            );
        }
        self
    }

    /// [`Self::fault`], in words that are safe for an object of this kind.
    pub fn fault_for(self, kind: &Kind) -> Fault {
        Fault::new(self.fault().reason, self.redacted_for(kind))
    }

    /// The fault of the object or kind that the request was for.
    pub fn fault(&self) -> Fault {
        let reason = match (self, self.code()) {
            (Self::NotServed(_), _) => Reason::KindNotServed,
            (Self::Refused(it), _)
                if it.message.starts_with("etcdserver: ") && !it.message.contains("too large") =>
            {
                Reason::ClusterNotReady
            }
            (Self::Transport(_), _)
            | (
                _,
                Some(
                    StatusCode::UNAUTHORIZED
                    | StatusCode::TOO_MANY_REQUESTS
                    | StatusCode::BAD_GATEWAY
                    | StatusCode::SERVICE_UNAVAILABLE
                    | StatusCode::GATEWAY_TIMEOUT,
                ),
            ) => Reason::ClusterNotReady,
            (_, Some(StatusCode::FORBIDDEN)) => Reason::Forbidden,
            _ => Reason::Rejected,
        };
        Fault::new(reason, self)
    }
}

/// Whether a right is missing. The authorizer answers before the object is read, so its words, which
/// name the verb and the kind, cannot quote it.
fn is_from_authorizer(refusal: &Refusal) -> bool {
    refusal.code == StatusCode::FORBIDDEN
        && !is_from_admission(&refusal.message)
        && missing_right(&refusal.message).is_some()
}

/// The verb and the resource, from `… is forbidden: User "weir" cannot patch resource "secrets" in …`.
pub fn missing_right(message: &str) -> Option<(&str, &str)> {
    let (_, rest) = message.split_once(" is forbidden: User \"")?;
    let (verb, rest) = rest.split_once("\" cannot ")?.1.split_once(" resource \"")?;
    Some((verb, rest.split_once('"')?.0))
}

/// Whether a refusal's words are those of a webhook or a policy, which can tell of anything.
pub fn is_from_admission(message: &str) -> bool {
    message.contains("webhook \"") || message.contains("AdmissionPolicy")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_404_that_names_the_object_shows_it_absent() {
        let absent = |body: &str| ApiError::refused(StatusCode::NOT_FOUND, body.as_bytes());
        assert!(absent(r#"{"message":"not found","details":{"name":"web"}}"#).is_absent("web"));
        assert!(!absent(r#"{"message":"no such resource","details":{}}"#).is_absent("web"));
        assert!(!absent("404 page not found").is_absent("web"));
    }

    #[test]
    fn an_outage_of_etcd_is_no_refusal_of_a_secret() {
        let body = br#"{"message":"etcdserver: request timed out"}"#;
        let error = ApiError::refused(StatusCode::INTERNAL_SERVER_ERROR, body);
        assert_eq!(error.fault_for(&Kind::new("", "Secret")).reason, Reason::ClusterNotReady);
    }

    #[test]
    fn a_refusal_of_a_secret_keeps_its_fields_and_loses_its_words() {
        let body = br#"{"message":"bad: hunter2","details":{"causes":[{"field":"data[pin]"}]}}"#;
        let error = ApiError::refused(StatusCode::UNPROCESSABLE_ENTITY, body);
        let text = error.clone().redacted_for(&Kind::new("", "Secret")).to_string();
        assert!(text.contains("422") && text.contains("data[pin]") && !text.contains("hunter2"));
        assert_eq!(error.redacted_for(&Kind::namespace()).to_string(), "bad: hunter2");
    }
}
