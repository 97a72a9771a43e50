//! The plugin SDK's form of the table's enums and structs, and the conversions between the two.
//!
//! The code is included by `plugins/sdk/src/types.rs`, which imports the names that it uses.

use std::collections::BTreeMap;

use heck::ToUpperCamelCase;
use proc_macro2::{Ident, TokenStream};
use quote::{format_ident, quote};
use serde::Deserialize;

use crate::CType;
use crate::model::{Enum, Field, Revisions, Struct};
use crate::rust_names::{rust_type, type_name, variable};

/// A struct of the table.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Record {
    name: String,
    doc: String,
    /// Absent for a struct that only C sees.
    sdk: Option<SdkStruct>,
    /// The structs that gather some of the fields in the SDK, by their place.
    #[serde(default)]
    parts: BTreeMap<String, SdkStruct>,
    fields: Vec<Member>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct SdkStruct {
    name: String,
    /// The C struct's by default.
    doc: Option<String>,
    /// Beside `Clone` and `Debug`.
    #[serde(default)]
    derive: Vec<String>,
    grows: Option<Growth>,
}

/// How a struct gains fields without breaking the source of plugins.
#[derive(Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Growth {
    /// Plugins fill it in, and end their literals with the default.
    Filled,
    /// Plugins only read it.
    Given,
}

/// The table's head describes the keys.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Member {
    name: String,
    #[serde(rename = "type")]
    ty: CType,
    doc: String,
    sdk: Option<String>,
    sdk_type: Option<String>,
    sdk_doc: Option<String>,
    default: Option<String>,
}

/// A field of an SDK struct.
struct Value<'a> {
    /// The place of the part that it lies in.
    part: Option<&'a str>,
    name: Ident,
    /// The fields that hold it in C.
    members: Vec<&'a Member>,
}

fn code(text: &str) -> TokenStream {
    text.parse().unwrap_or_else(|error| panic!("malformed table: {text:?}: {error}"))
}

/// `ol_plugin_space_t` gives `Space`.
fn sdk_name(c_name: &str) -> Ident {
    type_name(c_name.trim_start_matches("ol_plugin_"))
}

