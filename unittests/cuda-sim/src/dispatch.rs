//! The one path that every entry point takes: counting, injected failures, and the checks that all
//! calls share.

use crate::status::{self, Result, Status, require};
use crate::{capture, lifetime, locks};
use parking_lot::Mutex;
use std::cell::Cell;
use std::collections::BTreeMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::LazyLock;

const FAIL_VARIABLE: &str = "OFFLOAD_CUDA_SIM_FAIL";
const COUNTS_VARIABLE: &str = "OFFLOAD_CUDA_SIM_COUNTS";
/// compute-sanitizer sets it, and then reports each failed call.
const SANITIZER_VARIABLE: &str = "NV_SANITIZER_INJECTION_PORT_BASE";

/// What must hold for a call to be served. Each includes the ones before it.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum Needs {
    Nothing,
    /// The caller is not a callback.
    ClientThread,
    Init,
    NoFault,
}

thread_local! {
    pub static IN_CALLBACK: Cell<bool> = const { Cell::new(false) };
}

/// One item of OFFLOAD_CUDA_SIM_FAIL: `FUNCTION`, `FUNCTION:N` or `N`, then optionally `=CODE`.
struct Failure {
    function: Option<String>,
    call: Option<u64>,
    status: Status,
}

impl Failure {
    fn parse(text: &str) -> Option<Self> {
        let (calls, code) = text.split_once('=').unwrap_or((text, "999"));
        let (function, call) = match calls.split_once(':') {
            Some((function, call)) => (Some(function), Some(call.parse().ok()?)),
            None if calls.starts_with("cu") => (Some(calls), None),
            None => (None, Some(calls.parse().ok()?)),
        };
        Some(Self { function: function.map(Into::into), call, status: Status(code.parse().ok()?) })
    }
}

struct Calls {
    total: u64,
    by_function: BTreeMap<&'static str, u64>,
    failures: Vec<Failure>,
}

static CALLS: LazyLock<Mutex<Calls>> = LazyLock::new(|| {
    let rules = std::env::var(FAIL_VARIABLE).unwrap_or_default();
    let parse = |rule| {
        Failure::parse(rule).unwrap_or_else(|| {
            panic!(
                "{FAIL_VARIABLE}: '{rule}' is not FUNCTION, FUNCTION:N or N, with an optional =CODE"
            )
        })
    };
    if std::env::var_os(COUNTS_VARIABLE).is_some() {
        // SAFETY: the library is never unloaded, so the handler stays valid.
        unsafe { libc::atexit(write_counts) };
    }
    Mutex::new(Calls {
        total: 0,
        by_function: BTreeMap::new(),
        failures: rules.split_terminator(',').map(parse).collect(),
    })
});

extern "C" fn write_counts() {
    let Some(path) = std::env::var_os(COUNTS_VARIABLE) else { return };
    let line = |(function, count)| format!("{function} {count}\n");
    let text: String = CALLS.lock().by_function.iter().map(line).collect();
    if let Err(error) = std::fs::write(&path, text) {
        eprintln!("{COUNTS_VARIABLE}: cannot write {}: {error}", path.display());
    }
}

fn count(function: &'static str) -> Result {
    let Calls { total, by_function, failures } = &mut *CALLS.lock();
    let own = by_function.entry(function).or_default();
    (*total, *own) = (*total + 1, *own + 1);
    let applies = |failure: &&Failure| match &failure.function {
        Some(name) => name == function && failure.call.is_none_or(|call| call == *own),
        None => failure.call == Some(*total),
    };
    failures.iter().find(applies).map_or(Ok(()), |failure| Err(failure.status))
}

pub fn dispatch(function: &'static str, needs: Needs, body: impl FnOnce() -> Result) -> Status {
    let checked = || {
        if needs >= Needs::ClientThread {
            count(function)?;
            require(!IN_CALLBACK.get(), Status::NOT_PERMITTED)?;
        }
        lifetime::check_not_shut_down()?;
        if needs >= Needs::Init {
            lifetime::check_started()?;
        }
        if needs == Needs::NoFault {
            status::fault()?;
        }
        capture::check_call(function)?;
        locks::pass(function);
        body()
    };
    let outcome = catch_unwind(AssertUnwindSafe(checked)).unwrap_or(Err(Status::UNKNOWN));
    outcome.inspect_err(|&status| report_to_sanitizer(function, status)).err().unwrap_or(Status(0))
}

fn report_to_sanitizer(function: &str, status: Status) {
    if status != Status::NOT_READY && std::env::var_os(SANITIZER_VARIABLE).is_some() {
        eprintln!("========= {function} failed with {}", status.0);
    }
}

/// Defines exported functions whose bodies give a [`Result`]. Callers must keep the contracts in
/// cuda.h.
macro_rules! entry_points {
    ($needs:ident: $(fn $name:ident($($parameter:ident: $ty:ty),* $(,)?) $body:block)*) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name($($parameter: $ty),*) -> $crate::status::Status {
            $crate::dispatch::dispatch(stringify!($name), $crate::dispatch::Needs::$needs, || $body)
        }
    )*};
}
pub(crate) use entry_points;
