//! The `olGet*Info` and `olGet*InfoSize` pairs, which differ only in what they ask about.

use serde::Deserialize;

use crate::model::{ErrorCase, Function, Param, Revisions, Role};

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Query {
    name: String,
    subject: Param,
    /// The enum of what can be asked.
    properties: String,
    handler: Option<String>,
    #[serde(default)]
    errors: Vec<ErrorCase>,
    #[serde(default)]
    revisions: Revisions,
}

impl Query {
    pub(crate) fn functions(self) -> [Function; 2] {
        let Self { name, subject, properties, handler, errors, revisions } = self;
        let mut value = Function {
            doc: format!("Reads one of the properties in {properties}."),
            details: Vec::new(),
            params: vec![subject, Param::new("PropName", &properties, "The property.")],
            checks: Vec::new(),
            errors,
            needs_init: true,
            handler,
            drop_in: Vec::new(),
            renamed: Default::default(),
            revisions,
            role: Role::QueryValue,
            name,
        };

        let mut size = value.clone();
        size.name += "Size";
        size.doc = format!("Tells how many bytes {} writes, a text's NUL included.", value.name);
        size.handler = Some(value.handler_name());
        size.role = Role::QuerySize;
        size.params.push(Param { out: true, ..Param::new("PropSizeRet", "size_t *", "Bytes.") });

        value.params.extend([
            Param { nonzero: true, ..Param::new("PropSize", "size_t", "Bytes at PropValue.") },
            Param {
                out: true,
                ..Param::new("PropValue", "void *", "The value. Bytes past it stay untouched.")
            },
        ]);
        value.errors.push(ErrorCase {
            code: "INVALID_SIZE".into(),
            when: "The value is larger than PropSize. Nothing is written.".into(),
        });
        [value, size]
    }
}
