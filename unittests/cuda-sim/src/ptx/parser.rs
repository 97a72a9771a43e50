//! A module's directives, variables and function headers.

use super::body::Body;
use super::lexer::{self, Parsed, Tokens};
use super::program::{Function, Kernel, Program, SHARED_BASE, Slot, Space, SystemCall};
use super::types::Type;
use crate::hardware;
use crate::memory::{Kind, Owner, Region};
use crate::status::{LoadError, Status};
use std::collections::{BTreeSet, HashMap};

#[derive(Clone, Copy)]
pub enum Symbol {
    Register(u32),
    Global(u64),
    Shared(usize),
    /// A local variable or a device function's parameter.
    Frame(Slot),
    KernelParameter(Slot),
    Function(usize),
}

pub struct Declaration<'a> {
    pub name: &'a str,
    pub ty: Type,
    pub alignment: usize,
    /// Zero for an array without a length.
    pub size: usize,
    is_managed: bool,
}

/// What a function refers to, which decides the shared memory of the kernels that reach it.
#[derive(Default)]
pub struct Uses {
    pub shared: BTreeSet<usize>,
    pub callees: BTreeSet<usize>,
    pub calls_indirectly: bool,
}

pub struct Parser<'a> {
    pub tokens: Tokens<'a>,
    pub symbols: HashMap<&'a str, Symbol>,
    pub address_taken: BTreeSet<usize>,
    program: Program,
    owner: Owner,
    shared: Vec<Declaration<'a>>,
    uses: HashMap<usize, Uses>,
    aliases: Vec<(usize, usize)>,
}

/// Decodes a module and allocates its globals.
pub fn compile(text: &str, owner: Owner) -> Parsed<Program> {
    let mut parser = Parser {
        tokens: Tokens::new(text),
        symbols: HashMap::new(),
        address_taken: BTreeSet::new(),
        program: Program::default(),
        owner,
        shared: Vec::new(),
        uses: HashMap::new(),
        aliases: Vec::new(),
    };
    parser.header()?;
    while !parser.tokens.peek().is_empty() {
        parser.item()?;
    }
    parser.link()
}

pub fn code_address(function: usize) -> u64 {
    Space::Code.window() + function as u64
}

pub fn declaration<'a>(tokens: &mut Tokens<'a>) -> Parsed<Declaration<'a>> {
    let (mut ty, mut alignment, mut lanes, mut is_managed, mut is_pointer) =
        (None, 1, 1, false, false);
    while let Some(word) = tokens.peek().strip_prefix('.') {
        tokens.take();
        match word {
            // After `.ptr` an alignment describes the pointee.
            "align" if is_pointer => drop(tokens.count()?),
            "align" => alignment = tokens.count()?,
            "ptr" => is_pointer = true,
            "global" | "shared" | "const" | "local" if is_pointer => {}
            "v2" => lanes = 2,
            "v4" => lanes = 4,
            "attribute" => {
                ["(", ".managed", ")"].iter().try_for_each(|token| tokens.expect(token))?;
                is_managed = true;
            }
            _ => ty = Some(Type::parse(word).ok_or_else(|| tokens.unexpected(word))?),
        }
    }
    let name = tokens.name()?;
    let ty = ty
        .filter(|ty| ty.size() > 0 && alignment.is_power_of_two())
        .ok_or_else(|| tokens.unexpected(name))?;
    let mut size = ty.size() * lanes;
    let alignment = alignment.max(size);
    while tokens.eat("[") {
        size = size.saturating_mul(if tokens.peek() == "]" { 0 } else { tokens.count()? });
        tokens.expect("]")?;
    }
    if size > hardware::MEMORY_BYTES {
        return Err(tokens.error(format_args!("Variable '{name}' is too large ({size} bytes)")));
    }
    Ok(Declaration { name, ty, alignment, size, is_managed })
}

