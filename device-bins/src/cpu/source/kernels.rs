//! Gives each kernel an entry, which include/cpu/offload/entry.h builds from its body.

use std::collections::{HashMap, HashSet};
use std::fmt::Write;
use std::ops::Range;

use super::functions::{Function, KERNEL_MARK};
use super::tokens::{Refusal, Tokens};
use crate::Language;

const BOUNDS_MARK: &str = "__offload_bounds_mark";

/// A kernel's definition in the source.
pub struct Definition {
    /// Its own among those of all sources.
    pub number: usize,
    function: Function,
    body: Range<usize>,
    /// An expression for its launch bound, or for 0.
    most_items: String,
}

/// Finds the definitions, and makes the edits that do not depend on how they run. They are numbered
/// from `first`.
pub fn prepare(
    tokens: &mut Tokens,
    functions: &[Function],
    first: usize,
) -> Result<Vec<Definition>, Refusal> {
    let marks: HashSet<_> = functions.iter().filter_map(|function| function.kernel_mark).collect();
    for index in 0..tokens.len() {
        if tokens.at(index) == KERNEL_MARK {
            if !marks.contains(&index) {
                return Err(tokens.refuse(index, "__gpu_kernel applies to functions only"));
            }
            tokens.replace(index, "");
        }
    }
    let (mut definitions, mut announced, mut bounds) = (Vec::new(), HashSet::new(), HashMap::new());
    for function in functions {
        let signature = (tokens.at(function.name), function.split_parameters(tokens).len());
        let bound = take_bound(tokens, function);
        let Some(body) = function.body.clone() else {
            announced.extend(function.kernel_mark.map(|_| signature));
            bounds.extend(bound.map(|bound| (signature, bound)));
            continue;
        };
        if function.kernel_mark.is_none() && !announced.contains(&signature) {
            continue;
        }
        if !tokens.contains(function.start..function.name, &["void", "auto", "enable_if_t", "type"])
            || tokens.before(function.name) == "*"
        {
            return Err(tokens.refuse(function.name, "a kernel must return void"));
        }
        if let Some(mark) = function.kernel_mark.filter(|&mark| mark < function.name) {
            tokens.replace(mark, "__attribute__((__used__, __noinline__))");
        }
        let most_items = bound.or_else(|| bounds.remove(&signature)).unwrap_or("0".into());
        let number = first + definitions.len();
        definitions.push(Definition { number, function: function.clone(), body, most_items });
    }
    Ok(definitions)
}

/// Removes a declaration's `__gpu_launch_bounds`, and returns its operand.
fn take_bound(tokens: &mut Tokens, function: &Function) -> Option<String> {
    let mark = (function.start..function.name).find(|&at| tokens.at(at) == BOUNDS_MARK)?;
    let end = tokens.skip(mark + 1);
    let bound = tokens.copy(mark + 1..end);
    (mark..end).for_each(|at| tokens.replace(at, ""));
    Some(bound)
}

/// On stacks, other work-items write through a pointer during a call that `restrict` says is the
/// only one to use it. The `spared` kernels do not run so, but any helper may.
pub fn drop_restrict<'a>(
    tokens: &mut Tokens,
    spared: impl Iterator<Item = &'a Definition>,
    language: Language,
) {
    let spared: HashSet<_> = spared.flat_map(|it| it.function.start..it.body.end).collect();
    for index in (0..tokens.len()).filter(|index| !spared.contains(index)) {
        let word = tokens.at(index);
        let is_restrict = matches!(word, "__restrict" | "__restrict__")
            || (word == "restrict" && language == Language::C);
        // Within a type it promises nothing to the compilers, and is part of mangled names.
        if is_restrict && !matches!(tokens.at(index + 1), "*" | "&") && !tokens.is_system(index) {
            tokens.replace(index, "");
        }
    }
}

impl Definition {
    pub fn add_entry(&self, tokens: &mut Tokens, language: Language, on_stacks: bool) {
        self.replace_names(tokens, language);
        let (open, close) = match language {
            Language::Cxx => self.cxx_entry(tokens, on_stacks),
            _ => self.c_entry(tokens, on_stacks),
        };
        tokens.insert_before(self.body.start - 1, &open);
        tokens.insert_after(self.body.end, &close);
    }

