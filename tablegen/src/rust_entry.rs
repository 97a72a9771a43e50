//! The exported C entry points. Each runs the table's checks, decodes its arguments, calls its
//! handler in `calls`, stores the outputs and traces the call, using the helpers of `offload-capi`.

use proc_macro2::{Ident, TokenStream};
use quote::{format_ident, quote};

use crate::model::{Check, Enum, Function, Param, Role, Rule};
use crate::rust_names::{parameters, rust_type, type_name, variable};
use crate::{Api, Kind, Spec, rust_abi};

/// The node of the tables that only the compatibility libraries of the same release read.
const PRIVATE_NODE: &str = "OFFLOAD_PRIVATE";

pub fn entry_points(spec: &Spec) -> String {
    let native = spec.native();
    let exports = native.functions().map(|function| {
        let entries = entry_pair(&native, function, quote!(#[unsafe(no_mangle)]), None);
        let node = &native.revision.version_node;
        let versions = function.and_twin().map(|export| symbol_version(&export.name, node));
        quote! { #entries #(#versions)* }
    });
    let revisions = spec.compat().map(|api| revision_table(&native, &api));
    let printers = printers(&native);
    quote! { #(#exports)* #(#revisions)* #printers }.to_string()
}

/// Declares the nodes. The compiler's own script lists the symbols, and `.symver` places them.
pub fn version_script(spec: &Spec) -> String {
    format!("{} {{ }};\n{PRIVATE_NODE} {{ }};\n", spec.native().revision.version_node)
}

fn symbol_version(symbol: &str, node: &str) -> TokenStream {
    let directive = format!(".symver {symbol}, {symbol}@@@{node}");
    quote! { ::std::arch::global_asm!(#directive); }
}

/// A revision's entry table. Functions that it shares with the native revision are not repeated.
fn revision_table(native: &Api, api: &Api) -> TokenStream {
    let module = format_ident!("{}", api.revision.name);
    let own = (api.functions())
        .filter(|function| {
            !function.revisions.include(&native.revision)
                || !function.drop_in.is_empty()
                || function.renamed.contains_key(&api.revision.name)
        })
        .map(|function| entry_pair(api, function, quote!(), drop_in_call(function)));
    let own_types = api.types_beyond(native);
    let (types, printers) = (rust_abi::type_items(&own_types), printers(&own_types));
    let names: Vec<_> = api.exports().map(|export| format_ident!("{}", export.name)).collect();
    let count = names.len();
    let table = format_ident!("{}", api.entry_table());
    let version = symbol_version(&api.entry_table(), PRIVATE_NODE);
    quote! {
        pub mod #module {
            pub use super::*;
            #types
            #printers
            #(#own)*
        }

        #[unsafe(no_mangle)]
        pub static #table: [boundary::EntryPoint; #count] =
            [#(boundary::EntryPoint(#module::#names as *const ())),*];
        #version
    }
}

/// A function and its `WithCodeLoc` twin, over one body. The sequel runs after a success.
fn entry_pair(
    api: &Api,
    function: &Function,
    export: TokenStream,
    sequel: Option<TokenStream>,
) -> TokenStream {
    let c_name = &function.name;
    let body = format_ident!("{}", function.snake_name());
    let observed = format_ident!("{body}_observed");
    let (names, types) = parameters(function);
    let checks = api.checks(function).into_iter().map(|check| enforce(api, function, &check));
    let call = handler_call(api, function);
    let traced = function.params.iter().map(|param| trace(function, param));
    let needs_init = function.needs_init;
    let entries = function.and_twin().map(|entry| {
        let name = format_ident!("{}", entry.name);
        let (own_names, own_types) = parameters(&entry);
        let is_twin = own_names.len() > names.len();
        let location = if is_twin { quote!(code_location) } else { quote!(::std::ptr::null()) };
        quote! {
            #export
            pub unsafe extern "C" fn #name(#(#own_names: #own_types),*) -> RawResult {
                // A call that starts the library may turn the trace on.
                if #needs_init && !boundary::is_observed() {
                    return unsafe { #body(#(#names),*) };
                }
                unsafe { #observed(#(#names,)* #location) }
            }
        }
    });
    quote! {
        #[inline(never)]
        unsafe extern "C" fn #body(#(#names: #types),*) -> RawResult {
            unsafe {
                boundary::call(#c_name, #needs_init, move || { #(#checks)* #call #sequel Ok(()) })
            }
        }

        #[cold]
        #[inline(never)]
        unsafe extern "C" fn #observed(#(#names: #types,)* location: *const CodeLocation) -> RawResult {
            unsafe {
                boundary::observe(#c_name, location, &|| #body(#(#names),*), &|line| { #(#traced)* })
            }
        }
        #(#entries)*
    }
}

fn enforce(api: &Api, function: &Function, Check { code, rule }: &Check) -> TokenStream {
    let is_null = |name: &str| {
        let param = function.params.iter().find(|param| param.name == name);
        let name = variable(name);
        match param.and_then(|param| api.value_kind(param)) {
            Some(Kind::Callback(_)) => quote!(#name.is_none()),
            _ => quote!(#name.is_null()),
        }
    };
    let violated = match rule {
        Rule::NotNull(pointer) => is_null(pointer),
        Rule::Nonzero(size) => {
            let size = variable(size);
            quote!(#size == 0)
        }
        Rule::PowerOfTwo(value) => {
            let value = variable(value);
            quote!(!#value.is_power_of_two())
        }
        Rule::Multiple(size, unit) => {
            let (size, unit) = (variable(size), variable(unit));
            quote!(!#size.is_multiple_of(#unit))
        }
        Rule::PresentIfCounted(pointer, count) => {
            let (missing, count) = (is_null(pointer), variable(count));
            quote!(#missing && #count != 0)
        }
        Rule::BothOrNeither(first, second) => {
            let (first, second) = (is_null(first), is_null(second));
            quote!(#first != #second)
        }
    };
    let code = format_ident!("{code}");
    let details = rule.violation(|name| format!("{name} ({{{}}})", variable(name)));
    quote! { if #violated { bail!(#code, #details); } }
}

fn handler_call(api: &Api, function: &Function) -> TokenStream {
    let handler = format_ident!("{}", function.handler_name());
    let is_length = |param: &Param| {
        (function.role == Role::QueryValue && param.name == "PropSize")
            || function.params.iter().any(|other| other.length.as_ref() == Some(&param.name))
    };
    let inputs = (function.params.iter())
        .filter(|param| !param.out && !is_length(param))
        .map(|param| decode(api, param));
    let call = quote!(calls::#handler(#(#inputs),*)?);
    let outputs: Vec<Ident> =
        function.params.iter().filter(|p| p.out).map(|param| variable(&param.name)).collect();
    let values: Vec<Ident> = outputs.iter().map(|name| format_ident!("new_{name}")).collect();
    match function.role {
        Role::QueryValue => quote! { marshal::answer(&#call, prop_size, prop_value)?; },
        Role::QuerySize => quote! { marshal::store(prop_size_ret, #call.as_bytes().len()); },
        Role::Plain => quote! {
            let (#(#values),*) = #call;
            #(marshal::store(#outputs, #values);)*
        },
    }
}

fn drop_in_call(function: &Function) -> Option<TokenStream> {
    let (name, parameters) = function.drop_in.split_first()?;
    let (name, parameters) = (format_ident!("{name}"), parameters.iter().map(|it| variable(it)));
    Some(quote!(crate::drop_in::#name(#(#parameters),*);))
}

/// The Rust value that a handler gets for a parameter that has passed its checks.
fn decode(api: &Api, param: &Param) -> TokenStream {
    let (name, c_name) = (variable(&param.name), &param.name);
    if let Some(length) = &param.length {
        let length = variable(length);
        let element = match (param.ty.base.as_str(), param.ty.pointers) {
            ("void", 1) => quote!(u8),
            ("void", _) => quote!(usize),
            _ => rust_type(&param.ty.pointee()),
        };
        return quote!(marshal::slice(#c_name, #name as *const #element, #length)?);
    }
    match (api.value_kind(param), param.ty.base.as_str()) {
        (Some(Kind::Handle(_)), _) if param.optional => quote!((!#name.is_null()).then_some(#name)),
        (Some(Kind::Callback(_)), _) => quote!(#name.expect("checked for null")),
        (Some(_), _) => quote!(#name),
        (None, _) if param.terminated => quote!(#name),
        (None, "void") => quote!(#name as usize),
        (None, "char") => quote!(::std::ffi::CStr::from_ptr(#name)),
        (None, _) => quote!(&#name.read_unaligned()),
    }
}

/// Adds a parameter to the trace. Only what the call has itself read or written is dereferenced.
fn trace(function: &Function, param: &Param) -> TokenStream {
    let (name, c_name) = (variable(&param.name), &param.name);
    let is_opaque = param.ty.base == "void" && param.ty.pointers == 1;
    if function.role == Role::QueryValue && param.out {
        quote! { line.property(#c_name, #name, prop_name); }
    } else if !param.ty.is_pointer() || is_opaque || param.length.is_some() || param.terminated {
        quote! { line.value(#c_name, #name); }
    } else if param.out {
        quote! { line.output(#c_name, #name); }
    } else if param.ty.base == "char" {
        quote! { line.text(#c_name, #name); }
    } else {
        quote! { line.input(#c_name, #name); }
    }
}

/// How the trace prints each of the tables' types.
fn printers(api: &Api) -> TokenStream {
    let printer = |c_name: &str, body: TokenStream| {
        let name = type_name(c_name);
        quote! { impl trace::Print for #name { fn print(&self, out: &mut String) { #body } } }
    };
    let handles = (api.all(|chapter| &chapter.handles))
        .map(|item| printer(&item.type_name(), quote!(trace::print_address(out, self.0))));
    let callbacks = api.all(|chapter| &chapter.callbacks).map(|item| {
        printer(&item.name, quote!(trace::print_address(out, self.map_or(0, |f| f as usize))))
    });
    let enums = api.all(|chapter| &chapter.enums).map(|item| {
        printer(&item.name, quote!(out.push_str(self.name().unwrap_or("unknown enumerator"))))
    });
    let structs = api.all(|chapter| &chapter.structs).map(|item| {
        let opening = format!("(struct {}){{", item.name);
        let fields = item.fields.iter().map(|field| variable(&field.name));
        let labels = item.fields.iter().enumerate().map(|(index, field)| {
            format!("{}.{} = ", if index == 0 { "" } else { ", " }, field.name)
        });
        let body = quote! {
            out.push_str(#opening);
            #(out.push_str(#labels); self.#fields.print(out);)*
            out.push('}');
        };
        printer(&item.name, body)
    });
    let properties = (api.all(|chapter| &chapter.enums))
        .filter(|item| item.name.ends_with("_info_t"))
        .map(property_printer);
    quote! { #(#handles)* #(#callbacks)* #(#enums)* #(#structs)* #(#properties)* }
}

fn property_printer(item: &Enum) -> TokenStream {
    let name = type_name(&item.name);
    let arms = item.enumerators().filter_map(|(enumerator, _)| {
        let constant = format_ident!("{}", enumerator.name);
        let print = match enumerator.ty.as_ref()? {
            ty if ty.base == "char" => quote!(trace::print_text(out, value.cast())),
            ty if ty.is_array => quote!(out.push_str("...")),
            ty => {
                let ty = rust_type(ty);
                quote!(value.cast::<#ty>().read_unaligned().print(out))
            }
        };
        Some(quote!(Self::#constant => #print,))
    });
    quote! {
        impl trace::Property for #name {
            unsafe fn print_value(self, value: *const ::std::ffi::c_void, out: &mut String) {
                unsafe { match self { #(#arms)* _ => {} } }
            }
        }
    }
}
