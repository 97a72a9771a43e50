//! The interface of loadable plugins: `OffloadPlugin.h`, and the same types in Rust.

use proc_macro2::TokenStream;
use quote::{format_ident, quote};
use serde::Deserialize;

use crate::c_header::{self, WIDTH, comment};
use crate::model::{Callback, Enum};
use crate::plugin_sdk::{self, Record};
use crate::rust_names::rust_type;
use crate::{CType, rust_abi};

const PROLOGUE: &str = r#"// The interface of loadable plugins. Generated from tablegen/tables/plugin.toml: do not edit.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
// A plugin is a shared library that defines olGetPluginTable. The runtime checks handles, ranges
// and launches before it calls, and keeps memory and modules alive for the work that may use them.
//
// Any function may be called from any thread, and at the same time as any other, except that calls
// which add work to one stream of create_stream's never overlap. None may unwind. What a parameter
// points to lasts for the call only; a handle is whatever the plugin gave out, null included.
// OL_ERRC_DEVICE_LOST from any function marks the device as lost for good.
//
// The table and the structs only grow at their ends. The runtime owns every struct that it passes,
// so a plugin goes on working with later runtimes.

#ifndef OFFLOAD_PLUGIN_H
#define OFFLOAD_PLUGIN_H

#include <stdarg.h>
#include <stdio.h>

#include "OffloadAPI.h"

#ifdef __cplusplus
extern "C" {
#endif
"#;

const EPILOGUE: &str = r#"/// What a plugin defines. The table lasts as long as the process, and the library is never closed.
/// The runtime skips a table whose version is above RuntimeVersion, so a plugin that wants to serve
/// older runtimes returns one that keeps to their version.
__attribute__((visibility("default")))
const ol_plugin_table_t *olGetPluginTable(uint32_t RuntimeVersion);

/// Writes an error's details as printf would, and returns Code.
__attribute__((format(printf, 3, 4)))
static inline ol_errc_t ol_plugin_fail(ol_plugin_error_t *Error, ol_errc_t Code,
                                       const char *Format, ...) {
  va_list Arguments;
  va_start(Arguments, Format);
  vsnprintf(Error->details, Error->capacity, Format, Arguments);
  va_end(Arguments);
  return Code;
}

#ifdef __cplusplus
}
#endif

#endif
"#;

const TABLE_DOC: &str = "A plugin's functions. Those that are not needed may be null.";
const SIZE_DOC: &str = "The table's bytes. Functions beyond them count as null.";
const VERSION_DOC: &str = "The OL_PLUGIN_VERSION that the plugin was built with.";

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Interface {
    version: u32,
    #[serde(rename = "enum")]
    enums: Vec<Enum>,
    #[serde(rename = "struct")]
    structs: Vec<Record>,
    #[serde(rename = "callback")]
    callbacks: Vec<Callback>,
    #[serde(rename = "function")]
    functions: Vec<Slot>,
}

/// A function of the table.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Slot {
    name: String,
    doc: String,
    needed: Option<Need>,
    /// As C declares them.
    params: Vec<String>,
    /// Absent for a function that can fail.
    returns: Option<CType>,
}

#[derive(Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Need {
    Always,
    Timeline,
}

impl Interface {
    /// # Panics
    /// If the table is malformed, which fails the build.
    pub fn load() -> Self {
        toml::from_str(include_str!("../tables/plugin.toml"))
            .unwrap_or_else(|error| panic!("malformed table: {error}"))
    }

    pub fn c_header(&self) -> String {
        let version = format!(
            "/// It rises whenever the table or a struct grows.\n#define OL_PLUGIN_VERSION {}\n",
            self.version
        );
        let slots: String = self.functions.iter().map(Slot::c_field).collect();
        let table = format!(
            "{}typedef struct ol_plugin_table_t {{\n{}  uint32_t size;\n{}  uint32_t version;\n\
             {slots}}} ol_plugin_table_t;\n",
            comment("", TABLE_DOC),
            comment("  ", SIZE_DOC),
            comment("  ", VERSION_DOC),
        );
        let mut blocks = vec![PROLOGUE.to_owned(), version];
        blocks.extend(self.enums.iter().map(c_header::enumeration));
        blocks.extend(self.structs.iter().map(|item| c_header::structure(&item.in_c())));
        blocks.extend(self.callbacks.iter().map(c_header::callback));
        blocks.extend([table, EPILOGUE.into()]);
        blocks.join("\n")
    }

