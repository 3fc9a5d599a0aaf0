use super::*;
use crate::api::{addon::installation::StepState, condition::Reason};

/// A step that applies a `ConfigMap` of its own name, with `more` merged in.
fn step(id: &str, more: &str) -> Value {
    let object = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": id, "namespace": "a"}});
    let mut step = json!({"id": id, "apply": {"object": object}});
    json_patch::merge(&mut step, &yaml(more));
    step
}

fn read(id: &str, kind: &str, more: &str) -> Value {
    let mut step = json!({"id": id, "read": {"apiVersion": "v1", "kind": kind, "namespace": "a", "name": "x"}});
    json_patch::merge(&mut step, &yaml(more));
    step
}

fn object(kind: &str, data: &Value) -> Value {
    json!({"apiVersion": "v1", "kind": kind, "metadata": {"name": "x", "namespace": "a"}, "data": data})
}

fn bench(steps: &[Value]) -> Bench {
    Bench::new(json!({"parameters": {"type": "object"}, "steps": steps}))
}

#[test]
fn writes_follow_the_references_and_removal_runs_the_other_way() {
    let mut bench = bench(&[
        step("c", "{after: [b]}"),
        step(
            "b",
            "{apply: {object: {data: {of: '${a.metadata.name}'}}}, deleteWhen: '${params.?free.orValue(false)}'}",
        ),
        step("a", "{apply: {object: {data: {removing: '${string(addon.removing)}'}}}}"),
        step("d", "{}"),
    ]);
    assert_eq!(bench.settle(), ["+a +d", "+b", "+c"]);
    bench.turn = Turn::Removal;
    assert_eq!(bench.settle(), ["+a -c -d"]);
    bench.spec["parameters"] = json!({"free": true});
    assert_eq!(bench.settle(), ["-b", "-a"]);
}

#[test]
fn a_false_when_prunes_and_an_unknown_one_does_not() {
    let mut bench = bench(&[
        read("flag", "Service", "{}"),
        read("other", "Pod", "{read: {optional: true}}"),
        step("a", "{when: '${params.on && flag.data.on}'}"),
    ]);
    (bench.spec["parameters"], bench.objects) =
        (json!({"on": true}), vec![object("Service", &json!({"on": true}))]);
    assert_eq!(bench.settle(), ["+a"]);
    bench.objects.clear();
    assert_eq!(bench.settle(), [""; 0], "the flag is missing");
    (bench.spec["parameters"], bench.broken) = (json!({"on": false}), ["Pod"].into());
    assert_eq!(bench.settle(), [""; 0], "another read fails");
    bench.broken.clear();
    assert_eq!(bench.settle(), ["-a"], "false whatever the flag is");
}

#[test]
fn no_form_of_expression_takes_the_unknown_for_absent() {
    for when in [
        "has(flag.data)",
        "flag.?data.hasValue()",
        "flag != null",
        "[flag].exists(it, it != null)",
        "'data' in flag",
        "flag[?'data'].orValue(null) != null",
        "!(flag == null || false)",
        "{'a': flag}.a != null",
        "cel.bind(it, flag, it != null)",
    ] {
        let mut bench = bench(&[
            read("flag", "Service", "{}"),
            step("a", &json!({"when": format!("${{{when}}}")}).to_string()),
        ]);
        bench.objects = vec![object("Service", &json!({}))];
        assert_eq!(bench.settle(), ["+a"], "{when}");
        bench.objects.clear();
        assert_eq!(bench.settle(), [""; 0], "{when}");
    }
}

#[test]
fn a_step_that_is_skipped_for_an_unknown_reason_has_nothing_pruned_after_it() {
    let mut bench = bench(&[
        read("flag", "Service", "{readyWhen: '${self.data.on}'}"),
        step("a", "{when: '${flag.data.on}'}"),
        step("b", "{when: '${a.?kind.hasValue()}', apply: {object: {kind: Pod}}}"),
    ]);
    bench.objects = vec![object("Service", &json!({"on": true}))];
    assert_eq!(bench.settle(), ["+a", "+b"]);
    bench.objects[0]["data"]["on"] = false.into();
    assert_eq!(bench.settle(), [""; 0]);
}

