//! The MessagePack note in which a compiler describes its kernels.

use offload_plugin_sdk::image::check_name;
use offload_plugin_sdk::{Parameter, Result, ensure, error};
use rmp_serde::decode::Error::DepthLimitExceeded;
use serde::Deserialize;

/// The most bytes that a kernel's arguments may take, hidden ones included.
pub const MAX_ARGUMENT_BYTES: u32 = 1 << 20;
pub const MAX_ARGUMENT_ALIGNMENT: u32 = 4096;
/// Compilers nest five deep.
const MAX_DEPTH: usize = 32;

#[derive(Default, Deserialize)]
pub struct Metadata {
    #[serde(rename = "amdhsa.kernels", default)]
    pub kernels: Vec<KernelMetadata>,
    #[serde(rename = "amdhsa.target")]
    pub target: Option<String>,
}

#[derive(Clone, Debug, Default, Deserialize)]
pub struct KernelMetadata {
    #[serde(rename = ".name")]
    pub name: String,
    /// The name of the kernel's descriptor.
    #[serde(rename = ".symbol")]
    pub symbol: String,
    #[serde(rename = ".kind", default)]
    pub kind: KernelKind,
    #[serde(rename = ".args", default)]
    pub arguments: Vec<Argument>,
    #[serde(rename = ".kernarg_segment_size")]
    pub argument_bytes: u32,
    #[serde(rename = ".kernarg_segment_align")]
    pub argument_alignment: u32,
    #[serde(rename = ".group_segment_fixed_size")]
    pub static_shared: u32,
    #[serde(rename = ".private_segment_fixed_size")]
    pub stack_bytes: u32,
    /// It recurses or calls through pointers, so `stack_bytes` may not be enough.
    #[serde(rename = ".uses_dynamic_stack", default)]
    pub has_dynamic_stack: bool,
    #[serde(rename = ".max_flat_workgroup_size")]
    pub max_group_size: u32,
    #[serde(rename = ".reqd_workgroup_size")]
    pub required_group_size: Option<[u32; 3]>,
    #[serde(rename = ".max_num_workgroups_x")]
    pub max_groups_x: Option<u32>,
    #[serde(rename = ".max_num_workgroups_y")]
    pub max_groups_y: Option<u32>,
    #[serde(rename = ".max_num_workgroups_z")]
    pub max_groups_z: Option<u32>,
    #[serde(rename = ".wavefront_size")]
    pub lanes: u32,
    #[serde(rename = ".sgpr_count")]
    pub scalar_registers: u16,
    /// With the accumulation registers, where they share a file.
    #[serde(rename = ".vgpr_count")]
    pub vector_registers: u16,
    /// A group spreads over a pair of compute units. Compilers write a number or a truth value.
    #[serde(rename = ".workgroup_processor_mode", default, deserialize_with = "truth")]
    pub pairs_units: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum KernelKind {
    #[default]
    Normal,
    Init,
    Fini,
}

#[derive(Clone, Debug, Deserialize)]
pub struct Argument {
    #[serde(rename = ".offset")]
    pub offset: u32,
    #[serde(rename = ".size")]
    pub size: u32,
    #[serde(rename = ".value_kind")]
    pub kind: String,
}

fn truth<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<bool, D::Error> {
    #[derive(Deserialize)]
    #[serde(untagged)]
    enum Truth {
        Value(bool),
        Number(u8),
    }
    Ok(!matches!(Truth::deserialize(deserializer)?, Truth::Value(false) | Truth::Number(0)))
}

impl Metadata {
    pub fn parse(note: &[u8]) -> Result<Self> {
        let mut deserializer = rmp_serde::Deserializer::from_read_ref(note);
        deserializer.set_max_depth(MAX_DEPTH + 1);
        let metadata = Self::deserialize(&mut deserializer).map_err(|cause| match cause {
            DepthLimitExceeded => error!(
                INVALID_BINARY,
                "the code object's metadata nests more than {MAX_DEPTH} deep, which is the limit"
            ),
            _ => error!(INVALID_BINARY, "the code object's metadata is damaged: {cause}"),
        })?;
        metadata.kernels.iter().try_for_each(KernelMetadata::check)?;
        Ok(metadata)
    }
}

impl KernelMetadata {
    /// The arguments that a caller passes.
    pub fn parameters(&self) -> Vec<Parameter> {
        let explicit =
            self.arguments.iter().filter(|argument| !argument.kind.starts_with("hidden_"));
        explicit.map(Argument::place).collect()
    }

    /// The most groups along each axis that the compiler has counted on.
    pub fn max_groups(&self) -> [u32; 3] {
        [self.max_groups_x, self.max_groups_y, self.max_groups_z].map(|max| max.unwrap_or(u32::MAX))
    }

    fn check(&self) -> Result<()> {
        let Self { name, argument_bytes, argument_alignment, .. } = self;
        check_name(name.as_bytes())?;
        ensure!(
            *argument_bytes <= MAX_ARGUMENT_BYTES && *argument_alignment <= MAX_ARGUMENT_ALIGNMENT,
            INVALID_BINARY,
            "kernel {name:?} has {argument_bytes} bytes of arguments, aligned to \
             {argument_alignment}; the limits are {MAX_ARGUMENT_BYTES} and {MAX_ARGUMENT_ALIGNMENT}"
        );
        let fits = |argument: &Argument| argument.place().end() <= *argument_bytes as usize;
        ensure!(
            self.arguments.iter().all(fits)
                && self.arguments.is_sorted_by(|a, b| a.place().end() <= b.place().offset)
                && argument_alignment.is_power_of_two()
                && matches!(self.lanes, 32 | 64)
                && self.max_group_size > 0
                && !name.contains('\0')
                && !self.symbol.contains('\0'),
            INVALID_BINARY,
            "the code object's metadata is damaged: no compiler describes a kernel as it does {name:?}"
        );
        Ok(())
    }
}

impl Argument {
    pub fn place(&self) -> Parameter {
        Parameter { offset: self.offset as usize, size: self.size as usize }
    }
}
