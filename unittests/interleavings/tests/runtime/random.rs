//! Two threads and their callbacks make random calls on the queues of two plugins. Each schedule
//! has other calls, so this reaches combinations that no scenario was written for.

use std::shuttle::rand::{Rng, thread_rng};
use std::sync::Arc;
use std::thread;

use offload_abi::{AllocType, DeviceHandle, QueueFlag, QueueHandle, SymbolHandle, SymbolKind};
use offload_plugin_sdk::{Address, Errc, Result};
use offload_test_support::{Outcome, Trial, trials};
use parking_lot::Mutex;

use crate::calls::{native_stream, with_library};
use crate::fixture::ONE_ITEM;
use crate::mock::{self, Driver, MEMORY, Model, Tag};
use crate::{MODELS, api, explore, note};

const CALLS_PER_THREAD: usize = 6;
/// Two such blocks exceed the budget for freed memory.
const LARGE: usize = MEMORY / 12;
static BYTES: [u8; 8] = [0; 8];

pub fn all() -> Vec<Trial> {
    trials![
        random_calls_keep_order_and_never_hang,
        random_calls_survive_a_loss,
        random_calls_meet_a_shutdown,
    ]
}

/// What happens while the calls are made.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Upset {
    None,
    Loss,
    Shutdown,
}

fn random_calls_keep_order_and_never_hang() -> Outcome {
    explore(450, || run(Upset::None))
}

fn random_calls_survive_a_loss() -> Outcome {
    explore(150, || run(Upset::Loss))
}

fn random_calls_meet_a_shutdown() -> Outcome {
    explore(150, || run(Upset::Shutdown))
}

#[derive(Clone, Copy, Debug)]
enum Call {
    Launch,
    Burst,
    Graph,
    Callback,
    WaitFor(usize),
    CopyFrom(usize),
    Sync,
    Query,
    Share,
    UseAndFree(usize),
    LoadAndDestroy,
    UploadRegistered,
    Trim,
    /// Another library frees memory.
    Stall,
}

/// A queue, and what calls on it need.
struct Station {
    driver: Arc<Driver>,
    device: DeviceHandle,
    queue: QueueHandle,
    kernel: SymbolHandle,
    buffer: Address,
}

struct World {
    stations: [Station; 3],
    placeholder: DeviceHandle,
    upset: Upset,
    /// The tags so far, from one.
    work: Mutex<Vec<Work>>,
}

struct Work {
    station: usize,
    uses: Address,
    follows: Vec<Tag>,
}

/// A thread or a callback.
struct Caller {
    world: Arc<World>,
    is_callback: bool,
    /// For each queue, the work that this caller knows to precede the next.
    before: [Vec<Tag>; 3],
}

fn below(limit: usize) -> usize {
    thread_rng().gen_range(0..limit)
}

fn run(upset: Upset) {
    let other = MODELS[below(MODELS.len())];
    note(format!("queue 2 is of the model {other:?}"));
    with_library([Model::Cuda, other], |plugins| {
        let stations = [0, 0, 1].map(|plugin| Station::new(plugins[plugin].clone()));
        let mut placeholder = None;
        api::iterate_devices(|device| placeholder.insert(device).0 != 0);
        let placeholder = placeholder.expect("it is listed last");
        let world = Arc::new(World { stations, placeholder, upset, work: Mutex::default() });
        thread::scope(|scope| {
            for _ in 0..2 {
                let mut caller = Caller::new(&world, false);
                scope.spawn(move || (0..CALLS_PER_THREAD).for_each(|_| caller.call_any()));
            }
            for tag in (1..=2 * CALLS_PER_THREAD as Tag).rev() {
                plugins.iter().for_each(|(driver, _)| driver.finish(tag));
            }
            if upset == Upset::Loss {
                plugins[below(2)].0.lose_device();
            }
            plugins.iter().for_each(|(driver, _)| driver.finish_all());
            if upset == Upset::Shutdown {
                api::shut_down().unwrap();
            }
        });
        if upset != Upset::Shutdown {
            api::shut_down().unwrap();
        }
        world.check_order();
    });
}

impl Station {
    fn new((driver, device): (Arc<Driver>, DeviceHandle)) -> Self {
        let program = api::create_program(device, mock::IMAGE).unwrap();
        Self {
            driver,
            device,
            queue: api::create_queue_with_flags(device, QueueFlag::BATCH.0 * below(2) as u32)
                .unwrap(),
            kernel: api::get_symbol(program, c"kernel", SymbolKind::KERNEL).unwrap(),
            buffer: api::mem_alloc(device, AllocType::DEVICE, BYTES.len()).unwrap(),
        }
    }
}

impl World {
    fn has_finished(&self, tag: Tag) -> bool {
        self.stations.iter().any(|station| station.driver.finished().contains(&tag))
    }

    /// The order between two plugins' work is not known here.
    fn check_order(&self) {
        let work = self.work.lock();
        for (tag, Work { station, follows, .. }) in (1..).zip(work.iter()) {
            let finished = self.stations[*station].driver.finished();
            let place = |tag| finished.iter().position(|&other| other == tag);
            let is_early = |&earlier| place(tag).is_some() && place(earlier) > place(tag);
            assert!(!follows.iter().any(is_early), "{tag} overtook one of {follows:?}");
        }
    }
}

impl Caller {
    fn new(world: &Arc<World>, is_callback: bool) -> Self {
        Self { world: world.clone(), is_callback, before: Default::default() }
    }