#[test]
fn a_guarded_object_outlives_its_step() {
    let guarded = step("a", "{deleteWhen: '${true}'}");
    let mut bench = bench(&[guarded, step("b", "{}"), step("c", "{}")]);
    assert_eq!(bench.settle(), ["+a +b +c"]);
    bench.definition["steps"] = json!([step("c", "{}")]);
    assert_eq!(bench.settle(), ["-b"]);
    bench.definition["steps"][0] = step("a", "{when: '${false}', deleteWhen: '${true}'}");
    assert_eq!(bench.settle(), ["-a -c"]);
}

#[test]
fn keys_that_were_made_for_a_passing_wish_replace_nothing() {
    let leaf = json!({"names": "${params.names}"});
    let generate = json!({"secretName": "x", "namespace": "a", "ca": {}, "certificates": [leaf]});
    let mut bench = bench(&[json!({"id": "made", "generate": generate})]);
    let data = |bench: &mut Bench, name: &str| {
        bench.spec["parameters"] = json!({"names": [name]});
        let draft = bench.draft().unwrap();
        bench.mints = draft.mints.clone();
        draft.wishes().next().unwrap().wanted.body().unwrap()["data"].take()
    };
    let stored = data(&mut bench, "a.test");
    bench.objects = vec![object("Secret", &stored)];
    bench.objects[0]["metadata"]["resourceVersion"] = "7".into();
    let passing = data(&mut bench, "b.test");
    assert_ne!(passing, stored);
    assert_eq!(data(&mut bench, "b.test"), passing);
    assert_eq!(data(&mut bench, "a.test"), stored);
}

#[test]
fn an_error_in_what_is_not_ready_yet_only_waits() {
    let mut bench = bench(&[
        step(
            "a",
            "{readyWhen: '${self.status.done}', waitsFor: 'the end of ${self.metadata.name}'}",
        ),
        step("b", "{apply: {object: {data: {at: '${a.status.at}'}}}}"),
    ]);
    assert_eq!(bench.settle(), ["+a"]);
    let states: Vec<_> = bench
        .draft()
        .unwrap()
        .steps
        .into_iter()
        .map(|it| (it.status.state, it.status.message))
        .collect();
    assert_eq!(
        states,
        ["waits for the end of a", "waits for step a"].map(|it| (StepState::Waiting, it.into()))
    );
    let held = bench.holdings.copies.values_mut().next().unwrap();
    held.status = serde_json::value::to_raw_value(&json!({"done": true})).ok();
    assert_eq!(bench.draft().err().unwrap(), "step b: apply.object.data.at: there is no field at");
}

#[test]
fn a_target_whose_turn_has_not_come_keeps_all_that_it_has() {
    let items = "{forEach: {in: '${params.names}', key: '${item}'}, apply: {object: {metadata: {name: '${item}'}}}}";
    let mut bench = bench(&[step("a", items)]);
    bench.spec["parameters"] = json!({"names": ["x", "y"]});
    assert_eq!(bench.settle(), ["+x +y"]);
    (bench.spec["parameters"], bench.turn) = (json!({"names": ["y", "z"]}), Turn::Later);
    assert_eq!(bench.settle(), [""; 0]);
    bench.turn = Turn::Now;
    assert_eq!(bench.settle(), ["+z -x"]);
}

