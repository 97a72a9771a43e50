//! Reads the headers in include/hip/api, which keep to a small part of C.

use std::fs;
use std::path::Path;

/// A type and a name, as a parameter or a field has them.
#[derive(Clone)]
pub struct Declarator {
    /// Without `const` and pointers, such as `unsigned char`.
    pub base: String,
    pub is_const: bool,
    pub pointers: usize,
    pub name: String,
    /// Such as `[3]` or `: 1`.
    pub suffix: String,
}

pub struct Function {
    /// The row of the documentation's list.
    pub topic: String,
    pub head: Declarator,
    pub parameters: Vec<Declarator>,
    pub has_per_thread_twin: bool,
}

pub enum Item {
    Define {
        name: String,
        value: String,
    },
    /// Each member has its value, unless it follows the one before.
    Enum {
        name: String,
        members: Vec<(String, Option<String>)>,
    },
    Struct {
        name: String,
        fields: Vec<Declarator>,
    },
    /// A handle or another name for a type.
    Alias(Declarator),
    Callback {
        name: String,
        parameters: Vec<Declarator>,
    },
    Function(Function),
}

pub fn text(name: &str) -> String {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("include/hip/api").join(name);
    fs::read_to_string(path).expect("the header is part of the crate")
}

pub fn items(name: &str) -> Vec<Item> {
    let (mut items, mut statement) = (Vec::new(), String::new());
    let (mut topic, mut is_for_cpp) = (String::new(), false);
    for line in text(name).lines() {
        let (code, comment) = line.split_once("//").unwrap_or((line, ""));
        if let Some(heading) = comment.strip_prefix(" ## ") {
            topic = heading.into();
        }
        if let Some(define) = code.strip_prefix("#define ") {
            let (name, value) = define.split_once(' ').expect("a macro has a value");
            items.push(Item::Define { name: name.into(), value: value.into() });
        } else if code.starts_with('#') {
            is_for_cpp = code == "#ifdef __cplusplus";
        } else if !is_for_cpp {
            statement += code;
            statement.push(' ');
            let is_closed = statement.contains('{') == statement.contains('}');
            if let Some(whole) = statement.trim().strip_suffix(';').filter(|_| is_closed) {
                items.push(item(whole, &topic));
                statement.clear();
            }
        }
    }
    items
}

pub fn functions(name: &str) -> Vec<Function> {
    let function = |item| if let Item::Function(function) = item { Some(function) } else { None };
    items(name).into_iter().filter_map(function).collect()
}

fn item(statement: &str, topic: &str) -> Item {
    let Some(definition) = statement.strip_prefix("typedef ") else {
        let (prototype, twin) = statement.split_once("__HIP_PER_THREAD").unwrap_or((statement, ""));
        let (head, list) = prototype.split_once('(').expect("a function has parameters");
        return Item::Function(Function {
            topic: topic.into(),
            head: declarator(head),
            parameters: parameters(list),
            has_per_thread_twin: !twin.is_empty(),
        });
    };
    if let Some((name, list)) =
        definition.strip_prefix("void (*").and_then(|it| it.split_once(")("))
    {
        return Item::Callback { name: name.into(), parameters: parameters(list) };
    }
    let Some((body, name)) = definition.split_once('{').and_then(|it| it.1.split_once('}')) else {
        return Item::Alias(declarator(definition));
    };
    let name = name.trim().into();
    if definition.starts_with("enum") {
        let member = |text: &str| match text.split_once('=') {
            Some((name, value)) => (name.trim().into(), Some(value.trim().into())),
            None => (text.trim().into(), None),
        };
        return Item::Enum { name, members: body.split(',').map(member).collect() };
    }
    Item::Struct { name, fields: body.trim().split_terminator(';').flat_map(fields).collect() }
}

fn parameters(list: &str) -> Vec<Declarator> {
    let list = list.trim().strip_suffix(')').expect("the list is closed");
    let without_default =
        |text: &str| declarator(text.split("__HIP_DEFAULT").next().unwrap_or(text));
    list.split(',').filter(|&text| text != "void").map(without_default).collect()
}

/// Several names may share a type, if it is no pointer.
fn fields(line: &str) -> Vec<Declarator> {
    let mut fields: Vec<_> = line.split(',').map(declarator).collect();
    let base = fields[0].base.clone();
    fields.iter_mut().for_each(|field| field.base.clone_from(&base));
    fields
}

fn declarator(text: &str) -> Declarator {
    let (text, suffix) = text.split_at(text.find(['[', ':']).unwrap_or(text.len()));
    let mut words: Vec<_> = text.split([' ', '*']).filter(|word| !word.is_empty()).collect();
    let name = words.pop().expect("a declarator has a name").into();
    let is_const = words.contains(&"const");
    words.retain(|&word| word != "const");
    let pointers = text.matches('*').count();
    Declarator { base: words.join(" "), is_const, pointers, name, suffix: suffix.trim().into() }
}
