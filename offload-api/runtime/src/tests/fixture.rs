//! A runtime over the mock plugin, with the calls that the API layer would make.

use std::sync::Arc;

use offload_abi::{Dimensions, KernelLaunchSizeArgs, QueueHandle, SymbolKind};
use offload_plugin_sdk::{Address, Errc, Extent, MemoryKind, Result};

use super::mock::{self, Driver, Model, Tag};
use crate::device::{ALIGNMENT, Device, Selection, Source};
use crate::ops::{self, Argument};
use crate::program::Program;
use crate::queue::{Event, Queue, Scheduler};
use crate::runtime::Runtime;

const ONE: Dimensions = Dimensions { x: 1, y: 1, z: 1 };
pub const ONE_ITEM: KernelLaunchSizeArgs =
    KernelLaunchSizeArgs { dimensions: 1, num_groups: ONE, group_size: ONE, dyn_shared_memory: 0 };

/// Dropping it lets all work finish and ends the runtime. It then fails the test if the runtime has
/// broken a promise to the driver, or has left anything behind.
pub struct Fixture {
    // The first field, so that the runtime does not wait for ever.
    finisher: Finisher,
    pub driver: Arc<Driver>,
    pub device: Arc<Device>,
    placeholder: Arc<Device>,
    program: Arc<Program>,
    pub runtime: Runtime,
    // The last field, so that it sees what the others left.
    _audit: Audit,
}

struct Finisher {
    /// Absent if the test finishes the work.
    driver: Option<Arc<Driver>>,
    scheduler: Arc<Scheduler>,
}

/// Checks on drop that the driver has no complaint, and that its device is closed.
pub struct Audit(pub Arc<Driver>);

pub fn code<T>(result: Result<T>) -> Result<T, Errc> {
    result.map_err(|error| error.code())
}

impl Fixture {
    pub fn new(model: Model) -> Self {
        let driver = Driver::new(model);
        let plugin = Box::new(mock::Plugin(driver.clone()));
        let runtime = Runtime::new(vec![Source::new("mock".into(), plugin, Selection::Default)]);
        let [device, placeholder] = [0, 1].map(|source| {
            runtime.devices.get(runtime.devices.of_source(source).unwrap()[0]).unwrap().clone()
        });
        let program = load(&runtime, &device);
        let finisher =
            Finisher { driver: Some(driver.clone()), scheduler: runtime.scheduler.clone() };
        let _audit = Audit(driver.clone());
        Self { finisher, driver, device, placeholder, program, runtime, _audit }
    }

    /// Drops it, and leaves it to the test to finish the work.
    pub fn end_when_finished(mut self) {
        self.finisher.driver = None;
    }

    pub fn queue(&self) -> Arc<Queue> {
        Queue::new(&self.runtime.scheduler, &self.device, false).unwrap()
    }

    pub fn destroy_queue(&self, queue: Arc<Queue>) {
        queue.abandon();
    }

    pub fn native_stream(&self, queue: &Arc<Queue>) -> usize {
        queue.share().unwrap()
    }

    pub fn sync(&self, queue: &Arc<Queue>) -> Result<()> {
        self.tidied(queue.sync())
    }

    pub fn event(&self, queue: &Arc<Queue>) -> Event {
        Event::new(queue.clone(), QueueHandle(0), false).unwrap()
    }

    pub fn sync_event(&self, event: &Event) -> Result<()> {
        self.tidied(event.sync())
    }

    pub fn is_complete(&self, event: &Event) -> bool {
        event.point.queue.poll(event.point.ticket).unwrap()
    }

    pub fn wait_event(&self, queue: &Arc<Queue>, event: &Event) {
        event.hold_back(queue).unwrap();
    }

    /// Enqueues a callback that ends when the test finishes its tag.
    pub fn callback(&self, queue: &Arc<Queue>, tag: Tag) {
        let driver = self.driver.clone();
        self.call(queue, move || driver.run_on_host(tag));
    }

    pub fn call(&self, queue: &Arc<Queue>, function: impl FnOnce() + Send + 'static) {
        queue.enqueue_callback(function).unwrap();
    }

    pub fn load(&self) -> Arc<Program> {
        load(&self.runtime, &self.device)
    }

    pub fn destroy_program(&self, program: Arc<Program>) {
        program.end().unwrap();
        drop(program);
        self.tidied(());
    }

    pub fn launch(&self, queue: &Arc<Queue>, tag: Tag) {
        self.launch_using(queue, tag, 0);
    }