#[test]
fn expressions_see_no_value_of_a_secret() {
    let generate = yaml(
        "{id: made, generate: {secretName: made, namespace: a, ca: {}, tokens: [{key: token}]}}",
    );
    let dump = step("dump", "{apply: {object: {data: {all: '${toJson([secret, made])}'}}}}");
    let mut bench = bench(&[read("secret", "Secret", "{}"), generate, dump]);
    bench.objects = vec![object("Secret", &json!({"pin": "hunter2"}))];
    bench.objects[0]["metadata"]["annotations"] = json!({"applied": "hunter2"});
    let bodies: Vec<_> =
        bench.draft().unwrap().wishes().map(|it| it.wanted.body().unwrap()).collect();
    let all = yaml(bodies[1]["data"]["all"].as_str().unwrap());
    assert!(all[0]["keys"] == json!(["pin"]) && !all.to_string().contains("hunter2"), "{all}");
    let keys = |it: &Value| it.as_object().unwrap().keys().cloned().collect::<Vec<_>>().join(" ");
    assert_eq!(
        [&all[1], &all[1]["certificates"]].map(keys),
        ["certificates revision secretName", "ca.crt"]
    );
}

#[test]
fn a_wrong_step_is_named() {
    for (steps, error) in [
        (
            vec![step("a", "{after: [b]}"), step("b", "{when: '${a != null}'}")],
            "step a: steps wait for each other: a → b → a",
        ),
        (vec![step("a", "{after: [z]}")], "step a: after: there is no step z"),
        (vec![step("a", "{}"), step("a", "{}")], "step a: id: two steps have it"),
        (vec![step("a", "{value: 1}")], "step a: give exactly one of"),
        (
            vec![step("a", "{side: host}")],
            "step a: apply.object.metadata.namespace: the host side is confined to the namespace edge",
        ),
        (
            vec![step(
                "a",
                "{side: host, apply: {object: {kind: Namespace, metadata: {namespace: null}}}}",
            )],
            "step a: apply.object: Namespace is cluster-scoped, and the host",
        ),
        (
            vec![step("a", "{apply: {object: {metadata: {namespace: null}}}}")],
            "step a: apply.object: ConfigMap needs a namespace",
        ),
        (
            vec![step("a", "{apply: {object: {metadata: {labels: {weir.dev/managed-by: x}}}}}")],
            "step a: apply.object.metadata.labels.weir.dev/managed-by: keys under",
        ),
        (
            vec![step("a", "{}"), step("b", "{apply: {object: {metadata: {name: a}}}}")],
            "step b: apply.object: another step or item has",
        ),
        (
            vec![read("a", "Pod", "{read: {name: \"${''}\"}}")],
            "step a: read.name: \"\" is not a valid name",
        ),
        (
            vec![read("a", "Pod", "{read: {name: null, selector: {app: x}}}")],
            "step a: read.selector: it must be a map with only",
        ),
    ] {
        let found = bench(&steps).draft().err().unwrap();
        assert!(found.starts_with(error), "{found}");
    }
}

#[test]
fn a_removal_tells_what_its_guard_waits_for() {
    let guard = "{deleteWhen: '${false}', waitsFor: '${self.metadata.name} to leave ${later}'}";
    let later = json!({"id": "later", "after": ["a"], "value": "home"});
    let mut bench = bench(&[step("a", guard), later]);
    assert_eq!(bench.settle(), ["+a"]);
    bench.turn = Turn::Removal;
    let cause = Fault::new(Reason::Progressing, "it waits for a to leave home");
    assert_eq!(bench.draft().unwrap().leavers[0].fate, Fate::Waits(cause));
}

#[test]
fn a_parameter_that_misses_its_pattern_is_described_and_not_repeated() {
    let url = json!({"type": "string", "pattern": "^https://[a-z]+$", "description": "A URL."});
    let parameters = json!({"type": "object", "properties": {"url": url}});
    let mut bench = Bench::new(json!({"parameters": parameters, "steps": [step("a", "{}")]}));
    bench.spec["parameters"] = json!({"url": "https://me:hunter2@host"});
    assert_eq!(
        bench.draft().err().unwrap(),
        "spec.parameters.url: value has the wrong form. A URL. It must match ^https://[a-z]+$"
    );
}
