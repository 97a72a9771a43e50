//! The API's functions on programs and their symbols.

use std::cell::RefCell;
use std::ffi::CStr;
use std::sync::Arc;

use offload_abi::{DeviceHandle, ProgramHandle, SymbolHandle, SymbolInfo, SymbolKind};
use offload_plugin_sdk::{Parameter, Result, error};

use super::lifecycle::{call, query, read, release};
use crate::base::handle::{self, Kind, Table};
use crate::base::value::{Value, unknown_enumerator};
use crate::program::{self, Index, Program, Symbol, check_kind};

const RECENT_PROGRAMS: usize = 8;

pub(super) static PROGRAMS: Table<Program> = Table::new(Kind::Program);

/// A program's handle, and its index, which is closed when the program is destroyed.
type Recent = Option<(usize, Arc<Index>)>;

thread_local! {
    /// With the index in hand, a repeated look-up needs no fence and writes nothing that is shared.
    static RECENT: RefCell<[Recent; RECENT_PROGRAMS]> = const { RefCell::new([const { None }; _]) };
}

pub fn create_program(device: DeviceHandle, image: &[u8]) -> Result<ProgramHandle> {
    call(|runtime| {
        runtime.reclaimer.tidy(true);
        let program = Program::load(&runtime.reclaimer, runtime.devices.get(device)?, image)?;
        PROGRAMS.insert(Arc::new(program)).map(ProgramHandle)
    })
}

pub fn destroy_program(handle: ProgramHandle) -> Result<()> {
    let mut outcome = Ok(());
    release(true, |_| {
        PROGRAMS.get(handle.0)?.ensure_endable()?;
        let program = PROGRAMS.remove(handle.0)?;
        outcome = program.end();
        Ok(|| drop(program))
    })?;
    outcome
}

pub fn is_valid_binary(device: DeviceHandle, image: &[u8]) -> Result<bool> {
    query(|runtime| Ok(program::select(runtime.devices.get(device)?, image).is_ok()))
}

#[inline]
pub fn get_symbol(program: ProgramHandle, name: &CStr, kind: SymbolKind) -> Result<SymbolHandle> {
    let recent = RECENT.try_with(|recent| {
        let recent = recent.borrow();
        let (handle, index) =
            recent[handle::program_index(program.0) % RECENT_PROGRAMS].as_ref()?;
        (*handle == program.0).then(|| index.find_if_open(name.to_bytes(), kind))?
    });
    let number = match recent {
        Ok(Some(number)) => number,
        _ => look_up(program, name, kind)?,
    };
    Ok(SymbolHandle(handle::symbol(program.0, number)))
}

#[cold]
fn look_up(handle: ProgramHandle, name: &CStr, kind: SymbolKind) -> Result<usize> {
    query(|_| {
        let program = PROGRAMS.get(handle.0)?;
        check_kind(kind)?;
        // A thread that is ending does without.
        let _ = RECENT.try_with(|recent| {
            let place = handle::program_index(handle.0) % RECENT_PROGRAMS;
            recent.borrow_mut()[place] = Some((handle.0, program.index.clone()));
        });
        program.resolve(name, kind)?.ok_or_else(|| program.not_found(name, kind))
    })
}

/// Calls `visit` for each symbol of a kind until it returns false. It runs between calls, so it may
/// use the whole API.
pub fn iterate_symbols(
    handle: ProgramHandle,
    kind: SymbolKind,
    mut visit: impl FnMut(SymbolHandle) -> bool,
) -> Result<()> {
    let names = call(|_| {
        let program = PROGRAMS.get(handle.0)?;
        check_kind(kind).and_then(|()| Ok(program.names(kind)?.sorted().to_vec()))
    })?;
    for name in names {
        if let Some(number) = call(|_| PROGRAMS.get(handle.0)?.resolve(&name, kind))?
            && !visit(SymbolHandle(handle::symbol(handle.0, number)))
        {
            break;
        }
    }
    Ok(())
}

pub fn get_symbol_info(symbol: SymbolHandle, property: SymbolInfo) -> Result<Value> {
    read(|_| with_symbol(symbol, |program, symbol| describe(program, symbol, property)))
}

fn describe(program: &Program, symbol: &Symbol, property: SymbolInfo) -> Result<Value> {
    let kernel = || symbol.kernel().map(|kernel| &kernel.info);
    let parameters = || {
        let undescribed = || error!(UNSUPPORTED, "the image does not describe {symbol}");
        kernel()?.parameters.as_deref().map(<[Parameter]>::iter).ok_or_else(undescribed)
    };
    Ok(match property {
        SymbolInfo::KIND => symbol.kind().0.into(),
        SymbolInfo::NAME => symbol.name.as_c_str().into(),
        SymbolInfo::GLOBAL_VARIABLE_ADDRESS => symbol.global()?.address.into(),
        SymbolInfo::GLOBAL_VARIABLE_SIZE => symbol.global()?.size.into(),
        SymbolInfo::KERNEL_STATIC_BLOCK_MEM_SIZE => kernel()?.static_shared.into(),
        SymbolInfo::KERNEL_MAX_THREADS => kernel()?.max_group_size.into(),
        SymbolInfo::KERNEL_MAX_DYNAMIC_BLOCK_MEM_SIZE => kernel()?.max_dynamic_shared.into(),
        SymbolInfo::KERNEL_NUM_REGISTERS => kernel()?.registers.into(),
        SymbolInfo::KERNEL_PRIVATE_MEM_SIZE => kernel()?.private_memory.into(),
        SymbolInfo::KERNEL_NUM_LANES if kernel()?.lanes == 0 => program.device.info.lanes.into(),
        SymbolInfo::KERNEL_NUM_LANES => kernel()?.lanes.into(),
        SymbolInfo::KERNEL_NUM_PARAMS => parameters()?.len().into(),
        SymbolInfo::KERNEL_PARAM_OFFSETS => parameters()?.map(|each| each.offset).collect(),
        SymbolInfo::KERNEL_PARAM_SIZES => parameters()?.map(|each| each.size).collect(),
        _ => return Err(unknown_enumerator(property, "ol_symbol_info_t")),
    })
}

/// Holds the symbol's program for as long as `work` runs.
#[inline]
pub(super) fn with_symbol<R>(
    handle: SymbolHandle,
    work: impl FnOnce(&Arc<Program>, &Symbol) -> Result<R>,
) -> Result<R> {
    let (program, number) = handle::split_symbol(handle.0);
    let stale = || Kind::Symbol.refuse(handle.0);
    let program = PROGRAMS.peek(program, Arc::clone).ok_or_else(stale)?;
    work(&program, program.symbols.get(number).ok_or_else(stale)?)
}
