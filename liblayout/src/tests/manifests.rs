//! Manifests that were cut or changed.

use std::path::Path;

use proptest::prelude::*;
use proptest::sample::{Index, select};
use serde_json::{Value, json};

use crate::manifest::{Outline, spare_name};

fn sound(store: Value) -> Value {
    let fragment = json!({
        "traces": 5, "salt": 7, "ranges": {"cdp": [1.0, 9.0]},
        "copies": [{"slot": 0, "host": "a"}, {"slot": 1, "host": "b"}],
    });
    json!({
        "parsu": 1, "id": "00000000000000ff", "history": ["su-split a.su a"], "content": {},
        "store": store, "copies": 2, "fragments": [fragment, fragment],
    })
}

fn manifests() -> impl Strategy<Value = Value> {
    select(vec![sound(json!("folder")), sound(json!({"node-local": "/disk"}))])
}

/// The JSON pointers to all values in `value`.
fn pointers(value: &Value, prefix: &str) -> Vec<String> {
    let children: Vec<(String, &Value)> = match value {
        Value::Object(map) => map.iter().map(|(key, child)| (key.clone(), child)).collect(),
        Value::Array(items) => (0..).map(|number: usize| number.to_string()).zip(items).collect(),
        _ => Vec::new(),
    };
    let below = children.into_iter().flat_map(|(key, child)| pointers(child, &format!("{prefix}/{key}")));
    below.chain([prefix.into()]).collect()
}

/// Parses `json`, and if that works, checks that whatever it names lies directly in the data set's folder, or
/// in a folder of ours directly in its store.
fn names_only_its_own_files(json: &[u8]) {
    let Ok(manifest) = Outline::parse(json) else { return };
    let (dataset, hosts) =
        (Path::new("/shared/line"), manifest.fragments.iter().flat_map(|part| &part.copies));
    let folder = manifest.store.folder(dataset, manifest.id);
    assert!(
        folder == dataset || (folder.is_absolute() && folder.ends_with(format!("parsu-{}", manifest.id)))
    );
    assert!(manifest.traces() <= crate::manifest::MAX_TRACES);
    for host in hosts.map(|copy| copy.host.as_ref()).chain([None]) {
        assert!(manifest.files(dataset, host).iter().all(|file| file.parent() == Some(&folder)));
        assert!(host.iter().all(|host| dataset.join(spare_name(host)).parent() == Some(dataset)));
    }
}

#[test]
fn a_manifest_that_is_cut_anywhere_is_refused() {
    let json = sound(json!("folder")).to_string().into_bytes();
    assert_eq!(Outline::parse(&json).unwrap().traces(), 10);
    assert!((0..json.len()).all(|length| Outline::parse(&json[..length]).is_err()));
}

proptest! {
    #![proptest_config(super::seeded(2000))]

    #[test]
    fn changed_bytes_lead_to_no_path_outside_the_store(
        manifest in manifests(),
        changes in prop::collection::vec((any::<Index>(), any::<u8>()), 1..3),
    ) {
        let mut json = manifest.to_string().into_bytes();
        changes.into_iter().for_each(|(place, byte)| *place.get_mut(&mut json) = byte);
        names_only_its_own_files(&json);
    }

    #[test]
    fn changed_values_lead_to_no_path_outside_the_store(
        mut manifest in manifests(),
        place: Index,
        value in select(vec![
            json!("../../x"), json!("/etc"), json!(".."), json!(""), json!(null), json!([]),
            json!(0), json!(-1), json!(u64::MAX), json!(1e300),
        ]),
    ) {
        let pointer = place.get(&pointers(&manifest, "")).clone();
        *manifest.pointer_mut(&pointer).unwrap() = value;
        names_only_its_own_files(manifest.to_string().as_bytes());
    }
}
