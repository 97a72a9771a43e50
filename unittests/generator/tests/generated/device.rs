//! Runs one launch on a device, and compares its buffers with the interpreter's.

use std::{fmt, io, ptr, slice};

use offload::{Buffer, Grid, Kernel, Queue};
use offload_generator::{BUFFERS, Contents, Launch};
use offload_test_support::{Outcome, Stop};

/// Fills the memory around a buffer.
const CANARY: u8 = 0xa5;
/// How much of it lies on either side in a device's memory.
const MARGIN: usize = 256;
/// A multiple of any page size.
const GUARD: usize = 64 << 10;

#[derive(Clone, Copy)]
pub enum Placement {
    Device,
    /// For the CPU device, which takes any address: the byte after the buffer cannot be read.
    BeforeGuard,
    /// The byte before it cannot.
    AfterGuard,
}

impl fmt::Display for Placement {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Self::Device => "buffers in its memory",
            Self::BeforeGuard => "buffers that end at a guard page",
            Self::AfterGuard => "buffers that start at a guard page",
        })
    }
}

pub fn compare(
    queue: &Queue,
    kernel: &Kernel,
    launch: &Launch,
    buffers: &[Contents],
    placement: Placement,
) -> Outcome {
    let placed = buffers.iter().map(|buffer| place(queue, &buffer.before, placement));
    let placed = placed.collect::<Outcome<Vec<_>>>()?;
    let [a, b, c, d, e, f, g, h, i, j]: [usize; BUFFERS] =
        std::array::from_fn(|number| placed[number].0.address() + placed[number].1);
    let Launch { words: [n, m, k, edge], settings, record, .. } = *launch;
    let arguments = (a, b, c, d, e, f, g, h, i, j, n, m, k, edge, settings, record);
    let grid = Grid::new(launch.groups, launch.group_size).shared_bytes(launch.shared_bytes);
    // SAFETY: the interpreter has found the launch valid, and has sized the buffers for it.
    unsafe { queue.launch(kernel, grid, arguments) }?;
    queue.sync()?;
    for (number, (expected, (memory, start))) in buffers.iter().zip(&placed).enumerate() {
        let mut around = memory.read()?;
        let actual: Vec<_> = around.drain(*start..start + expected.before.len()).collect();
        if let Some(difference) = expected.difference(&actual) {
            return Err(Stop::Fail(format!("in b{number}, {difference}")));
        }
        if around != vec![CANARY; around.len()] {
            return Err(Stop::Fail(format!("it wrote outside b{number}")));
        }
    }
    Ok(())
}

/// Returns the memory, and where the contents start in it.
fn place(queue: &Queue, contents: &[u8], placement: Placement) -> Outcome<(Memory, usize)> {
    let pages = contents.len().next_multiple_of(page_size());
    let (size, start) = match placement {
        Placement::Device => (contents.len() + 2 * MARGIN, MARGIN),
        Placement::BeforeGuard => (pages, pages - contents.len()),
        Placement::AfterGuard => (pages, 0),
    };
    let mut bytes = vec![CANARY; size];
    bytes[start..][..contents.len()].copy_from_slice(contents);
    let memory = match placement {
        Placement::Device => Memory::Device(Buffer::from_slice(queue, &bytes)?),
        _ => Memory::Guarded(Guarded::new(&bytes)?),
    };
    Ok((memory, start))
}

fn page_size() -> usize {
    // SAFETY: it only returns a number.
    unsafe { libc::sysconf(libc::_SC_PAGESIZE) as usize }
}

enum Memory {
    Device(Buffer<u8>),
    Guarded(Guarded),
}

impl Memory {
    fn address(&self) -> usize {
        match self {
            Self::Device(buffer) => buffer.address(),
            Self::Guarded(pages) => pages.start as usize,
        }
    }

    fn read(&self) -> Outcome<Vec<u8>> {
        Ok(match self {
            Self::Device(buffer) => buffer.to_vec()?,
            Self::Guarded(pages) => {
                // SAFETY: the pages are mapped, and no kernel is running.
                unsafe { slice::from_raw_parts(pages.start, pages.size) }.into()
            }
        })
    }
}

/// Whole pages between two stretches that fault.
struct Guarded {
    start: *mut u8,
    size: usize,
}

impl Guarded {
    fn new(bytes: &[u8]) -> io::Result<Self> {
        let (size, flags) = (bytes.len(), libc::MAP_PRIVATE | libc::MAP_ANONYMOUS);
        // SAFETY: the mapping is new, and only its middle is opened and written.
        unsafe {
            let whole =
                libc::mmap(ptr::null_mut(), size + 2 * GUARD, libc::PROT_NONE, flags, -1, 0);
            if whole == libc::MAP_FAILED {
                return Err(io::Error::last_os_error());
            }
            let pages = Self { start: whole.cast::<u8>().add(GUARD), size };
            if libc::mprotect(pages.start.cast(), size, libc::PROT_READ | libc::PROT_WRITE) != 0 {
                return Err(io::Error::last_os_error());
            }
            pages.start.copy_from(bytes.as_ptr(), size);
            Ok(pages)
        }
    }
}

impl Drop for Guarded {
    fn drop(&mut self) {
        // SAFETY: this is the mapping that `new` made.
        unsafe { libc::munmap(self.start.sub(GUARD).cast(), self.size + 2 * GUARD) };
    }
}