    pub fn launch_using(&self, queue: &Arc<Queue>, tag: Tag, address: Address) {
        self.launch_from(&self.program, queue, tag, address).unwrap();
    }

    pub fn try_launch(&self, queue: &Arc<Queue>, tag: Tag) -> Result<()> {
        self.launch_from(&self.program, queue, tag, 0)
    }

    pub fn launch_from(
        &self,
        program: &Arc<Program>,
        queue: &Arc<Queue>,
        tag: Tag,
        address: Address,
    ) -> Result<()> {
        let (kernel, arguments) = (program.symbols[0].kernel()?, mock::arguments(tag, address));
        // SAFETY: the kernel is the program's, and takes these arguments.
        let op = unsafe { ops::launch::check(program, kernel, &arguments, &ONE_ITEM, false) }?;
        self.runtime.run(&op, Some(queue))
    }

    pub fn allocate(&self, size: usize) -> Address {
        let block = self.try_allocate(size).unwrap();
        assert!(!self.driver.is_in_use(block), "a block is reissued under unfinished work");
        block
    }

    pub fn try_allocate(&self, size: usize) -> Result<Address> {
        self.runtime.memory.allocate(&self.device, MemoryKind::Device, size, ALIGNMENT)
    }

    pub fn free(&self, address: Address) {
        self.tidied(self.runtime.memory.free(address).map(drop)).unwrap();
    }

    pub fn trim(&self) {
        self.runtime.devices.all().for_each(|device| self.runtime.reclaimer.trim(device));
    }

    /// Gives the device's address.
    pub fn register(&self, bytes: &[u8]) -> Result<Address> {
        let memory = &self.runtime.memory;
        // SAFETY: the mock touches registered memory only in copies, whose callers vouch for it.
        unsafe { memory.register(&self.device, bytes.as_ptr() as Address, bytes.len()) }
    }

    pub fn unregister(&self, bytes: &[u8]) -> Result<()> {
        let Runtime { memory, scheduler, .. } = &self.runtime;
        memory.registry.unregister(&scheduler.busy, &self.device, bytes.as_ptr() as Address)
    }

    /// # Safety
    /// If the bytes are registered, they outlive the copy or their registration.
    pub unsafe fn upload(&self, queue: &Arc<Queue>, to: Address, bytes: &[u8]) -> Result<()> {
        let ends = [(to, &self.device), (bytes.as_ptr() as Address, &self.placeholder)];
        // SAFETY: a pageable source is consumed during the call.
        unsafe { self.copy(Some(queue), ends, bytes.len()) }
    }

    pub fn read(&self, from: Address, size: usize) -> Vec<u8> {
        let mut bytes = vec![0; size];
        let ends = [(bytes.as_mut_ptr() as Address, &self.placeholder), (from, &self.device)];
        // SAFETY: a copy without a queue has finished when the call returns.
        unsafe { self.copy(None, ends, size) }.unwrap();
        bytes
    }

    /// # Safety
    /// As for [`ops::copy::check`].
    unsafe fn copy(
        &self,
        queue: Option<&Arc<Queue>>,
        ends: [(Address, &Arc<Device>); 2],
        width: usize,
    ) -> Result<()> {
        let ends =
            ends.map(|(address, device)| Argument { name: "Ptr", address, pitch: width, device });
        let (device, extent) = (queue.map(|queue| &queue.device), Extent { width, height: 1 });
        // SAFETY: the caller's promise is the same.
        let op = unsafe { ops::copy::check(&self.runtime.memory, device, ends, extent) }?;
        self.runtime.run(&op.expect("the copy is not empty"), queue)
    }

    fn tidied<T>(&self, outcome: T) -> T {
        self.runtime.reclaimer.tidy(true);
        outcome
    }
}

fn load(runtime: &Runtime, device: &Arc<Device>) -> Arc<Program> {
    let program = Arc::new(Program::load(&runtime.reclaimer, device, mock::IMAGE).unwrap());
    assert_eq!(program.resolve(c"kernel", SymbolKind::KERNEL), Ok(Some(0)));
    program
}

impl Drop for Finisher {
    fn drop(&mut self) {
        self.driver.iter().for_each(|driver| driver.finish_all());
        // As `olShutDown` does. A shared queue would stay on the busy list.
        self.scheduler.busy.queues(|_| true).iter().for_each(Queue::abandon);
    }
}

impl Drop for Audit {
    fn drop(&mut self) {
        if !std::thread::panicking() {
            assert_eq!(self.0.take_complaints(), [""; 0]);
            assert!(!self.0.is_open(), "the device is still open");
        }
    }
}
