//! Replies that fail or make no sense, and crashes.

use anyhow::{Result, ensure};
use http::StatusCode;
use serde_json::{Value, json};
use testbed::{eventually, linstor::ERROR};

use super::rig::{Rig, SETUP, pool, run_satellite};

#[tokio::test]
async fn a_reply_that_fails_or_makes_no_sense_stops_its_step() -> Result<()> {
    const OK: StatusCode = StatusCode::OK;
    let Some(rig) = Rig::start(&["a", "b"]).await? else { return Ok(()) };
    rig.settle(&json!({"nodes": [{"name": "a"}, {"name": "b"}]})).await?;
    let error = json!([{"ret_code": 1, "message": "Fine."}, {"ret_code": ERROR, "message": "Out of luck.", "cause": "A test"}]);
    let error = &*error.to_string();
    let failures = [
        (OK, error, "Out of luck. (A test)"),
        (StatusCode::INTERNAL_SERVER_ERROR, "[]", "the answer is 500"),
        (OK, "null", "the reply is not understood"),
        (OK, "", "the reply is not understood"),
    ];
    // Each round is a new generation. Node b is to leave, and a is to get a pool.
    let spec = |round: usize| json!({"properties": {"Aux/round": round.to_string()}, "nodes": [{"name": "a", "pools": [pool("fast", &["/dev/sdb"])]}]});
    let mut round = 0;
    for (call, condition, must_not_follow) in [
        ("GET /v1/controller/version", "Available=False", "POST /v1/controller/properties"),
        ("GET /v1/nodes", "Configured=Unknown", "PUT /v1/nodes/b/evacuate"),
    ] {
        let before = rig.linstor.count(must_not_follow);
        for (status, body, words) in failures {
            rig.linstor.lie(call, status, body);
            round += 1;
            rig.put(&spec(round)).await?;
            rig.tells(condition, &format!("{call}: {words}")).await?;
            assert_eq!(
                (rig.needed().await?, rig.linstor.count(must_not_follow)),
                (Value::Null, before)
            );
        }
    }
    for (call, must_not_follow) in [
        ("GET /v1/nodes/a/storage-pools", "GET /v1/physical-storage/a"),
        ("GET /v1/physical-storage/a", "POST /v1/physical-storage/a"),
        ("POST /v1/physical-storage/a", "POST /v1/nodes/a/storage-pools"),
        ("GET /v1/view/resources", "DELETE /v1/nodes/b"),
    ] {
        let is_last = call.contains("resources");
        rig.linstor.hold("b", 1);
        for (status, body, words) in failures {
            rig.linstor.lie(call, status, body);
            round += 1;
            rig.put(&spec(round)).await?;
            let condition = if is_last {
                "EvacuationCompleted=False/Rejected"
            } else {
                "Configured=False/Rejected"
            };
            rig.tells(condition, &format!("{call}: {words}")).await?;
            assert_eq!(
                (rig.needed().await?, rig.linstor.count(must_not_follow)),
                (json!(["a", "b"]), 0),
                "{call}"
            );
            assert_eq!(
                rig.linstor.state().properties["Aux/round"],
                round.to_string(),
                "other steps go on"
            );
        }
    }
    rig.linstor.hold("b", 0);
    rig.linstor.stop_lying();
    rig.settle(&spec(0)).await?;
    assert_eq!(rig.needed().await?, json!(["a"]));

    let writes = rig.linstor.writes();
    rig.put(&json!({"node": []})).await?;
    rig.tells("Ready=False/InvalidSpec", "unknown field `node`").await?;
    assert_eq!((rig.needed().await?, rig.linstor.writes()), (Value::Null, writes));
    Ok(())
}

/// Kills the agent after each write, before it has the reply, until the setup is ready.
async fn stumble(rig: &mut Rig, spec: &Value) -> Result<()> {
    let mut seen = rig.linstor.writes().len();
    rig.put(spec).await?;
    loop {
        let has_written = eventually("it writes, or is ready", || async {
            let setup = rig.space.require(SETUP, "linstor").await?;
            let ready = testbed::hub::condition(&setup, "Ready");
            let is_ready = ready.is_ok_and(|it| {
                it["status"] == "True"
                    && it["observedGeneration"] == setup["metadata"]["generation"]
            });
            let has_written = rig.linstor.writes().len() > seen;
            ensure!(is_ready || has_written, "it is {}", setup["status"]);
            Ok(has_written)
        });
        if !has_written.await? {
            return rig.linstor.ensure_no_breach();
        }
        seen += 1;
        ensure!(seen < 100, "it goes round in circles: {:#?}", rig.linstor.writes());
        rig.agent.crash()?;
    }
}

#[tokio::test]
async fn a_crash_after_every_call_repeats_none_and_ends_the_same() -> Result<()> {
    let (Some(calm), Some(mut crashing)) =
        (Rig::start(&["a", "b"]).await?, Rig::start(&["a", "b"]).await?)
    else {
        return Ok(());
    };
    crashing.linstor.swallow_replies();
    let a = json!({"name": "a", "ipFamilies": ["IPv4"], "pools": [pool("fast", &["/dev/sdb"])]});
    let connections = json!([{"properties": {"Aux/near": "yes"}}]);
    let specs = [
        json!({"properties": {"Aux/one": "1"}, "nodes": [a, {"name": "b"}], "connections": connections}),
        json!({"nodes": [{"name": "a", "ipFamilies": ["IPv6"], "pools": [pool("slow", &["/dev/sdc"])]}]}),
    ];
    for rig in [&calm, &crashing] {
        run_satellite(&rig.space, "a", &["192.0.2.1", "2001:db8::1"]).await?;
    }
    for spec in &specs {
        calm.settle(spec).await?;
        stumble(&mut crashing, spec).await?;
        let [a, b] = [&calm, &crashing].map(|it| it.linstor.state().clone());
        assert_eq!(a, b);
    }
    let [mut a, mut b] = [&calm, &crashing].map(|it| it.linstor.writes());
    a.sort();
    b.sort();
    assert_eq!(a, b);
    assert!(a.len() > 15, "{a:#?}");
    Ok(())
}
