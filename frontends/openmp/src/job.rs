//! A construct that is under way on a device.
//!
//! A job enqueues what it can, waits for its queue, and goes on: a region unmaps its items only
//! after its kernel has ended, so whoever copies a mapping back last finds all its users done.
//! A `nowait` construct does not wait. Its task leaves the job with libomp, whose helper threads
//! poll it between their other tasks.
//!
//! # Threading
//! One thread at a time has a job. No other job ever waits for it to be polled.

use std::ffi::c_void;
use std::sync::atomic::Ordering;
use std::thread;
use std::time::{Duration, Instant};

use crate::abi::{ItemArrays, KernelArguments, Location, MapType, Place};
use crate::device::{Device, Workspace};
use crate::error::{Error, Result};
use crate::frame::{self, Frame};
use crate::libomp::WithheldDestructors;
use crate::mapping::{self, Items, Plan};
use crate::observe::{Kind, Observer};
use crate::settings::settings;
use crate::{Address, libomp, registry};

/// No GPU runs more kernels at once. Further jobs keep their threads, which holds the rest back.
const MAX_UNFINISHED: usize = 128;
/// A job that is older does not mind being noticed a nap late, which spares the cores.
const LONG: Duration = Duration::from_millis(100);
const NAP: Duration = Duration::from_micros(50);
/// Queries slow the driver's launches down, so a job gives way to those, but for no longer than this.
const PATIENCE: Duration = Duration::from_millis(1);

#[derive(Clone, Copy)]
pub struct Construct {
    pub kind: Kind,
    pub is_nowait: bool,
    /// It is in the program's code, which stays until the construct has ended.
    pub location: Option<&'static Location>,
}

impl Construct {
    #[cold]
    pub fn fail(self, error: Error) -> ! {
        error.within(Place::of(self.location)).abort()
    }
}

pub struct Job {
    device: &'static Device,
    construct: Construct,
    items: Items,
    workspace: Workspace,
    observer: Observer,
    /// The last copies that were enqueued.
    plan: Plan,
    /// A kernel was enqueued behind them.
    is_running: bool,
}

/// What a task leaves with libomp.
struct Unfinished {
    job: Job,
    since: Instant,
    last_query: Instant,
    _destructors: WithheldDestructors,
}

impl Job {
    #[inline]
    pub fn new(device: &'static Device, construct: Construct) -> Result<Self> {
        Ok(Self {
            device,
            construct,
            items: Items::default(),
            workspace: device.take_workspace()?,
            observer: Observer::default(),
            plan: Plan::default(),
            is_running: false,
        })
    }

    /// # Safety
    /// The arrays and their count are the compiler's.
    #[inline]
    unsafe fn read(&mut self, arrays: &ItemArrays, count: u32) -> Result {
        // SAFETY: the caller's promise is the same.
        unsafe { self.items.read(self.device, arrays, count as usize) }?;
        self.observer = Observer::of_construct(self.device, self.construct, self.items.listed());
        Ok(())
    }

    /// # Safety
    /// The arrays and their count are the compiler's.
    pub unsafe fn start_data(&mut self, arrays: &ItemArrays, count: u32) -> Result {
        // SAFETY: the caller's promise is the same.
        unsafe { self.read(arrays, count) }?;
        let _shown = self.observer.show();
        let Self { device, items, plan, observer, .. } = self;
        let mut table = device.table.lock();
        // SAFETY: the caller vouches for the items, and the compiler keeps the bases writable.
        unsafe {
            match self.construct.kind {
                Kind::Enter => mapping::enter(device, &mut table, items.mapped(), plan),
                Kind::Exit => mapping::exit(device, &mut table, items.mapped(), plan),
                _ => mapping::update(device, &mut table, items, plan),
            }?;
            let listed = items.listed().iter().enumerate();
            for (index, item) in listed.filter(|(_, item)| item.kind.has(MapType::RETURN_BASE)) {
                let is_null = item.kind.has(MapType::NULL_IF_ABSENT)
                    && !device.shares_memory()
                    && table.translate(item.start, item.size).is_none();
                if self.construct.kind == Kind::Enter {
                    *arrays.bases.add(index) = if is_null { 0 } else { table.device_base(item) };
                }
            }
            drop(table);
            plan.run(device, self.workspace.queue, observer, self.construct.is_nowait)
        }
    }

