//! Graphs. Only an update changes one, so its clones and executable forms share it until then.

use std::ops::BitOrAssign;
use std::sync::Arc;

use offload_client as ol;

use crate::error::Result;
use crate::stream::Stream;
use crate::{callback, kernel};

pub struct Graph {
    pub ol: ol::Graph,
    pub contents: Contents,
}

/// What a launch has to know of a graph's commands.
#[derive(Clone, Copy, Default)]
pub struct Contents {
    /// The program's own, which may write its memory.
    pub has_callbacks: bool,
    pub has_cooperative_launches: bool,
}

impl BitOrAssign for Contents {
    fn bitor_assign(&mut self, other: Self) {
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
        let Graph { ol: graph, contents } = &*self.graph;
        if let Some(capture) = stream.capture.get() {
            *capture.contents.lock() |= *contents;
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
            Some(own) if own.ol.update(&source.ol).is_ok() => own.contents = source.contents,
            _ => self.graph = source,
        }
    }
}