    /// The SDK's enums and structs, with their conversions.
    pub fn sdk_types(&self) -> String {
        let enums = self.enums.iter().map(plugin_sdk::enumeration);
        let structs = self.structs.iter().map(Record::in_sdk);
        quote! { #(#enums)* #(#structs)* }.to_string()
    }

    pub fn rust_types(&self) -> String {
        let version = self.version;
        let enums = self.enums.iter().map(rust_abi::enumeration);
        let structs = self.structs.iter().map(|item| rust_abi::structure(&item.in_c()));
        let callbacks = self.callbacks.iter().map(rust_abi::callback);
        let slots = self.functions.iter().map(Slot::rust_field);
        let lacks = |need| {
            let needed = self.functions.iter().filter(|slot| slot.needed == Some(need));
            let (names, fields): (Vec<_>, Vec<_>) =
                needed.map(|slot| (&slot.name, format_ident!("{}", slot.name))).unzip();
            quote! { [#(self.#fields.is_none().then_some(#names)),*].into_iter().flatten().collect() }
        };
        let (basics, timeline) = (lacks(Need::Always), lacks(Need::Timeline));
        quote! {
            /// `OL_PLUGIN_VERSION`
            pub const VERSION: u32 = #version;

            #(#enums)* #(#structs)* #(#callbacks)*

            #[doc = #TABLE_DOC]
            #[derive(Clone, Copy, Debug, Default)]
            #[repr(C)]
            pub struct PluginTable {
                #[doc = #SIZE_DOC] pub size: u32,
                #[doc = #VERSION_DOC] pub version: u32,
                #(#slots),*
            }

            impl PluginTable {
                /// The null functions among those that every plugin needs.
                pub fn missing_basics(&self) -> Vec<&'static str> { #basics }

                /// The null functions among those that a stream with a timeline needs.
                pub fn missing_for_timeline(&self) -> Vec<&'static str> { #timeline }
            }
        }
        .to_string()
    }
}

impl Slot {
    fn doc(&self) -> String {
        let need = match self.needed {
            Some(Need::Always) => "Needed. ",
            Some(Need::Timeline) => "Needed for a timeline. ",
            None => "",
        };
        format!("{need}{}", self.doc)
    }

    fn signature(&self) -> (CType, Vec<&str>) {
        let error = self.returns.is_none().then_some("ol_plugin_error_t *Error");
        let params = self.params.iter().map(String::as_str).chain(error).collect();
        (self.returns.clone().unwrap_or("ol_errc_t".into()), params)
    }

    fn c_field(&self) -> String {
        let (returns, params) = self.signature();
        let start = format!("  {returns} (*{})(", self.name);
        let mut lines = vec![start.clone() + params[0]];
        for param in &params[1..] {
            let line = lines.last_mut().expect("there is one");
            if line.len() + ", );".len() + param.len() <= WIDTH {
                *line += &format!(", {param}");
            } else {
                lines.push(" ".repeat(start.len()) + param);
            }
        }
        format!("\n{}{});\n", comment("  ", &self.doc()), lines.join(",\n"))
    }

    fn rust_field(&self) -> TokenStream {
        let (name, doc) = (format_ident!("{}", self.name), self.doc());
        let (returns, params) = self.signature();
        let params = params.into_iter().map(|declaration| {
            let without_name = declaration.trim_end_matches(char::is_alphanumeric);
            rust_type(&without_name.into())
        });
        let returns = (returns.base != "void").then(|| rust_type(&returns)).into_iter();
        quote! { #[doc = #doc] pub #name: Option<unsafe extern "C" fn(#(#params),*) #(-> #returns)*> }
    }
}
