//! Queues and events, and two ways to hold a queue up.

use std::ffi::c_void;
use std::sync::mpsc;

use bytemuck::Pod;
use offload_abi::*;

use super::util::owned_handle;
use super::*;
use crate::artifacts::WAITING;

owned_handle!(Queue, QueueHandle, olDestroyQueue);
owned_handle!(Event, EventHandle, olDestroyEvent);

impl Device {
    pub fn queue(&self) -> Queue {
        Queue { handle: output!(QueueHandle, olCreateQueue(self.handle)), device: self.handle }
    }

    pub fn queue_with(&self, flags: u32) -> Queue {
        let handle = output!(QueueHandle, olCreateQueueWithFlags(self.handle, flags));
        Queue { handle, device: self.handle }
    }

    /// Keeps the queue, and the device, busy with a running kernel until the result is dropped.
    pub fn occupy(&self, queue: &Queue) -> Busy {
        let (program, flags) = (self.program(&WAITING), self.alloc(HOST, 2));
        flags.poke(&[0, 0]);
        queue.launch(program.kernel("wait_for_host"), ONE, &args![&flags]);
        let end = queue.event();
        eventually(|| flags.peek()[0] == 1);
        Busy { end, flags, _program: program }
    }
}

impl Queue {
    pub fn try_sync(&self) -> Status {
        ol!(olSyncQueue(self.handle))
    }

    #[track_caller]
    pub fn sync(&self) {
        self.try_sync().unwrap();
    }

    pub fn is_empty(&self) -> bool {
        info::<u8, _>(self.handle, QueueInfo::EMPTY) == 1
    }

    #[track_caller]
    pub fn launch(&self, kernel: Kernel, shape: Shape, arguments: &[u8]) {
        kernel.launch(self.handle, shape, arguments).unwrap();
    }

    pub fn copy<T: Pod>(&self, to: &Memory<T>, from: &Memory<T>) {
        assert_eq!(to.size(), from.size());
        ok!(olMemcpy(self.handle, to.at(0), to.side, from.at(0), from.side, to.size()));
    }

    pub fn upload<T: Pod>(&self, to: &Memory<T>, from: &[T]) {
        self.copy(to, &Memory::new(host(), source(from) as usize, from.len()));
    }

    /// The test must sync before `to` goes away.
    pub fn download<T: Pod>(&self, to: &mut [T], from: &Memory<T>) {
        self.copy(&Memory::new(host(), target(to) as usize, to.len()), from);
    }

    pub fn fill<T: Pod>(&self, memory: &Memory<T>, pattern: &[T]) {
        ok!(olMemFill(
            self.handle,
            memory.at(0),
            size_of_val(pattern),
            source(pattern),
            memory.size()
        ));
    }

    pub fn event(&self) -> Event {
        Event { handle: output!(EventHandle, olCreateEvent(self.handle)), device: self.device }
    }

    pub fn timed_event(&self) -> Event {
        let flags = EventFlags::ENABLE_PROFILING;
        let handle = output!(EventHandle, olCreateEventWithFlags(self.handle, flags));
        Event { handle, device: self.device }
    }

    pub fn wait(&self, events: &[&Event]) {
        let mut handles: Vec<_> = events.iter().map(|event| event.handle).collect();
        ok!(olWaitEvents(self.handle, handles.as_mut_ptr(), handles.len()));
    }

    /// Enqueues a host function.
    pub fn call<F: FnOnce() + Send + 'static>(&self, function: F) {
        unsafe extern "C" fn run<F: FnOnce()>(function: *mut c_void) {
            // SAFETY: it is the box from below, and the library calls this once.
            let function = unsafe { Box::from_raw(function.cast::<F>()) };
            function();
        }
        let function = Box::into_raw(Box::new(function));
        ok!(olLaunchHostFunction(self.handle, Some(run::<F>), function.cast()));
    }

    /// Enqueues a host function whose result is wanted.
    pub fn ask<T: Send + 'static>(
        &self,
        function: impl FnOnce() -> T + Send + 'static,
    ) -> mpsc::Receiver<T> {
        let (sender, answer) = mpsc::channel();
        self.call(move || sender.send(function()).unwrap());
        answer
    }

    /// Holds later work back with a host function. A call that wrongly waits for it hangs the test.
    pub fn block(&self) -> Gate {
        let (open, opened) = mpsc::channel();
        self.call(move || while opened.recv().is_ok() {});
        Gate { _open: open }
    }
}

impl Event {
    pub fn try_sync(&self) -> Status {
        ol!(olSyncEvent(self.handle))
    }

    #[track_caller]
    pub fn sync(&self) {
        self.try_sync().unwrap();
    }

    pub fn is_complete(&self) -> bool {
        info::<u8, _>(self.handle, EventInfo::IS_COMPLETE) == 1
    }
}

pub struct Gate {
    _open: mpsc::Sender<()>,
}

impl Gate {
    pub fn open(self) {}
}

pub struct Busy {
    end: Event,
    flags: Buffer<u32>,
    _program: Program,
}

impl Busy {
    /// Ends the kernel, but frees nothing until the result is dropped.
    pub fn end(self) -> Self {
        self.release();
        self
    }

    fn release(&self) {
        self.flags.slice(1, 1).poke(&[1]);
        self.end.sync();
    }
}

impl Drop for Busy {
    fn drop(&mut self) {
        self.release();
    }
}
