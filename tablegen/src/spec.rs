//! Reading the tables, and viewing them as one revision.

use serde::{Deserialize, Serialize};

use crate::CType;
use crate::model::{
    Callback, Chapter, Check, Enum, Enumerator, ErrorCase, Function, Handle, Param, Revision, Rule,
    Struct,
};

const REVISIONS: &str = include_str!("../tables/revisions.toml");

/// In the order of the header and the manual: a type comes before its users.
const CHAPTERS: [&str; 7] = [
    include_str!("../tables/common.toml"),
    include_str!("../tables/device.toml"),
    include_str!("../tables/queue.toml"),
    include_str!("../tables/memory.toml"),
    include_str!("../tables/program.toml"),
    include_str!("../tables/kernel.toml"),
    include_str!("../tables/graph.toml"),
];

/// All tables, for all revisions.
pub struct Spec {
    revisions: Vec<Revision>,
    chapters: Vec<Chapter>,
}

impl Spec {
    /// # Panics
    /// If a table is malformed, which fails the build.
    pub fn load() -> Self {
        #[derive(Deserialize)]
        struct RevisionTable {
            revision: Vec<Revision>,
        }
        fn parse<'a, T: Deserialize<'a>>(table: &'a str) -> T {
            toml::from_str(table).unwrap_or_else(|error| panic!("malformed table: {error}"))
        }
        let chapters = CHAPTERS.map(|table| {
            let mut chapter: Chapter = parse(table);
            chapter.functions.extend(chapter.queries.drain(..).flat_map(|query| query.functions()));
            chapter
        });
        Self { revisions: parse::<RevisionTable>(REVISIONS).revision, chapters: chapters.into() }
    }

    /// The library's own revision.
    pub fn native(&self) -> Api {
        self.api(0)
    }

    /// The revisions that compatibility libraries serve.
    pub fn compat(&self) -> impl Iterator<Item = Api> {
        (1..self.revisions.len()).map(|index| self.api(index))
    }

    fn api(&self, index: usize) -> Api {
        let revision = self.revisions[index].clone();
        let mut chapters = self.chapters.clone();
        for chapter in &mut chapters {
            chapter.constants.retain(|item| item.revisions.include(&revision));
            chapter.handles.retain(|item| item.revisions.include(&revision));
            chapter.enums.retain(|item| item.revisions.include(&revision));
            chapter.flags.retain(|item| item.revisions.include(&revision));
            chapter.structs.retain(|item| item.revisions.include(&revision));
            chapter.callbacks.retain(|item| item.revisions.include(&revision));
            chapter.functions.retain(|item| item.revisions.include(&revision));
            for item in &mut chapter.enums {
                item.values.retain(|value| value.revisions.include(&revision));
                item.additions.retain(|_| index == 0);
            }
            for function in &mut chapter.functions {
                if let Some(name) = function.renamed.get(&revision.name).cloned() {
                    (function.handler, function.name) = (Some(function.handler_name()), name);
                }
            }
        }
        Api { revision, chapters }
    }
}

/// One revision's items.
#[derive(Serialize)]
pub struct Api {
    pub revision: Revision,
    pub chapters: Vec<Chapter>,
}