impl<'a> Parser<'a> {
    fn header(&mut self) -> Parsed<()> {
        let tokens = &mut self.tokens;
        tokens.expect(".version")?;
        let version = tokens.take();
        let number: f64 = version.parse().map_err(|_| tokens.unexpected(version))?;
        if number > hardware::PTX_VERSION {
            let message = format!(
                "Unsupported .version {version}; current version is '{}'",
                hardware::PTX_VERSION
            );
            return Err(LoadError {
                status: Status::UNSUPPORTED_PTX_VERSION,
                ..tokens.error(message)
            });
        }
        tokens.expect(".target")?;
        let target = tokens.take();
        let sm = target
            .strip_prefix("sm_")
            .and_then(|sm| sm.trim_end_matches(['a', 'f']).parse::<u32>().ok());
        if sm.ok_or_else(|| tokens.unexpected(target))? > hardware::SM {
            return Err(tokens.error(
                "SM version specified by .target is higher than default SM version assumed",
            ));
        }
        while tokens.eat(",") {
            tokens.name()?;
        }
        tokens.expect(".address_size")?;
        tokens.expect("64")
    }

    fn item(&mut self) -> Parsed<()> {
        let is_extern = self.tokens.eat(".extern");
        match self.tokens.take() {
            ".visible" | ".weak" | ".common" => {}
            ".file" => self.tokens.skip_line(),
            ".section" => self.tokens.skip_through("}")?,
            ".pragma" => self.tokens.skip_through(";")?,
            // A use fails as an unknown symbol unless a definition comes first.
            ".global" | ".const" if is_extern => self.tokens.skip_through(";")?,
            space @ (".global" | ".const" | ".shared") => {
                let (name, symbol) = self.variable(space, true)?;
                self.symbols.insert(name, symbol);
            }
            ".alias" => {
                let [alias, target] = self.tokens.list(";", Tokens::name)?[..] else {
                    return Err(self.tokens.unexpected(".alias"));
                };
                let target = self.lookup(target)?;
                if let (Some(Symbol::Function(alias)), Symbol::Function(target)) =
                    (self.symbols.insert(alias, target), target)
                {
                    self.aliases.push((alias, target));
                }
            }
            kind @ (".func" | ".entry") => self.function(kind == ".entry")?,
            token => return Err(self.tokens.unexpected(token)),
        }
        Ok(())
    }

    pub fn lookup(&self, name: &str) -> Parsed<Symbol> {
        self.symbols
            .get(name)
            .copied()
            .ok_or_else(|| self.tokens.error(format_args!("Unknown symbol '{name}'")))
    }

    pub fn variable(&mut self, space: &str, is_module_level: bool) -> Parsed<(&'a str, Symbol)> {
        let variable = declaration(&mut self.tokens)?;
        let name = variable.name;
        if space == ".shared" {
            self.tokens.expect(";")?;
            self.shared.push(variable);
            return Ok((name, Symbol::Shared(self.shared.len() - 1)));
        }
        let allocate = |size: usize| {
            let kind = if variable.is_managed { Kind::Managed } else { Kind::Device };
            Region::allocate(kind, size, self.owner, false).map_err(|status| {
                LoadError::new(status, format!("no room for '{name}' ({size} bytes)"))
            })
        };
        // A variable of known size exists before its initialiser, which may point at it.
        let sized = (variable.size > 0).then(|| allocate(variable.size)).transpose()?;
        if let (Some(region), true) = (&sized, is_module_level) {
            self.symbols.insert(name, Symbol::Global(region.address));
        }
        let owner = self.owner;
        let bytes = if self.tokens.eat("=") { self.initialiser(variable.ty)? } else { Vec::new() };
        self.tokens.expect(";")?;
        let region = sized
            .map_or_else(|| Region::allocate(Kind::Device, bytes.len().max(1), owner, false), Ok);
        let region =
            region.map_err(|status| LoadError::new(status, format!("no room for '{name}'")))?;
        if !region.initialise(&bytes) {
            return Err(self.tokens.error(format_args!("Too many initial values for '{name}'")));
        }
        let symbol = Symbol::Global(region.address);
        if !is_module_level {
            self.program.private_globals.push(region);
        } else if self.program.globals.insert(name.into(), region).is_some() {
            return Err(self
                .tokens
                .error(format_args!("Duplicate definition of variable '{name}'")));
        }
        Ok((name, symbol))
    }

