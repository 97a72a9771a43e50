//! The items of the tables. Serialised, they are also the description for binding authors.

use std::collections::BTreeMap;

use heck::ToSnakeCase;
use serde::{Deserialize, Serialize, Serializer};

use crate::CType;

/// Added enumerators start here, clear of those that LLVM may add.
const FIRST_ADDITION: u32 = 0x1000;

#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Revision {
    pub name: String,
    pub soname: String,
    pub version_node: String,
}

/// The revisions that have an item; none named means all.
#[derive(Clone, Debug, Default, Deserialize)]
pub struct Revisions(Vec<String>);

impl Revisions {
    pub fn include(&self, revision: &Revision) -> bool {
        self.0.is_empty() || self.0.contains(&revision.name)
    }
}

/// One file of the tables, and one chapter of the manual.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(deny_unknown_fields, default)]
pub struct Chapter {
    pub title: String,
    #[serde(rename(deserialize = "constant"))]
    pub constants: Vec<Constant>,
    #[serde(rename(deserialize = "handle"))]
    pub handles: Vec<Handle>,
    #[serde(rename(deserialize = "enum"))]
    pub enums: Vec<Enum>,
    pub flags: Vec<Flags>,
    #[serde(rename(deserialize = "struct"))]
    pub structs: Vec<Struct>,
    #[serde(rename(deserialize = "callback"))]
    pub callbacks: Vec<Callback>,
    #[serde(rename(deserialize = "function"))]
    pub functions: Vec<Function>,
    #[serde(rename = "query", skip_serializing)]
    pub(crate) queries: Vec<crate::query::Query>,
}

#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Constant {
    pub name: String,
    pub value: String,
    pub doc: String,
    #[serde(default, skip_serializing)]
    pub revisions: Revisions,
}

#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Handle {
    /// The noun in `ol_NOUN_handle_t`.
    pub name: String,
    pub doc: String,
    /// The error code for a handle that is not a live one of this type.
    pub stale: Option<String>,
    #[serde(default, skip_serializing)]
    pub revisions: Revisions,
}

impl Handle {
    pub fn type_name(&self) -> String {
        format!("ol_{}_handle_t", self.name)
    }
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Enum {
    pub name: String,
    pub doc: String,
    /// The values count 1, 2, 4 instead of 0, 1, 2.
    #[serde(default)]
    pub bits: bool,
    pub values: Vec<Enumerator>,
    /// Values that only the library's own revision has.
    #[serde(default)]
    pub additions: Vec<Enumerator>,
    #[serde(default)]
    pub revisions: Revisions,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Enumerator {
    pub name: String,
    pub doc: String,
    /// The type of the value that this enumerator selects.
    #[serde(rename = "type")]
    pub ty: Option<CType>,
    #[serde(default)]
    pub revisions: Revisions,
}

impl Enum {
    /// The C name of the enumerator that the table calls `short`.
    pub fn c_name(&self, short: &str) -> String {
        format!("{}_{short}", self.name.trim_end_matches("_t").to_uppercase())
    }

    pub fn enumerators(&self) -> impl Iterator<Item = (&Enumerator, u32)> {
        let values = self.values.iter().zip((0..).map(|position| self.value_at(position)));
        values.chain(self.additions.iter().zip(FIRST_ADDITION..))
    }

    /// The value of the `_LAST` enumerator, which additions leave alone.
    pub fn last(&self) -> u32 {
        self.value_at(self.values.len() as u32)
    }

    fn value_at(&self, position: u32) -> u32 {
        if self.bits { 1 << position } else { position }
    }
}

impl Serialize for Enum {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let values: Vec<_> = self
            .enumerators()
            .map(|(Enumerator { name, doc, ty, .. }, value)| {
                serde_json::json!({ "name": self.c_name(name), "value": value, "type": ty, "doc": doc })
            })
            .collect();
        serde_json::json!({ "name": self.name, "doc": self.doc, "values": values })
            .serialize(serializer)
    }
}

/// A `uint32_t` of bits.
#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Flags {
    pub name: String,
    pub doc: String,
    #[serde(default, skip_serializing)]
    pub revisions: Revisions,
}

#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Struct {
    pub name: String,
    pub doc: String,
    pub fields: Vec<Field>,
    #[serde(default, skip_serializing)]
    pub revisions: Revisions,
}

#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Field {
    pub name: String,
    #[serde(rename = "type")]
    pub ty: CType,
    pub doc: String,
}

#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Callback {
    pub name: String,
    pub doc: String,
    pub returns: Option<CType>,
    pub params: Vec<Field>,
    #[serde(default, skip_serializing)]
    pub revisions: Revisions,
}

