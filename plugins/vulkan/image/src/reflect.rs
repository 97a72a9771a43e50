//! Finds a module's kernels, parameters and globals from its declarations.

use std::cell::Cell;
use std::collections::{HashMap, HashSet};

use offload_plugin_sdk::{Parameter, Result, bail, ensure, error};
use rspirv::dr::{Instruction, Operand};
use rspirv::spirv::{BuiltIn, Decoration, ExecutionMode, ExecutionModel, Op, StorageClass, Word};

use crate::layout::{Layout, Member};
use crate::module::{Module, malformed};
use crate::{
    Axis, DYNAMIC_SHARED_ID, DYNAMIC_SHARED_UNIT, Data, Global, Kernel, MAX_ARGUMENTS,
    PushConstants, hidden,
};

const MAX_KERNELS: usize = 4096;
/// The most variables and parts of parameters, counted anew for each kernel. Kernels share them, so
/// a small module could otherwise take endless time and memory.
const MAX_PARTS: u64 = 1 << 22;

struct Reflection<'a> {
    module: &'a Module,
    /// Without dynamic shared memory.
    layout: Layout<'a>,
    /// With much of it.
    dynamic_layout: Layout<'a>,
    /// By function.
    group_sizes: HashMap<Word, &'a [Operand]>,
    /// The constant that overrides every kernel's group size.
    common_group_size: Option<&'a Instruction>,
    /// Those in shared memory or push constants.
    variables: Vec<Word>,
    data: Data,
    /// The structs that are known to describe `data`.
    data_structs: HashSet<Word>,
    parts_left: Cell<u64>,
}

pub fn describe(module: &Module) -> Result<(Vec<Kernel>, Data)> {
    let mut variables: Vec<_> = module.all(Op::Variable).filter_map(|v| v.result_id).collect();
    for &variable in &variables {
        if let Some(binding) = module.number(variable, None, Decoration::Binding) {
            bail!(
                INVALID_BINARY,
                "the SPIR-V module uses a descriptor (binding {binding}); kernels take buffers as \
                 addresses in their push constants"
            );
        }
    }
    let classes = [StorageClass::Workgroup, StorageClass::PushConstant];
    variables.retain(|&id| classes.iter().any(|&class| is_in_class(module, id, class)));
    let is_group_size = |constant: &&Instruction| {
        let built_in = |id| module.decoration(id, None, Decoration::BuiltIn);
        constant.result_id.and_then(built_in) == Some(&Operand::BuiltIn(BuiltIn::WorkgroupSize))
    };
    let mut reflection = Reflection {
        module,
        layout: Layout::new(module, &[(DYNAMIC_SHARED_ID, 0)]),
        dynamic_layout: Layout::new(module, &[(DYNAMIC_SHARED_ID, DYNAMIC_SHARED_UNIT << 12)]),
        group_sizes: group_sizes(module),
        common_group_size: module.declarations.iter().find(is_group_size),
        variables,
        data: Data::default(),
        data_structs: HashSet::new(),
        parts_left: MAX_PARTS.into(),
    };
    let count = module.all(Op::EntryPoint).count();
    ensure!(
        (1..=MAX_KERNELS).contains(&count),
        INVALID_BINARY,
        "the SPIR-V module has {count} entry points; it may have 1 to {MAX_KERNELS}"
    );
    let kernels = module.all(Op::EntryPoint).map(|entry| reflection.kernel(entry));
    let kernels = kernels.collect::<Result<Vec<_>>>()?;
    let mut names = HashSet::new();
    if let Some(twin) = kernels.iter().find(|kernel| !names.insert(&kernel.name)) {
        return Err(malformed(format!("two entry points are called {:?}", twin.name)));
    }
    Ok((kernels, reflection.data))
}

pub fn uses_local_size_id(module: &Module) -> bool {
    let mode = Operand::ExecutionMode(ExecutionMode::LocalSizeId);
    module.all(Op::ExecutionModeId).any(|instruction| instruction.operands[1] == mode)
}

