//! Steps that change and check the contents of memory.

use super::model::{Model, Origin, Step, call};
use crate::prelude::*;

/// Rows within an area, or now and then not quite within it.
#[derive(Clone, Copy)]
struct Rows {
    area: usize,
    offset: usize,
    pitch: usize,
}

impl Rows {
    fn row(self, y: usize, width: usize) -> Range<usize> {
        self.offset + y * self.pitch..self.offset + y * self.pitch + width
    }
}

impl Model<'_> {
    /// Null one time in six.
    fn queue_or_none(&mut self) -> QueueHandle {
        if self.random.u32(0..6) == 0 { null_handle() } else { self.any_queue() }
    }

    fn is_plain(&self, area: usize) -> bool {
        matches!(self.areas[area].origin, Origin::Plain { .. })
    }

    fn address(&self, rows: Rows) -> *mut c_void {
        (self.areas[rows.area].address + rows.offset) as *mut c_void
    }

    /// A width and a height that fit into `size` bytes.
    fn extent(&mut self, size: usize) -> (usize, usize) {
        let height =
            if self.random.u32(0..3) == 0 { self.random.usize(1..=size.min(50)) } else { 1 };
        (self.random.usize(1..=size / height), height)
    }

    fn rows(&mut self, area: usize, (width, height): (usize, usize)) -> Rows {
        let size = self.areas[area].contents.len();
        let pitch = self.random.usize(width..=size / height);
        Rows { area, pitch, offset: self.random.usize(..=size - pitch * (height - 1) - width) }
    }

    /// One time in twelve, moves the rows so that they end a byte too late.
    fn spoil(&mut self, rows: &mut Rows, (width, height): (usize, usize)) -> Errc {
        if self.is_plain(rows.area) || width == 1 || self.random.u32(0..12) != 0 {
            return Errc::SUCCESS;
        }
        rows.offset += self.areas[rows.area].contents.len() + 1 - rows.row(height - 1, width).end;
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
        let half = |side: usize| Rows { area: plain, offset: side * width, pitch: 2 * width };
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
        let [to_side, from_side] = ends.map(|rows| self.areas[rows.area].side);
        let ([to, from], [into, out_of]) = (ends, ends.map(|rows| self.address(rows)));
        let status = match height {
            1 => ol!(olMemcpy(queue, into, to_side, out_of, from_side, width)),
            _ => ol!(olMemcpy2D(
                queue, into, to.pitch, to_side, out_of, from.pitch, from_side, width, height
            )),
        };
        self.expect("a copy", status, code)?;
        let [to_area, from_area] = self.areas.get_disjoint_mut([to.area, from.area]).unwrap();
        for y in (0..height).filter(|_| code == Errc::SUCCESS) {
            to_area.contents[to.row(y, width)]
                .copy_from_slice(&from_area.contents[from.row(y, width)]);
        }
        Ok(())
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
        let (code, start) = (self.spoil(&mut rows, (width, height)), self.address(rows));
        let status = match height {
            1 => ol!(olMemFill(queue, start, size, source(&pattern), width)),
            _ => ol!(olMemFill2D(queue, start, rows.pitch, size, source(&pattern), width, height)),
        };
        self.expect("a fill", status, code)?;
        for y in (0..height).filter(|_| code == Errc::SUCCESS) {
            self.areas[area].contents[rows.row(y, width)]
                .copy_from_slice(&pattern.repeat(width / size));
        }
        Ok(())
    }

    pub fn launch(&mut self) -> Step {
        let (area, queue) = (self.any_area(), self.queue_or_none());
        if self.is_plain(area) {
            return Ok(());
        }
        self.acquire(area, queue)?;
        let kernel = Kernel {
            handle: self.symbol(self.basic, c"write_index", KERNEL)?,
            device: self.device,
        };
        let words = self.areas[area].contents.len() / 4;
        // Few sizes, since a device may compile the kernel for each.
        let size =
            [1, 7, 64].into_iter().rfind(|&size| size <= self.random.usize(1..=words)).unwrap();
        let groups = self.random.usize(..=(words / size).min(9));
        let offset = 4 * self.random.usize(..=words - groups * size);
        let arguments = args![self.areas[area].address + offset];
        let status = kernel.launch(queue, shape(groups as u32, size as u32), &arguments);
        self.expect(
            "a launch",
            status,
            if groups == 0 { Errc::INVALID_SIZE } else { Errc::SUCCESS },
        )?;
        let written = indices((groups * size) as u32);
        self.areas[area].contents[offset..][..4 * written.len()]
            .copy_from_slice(bytemuck::cast_slice(&written));
        Ok(())
    }

    pub fn fail_an_assert(&mut self) -> Step {
        if self.asserts == null_handle() {
            return Ok(());
        }
        let kernel =
            Kernel { handle: self.symbol(self.asserts, c"fail_one", KERNEL)?, device: self.device };
        let (queue, culprit) = (self.any_queue(), self.random.u32(..8));
        // Another queue that runs the program meanwhile may report the failure too.
        for other in self.queues.clone() {
            if other.handle != queue && other.culprit.is_some() {
                self.sync_queue(other.handle)?;
            }
        }
        self.expect("a launch", kernel.launch(queue, shape(1, 8), &args![culprit]), Errc::SUCCESS)?;
        self.culprit_of(queue).get_or_insert(culprit);
        Ok(())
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