    fn initialiser(&mut self, ty: Type) -> Parsed<Vec<u8>> {
        let mut bytes = Vec::new();
        let mut depth = 0;
        loop {
            while self.tokens.eat("{") {
                depth += 1;
            }
            bytes.extend_from_slice(&self.initial_value(ty)?.to_le_bytes()[..ty.size()]);
            while depth > 0 && self.tokens.eat("}") {
                depth -= 1;
            }
            if depth == 0 {
                return Ok(bytes);
            }
            self.tokens.expect(",")?;
        }
    }

    fn initial_value(&mut self, ty: Type) -> Parsed<u64> {
        let is_negative = self.tokens.eat("-");
        if !self.tokens.peek().starts_with(|c: char| c.is_ascii_digit()) {
            return self.initial_address();
        }
        let token = self.tokens.take();
        let value = ty.literal(token, is_negative).ok_or_else(|| self.tokens.unexpected(token))?;
        if !self.tokens.eat("(") {
            return Ok(value);
        }
        let byte = (self.initial_address()? & value).unbounded_shr(value.trailing_zeros());
        self.tokens.expect(")").map(|()| byte)
    }

    fn initial_address(&mut self) -> Parsed<u64> {
        let mut name = self.tokens.name()?;
        if name == "generic" && self.tokens.eat("(") {
            name = self.tokens.name()?;
            self.tokens.expect(")")?;
        }
        let base = match self.lookup(name)? {
            Symbol::Global(address) => address,
            Symbol::Function(index) => {
                self.address_taken.insert(index);
                code_address(index)
            }
            _ => return Err(self.tokens.error(format_args!("Invalid initial value '{name}'"))),
        };
        Ok(base.wrapping_add(self.offset()?))
    }

    /// An optional `+4`, `+-4` or `-4`.
    pub fn offset(&mut self) -> Parsed<u64> {
        let (has_plus, is_negative) = (self.tokens.eat("+"), self.tokens.eat("-"));
        if !has_plus && !is_negative {
            return Ok(0);
        }
        let token = self.tokens.take();
        let value = lexer::integer(token).ok_or_else(|| self.tokens.unexpected(token))?;
        Ok(if is_negative { value.wrapping_neg() } else { value })
    }

