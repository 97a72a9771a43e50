//! Steps with host functions: those that touch memory, and those that call the API.

use super::commons::Commons;
use super::model::{Model, Origin, Step, call};
use crate::prelude::*;

/// What a host function that calls the API knows.
struct Visit {
    commons: Arc<Commons>,
    place: String,
    queue: QueueHandle,
    host: DeviceHandle,
    /// An allocation of its own, into which the queue has copied `expected`.
    copy: Memory<u8>,
    expected: Vec<u8>,
    may_allocate: bool,
}

impl Visit {
    /// Whether the call succeeded. It may fail only in these ways, or because of a shutdown.
    #[track_caller]
    fn allow(&self, status: Status, codes: &[Errc]) -> bool {
        let is_allowed = codes.contains(&status.code()) || self.commons.excuses(status.code());
        assert!(is_allowed, "{}: a host function's call gave {status:?}", self.place);
        status.is_ok()
    }

    /// For a call that is refused if a shared stream waits for the function.
    #[track_caller]
    fn attempt(&self, status: Status) -> bool {
        let may_be_held = self.commons.has_shared_streams.load(SeqCst);
        self.allow(status, &[Errc::SUCCESS, Errc::UNSUPPORTED][..1 + usize::from(may_be_held)])
    }

    fn run(self) {
        const SUCCESS: &[Errc] = &[Errc::SUCCESS];
        let (device, size, mut is_done) = (self.copy.side, self.copy.size(), false);
        // The model may have destroyed the queue by now.
        self.allow(ol!(olQueryQueue(self.queue, &mut is_done)), &[SUCCESS[0], Errc::INVALID_QUEUE]);
        assert!(!is_done, "{}: a queue is idle during its host function", self.place);
        self.allow(ol!(olSyncQueue(self.queue)), &[Errc::UNSUPPORTED, Errc::INVALID_QUEUE]);
        self.allow(
            ol!(olSyncQueue(self.commons.queue())),
            &[Errc::SUCCESS, Errc::UNSUPPORTED, Errc::INVALID_QUEUE, Errc::INVALID_NULL_HANDLE],
        );

        let mut found = vec![0u8; size];
        let (to, from) = (target(&mut found), self.copy.at(0));
        if self.attempt(ol!(olMemcpy(null_handle(), to, self.host, from, device, size))) {
            assert!(found == self.expected, "{}: a host function reads wrong bytes", self.place);
        }
        let (mut queue, mut block) = (null_handle(), null_mut());
        if self.attempt(ol!(olCreateQueue(device, &mut queue))) {
            if self.attempt(ol!(olMemFill(queue, from, 1, source(&[0xee_u8]), size))) {
                self.attempt(ol!(olSyncQueue(queue)));
            }
            self.allow(ol!(olDestroyQueue(queue)), SUCCESS);
        }
        if self.may_allocate && self.attempt(ol!(olMemAlloc(device, DEVICE, size, &mut block))) {
            self.allow(ol!(olMemFree(block)), SUCCESS);
        }
        self.allow(ol!(olMemFree(from)), SUCCESS);
    }
}

impl Model<'_> {
    fn enqueue_function<F: FnOnce() + Send>(&mut self, queue: QueueHandle, function: F) -> Step {
        unsafe extern "C" fn run<F: FnOnce()>(function: *mut c_void) {
            // SAFETY: it is the box from below, and the library calls this once.
            unsafe { Box::from_raw(function.cast::<F>())() }
        }
        let function = Box::into_raw(Box::new(function)).cast();
        call!(self, olLaunchHostFunction(queue, Some(run::<F>), function))
    }

    /// Checks a byte in queue order, and inverts it.
    pub fn host_function(&mut self) -> Step {
        let (index, queue) = (self.any_area(), self.any_queue());
        if matches!(self.areas[index].origin, Origin::Allocation(DEVICE) | Origin::Global(_)) {
            return Ok(());
        }
        self.acquire(index, queue)?;
        let (place, area) = (self.place(), &mut self.areas[index]);
        let offset = self.random.usize(..area.contents.len());
        let (byte, expected) =
            (Memory::new(self.host, area.address + offset, 1), area.contents[offset]);
        area.contents[offset] = !expected;
        area.awaits_function = true;
        self.enqueue_function(queue, move || {
            assert_eq!(byte.peek(), [expected], "{place}: a host function sees the wrong byte");
            byte.poke(&[!expected]);
        })
    }

    pub fn host_function_with_calls(&mut self) -> Step {
        let (index, queue) = (self.any_area(), self.any_queue());
        self.acquire_source(index, queue)?;
        let area = &self.areas[index];
        let expected = area.contents[..area.contents.len().min(5000)].to_vec();
        let (from, side, size, mut to) = (area.address as _, area.side, expected.len(), null_mut());
        call!(self, olMemAlloc(self.device, DEVICE, size, &mut to))?;
        call!(self, olMemcpy(queue, to, self.device, from, side, size))?;
        let visit = Visit {
            commons: self.commons.clone(),
            place: self.place(),
            queue,
            host: self.host,
            copy: Memory::new(self.device, to as usize, size),
            expected,
            may_allocate: !self.is_alone,
        };
        self.enqueue_function(queue, || visit.run())
    }
}
