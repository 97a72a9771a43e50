//! Commands that are interrupted.

use std::fs;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, Command};
use std::time::{Duration, Instant};

use libc::{SIGHUP, SIGINT, SIGKILL, SIGTERM};
use offload_test_support::Outcome;

use crate::Sandbox;

/// It makes a temporary file and starts a program, as compilers' drivers do, and then takes long.
const COMPILER: &str = r#"
mktemp
echo $PPID >starter
sh -c 'echo $$ >>started; exec sleep 300'
exit 1
"#;

const BUILD: &str = "cc --target host k.c -MD -o out";

/// A command that has reached its compiler.
struct Running {
    sandbox: Sandbox,
    command: Child,
}

impl Running {
    fn start(arguments: &str, prepare: impl FnOnce(&mut Command)) -> Outcome<Self> {
        let sandbox = Sandbox::with("compiler", COMPILER)?;
        fs::write(sandbox.path("k.c"), "")?;
        fs::write(sandbox.path("out"), "old")?;
        fs::create_dir(sandbox.path("tmp"))?;
        let mut command = sandbox.offload(arguments);
        command.env("CC", "sh compiler").env("TMPDIR", sandbox.path("tmp")).process_group(0);
        set_action(&mut command, &[SIGINT, SIGTERM, SIGHUP], libc::SIG_DFL);
        prepare(&mut command);
        let command = command.spawn()?;
        wait_until("the compiler starts", || {
            fs::read(sandbox.path("started")).is_ok_and(|id| !id.is_empty())
        });
        assert_ne!(fs::read_dir(sandbox.path("tmp"))?.count(), 0);
        Ok(Self { sandbox, command })
    }

    fn id(&self) -> i32 {
        self.command.id() as i32
    }

    fn id_in(&self, file: &str) -> Outcome<i32> {
        Ok(fs::read_to_string(self.sandbox.path(file))?
            .lines()
            .next()
            .unwrap_or_default()
            .parse()?)
    }

    fn assert_dies_cleanly_of(&mut self, signal: i32) -> Outcome {
        assert_eq!(self.command.wait()?.signal(), Some(signal));
        assert_eq!(fs::read_dir(self.sandbox.path("tmp"))?.count(), 0);
        assert_eq!(self.sandbox.files(), ["compiler", "k.c", "out", "started", "starter", "tmp"]);
        assert_eq!(fs::read(self.sandbox.path("out"))?, b"old");
        Ok(())
    }
}

fn set_action(command: &mut Command, signals: &'static [i32], action: libc::sighandler_t) {
    // SAFETY: the child only sets signals to be ignored or to their default, which is safe after a fork.
    unsafe {
        command.pre_exec(move || {
            signals.iter().for_each(|&signal| _ = libc::signal(signal, action));
            Ok(())
        })
    };
}

/// A negative id is that of a group.
fn send(id: i32, signal: i32) {
    // SAFETY: the call takes no pointer.
    assert_eq!(unsafe { libc::kill(id, signal) }, 0);
}

#[track_caller]
fn wait_until(what: &str, is_so: impl Fn() -> bool) {
    let start = Instant::now();
    while !is_so() {
        assert!(start.elapsed() < Duration::from_secs(120), "waited in vain until {what}");
        std::thread::sleep(Duration::from_millis(5));
    }
}

pub fn an_interrupted_build_leaves_no_file_and_no_compiler() -> Outcome {
    for signal in [SIGINT, SIGTERM, SIGHUP] {
        // `kill` signals the command alone, and a terminal its whole group.
        for sign in [1, -1] {
            let mut build = Running::start(BUILD, |_| {})?;
            let stat = format!("/proc/{}/stat", build.id_in("started")?);
            send(sign * build.id(), signal);
            build.assert_dies_cleanly_of(signal)?;
            let has_ended = || fs::read_to_string(&stat).map_or(true, |it| it.contains(") Z "));
            wait_until("the compiler's child ends", has_ended);
        }
    }
    Ok(())
}

pub fn an_ignored_signal_stays_ignored() -> Outcome {
    let mut build = Running::start(BUILD, |it| set_action(it, &[SIGHUP], libc::SIG_IGN))?;
    send(build.id(), SIGHUP);
    send(build.id(), SIGTERM);
    build.assert_dies_cleanly_of(SIGTERM)
}

pub fn a_build_that_runs_out_of_memory_leaves_no_file() -> Outcome {
    let mut build = Running::start(BUILD, |_| {})?;
    // The kernel picks the process that does the work.
    send(build.id_in("starter")?, SIGKILL);
    build.assert_dies_cleanly_of(SIGKILL)?;
    // Its compiler is left to end by itself.
    send(-build.id(), SIGKILL);
    Ok(())
}

pub fn an_interrupted_pack_leaves_no_file() -> Outcome {
    let arguments = "conformance --library k.c --pack packed --target host";
    let mut pack = Running::start(arguments, |_| {})?;
    send(pack.id(), SIGINT);
    pack.assert_dies_cleanly_of(SIGINT)
}
