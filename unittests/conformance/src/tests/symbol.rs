//! Looking kernels and globals up by name, and using the globals.

use bytemuck::Pod;

use crate::prelude::*;

pub const TESTS: &[Test] = tests![Device:
    same_name_is_same_handle,
    name_is_copied,
    threads_get_the_same_handles,
    bad_arguments,
    unknown_names_are_not_found,
    other_kind_is_not_found,
    device_function_is_not_found,
    very_long_name_is_not_found,
    kinds_and_their_properties,
    bad_queries,
    sizes_are_exact,
    kernel_sees_the_same_addresses,
    values_come_back_for_each_type,
    constant_zero_and_unused_globals,
    constant_memory_can_be_written,
    const_globals_cannot_be_written,
    mangled_names,
    kernel_sees_a_copy,
    copy_sees_a_kernel,
    globals_are_filled_and_copied_in_part,
    globals_are_bounds_checked,
];

fn same_name_is_same_handle(d: &Device) {
    let program = d.program(&GLOBALS);
    let names =
        [("write_table", KERNEL), ("read_table", KERNEL), ("table", GLOBAL), ("unused", GLOBAL)];
    let find_all = || names.map(|(name, kind)| program.find(name, kind).unwrap());
    let first = find_all();
    assert_eq!(find_all(), first);
    for (i, handle) in first.iter().enumerate() {
        assert!(*handle != null_handle() && !first[..i].contains(handle));
    }
}

fn name_is_copied(d: &Device) {
    let (program, mut name) = (d.program(&GLOBALS), *b"write_table\0");
    let find =
        |name: &[u8]| output!(SymbolHandle, olGetSymbol(*program, name.as_ptr().cast(), KERNEL));
    let first = find(&name);
    name.copy_from_slice(b"read_table\0\0");
    assert_ne!(find(&name), first);
    assert_eq!(find(b"write_table\0"), first);
}

fn threads_get_the_same_handles(d: &Device) {
    llvm_defect("it looks symbols up in whichever context is current");
    let image = d.image(&GLOBALS);
    // A new program each time, so that the threads race for its first look-ups.
    for _ in 0..5 {
        let program = d.load(&image).unwrap();
        let seen = on_threads(8, |_| {
            let globals = TYPED.map(|(name, _)| program.find(name, GLOBAL).unwrap());
            (
                globals,
                program.kernel("write_table").handle,
                program.global::<u32>("table").address(),
            )
        });
        assert!(seen.iter().all(|handles| *handles == seen[0]));
    }
}

fn bad_arguments(d: &Device) {
    let (program, name) = (d.program(&GLOBALS), c"table".as_ptr());
    for kind in [KERNEL, GLOBAL] {
        fails!(INVALID_NULL_HANDLE, olGetSymbol(null_handle(), null(), kind, null_mut()));
        fails!(INVALID_NULL_POINTER, olGetSymbol(*program, null(), kind, unused()));
        fails!(INVALID_NULL_POINTER, olGetSymbol(*program, name, kind, null_mut()));
    }
    program.find("table", GLOBAL).unwrap();
    for kind in [2, 0x7fff_ffff] {
        fails!(INVALID_ENUMERATION, olGetSymbol(*program, name, SymbolKind(kind), unused()));
    }
}

/// Twice, since a miss must leave nothing behind.
#[track_caller]
fn assert_missing(program: &Program, name: &str, kind: SymbolKind) {
    for _ in 0..2 {
        let (text, mut symbol) = (CString::new(name).unwrap(), SymbolHandle::NULL);
        fails!(NOT_FOUND, olGetSymbol(**program, text.as_ptr(), kind, &mut symbol))
            .mentions(&[name]);
        assert!(symbol == SymbolHandle::NULL || is_llvm());
    }
}

fn assert_works(program: &Program) {
    program.kernel("write_table").run(shape(1, 64), &[]);
    assert_eq!(program.global::<u32>("table").read()[21], 42);
}

fn unknown_names_are_not_found(d: &Device) {
    llvm_defect("it reports some misses as UNKNOWN");
    let program = d.program(&GLOBALS);
    for name in
        ["absent", "", "tabl", "table ", "Table", "write_table.kd", "tåble", "%s%n", "malloc"]
    {
        assert_missing(&program, name, KERNEL);
        assert_missing(&program, name, GLOBAL);
    }
    fails!(NOT_FOUND, olGetSymbol(*program, c"\xff\xfe".as_ptr(), KERNEL, unused()));
    assert_works(&program);
}

