//! Holds each of the adapter's declarations against Intel's ur_api.h.
//!
//! The Rust types that they use are also made C++ types, so the compiler can compare them.

use std::fs;
use std::process::Command;

use offload_test_support::{Outcome, output_of, tool};

use crate::rig::{WORK, dpcpp};

/// `alike` ignores `const`, takes an enum for its integer where the adapter does, and lets
/// `Pointer` and `Ignored` stand for any pointer.
const PRELUDE: &str = "
    #include <type_traits>
    #include <ur_api.h>
    using u8 = uint8_t; using u32 = uint32_t; using u64 = uint64_t; using i32 = int32_t;
    using usize = size_t; using Native = ur_native_handle_t; using Text = char *;
    struct Any; using Pointer = Any *; using Ignored = Any *;
    template <class T> using In = T *;
    template <class T> using Out = T *;
    template <class T> using Handle = T *;
    using Adapter = ur_adapter_handle_t_; using Platform = ur_platform_handle_t_;
    using Device = ur_device_handle_t_; using Context = ur_context_handle_t_;
    using Buffer = ur_mem_handle_t_; using Queue = ur_queue_handle_t_;
    using Event = ur_event_handle_t_; using Program = ur_program_handle_t_;
    using Kernel = ur_kernel_handle_t_; using CommandBuffer = ur_exp_command_buffer_handle_t_;
    using CommandHandle = ur_exp_command_buffer_command_handle_t_;
    using Deleter = void (*)(void *); using NativeCommand = void (*)(Queue *, void *);
    using Logger = void (*)(ur_logger_level_t, const char *, void *);

    template <class Ours, class Theirs> constexpr bool alike() {
      using T = std::remove_const_t<Theirs>;
      if constexpr (std::is_same_v<Ours, Any *>) return std::is_pointer_v<T>;
      else if constexpr (std::is_pointer_v<Ours> && std::is_pointer_v<T>)
        return alike<std::remove_pointer_t<Ours>, std::remove_pointer_t<T>>();
      else if constexpr (std::is_enum_v<Ours> && std::is_same_v<T, u32>) return true;
      else if constexpr (std::is_enum_v<T> && std::is_same_v<Ours, u32>) return sizeof(T) == 4;
      else return std::is_same_v<Ours, T>;
    }
    template <class... Ours, class... Theirs>
    constexpr bool takes(void (*)(Ours...), ur_result_t (*)(Theirs...)) {
      return (alike<Ours, Theirs>() && ...);
    }
    template <class Ours, class Theirs> constexpr bool fits() {
      return std::is_union_v<Theirs> ? sizeof(Ours) == sizeof(Theirs) && alignof(Ours) == alignof(Theirs)
                                     : alike<Ours, Theirs>();
    }\n";

macro_rules! values {
    ($($name:ident = $c_type:ident, $prefix:ident { $($value:ident = $number:expr,)* })*) => {
        [$(
            format!("using {} = {};", stringify!($name), stringify!($c_type)),
            format!("static_assert(sizeof({}) == 4);", stringify!($c_type)),
            $(format!(
                "static_assert({}_{} == {});",
                stringify!($prefix), stringify!($value).trim_start_matches('_'), $number
            ),)*
        )*].join("\n")
    };
}

/// `repr(C)` lays out the same fields as C does.
macro_rules! structs {
    ($($name:ident = $c_type:ident { $($field:ident: $type:ty,)* })*) => {
        [$({
            let (name, theirs) = (stringify!($name), stringify!($c_type));
            let (mut fields, mut checks) = (String::new(), String::new());
            $(
                let field = stringify!($field).trim_start_matches("r#");
                let kind = stringify!($type).replace("[u64; 2]", "std::type_identity_t<u64[2]>");
                fields += &format!("{kind} {field};");
                checks += &format!(
                    "static_assert(offsetof(Our{name}, {field}) == offsetof({theirs}, {field}));
                     static_assert(fits<{kind}, decltype({theirs}::{field})>());\n"
                );
            )*
            format!(
                "using {name} = {theirs}; struct Our{name} {{ {fields} }};
                 static_assert(sizeof(Our{name}) == sizeof({theirs}));\n{checks}"
            )
        }),*].join("\n")
    };
}

