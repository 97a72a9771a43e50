//! Objects that any thread may use or replace at any time.

use parking_lot::RwLock;

use super::model::{Model, Step, call};
use crate::prelude::*;

#[derive(Default)]
pub struct Commons {
    /// Handles as numbers. Each starts out null.
    queue: AtomicUsize,
    event: AtomicUsize,
    program: AtomicUsize,
    /// A source of copies that never changes, while its middle is registered and unregistered.
    constant: Vec<u8>,
    pub has_shared_streams: AtomicBool,
    /// Held during calls to the driver itself.
    pub is_shutting_down: RwLock<bool>,
}

impl Commons {
    pub fn new() -> Arc<Self> {
        Arc::new(Self { constant: noise(128 << 10), ..Self::default() })
    }

    pub fn queue(&self) -> QueueHandle {
        QueueHandle(self.queue.load(SeqCst))
    }

    /// Whether a shutdown explains this result. A call that had begun may find its objects gone.
    pub fn excuses(&self, code: Errc) -> bool {
        let gone = [
            Errc::UNINITIALIZED,
            Errc::INVALID_DEVICE,
            Errc::INVALID_QUEUE,
            Errc::INVALID_EVENT,
            Errc::INVALID_ARGUMENT,
            Errc::NOT_FOUND,
        ];
        // A host function must not queue up behind the shutdown, which may be waiting for it.
        gone.contains(&code) && *self.is_shutting_down.read_recursive()
    }

    pub fn destroy(&self) {
        let [queue, event, program] =
            [&self.queue, &self.event, &self.program].map(|handle| handle.swap(0, SeqCst));
        if queue != 0 {
            ok!(olDestroyQueue(QueueHandle(queue)));
        }
        if event != 0 {
            ok!(olDestroyEvent(EventHandle(event)));
        }
        if program != 0 {
            ok!(olDestroyProgram(ProgramHandle(program)));
        }
    }
}

impl Model<'_> {
    /// Whether the call succeeded. If not, a handle was stale or has not been set yet.
    fn tolerate(&mut self, status: Status, stale: &[Errc]) -> Step<bool> {
        let code = status.code();
        let is_stale = code == Errc::INVALID_NULL_HANDLE || stale.contains(&code);
        self.expect(
            "a call on a shared object",
            status,
            if is_stale { code } else { Errc::SUCCESS },
        )?;
        Ok(!is_stale)
    }

    /// Now and then the copy is made while this thread, too, has the source registered.
    pub fn copy_the_constant(&mut self) -> Step {
        let (constant, index, queue) = (&self.commons.constant, self.any_area(), self.any_queue());
        let middle = &constant[1000..100_000];
        let (start, registers) = (source(middle).cast_mut(), self.random.u32(0..4) == 0);
        self.acquire(index, queue)?;
        if registers {
            call!(self, olMemRegister(self.device, start, middle.len(), 0, &mut null_mut()))?;
        }
        let area = &mut self.areas[index];
        let size = self.random.usize(1..=area.contents.len().min(constant.len()));
        let bytes = &constant[self.random.usize(..=constant.len() - size)..][..size];
        area.contents[..size].copy_from_slice(bytes);
        let (to, side) = (area.address as *mut c_void, area.side);
        call!(self, olMemcpy(queue, to, side, source(bytes), self.host, size))?;
        if registers {
            call!(self, olMemUnregister(self.device, start))?;
        }
        Ok(())
    }

    pub fn use_commons(&mut self) -> Step {
        const ANY: &[Errc] = &[Errc::INVALID_QUEUE, Errc::INVALID_EVENT, Errc::INVALID_ARGUMENT];
        let Commons { queue, event, program, .. } = &**self.commons;
        let (mut new_event, mut symbol) = (EventHandle::NULL, SymbolHandle::NULL);
        let current = self.commons.queue();
        let status = match self.random.u32(0..60) {
            0..4 => {
                let new = self.new_queue()?;
                ol!(olDestroyQueue(QueueHandle(queue.swap(new.0, SeqCst))))
            }
            4 => {
                let new = self.new_program(&self.images.basic)?;
                ol!(olDestroyProgram(ProgramHandle(program.swap(new.0, SeqCst))))
            }
            5..20 if self.tolerate(ol!(olCreateEvent(current, &mut new_event)), &ANY[..1])? => {
                let old = EventHandle(event.swap(new_event.0, SeqCst));
                // Only the thread that took it out destroys it.
                return if old == EventHandle::NULL {
                    Ok(())
                } else {
                    call!(self, olDestroyEvent(old))
                };
            }
            5..25 => ol!(olSyncEvent(EventHandle(event.load(SeqCst)))),
            25..30 => ol!(olSyncQueue(current)),
            30..40 => {
                let own = self.any_queue();
                ol!(olWaitEvents(own, &mut EventHandle(event.load(SeqCst)), 1))
            }
            _ => {
                let program = ProgramHandle(program.load(SeqCst));
                ol!(olGetSymbol(program, c"no_arguments".as_ptr(), KERNEL, &mut symbol)).and_then(
                    |()| Kernel { handle: symbol, device: self.device }.launch(current, ONE, &[]),
                )
            }
        };
        self.tolerate(status, ANY).map(drop)
    }
}
