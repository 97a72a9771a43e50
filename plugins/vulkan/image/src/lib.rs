//! SPIR-V modules as programs. The Vulkan plugin reads them and `offload cc` writes them.
//!
//! A module from any compiler is described by its own types, under the conventions of
//! docs/vulkan.md. One that was built from C also carries a [`Manifest`], for what those cannot say.

mod constants;
mod debug_info;
mod layout;
mod manifest;
mod module;
mod reflect;

use offload_plugin_sdk::image::{Contents, GlobalEntry, KernelEntry};
use offload_plugin_sdk::{Parameter, Result};
pub use rspirv::spirv::Capability;

use layout::Layout;
pub use manifest::{Data, Global, Manifest, Signature, amend};
use module::Module;

/// The name that `offload cc --target` takes, and that devices report.
pub const TARGET: &str = "vulkan";

/// The specialization constant that receives the bytes of dynamic shared memory.
pub const DYNAMIC_SHARED_ID: u32 = 3;
/// The one that tells code from C to work around a fault of lavapipe. prelude.slang describes it.
pub const MASKED_LOADS_ID: u32 = 4;
/// Dynamic shared memory comes in multiples of this, so that an array of vectors is never empty.
pub const DYNAMIC_SHARED_UNIT: u32 = 16;
/// The most bytes that a kernel's parameters may take.
pub const MAX_ARGUMENTS: usize = 64 << 10;

/// Entry points whose names start with this are no kernels of the user's.
pub const RESERVED_PREFIX: &str = "__offload_";
pub const CONSTRUCTOR: &str = "__offload_construct";
pub const DESTRUCTOR: &str = "__offload_destruct";

/// The names of the push constants that the runtime fills in. Each has 8 bytes.
pub mod hidden {
    pub const ARGUMENTS: &str = "offload_arguments";
    pub const GLOBALS: &str = "offload_globals";
    pub const ASSERT_LOG: &str = "offload_assert_log";
    pub const ASSERT_TICKET: &str = "offload_assert_ticket";
    /// A change to the ring or to its records gets a new name.
    pub const PRINT_RING: &str = "offload_print_ring_v1";
}

/// A module that has been checked.
pub struct Image {
    /// Reserved entry points included.
    pub kernels: Vec<Kernel>,
    pub data: Data,
    /// It has a manifest.
    pub is_from_c: bool,
    module: Module,
}

#[derive(Clone, Debug)]
pub struct Kernel {
    pub name: String,
    /// Unknown if the kernel has no push constants: compilers drop those that are unused.
    pub parameters: Option<Vec<Parameter>>,
    /// Where the argument buffer holds pointers.
    pub pointers: Vec<usize>,
    pub push: PushConstants,
    pub group_size: [Axis; 3],
    /// The launch bounds, in work-items.
    pub max_group_size: Option<u32>,
    pub static_shared: u64,
    has_dynamic_shared: bool,
    /// The bytes of static shared memory that lie in the array for dynamic shared memory.
    shared_prefix: u32,
    shared_variables: Vec<u32>,
}

/// The size of a kernel's push constants, and the offsets of the [`hidden`] ones.
#[derive(Clone, Copy, Debug, Default)]
pub struct PushConstants {
    pub size: usize,
    pub arguments: Option<usize>,
    pub globals: Option<usize>,
    pub assert_log: Option<usize>,
    pub assert_ticket: Option<usize>,
    pub print_ring: Option<usize>,
}

/// What decides a group's size along one axis.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Axis {
    Fixed(u32),
    /// The launch, through the specialization constant with this id.
    Chosen(u32),
}

impl Image {
    /// Whether the bytes claim to be SPIR-V, in either byte order.
    pub fn is_spirv(bytes: &[u8]) -> bool {
        let magic = rspirv::spirv::MAGIC_NUMBER;
        bytes.starts_with(&magic.to_le_bytes()) || bytes.starts_with(&magic.to_be_bytes())
    }

    /// The error is `INVALID_BINARY`, with the reason.
    pub fn read(bytes: &[u8]) -> Result<Self> {
        let module = Module::parse(bytes)?;
        let (mut kernels, mut data) = reflect::describe(&module)?;
        let manifest = Manifest::find(&module)?;
        let is_from_c = manifest.is_some();
        if let Some(manifest) = manifest {
            data = manifest.apply(&mut kernels)?;
        }
        Ok(Self { kernels, data, is_from_c, module })
    }

    /// The words to give to a driver.
    pub fn code(&self) -> Result<Vec<u32>> {
        self.module.without_sources()
    }

    /// The major and minor version of SPIR-V.
    pub fn version(&self) -> (u8, u8) {
        self.module.version
    }

    pub fn capabilities(&self) -> &[Capability] {
        &self.module.capabilities
    }

    pub fn extensions(&self) -> &[String] {
        &self.module.extensions
    }

    /// Whether a work-item can tell how many lanes there are.
    pub fn sees_lanes(&self) -> bool {
        self.uses_lanes() || self.capabilities().contains(&Capability::GroupNonUniform)
    }

    /// Whether lanes exchange values.
    pub fn uses_lanes(&self) -> bool {
        let lanes = Capability::GroupNonUniformVote..=Capability::GroupNonUniformQuad;
        self.capabilities().iter().any(|capability| lanes.contains(capability))
    }

    /// Whether it has `LocalSizeId`, which older drivers lack.
    pub fn uses_local_size_id(&self) -> bool {
        reflect::uses_local_size_id(&self.module)
    }

    /// The bytes of shared memory that a kernel takes with these ids and values of specialization
    /// constants.
    pub fn shared_size(&self, kernel: &Kernel, constants: &[(u32, u32)]) -> Result<u64> {
        Layout::new(&self.module, constants).total_size(&kernel.shared_variables)
    }
}

impl Kernel {
    /// The value of the constant [`DYNAMIC_SHARED_ID`] for a launch, or 0 if it keeps its default.
    pub fn shared_constant(&self, dynamic_shared: u32) -> u32 {
        if !self.has_dynamic_shared {
            return self.shared_prefix;
        }
        let rounded = dynamic_shared.next_multiple_of(DYNAMIC_SHARED_UNIT);
        self.shared_prefix.saturating_add(rounded).max(DYNAMIC_SHARED_UNIT)
    }

    pub fn is_reserved(&self) -> bool {
        self.name.starts_with(RESERVED_PREFIX)
    }
}

/// Lists an image's kernels and globals. `None` means that it is not SPIR-V.
pub fn inspect(image: &[u8]) -> Result<Option<Vec<Contents>>> {
    if !Image::is_spirv(image) {
        return Ok(None);
    }
    let image = Image::read(image)?;
    let kernels = image.kernels.iter().filter(|kernel| !kernel.is_reserved());
    let kernels = kernels.map(|kernel| KernelEntry {
        method: None,
        required_group_size: None,
        name: kernel.name.clone(),
        parameters: kernel.parameters.clone(),
        static_shared: kernel.static_shared.try_into().ok(),
    });
    let globals = image.data.globals.iter().filter(|it| !it.name.starts_with(RESERVED_PREFIX));
    let globals =
        globals.map(|global| GlobalEntry { name: global.name.clone(), size: global.size });
    Ok(Some(vec![Contents {
        format: "SPIR-V".into(),
        target: TARGET.into(),
        kernels: kernels.collect(),
        globals: globals.collect(),
    }]))
}
