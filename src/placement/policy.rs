//! A spec's placement, checked, and what it makes of one edge.

use std::time::Duration;

use crate::api::{
    condition::Fault,
    digest, duration,
    id::ClusterName,
    placement::{Comparison, Effect, Placement, Replicas, Taint},
    selector::{Labels, Selector, validate_key},
};

#[derive(Debug)]
pub struct Policy {
    spec: Placement,
    pub count: Option<usize>,
    pub divides: bool,
    pub failover_after: Option<Duration>,
    /// Names the fields whose edit has the edges chosen anew.
    pub basis: String,
}

/// One edge, as a policy sees it.
#[derive(Clone, Debug, Hash)]
pub struct Profile {
    /// The strongest that is not tolerated.
    pub taint: Option<Taint>,
    pub weight: u32,
    /// Its value for each key of `spreadBy`.
    pub domains: Vec<Option<String>>,
}

impl Policy {
    pub fn of(clusters: &Selector, spec: &Placement) -> Result<Self, Fault> {
        let divides = spec.replicas == Some(Replicas::Divide);
        for (field, is_wrong, cause) in [
            ("count", spec.count == Some(0), "it is at least 1"),
            ("spreadBy", spec.count.is_none() && !spec.spread_by.is_empty(), "it needs to.count"),
            ("weights", !divides && !spec.weights.is_empty(), "they need to.replicas: Divide"),
            (
                "failoverAfter",
                spec.failover_after.is_some() && spec.count.is_none() && !divides,
                "it needs to.count or to.replicas: Divide, or else every edge has it all already",
            ),
        ] {
            if is_wrong {
                return Err(Fault::invalid(&format!("to.{field}"), cause));
            }
        }
        for key in &spec.spread_by {
            validate_key(key).map_err(|error| Fault::invalid("to.spreadBy", error))?;
        }
        for (index, weight) in spec.weights.iter().enumerate() {
            let invalid = |error| Fault::invalid(&format!("to.weights[{index}].clusters"), error);
            weight.clusters.validate().map_err(invalid)?;
        }
        for (index, it) in spec.tolerations.iter().enumerate() {
            let cause = match it.operator {
                Comparison::Equal if it.key.is_empty() => "it needs a key, or the operator Exists",
                Comparison::Exists if !it.value.is_empty() => "the operator Exists takes no value",
                _ => continue,
            };
            return Err(Fault::invalid(&format!("to.tolerations[{index}]"), cause));
        }
        let after =
            spec.failover_after.as_ref().map(|it| duration::of_field("to.failoverAfter", it));
        let basis =
            serde_json::json!([clusters, spec.count, spec.spread_by, divides, spec.weights]);
        Ok(Self {
            spec: spec.clone(),
            count: spec.count.map(|it| it as usize),
            divides,
            failover_after: after.transpose()?,
            basis: digest::hash(basis.to_string().as_bytes(), 4),
        })
    }

    /// Whether there is a choice to remember.
    pub fn is_sticky(&self) -> bool {
        self.count.is_some() || self.divides
    }

    /// The strongest of `taints` that is not tolerated.
    pub fn objection<'a>(&self, taints: &'a [Taint]) -> Option<&'a Taint> {
        let matters = |taint: &&Taint| !self.spec.tolerations.iter().any(|it| it.matches(taint));
        taints.iter().filter(matters).min_by_key(|it| it.effect != Effect::NoExecute)
    }

    pub fn profile(&self, edge: &ClusterName, labels: &Labels, taints: &[Taint]) -> Profile {
        let entry = self.spec.weights.iter().find(|it| it.clusters.matches(edge.as_str(), labels));
        Profile {
            taint: self.objection(taints).cloned(),
            weight: entry.map_or(1, |it| it.weight),
            domains: self.spec.spread_by.iter().map(|key| labels.get(key).cloned()).collect(),
        }
    }
}