    fn call_any(&mut self) {
        let (at, other) = (below(3), below(3));
        let call = match below(if self.is_callback { 13 } else { 25 }) {
            0 => Call::Launch,
            1 | 2 | 13 => Call::WaitFor(other),
            3 => Call::CopyFrom(other),
            4 | 5 => Call::Sync,
            6 => Call::Query,
            7 | 14 => Call::Share,
            8 => Call::UseAndFree([8, LARGE][below(2)]),
            9 => Call::UseAndFree(LARGE),
            10 => Call::LoadAndDestroy,
            11 => Call::UploadRegistered,
            12 => Call::Trim,
            15 => Call::Stall,
            16..20 => Call::Burst,
            20 => Call::Graph,
            _ => Call::Callback,
        };
        let who = if self.is_callback { "a callback" } else { "a thread" };
        note(format!("{who}, {:?}: {call:?} on queue {at}", std::shuttle::current::me()));
        let outcome = self.call(call, at);
        let is_excused = |error: &offload_plugin_sdk::Error| match error.code() {
            Errc::DEVICE_LOST => self.world.upset == Upset::Loss,
            Errc::UNINITIALIZED if self.world.upset == Upset::Shutdown => true,
            Errc::UNSUPPORTED | Errc::UNINITIALIZED => self.is_callback,
            _ => false,
        };
        if let Some(error) = outcome.err().filter(|error| !is_excused(error)) {
            panic!("{call:?} on queue {at}: {error}");
        }
    }

    fn call(&mut self, call: Call, at: usize) -> Result<()> {
        let world = self.world.clone();
        let Station { ref driver, device, queue, kernel, buffer } = world.stations[at];
        match call {
            Call::Launch => self.launch(at, kernel, 0),
            Call::Burst => (0..3).try_for_each(|_| self.launch(at, kernel, 0)),
            Call::Graph => self.enqueue(at, 0, |tag| {
                let (side, arguments) = (api::create_queue(device)?, mock::arguments(tag, 0));
                api::begin_graph(side)?;
                api::launch_host_function(side, || {})?;
                // SAFETY: a mock kernel takes these arguments.
                unsafe { api::launch_kernel(Some(side), device, kernel, &arguments, &ONE_ITEM) }?;
                let graph = api::end_graph(side)?;
                api::launch_graph(queue, graph).and(api::destroy_graph(graph))
            }),
            Call::Callback => self.enqueue(at, 0, |tag| {
                let (mut inner, driver) = (Caller::new(&world, true), driver.clone());
                api::launch_host_function_once(queue, move || {
                    inner.call_any();
                    driver.run_on_host(tag);
                })
            }),
            Call::WaitFor(source) => {
                api::wait_events(queue, &[api::create_event(world.stations[source].queue)?])?;
                self.before[at].extend(self.before[source].clone());
                Ok(())
            }
            Call::CopyFrom(source) => {
                let from = &world.stations[source];
                // SAFETY: both are allocations.
                unsafe { api::memcpy(Some(queue), buffer, device, from.buffer, from.device, 8) }
            }
            Call::Sync => api::sync_queue(queue).map(|()| self.assert_finished(at)),
            Call::Query => api::query_queue(queue).map(|is_idle| {
                if is_idle {
                    self.assert_finished(at);
                }
            }),
            Call::Share if driver.model == Model::Synchronous => Ok(()),
            Call::Share => native_stream(queue),
            Call::UseAndFree(size) => {
                let block = api::mem_alloc(device, AllocType::DEVICE, size)?;
                self.assert_unused(block);
                self.launch(at, kernel, block).and(api::mem_free(block))
            }
            Call::LoadAndDestroy => {
                let program = api::create_program(device, mock::IMAGE)?;
                let kernel = api::get_symbol(program, c"kernel", SymbolKind::KERNEL)?;
                self.launch(at, kernel, 0).and(api::destroy_program(program))
            }
            // SAFETY: the bytes are static.
            Call::UploadRegistered => unsafe {
                let (bytes, size) = (BYTES.as_ptr() as Address, BYTES.len());
                api::mem_register(device, bytes, size, 0)?;
                api::memcpy(Some(queue), buffer, device, bytes, world.placeholder, size)
                    .and(api::mem_unregister(device, bytes))
            },
            Call::Trim => api::mem_trim(device),
            Call::Stall => driver.stall(),
        }
    }

    fn launch(&mut self, at: usize, kernel: SymbolHandle, uses: Address) -> Result<()> {
        let Station { device, queue, .. } = self.world.stations[at];
        // SAFETY: a mock kernel takes these arguments.
        self.enqueue(at, uses, |tag| unsafe {
            api::launch_kernel(Some(queue), device, kernel, &mock::arguments(tag, uses), &ONE_ITEM)
        })
    }

    fn enqueue(
        &mut self,
        at: usize,
        uses: Address,
        add: impl FnOnce(Tag) -> Result<()>,
    ) -> Result<()> {
        let mut work = self.world.work.lock();
        work.push(Work { station: at, uses: 0, follows: self.before[at].clone() });
        let tag = work.len() as Tag;
        drop(work);
        add(tag)?;
        self.world.work.lock()[tag as usize - 1].uses = uses;
        self.before[at].push(tag);
        Ok(())
    }

    fn assert_finished(&self, at: usize) {
        let is_done = |&tag| self.world.has_finished(tag);
        let is_lost = self.world.upset == Upset::Loss;
        assert!(is_lost || self.before[at].iter().all(is_done), "work is left");
    }

    /// Work in a backlog counts too, which the driver has not seen.
    fn assert_unused(&self, block: Address) {
        let work = self.world.work.lock();
        let mut users = (1..).zip(work.iter()).filter(|(_, work)| work.uses == block);
        let is_unused = users.all(|(tag, _)| self.world.has_finished(tag));
        let is_lost = self.world.upset == Upset::Loss;
        assert!(is_unused || is_lost, "a block is reissued under unfinished work");
    }
}
