//! A Mirror's `objectLimit`: how much one upstream may send.

use anyhow::Result;
use serde_json::json;
use testbed::hub::Role;

use crate::bed::{
    Bed,
    objects::{CONFIG_MAP, text},
};

#[tokio::test]
async fn an_upstream_over_the_object_limit_gets_no_new_copy_and_the_rest_goes_on() -> Result<()> {
    let bed = Bed::start().await?;
    bed.join(&bed.globex, Role::Upstream).await?;
    let globex = bed.globex.create_space(&bed.id).await?;
    for name in ["edited", "deleted"] {
        bed.source.put(CONFIG_MAP, name, text("one")).await?;
    }
    let mut spec = bed.source.spec(&[CONFIG_MAP]);
    spec["from"]["clusters"]["names"] = json!(["acme", "globex"]);
    spec["objectLimit"] = 2.into();
    bed.mirror("shop", spec).await?;
    bed.synced("shop", 4).await?;

    for name in ["third", "fourth"] {
        bed.source.put(CONFIG_MAP, name, text("one")).await?;
    }
    bed.problem("shop", json!({"cluster": "acme", "reason": "OverLimit"})).await?;
    bed.source.put(CONFIG_MAP, "edited", text("two")).await?;
    bed.arrives(CONFIG_MAP, "edited", text("two")).await?;
    bed.source.delete(CONFIG_MAP, "deleted").await?;
    bed.leaves(CONFIG_MAP, "deleted").await?;
    globex.put(CONFIG_MAP, "web", text("one")).await?;
    bed.edges[0].isolated(&globex).fits(CONFIG_MAP, "web", text("one")).await?;
    bed.barrier().await?;
    for edge in &bed.edges {
        assert_eq!((edge.writes_to("third")?, edge.writes_to("fourth")?), (0, 0));
    }

    bed.source.delete(CONFIG_MAP, "fourth").await?;
    bed.arrives(CONFIG_MAP, "third", text("one")).await?;
    bed.synced("shop", 6).await.map(drop)
}