pub fn enumeration(item: &Enum) -> TokenStream {
    let (name, c_name, doc) = (sdk_name(&item.name), type_name(&item.name), &item.doc);
    let names = || item.values.iter().map(|value| &value.name);
    let variants: Vec<_> =
        names().map(|it| format_ident!("{}", it.to_upper_camel_case())).collect();
    let constants: Vec<_> = names().map(|it| format_ident!("{it}")).collect();
    let docs = item.values.iter().map(|value| &value.doc);
    let unknown = format!("{{:?}} is no known {}", item.name);
    quote! {
        #[doc = #doc]
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub enum #name { #(#[doc = #docs] #variants),* }

        impl Convert for #name {
            type C = c::#c_name;

            #[inline]
            fn to_c(&self, _: &mut Kept) -> Self::C {
                match self { #(Self::#variants => c::#c_name::#constants),* }
            }

            #[inline]
            unsafe fn from_c(raw: Self::C) -> Result<Self> {
                Ok(match raw {
                    #(c::#c_name::#constants => Self::#variants,)*
                    _ => bail!(UNSUPPORTED, #unknown, raw),
                })
            }
        }
    }
}

impl Record {
    pub fn in_c(&self) -> Struct {
        let field = |Member { name, ty, doc, .. }: &Member| Field {
            name: name.clone(),
            ty: ty.clone(),
            doc: doc.clone(),
        };
        let (name, doc) = (self.name.clone(), self.doc.clone());
        let fields = self.fields.iter().map(field).collect();
        Struct { name, doc, fields, revisions: Revisions::default() }
    }

    pub fn in_sdk(&self) -> TokenStream {
        let Some(sdk) = &self.sdk else { return TokenStream::new() };
        let values = self.values();
        let parts = self.parts.iter().map(|(place, part)| self.define(part, Some(place), &values));
        let whole = self.define(sdk, None, &values);
        let (name, c_name) = (format_ident!("{}", sdk.name), type_name(&self.name));
        let lifetime = values.iter().any(Value::borrows).then(|| quote!(<'_>));
        let (targets, sources): (Vec<_>, Vec<_>) =
            values.iter().map(|value| (value.in_raw(), value.path())).unzip();
        let converted = self.converted(sdk, None, &values);
        quote! {
            #whole #(#parts)*

            #[allow(clippy::field_reassign_with_default, clippy::undocumented_unsafe_blocks)]
            impl Convert for #name #lifetime {
                type C = c::#c_name;

                #[inline]
                fn to_c(&self, kept: &mut Kept) -> Self::C {
                    let mut raw = c::#c_name::default();
                    #(#targets = self.#sources.to_c(kept);)*
                    raw
                }

                #[inline]
                unsafe fn from_c(raw: Self::C) -> Result<Self> {
                    Ok(unsafe { #converted })
                }
            }
        }
    }

    fn values(&self) -> Vec<Value<'_>> {
        let mut values = Vec::<Value>::new();
        for member in self.fields.iter().filter(|member| !member.place().is_empty()) {
            let place = member.place();
            if let Some(value) = values.iter_mut().find(|it| it.members[0].place() == place) {
                value.members.push(member);
                continue;
            }
            let (part, name) = place.split_once('.').map_or((None, place), |(a, b)| (Some(a), b));
            assert!(part.is_none_or(|it| self.parts.contains_key(it)), "{place} is in no part");
            values.push(Value { part, name: format_ident!("{name}"), members: vec![member] });
        }
        values
    }

    /// The parts that lie in the struct at `place`. Only the whole has any.
    fn parts_in(&self, place: Option<&str>) -> impl Iterator<Item = (&String, &SdkStruct)> {
        self.parts.iter().filter(move |_| place.is_none())
    }

    fn define(&self, sdk: &SdkStruct, place: Option<&str>, values: &[Value]) -> TokenStream {
        let values: Vec<_> = values.iter().filter(|value| value.part == place).collect();
        let (mut fields, mut defaults) = (Vec::new(), Vec::new());
        for Value { name, members, .. } in &values {
            let (ty, doc) = (members[0].sdk_type(), members[0].sdk_doc());
            let default = code(members[0].default.as_deref().unwrap_or("Default::default()"));
            fields.push(quote!(#[doc = #doc] pub #name: #ty));
            defaults.push(quote!(#name: #default));
        }
        for (place, part) in self.parts_in(place) {
            let (name, ty) = (format_ident!("{place}"), format_ident!("{}", part.name));
            let doc = part.doc.iter();
            fields.push(quote!(#(#[doc = #doc])* pub #name: #ty));
            defaults.push(quote!(#name: #ty::default()));
        }
        let mut doc = sdk.doc.clone().unwrap_or_else(|| self.doc.clone());
        if sdk.grows == Some(Growth::Filled) {
            doc += "\n\nFields may be added, so end a literal with `..Default::default()`.";
            fields.push(quote!(#[doc(hidden)] pub _more: More));
            defaults.push(quote!(_more: More::default()));
        }
        let name = format_ident!("{}", sdk.name);
        let derived = sdk.derive.iter().map(|name| code(name));
        let is_open = (sdk.grows == Some(Growth::Given)).then(|| quote!(#[non_exhaustive]));
        let borrows = values.iter().any(|value| value.borrows());
        let (lifetime, elided) = borrows.then(|| (quote!(<'a>), quote!(<'_>))).unzip();
        let default = (sdk.grows.is_some() || place.is_some()).then(|| {
            quote! {
                #[allow(clippy::derivable_impls)]
                impl Default for #name #elided {
                    #[inline]
                    fn default() -> Self { Self { #(#defaults),* } }
                }
            }
        });
        quote! {
            #[doc = #doc]
            #[derive(Clone, Debug #(, #derived)*)]
            #is_open
            pub struct #name #lifetime { #(#fields),* }

            #default
        }
    }

    /// The struct at `place`, as an expression of `raw`.
    fn converted(&self, sdk: &SdkStruct, place: Option<&str>, values: &[Value]) -> TokenStream {
        let own = values.iter().filter(|value| value.part == place).map(|value| {
            let (name, raw) = (&value.name, value.in_raw());
            quote!(#name: Convert::from_c(#raw)?)
        });
        let parts = self.parts_in(place).map(|(place, part)| {
            let (name, part) =
                (format_ident!("{place}"), self.converted(part, Some(place), values));
            quote!(#name: #part)
        });
        let more = (sdk.grows == Some(Growth::Filled)).then(|| quote!(_more: More::default()));
        let (name, fields) = (format_ident!("{}", sdk.name), own.chain(parts).chain(more));
        quote!(#name { #(#fields),* })
    }
}

impl Member {
    fn place(&self) -> &str {
        self.sdk.as_ref().unwrap_or(&self.name)
    }

    fn sdk_doc(&self) -> &str {
        self.sdk_doc.as_ref().unwrap_or(&self.doc)
    }

    fn sdk_type(&self) -> TokenStream {
        match (&self.sdk_type, self.ty.to_string().as_str()) {
            (Some(ty), _) => code(ty),
            (_, "const char *") => quote!(String),
            (_, "ol_dimensions_t") => quote!([u32; 3]),
            (_, "uintptr_t") => quote!(Address),
            (_, own) if own.starts_with("ol_plugin_") => code(&sdk_name(own).to_string()),
            _ => rust_type(&self.ty),
        }
    }
}

impl Value<'_> {
    fn borrows(&self) -> bool {
        self.members[0].sdk_type.as_ref().is_some_and(|ty| ty.contains("'a"))
    }

    fn path(&self) -> TokenStream {
        code(self.members[0].place())
    }

    /// Its field of `raw`, or a tuple of them.
    fn in_raw(&self) -> TokenStream {
        let names: Vec<_> = self.members.iter().map(|member| variable(&member.name)).collect();
        match names.as_slice() {
            [name] => quote!(raw.#name),
            names => quote!((#(raw.#names),*)),
        }
    }
}
