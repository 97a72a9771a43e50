//! What the loader makes of files, tables and answers that are old, broken or foreign.

use std::ffi::OsStr;
use std::fs;
use std::path::Path;
use std::process::{Command, ExitCode};

use offload_exported_plugins::copy_into;
use offload_plugin_loader::find;
use offload_plugin_sdk::{Adapter, Errc, MemoryKind, Plugin, Result};
use offload_test_support::{Outcome, output_of, run, tool, trials};
use tempfile::{TempDir, tempdir};

fn main() -> ExitCode {
    run(trials![
        path_is_searched_in_order,
        files_that_are_no_plugins_are_explained,
        shorter_table_loads_with_defaults,
        served_vendors_reach_a_plugin_that_asks,
        bad_tables_are_explained,
        bad_descriptions_are_explained,
        failed_listing_releases_its_adapters,
        bad_answers_become_errors,
        panics_stay_in_the_plugin,
    ])
}

/// A folder that holds mock.c as `libmock.so`, built with these macros.
fn mock(macros: &[&str]) -> Outcome<TempDir> {
    let (folder, here) = (tempdir()?, Path::new(env!("CARGO_MANIFEST_DIR")));
    let mut cc = Command::new(tool("cc")?);
    cc.current_dir(here).args(["-shared", "-fPIC", "-I../../offload-api/include"]);
    cc.args(macros.iter().map(|text| format!("-D{text}"))).arg("tests/loader/mock.c");
    output_of(cc.arg("-o").arg(folder.path().join("libmock.so")))?;
    Ok(folder)
}

fn only_plugin(path: impl AsRef<Path>) -> Box<dyn Plugin> {
    let mut plugins = find(path.as_ref().as_os_str(), []);
    assert_eq!(plugins.len(), 1);
    plugins.remove(0).1
}

fn adapter(macros: &[&str]) -> Outcome<Box<dyn Adapter>> {
    Ok(only_plugin(&mock(macros)?).adapters()?.remove(0))
}

#[track_caller]
fn assert_fails<T>(result: Result<T>, code: Errc, text: &str) {
    let error = result.err().unwrap_or_else(|| panic!("nothing failed with {text:?}"));
    assert!(error.code() == code && error.details().contains(text), "{error:?} lacks {text:?}");
}

fn path_is_searched_in_order() -> Outcome {
    let (first, second) = (tempdir()?, tempdir()?);
    for name in ["libb.so", "a.so", "libHost.so", "liba.d", "libc.so.1"] {
        fs::write(first.path().join(name), "")?;
    }
    for name in ["libb.so", "lone.plugin"] {
        fs::write(second.path().join(name), "")?;
    }
    let [first, second] = [&first, &second].map(|folder| folder.path().display());
    let path = format!("{first}::{second}/lone.plugin:{first}/absent:{second}:{first}/a.so");
    let plugins = find(path.as_ref(), ["host"]);
    let names: Vec<_> = plugins.iter().map(|(name, _)| name.as_str()).collect();
    assert_eq!(names, ["a", "Host", "b", "lone.plugin", &format!("{first}/absent"), "b"]);
    let clash = format!("{second}/libb.so has the same name as {first}/libb.so");
    assert_fails(plugins[1].1.adapters(), Errc::UNSUPPORTED, "same name as a built-in plugin");
    assert_fails(plugins[4].1.adapters(), Errc::HOST_IO, "No such file");
    assert_fails(plugins[5].1.adapters(), Errc::UNSUPPORTED, &clash);
    assert!(find(OsStr::new(""), []).is_empty());
    Ok(())
}

