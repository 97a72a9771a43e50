//! Which functions and variables of a module refer to which, however little of them is understood.

use std::collections::{HashMap, HashSet, VecDeque};

use super::spins;
use crate::cpu::lockstep::{Callees, Effect, is_math};
use crate::cpu::{dialect, outline};
use crate::ir::{self, Result, Token};

/// They wait for nothing that another work-item holds, though LLVM does not say so of them.
const INDEPENDENT: &[&str] = &[
    "__offload_tell",
    "__offload_trap",
    "__offload_is_shared",
    "__offload_is_private",
    "abort",
    "free",
    "malloc",
    "printf",
    "putchar",
    "puts",
];

const ERRNO: &str = "__errno_location";

pub struct Symbols<'a> {
    symbols: HashMap<String, Symbol<'a>>,
    /// The names, as the module lists them.
    order: Vec<String>,
    /// The text of each group of attributes, by its `#N`.
    groups: HashMap<&'a str, &'a str>,
    /// All that a call through a pointer may lead to.
    anywhere: HashSet<String>,
}

struct Symbol<'a> {
    /// Its first line.
    heading: &'a str,
    /// With the `@`.
    spelling: &'a str,
    uses: Vec<String>,
    listens: bool,
}

/// The name that a function or variable of a module has, and how that is spelled.
pub fn name_of(item: &str) -> Option<(String, &str)> {
    let is_symbol = ["@", "define ", "declare "].iter().any(|start| item.starts_with(start));
    let mut tokens = ir::spanned(item).take_while(|_| is_symbol);
    tokens.find_map(|(token, span)| Some((token.global()?.to_owned(), &item[span])))
}

impl<'a> Symbols<'a> {
    pub fn new(text: &'a str) -> Self {
        let mut this = Self {
            symbols: HashMap::new(),
            order: Vec::new(),
            groups: HashMap::new(),
            anywhere: HashSet::new(),
        };
        let mut address_taken = Vec::new();
        for item in ir::items(text) {
            let group = item.strip_prefix("attributes ").and_then(|it| it.split_once(" = { "));
            this.groups
                .extend(group.map(|(number, rest)| (number, rest.trim_end_matches(['}', '\n']))));
            let Some((name, spelling)) = name_of(item) else { continue };
            // These lists and the outlines are not read by kernels.
            let is_record = name.ends_with(".used") && name.starts_with("llvm.")
                || name.contains(outline::VARIABLE);
            let mut uses = Vec::new();
            for line in item.lines().filter(|line| line.contains('@')) {
                for (token, span) in ir::spanned(line) {
                    let Token::Global(used) = token else { continue };
                    let is_name = uses.is_empty();
                    if !is_name && !is_record && !line[span.end..].starts_with('(') {
                        address_taken.push(used.clone());
                    }
                    uses.push(used);
                }
            }
            let heading = item.lines().next().unwrap_or_default();
            let (uses, listens) = (uses.split_off(1), spins::has_listener(item));
            this.symbols.insert(name.clone(), Symbol { heading, spelling, uses, listens });
            this.order.push(name);
        }
        let functions =
            address_taken.iter().map(String::as_str).filter(|name| this.is_function(name));
        this.anywhere = this.reached_from(functions).map(String::from).collect();
        this
    }

