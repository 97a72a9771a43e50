//! `OFFLOAD_TRACE`: each call as one line on standard error, in LLVM's format.

use std::ffi::{CStr, c_char, c_void};
use std::io::Write;
use std::sync::atomic::{AtomicBool, Ordering};

use offload_abi::Errc;

static IS_ON: AtomicBool = AtomicBool::new(false);

pub fn configure() {
    IS_ON.store(std::env::var_os("OFFLOAD_TRACE").is_some(), Ordering::Relaxed);
}

#[inline]
pub fn is_on() -> bool {
    IS_ON.load(Ordering::Relaxed)
}

#[cold]
pub fn print_call(
    name: &str,
    failure: Option<(Errc, &CStr)>,
    print_parameters: impl FnOnce(&mut Line),
) {
    let mut line = Line { text: format!("---> {name}("), has_outputs: failure.is_none() };
    print_parameters(&mut line);
    line.finish(failure);
}

pub struct Line {
    text: String,
    /// A failed call has written none.
    has_outputs: bool,
}

impl Line {
    pub fn value(&mut self, name: &str, value: impl Print) {
        let separator = if self.text.ends_with('(') { "" } else { ", " };
        self.text += &format!("{separator}.{name} = ");
        value.print(&mut self.text);
    }

    /// # Safety
    /// Here and below, the pointer is null or valid for what the manual says of it.
    pub unsafe fn input<T: Print>(&mut self, name: &str, pointer: *const T) {
        // SAFETY: the caller's promise is the same.
        self.pointer(name, pointer, true, |out| unsafe { pointer.read_unaligned() }.print(out));
    }

    pub unsafe fn output<T: Print>(&mut self, name: &str, pointer: *mut T) {
        // SAFETY: the call has written it.
        let print = |out: &mut String| unsafe { pointer.read_unaligned() }.print(out);
        self.pointer(name, pointer, self.has_outputs, print);
    }

    pub unsafe fn text(&mut self, name: &str, pointer: *const c_char) {
        // SAFETY: the caller's promise is the same.
        self.pointer(name, pointer, true, |out| unsafe { print_text(out, pointer) });
    }

    pub unsafe fn property(&mut self, name: &str, pointer: *mut c_void, property: impl Property) {
        // SAFETY: the call has written the property's value.
        let print = |out: &mut String| unsafe { property.print_value(pointer, out) };
        self.pointer(name, pointer, self.has_outputs, print);
    }

    fn pointer<T>(
        &mut self,
        name: &str,
        at: *const T,
        shows: bool,
        print: impl FnOnce(&mut String),
    ) {
        self.value(name, at);
        if shows && !at.is_null() {
            self.text += " (";
            print(&mut self.text);
            self.text += ")";
        }
    }

    fn finish(mut self, failure: Option<(Errc, &CStr)>) {
        self.text += ")-> ";
        match failure {
            None => self.text += "OL_SUCCESS",
            Some((Errc::UNINITIALIZED, _)) => return,
            Some((code, details)) => {
                code.print(&mut self.text);
                self.text += "\n     *Error Details* ";
                push_escaped(&mut self.text, &details.to_string_lossy());
                self.text += " ";
            }
        }
        self.text += "\n";
        // A closed standard error is no reason to fail the call.
        let _ = std::io::stderr().write_all(self.text.as_bytes());
    }
}

pub trait Print {
    fn print(&self, out: &mut String);
}

/// What can be asked in an info query.
pub trait Property {
    /// # Safety
    /// `value` holds this property's answer.
    unsafe fn print_value(self, value: *const c_void, out: &mut String);
}

macro_rules! print_numbers {
    ($($number:ty),*) => {$(
        impl Print for $number {
            fn print(&self, out: &mut String) {
                *out += &self.to_string();
            }
        }
    )*};
}
print_numbers!(u32, u64, usize, f32);

impl Print for bool {
    fn print(&self, out: &mut String) {
        u32::from(*self).print(out);
    }
}

impl<T> Print for *const T {
    fn print(&self, out: &mut String) {
        print_address(out, self.addr());
    }
}

impl<T> Print for *mut T {
    fn print(&self, out: &mut String) {
        print_address(out, self.addr());
    }
}

pub fn print_address(out: &mut String, address: usize) {
    match address {
        0 => *out += "nullptr",
        _ => *out += &format!("{address:#x}"),
    }
}

/// # Safety
/// `text` ends with a NUL.
pub unsafe fn print_text(out: &mut String, text: *const c_char) {
    // SAFETY: the caller's promise is the same.
    push_escaped(out, &unsafe { CStr::from_ptr(text) }.to_string_lossy());
}

/// Keeps a name from starting a line of its own or steering a terminal.
fn push_escaped(out: &mut String, text: &str) {
    for character in text.chars() {
        match character.is_control() {
            true => out.extend(character.escape_default()),
            false => out.push(character),
        }
    }
}
