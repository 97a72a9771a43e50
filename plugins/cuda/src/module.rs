//! Loaded images: their symbols, and the tables that their constructors and destructors need.

use std::collections::HashMap;
use std::ffi::{CStr, CString};
use std::sync::atomic::Ordering;
use std::sync::{Arc, OnceLock};

use offload_plugin_sdk::image::{Contents, KernelEntry};
use offload_plugin_sdk::{
    Address, Errc, Error, Global, Kernel, Module, Parameter, Result, error, signals,
};
use parking_lot::Mutex;

use crate::context::Context;
use crate::image::{self, LIFETIME_PREFIX, PRINT_COUNTERS_SYMBOL};
use crate::kernel::{CudaKernel, ModuleFacts};
use crate::sanitizer;
use crate::status::{Failure, Status};
use crate::sys::{self, RawFunction, RawModule, api, cuda, cuda_output};

const LOG_BYTES: usize = 16 << 10;

pub struct CudaModule {
    context: Arc<Context>,
    raw: RawModule,
    /// The driver can neither list globals nor tell a required group size, so the image is kept.
    image: Vec<u8>,
    contents: OnceLock<Result<Contents>>,
    /// Each kernel's position in the contents.
    positions: OnceLock<HashMap<String, usize>>,
    facts: ModuleFacts,
    may_have_lifetime_kernels: bool,
    /// The arrays of constructors and of destructors.
    tables: Mutex<Vec<Address>>,
}

impl CudaModule {
    /// The image has passed [`image::check`].
    pub fn load(context: &Arc<Context>, bytes: &[u8]) -> Result<Self> {
        // Searching is quicker than parsing the image for what most images lack.
        let code = image::searchable(bytes, context.hardware.capability);
        let may_name = |name: &str| {
            code.as_ref().is_none_or(|code| memchr::memmem::find(code, name.as_bytes()).is_some())
        };
        let may_print = may_name("vprintf");
        let counted = code.as_deref().filter(|_| may_print).and_then(image::count_prints);
        // The copy is also aligned, which a container's member is not.
        let image = image::loadable(counted.as_deref().unwrap_or(bytes)).into_owned();
        let mut log = vec![0u8; LOG_BYTES];
        let mut options = [sys::JIT_ERROR_LOG_BUFFER, sys::JIT_ERROR_LOG_BUFFER_SIZE_BYTES];
        let mut values = [log.as_mut_ptr() as usize, LOG_BYTES - 1];
        let current = context.enter()?;
        let print_buffer = may_print.then(|| context.print_buffer(&current)).transpose()?;
        // The driver's compiler starts a thread.
        // SAFETY: the check found the image whole, and the log outlives the call.
        let loaded = signals::blocked(|| unsafe {
            cuda_output!(cuModuleLoadDataEx(
                image.as_ptr(),
                2,
                options.as_mut_ptr(),
                values.as_mut_ptr()
            ))
        });
        let mut module = Self {
            context: context.clone(),
            raw: loaded.map_err(|failure| load_error(failure, &log))?,
            image,
            contents: OnceLock::new(),
            positions: OnceLock::new(),
            facts: ModuleFacts::default(),
            may_have_lifetime_kernels: may_name(LIFETIME_PREFIX),
            tables: Mutex::default(),
        };
        module.facts = ModuleFacts {
            logs_asserts: may_name(image::ASSERT_SYMBOL)
                && module.global(&c_string(image::ASSERT_SYMBOL))?.is_some(),
            may_print,
            moves_parameters: may_name(image::ALIGNMENT_PREFIX),
        };
        if let Some(buffer) = print_buffer
            && (counted.is_some() || may_name(PRINT_COUNTERS_SYMBOL))
            && let Some(pointer) = module.global(&c_string(PRINT_COUNTERS_SYMBOL))?
        {
            let value = &raw const buffer.address as Address;
            // SAFETY: the value is a word, and the driver checks the global's size.
            unsafe { context.copy_now(pointer.address, value, size_of::<Address>()) }?;
        }
        Ok(module)
    }

    /// The same as dropping it, but it tells whether the driver has waited for the device.
    pub fn unload(mut self) -> Result<()> {
        Ok(self.unload_once()?)
    }

