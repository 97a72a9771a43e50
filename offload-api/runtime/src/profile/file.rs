//! The trace on disk: a JSON array of Chrome's trace events, which is whole after every flush.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;
use std::time::Instant;

use offload_plugin_sdk::{Result, error};
use serde_json::{Value as Json, json};

use crate::device::Device;

const BUFFER_BYTES: usize = 64 << 10;
const ENDING: &str = "\n]\n";
/// Linux's process and thread ids stay below these, so made-up ones collide with none.
const FIRST_DEVICE_PROCESS: u32 = 1 << 22;
const FIRST_QUEUE_THREAD: u32 = 1 << 23;
/// Set in the number of a queue that stands for a thread's calls without one.
pub const WITHOUT_QUEUE: u32 = 1 << 30;

pub enum Track<'a> {
    /// The calling thread's.
    Thread,
    Queue(&'a Device, u32),
}

pub struct TraceFile {
    /// Absent after a write has failed.
    file: Option<File>,
    path: PathBuf,
    /// Where the ending starts.
    length: u64,
    buffer: String,
    buffer_limit: usize,
    start: Instant,
    /// How many queues have been given a number.
    pub queues: u32,
    /// By device.
    processes: HashMap<usize, u32>,
    /// When the last work on each queue's track ended, in nanoseconds.
    ends: HashMap<(u32, u32), u64>,
}

pub fn thread_id() -> u32 {
    // SAFETY: it has no preconditions.
    unsafe { libc::gettid() as u32 }
}

impl TraceFile {
    /// `%p` in the name stands for the process id.
    pub fn create(name: &OsStr, source: &str) -> Result<Self> {
        let process = std::process::id();
        let expanded = name.to_str().map(|name| name.replace("%p", &process.to_string()));
        let path: PathBuf = expanded.map_or_else(|| name.into(), Into::into);
        let first = format!("[\n{}", label("process_name", process, 0, "API calls"));
        let create = || {
            let file = File::create(&path)?;
            file.write_all_at(format!("{first}{ENDING}").as_bytes(), 0).map(|()| file)
        };
        let file = create().map_err(|cause| {
            error!(HOST_IO, "cannot write {}, which {source} names: {cause}", path.display())
        })?;
        Ok(Self {
            file: Some(file),
            path,
            length: first.len() as u64,
            buffer: String::new(),
            buffer_limit: BUFFER_BYTES,
            start: Instant::now(),
            queues: 0,
            processes: HashMap::new(),
            ends: HashMap::new(),
        })
    }

    pub fn add(&mut self, track: Track, name: &str, times: [Instant; 2], facts: Json) {
        let [mut from, mut to] = times.map(|time| (time - self.start).as_nanos() as u64);
        let (category, (process, thread)) = match track {
            Track::Thread => ("api", (std::process::id(), thread_id())),
            Track::Queue(device, queue) => {
                let ids = self.queue_track(device, queue);
                // Viewers drop a slice that overlaps its neighbour, as rounding can make it.
                let end = self.ends.entry(ids).or_default();
                from = from.max(*end);
                to = to.max(from);
                *end = to;
                ("queue", ids)
            }
        };
        let [start, duration] = [from, to - from].map(|nanoseconds| nanoseconds as f64 / 1e3);
        self.push(json!({
            "name": name, "cat": category, "ph": "X", "pid": process, "tid": thread,
            "ts": start, "dur": duration, "args": facts,
        }));
    }

    pub fn flush(&mut self) {
        let text = std::mem::take(&mut self.buffer) + ENDING;
        if let Some(Err(cause)) =
            self.file.as_ref().map(|file| file.write_all_at(text.as_bytes(), self.length))
        {
            // No call is to blame, so none could return it.
            eprintln!("offload: the profile {} ends early: {cause}", self.path.display());
            self.file = None;
        }
        self.length += (text.len() - ENDING.len()) as u64;
    }

    /// The process is ending, so any event may be the last.
    pub fn stop_buffering(&mut self) {
        self.buffer_limit = 0;
        self.flush();
    }

    /// Its process and thread id. A new track is given its names.
    fn queue_track(&mut self, device: &Device, queue: u32) -> (u32, u32) {
        let next = FIRST_DEVICE_PROCESS + self.processes.len() as u32;
        let process = *self.processes.entry(device.handle.0).or_insert(next);
        if process == next {
            self.push(label("process_name", process, 0, &device.to_string()));
        }
        let thread = FIRST_QUEUE_THREAD + queue;
        if !self.ends.contains_key(&(process, thread)) {
            let name = match queue & WITHOUT_QUEUE {
                0 => format!("queue {queue}"),
                _ => format!("no queue, thread {}", queue - WITHOUT_QUEUE),
            };
            self.push(label("thread_name", process, thread, &name));
        }
        (process, thread)
    }

    fn push(&mut self, event: Json) {
        self.buffer += &format!(",\n{event}");
        if self.buffer.len() > self.buffer_limit {
            self.flush();
        }
    }
}

fn label(kind: &str, process: u32, thread: u32, name: &str) -> Json {
    json!({ "name": kind, "ph": "M", "pid": process, "tid": thread, "args": { "name": name } })
}
