//! A target region's kernel, and how many teams and threads it gets.

use std::ffi::{CStr, CString};

use crate::abi::{KernelArguments, KernelEnvironment};
use crate::device::Device;
use crate::error::{Result, ensure};
use crate::ol::{self, KernelLaunchSizeArgs, SymbolInfo, shape};
use crate::program::Program;
use crate::settings::settings;

const DEFAULT_THREADS: u32 = 256;
/// Threads per compute unit, for a device that cannot tell how many fit.
const ASSUMED_RESIDENT_THREADS: u32 = 2048;
/// A long loop gets this many times the teams that run at once, which evens out their ends.
const WAVES: u32 = 4;

fn positive(value: i32) -> Option<u32> {
    u32::try_from(value).ok().filter(|&value| value > 0)
}

#[derive(Clone, Copy)]
pub struct Kernel {
    pub library: usize,
    pub handle: ol::Kernel,
    pub environment: KernelEnvironment,
    pub max_dynamic_shared: u32,
    max_threads: u32,
    /// How many threads of it the device runs at once.
    resident_threads: u32,
}

impl Kernel {
    pub fn find(device: &Device, program: &Program, name: &CStr) -> Result<Self> {
        let handle = program.handle.kernel(name)?;
        let global = CString::new([name.to_bytes(), b"_kernel_environment"].concat());
        let environment = match program.handle.global(&global.expect("neither part has a NUL"))? {
            // SAFETY: it consists of integers.
            Some(global) => unsafe { device.handle.immediate().read(global.start) }?,
            None => KernelEnvironment::default(),
        };
        ensure!(
            environment.mode <= 3 || environment.mode == KernelEnvironment::SPMD_WITHOUT_LOOP,
            "the kernel {name:?} has the unknown execution mode {}",
            environment.mode
        );
        let max_threads = handle.info::<u32>(SymbolInfo::KERNEL_MAX_THREADS)?;
        let max_threads = max_threads.min(positive(environment.max_threads).unwrap_or(u32::MAX));
        let threads = DEFAULT_THREADS.min(max_threads);
        let resident_threads = handle
            .resident_groups(device.handle, &shape([1; 3], [threads, 1, 1], 0))
            .map_or(device.compute_units * ASSUMED_RESIDENT_THREADS, |teams| teams * threads);
        Ok(Self {
            library: program.library.id,
            handle,
            environment,
            max_dynamic_shared: handle.info(SymbolInfo::KERNEL_MAX_DYNAMIC_BLOCK_MEM_SIZE)?,
            max_threads,
            resident_threads,
        })
    }

    #[inline]
    pub fn shape(
        &self,
        device: &Device,
        has_teams: bool,
        asked: &KernelArguments,
    ) -> KernelLaunchSizeArgs {
        if device.is_cpu {
            // The region forks its own teams.
            return shape([1; 3], [1; 3], 0);
        }
        let shared = asked.dynamic_shared.max(settings().shared_bytes) as usize;
        if self.environment.mode == KernelEnvironment::BARE
            || asked.flags & KernelArguments::STRICT != 0
        {
            let [teams, threads] =
                [asked.teams, asked.threads].map(|axes| axes.map(|n| positive(n).unwrap_or(1)));
            return shape(teams, threads, shared);
        }
        let threads = self.threads(device, has_teams, asked);
        let teams = if has_teams { self.teams(threads, asked) } else { 1 };
        shape([teams, 1, 1], [threads, 1, 1], shared)
    }

    fn threads(&self, device: &Device, has_teams: bool, asked: &KernelArguments) -> u32 {
        let KernelEnvironment { mode, min_threads, .. } = self.environment;
        let min_threads = positive(min_threads).unwrap_or(1);
        let main_warp = if mode == KernelEnvironment::GENERIC { device.lanes } else { 0 };
        // The clause may be `num_threads`, which does not override the setting.
        let limits = [positive(asked.threads[0]), settings().thread_limit];
        let threads = match limits.into_iter().flatten().min() {
            Some(limit) => limit.saturating_add(main_warp),
            // A short loop is spread over all compute units.
            None if mode == KernelEnvironment::SPMD && has_teams && asked.trip_count > 0 => {
                let teams = positive(asked.teams[0]).unwrap_or(device.compute_units);
                let share = asked.trip_count.div_ceil(teams.into()).min(DEFAULT_THREADS.into());
                let threads = match settings().min_threads_of_short_loops {
                    Some(least) if share <= least.into() => least.min(DEFAULT_THREADS),
                    _ => (share as u32).next_multiple_of(device.lanes),
                };
                threads.max(min_threads)
            }
            None => DEFAULT_THREADS.max(min_threads),
        };
        threads.min(self.max_threads)
    }

    fn teams(&self, threads: u32, asked: &KernelArguments) -> u32 {
        let covering = |per_team: u32| {
            asked.trip_count.div_ceil(per_team.into()).clamp(1, i32::MAX as u64) as u32
        };
        if self.environment.mode == KernelEnvironment::SPMD_WITHOUT_LOOP {
            return covering(threads);
        }
        if let Some(teams) = positive(asked.teams[0]) {
            return teams;
        }
        let resident = (self.resident_threads / threads).max(1);
        let limit = settings().max_teams.unwrap_or(match self.environment.reduction_size {
            _ if asked.trip_count == 0 => resident,
            _ if !settings().reuses_teams => u32::MAX,
            0 => WAVES * resident,
            _ => resident,
        });
        match self.environment.mode {
            _ if asked.trip_count == 0 => limit,
            KernelEnvironment::SPMD => covering(threads).min(limit),
            _ => covering(1).min(limit),
        }
    }
}
