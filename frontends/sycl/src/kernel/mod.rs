//! Kernels, as DPC++ builds them for NVIDIA and AMD GPUs.

mod arguments;
mod group_size;
mod launch;

use std::ffi::{CStr, CString};
use std::ops::Range;
use std::sync::OnceLock;

use parking_lot::Mutex;

pub use arguments::{Argument, Arguments};
pub use launch::{Launch, Options, Work};

use crate::device::Device;
use crate::error::Result;
use crate::object::Ref;
use crate::ol::{self, SymbolInfo};
use crate::program::Program;
use crate::ur::{GroupInfo, KernelInfo, SubGroupInfo};
use crate::value::Value;

/// A kernel that reads its global id has a twin of this name, whose last parameter is the offset.
pub const WITH_OFFSET: &str = "_with_offset";

pub struct Kernel {
    program: Ref<Program>,
    name: CString,
    attributes: Attributes,
    /// The same on each device.
    parameters: Vec<Range<usize>>,
    builds: Vec<Build>,
    /// For the next launch.
    pub arguments: Mutex<Arguments>,
}

/// What its source asks for, with zeros for what it does not.
struct Attributes {
    required_group: [u32; 3],
    max_group_axes: [u32; 3],
    max_group_size: u32,
    required_lanes: u32,
}

struct Build {
    device: &'static Device,
    plain: Code,
    with_offset: OnceLock<Option<Code>>,
}

struct Code {
    ol: ol::Kernel,
    parameters: Vec<Range<usize>>,
    max_group_size: u32,
    max_local: usize,
    registers: u32,
    lanes: u32,
    choices: group_size::Choices,
}

impl Code {
    fn find(program: &Program, device: &Device, name: &CStr) -> Result<Option<Self>> {
        let Some(ol) = program.kernel(device, name)? else { return Ok(None) };
        let offsets: Vec<usize> = ol.info(SymbolInfo::KERNEL_PARAM_OFFSETS)?;
        let sizes: Vec<usize> = ol.info(SymbolInfo::KERNEL_PARAM_SIZES)?;
        Ok(Some(Self {
            ol,
            parameters: offsets.into_iter().zip(sizes).map(|(at, size)| at..at + size).collect(),
            max_group_size: ol.info(SymbolInfo::KERNEL_MAX_THREADS)?,
            max_local: ol.info::<u32>(SymbolInfo::KERNEL_MAX_DYNAMIC_BLOCK_MEM_SIZE)? as usize,
            registers: ol.info(SymbolInfo::KERNEL_NUM_REGISTERS)?,
            lanes: ol.info(SymbolInfo::KERNEL_NUM_LANES)?,
            choices: Default::default(),
        }))
    }
}

impl Attributes {
    fn of(program: &Program, name: &CStr) -> Self {
        let numbers = |tag| {
            program.metadata(name, tag).map_or([0; 3], |bytes| {
                let words = bytes.as_chunks().0;
                [0, 1, 2].map(|axis| words.get(axis).copied().map_or(1, u32::from_le_bytes))
            })
        };
        Self {
            required_group: numbers("reqd_work_group_size"),
            max_group_axes: numbers("max_work_group_size"),
            max_group_size: numbers("max_linear_work_group_size")[0],
            required_lanes: numbers("reqd_sub_group_size")[0],
        }
    }
}

impl Kernel {
    pub fn new(program: &Ref<Program>, name: &CStr) -> Result<Ref<Self>> {
        let mut builds = Vec::new();
        for device in program.built_devices() {
            let plain =
                Code::find(program, device, name)?.ok_or(error!(ERROR_INVALID_KERNEL_NAME))?;
            builds.push(Build { device, plain, with_offset: OnceLock::new() });
        }
        ensure!(!builds.is_empty(), ERROR_INVALID_PROGRAM_EXECUTABLE, "the program is not built");
        let parameters = builds[0].plain.parameters.clone();
        ensure!(
            builds.iter().all(|build| build.plain.parameters == parameters),
            ERROR_INVALID_KERNEL,
            "the parameters of kernel {name:?} differ between its devices"
        );
        Ok(Ref::new(Self {
            program: program.clone(),
            name: name.into(),
            attributes: Attributes::of(program, name),
            arguments: Mutex::new(Arguments::new(&parameters)),
            parameters,
            builds,
        }))
    }

    #[inline]
    fn on(&self, device: &Device) -> Result<&Build> {
        self.builds.iter().find(|build| build.device == device).ok_or_else(|| {
            error!(
                ERROR_INVALID_KERNEL,
                "kernel {:?} is not built for device {}", self.name, device.index
            )
        })
    }

