//! The rule of docs/architecture.md that a layer uses only those below it.

use std::collections::BTreeSet;
use std::path::Path;

/// The top-level modules that `source` names after `crate::`, outside its tests.
fn imports(source: &str) -> Vec<&str> {
    let product = source.split("#[cfg(test)]\nmod tests {").next().unwrap();
    let paths = product.split("crate::").skip(1).flat_map(|rest| match rest.strip_prefix('{') {
        Some(list) => list.split(';').next().unwrap().split(',').collect(),
        None => vec![rest],
    });
    paths
        .filter_map(|it| it.trim().split(|it: char| !it.is_alphanumeric() && it != '_').next())
        .collect()
}

#[test]
fn no_two_folders_of_src_import_each_other() {
    let (root, mut pairs) = (Path::new(env!("CARGO_MANIFEST_DIR")).join("src"), BTreeSet::new());
    for file in walkdir::WalkDir::new(&root).into_iter().flatten() {
        let path = file.path().strip_prefix(&root).unwrap().to_str().unwrap();
        let is_product = path.ends_with(".rs") && !path.contains("tests");
        if let Some((folder, _)) = path.split_once('/').filter(|_| is_product) {
            let source = std::fs::read_to_string(file.path()).unwrap();
            pairs.extend(imports(&source).into_iter().map(|it| [folder, it].map(String::from)));
        }
    }
    assert!(pairs.contains(&["config", "algo"].map(String::from)));
    let is_mutual =
        |[from, to]: &&[String; 2]| from < to && pairs.contains(&[to.clone(), from.clone()]);
    let mutual = Vec::from_iter(pairs.iter().filter(is_mutual));
    assert!(mutual.is_empty(), "{mutual:?}");
}