    /// The roots and all that they refer to, the nearest first.
    pub fn reached_from<'s>(
        &'s self,
        roots: impl IntoIterator<Item = &'s str>,
    ) -> impl Iterator<Item = &'s str> {
        let mut pending: VecDeque<_> = roots.into_iter().collect();
        let mut seen: HashSet<_> = pending.iter().copied().collect();
        std::iter::from_fn(move || {
            let name = pending.pop_front()?;
            let uses = self.symbols.get(name).into_iter().flat_map(|symbol| &symbol.uses);
            pending.extend(uses.map(String::as_str).filter(|used| seen.insert(used)));
            Some(name)
        })
    }

    /// All that refers to one of some symbols, through any number of others.
    pub fn reaching(&self, is_sought: impl Fn(&str) -> bool) -> HashSet<&str> {
        let mut users = HashMap::<_, Vec<_>>::new();
        for (name, symbol) in &self.symbols {
            symbol
                .uses
                .iter()
                .for_each(|used| users.entry(used.as_str()).or_default().push(name.as_str()));
        }
        let mut pending: Vec<_> =
            self.order.iter().map(String::as_str).filter(|name| is_sought(name)).collect();
        let mut found = HashSet::new();
        while let Some(name) = pending.pop() {
            pending
                .extend(users.get(name).into_iter().flatten().filter(|&&user| found.insert(user)));
        }
        found
    }

    pub fn users_of(&self, used: &str) -> impl Iterator<Item = &str> {
        let uses = move |name: &&String| self.symbols[*name].uses.iter().any(|it| it == used);
        self.order.iter().filter(uses).map(String::as_str)
    }

    pub fn may_use_anywhere(&self, is_sought: impl Fn(&str) -> bool) -> bool {
        self.anywhere.iter().any(|name| is_sought(name))
    }

    /// Whether a call of a function may lead to one of some symbols, also through a pointer.
    pub fn may_reach(&self, function: &str, is_sought: impl Fn(&str) -> bool) -> bool {
        self.reached_from([function]).any(&is_sought) || self.may_use_anywhere(is_sought)
    }

    /// Whether a function's own instructions may tell it what other work-items have done meanwhile.
    pub fn listens(&self, name: &str) -> bool {
        self.symbols.get(name).is_some_and(|symbol| symbol.listens)
    }

    pub fn may_call_listener(&self, name: &str) -> bool {
        !self.heading(name).starts_with("declare ") && self.may_reach(name, |it| self.listens(it))
    }

    fn heading(&self, name: &str) -> &'a str {
        self.symbols.get(name).map_or("", |symbol| symbol.heading)
    }

    fn has_word(&self, name: &str, word: &str) -> bool {
        ir::spanned(self.heading(name)).any(|(token, _)| token == Token::Word(word))
    }

    fn is_function(&self, name: &str) -> bool {
        !self.heading(name).starts_with('@') || self.has_word(name, "alias")
    }

    pub fn is_thread_local(&self, name: &str) -> bool {
        self.has_word(name, "thread_local")
    }

    pub fn spelling(&self, name: &str) -> &'a str {
        self.symbols[name].spelling
    }

    /// The metadata that describes a function to a debugger.
    pub fn subprogram(&self, name: &str) -> Option<&'a str> {
        self.heading(name).rsplit_once(" !dbg ")?.1.split(' ').next()
    }

    /// A function's `#N`, and the attributes that it stands for.
    pub fn attributes(&self, name: &str) -> Option<(&'a str, &'a str)> {
        let (&number, &text) =
            ir::spanned(self.heading(name)).find_map(|(token, _)| match token {
                Token::Word(word) => self.groups.get_key_value(word),
                _ => None,
            })?;
        Some((number, text))
    }
}

impl Callees for Symbols<'_> {
    fn effect(&self, name: &str) -> Result<Effect> {
        let attributes = self.attributes(name).map_or("", |(_, text)| text);
        let has = |attribute| attributes.split(' ').any(|it| it == attribute);
        let is_defined = !self.heading(name).starts_with("declare ");
        // Metadata among the arguments ties a call to the floating-point environment or a register.
        if name.starts_with("llvm.stack") || has("returns_twice") || self.has_word(name, "metadata")
        {
            return Err(format!("calls '{name}'"));
        } else if self.reached_from([name]).any(|it| it == ERRNO) {
            return Err("uses errno, of which a group has only one".into());
        } else if !is_defined && (has("memory(none)") || is_math(name)) {
            return Ok(Effect::None);
        } else if name.starts_with("llvm.")
            || !is_defined && (has("nocallback") || INDEPENDENT.contains(&name))
        {
            return Ok(Effect::Independent);
        }
        if self.may_reach(name, |it| dialect::WAITS.contains(&it)) {
            Err(format!(
                "calls '{name}', which is not inlined and may come to a barrier or lane operation"
            ))
        } else if self.may_reach(name, |it| it == dialect::EXIT) {
            Err(format!("calls '{name}', which is not inlined and may end the work-item"))
        } else if self.may_reach(name, dialect::is_query) {
            // LLVM is told that the answers never change, so it would ask once for all lanes.
            Err(format!("calls '{name}', which is not inlined and may ask which work-item it is"))
        } else if self.may_reach(name, |it| it == dialect::SPIN) {
            Err(format!("calls '{name}', which has a loop that may wait for another work-item"))
        } else if has("nosync") && !self.may_call_listener(name) {
            Ok(Effect::Independent)
        } else {
            Ok(Effect::MayWait)
        }
    }
}
