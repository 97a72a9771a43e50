//! Builds a source, and runs it on the CPU device once for each instruction set.

use std::collections::BTreeMap;
use std::ffi::CString;
use std::fs;
use std::sync::{Arc, LazyLock, Mutex, OnceLock};

use offload_cpu_image as format;
use offload_device_bins::{Error, Image, Options, build};
use offload_plugin_cpu::CpuPlugin;
use offload_plugin_sdk::{Adapter, Device, Kernel, Launch, Module, Plugin, Result};
use offload_test_support::{Outcome, Stop, tool};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Compiler {
    pub name: &'static str,
    pub gives_ir: bool,
    c: &'static str,
    cxx: &'static str,
}

pub const COMPILERS: [Compiler; 2] = [
    Compiler { name: "gcc", gives_ir: false, c: "gcc", cxx: "g++" },
    Compiler { name: "clang", gives_ir: true, c: "clang-22", cxx: "clang++-22" },
];

pub const OLDEST_WITH_IR: Compiler =
    Compiler { name: "clang-19", gives_ir: true, c: "clang-19", cxx: "clang++-19" };

/// A file's name, which tells its language, and its text.
pub type Source = (&'static str, &'static str);

static ADAPTER: LazyLock<Box<dyn Adapter>> =
    LazyLock::new(|| CpuPlugin.adapters().unwrap().remove(0));
static DEVICE: LazyLock<Box<dyn Device>> = LazyLock::new(|| ADAPTER.open().unwrap());

impl Compiler {
    pub fn attempt(
        self,
        (name, text): (&str, &str),
        mut options: Options,
    ) -> Outcome<Result<Image, Error>> {
        let program = if name.ends_with(".c") { self.c } else { self.cxx };
        tool(program)?;
        options.host_compiler = Some(program.into());
        let directory = tempfile::tempdir()?;
        let path = directory.path().join(name);
        fs::write(&path, text)?;
        Ok(build(&path, &["host".parse()?], &options))
    }

    /// Builds each source once, however many trials use it.
    pub fn image(self, source: Source) -> Outcome<Vec<u8>> {
        type Slot = Arc<OnceLock<Result<Vec<u8>, String>>>;
        static BUILT: Mutex<BTreeMap<(Compiler, &str), Slot>> = Mutex::new(BTreeMap::new());
        tool(if source.0.ends_with(".c") { self.c } else { self.cxx })?;
        let slot = BUILT.lock().unwrap().entry((self, source.0)).or_default().clone();
        let built = slot.get_or_init(|| match self.attempt(source, Options::default()).unwrap() {
            Ok(image) if image.diagnostics.is_empty() => Ok(image.bytes),
            Ok(image) => Err(image.diagnostics.join("\n")),
            Err(error) => Err(error.to_string()),
        });
        built.clone().map_err(Stop::Fail)
    }

    pub fn programs(self, source: Source) -> Outcome<Vec<Program>> {
        programs(&self.image(source)?)
    }
}

/// Loads each of an image's builds that this processor can run.
pub fn programs(image: &[u8]) -> Outcome<Vec<Program>> {
    let whole = format::Image::read(image)?;
    let alone = |build| format::Image { builds: vec![build], ..whole.clone() }.write();
    let images = whole.builds.iter().cloned().map(alone);
    let usable = images.filter(|image| ADAPTER.check_image(image).is_ok());
    let programs = usable.map(|image| DEVICE.load(&image).map(Program));
    let programs = programs.collect::<Result<Vec<_>>>()?;
    assert!(!programs.is_empty());
    Ok(programs)
}

/// Groups, and work-items in a group.
#[derive(Clone, Copy, Debug)]
pub struct Shape(pub [u32; 3], pub [u32; 3]);

pub const fn line(groups: u32, size: u32) -> Shape {
    Shape([groups, 1, 1], [size, 1, 1])
}

impl Shape {
    pub fn size(self) -> u32 {
        self.1.iter().product()
    }

    pub fn total(self) -> u32 {
        self.0.iter().product::<u32>() * self.size()
    }
}

/// An argument's bytes.
pub type Argument = Vec<u8>;

pub fn pointer<T>(values: &mut [T]) -> Argument {
    (values.as_mut_ptr() as usize).to_ne_bytes().into()
}

pub fn word(value: u32) -> Argument {
    value.to_ne_bytes().into()
}

pub struct Program(pub Box<dyn Module>);

impl Program {
    pub fn kernel(&self, name: &str) -> Box<dyn Kernel> {
        let kernel = self.0.kernel(&CString::new(name).unwrap()).unwrap();
        kernel.unwrap_or_else(|| panic!("no {name} among {:?}", self.0.kernel_names()))
    }

    pub fn run(&self, name: &str, shape: Shape, arguments: &[Argument]) -> Result<()> {
        launch(&*self.kernel(name), shape, arguments, false)
    }

    /// Runs a kernel whose first parameter is an array of zeroed words, and returns them.
    pub fn words(&self, name: &str, shape: Shape, count: u32, rest: &[Argument]) -> Vec<u32> {
        let mut out = vec![0; count as usize];
        let arguments = [&[pointer(&mut out)], rest].concat();
        self.run(name, shape, &arguments).unwrap_or_else(|error| panic!("{shape:?}: {error}"));
        out
    }
}

pub fn launch(
    kernel: &dyn Kernel,
    Shape(groups, group_size): Shape,
    arguments: &[Argument],
    cooperative: bool,
) -> Result<()> {
    let parameters = kernel.info().parameters.as_ref().unwrap();
    assert_eq!(parameters.len(), arguments.len());
    // The first byte is left out, since a buffer need not be aligned.
    let mut buffer = vec![0];
    for (parameter, argument) in parameters.iter().zip(arguments) {
        assert_eq!(parameter.size, argument.len());
        buffer.resize(1 + parameter.offset, 0xcc);
        buffer.extend(argument);
    }
    let mut launch = Launch::new(groups, group_size, &buffer[1..]);
    (launch.dynamic_shared, launch.cooperative) = (4096, cooperative);
    // SAFETY: the trials pass arrays that are large enough, or faults that the device catches.
    unsafe { DEVICE.create_stream()?.launch(kernel, &launch) }
}

/// Names the first difference, where `assert_eq` would print thousands of values.
#[track_caller]
pub fn assert_each(actual: &[u32], context: impl std::fmt::Debug, expected: impl Fn(u32) -> u32) {
    for (index, &actual) in (0..).zip(actual) {
        assert_eq!(actual, expected(index), "element {index} of {context:?}");
    }
}
