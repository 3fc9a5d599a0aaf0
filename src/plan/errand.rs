//! What an add-on does to an object that is not Weir's. The names here are a stored format.

use serde_json::Value;

use super::marks::{Installation, PREFIX, RESTART};
use crate::api::{
    digest,
    id::{Gvk, ObjectRef},
};

#[derive(Clone, Debug)]
pub struct Errand {
    pub place: ObjectRef,
    pub gvk: Gvk,
    /// The object as it was last seen.
    pub live: Value,
    pub deed: Deed,
}

#[derive(Clone, Debug)]
pub enum Deed {
    /// `fields` have been through [`Contributor::seal`].
    Contribute {
        by: Contributor,
        fields: Value,
        force: bool,
    },
    Withdraw(Contributor),
    Delete,
}

/// One step of one add-on for one target. It has a field manager of its own.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Contributor(String);

impl Contributor {
    pub fn new(weir: &Installation, source: &ObjectRef, step: &str) -> Self {
        let identity = format!("{}/{}/{}/{step}", weir.name, weir.hub, source.name);
        Self(digest::hash(identity.as_bytes(), 6))
    }

    pub fn manager(&self) -> String {
        format!("weir-addon-{}", self.0)
    }

    /// The key of its annotation in a pod template.
    pub fn restart_key(&self) -> String {
        format!("{RESTART}-{}", self.0)
    }

    /// Adds the annotation that holds the digest of `fields`.
    pub fn seal(&self, fields: &mut Value) {
        let digest = digest::hash(fields.to_string().as_bytes(), 16);
        fields["metadata"]["annotations"][self.key()] = digest.into();
    }

    pub fn digest_in<'a>(&self, object: &'a Value) -> Option<&'a str> {
        object["metadata"]["annotations"][self.key()].as_str()
    }

    /// The `fieldsV1` of what it manages in `live`.
    pub fn set_in<'a>(&self, live: &'a Value) -> Option<&'a Value> {
        let (entries, manager) = (live["metadata"]["managedFields"].as_array()?, self.manager());
        entries.iter().find(|it| it["manager"] == manager).map(|it| &it["fieldsV1"])
    }

    fn key(&self) -> String {
        format!("{PREFIX}contribution-{}", self.0)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::{
        api::id::{ClusterName, Kind, ObjectName},
        plan::marks::{StepMark, tests::installation},
    };

    #[test]
    fn the_stored_format_does_not_change() {
        let (kind, name) = (Kind::new("weir.dev", "AddOnInstallation"), ObjectName::global("a.b"));
        let by = Contributor::new(
            &installation(),
            &ObjectRef::new(&ClusterName::hub(), &kind, &name),
            "port",
        );
        let mut fields = json!({});
        by.seal(&mut fields);
        assert_eq!(by.manager(), "weir-addon-393624ab516e");
        assert_eq!(by.restart_key(), "weir.dev/restart-393624ab516e");
        let digest = "44136fa355b3678a1146ad16f7e8649e";
        assert_eq!(
            fields["metadata"]["annotations"],
            json!({"weir.dev/contribution-393624ab516e": digest})
        );

        let mark = StepMark { id: "keep".into(), keeps: false, is_guarded: true };
        assert_eq!((&*mark.to_string(), StepMark::parse("keep,guarded")), ("keep,guarded", mark));
        assert!(StepMark::parse("a,keep").keeps);
    }
}