fn other_kind_is_not_found(d: &Device) {
    llvm_defect("it reports some misses as UNKNOWN");
    let program = d.program(&GLOBALS);
    // Before and after the right kind has been looked up.
    for _ in 0..2 {
        assert_missing(&program, "table", KERNEL);
        assert_missing(&program, "write_table", GLOBAL);
        assert_works(&program);
    }
}

fn device_function_is_not_found(d: &Device) {
    let program = d.program(&GLOBALS);
    for kind in [KERNEL, GLOBAL] {
        program.find("twice", kind).fails_with(Errc::NOT_FOUND).mentions(&["twice"]);
    }
    assert_works(&program);
}

fn very_long_name_is_not_found(d: &Device) {
    let program = d.program(&GLOBALS);
    let failure = program.find(&"table".repeat(200_000), GLOBAL).fails_with(Errc::NOT_FOUND);
    assert!(failure.details.len() < 10_000 || is_llvm(), "the details hold the whole name");
}

fn kinds_and_their_properties(d: &Device) {
    let program = d.program(&GLOBALS);
    let (kernel, global) =
        (program.kernel("write_table").handle, program.find("table", GLOBAL).unwrap());
    assert_eq!(info::<SymbolKind, _>(kernel, SymbolInfo::KIND), KERNEL);
    assert_eq!(info::<SymbolKind, _>(global, SymbolInfo::KIND), GLOBAL);
    assert_ne!(info::<usize, _>(global, SymbolInfo::GLOBAL_VARIABLE_ADDRESS), 0);
    assert_eq!(info::<usize, _>(global, SymbolInfo::GLOBAL_VARIABLE_SIZE), 256);
    for property in [SymbolInfo::GLOBAL_VARIABLE_ADDRESS, SymbolInfo::GLOBAL_VARIABLE_SIZE] {
        fails!(SYMBOL_KIND, olGetSymbolInfoSize(kernel, property, unused()));
        // This comes before the check of the buffer's size.
        fails!(SYMBOL_KIND, olGetSymbolInfo(kernel, property, 1, unused()));
    }
}

fn bad_queries(d: &Device) {
    use SymbolInfo as P;
    let program = d.program(&GLOBALS);
    check_refusals(program.kernel("write_table").handle, P::KIND);
    for property in [P::KIND, P::GLOBAL_VARIABLE_ADDRESS, P::GLOBAL_VARIABLE_SIZE] {
        check_refusals(program.find("table", GLOBAL).unwrap(), property);
    }
}

/// Names and sizes, in the order of `take_addresses`.
const TYPED: [(&str, usize); 8] = [
    ("char_scalar", 1),
    ("char_array", 5),
    ("int_scalar", 4),
    ("int_array", 20),
    ("float_scalar", 4),
    ("float_array", 20),
    ("double_scalar", 8),
    ("double_array", 40),
];

fn sizes_are_exact(d: &Device) {
    let program = d.program(&GLOBALS);
    assert_eq!(TYPED.map(|(name, _)| (name, program.global::<u8>(name).size())), TYPED);
}

fn kernel_sees_the_same_addresses(d: &Device) {
    let (program, seen) = (d.program(&GLOBALS), d.zeros::<usize>(TYPED.len()));
    program.kernel("take_addresses").run(ONE, &args![&seen]);
    assert_eq!(seen.read(), TYPED.map(|(name, _)| program.global::<u8>(name).address()));
}

fn values_come_back_for_each_type(d: &Device) {
    fn check<T: Pod + From<u8> + PartialEq + std::fmt::Debug>(program: &Program, name: &str) {
        let [scalar, array] =
            ["scalar", "array"].map(|form| program.global::<T>(&format!("{name}_{form}")));
        let values = |added: u8| [70, 10, 20, 30, 40, 50].map(|value| T::from(value + added));
        scalar.write(&values(0)[..1]);
        array.write(&values(0)[1..]);
        assert_eq!([scalar.read(), array.read()].concat(), values(0), "{name}");
        program.kernel("increment_all").run(ONE, &[]);
        assert_eq!([scalar.read(), array.read()].concat(), values(1), "{name}");
    }
    let program = d.program(&GLOBALS);
    check::<u8>(&program, "char");
    check::<i32>(&program, "int");
    check::<f32>(&program, "float");
    check::<f64>(&program, "double");
}

