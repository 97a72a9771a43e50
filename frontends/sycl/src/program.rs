//! Programs. DPC++ has compiled and linked their images, so building one only loads it.

use std::collections::{HashMap, HashSet};
use std::ffi::{CStr, CString};
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;

use crate::command::{Command, Side};
use crate::context::Context;
use crate::device::Device;
use crate::error::Result;
use crate::object::Ref;
use crate::ur::{BinaryType, BuildInfo, BuildStatus, ProgramInfo};
use crate::value::Value;
use crate::{Address, ol};

/// What the compiler says of kernels and globals, by `NAME@TAG`. Each value is in its bytes.
pub type Metadata = HashMap<Vec<u8>, Vec<u8>>;

pub struct Program {
    pub context: Ref<Context>,
    builds: Vec<Build>,
    metadata: Metadata,
}

/// A program on one device.
struct Build {
    device: &'static Device,
    /// Several if programs were linked. They share no symbols.
    images: Vec<Arc<[u8]>>,
    loaded: OnceLock<Vec<ol::Program>>,
    record: Mutex<Record>,
    /// The globals that the host has written.
    written: Mutex<HashSet<CString>>,
}

#[derive(Default)]
struct Record {
    status: BuildStatus,
    kind: BinaryType,
    options: CString,
    log: String,
}

impl Build {
    fn new(device: &'static Device, images: Vec<Arc<[u8]>>) -> Self {
        let (loaded, record, written) = Default::default();
        Self { device, images, loaded, record, written }
    }

    fn advance(&self, to: BinaryType, options: Option<&CStr>) -> Result {
        let mut record = self.record.lock();
        record.options = options.unwrap_or_default().into();
        if to == BinaryType::EXECUTABLE && self.loaded.get().is_none() {
            match self.images.iter().map(|image| self.device.ol.load(image)).collect() {
                Ok(loaded) => self.loaded.get_or_init(|| loaded),
                // libsycl puts the log into its exception.
                Err(error) => {
                    (record.status, record.log) = (BuildStatus::ERROR, error.to_string());
                    return Err(error!(ERROR_PROGRAM_BUILD_FAILURE));
                }
            };
        }
        (record.status, record.kind, record.log) = (BuildStatus::SUCCESS, to, String::new());
        Ok(())
    }

    fn loaded(&self) -> Result<&[ol::Program]> {
        let index = self.device.index;
        self.loaded.get().map(Vec::as_slice).ok_or_else(|| {
            error!(ERROR_INVALID_PROGRAM_EXECUTABLE, "the program is not built for device {index}")
        })
    }

    fn image(&self) -> Result<&[u8]> {
        let [image] = &self.images[..] else {
            return Err(error!(ERROR_INVALID_OPERATION, "linked programs have no single binary"));
        };
        Ok(image)
    }
}

