//! Shows constructs and routines to those who watch: a tool (`tool`), the reader of
//! `LIBOMPTARGET_INFO` (`info`), and the timeline of a profile.
//!
//! A tool's callbacks are the program's code, so nothing here is called with a lock held, except
//! what only makes a text.

pub mod info;
pub mod tool;

use std::ffi::CString;
use std::sync::Once;

use crate::abi::{Item, MapType, Place};
use crate::device::Device;
use crate::job::Construct;
use crate::kernel::Kernel;
use crate::ol::{self, KernelLaunchSizeArgs};
use crate::settings::settings;
use crate::{Address, devices};

/// The values are OMPT's.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Region = 1,
    Enter,
    Exit,
    Update,
}

/// The values are OMPT's.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Action {
    Allocate = 1,
    ToDevice,
    FromDevice,
    Free,
    Associate,
    Disassociate,
}

/// An address, and the number of its device.
pub type Side = (Address, i32);

#[derive(Clone, Copy)]
pub struct Operation {
    pub action: Action,
    pub from: Side,
    pub to: Side,
    pub size: usize,
}

impl Operation {
    /// An action that goes from the host to a device.
    pub fn new(action: Action, device: &Device, host: Address, to: Address, size: usize) -> Self {
        Self { action, from: (host, devices::host_number()), to: (to, device.number as i32), size }
    }

    pub fn upload(device: &Device, host: Address, to: Address, size: usize) -> Self {
        Self::new(Action::ToDevice, device, host, to, size)
    }

    pub fn download(device: &Device, host: Address, from: Address, size: usize) -> Self {
        let back = Self::new(Action::FromDevice, device, host, from, size);
        Self { from: back.to, to: back.from, ..back }
    }

    pub fn free(device: &Device, address: Address) -> Self {
        Self { action: Action::Free, from: (address, device.number as i32), to: (0, -1), size: 0 }
    }
}

/// Takes over the settings, once.
pub fn configure() {
    static ONCE: Once = Once::new();
    let level = settings().info;
    ONCE.call_once(|| info::set_level(level));
}

#[inline]
pub fn is_on() -> bool {
    info::shows(info::ALL) || tool::is_connected() || settings().is_profiled
}

/// Stands for one construct or routine. It is empty, and costs nothing, if nobody watches.
#[derive(Default)]
pub struct Observer(Option<Box<Watch>>);

struct Watch {
    construct: Option<(&'static Device, Place)>,
    tool: Option<tool::Target>,
    label: Option<Label>,
}

/// What a profile says of a construct.
struct Label {
    name: CString,
    variables: CString,
    place: Option<ol::SourcePlace>,
}

/// An operation or a launch that is under way.
#[derive(Default)]
pub struct Observed<'a> {
    tool: Option<tool::Scope<'a>>,
    _range: Option<ol::Range>,
}

impl Observed<'_> {
    /// Gives the address that an allocation has got.
    pub fn set_result(&mut self, address: Address) {
        if let Some(scope) = &mut self.tool {
            scope.set_result(address);
        }
    }
}

fn c_text(text: impl Into<Vec<u8>>) -> CString {
    CString::new(text).unwrap_or_default()
}

impl Label {
    fn of_construct(construct: Construct, place: &Place, items: &[Item]) -> Self {
        let directive = match construct.kind {
            Kind::Region => "target",
            Kind::Enter => "target enter data",
            Kind::Exit => "target exit data",
            Kind::Update => "target update",
        };
        let nowait = if construct.is_nowait { " nowait" } else { "" };
        let named = items.iter().filter(|item| !item.kind.has(MapType::ATTACH));
        let variables: Vec<_> = named
            .filter_map(|item| Some(format!("{}({})", info::clause(item), item.name.item()?)))
            .collect();
        let Place { file, function, line, column } = place;
        let at =
            if *line > 0 { format!(" at {}:{line}", info::base_name(file)) } else { "".into() };
        Self {
            name: c_text(format!("{directive}{nowait}{at}")),
            variables: c_text(variables.join(" ")),
            place: (*line > 0).then(|| ol::SourcePlace {
                file: c_text(&**file),
                function: c_text(&**function),
                line: *line,
                column: *column,
            }),
        }
    }
}

