//! The runtime's modules import only those below them, so they form no circle.

use std::fs;
use std::path::{Path, PathBuf};

/// From the bottom. Modules that share a layer do not import each other.
const LAYERS: &[&[&str]] = &[
    &["base"],
    &["device"],
    &["profile"],
    &["queue"],
    &["reclaim"],
    &["memory", "program"],
    &["ops"],
    &["runtime"],
    &["api"],
    &["tests"],
];

fn layer_of(module: &str) -> Option<usize> {
    LAYERS.iter().position(|layer| layer.contains(&module))
}

fn files_in(path: PathBuf) -> Vec<PathBuf> {
    match fs::read_dir(&path) {
        Ok(entries) => entries.flat_map(|entry| files_in(entry.unwrap().path())).collect(),
        Err(_) => vec![path],
    }
}

/// What is wrong with a file, whose path is relative to `src`.
fn violations(file: &Path, text: &str) -> Vec<String> {
    let own = Path::new(file.iter().next().unwrap()).file_stem().unwrap().to_str().unwrap();
    let Some(own_layer) = layer_of(own) else { return vec![format!("{own} has no layer")] };
    let depth = file.iter().count() - usize::from(file.ends_with("mod.rs"));
    let to_root = "super::".repeat(depth);
    let (product, _) = text.split_once("#[cfg(test)]\nmod tests {").unwrap_or((text, ""));
    let paths = product.split("crate::").skip(1).chain(product.split(&to_root).skip(1));
    // A group in braces, or an item that the root exports again, has no layer and so is refused.
    let modules =
        paths.map(|path| path.split(|c: char| !c.is_alphanumeric() && c != '_').next().unwrap());
    modules
        .filter(|&module| module != own && layer_of(module).is_none_or(|layer| layer >= own_layer))
        .map(|module| format!("{} imports `{module}`", file.display()))
        .collect()
}

#[test]
fn no_import_runs_upward() {
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let files = files_in(source.clone()).into_iter().filter(|file| *file != source.join("lib.rs"));
    let found: Vec<_> = files
        .flat_map(|file| {
            violations(file.strip_prefix(&source).unwrap(), &fs::read_to_string(&file).unwrap())
        })
        .collect();
    assert!(found.is_empty(), "{found:#?}");
}

#[test]
fn every_way_of_importing_upward_is_noticed() {
    let count = |file, text| violations(Path::new(file), text).len();
    assert_eq!(count("queue/busy.rs", "use crate::device::Device; use super::Queue;"), 0);
    assert_eq!(count("queue/busy.rs", "crate::reclaim::tidy(); use crate::{api, base};"), 2);
    assert_eq!(count("queue/busy.rs", "use super::super::ops; use crate::mem_free;"), 2);
    assert_eq!(count("memory/mod.rs", "use super::program;"), 1);
    assert_eq!(count("graphs.rs", ""), 1);
}
