//! The API's only description, and what is generated from it.
//!
//! `tables/*.toml` are read into a [`Spec`]. [`Spec::api`] narrows it to one ABI revision, and each
//! emitter turns that into one kind of text.

pub mod c_header;
pub mod compat;
mod ctype;
pub mod manual;
pub mod model;
pub mod plugin;
mod plugin_sdk;
mod query;
pub mod rust_abi;
pub mod rust_entry;
mod rust_names;
mod spec;

pub use ctype::CType;
pub use spec::{Api, Kind, Spec};

/// The generated files that are committed, by their path in the repository.
pub fn committed_files(spec: &Spec) -> Vec<(&'static str, String)> {
    let api = spec.native();
    let json = serde_json::to_string_pretty(&api).expect("the tables are plain data") + "\n";
    vec![
        ("offload-api/include/offload/OffloadAPI.h", c_header::emit(&api)),
        ("offload-api/include/offload/OffloadPlugin.h", plugin::Interface::load().c_header()),
        ("docs/api.md", manual::emit(&api)),
        ("docs/api.json", json),
    ]
}