impl Observer {
    #[inline]
    pub fn of_construct(device: &'static Device, construct: Construct, items: &[Item]) -> Self {
        Self(is_on().then(|| Self::begin_construct(device, construct, items)))
    }

    #[cold]
    fn begin_construct(
        device: &'static Device,
        construct: Construct,
        items: &[Item],
    ) -> Box<Watch> {
        let place = Place::of(construct.location);
        info::arguments(device.number, construct, &place, items);
        let label = settings().is_profiled.then(|| Label::of_construct(construct, &place, items));
        let watch =
            Box::new(Watch { construct: Some((device, place)), tool: tool::Target::new(), label });
        if let Some(target) = &watch.tool {
            target.begin(construct.kind, device.number);
        }
        watch
    }

    #[inline]
    pub fn of_routine() -> Self {
        Self(
            is_on().then(|| {
                Box::new(Watch { construct: None, tool: tool::Target::new(), label: None })
            }),
        )
    }

    /// Tools expect a construct to end on the thread on which it began.
    #[inline]
    pub fn needs_one_thread(&self) -> bool {
        self.0.as_ref().is_some_and(|watch| watch.tool.is_some())
    }

    /// Until the result is dropped, a profile shows this thread as working for it.
    #[inline]
    pub fn show(&self) -> Option<ol::Range> {
        let Label { name, variables, place } = self.0.as_ref()?.label.as_ref()?;
        ol::Range::push(name, variables, place.as_ref()).ok()
    }

    #[inline]
    pub fn operation(&self, operation: impl FnOnce() -> Operation) -> Observed<'_> {
        let tool = self.0.as_ref().and_then(|watch| watch.tool.as_ref());
        Observed { tool: tool.map(|target| target.operation(operation())), _range: None }
    }

    /// The same for a copy, of the variable with this name.
    #[inline]
    pub fn copy(&self, operation: impl FnOnce() -> Operation, name: Option<&str>) -> Observed<'_> {
        self.0.as_ref().map_or_else(Observed::default, |watch| watch.copy(operation(), name))
    }

    #[inline]
    pub fn launch(
        &self,
        kernel: &Kernel,
        shape: &KernelLaunchSizeArgs,
        teams: u32,
    ) -> Observed<'_> {
        let Some(watch) = &self.0 else { return Observed::default() };
        if let Some((device, _)) = watch.construct {
            info::launch(device, kernel, shape);
        }
        Observed { tool: watch.tool.as_ref().map(|target| target.submit(teams)), _range: None }
    }

    /// The construct has ended.
    #[inline]
    pub fn end(self) {
        let Some(watch) = self.0 else { return };
        if let Some((_, place)) = watch.construct.as_ref() {
            info::tables(place);
        }
        if let Some(target) = &watch.tool {
            target.end();
        }
    }
}

impl Watch {
    #[cold]
    fn copy(&self, operation: Operation, name: Option<&str>) -> Observed<'_> {
        let Operation { action, from, to, size } = operation;
        let is_upload = action == Action::ToDevice;
        let (host, device) = if is_upload { (from, to) } else { (to, from) };
        if host.1 == devices::host_number() {
            info::copy(device.1 as usize, is_upload, host.0, device.0, size, name);
        }
        let range = name.filter(|_| self.label.is_some()).and_then(|name| {
            let label = format!("{}({name})", if is_upload { "to" } else { "from" });
            ol::Range::push(&c_text(label), c"", None).ok()
        });
        Observed {
            tool: self.tool.as_ref().map(|target| target.operation(operation)),
            _range: range,
        }
    }
}