impl Program {
    pub fn new(
        context: &Ref<Context>,
        images: &[(&'static Device, &[u8])],
        metadata: Metadata,
    ) -> Result<Ref<Self>> {
        let mut builds = Vec::new();
        for &(device, image) in images {
            context.ensure_has(device)?;
            ensure!(!image.is_empty(), ERROR_INVALID_SIZE, "a program's binary is empty");
            builds.push(Build::new(device, vec![image.into()]));
        }
        ensure!(!builds.is_empty(), ERROR_INVALID_SIZE, "a program needs a device");
        Ok(Ref::new(Self { context: context.clone(), builds, metadata }))
    }

    /// A program of all the parts' images, for the devices given, or for all that each part has.
    pub fn join(
        context: &Ref<Context>,
        devices: Option<&[&'static Device]>,
        parts: &[Ref<Self>],
    ) -> Result<Ref<Self>> {
        let is_common = |device: &&Device| parts.iter().all(|part| part.on(device).is_ok());
        let common = Vec::from_iter(context.devices.iter().copied().filter(is_common));
        let mut builds = Vec::new();
        for &device in devices.unwrap_or(&common) {
            let each = parts.iter().map(|part| Ok(part.on(device)?.images.clone()));
            builds.push(Build::new(device, each.collect::<Result<Vec<_>>>()?.concat()));
        }
        ensure!(
            !parts.is_empty() && !builds.is_empty(),
            ERROR_INVALID_DEVICE,
            "the programs to link have no device in common"
        );
        let metadata = parts.iter().flat_map(|part| part.metadata.clone()).collect();
        Ok(Ref::new(Self { context: context.clone(), builds, metadata }))
    }

    /// Compiles or builds it for the devices given, or for all of its own.
    pub fn advance(
        &self,
        to: BinaryType,
        devices: Option<&[&'static Device]>,
        options: Option<&CStr>,
    ) -> Result {
        match devices {
            Some(devices) => devices.iter().try_for_each(|it| self.on(it)?.advance(to, options)),
            None => self.builds.iter().try_for_each(|build| build.advance(to, options)),
        }
    }

    fn on(&self, device: &Device) -> Result<&Build> {
        let (found, index) = (self.builds.iter().find(|it| it.device == device), device.index);
        found.ok_or_else(|| error!(ERROR_INVALID_DEVICE, "the program is not for device {index}"))
    }

    pub fn built_devices(&self) -> impl Iterator<Item = &'static Device> {
        self.builds.iter().filter(|build| build.loaded.get().is_some()).map(|build| build.device)
    }

    pub fn metadata(&self, name: &CStr, tag: &str) -> Option<&[u8]> {
        self.metadata.get(&[name.to_bytes(), b"@", tag.as_bytes()].concat()).map(Vec::as_slice)
    }

    pub fn kernel(&self, device: &Device, name: &CStr) -> Result<Option<ol::Kernel>> {
        for program in self.on(device)?.loaded()? {
            match program.kernel(name) {
                Err(error) if error.code == ol::Errc::NOT_FOUND => {}
                found => return Ok(Some(found?)),
            }
        }
        Ok(None)
    }

    /// libsycl knows a `device_global` by an id, which the metadata leads from to its symbol.
    fn find_global(&self, device: &Device, id: &CStr) -> Result<Option<Range<Address>>> {
        let mapped = self.metadata(id, "global_id_mapping").map(|name| {
            CString::new(name.split(|&byte| byte == 0).next().unwrap_or_default())
                .unwrap_or_default()
        });
        for program in self.on(device)?.loaded()? {
            if let Some(range) = program.global(mapped.as_deref().unwrap_or(id))? {
                return Ok(Some(range));
            }
        }
        Ok(None)
    }

    pub fn global(&self, device: &Device, id: &CStr) -> Result<Range<Address>> {
        let found = self.find_global(device, id)?;
        found.ok_or_else(|| error!(ERROR_INVALID_VALUE, "the program has no global {id:?}"))
    }

    /// A copy to a global, and whether its caller has to wait for it.
    ///
    /// Before a program's first launch, libsycl aims each `device_global` of its images at USM.
    /// It releases the events of that twice if they complete while it looks at them, so it gets them
    /// complete. AMD's linker has dropped those globals that no kernel of the image uses.
    pub fn write_global(
        &self,
        on: &Device,
        id: &CStr,
        (offset, size): (usize, usize),
        from: Address,
    ) -> Result<(Command, bool)> {
        let is_listed = self.metadata(id, "global_id_mapping").is_some();
        let may_aim = is_listed && (offset, size) == (0, size_of::<Address>());
        let is_first = may_aim && self.on(on)?.written.lock().insert(id.into());
        if is_first && self.find_global(on, id)?.is_none() {
            return Ok((Command::Nothing, true));
        }
        let to = Side::global(self.in_global(on, id, offset, size)?);
        Ok((Command::copy(to, Side::memory(from), size), is_first))
    }

    /// The address of so many bytes of a global.
    pub fn in_global(&self, on: &Device, id: &CStr, offset: usize, size: usize) -> Result<Address> {
        let global = self.global(on, id)?;
        let length = global.len();
        ensure!(
            offset.checked_add(size).is_some_and(|end| end <= length),
            ERROR_INVALID_VALUE,
            "{size} bytes at {offset} leave the global {id:?}, which has {length}"
        );
        Ok(global.start + offset)
    }

    pub fn binaries(&self) -> Result<Vec<&[u8]>> {
        self.builds.iter().map(Build::image).collect()
    }

    fn kernel_names(&self) -> Result<Vec<String>> {
        let mut names = Vec::<String>::new();
        for program in self.builds[0].loaded()? {
            names
                .extend(program.kernel_names()?.iter().map(|it| it.to_string_lossy().into_owned()));
        }
        names.retain(|name| !name.ends_with(crate::kernel::WITH_OFFSET));
        Ok(names)
    }

    pub fn build_info(&self, device: &Device, property: BuildInfo) -> Result<Value> {
        // libsycl asks for the logs of all devices of a context.
        let absent = Mutex::default();
        let record = self.on(device).map_or(&absent, |build| &build.record).lock();
        Ok(match property {
            BuildInfo::STATUS => record.status.into(),
            BuildInfo::OPTIONS => record.options.as_c_str().into(),
            BuildInfo::LOG => record.log.as_str().into(),
            BuildInfo::BINARY_TYPE => record.kind.into(),
            _ => return Err(error!(ERROR_INVALID_ENUMERATION)),
        })
    }
}

impl Ref<Program> {
    pub fn info(&self, property: ProgramInfo) -> Result<Value> {
        Ok(match property {
            ProgramInfo::REFERENCE_COUNT => self.count().into(),
            ProgramInfo::CONTEXT => (&self.context).into(),
            ProgramInfo::NUM_DEVICES => (self.builds.len() as u32).into(),
            ProgramInfo::DEVICES => self.builds.iter().map(|build| build.device.handle()).collect(),
            ProgramInfo::IL => Value::default(),
            ProgramInfo::BINARY_SIZES => self.binaries()?.iter().map(|it| it.len()).collect(),
            ProgramInfo::NUM_KERNELS => self.kernel_names()?.len().into(),
            ProgramInfo::KERNEL_NAMES => self.kernel_names()?.join(";").into(),
            _ => return Err(error!(ERROR_INVALID_ENUMERATION)),
        })
    }
}
