//! Graphs. Only an update changes one, so its clones and executable forms share it until then.

use std::sync::Arc;

use offload_client as ol;
use parking_lot::Mutex;

use crate::abi::hipErrorInvalidValue;
use crate::device::Device;
use crate::error::Result;
use crate::handles::Table;
use crate::lent::Lent;
use crate::stream::Stream;
use crate::{callback, kernel};

pub static GRAPHS: Table<Graph> = Table::new(hipErrorInvalidValue, hipErrorInvalidValue);
pub static EXECUTABLE: Table<Mutex<Executable>> =
    Table::new(hipErrorInvalidValue, hipErrorInvalidValue);

pub fn destroy_all(device: &Device) {
    GRAPHS.remove_all(|graph| graph.device == device);
    EXECUTABLE.remove_all(|executable| executable.lock().graph.device == device);
}

pub struct Graph {
    pub device: &'static Device,
    pub ol: ol::Graph,
    pub contents: Contents,
}

/// What a launch has to know of a graph's commands.
#[derive(Clone, Default)]
pub struct Contents {
    /// The program's own, which may write its memory.
    pub has_callbacks: bool,
    pub has_cooperative_launches: bool,
    pub lent: Vec<Arc<Lent>>,
}

impl Contents {
    fn include(&mut self, other: &Self) {
        self.lent.extend_from_slice(&other.lent);
        self.has_callbacks |= other.has_callbacks;
        self.has_cooperative_launches |= other.has_cooperative_launches;
    }
}

pub struct Executable {
    graph: Arc<Graph>,
    /// The end of its latest launch, which the next one follows on any stream.
    latest: Option<(ol::Queue, ol::Event)>,
}

impl Executable {
    pub fn new(graph: Arc<Graph>) -> Self {
        Self { graph, latest: None }
    }

    pub fn launch(&mut self, stream: &Stream) -> Result {
        let Graph { ol: graph, contents, .. } = &*self.graph;
        contents.lent.iter().for_each(Lent::lend);
        if let Some(capture) = stream.capture.get() {
            capture.contents.lock().include(contents);
            return stream.submit(|queue| queue.launch_graph(graph));
        }
        let launch = || {
            stream.submit(|queue| {
                if let Some((_, end)) = self.latest.as_ref().filter(|latest| latest.0 != queue) {
                    queue.wait_for(end)?;
                }
                queue.launch_graph(graph)?;
                queue.record().map(|end| (queue, end))
            })
        };
        self.latest = Some(match contents.has_cooperative_launches {
            true => kernel::in_cooperative_turn(stream, launch)?,
            false => launch()?,
        });
        // This one counts as pending in their place.
        if contents.has_callbacks { callback::enqueue(stream, || ()) } else { Ok(()) }
    }

    /// A graph of the same shape keeps what the driver has prepared, and any other replaces it.
    pub fn update(&mut self, source: Arc<Graph>) {
        match Arc::get_mut(&mut self.graph) {
            Some(own) if own.ol.update(&source.ol).is_ok() => {
                own.contents = source.contents.clone()
            }
            _ => self.graph = source,
        }
    }
}
