use k8s_openapi::api::core::v1::ConfigMap;
use parking_lot::Mutex;

use super::*;

type Heard = Arc<Mutex<Vec<(String, Option<u32>)>>>;

fn json(name: &str, version: u32) -> String {
    format!(r#"{{"metadata":{{"name":"{name}","resourceVersion":"{version}"}},"n":{version}}}"#)
}

fn list(cache: &Cache<u32>, items: &[String], version: &str) {
    let (served, mut listed) = (Arc::new(Served::of::<ConfigMap>()), Objects::default());
    for item in items {
        cache.collect(&mut listed, &served, item);
    }
    cache.replace(listed, served, version);
}

fn cache() -> (Cache<u32>, Heard) {
    #[derive(Deserialize)]
    struct Number {
        n: u32,
    }
    let heard = Heard::default();
    let log = heard.clone();
    let listener: Box<Listener<u32>> = Box::new(move |event| {
        if let Event::Object { object, new, .. } = event {
            log.lock().push((object.name.to_string(), new.copied()));
        }
    });
    let family = Family {
        decode: Box::new(|raw| serde_json::from_str(raw.json).map(|Number { n }| Some(n))),
        listeners: RwLock::new(vec![listener]),
    };
    let cache = Cache::new(ClusterName::hub(), Kind::new("", "ConfigMap"), Arc::new(family));
    list(&cache, &[], "1");
    (cache, heard)
}

fn watch(cache: &Cache<u32>, version: u32, present: bool) {
    let json = json("a", version);
    cache.update(&serde_json::from_str(&json).unwrap(), present.then_some(&json), Via::Watch);
}

#[test]
fn a_late_event_does_not_undo_a_reply() {
    let (cache, heard) = cache();
    cache.put(json("a", 6).as_bytes());
    watch(&cache, 4, false);
    watch(&cache, 5, true);
    watch(&cache, 6, true);
    assert_eq!(*heard.lock(), [("a".into(), Some(6))]);
}

#[test]
fn a_late_reply_does_not_bring_a_deleted_object_back() {
    let (cache, _) = cache();
    watch(&cache, 5, true);
    watch(&cache, 6, false);
    cache.put(json("a", 5).as_bytes());
    assert_eq!(cache.get(&ObjectName::global("a")), None);
}

#[test]
fn a_new_list_announces_what_went_and_survives_an_object_that_does_not_decode() {
    let (cache, heard) = cache();
    list(&cache, &[json("a", 2), json("b", 3)], "3");
    heard.lock().clear();
    let broken = r#"{"metadata":{"name":"x"},"n":"?"}"#.to_owned();
    list(&cache, &[json("b", 3), broken, json("c", 5)], "5");
    assert_eq!(*heard.lock(), [("c".into(), Some(5)), ("a".into(), None)]);
}
