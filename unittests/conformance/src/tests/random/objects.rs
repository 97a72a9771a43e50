//! Steps that create, sync and destroy objects.

use super::model::{Area, Model, Origin, Point, Step, call};
use crate::prelude::*;

const MOST_AREAS: usize = 12;
const MOST_QUEUES: usize = 4;
const MOST_EVENTS: usize = 6;

impl Model<'_> {
    pub fn new_queue(&mut self) -> Step<QueueHandle> {
        let (mut queue, flags) = (null_handle(), QueueFlag::BATCH.0 * self.random.u32(0..2));
        call!(self, olCreateQueueWithFlags(self.device, flags, &mut queue))?;
        Ok(queue)
    }

    pub fn new_program(&mut self, image: &[u8]) -> Step<ProgramHandle> {
        let mut program = null_handle();
        call!(self, olCreateProgram(self.device, source(image), image.len(), &mut program))?;
        Ok(program)
    }

    pub fn symbol(
        &mut self,
        program: ProgramHandle,
        name: &CStr,
        kind: SymbolKind,
    ) -> Step<SymbolHandle> {
        let mut symbol = null_handle();
        call!(self, olGetSymbol(program, name.as_ptr(), kind, &mut symbol))?;
        Ok(symbol)
    }

    pub fn any_queue(&mut self) -> QueueHandle {
        match &self.recording {
            Some(recording) => recording.queues[self.random.usize(..2)],
            None => self.queues[self.random.usize(..self.queues.len())].handle,
        }
    }

    pub fn any_area(&mut self) -> usize {
        match self.recording {
            Some(_) => self.any_library_area(),
            None => self.random.usize(..self.areas.len()),
        }
    }

    pub fn is_plain(&self, area: usize) -> bool {
        matches!(self.areas[area].origin, Origin::Plain { .. })
    }

    pub fn has_library_memory(&self) -> bool {
        (0..self.areas.len()).any(|area| !self.is_plain(area))
    }

    pub fn any_library_area(&mut self) -> usize {
        let areas = Vec::from_iter((0..self.areas.len()).filter(|&area| !self.is_plain(area)));
        self.random.choice(areas).expect("the caller has seen one")
    }

    pub fn culprit_of(&mut self, queue: QueueHandle) -> &mut Option<u32> {
        &mut self.queues.iter_mut().find(|point| point.handle == queue).unwrap().culprit
    }

    fn new_event(&mut self, queue: QueueHandle) -> Step<Point<EventHandle>> {
        let flags = if self.random.u32(0..4) == 0 {
            EventFlags::ENABLE_PROFILING
        } else {
            EventFlags::NONE
        };
        let mut handle = null_handle();
        call!(self, olCreateEventWithFlags(queue, flags, &mut handle))?;
        Ok(Point { handle, culprit: *self.culprit_of(queue) })
    }

    fn expect_report(&mut self, status: Status, culprit: Option<u32>) -> Step {
        let details =
            status.as_ref().map_or_else(|failure| failure.details.clone(), |()| String::new());
        self.expect("a sync", status, culprit.map_or(Errc::SUCCESS, |_| Errc::DEVICE_ASSERT))?;
        let is_blamed =
            culprit.is_none_or(|item| details.contains(&format!("work-item ({item}, ")));
        assert!(is_blamed, "{}: {details} does not blame {culprit:?}", self.place());
        Ok(())
    }

    fn pass_areas(&mut self, from: QueueHandle, to: QueueHandle) {
        let areas = self.areas.iter_mut().chain(&mut self.kept);
        areas.filter(|area| area.user == from).for_each(|area| area.user = to);
    }

    pub fn sync_queue(&mut self, queue: QueueHandle) -> Step {
        let culprit = self.culprit_of(queue).take();
        self.expect_report(ol!(olSyncQueue(queue)), culprit)?;
        self.pass_areas(queue, null_handle());
        Ok(())
    }

    /// Orders later work of `to`, or of the host if that is null, behind the work of `from`.
    fn order(&mut self, from: QueueHandle, to: QueueHandle) -> Step {
        let way = self.random.u32(0..8);
        if way == 0 {
            return self.sync_queue(from);
        }
        let mut event = self.new_event(from)?;
        if way == 1 || to == null_handle() {
            self.expect_report(ol!(olSyncEvent(event.handle)), event.culprit)?;
        } else {
            call!(self, olWaitEvents(to, &mut event.handle, 1))?;
        }
        self.pass_areas(from, to);
        call!(self, olDestroyEvent(event.handle))
    }

    /// Puts an area into the hands of a queue, or of the host if that is null.
    pub fn acquire(&mut self, area: usize, queue: QueueHandle) -> Step {
        if self.recording.is_some() {
            return self.acquire_for_branch(area, queue);
        }
        let user = self.areas[area].user;
        if user != queue && user != null_handle() {
            self.order(user, queue)?;
        }
        self.areas[area].user = queue;
        self.areas[area].awaits_function &= queue != null_handle();
        Ok(())
    }

    pub fn is_pageable(&self, area: usize) -> bool {
        matches!(self.areas[area].origin, Origin::Plain { is_registered: false, .. })
    }

    /// The same for the source of a copy. A pageable one is read during the call, which waits for
    /// queued copies into it by itself, but not for host functions.
    pub fn acquire_source(&mut self, area: usize, queue: QueueHandle) -> Step {
        if !self.is_pageable(area) {
            self.acquire(area, queue)
        } else if queue == null_handle() || self.areas[area].awaits_function {
            self.acquire(area, null_handle())
        } else {
            Ok(())
        }
    }

    /// Seldom, so that the pool has the time to fill.
    pub fn trim(&mut self) -> Step {
        if self.random.u32(0..4) == 0 { call!(self, olMemTrim(self.device)) } else { Ok(()) }
    }

    fn any_kind(&mut self) -> AllocType {
        [HOST, self.managed, DEVICE, DEVICE][self.random.usize(..4)]
    }

    pub fn add_area(&mut self) -> Step {
        if self.areas.len() == MOST_AREAS {
            return self.remove_area();
        }
        let scale = if self.random.u32(0..30) == 0 { 21 } else { self.random.u32(4..17) };
        let contents = noise(self.random.usize(8..1 << scale));
        let (mut address, size) = (null_mut::<c_void>(), contents.len());
        let area = |address: *mut c_void, side, origin, contents| Area {
            address: address as usize,
            side,
            origin,
            contents,
            user: null_handle(),
            awaits_function: false,
        };
        match self.random.u32(0..20) {
            0 => {
                let program = self.new_program(&self.images.globals)?;
                let table = self.symbol(program, c"table", GLOBAL)?;
                let property = SymbolInfo::GLOBAL_VARIABLE_ADDRESS;
                call!(self, olGetSymbolInfo(table, property, 8, (&raw mut address).cast()))?;
                self.areas.push(area(address, self.device, Origin::Global(program), vec![0; 256]));
            }
            1..5 => {
                let mut bytes = contents.clone();
                address = target(&mut bytes);
                let origin = Origin::Plain { bytes, is_registered: false };
                self.areas.push(area(address, self.host, origin, contents));
            }
            5..10 => {
                let (queue, kind) = (self.any_queue(), self.any_kind());
                self.add_area_in_order(queue, kind, size)?;
            }
            _ => {
                let kind = self.any_kind();
                let alignment = 1 << self.random.u32(0..13);
                call!(self, olMemAllocAligned(self.device, kind, size, alignment, &mut address))?;
                assert!((address as usize).is_multiple_of(alignment), "{}", self.place());
                call!(
                    self,
                    olMemcpy(
                        null_handle(),
                        address,
                        self.device,
                        source(&contents),
                        self.host,
                        size
                    )
                )?;
                let side =
                    if kind != DEVICE && self.random.bool() { self.host } else { self.device };
                self.areas.push(area(address, side, Origin::Allocation(kind), contents));
            }
        }
        Ok(())
    }

    pub fn remove_area(&mut self) -> Step {
        let (area, queue) = (self.any_area(), self.any_queue());
        let Origin::Allocation(kind) = self.areas[area].origin else {
            return self.release_area(area);
        };
        if self.random.bool() {
            return self.release_area(area);
        }
        self.acquire(area, queue)?;
        let (address, size) = (self.areas[area].address, self.areas[area].contents.len());
        call!(self, olMemFreeAsync(queue, address as *mut c_void))?;
        self.forget_area(area);
        // Few of the random sizes would fit the block.
        if self.random.bool() { self.add_area_in_order(queue, kind, size) } else { Ok(()) }
    }

    fn add_area_in_order(&mut self, user: QueueHandle, kind: AllocType, size: usize) -> Step {
        let (side, mut address) = (self.device, null_mut::<c_void>());
        let contents = Vec::from_iter(noise(size + self.random.usize(..99)).drain(..size));
        call!(self, olMemAllocAsync(user, kind, size, &mut address))?;
        call!(self, olMemcpy(user, address, side, source(&contents), self.host, size))?;
        let (address, origin) = (address as usize, Origin::Allocation(kind));
        self.areas.push(Area { address, side, origin, contents, user, awaits_function: false });
        Ok(())
    }

    fn forget_area(&mut self, index: usize) {
        let area = self.areas.swap_remove(index);
        if self.is_in_a_graph(area.address) {
            self.kept.push(area);
        }
    }

    /// Work on the library's own memory may still be queued.
    pub fn release_area(&mut self, index: usize) -> Step {
        let address = self.areas[index].address as *mut c_void;
        match self.areas[index].origin {
            Origin::Allocation(_) => {
                call!(self, INVALID_ARGUMENT, olMemFree(address.wrapping_byte_add(1)))?;
                call!(self, olMemFree(address))?;
                if self.is_alone {
                    call!(self, INVALID_ARGUMENT, olMemFree(address))?;
                    call!(self, NOT_FOUND, olGetMemInfoSize(address, MemInfo::SIZE, &mut 0))?;
                }
            }
            Origin::Global(program) => call!(self, olDestroyProgram(program))?,
            Origin::Plain { is_registered, .. } => {
                self.acquire(index, null_handle())?;
                if is_registered {
                    call!(self, olMemUnregister(self.device, address))?;
                }
            }
        }
        self.forget_area(index);
        Ok(())
    }

    pub fn toggle_registration(&mut self) -> Step {
        let index = self.any_area();
        let Area { address, origin: Origin::Plain { bytes, is_registered }, .. } =
            &mut self.areas[index]
        else {
            return Ok(());
        };
        let (address, size) = (*address as *mut c_void, bytes.len());
        *is_registered ^= true;
        if *is_registered {
            return call!(self, olMemRegister(self.device, address, size, 0, &mut null_mut()));
        }
        call!(self, olMemUnregister(self.device, address))?;
        call!(self, INVALID_ARGUMENT, olMemUnregister(self.device, address))
    }

    pub fn add_or_remove_queue(&mut self) -> Step {
        if self.queues.len() <= self.random.usize(1..MOST_QUEUES) {
            let handle = self.new_queue()?;
            self.queues.push(Point { handle, culprit: None });
            return Ok(());
        }
        let doomed = self.queues[0].handle;
        self.order(doomed, self.queues[1].handle)?;
        self.queues.remove(0);
        self.stale.0 = Some(doomed);
        call!(self, olDestroyQueue(doomed))
    }

    pub fn add_or_remove_event(&mut self) -> Step {
        if self.events.len() <= self.random.usize(..MOST_EVENTS) {
            let queue = self.any_queue();
            return self.add_event_of(queue);
        }
        self.remove_event()
    }

    pub fn add_event_of(&mut self, queue: QueueHandle) -> Step {
        self.new_event(queue).map(|event| self.events.push(event))?;
        if self.events.len() > MOST_EVENTS { self.remove_event() } else { Ok(()) }
    }

    fn remove_event(&mut self) -> Step {
        let doomed = self.events.remove(0).handle;
        self.stale.1 = Some(doomed);
        call!(self, olDestroyEvent(doomed))
    }

    /// Launches of the old one may still be queued.
    pub fn reload_program(&mut self) -> Step {
        self.stale.2 = Some(self.basic);
        call!(self, olDestroyProgram(self.basic))?;
        self.basic = self.new_program(&self.images.basic)?;
        Ok(())
    }

    pub fn sync_something(&mut self) -> Step {
        let mut is_done = false;
        match self.events.get(self.random.usize(..2 * MOST_EVENTS)).copied() {
            Some(event) => {
                self.expect_report(ol!(olSyncEvent(event.handle)), event.culprit)?;
                let answer = (&raw mut is_done).cast();
                call!(self, olGetEventInfo(event.handle, EventInfo::IS_COMPLETE, 1, answer))?;
            }
            None => {
                let queue = self.any_queue();
                self.sync_queue(queue)?;
                call!(self, olQueryQueue(queue, &mut is_done))?;
                // Other threads' frees put markers into a shared stream.
                while !is_done && self.shared == queue {
                    call!(self, olQueryQueue(queue, &mut is_done))?;
                }
            }
        }
        assert!(is_done, "{}: work is unfinished after a sync", self.place());
        Ok(())
    }

    pub fn misuse_a_handle(&mut self) -> Step {
        let (live, mut symbol) = (self.any_queue(), null_handle());
        match (self.random.u32(0..9), self.stale) {
            (0, (Some(queue), ..)) => call!(self, INVALID_QUEUE, olSyncQueue(queue)),
            (1, (Some(queue), ..)) => call!(self, INVALID_QUEUE, olDestroyQueue(queue)),
            (2, (_, Some(event), _)) => call!(self, INVALID_EVENT, olDestroyEvent(event)),
            (3, (_, Some(mut event), _)) => {
                call!(self, INVALID_EVENT, olWaitEvents(live, &mut event, 1))
            }
            (4, (.., Some(program))) => {
                call!(
                    self,
                    INVALID_ARGUMENT,
                    olGetSymbol(program, c"store".as_ptr(), KERNEL, &mut symbol)
                )
            }
            (5, _) => call!(self, INVALID_EVENT, olDestroyEvent(EventHandle(live.0))),
            (6, _) => call!(self, INVALID_QUEUE, olDestroyQueue(QueueHandle(self.basic.0))),
            (7, _) => call!(
                self,
                NOT_FOUND,
                olGetSymbol(self.basic, c"store".as_ptr(), GLOBAL, &mut symbol)
            ),
            _ => call!(self, INVALID_NULL_HANDLE, olSyncEvent(null_handle())),
        }
    }
}