macro_rules! functions {
    ($($name:ident($($parameter:ident: $type:ty),* $(; $ending:ident $_:ident)?) => $body:expr;)*) => {
        [$({
            let types = [$(stringify!($type),)* $(ending(stringify!($ending)),)?].join(", ");
            format!("static_assert(takes((void (*)({types}))0, {}));", stringify!($name))
        }),*].join("\n")
    };
}

/// The parameters that src/ur/mod.rs adds.
fn ending(name: &str) -> &'static str {
    match name {
        "answer" => "usize, Pointer, Out<usize>",
        "ordered" => "u32, In<Handle<Event>>, Out<Handle<Event>>",
        _ => "u32, In<u32>, u32, Ignored, Out<u32>, Out<Handle<Event>>, Out<Handle<CommandHandle>>",
    }
}

macro_rules! tables {
    ($($getter:ident { $($name:ident $(($lack:ident))?,)* })*) => {
        const TABLES: &[(&str, &[&str])] = &[$((stringify!($getter), &[$(stringify!($name)),*])),*];
    };
}

include!("../../src/ur/declared/tables.rs");

fn published(functions: &'static [&str]) -> impl Iterator<Item = &'static str> {
    functions.iter().copied().filter(|&name| name != "unpublished")
}

/// What a loader exports for these tables.
pub fn table_names() -> Vec<&'static str> {
    TABLES.iter().flat_map(|&(getter, functions)| published(functions).chain([getter])).collect()
}

pub fn declarations_match_the_header() -> Outcome {
    let source = [
        PRELUDE.into(),
        include!("../../src/ur/declared/values.rs"),
        include!("../../src/ur/declared/structs.rs"),
        include!("../../src/ur/declared/objects.rs"),
        include!("../../src/ur/declared/code.rs"),
        include!("../../src/ur/declared/commands.rs"),
        // The runtime's bits for float and double are passed on as they are.
        "#include <offload/OffloadAPI.h>".into(),
        "CORRECTLY_ROUNDED_DIVIDE_SQRT ROUND_TO_NEAREST ROUND_TO_ZERO ROUND_TO_INF INF_NAN DENORM FMA"
            .split(' ')
            .map(|bit| format!("_DEVICE_FP_CAPABILITY_FLAG_{bit}"))
            .map(|name| format!("static_assert(+UR{name} == +OL{name});\n"))
            .collect(),
    ];
    let (include, file) = (dpcpp("include")?, WORK.join("layout.cpp"));
    fs::write(&file, source.join("\n"))?;
    let mut compiler = Command::new(tool("c++")?);
    compiler.args(["-std=c++20", "-fsyntax-only", "-idirafter"]).arg(include).arg(file);
    output_of(compiler.arg(concat!("-I", env!("CARGO_MANIFEST_DIR"), "/../../offload-api/include")))
        .map(drop)
}

/// Intel ships no ur_ddi.h, but lists the functions in its order. A function is in the table that
/// its name starts with, and one that ends in `Exp` in a table of that ending. The
/// adapter itself compares the tables' sizes with the loader's, whenever it is loaded.
pub fn tables_match_the_list_of_functions() -> Outcome {
    let list = fs::read_to_string(dpcpp("include/ur_api_funcs.def")?)?;
    let theirs = list.lines().filter_map(|line| line.strip_prefix("_UR_API(")?.strip_suffix(')'));
    let theirs = theirs.filter(|&it| !it.starts_with("urLoader") && it != "urDeviceGetSelected");
    let ours = TABLES.iter().flat_map(|(_, functions)| published(functions));
    assert_eq!(Vec::from_iter(ours), Vec::from_iter(theirs));
    for (getter, functions) in TABLES {
        let table = &getter["urGet".len()..getter.len() - "ProcAddrTable".len()];
        for function in published(functions) {
            assert!(function[2..].starts_with(table.trim_end_matches("Exp")), "{function}");
            assert_eq!(function.ends_with("Exp"), table.ends_with("Exp"), "{function}");
        }
    }
    Ok(())
}
