//! The second kind of image: the shared object that clang builds of an OpenMP program's regions.
//!
//! A kernel is an ordinary function whose parameters are words, and which forks libomp's teams
//! itself. So a launch is one call on the launching thread, and a fault in it ends the process.

use std::collections::BTreeMap;
use std::ffi::{CStr, CString};

use object::LittleEndian as LE;
use object::elf::{self, FileHeader64};
use object::read::elf::{FileHeader, SectionHeader, Sym};
use offload_plugin_sdk::image::{Allowance, Contents, GlobalEntry, KernelEntry, check_name};
use offload_plugin_sdk::{
    Address, Error, Global, Kernel, KernelInfo, Launch, Module, Result, ensure, error,
};

use crate::info;
use crate::library::{self, Library};

const KERNEL_PREFIX: &[u8] = b"__omp_offloading_";
const ENTRY_PREFIXES: [&[u8]; 2] = [b".offloading.", b".omp_offloading."];
const WORD: usize = size_of::<usize>();
const REGISTER_WORDS: usize = 6;
const FEW_STACK_WORDS: usize = 16;
const MAX_WORDS: usize = 4096;

pub struct Image<'a> {
    bytes: &'a [u8],
    /// Each name with its offset, and a global's size.
    kernels: BTreeMap<CString, u64>,
    globals: BTreeMap<CString, (u64, u64)>,
}

impl<'a> Image<'a> {
    /// `None` unless it is an x86-64 shared object that has regions or needs OpenMP's libraries.
    pub fn read(bytes: &'a [u8]) -> Result<Option<Self>> {
        let is_shared_object = |header: &&FileHeader64<LE>| {
            (header.e_type(LE), header.e_machine(LE)) == (elf::ET_DYN, elf::EM_X86_64)
        };
        let Some(header) = FileHeader64::parse(bytes).ok().filter(is_shared_object) else {
            return Ok(None);
        };
        let sections = header.sections(LE, bytes).map_err(damaged)?;
        let symbols = sections.symbols(LE, bytes, elf::SHT_DYNSYM).map_err(damaged)?;
        let Ok(names) = sections.section(symbols.string_section()) else { return Ok(None) };
        let mut names = names.data(LE, bytes).map_err(damaged)?.split(|&byte| byte == 0);
        if !names.any(|name| name.starts_with(KERNEL_PREFIX) || name.starts_with(b"libomp")) {
            return Ok(None);
        }
        library::check(bytes)?;

        let mut image = Self { bytes, kernels: BTreeMap::new(), globals: BTreeMap::new() };
        let allowance = Allowance::of(bytes);
        let is_defined = |symbol: &&elf::Sym64<LE>| {
            !matches!(symbol.st_shndx(LE), elf::SHN_UNDEF | elf::SHN_ABS | elf::SHN_COMMON)
        };
        for symbol in symbols.iter().filter(is_defined) {
            let name = symbols.symbol_name(LE, symbol).map_err(damaged)?;
            check_name(name)?;
            allowance.spend(name).map_err(damaged)?;
            let starts_with = |prefix: &[u8]| name.starts_with(prefix);
            let (name, offset) = (CString::new(name).map_err(damaged)?, symbol.st_value(LE));
            match symbol.st_type() {
                elf::STT_FUNC if starts_with(KERNEL_PREFIX) => {
                    image.kernels.insert(name, offset);
                }
                elf::STT_OBJECT if !ENTRY_PREFIXES.into_iter().any(starts_with) => {
                    image.globals.insert(name, (offset, symbol.st_size(LE)));
                }
                _ => {}
            }
        }
        Ok(Some(image))
    }

    pub fn contents(&self) -> Contents {
        let text = |name: &CString| name.to_string_lossy().into_owned();
        let kernel = |name| KernelEntry { name: text(name), ..KernelEntry::default() };
        let global = |(name, &(_, size))| GlobalEntry { name: text(name), size };
        Contents {
            format: "OpenMP image for x86_64".into(),
            target: info::TARGET.into(),
            kernels: self.kernels.keys().map(kernel).collect(),
            globals: self.globals.iter().map(global).collect(),
        }
    }