/// What a type's base names.
#[derive(Clone, Copy)]
pub enum Kind<'a> {
    Handle(&'a Handle),
    Enum(&'a Enum),
    Struct(&'a Struct),
    Callback(&'a Callback),
    /// One of C's own types, or a set of flags.
    Scalar,
}

impl Api {
    /// The items of one kind, over all chapters.
    pub fn all<'a, T: 'a>(&'a self, of: fn(&Chapter) -> &Vec<T>) -> impl Iterator<Item = &'a T> {
        self.chapters.iter().flat_map(of)
    }

    pub fn functions(&self) -> impl Iterator<Item = &Function> {
        self.all(|chapter| &chapter.functions)
    }

    /// The types that `native` lacks, or whose enumerators it lacks some of.
    pub fn types_beyond(&self, native: &Api) -> Api {
        let is_new = |name: &str| matches!(native.kind(&name.into()), Kind::Scalar);
        let beyond = |chapter: &Chapter| {
            let mut own = Chapter { enums: chapter.enums.clone(), ..Chapter::default() };
            own.enums.retain(|item| {
                let differs = |value: &Enumerator| !value.revisions.include(&native.revision);
                is_new(&item.name) || item.values.iter().any(differs)
            });
            own.structs.extend(chapter.structs.iter().filter(|item| is_new(&item.name)).cloned());
            own.callbacks
                .extend(chapter.callbacks.iter().filter(|item| is_new(&item.name)).cloned());
            own
        };
        Api {
            revision: self.revision.clone(),
            chapters: self.chapters.iter().map(beyond).collect(),
        }
    }

    /// Every exported function, twins included, in the order of a revision's entry table.
    pub fn exports(&self) -> impl Iterator<Item = Function> {
        self.functions().flat_map(Function::and_twin)
    }

    /// The symbol under which the library hands this revision's entry points to its thin library.
    pub fn entry_table(&self) -> String {
        format!("offload_{}_entries", self.revision.name)
    }

    pub fn kind(&self, ty: &CType) -> Kind<'_> {
        let base = &ty.base;
        let handle = self.all(|c| &c.handles).find(|item| item.type_name() == *base);
        (handle.map(Kind::Handle))
            .or_else(|| self.all(|c| &c.enums).find(|item| item.name == *base).map(Kind::Enum))
            .or_else(|| self.all(|c| &c.structs).find(|item| item.name == *base).map(Kind::Struct))
            .or_else(|| {
                self.all(|c| &c.callbacks).find(|item| item.name == *base).map(Kind::Callback)
            })
            .unwrap_or(Kind::Scalar)
    }

    /// What a parameter is if it is passed by value.
    pub fn value_kind(&self, param: &Param) -> Option<Kind<'_>> {
        (!param.ty.is_pointer()).then(|| self.kind(&param.ty))
    }

    /// The entry point's checks in their order: values, null handles, null pointers.
    pub fn checks(&self, function: &Function) -> Vec<Check> {
        let check = |code: &str, rule: Rule| Check { code: code.into(), rule };
        let required = || function.params.iter().filter(|param| !param.optional);
        let sizes = required()
            .filter(|param| param.nonzero)
            .map(|param| check("INVALID_SIZE", Rule::Nonzero(param.name.clone())));
        let handles = required()
            .filter(|param| matches!(self.value_kind(param), Some(Kind::Handle(_))))
            .map(|param| check("INVALID_NULL_HANDLE", Rule::NotNull(param.name.clone())));
        let pointers = required()
            .filter(|param| matches!(self.value_kind(param), None | Some(Kind::Callback(_))))
            .map(|param| check("INVALID_NULL_POINTER", Rule::NotNull(param.name.clone())));
        sizes.chain(function.checks.iter().cloned()).chain(handles).chain(pointers).collect()
    }

    /// Every documented way in which a function fails.
    pub fn errors(&self, function: &Function) -> Vec<ErrorCase> {
        let checked = self.checks(function).into_iter().map(|Check { code, rule }| {
            let mut when = rule.violation(str::to_owned) + ".";
            when[..1].make_ascii_uppercase();
            ErrorCase { code, when }
        });
        let implied = function.params.iter().filter_map(|param| {
            let (code, problem) = match self.value_kind(param)? {
                Kind::Handle(handle) => (handle.stale.clone()?, format!("no live {}", handle.name)),
                Kind::Enum(_) => ("INVALID_ENUMERATION".into(), "unknown".into()),
                _ => return None,
            };
            Some(ErrorCase { code, when: format!("{} is {problem}.", param.name) })
        });
        checked.chain(implied).chain(function.errors.iter().cloned()).collect()
    }
}
