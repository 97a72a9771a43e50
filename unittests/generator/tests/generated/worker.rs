//! The process that builds one source and runs its kernels.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use offload::{Device, Program, Queue};
use offload_device_bins::{Options, build};
use offload_generator::{Language, Launch, interpret};
use offload_test_support::{Outcome, Stop, missing, tool};

use crate::device::{self, Placement};
use crate::job::{Event, Failure, Job, Rig, Stage};

/// A build or a launch that takes longer counts as a hang.
const PATIENCE: Duration = Duration::from_secs(180);

fn tell(event: Event) {
    println!("{}", serde_json::to_string(&event).unwrap());
}

pub fn work(job: &Job) {
    let (progress, steps) = mpsc::channel();
    thread::spawn(move || {
        loop {
            match steps.recv_timeout(PATIENCE) {
                Ok(()) => {}
                Err(RecvTimeoutError::Disconnected) => return,
                Err(RecvTimeoutError::Timeout) => break,
            }
        }
        tell(Event::Failed(format!("it has not ended after {PATIENCE:?}")));
        // SAFETY: it only ends the process. Handlers at exit might wait for the kernel.
        unsafe { libc::_exit(1) }
    });
    let begin = |stage, kernel, text| {
        progress.send(()).unwrap();
        tell(Event::Begins(Failure { stage, kernel, text }));
    };
    match prepare(job).map(|(devices, options)| check(job, &devices, &options, begin)) {
        Err(Stop::Skip(reason)) => tell(Event::Skipped(reason)),
        Err(Stop::Fail(reason)) => tell(Event::Unable(reason)),
        Ok(Err(Stop::Fail(text) | Stop::Skip(text))) => tell(Event::Failed(text)),
        Ok(Ok(())) => {}
    }
}

fn prepare(job: &Job) -> Outcome<(Vec<Device>, Options)> {
    let (need, compiler) = match (job.rig, job.language()) {
        (Rig::Clang, Language::C) => ("cpu", "clang-22"),
        (Rig::Clang, Language::Cxx) => ("cpu", "clang++-22"),
        (Rig::Gcc, Language::C) => ("cpu", "gcc"),
        (Rig::Gcc, Language::Cxx) => ("cpu", "g++"),
        (Rig::Vulkan, _) => ("vulkan", "clang-22"),
    };
    tool(compiler)?;
    let mut options = Options::default();
    match job.rig {
        Rig::Vulkan => _ = tool("slangc")?,
        _ => options.host_compiler = Some(compiler.into()),
    }
    let devices = offload::devices()?;
    if devices.is_empty() {
        return Err(missing(need, format!("there is no {need} device")));
    }
    Ok((devices, options))
}

fn check(
    job: &Job,
    devices: &[Device],
    options: &Options,
    begin: impl Fn(Stage, Option<u64>, String),
) -> Outcome {
    begin(Stage::Build, None, "building".into());
    let directory = tempfile::tempdir()?;
    let target = devices[0].info().target.parse()?;
    let image = build(&job.write_source(directory.path())?, &[target], options)?.bytes;
    drop(directory);
    let (images, placements) = match job.rig {
        Rig::Vulkan => (vec![("SPIR-V".into(), image)], &[Placement::Device][..]),
        _ => (cpu_builds(&image)?, &[Placement::BeforeGuard, Placement::AfterGuard][..]),
    };
    for &device in devices {
        begin(Stage::Build, None, format!("loading on {device}"));
        let (queue, mut programs) = (Queue::new(device)?, Vec::new());
        for (name, image) in images.iter().filter(|(_, image)| device.accepts(image)) {
            // SAFETY: the image was built from our own source, which has no constructors.
            programs.push((name, unsafe { Program::load(device, image) }?));
        }
        if programs.is_empty() {
            return Err(Stop::Fail("the device accepts no build".into()));
        }
        for (number, kernel) in job.kernels.clone().zip(job.generate()) {
            for launch in
                (0..job.rig.launches()).map(|i| Launch::new(&kernel, job.seed_of(number), i))
            {
                begin(Stage::Setup, Some(number), format!("interpreting {launch}"));
                let buffers = match interpret(&kernel, &launch, device.info().lanes) {
                    Ok(buffers) => buffers,
                    Err(reason) => {
                        tell(Event::Refused(reason.into()));
                        continue;
                    }
                };
                for (name, program) in &programs {
                    for placement in placements {
                        let text = format!("{launch}\n{name} on {device}, {placement}");
                        begin(Stage::Run, Some(number), text);
                        let kernel = program.kernel(&kernel.name)?;
                        device::compare(&queue, &kernel, &launch, &buffers, *placement)?;
                    }
                }
                tell(Event::Matched { runs: (programs.len() * placements.len()) as u64 });
            }
        }
    }
    Ok(())
}

/// An image for each instruction set. The kernels' methods are told too.
fn cpu_builds(image: &[u8]) -> Outcome<Vec<(String, Vec<u8>)>> {
    let whole = offload_cpu_image::Image::read(image)?;
    whole.kernels.iter().for_each(|kernel| tell(Event::Method(kernel.method.to_string())));
    let alone = |build: &offload_cpu_image::Build| {
        let image = offload_cpu_image::Image { builds: vec![build.clone()], ..whole.clone() };
        (format!("x86-64-v{}", build.level), image.write())
    };
    Ok(whole.builds.iter().map(alone).collect())
}
