//! Modules. One is loaded on the current device at once, and on others when they need it.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;

use crate::abi::*;
use crate::device::Device;
use crate::error::{Error, Result};
use crate::module::{MODULES, Module, name_in_image};
use crate::{handles, image, registry};

fn load(image: Vec<u8>) -> Result<hipModule_t> {
    let device = Device::current()?;
    let module = Module::create(image.into());
    module.create_managed(device).map(|()| module.handle).inspect_err(|_| module.unload())
}

pub fn hipModuleLoad(module: Ptr<hipModule_t>, path: Text) -> Result {
    module.required()?;
    let image = fs::read(OsStr::from_bytes(path.get()?.to_bytes()));
    module.write(load(image.map_err(|_| Error(hipErrorFileNotFound))?)?)
}

pub fn hipModuleLoadData(module: Ptr<hipModule_t>, image: Address) -> Result {
    // SAFETY: the caller vouches for the image, and it is copied here.
    module.required()?.write(load(unsafe { image::at(image) }?.into())?)
}

/// The options are for a compiler that HIP's AMD platform does not have either.
pub fn hipModuleLoadDataEx(
    module: Ptr<hipModule_t>,
    image: Address,
    _count: u32,
    _options: Ptr<hipJitOption>,
    _values: Ptr<Ptr<()>>,
) -> Result {
    hipModuleLoadData(module, image)
}

pub fn hipModuleUnload(module: hipModule_t) -> Result {
    MODULES.remove(module).map(|module| registry::remove_module(&module))
}

pub fn hipModuleGetFunction(
    function: Ptr<hipFunction_t>,
    module: hipModule_t,
    name: Text,
) -> Result {
    function.required()?;
    let (name, module) = (name_in_image(name.get()?), MODULES.get(module)?);
    module.built_for(Device::current()?)?.ol.kernel(&name)?;
    let mut functions = module.functions.lock();
    if let Some(&known) = functions.get(&name) {
        return function.write(known);
    }
    let handle = handles::fresh();
    registry::add_kernel(module.handle, handle, &name)?;
    functions.insert(name, handle);
    function.write(handle)
}

pub fn hipModuleGetGlobal(
    pointer: Ptr<hipDeviceptr_t>,
    size: Ptr<usize>,
    module: hipModule_t,
    name: Text,
) -> Result {
    ensure!(!pointer.is_null() || !size.is_null(), hipErrorInvalidValue);
    let name = name_in_image(name.get()?);
    let variable = MODULES.get(module)?.variable(Device::current()?, &name)?;
    pointer.write_if_given(variable.start);
    size.write_if_given(variable.len());
    Ok(())
}