    /// The dynamic loader runs its constructors and destructors.
    pub fn load(self) -> Result<Box<dyn Module>> {
        let library = Library::load(self.bytes)?;
        Ok(Box::new(OpenMpModule { library, kernels: self.kernels, globals: self.globals }))
    }
}

fn damaged(cause: impl std::fmt::Display) -> Error {
    error!(INVALID_BINARY, "the shared object is cut short or damaged: {cause}")
}

struct OpenMpModule {
    library: Library,
    kernels: BTreeMap<CString, u64>,
    globals: BTreeMap<CString, (u64, u64)>,
}

impl Module for OpenMpModule {
    fn kernel(&self, name: &CStr) -> Result<Option<Box<dyn Kernel>>> {
        let Some(&offset) = self.kernels.get(name) else { return Ok(None) };
        let info = KernelInfo { max_group_size: 1, ..KernelInfo::default() };
        Ok(Some(Box::new(Region { info, entry: self.library.code_at(offset)? })))
    }

    fn global(&self, name: &CStr) -> Result<Option<Global>> {
        let Some(&(offset, size)) = self.globals.get(name) else { return Ok(None) };
        Ok(Some(Global { address: self.library.data_at(offset, size)?, size: size as usize }))
    }

    fn kernel_names(&self) -> Result<Vec<CString>> {
        Ok(self.kernels.keys().cloned().collect())
    }

    fn global_names(&self) -> Result<Vec<CString>> {
        Ok(self.globals.keys().cloned().collect())
    }
}

pub struct Region {
    info: KernelInfo,
    entry: Address,
}

impl Kernel for Region {
    fn info(&self) -> &KernelInfo {
        &self.info
    }
}

impl Region {
    /// # Safety
    /// The module is loaded, and the arguments are valid for the kernel.
    pub unsafe fn run(&self, launch: &Launch<'_>) -> Result<()> {
        let (groups, size) = (launch.groups, launch.arguments.len());
        ensure!(
            groups == [1; 3],
            INVALID_SIZE,
            "an OpenMP kernel forks its own teams, so it takes one group, not {groups:?}"
        );
        ensure!(
            size.is_multiple_of(WORD) && size <= MAX_WORDS * WORD,
            INVALID_ARGUMENT,
            "an OpenMP kernel takes up to {MAX_WORDS} arguments of {WORD} bytes, not {size} bytes"
        );
        // SAFETY: the caller's promise is the same, and the words fit.
        unsafe {
            if size <= (REGISTER_WORDS + FEW_STACK_WORDS) * WORD {
                self.call::<FEW_STACK_WORDS>(launch.arguments);
            } else {
                self.call::<MAX_WORDS>(launch.arguments);
            }
        }
        Ok(())
    }

    /// On x86-64 a large struct is passed on the stack just as that many further words would be,
    /// and a function ignores the words that it has no parameters for.
    ///
    /// # Safety
    /// As for [`Self::run`].
    #[inline(never)]
    unsafe fn call<const STACK_WORDS: usize>(&self, arguments: &[u8]) {
        #[repr(C)]
        struct Stack<const N: usize>([usize; N]);
        type Entry<const N: usize> =
            extern "C" fn(usize, usize, usize, usize, usize, usize, Stack<N>);

        let mut words = arguments.as_chunks().0.iter().copied().map(usize::from_ne_bytes);
        let [a, b, c, d, e, f] = [(); REGISTER_WORDS].map(|()| words.next().unwrap_or(0));
        let mut stack = Stack([0; STACK_WORDS]);
        stack.0.iter_mut().zip(words).for_each(|(slot, word)| *slot = word);
        // SAFETY: the address is that of a function which takes no more words than it is given.
        let entry = unsafe { std::mem::transmute::<Address, Entry<STACK_WORDS>>(self.entry) };
        entry(a, b, c, d, e, f, stack);
    }
}