    fn unload_once(&mut self) -> Result<(), Failure> {
        let raw @ RawModule(1..) = std::mem::take(&mut self.raw) else { return Ok(()) };
        self.context.unloads.fetch_add(1, Ordering::Release);
        let _current = self.context.enter()?;
        // SAFETY: the work that used the module has finished, and its kernels are gone.
        unsafe { cuda!(cuModuleUnload(raw)) }
    }

    pub fn function(&self, name: &CStr) -> Result<Option<RawFunction>> {
        let _current = self.context.enter()?;
        // SAFETY: the context is current and the module loaded.
        if_found(unsafe { cuda_output!(cuModuleGetFunction(self.raw, name.as_ptr())) })
    }

    fn contents(&self) -> Result<&Contents> {
        let read = || image::contents(&self.image, self.context.hardware.capability);
        self.contents.get_or_init(read).as_ref().map_err(Clone::clone)
    }

    /// What the image says of a kernel, if it can be read and has one of that name.
    fn entry(&self, name: &CStr) -> Option<&KernelEntry> {
        let kernels = &self.contents().ok()?.kernels;
        let index = || kernels.iter().map(|kernel| kernel.name.clone()).zip(0..).collect();
        Some(&kernels[*self.positions.get_or_init(index).get(&*name.to_string_lossy())?])
    }

    /// Whether the driver is spared the question for a symbol that the image does not list. It has
    /// the last word otherwise, since it may know kinds of symbols that our readers do not.
    fn is_surely_absent(&self, is_listed: impl FnOnce(&Contents) -> bool) -> bool {
        sanitizer::is_attached() && self.contents().is_ok_and(|contents| !is_listed(contents))
    }

    /// The driver knows where it has put the parameters, but only the image tells how many there are.
    fn parameters(
        &self,
        function: RawFunction,
        listed: Option<&Vec<Parameter>>,
    ) -> Result<Option<Vec<Parameter>>> {
        let Some(get_parameter) = api().cuFuncGetParamInfo else { return Ok(listed.cloned()) };
        let _current = self.context.enter()?;
        let parameter = |index| {
            let (mut offset, mut size) = (0, 0);
            // SAFETY: the context is current. An index past the end is refused.
            let status = unsafe { get_parameter(function, index, &mut offset, &mut size) };
            if_found(status.check("cuFuncGetParamInfo").map(|()| Parameter { offset, size }))
        };
        let indices = 0..listed.map_or(usize::MAX, Vec::len);
        indices.map_while(|index| parameter(index).transpose()).collect::<Result<_>>().map(Some)
    }

    /// The kernel that runs the `init` or `fini` functions. NVIDIA has no linker that gathers them,
    /// so LLVM leaves one global for each and expects the loader to build the array.
    fn lifetime_kernel(&self, phase: &str) -> Result<Option<Box<dyn Kernel>>> {
        let find = || self.kernel(&c_string(&format!("{LIFETIME_PREFIX}{phase}"))).transpose();
        let Some(kernel) = self.may_have_lifetime_kernels.then(find).flatten().transpose()? else {
            return Ok(None);
        };
        let address_of = |name: &str| {
            let missing = || error!(LINK_FAILURE, "the image lacks the global '{name}'");
            Ok::<_, Error>(self.global(&c_string(name))?.ok_or_else(missing)?.address)
        };
        let prefix = format!("__{phase}_array_object_");
        let names = self.contents()?.globals.iter().map(|global| global.name.as_str());
        let mut entries: Vec<_> = names.filter(|name| name.starts_with(&prefix)).collect();
        entries
            .sort_by_key(|name| name.rsplit('_').next().and_then(|last| last.parse::<u32>().ok()));

        const WORD: usize = size_of::<Address>();
        let _current = self.context.enter()?;
        // SAFETY: the context is current.
        let table = unsafe { cuda_output!(cuMemAlloc_v2(WORD * (entries.len() + 1))) }?;
        self.tables.lock().push(table);
        for (index, entry) in entries.iter().enumerate() {
            // SAFETY: the table has a word for each entry, and the driver checks the global's size.
            unsafe { self.context.copy_now(table + WORD * index, address_of(entry)?, WORD) }?;
        }
        for (bound, value) in [("start", table), ("end", table + WORD * entries.len())] {
            let global = address_of(&format!("__{phase}_array_{bound}"))?;
            // SAFETY: as above, and `value` is a word.
            unsafe { self.context.copy_now(global, &raw const value as Address, WORD) }?;
        }
        Ok(Some(kernel))
    }
}

