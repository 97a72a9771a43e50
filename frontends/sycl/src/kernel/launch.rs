//! Turns an index space and arguments into a launch.

use smallvec::SmallVec;

use super::arguments::{Bound, Bytes};
use super::group_size::Request;
use super::{Arguments, Code, Kernel};
use crate::Address;
use crate::adapter::Vendor;
use crate::command::Command;
use crate::device::Device;
use crate::error::Result;
use crate::memory::Use;
use crate::ol;

/// An index space. The first axis varies fastest, and unused ones have the size 1.
#[derive(Clone, Copy)]
pub struct Work {
    pub offset: [usize; 3],
    pub size: [usize; 3],
    pub group: Option<[usize; 3]>,
}

#[derive(Clone, Copy, Default)]
pub struct Options {
    pub is_cooperative: bool,
    /// Local bytes for `get_work_group_scratch_memory`.
    pub scratch: usize,
}

/// Whoever keeps one keeps its kernel too.
pub struct Launch {
    kernel: ol::Kernel,
    shape: ol::KernelLaunchSizeArgs,
    bytes: Bytes,
    /// The offset and size of each argument, if all groups must run at once.
    cooperative: Option<Vec<(usize, usize)>>,
    pub uses: SmallVec<[Use; 4]>,
}

impl Kernel {
    #[inline]
    pub fn launch(
        &self,
        device: &Device,
        arguments: &Arguments,
        work: Work,
        options: Options,
    ) -> Result<Command> {
        let build = self.on(device)?;
        if work.size.contains(&0) {
            return Ok(Command::Nothing);
        }
        let Bound { mut bytes, uses, local } = arguments.bind(device, options.scratch)?;
        let twin = if work.offset == [0; 3] { None } else { self.with_offset(build)? };
        if let Some(twin) = twin {
            self.append_offset(twin, work.offset, &mut bytes)?;
        }
        let code = twin.unwrap_or(&build.plain);
        ensure!(
            local <= code.max_local,
            ERROR_ADAPTER_SPECIFIC,
            "kernel {:?} asks for {local} bytes of local memory, and can have {}",
            self.name,
            code.max_local
        );
        let group = match work.group {
            Some(group) => self.check_group(device, code, work.size, group)?,
            None => self.choose_group(device, code, work.size, local)?,
        };
        let groups = [0, 1, 2].map(|axis| work.size[axis] / group[axis] as usize);
        let most = device.limits.groups;
        if (0..3).any(|axis| groups[axis] > most[axis] as usize) {
            // libsycl explains this code, but only for a group size that it knows.
            ensure!(work.group.is_none(), ERROR_INVALID_VALUE);
            return Err(error!(
                ERROR_ADAPTER_SPECIFIC,
                "no group size divides {:?} work-items into at most {most:?} groups", work.size
            ));
        }
        let places = || code.parameters.iter().map(|place| (place.start, place.len())).collect();
        Ok(Command::Launch(Launch {
            kernel: code.ol,
            shape: ol::shape(groups.map(|count| count as u32), group, local),
            bytes,
            cooperative: options.is_cooperative.then(places),
            uses,
        }))
    }

    pub fn suggest_group(&self, device: &Device, size: [usize; 3]) -> Result<[u32; 3]> {
        let local = self.arguments.lock().bind(device, 0)?.local;
        self.choose_group(device, &self.on(device)?.plain, size.map(|it| it.max(1)), local)
    }

    fn append_offset(&self, twin: &Code, offset: [usize; 3], bytes: &mut Bytes) -> Result {
        let words = offset.map(|it| (it as u32).to_le_bytes());
        ensure!(
            offset.iter().all(|&it| u32::try_from(it).is_ok()),
            ERROR_ADAPTER_SPECIFIC,
            "the offset {offset:?} has more than the 32 bits that DPC++ gives a kernel"
        );
        let place = twin.parameters.split_last().filter(|(last, others)| {
            last.len() == size_of_val(&words) && **others == self.parameters
        });
        let strange =
            || error!(ERROR_INVALID_KERNEL, "the twin of {:?} takes no offset", self.name);
        bytes.resize(place.ok_or_else(strange)?.0.start, 0);
        bytes.extend_from_slice(words.as_flattened());
        Ok(())
    }

    /// The most work-items along each axis of a group.
    fn max_group_axes(&self, device: &Device) -> [u32; 3] {
        let (asked, limits) = (self.attributes.max_group_axes, device.limits.group_axes);
        [0, 1, 2]
            .map(|axis| if asked[axis] == 0 { limits[axis] } else { asked[axis].min(limits[axis]) })
    }

    /// libsycl finds out by itself what is wrong with a size.
    #[inline]
    fn check_group(
        &self,
        device: &Device,
        code: &Code,
        size: [usize; 3],
        group: [usize; 3],
    ) -> Result<[u32; 3]> {
        let (most, required) = (self.max_group_axes(device), self.attributes.required_group);
        let suits = |axis: usize| {
            (1..=most[axis] as usize).contains(&group[axis])
                && size[axis].is_multiple_of(group[axis])
        };
        ensure!((0..3).all(suits), ERROR_INVALID_WORK_GROUP_SIZE);
        let group = group.map(|size| size as u32);
        let (items, most) = (group.iter().product::<u32>(), self.max_group_size(code));
        let is_allowed = required == [0; 3] || required == group;
        ensure!(is_allowed && items <= device.limits.group_size, ERROR_INVALID_WORK_GROUP_SIZE);
        if items > most {
            let lacks_registers = items * code.registers > device.limits.group_registers;
            ensure!(!Vendor::pick(lacks_registers, false), ERROR_OUT_OF_RESOURCES);
            return Err(error!(
                ERROR_INVALID_WORK_GROUP_SIZE,
                "kernel {:?} can have groups of {most} work-items, not of {items}", self.name
            ));
        }
        Ok(group)
    }

    #[inline]
    fn choose_group(
        &self,
        device: &Device,
        code: &Code,
        size: [usize; 3],
        local: usize,
    ) -> Result<[u32; 3]> {
        let required = self.attributes.required_group;
        if required != [0; 3] {
            return self.check_group(device, code, size, required.map(|it| it as usize));
        }
        code.choices.get_or_choose(size, local, || {
            Ok(Request {
                limits: &device.limits,
                size,
                axes: self.max_group_axes(device),
                most: self.max_group_size(code),
                fullest: code.ol.best_group_size(device.ol, local)? as u32,
                lanes: code.lanes,
            })
        })
    }
}

impl Launch {
    #[inline]
    pub fn enqueue(&self, queue: ol::Queue) -> ol::Result {
        let Some(places) = &self.cooperative else {
            // SAFETY: the bytes are laid out as the kernel's parameters, and the program set them.
            return unsafe { queue.launch(self.kernel, &self.shape, &self.bytes[..]) };
        };
        let start = self.bytes.as_ptr() as Address;
        let (addresses, sizes): (Vec<_>, Vec<_>) =
            places.iter().map(|&(offset, size)| (start + offset, size)).unzip();
        // SAFETY: as above.
        unsafe { queue.launch_each(self.kernel, &self.shape, true, &addresses, &sizes) }
    }
}
