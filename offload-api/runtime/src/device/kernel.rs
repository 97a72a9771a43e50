//! A loaded kernel, and a launch that is known to suit it.

use std::borrow::Cow;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use offload_plugin_sdk::assert_log::AssertSink;
use offload_plugin_sdk::{self as sdk, KernelInfo, Result, Stream};

pub struct Kernel {
    pub name: Arc<str>,
    pub info: KernelInfo,
    pub code: Box<dyn sdk::Kernel>,
    has_run: AtomicBool,
}

#[derive(Clone, Copy)]
pub struct Shape {
    pub groups: [u32; 3],
    pub group_size: [u32; 3],
    pub dynamic_shared: u32,
    pub cooperative: bool,
}

/// It borrows the caller's kernel and bytes until it has to wait.
#[derive(Clone)]
pub struct Launch<'a> {
    kernel: Cow<'a, Arc<Kernel>>,
    shape: Shape,
    arguments: Cow<'a, [u8]>,
}

impl Kernel {
    pub fn new(name: &str, code: Box<dyn sdk::Kernel>) -> Arc<Self> {
        Arc::new(Self { name: name.into(), info: code.info().clone(), code, has_run: false.into() })
    }

    /// Whether a driver has taken a launch of it.
    #[inline]
    pub fn has_run(&self) -> bool {
        self.has_run.load(Ordering::Relaxed)
    }
}

impl<'a> Launch<'a> {
    /// # Safety
    /// The shape fits the kernel and the arguments are what it expects. It is enqueued only on the
    /// kernel's device, and while the kernel's program is held.
    #[inline]
    pub unsafe fn new(kernel: &'a Arc<Kernel>, shape: Shape, arguments: &'a [u8]) -> Self {
        Self { kernel: Cow::Borrowed(kernel), shape, arguments: arguments.into() }
    }

    pub fn into_owned(self) -> Launch<'static> {
        let (kernel, arguments) = (self.kernel.into_owned(), self.arguments.into_owned());
        Launch { kernel: Cow::Owned(kernel), shape: self.shape, arguments: arguments.into() }
    }

    pub fn parts(&self) -> (&Kernel, Shape, &[u8]) {
        (&self.kernel, self.shape, &self.arguments)
    }

    #[inline]
    pub fn logs_asserts(&self) -> bool {
        self.kernel.info.logs_asserts
    }

    /// Whether a plugin takes it together with other commands.
    #[inline]
    pub fn is_plain(&self) -> bool {
        !self.shape.cooperative && self.kernel.info.cluster_size == [1; 3]
    }

    #[inline]
    pub fn for_plugin(&self, sink: Option<AssertSink>) -> (&dyn sdk::Kernel, sdk::Launch<'_>) {
        let Shape { groups, group_size, dynamic_shared, cooperative } = self.shape;
        let mut launch = sdk::Launch::new(groups, group_size, &self.arguments);
        (launch.dynamic_shared, launch.cooperative) = (dynamic_shared, cooperative);
        launch.assert_sink = sink;
        (self.kernel.code.as_ref(), launch)
    }

    #[inline]
    pub fn submit(&self, stream: &dyn Stream, assert_sink: Option<AssertSink>) -> Result<()> {
        let (kernel, launch) = self.for_plugin(assert_sink);
        // SAFETY: `new` was promised this, and reclamation waits for the launch's ticket.
        unsafe { stream.launch(kernel, &launch) }?;
        if !self.kernel.has_run() {
            self.kernel.has_run.store(true, Ordering::Relaxed);
        }
        Ok(())
    }
}