fn group_sizes(module: &Module) -> HashMap<Word, &[Operand]> {
    use ExecutionMode::{LocalSize, LocalSizeId};
    let modes = module.all(Op::ExecutionMode).chain(module.all(Op::ExecutionModeId));
    let sizes = modes.filter_map(|mode| match &mode.operands[..] {
        [Operand::IdRef(function), Operand::ExecutionMode(LocalSize | LocalSizeId), axes @ ..] => {
            Some((*function, axes))
        }
        _ => None,
    });
    sizes.collect()
}

fn is_in_class(module: &Module, variable: Word, class: StorageClass) -> bool {
    module.get(variable, Op::Variable).is_some_and(|v| v.operands[0] == class.into())
}

impl<'a> Reflection<'a> {
    /// Comes before the work that takes as long as there are parts.
    fn count_parts(&self, parts: u64) -> Result<()> {
        self.parts_left.set(self.parts_left.get().checked_sub(parts).ok_or_else(|| {
            error!(
                INVALID_BINARY,
                "the SPIR-V module's kernels have more than {MAX_PARTS} variables and parts of \
                 parameters in all, which is the limit"
            )
        })?);
        Ok(())
    }

    fn kernel(&mut self, entry: &Instruction) -> Result<Kernel> {
        let [model, function, name, interface @ ..] = &entry.operands[..] else {
            return Err(malformed("an entry point has no name"));
        };
        let (model, name) = (model.unwrap_execution_model(), name.unwrap_literal_string());
        ensure!(
            model == ExecutionModel::GLCompute,
            INVALID_BINARY,
            "the SPIR-V entry point '{name}' is a {model:?} shader, not a compute shader"
        );
        // Only from 1.4 on does an entry point list all the variables that it uses.
        let used = match self.module.version >= (1, 4) {
            true => interface.iter().filter_map(Operand::id_ref_any).collect(),
            false => self.variables.clone(),
        };
        self.count_parts(used.len() as u64)?;
        let module = self.module;
        let variables = |class| -> Vec<Word> {
            used.iter().copied().filter(|&id| is_in_class(module, id, class)).collect()
        };
        let shared_variables = variables(StorageClass::Workgroup);
        let static_shared = self.layout.total_size(&shared_variables)?;
        let mut kernel = Kernel {
            name: name.into(),
            parameters: None,
            pointers: Vec::new(),
            push: PushConstants::default(),
            group_size: self
                .group_size(function)
                .ok_or_else(|| malformed(format!("kernel '{name}' has no usable group size")))?,
            max_group_size: None,
            static_shared,
            has_dynamic_shared: self.dynamic_layout.total_size(&shared_variables)? != static_shared,
            shared_prefix: 0,
            shared_variables,
        };
        match variables(StorageClass::PushConstant)[..] {
            [] => {}
            [block] => self.read_push_constants(&mut kernel, block)?,
            _ => bail!(
                INVALID_BINARY,
                "kernel '{name}' may use several blocks of push constants; build it as SPIR-V 1.4 \
                 or newer, with one"
            ),
        }
        Ok(kernel)
    }

    fn group_size(&self, function: &Operand) -> Option<[Axis; 3]> {
        let own = || self.group_sizes.get(&function.id_ref_any()?).copied();
        let axes = self.common_group_size.map(|constant| &constant.operands[..]).or_else(own)?;
        let axis = |operand: &Operand| match *operand {
            Operand::LiteralBit32(size) => Some(Axis::Fixed(size)),
            Operand::IdRef(id) => match self.module.number(id, None, Decoration::SpecId) {
                Some(DYNAMIC_SHARED_ID) => None,
                Some(spec_id) => Some(Axis::Chosen(spec_id)),
                None => {
                    self.module.get(id, Op::Constant)?;
                    Some(Axis::Fixed(self.layout.value(id)?.try_into().ok()?))
                }
            },
            _ => None,
        };
        let [x, y, z] = axes else { return None };
        let axes = [axis(x)?, axis(y)?, axis(z)?];
        let shares_an_id = |a, b| matches!(axes[a], Axis::Chosen(_)) && axes[a] == axes[b];
        let is_unusable = shares_an_id(0, 1) || shares_an_id(0, 2) || shares_an_id(1, 2);
        (!is_unusable && !axes.contains(&Axis::Fixed(0))).then_some(axes)
    }

