//! Finds the functions and variables in IR that LLVM printed, where each starts a line.

pub(crate) struct Symbol<'a> {
    /// Without its `@`, and in quotes if IR needs them.
    pub name: &'a str,
    pub is_defined: bool,
    pub is_constant: bool,
    /// The linkage and other words that come before the type.
    qualifiers: &'a str,
}

pub(crate) fn of(module: &str) -> impl Iterator<Item = Symbol<'_>> {
    module.lines().filter_map(Symbol::parse)
}

/// The names that a module uses and leaves to others to define.
pub(crate) fn undefined(module: &str) -> impl Iterator<Item = &str> {
    of(module).filter(|symbol| !symbol.is_defined).map(|symbol| symbol.name)
}

impl<'a> Symbol<'a> {
    pub fn parse(line: &'a str) -> Option<Self> {
        if let Some(rest) = line.strip_prefix('@') {
            let (name, rest) = split_name(rest)?;
            let kinds = [" global ", " constant ", " alias ", " ifunc "];
            let qualifiers = &rest[..kinds.iter().filter_map(|kind| rest.find(kind)).min()?];
            let is_defined =
                !qualifiers.split(' ').any(|it| matches!(it, "external" | "extern_weak"));
            let is_constant = rest[qualifiers.len()..].starts_with(" constant ");
            return Some(Self { name, is_defined, is_constant, qualifiers });
        }
        let (keyword, rest) = line.split_once(' ')?;
        if !matches!(keyword, "define" | "declare") {
            return None;
        }
        let (qualifiers, rest) = rest.split_once('@')?;
        Some(Self {
            name: split_name(rest)?.0,
            is_defined: keyword == "define",
            is_constant: false,
            qualifiers,
        })
    }

    pub fn has(&self, qualifier: &str) -> bool {
        self.qualifiers.split(' ').any(|word| word == qualifier)
    }

    /// Whether other modules cannot name it.
    pub fn is_local(&self) -> bool {
        self.has("private") || self.has("internal")
    }

    /// Whether no other module may define the name too.
    pub fn is_sole_definition(&self) -> bool {
        const SHARING: [&str; 7] = [
            "available_externally",
            "linkonce",
            "linkonce_odr",
            "weak",
            "weak_odr",
            "common",
            "appending",
        ];
        self.is_defined && !self.is_local() && !SHARING.iter().any(|linkage| self.has(linkage))
    }
}

/// Splits what follows an `@` into the name and the rest.
pub(crate) fn split_name(text: &str) -> Option<(&str, &str)> {
    let end = match text.strip_prefix('"') {
        Some(quoted) => quoted.find('"')? + 2,
        None => text.find([' ', '('])?,
    };
    Some(text.split_at(end))
}
