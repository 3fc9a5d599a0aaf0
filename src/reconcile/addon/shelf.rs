//! Parsed definitions, with the time that their steps take.

use std::{collections::BTreeMap, sync::Arc};

use kube::ResourceExt;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};

use super::{Timing, roster::Papers};
use crate::{
    api::addon::definition::AddOnDefinition,
    recipe::{Flaw, Recipe},
};

/// One generation of a definition.
pub struct Edition {
    pub record: Arc<AddOnDefinition>,
    pub recipe: Result<Arc<Recipe>, Flaw>,
    /// For each step, in the order in which they run.
    pub timings: Vec<Histogram>,
}

/// The definitions that are in use, so that each is parsed once.
#[derive(Default)]
pub struct Shelf(BTreeMap<String, Arc<Edition>>);

impl Shelf {
    pub fn restock(&mut self, papers: &Papers) {
        let is_used = |it: &&Arc<AddOnDefinition>| {
            papers.addons.iter().any(|addon| addon.spec.definition == it.name_any())
        };
        let edition = |record: &Arc<AddOnDefinition>| {
            let old = self.0.get(&record.name_any()).filter(|it| {
                let [old, new] =
                    [&it.record, record].map(|it| (&it.metadata.uid, it.metadata.generation));
                old == new
            });
            (record.name_any(), old.cloned().unwrap_or_else(|| Arc::new(Edition::of(record))))
        };
        self.0 = papers.definitions.iter().filter(is_used).map(edition).collect();
    }

    pub fn get(&self, definition: &str) -> Option<Arc<Edition>> {
        self.0.get(definition).cloned()
    }

    pub fn timings(&self) -> Vec<Timing> {
        let all = self.0.iter().flat_map(|(name, edition)| {
            let steps = edition.recipe.iter().flat_map(|it| it.step_ids()).zip(&edition.timings);
            steps.map(|(step, it)| Timing {
                definition: name.clone(),
                step: step.into(),
                seconds: it.clone(),
            })
        });
        all.collect()
    }
}

impl Edition {
    fn of(record: &Arc<AddOnDefinition>) -> Self {
        let recipe = Recipe::of(&record.spec).map(Arc::new);
        let steps = recipe.iter().flat_map(|it| it.step_ids());
        let timings = steps.map(|_| Histogram::new(exponential_buckets(0.0001, 10.0, 5))).collect();
        Self { record: record.clone(), recipe, timings }
    }
}