/// Checks a fresh program of globals.c.
pub fn check_initial_values(program: &Program) {
    assert_eq!(program.global::<u32>("table").read(), [0; 64]);
    assert_eq!(program.global::<u32>("initialised").read(), [2, 3, 5, 7]);
    assert_eq!(program.global::<u32>("read_only").read(), [11, 13, 17]);
    assert_eq!(program.global::<u32>("in_constant_memory").read(), [19, 23]);
    assert_eq!(program.global::<u64>("unused").read(), [29]);
}

fn constant_zero_and_unused_globals(d: &Device) {
    check_initial_values(&d.program(&GLOBALS));
}

fn constant_memory_can_be_written(d: &Device) {
    let (program, result) = (d.program(&GLOBALS), d.zeros::<u32>(2));
    program.kernel("read_constants").run(ONE, &args![&result, 1u32]);
    assert_eq!(result.read(), [13, 23]);
    let constant = program.global::<u32>("in_constant_memory");
    constant.write(&[31, 37]);
    assert_eq!(constant.read(), [31, 37]);
    program.kernel("read_constants").run(ONE, &args![&result, 1u32]);
    assert_eq!(result.read(), [13, 37]);
}

/// The compiler may have folded them into the code, where a write would not reach.
fn const_globals_cannot_be_written(d: &Device) {
    needs_additions();
    if d.target().parse::<offload_device_bins::Target>().is_err() {
        skip("only offload cc marks const globals");
    }
    let program = d.program(&GLOBALS);
    let (read_only, values) = (program.global::<u32>("read_only"), [1u32, 2, 3]);
    let copied =
        ol!(olMemcpy(null_handle(), read_only.at(0), d.handle, source(&values), host(), 12));
    let queue = d.queue();
    let filled = ol!(olMemFill(*queue, read_only.at(1), 4, source(&values), 4));
    assert_eq!([copied.code(), filled.code()], [Errc::INVALID_ARGUMENT; 2]);
    assert_eq!(read_only.read(), [11, 13, 17]);
}

fn mangled_names(d: &Device) {
    let (program, mass) = (d.program(&MANGLED), d.upload(&[4.0f64]));
    let gravity = program.global::<f64>("_ZN7physics7gravityE");
    assert_eq!(gravity.read(), [9.75]);
    assert_eq!(program.global::<u32>("_ZN5TallyIjE5totalE").read(), [40]);
    gravity.write(&[1.5]);
    program.kernel("_ZN7physics5weighEPd").run(ONE, &args![&mass]);
    assert_eq!(mass.read(), [6.0]);
}

fn kernel_sees_a_copy(d: &Device) {
    let (queue, program, result) = (d.queue(), d.program(&GLOBALS), d.zeros::<u32>(64));
    let values = indices(64);
    queue.upload(&program.global("table"), &values);
    queue.launch(program.kernel("read_table"), shape(1, 64), &args![&result]);
    queue.sync();
    assert_eq!(result.read(), values);
}

fn copy_sees_a_kernel(d: &Device) {
    let (queue, program, mut values) = (d.queue(), d.program(&GLOBALS), [0u32; 64]);
    queue.launch(program.kernel("write_table"), shape(1, 64), &[]);
    queue.download(&mut values, &program.global("table"));
    queue.sync();
    assert_eq!(values, std::array::from_fn(|i| 2 * i as u32));
}

fn globals_are_filled_and_copied_in_part(d: &Device) {
    let (queue, program) = (d.queue(), d.program(&GLOBALS));
    let table = program.global::<u32>("table");
    queue.fill(&table.slice(1, 2), &[9]);
    queue.copy(&table.slice(4, 3), &program.global("initialised").slice(1, 3));
    queue.sync();
    assert_eq!(table.slice(0, 8).read(), [0, 9, 9, 0, 3, 5, 7, 0]);
}

fn globals_are_bounds_checked(d: &Device) {
    llvm_defect("it does not check ranges");
    let (program, roomy, none) = (d.program(&GLOBALS), d.upload(&[1u8; 300]), null_handle());
    let table = program.global::<u8>("table");
    for (offset, size) in [(0, 257), (255, 2)] {
        fails!(
            INVALID_SIZE,
            olMemcpy(none, table.at(offset), d.handle, roomy.at(0), d.handle, size)
        );
        fails!(
            INVALID_SIZE,
            olMemcpy(none, roomy.at(0), d.handle, table.at(offset), d.handle, size)
        );
        fails!(INVALID_SIZE, olMemFill(none, table.at(offset), 1, source(&[1u8]), size));
    }
    fails!(INVALID_ARGUMENT, olMemFree(table.at(0)));
    assert_eq!((table.read(), roomy.read()), (vec![0; 256], vec![1; 300]));
}