fn files_that_are_no_plugins_are_explained() -> Outcome {
    let folder = mock(&[])?;
    let file = folder.path().join("libmock.so");
    let whole = fs::read(&file)?;
    let mut for_s390 = whole.clone();
    for_s390[18] = 22;
    for (contents, reason) in [
        (&b""[..], "it is not a 64-bit ELF"),
        (b"INPUT(libmock.so.1)\n", "it is not a 64-bit ELF"),
        (&whole[..100], "it is cut short, at 100 bytes"),
        (&whole[..5000], "it is cut short, at 5000 bytes"),
        (&for_s390, "it is built for another processor, ELF machine 22"),
    ] {
        fs::write(&file, contents)?;
        let reason = format!("{}: {reason}", file.display());
        assert_fails(only_plugin(&folder).adapters(), Errc::INVALID_BINARY, &reason);
    }
    fs::remove_file(&file)?;
    fs::create_dir(&file)?;
    assert_fails(only_plugin(&folder).adapters(), Errc::INVALID_BINARY, "it is not a file");

    let foreign = mock(&["olGetPluginTable=other"])?;
    assert_fails(only_plugin(&foreign).adapters(), Errc::INVALID_BINARY, "lacks olGetPluginTable");
    let unlinked = mock(&["LIST=absent()"])?;
    assert_fails(only_plugin(&unlinked).adapters(), Errc::LINK_FAILURE, "symbol: absent");
    Ok(())
}

fn shorter_table_loads_with_defaults() -> Outcome {
    // Whatever lies behind the table's end must not be taken for functions.
    let cut = "TABLE=table.size = offsetof(ol_plugin_table_t, describe_platform); \
        __builtin_memset((char *)&table + table.size, 0xff, sizeof table - table.size)";
    let folder = mock(&[cut])?;
    let plugin = only_plugin(&folder);
    let adapters = plugin.adapters()?;
    let (platform, info) = (plugin.platform(), adapters[1].info());
    assert_eq!([&platform.name, &platform.vendor], ["mock", "unknown"]);
    assert_eq!([&info.name, &info.uid, &info.target], ["mock", "mock-1", "mock"]);
    assert_eq!((info.max_allocation, info.traits.copies_rectangles), (1000, false));
    assert_fails(adapters[1].check_image(b"x"), Errc::INVALID_BINARY, "check_image failed");

    let device = adapters[1].open()?;
    // SAFETY: the plugin cannot pin, so it never sees the range.
    assert_eq!(unsafe { device.pin(0x1000..0x2000) }?, None);
    assert!(device.locate(0x1000).is_none() && device.native_context().is_none());
    let stream = device.create_stream()?;
    assert!(stream.timeline().is_none() && stream.prefetch(0x1000..0x2000, true).is_ok());

    let module = device.load(b"x")?;
    assert!(module.global(c"k")?.is_none() && module.kernel(c"other")?.is_none());
    assert!(module.constructor()?.is_none() && module.destructor()?.is_none());
    assert_fails(module.kernel_names(), Errc::UNSUPPORTED, "no list_symbols");
    let kernel = module.kernel(c"k")?.unwrap();
    let info = kernel.info();
    assert_eq!((&info.parameters, info.max_group_size, info.max_dynamic_shared), (&None, 1, 100));
    assert_fails(kernel.best_group_size(0), Errc::UNSUPPORTED, "no best_group_size");
    Ok(())
}

fn served_vendors_reach_a_plugin_that_asks() -> Outcome {
    let folder = tempdir()?;
    let asking = only_plugin(copy_into(folder.path(), "panics")?);
    assert_fails(asking.default_adapters(&[0x10de, 0x1002]), Errc::BACKEND_FAILURE, "[10de, 1002]");
    assert_fails(asking.default_adapters(&[]), Errc::BACKEND_FAILURE, "others serve []");
    assert_eq!(only_plugin(&mock(&[])?).default_adapters(&[0x10de])?.len(), 2);
    Ok(())
}

fn bad_tables_are_explained() -> Outcome {
    for (change, code, reason) in [
        ("return NULL", Errc::UNSUPPORTED, "it has no table for interface version 2"),
        ("table.version = runtime_version + 1", Errc::UNSUPPORTED, "version 3, but this runtime"),
        ("table.version = 0", Errc::INVALID_BINARY, "set it to OL_PLUGIN_VERSION"),
        ("table.size = 0", Errc::INVALID_BINARY, "its table's size is 0;"),
        ("table.size = 100", Errc::INVALID_BINARY, "its table's size is 100;"),
        ("table.size = -8", Errc::INVALID_BINARY, "its table's size is 4294967288;"),
        (
            "table.size = 72; table.copy = 0",
            Errc::INVALID_BINARY,
            "lacks copy, find_kernel, launch",
        ),
    ] {
        assert_fails(only_plugin(&mock(&[&format!("TABLE={change}")])?).adapters(), code, reason);
    }
    Ok(())
}

