//! Steps in which another library uses a queue's stream, or one of its own.

use super::model::{Model, Origin, ShutDown, Step};
use crate::client::cuda::Stream;
use crate::prelude::*;
use crate::tests::interop::Primary;

impl Model<'_> {
    /// Fills bytes of an area through the driver, whose objects a shutdown would take away.
    fn fill_in_driver(&self, stream: Stream, area: usize, bytes: Range<usize>, value: u8) -> Step {
        let is_shutting_down = self.commons.is_shutting_down.read();
        if *is_shutting_down {
            return Err(ShutDown);
        }
        let (_primary, start) = (Primary::enter(&self.subject), self.areas[area].address);
        stream.fill(&Memory::<u8>::new(self.device, start + bytes.start, bytes.len()), value);
        Ok(())
    }

    fn is_cuda_memory(&self, area: usize) -> bool {
        self.subject.is_cuda() && matches!(self.areas[area].origin, Origin::Allocation(DEVICE))
    }

    /// It takes the oldest queue, so that each is ordinary at first and is shared in mid-work.
    pub fn share_a_stream(&mut self) -> Step {
        let (queue, area, mut stream) = (self.queues[0].handle, self.any_area(), 0usize);
        let had_shared = self.commons.has_shared_streams.swap(true, SeqCst);
        let answer = (&raw mut stream).cast();
        let status = ol!(olGetQueueInfo(queue, QueueInfo::NATIVE_HANDLE, 8, answer));
        if status.code() == Errc::UNSUPPORTED && !self.subject.is_cuda() {
            // Such a device shares no stream at all.
            self.commons.has_shared_streams.fetch_and(had_shared, SeqCst);
            return self.expect("asking for a stream", status, Errc::UNSUPPORTED);
        }
        self.expect("asking for a stream", status, Errc::SUCCESS)?;
        self.shared = queue;
        if self.is_cuda_memory(area) {
            self.acquire(area, queue)?;
            let end = self.random.usize(1..=self.areas[area].contents.len());
            let (bytes, value) = (self.random.usize(..end)..end, self.random.u8(..));
            self.fill_in_driver(Stream(stream), area, bytes.clone(), value)?;
            self.areas[area].contents[bytes].fill(value);
        }
        Ok(())
    }

    /// Frees an area that a stream outside the library still writes.
    pub fn free_under_foreign_work(&mut self) -> Step {
        let area = self.any_area();
        if !self.is_cuda_memory(area) || self.is_in_a_graph(self.areas[area].address) {
            return Ok(());
        }
        self.acquire(area, null_handle())?;
        self.fill_in_driver(Stream::DEFAULT, area, 0..self.areas[area].contents.len(), 0xee)?;
        self.release_area(area)
    }
}