    fn parameters(&mut self) -> Parsed<Vec<Declaration<'a>>> {
        if !self.tokens.eat("(") {
            return Ok(Vec::new());
        }
        self.tokens.list(")", |tokens| tokens.expect(".param").and_then(|()| declaration(tokens)))
    }

    fn function(&mut self, is_kernel: bool) -> Parsed<()> {
        let result = self.parameters()?.pop();
        let name = self.tokens.name()?;
        let parameters = self.parameters()?;
        let functions = &mut self.program.functions;
        let Symbol::Function(index) = *self.symbols.entry(name).or_insert_with(|| {
            let system_call = SystemCall::named(name);
            functions.push(Function { name: name.into(), system_call, ..Function::default() });
            Symbol::Function(functions.len() - 1)
        }) else {
            return Err(self.tokens.error(format_args!("Inconsistent redefinition of '{name}'")));
        };
        let (mut max_threads, mut required_size) = (hardware::MAX_GROUP_THREADS, None);
        let (mut cluster_size, mut needs_clusters) = (None, false);
        loop {
            match self.tokens.take() {
                ";" => return Ok(()),
                "{" => break,
                ".noreturn" => {}
                ".pragma" => self.tokens.skip_through(";")?,
                ".minnctapersm" | ".maxnreg" | ".maxclusterrank" => drop(self.tokens.count()?),
                ".explicitcluster" => needs_clusters = true,
                directive @ (".maxntid" | ".reqntid" | ".reqnctapercluster") => {
                    let mut size = [self.tokens.count()? as u32, 1, 1];
                    for extent in &mut size[1..] {
                        *extent =
                            if self.tokens.eat(",") { self.tokens.count()? as u32 } else { 1 };
                    }
                    let threads = size.into_iter().fold(1, u32::saturating_mul);
                    match directive {
                        ".maxntid" => max_threads = max_threads.min(threads),
                        // Like NVIDIA's driver, this tells nobody.
                        ".reqntid" => required_size = Some(size),
                        _ => cluster_size = Some(size),
                    }
                }
                token => return Err(self.tokens.unexpected(token)),
            }
        }
        let (function, uses) = Body::parse(self, is_kernel, result.as_ref(), &parameters)?;
        if self.uses.insert(index, uses).is_some() {
            return Err(self
                .tokens
                .error(format_args!("Duplicate definition of function '{name}'")));
        }
        if is_kernel {
            self.program.kernels.push(Kernel {
                name: std::ffi::CString::new(name).expect("a name has no NUL"),
                function: index,
                parameters: function.signature.parameters.clone(),
                max_threads,
                required_size,
                cluster_size,
                needs_clusters,
                local_size: function.frame_size,
                static_shared_size: 0,
                dynamic_shared_offset: 0,
                shared_addresses: Vec::new(),
            });
        }
        self.program.functions[index] = Function { name: name.into(), ..function };
        Ok(())
    }

    /// Checks that callees exist, and lays out each kernel's shared memory.
    fn link(mut self) -> Parsed<Program> {
        for &(alias, target) in &self.aliases {
            self.program.functions[alias] = self.program.functions[target].clone();
            self.uses.insert(alias, Uses { callees: [target].into(), ..Uses::default() });
        }
        for &index in self.uses.values().flat_map(|uses| &uses.callees).chain(&self.address_taken) {
            let function = &self.program.functions[index];
            if function.code.is_empty() && function.system_call.is_none() {
                let log = format!("ptxas fatal   : Unresolved extern function '{}'", function.name);
                return Err(LoadError::new(Status::INVALID_PTX, log));
            }
        }
        for kernel in &mut self.program.kernels {
            let (mut pending, mut seen, mut used) =
                (vec![kernel.function], BTreeSet::new(), BTreeSet::<usize>::new());
            while let Some(index) = pending.pop() {
                if let (true, Some(uses)) = (seen.insert(index), self.uses.get(&index)) {
                    used.extend(&uses.shared);
                    pending.extend(&uses.callees);
                    pending.extend(self.address_taken.iter().filter(|_| uses.calls_indirectly));
                }
            }
            let (fixed, dynamic): (Vec<usize>, Vec<usize>) =
                used.iter().partition(|&&at| self.shared[at].size > 0);
            kernel.shared_addresses = vec![0; self.shared.len()];
            for index in fixed {
                let offset =
                    kernel.static_shared_size.next_multiple_of(self.shared[index].alignment);
                kernel.shared_addresses[index] = SHARED_BASE + offset;
                kernel.static_shared_size = offset + self.shared[index].size;
            }
            let alignment =
                dynamic.iter().map(|&index| self.shared[index].alignment).fold(16, usize::max);
            kernel.dynamic_shared_offset = kernel.static_shared_size.next_multiple_of(alignment);
            for index in dynamic {
                kernel.shared_addresses[index] = SHARED_BASE + kernel.dynamic_shared_offset;
            }
            for (what, size, limit) in [
                ("shared data", kernel.static_shared_size, hardware::DEFAULT_SHARED_BYTES),
                ("parameter space", kernel.parameter_bytes(), hardware::MAX_PARAMETER_BYTES),
            ] {
                if size > limit {
                    let name = kernel.name.to_string_lossy();
                    let log = format!(
                        "ptxas error   : Entry function '{name}' uses too much {what} ({size:#x} bytes, {limit:#x} max)"
                    );
                    return Err(LoadError::new(Status::INVALID_PTX, log));
                }
            }
        }
        Ok(self.program)
    }
}