fn bad_descriptions_are_explained() -> Outcome {
    for (change, reason) in [
        ("TABLE=table.describe_platform = claim_placeholder", "cannot be OL_PLATFORM_BACKEND_HOST"),
        ("INFO=info->device_type = OL_DEVICE_TYPE_HOST", "neither GPU nor CPU"),
        ("INFO=info->global_memory = 0", "adapter 0 (mock) is described wrongly"),
        ("INFO=info->max_groups_per_dimension.z = 0", "limits on groups is 0"),
        ("INFO=info->compute_units = 0", "compute_units is 0"),
        ("INFO=info->lanes = 0", "lanes is no power of two"),
        ("INFO=info->max_fill_pattern = 4", "the table lacks fill"),
        ("INFO=info->cooperative_launch = true", "the table lacks max_cooperative_groups"),
    ] {
        assert_fails(only_plugin(&mock(&[change])?).adapters(), Errc::BACKEND_FAILURE, reason);
    }
    Ok(())
}

fn failed_listing_releases_its_adapters() -> Outcome {
    let fail = r#"LIST=return ol_plugin_fail(error, OL_ERRC_HOST_IO, "%d released", releases)"#;
    let folder = mock(&[fail, "TABLE=table.release_adapter = release"])?;
    for released in ["0 released", "2 released"] {
        assert_fails(only_plugin(&folder).adapters(), Errc::HOST_IO, released);
    }
    Ok(())
}

fn bad_answers_become_errors() -> Outcome {
    const BAD: Errc = Errc::BACKEND_FAILURE;
    let unended = "__builtin_memset(error->details, 'x', error->capacity); return 99";
    for (change, reason) in [
        ("*address = 0", "8 bytes at address 0"),
        ("*address = 0x1010", "at 0x1010 is not aligned to 256"),
        (unended, "xxx, with the unknown code 99"),
    ] {
        let adapter = adapter(&[&format!("ALLOCATE={change}")])?;
        assert_fails(adapter.open()?.allocate(MemoryKind::Device, 8), BAD, reason);
    }
    let described = "KERNEL=kernel->describes_parameters = true; kernel->parameter_count = 2";
    for (change, reason) in [
        (described, "parameters are null"),
        (&format!("{described}; kernel->parameters = overlapping"), "parameter 1, of 4 bytes at 4"),
        ("KERNEL=kernel->max_group_size = 0", "max_group_size is 0"),
    ] {
        assert_fails(adapter(&[change])?.open()?.load(b"x")?.kernel(c"k"), BAD, reason);
    }
    let adapter = adapter(&["TABLE=table.create_stream = create_timeline"])?;
    assert_fails(adapter.open()?.create_stream(), BAD, "its table lacks is_idle, mark, wait_for");
    Ok(())
}

fn panics_stay_in_the_plugin() -> Outcome {
    const BAD: Errc = Errc::BACKEND_FAILURE;
    let folder = tempdir()?;
    let stillborn = only_plugin(copy_into(folder.path(), "stillborn")?);
    assert_fails(stillborn.adapters(), BAD, "the plugin panicked: no plugin has this name");

    let adapter = only_plugin(copy_into(folder.path(), "panics")?).adapters()?.remove(0);
    assert_eq!((adapter.info().name.as_str(), adapter.check_image(b"abc")?), ("cut", 3));
    let device = adapter.open()?;
    assert_fails(device.allocate(MemoryKind::Pinned, 7), BAD, "panicked: 7 bytes of Pinned memory");
    assert!(device.locate(0x1000).is_none());
    assert_fails(device.create_stream(), BAD, "an error without a code");
    // Details that do not fit are cut between characters.
    assert_eq!(device.load(b"x").err().unwrap().details(), "€".repeat(4094 / 3));
    Ok(())
}