#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Function {
    pub name: String,
    pub doc: String,
    #[serde(default)]
    pub details: Vec<String>,
    #[serde(default)]
    pub params: Vec<Param>,
    /// Conditions on values, which the entry point tests before it tests for nulls.
    #[serde(default)]
    pub checks: Vec<Check>,
    /// Conditions that the runtime tests.
    #[serde(default)]
    pub errors: Vec<ErrorCase>,
    #[serde(default = "yes", skip_serializing)]
    pub needs_init: bool,
    /// The Rust function behind it, if that is not its name in snake case.
    #[serde(skip_serializing)]
    pub handler: Option<String>,
    /// In a compatibility library: the function of `drop_in` that runs after a success, and the
    /// parameters that it gets.
    #[serde(default, skip_serializing)]
    pub drop_in: Vec<String>,
    /// What other revisions call it.
    #[serde(default, skip_serializing)]
    pub renamed: BTreeMap<String, String>,
    #[serde(default, skip_serializing)]
    pub revisions: Revisions,
    #[serde(skip)]
    pub role: Role,
}

fn yes() -> bool {
    true
}

/// How a handler's result reaches the caller.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Role {
    /// Through the `out` parameters.
    #[default]
    Plain,
    /// As a property's bytes.
    QueryValue,
    /// As the count of those bytes.
    QuerySize,
}

impl Function {
    /// `olGetSymbol` gives `get_symbol`.
    pub fn snake_name(&self) -> String {
        self.name["ol".len()..].replace("2D", "_2d").to_snake_case()
    }

    pub fn handler_name(&self) -> String {
        self.handler.clone().unwrap_or_else(|| self.snake_name())
    }

    /// The twin that takes a code location as well.
    pub fn with_code_location(&self) -> Self {
        let mut twin = self.clone();
        twin.name += "WithCodeLoc";
        twin.params.push(Param {
            optional: true,
            ..Param::new("CodeLocation", "ol_code_location_t *", "Where the call comes from.")
        });
        twin
    }

    pub fn and_twin(&self) -> [Self; 2] {
        [self.clone(), self.with_code_location()]
    }
}

#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Param {
    pub name: String,
    #[serde(rename = "type")]
    pub ty: CType,
    pub doc: String,
    /// It is written on success.
    #[serde(default, skip_serializing_if = "is_false")]
    pub out: bool,
    /// It may be null.
    #[serde(default, skip_serializing_if = "is_false")]
    pub optional: bool,
    /// Zero is `INVALID_SIZE`.
    #[serde(default, skip_serializing_if = "is_false")]
    pub nonzero: bool,
    /// It points to as many elements, or bytes, as this parameter says.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub length: Option<String>,
    /// What it points to tells its own length: a list with a sentinel, or a struct with its size.
    #[serde(default, skip_serializing_if = "is_false")]
    pub terminated: bool,
}

fn is_false(value: &bool) -> bool {
    !value
}

impl Param {
    pub(crate) fn new(name: &str, ty: &str, doc: &str) -> Self {
        Self {
            name: name.into(),
            ty: ty.into(),
            doc: doc.into(),
            out: false,
            optional: false,
            nonzero: false,
            length: None,
            terminated: false,
        }
    }
}

#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Check {
    pub code: String,
    #[serde(flatten)]
    pub rule: Rule,
}

/// What must hold of the named parameters.
#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Rule {
    Nonzero(String),
    NotNull(String),
    PowerOfTwo(String),
    /// The first is a multiple of the second.
    Multiple(String, String),
    /// The pointer is not null unless the count is zero.
    PresentIfCounted(String, String),
    BothOrNeither(String, String),
}

impl Rule {
    /// The broken rule as a clause, with `show` applied to each parameter whose value matters.
    pub fn violation(&self, show: impl Fn(&str) -> String) -> String {
        match self {
            Self::Nonzero(size) => format!("{size} is 0"),
            Self::NotNull(pointer) => format!("{pointer} is null"),
            Self::PowerOfTwo(value) => format!("{} is not a power of two", show(value)),
            Self::Multiple(size, unit) => {
                format!("{} is not a multiple of {}", show(size), show(unit))
            }
            Self::PresentIfCounted(pointer, count) => {
                format!("{pointer} is null although {} is not 0", show(count))
            }
            Self::BothOrNeither(first, second) => {
                format!("just one of {first} and {second} is null")
            }
        }
    }
}

#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct ErrorCase {
    pub code: String,
    pub when: String,
}