    /// The body becomes a function that follows the kernel's.
    fn c_entry(&self, tokens: &mut Tokens, on_stacks: bool) -> (String, String) {
        let Self { number, most_items, .. } = self;
        let prefix = format!("__offload_{number}_");
        let declared = tokens.copy(self.function.parameters.clone());
        let [mut types, mut members, mut layout] = [const { String::new() }; 3];
        let mut arguments = Vec::new();
        let mut end = "0".to_owned();
        let parameters = self.function.split_parameters(tokens);
        for (position, parameter) in parameters.iter().enumerate() {
            let member = format!("{prefix}{position}");
            let offset = format!("__builtin_offsetof(struct {prefix}, {member})");
            let size = format!("sizeof(((struct {prefix} *)0)->{member})");
            let _ = write!(types, "typedef {};", c_typedef(tokens, parameter.clone(), &member));
            // The comma turns a typedef of an array into a pointer, as in a parameter list.
            let _ = write!(members, "__typeof__((void)0, *({member} *)0) {member};");
            arguments.push(format!("((const struct {prefix} *)__a)->{member}"));
            let _ = write!(layout, "{offset}, {size},");
            end = format!("({offset} + {size})");
        }
        let (arguments, count) = (arguments.join(", "), parameters.len());
        let on_stacks = u8::from(on_stacks);
        let open = format!(
            "{{ extern const struct {prefix}described {prefix}_offload_described; \
                __offload_called_directly(&{prefix}_offload_described); }} \
             static __OFFLOAD_BODY void {prefix}body({declared})"
        );
        let close = format!(
            "{types} struct {prefix} {{ {members} char __end; }}; \
             static inline void {prefix}call(const void *__a) \
                {{ {prefix}body({arguments}); }} \
             __OFFLOAD_FUNCTIONS({prefix}, {prefix}call, {end}, __alignof__(struct {prefix}), \
                {on_stacks}) \
             const struct {prefix}described {prefix}_offload_described = {{ \
                {{ __OFFLOAD_START({prefix}, {prefix}call), {number}, {most_items}, \
                   __alignof__(struct {prefix}), {count} }}, {{ {layout} 0 }} }};"
        );
        let described = format!(
            "struct {prefix}described {{ struct __offload_outline __outline; \
                __offload_u64 __parameters[2 * {count} + 1]; }};"
        );
        tokens.insert_before(self.function.start, &described);
        (open, close)
    }

    /// The body becomes a member of a class within the kernel's function.
    fn cxx_entry(&self, tokens: &mut Tokens, on_stacks: bool) -> (String, String) {
        let Self { number, most_items, .. } = self;
        let declared = tokens.copy(self.function.parameters.clone());
        let open = format!(
            "{{ [[gnu::unused]] static const char *const __offload_name = __func__, \
                   *const __offload_pretty_name = __PRETTY_FUNCTION__; \
                struct __offload_kernel {{ \
                   enum {{ __offload_definition = {number}, __offload_most_items = {most_items}, \
                           __offload_on_stacks = {on_stacks} }}; \
                   static __OFFLOAD_BODY void __offload_body({declared})"
        );
        let close = "}; __offload_called_directly(\
                        __offload_describe<__offload_kernel>(__offload_kernel::__offload_body)); }";
        (open, close.into())
    }

    /// The body must still report the kernel's name as its own.
    fn names(&self, tokens: &Tokens, language: Language) -> [String; 2] {
        match language {
            Language::Cxx => ["__offload_name", "__offload_pretty_name"].map(String::from),
            _ => [(); 2].map(|()| format!("\"{}\"", tokens.at(self.function.name))),
        }
    }

    fn replace_names(&self, tokens: &mut Tokens, language: Language) {
        let [name, pretty_name] = &self.names(tokens, language);
        for index in self.body.clone() {
            match tokens.at(index) {
                "__func__" | "__FUNCTION__" => tokens.replace(index, name),
                "__PRETTY_FUNCTION__" => tokens.replace(index, pretty_name),
                _ => {}
            }
        }
    }
}

/// A C parameter's declaration with another name. Every pointer and array becomes `void *`, since
/// its type may depend on other parameters.
fn c_typedef(tokens: &Tokens, parameter: Range<usize>, name: &str) -> String {
    const TYPE_WORDS: &str = "char short int long signed unsigned float double _Bool _Complex \
                              __int128 _Float16 const volatile";
    let mut pieces = Vec::new();
    let (mut has_type, mut is_named) = (false, false);
    let mut index = parameter.start;
    while index < parameter.end {
        let specifier_end = tokens.skip_specifier(index);
        let next = specifier_end.unwrap_or(index + 1);
        match tokens.at(index) {
            "[" if specifier_end.is_some() => {}
            "*" | "[" | "(" => return format!("void *{name}"),
            "register" => {}
            word => {
                let is_qualifier = word.starts_with("__attribute")
                    || ["const", "volatile", "struct", "union", "enum"].contains(&word);
                let is_keyword =
                    specifier_end.is_some() || TYPE_WORDS.split(' ').any(|k| k == word);
                let is_name = has_type && !is_keyword && !word.contains("restrict");
                pieces.push(if is_name { name.into() } else { tokens.copy(index..next) });
                is_named |= is_name;
                has_type |= !is_qualifier;
            }
        }
        index = next;
    }
    pieces.extend((!is_named).then(|| name.into()));
    pieces.join(" ")
}
