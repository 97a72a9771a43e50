//! Steps that change and check the contents of memory.

use super::effects::{Effect, Rows};
use super::model::{Model, Step, call};
use crate::prelude::*;

impl Model<'_> {
    /// Null one time in six, outside a recording.
    fn queue_or_none(&mut self) -> QueueHandle {
        if self.recording.is_none() && self.random.u32(0..6) == 0 {
            null_handle()
        } else {
            self.any_queue()
        }
    }

    /// A width and a height that fit into `size` bytes.
    fn extent(&mut self, size: usize) -> (usize, usize) {
        let height =
            if self.random.u32(0..3) == 0 { self.random.usize(1..=size.min(50)) } else { 1 };
        (self.random.usize(1..=size / height), height)
    }

    pub fn rows(&mut self, area: usize, (width, height): (usize, usize)) -> Rows {
        let size = self.areas[area].contents.len();
        let pitch = self.random.usize(width..=size / height);
        let offset = self.random.usize(..=size - pitch * (height - 1) - width);
        Rows { area: self.areas[area].address, pitch, offset }
    }

    /// One time in twelve, moves the rows so that they end a byte too late.
    fn spoil(&mut self, rows: &mut Rows, (width, height): (usize, usize)) -> Errc {
        let area = self.position(rows.area);
        if self.is_plain(area) || width == 1 || self.random.u32(0..12) != 0 {
            return Errc::SUCCESS;
        }
        rows.offset += self.areas[area].contents.len() + 1 - rows.row(height - 1, width).end;
        Errc::INVALID_SIZE
    }

    pub fn copy(&mut self) -> Step {
        let (a, b) = (self.any_area(), self.any_area());
        if a == b {
            return Ok(());
        }
        let queue = self.queue_or_none();
        // The source comes first, since it may sync the queue, which takes all areas from it.
        self.acquire_source(b, queue)?;
        self.acquire(a, queue)?;

        let extent = self.extent(self.areas[a].contents.len().min(self.areas[b].contents.len()));
        let mut ends = [self.rows(a, extent), self.rows(b, extent)];
        let spoilt = self.random.usize(..2);
        let code = self.spoil(&mut ends[spoilt], extent);
        self.copy_rows(queue, ends, extent, code)
    }

    /// Two queues write the halves of the same pageable rows, and one half is read back at once.
    pub fn interleave_downloads(&mut self) -> Step {
        let Some(plain) = (0..self.areas.len()).find(|&area| self.is_pageable(area)) else {
            return Ok(());
        };
        let (sources, queues) =
            ([(); 2].map(|()| self.any_area()), [(); 2].map(|()| self.any_queue()));
        if sources[0] == sources[1] || sources.contains(&plain) {
            return Ok(());
        }
        let sizes = [plain, sources[0], sources[1]].map(|area| self.areas[area].contents.len());
        let extent @ (width, _) = self.extent(sizes.into_iter().min().unwrap() / 2);
        let area = self.areas[plain].address;
        let half = |side: usize| Rows { area, offset: side * width, pitch: 2 * width };
        self.acquire(plain, null_handle())?;
        for side in 0..2 {
            self.acquire_source(sources[side], queues[side])?;
            let from = self.rows(sources[side], extent);
            self.copy_rows(queues[side], [half(side), from], extent, Errc::SUCCESS)?;
        }
        self.acquire(sources[0], queues[0])?;
        let (to, side) = (self.rows(sources[0], extent), self.random.usize(..2));
        self.copy_rows(queues[0], [to, half(side)], extent, Errc::SUCCESS)?;
        self.areas[plain].user = queues[1];
        self.acquire(plain, queues[0])
    }

    /// Makes a copy that has to give `code`, in the library and in the model.
    fn copy_rows(
        &mut self,
        queue: QueueHandle,
        ends: [Rows; 2],
        (width, height): (usize, usize),
        code: Errc,
    ) -> Step {
        let [to_side, from_side] = ends.map(|rows| self.areas[self.position(rows.area)].side);
        let ([to, from], [into, out_of]) = (ends, ends.map(Rows::start));
        let status = match height {
            1 => ol!(olMemcpy(queue, into, to_side, out_of, from_side, width)),
            _ => ol!(olMemcpy2D(
                queue, into, to.pitch, to_side, out_of, from.pitch, from_side, width, height
            )),
        };
        self.enqueued("a copy", (status, code), queue, Effect::Copy(ends, (width, height)))
    }

    pub fn fill(&mut self) -> Step {
        let (area, queue) = (self.any_area(), self.queue_or_none());
        if self.is_plain(area) {
            return Ok(());
        }
        self.acquire(area, queue)?;
        // A simulated device interprets the kernel that fills with an odd pattern.
        let (most, height) = self.extent(self.areas[area].contents.len().min(20_000));
        let size = [1, 2, 4, 8, self.random.usize(1..70)][self.random.usize(..5)].min(most);
        let (pattern, width) =
            (Vec::from_iter((0..size).map(|_| self.random.u8(..))), most - most % size);
        let mut rows = self.rows(area, (width, height));
        let (code, start) = (self.spoil(&mut rows, (width, height)), rows.start());
        let status = match height {
            1 => ol!(olMemFill(queue, start, size, source(&pattern), width)),
            _ => ol!(olMemFill2D(queue, start, rows.pitch, size, source(&pattern), width, height)),
        };
        let effect = Effect::Write(rows, pattern.repeat(width / size), height);
        self.enqueued("a fill", (status, code), queue, effect)
    }

    pub fn launch(&mut self) -> Step {
        let (area, queue) = (self.any_area(), self.queue_or_none());
        if self.is_plain(area) {
            return Ok(());
        }
        self.acquire(area, queue)?;
        let kernel = self.kernel(self.basic, c"write_index")?;
        let words = self.areas[area].contents.len() / 4;
        // Few sizes, since a device may compile the kernel for each.
        let size =
            [1, 7, 64].into_iter().rfind(|&size| size <= self.random.usize(1..=words)).unwrap();
        let groups = self.random.usize(..=(words / size).min(9));
        let offset = 4 * self.random.usize(..=words - groups * size);
        let rows = Rows { area: self.areas[area].address, offset, pitch: 0 };
        let arguments = args![rows.start() as usize];
        let status = kernel.launch(queue, shape(groups as u32, size as u32), &arguments);
        let code = if groups == 0 { Errc::INVALID_SIZE } else { Errc::SUCCESS };
        let written = bytemuck::cast_slice(&indices((groups * size) as u32)).into();
        self.enqueued("a launch", (status, code), queue, Effect::Write(rows, written, 1))
    }

    fn kernel(&mut self, program: ProgramHandle, name: &CStr) -> Step<Kernel> {
        Ok(Kernel { handle: self.symbol(program, name, KERNEL)?, device: self.device })
    }

    /// Launches a kernel that writes one of an area's first two words, so that order matters.
    pub fn store(&mut self, queue: QueueHandle) -> Step {
        let (kernel, area) = (self.kernel(self.basic, c"store")?, self.any_library_area());
        self.acquire(area, queue)?;
        self.store_into(area, queue, kernel)
    }

    fn store_into(&mut self, area: usize, queue: QueueHandle, kernel: Kernel) -> Step {
        let (offset, value) = (4 * self.random.usize(..2), self.random.u32(..));
        let rows = Rows { area: self.areas[area].address, offset, pitch: 0 };
        let status = kernel.launch(queue, ONE, &args![rows.start() as usize, value]);
        let effect = Effect::Write(rows, value.to_ne_bytes().into(), 1);
        self.enqueued("a launch", (status, Errc::SUCCESS), queue, effect)
    }

    /// Enough launches for a queue to begin batching and to fill a batch, with some events among them.
    pub fn launch_a_burst(&mut self) -> Step {
        if !self.has_library_memory() {
            return Ok(());
        }
        let (area, queue) = (self.any_library_area(), self.any_queue());
        let kernel = self.kernel(self.basic, c"store")?;
        self.acquire(area, queue)?;
        for _ in 0..self.random.usize(2..70) {
            self.store_into(area, queue, kernel)?;
            if self.random.u32(0..12) == 0 {
                self.add_event_of(queue)?;
            }
        }
        Ok(())
    }

    pub fn fail_an_assert(&mut self) -> Step {
        if self.asserts == null_handle() {
            return Ok(());
        }
        let kernel = self.kernel(self.asserts, c"fail_one")?;
        let (mut queue, culprit) = (self.any_queue(), self.random.u32(..8));
        match &self.recording {
            // Which of two branches fails first is open.
            Some(recording) => queue = recording.queues[0],
            None => self.prepare_to_assert(queue)?,
        }
        let status = kernel.launch(queue, shape(1, 8), &args![culprit]);
        self.enqueued("a launch", (status, Errc::SUCCESS), queue, Effect::Assert(culprit))
    }

    /// Another queue that runs the program meanwhile may report the failure too.
    pub fn prepare_to_assert(&mut self, queue: QueueHandle) -> Step {
        let mut others = self.queues.clone().into_iter().filter(|it| it.handle != queue);
        others.try_for_each(|it| it.culprit.map_or(Ok(()), |_| self.sync_queue(it.handle)))
    }

    pub fn check_an_area(&mut self) -> Step {
        let area = self.any_area();
        self.check_area(area)
    }

    pub fn check_area(&mut self, index: usize) -> Step {
        self.acquire(index, null_handle())?;
        let area = &self.areas[index];
        let (mut found, start, side) =
            (vec![0; area.contents.len()], area.address as *const c_void, area.side);
        call!(
            self,
            olMemcpy(null_handle(), target(&mut found), self.host, start, side, found.len())
        )?;
        let expected = &self.areas[index].contents;
        if found != *expected {
            let at = found.iter().zip(expected).position(|(a, b)| a != b).unwrap();
            panic!(
                "{}: byte {at} of {} is {}, not {}",
                self.place(),
                found.len(),
                found[at],
                expected[at]
            );
        }
        Ok(())
    }
}