    /// # Safety
    /// The arguments are those that the compiler passes for the region.
    #[inline]
    pub unsafe fn start_region(
        &mut self,
        id: Address,
        has_teams: bool,
        asked: &KernelArguments,
    ) -> Result {
        // SAFETY: the caller's promise is the same.
        unsafe { self.read(&asked.items, asked.count) }?;
        let _shown = self.observer.show();
        let Self { device, items, plan, observer, .. } = self;
        let Workspace { queue, scratch, .. } = &mut self.workspace;
        let kernel = device.kernel(id)?;
        let mut shape = kernel.shape(device, has_teams, asked);
        let mut frame = Frame::new(device, scratch, &kernel, asked, &mut shape, items.listed())?;
        // SAFETY: the caller vouches for the items, which make the arguments of the kernel.
        unsafe {
            let mut table = device.table.lock();
            mapping::enter(device, &mut table, items.mapped(), plan)?;
            if !device.reaches_pageable_memory && registry::shares_memory() {
                frame::check_reach(device, &table, items.mapped())?;
            }
            frame.add_items(&mut table, items.listed())?;
            drop(table);

            plan.run(device, *queue, observer, true)?;
            frame.upload(*queue, observer)?;
            let teams = if has_teams { asked.teams[0].max(0) as u32 } else { 1 };
            let _observed = observer.launch(&kernel, &shape, teams);
            self.is_running = true;
            device.launches.fetch_add(1, Ordering::Relaxed);
            let outcome = frame.launch(*queue, &kernel, &shape);
            device.launches.fetch_sub(1, Ordering::Relaxed);
            outcome
        }
    }

    /// Waits for what is enqueued, and takes the next step. Returns whether there was one.
    #[inline]
    fn advance(&mut self) -> Result<bool> {
        let _shown = self.observer.show();
        let Self { device, items, plan, observer, .. } = self;
        let queue = self.workspace.queue;
        if self.is_running || plan.has_copies() {
            queue.sync().map_err(|error| explain_fault(device, error.into()))?;
        }
        plan.finish(device, observer)?;
        if !std::mem::take(&mut self.is_running) {
            return Ok(false);
        }
        self.workspace.scratch.release();
        mapping::exit(device, &mut device.table.lock(), items.mapped(), plan)?;
        // SAFETY: the items describe the program's memory until the construct has ended.
        unsafe { plan.run(device, queue, observer, self.construct.is_nowait) }?;
        Ok(true)
    }

    /// Takes the steps that need no waiting, and returns whether they were the last.
    fn advance_while_idle(&mut self) -> Result<bool> {
        loop {
            let has_work = self.is_running || self.plan.has_copies();
            let is_idle = if has_work { self.workspace.queue.is_idle() } else { Ok(true) };
            if !is_idle.map_err(|error| explain_fault(self.device, error.into()))? {
                return Ok(false);
            }
            if !self.advance()? {
                return Ok(true);
            }
        }
    }

    #[inline]
    fn end(self) {
        self.observer.end();
        self.device.return_workspace(self.workspace);
    }

    /// Finishes it, or leaves it to [`poll`].
    #[inline]
    pub fn finish(mut self) -> Result {
        if self.construct.is_nowait
            && !self.observer.needs_one_thread()
            && !self.workspace.queue.is_immediate()
            && self.device.unfinished_jobs.load(Ordering::Relaxed) < MAX_UNFINISHED
            && let Some(place) = libomp::place_for_unfinished_work()
        {
            if !self.advance_while_idle()? {
                self.device.unfinished_jobs.fetch_add(1, Ordering::Relaxed);
                // SAFETY: the place is in the task that this thread is running, whose last query
                // drops the box.
                unsafe {
                    let _destructors = WithheldDestructors::of(place);
                    let since = Instant::now();
                    let unfinished =
                        Unfinished { job: self, since, last_query: since, _destructors };
                    place.write(Box::into_raw(Box::new(unfinished)).cast());
                }
                return Ok(());
            }
        } else {
            while self.advance()? {}
        }
        self.end();
        Ok(())
    }
}

/// Clears the place if its job has ended.
///
/// # Safety
/// [`Job::finish`] has filled the place, and no other thread uses it.
pub unsafe fn poll(place: &mut *mut c_void) {
    // SAFETY: the caller's promise is the same.
    let Unfinished { job, since, last_query, .. } = unsafe { &mut *place.cast::<Unfinished>() };
    let now = Instant::now();
    if job.device.launches.load(Ordering::Relaxed) > 0 && now - *last_query < PATIENCE {
        return;
    }
    *last_query = now;
    if job.advance_while_idle().unwrap_or_else(|error| job.construct.fail(error)) {
        job.device.unfinished_jobs.fetch_sub(1, Ordering::Relaxed);
        // SAFETY: it is the box from `finish`, and nothing else refers to it now.
        unsafe { Box::from_raw(std::mem::take(place).cast::<Unfinished>()) }.job.end();
    } else if settings().is_profiled || now - *since > LONG {
        // A profile would show each query.
        thread::sleep(NAP);
    }
}

#[cold]
fn explain_fault(device: &Device, error: Error) -> Error {
    if device.reaches_pageable_memory || !registry::shares_memory() {
        return error;
    }
    error.within(format!(
        "the program requires unified_shared_memory, but device {} cannot reach ordinary host \
         memory, and a region has failed",
        device.number
    ))
}