    fn with_offset<'a>(&self, build: &'a Build) -> Result<Option<&'a Code>> {
        if build.with_offset.get().is_none() {
            let name = CString::new([self.name.as_bytes(), WITH_OFFSET.as_bytes()].concat());
            let code = Code::find(&self.program, build.device, &name.unwrap_or_default())?;
            build.with_offset.get_or_init(|| code);
        }
        Ok(build.with_offset.wait().as_ref())
    }

    /// The most work-items in a group, by the code and by the source's attributes.
    fn max_group_size(&self, code: &Code) -> u32 {
        let Attributes { required_group, max_group_axes, max_group_size, .. } = self.attributes;
        let volume = |axes: [u32; 3]| axes.into_iter().fold(1, u32::saturating_mul);
        let asked = [volume(required_group), volume(max_group_axes), max_group_size];
        asked.into_iter().filter(|&limit| limit > 0).fold(code.max_group_size, u32::min)
    }

    /// Without a device, it is the kernel's first.
    fn on_any(&self, device: Option<&Device>) -> Result<&Build> {
        device.map_or(Ok(&self.builds[0]), |device| self.on(device))
    }

    pub fn group_info(&self, device: Option<&Device>, property: GroupInfo) -> Result<Value> {
        let Build { device, plain: code, .. } = self.on_any(device)?;
        let bytes = |property| code.ol.info::<u32>(property).map(|bytes| bytes as usize);
        Ok(match property {
            GroupInfo::GLOBAL_WORK_SIZE => {
                let limits = device.limits.groups.into_iter().zip(device.limits.group_axes);
                limits.map(|(groups, size)| groups as usize * size as usize).collect()
            }
            GroupInfo::WORK_GROUP_SIZE => (self.max_group_size(code) as usize).into(),
            GroupInfo::COMPILE_WORK_GROUP_SIZE => self.attributes.required_group.into(),
            GroupInfo::COMPILE_MAX_WORK_GROUP_SIZE => self.attributes.max_group_axes.into(),
            GroupInfo::COMPILE_MAX_LINEAR_WORK_GROUP_SIZE => {
                (self.attributes.max_group_size as usize).into()
            }
            GroupInfo::PREFERRED_WORK_GROUP_SIZE_MULTIPLE => (code.lanes as usize).into(),
            GroupInfo::LOCAL_MEM_SIZE => bytes(SymbolInfo::KERNEL_STATIC_BLOCK_MEM_SIZE)?.into(),
            GroupInfo::PRIVATE_MEM_SIZE => bytes(SymbolInfo::KERNEL_PRIVATE_MEM_SIZE)?.into(),
            _ => return Err(error!(ERROR_INVALID_ENUMERATION)),
        })
    }

    pub fn sub_group_info(&self, device: Option<&Device>, property: SubGroupInfo) -> Result<Value> {
        let code = &self.on_any(device)?.plain;
        Ok(Value::from(match property {
            SubGroupInfo::MAX_SUB_GROUP_SIZE => code.lanes,
            SubGroupInfo::MAX_NUM_SUB_GROUPS => self.max_group_size(code).div_ceil(code.lanes),
            SubGroupInfo::COMPILE_NUM_SUB_GROUPS => 0,
            SubGroupInfo::SUB_GROUP_SIZE_INTEL => self.attributes.required_lanes,
            _ => return Err(error!(ERROR_INVALID_ENUMERATION)),
        }))
    }

    /// How many such groups run at once, which is none if the kernel cannot have them.
    pub fn resident_groups(&self, device: &Device, group: [usize; 3], local: usize) -> Result<u32> {
        let group = group.map(|size| size.try_into().unwrap_or(u32::MAX));
        match self.on(device)?.plain.ol.resident_groups(device.ol, &ol::shape([1; 3], group, local))
        {
            Err(error) if error.code == ol::Errc::INVALID_SIZE => Ok(0),
            count => Ok(count?),
        }
    }
}

impl Ref<Kernel> {
    pub fn info(&self, property: KernelInfo) -> Result<Value> {
        Ok(match property {
            KernelInfo::FUNCTION_NAME => self.name.as_c_str().into(),
            KernelInfo::NUM_ARGS => (self.parameters.len() as u32).into(),
            KernelInfo::REFERENCE_COUNT => self.count().into(),
            KernelInfo::CONTEXT => (&self.program.context).into(),
            KernelInfo::PROGRAM => (&self.program).into(),
            KernelInfo::ATTRIBUTES => "".into(),
            KernelInfo::NUM_REGS => self.builds[0].plain.registers.into(),
            KernelInfo::SPILL_MEM_SIZE => return Err(error!(ERROR_UNSUPPORTED_ENUMERATION)),
            _ => return Err(error!(ERROR_INVALID_ENUMERATION)),
        })
    }
}