impl Module for CudaModule {
    fn kernel(&self, name: &CStr) -> Result<Option<Box<dyn Kernel>>> {
        let entry = self.entry(name);
        if self.is_surely_absent(|_| entry.is_some()) {
            return Ok(None);
        }
        let Some(function) = self.function(name)? else { return Ok(None) };
        let mut parameters =
            self.parameters(function, entry.and_then(|it| it.parameters.as_ref()))?;
        let mut facts = self.facts;
        facts.moves_parameters = facts.moves_parameters
            && entry.is_some()
            && image::place_as_in_a_struct(
                &name.to_string_lossy(),
                parameters.as_deref_mut().unwrap_or_default(),
                &self.contents()?.globals,
            );
        let required_size = entry.and_then(|entry| entry.required_group_size);
        let kernel = CudaKernel::new(&self.context, function, parameters, required_size, facts)?;
        Ok(Some(Box::new(kernel)))
    }

    fn global(&self, name: &CStr) -> Result<Option<Global>> {
        let is_it = |listed: &str| listed.as_bytes() == name.to_bytes();
        if self.is_surely_absent(|contents| contents.globals.iter().any(|it| is_it(&it.name))) {
            return Ok(None);
        }
        let _current = self.context.enter()?;
        let mut size = 0;
        // SAFETY: the context is current and the module loaded.
        let address =
            unsafe { cuda_output!(cuModuleGetGlobal_v2(&mut size, self.raw, name.as_ptr())) };
        if_found(address.map(|address| Global { address, size }))
    }

    fn kernel_names(&self) -> Result<Vec<CString>> {
        Ok(own_names(
            self.contents()?.kernels.iter().map(|kernel| &kernel.name),
            image::is_internal_kernel,
        ))
    }

    fn global_names(&self) -> Result<Vec<CString>> {
        Ok(own_names(
            self.contents()?.globals.iter().map(|global| &global.name),
            image::is_internal,
        ))
    }

    fn constructor(&self) -> Result<Option<Box<dyn Kernel>>> {
        self.lifetime_kernel("init")
    }

    fn destructor(&self) -> Result<Option<Box<dyn Kernel>>> {
        self.lifetime_kernel("fini")
    }
}

impl Drop for CudaModule {
    fn drop(&mut self) {
        for &table in self.tables.get_mut().iter() {
            // SAFETY: the work that used the module has finished.
            self.context.release(|| unsafe { cuda!(cuMemFree_v2(table)) });
        }
        // If it fails the context is lost, and takes the module along.
        let _ = self.unload_once();
    }
}

/// The driver calls a symbol of the other kind, or an index past the end, an invalid value.
fn if_found<T>(found: Result<T, Failure>) -> Result<Option<T>> {
    match found {
        Err(Failure { status: Status::NOT_FOUND | Status::INVALID_VALUE, .. }) => Ok(None),
        found => Ok(Some(found?)),
    }
}

fn load_error(failure: Failure, log: &[u8]) -> Error {
    let log = CStr::from_bytes_until_nul(log).unwrap_or_default().to_string_lossy();
    let code = match failure.status.code() {
        Errc::COMPILE_FAILURE if log.contains("Unresolved extern") => Errc::LINK_FAILURE,
        Errc::NOT_FOUND => Errc::LINK_FAILURE,
        Errc::INVALID_VALUE => Errc::INVALID_BINARY,
        code => code,
    };
    Error::new(code, format!("cannot load the image: {failure}\n{log}").trim_end())
}

fn own_names<'a>(
    names: impl Iterator<Item = &'a String>,
    is_internal: fn(&str) -> bool,
) -> Vec<CString> {
    names.filter(|name| !is_internal(name)).map(|name| c_string(name)).collect()
}

fn c_string(name: &str) -> CString {
    CString::new(name).unwrap_or_default()
}