    fn read_push_constants(&mut self, kernel: &mut Kernel, block: Word) -> Result<()> {
        let name = &kernel.name;
        let pointer = self.module.get(block, Op::Variable).and_then(|block| block.result_type);
        let members =
            pointer.and_then(|pointer| self.members_behind(pointer)).ok_or_else(|| {
                malformed(format!(
                    "the push constants of kernel '{name}' are no struct of known size"
                ))
            })?;
        self.count_parts(members.len() as u64)?;
        let too_large = |members: &[Member<'_>]| end_of(members) > MAX_ARGUMENTS as u64;
        let oversized = || {
            error!(INVALID_BINARY, "the parameters of kernel '{name}' exceed {MAX_ARGUMENTS} bytes")
        };
        if too_large(&members) {
            return Err(oversized());
        }
        let push = &mut kernel.push;
        push.size = end_of(&members).next_multiple_of(4) as usize;
        let (mut direct, mut indirect, mut first_hidden) = (Vec::new(), None, u64::MAX);
        for member in members {
            let slot = match member.name {
                Some(hidden::ARGUMENTS) => {
                    indirect = self.members_behind(member.type_id);
                    self.count_parts(indirect.as_ref().map_or(0, Vec::len) as u64)?;
                    &mut push.arguments
                }
                Some(hidden::GLOBALS) => {
                    self.note_globals(member.type_id)?;
                    &mut push.globals
                }
                Some(hidden::ASSERT_LOG) => &mut push.assert_log,
                Some(hidden::ASSERT_TICKET) => &mut push.assert_ticket,
                Some(hidden::PRINT_RING) => &mut push.print_ring,
                _ => {
                    direct.push(member);
                    continue;
                }
            };
            let Member { name: member_name, offset, size, .. } = member;
            ensure!(
                size == 8,
                INVALID_BINARY,
                "in kernel '{name}', {} has {size} bytes instead of 8",
                member_name.unwrap_or_default()
            );
            *slot = Some(offset as usize);
            first_hidden = first_hidden.min(offset);
        }
        ensure!(
            end_of(&direct) <= first_hidden && (direct.is_empty() || push.arguments.is_none()),
            INVALID_BINARY,
            "in kernel '{name}', parameters must come before the push constants called offload_*, \
             or else all lie behind {}",
            hidden::ARGUMENTS
        );
        if let Some(parameters) = if push.arguments.is_some() { indirect } else { Some(direct) } {
            if too_large(&parameters) {
                return Err(oversized());
            }
            let parameter = |m: &Member<'_>| Parameter { offset: m.offset as _, size: m.size as _ };
            let mut sorted: Vec<_> = parameters.iter().map(parameter).collect();
            sorted.sort_by_key(|parameter| parameter.end());
            kernel.parameters = Some(sorted);
            self.count_parts(self.layout.search_length(&parameters))?;
            kernel.pointers = self.layout.pointers(&parameters);
        }
        Ok(())
    }

    fn members_behind(&self, pointer: Word) -> Option<Vec<Member<'a>>> {
        self.layout.members(self.module.pointee(pointer)?).map(<[_]>::to_vec)
    }

    /// A plain integer describes no globals: a manifest does.
    fn note_globals(&mut self, pointer: Word) -> Result<()> {
        if self.module.pointee(pointer).is_none_or(|structure| !self.data_structs.insert(structure))
        {
            return Ok(());
        }
        let members = self.members_behind(pointer).ok_or_else(|| {
            error!(INVALID_BINARY, "{} does not point to a struct of known size", hidden::GLOBALS)
        })?;
        let global = |&Member { name, offset, size, .. }: &Member<'_>| {
            Some(Global { name: name?.into(), offset, size })
        };
        let globals = members.iter().filter_map(global).collect();
        let data = Data { size: end_of(&members), globals, ..Data::default() };
        ensure!(
            self.data.size == 0 || self.data == data,
            INVALID_BINARY,
            "the kernels' {} point to different structs",
            hidden::GLOBALS
        );
        self.data = data;
        Ok(())
    }
}

fn end_of(members: &[Member<'_>]) -> u64 {
    members.iter().map(|member| member.offset + member.size).max().unwrap_or(0)
}
